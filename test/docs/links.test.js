import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import test from 'ava';
import { root } from '../support/command.js';
import { BLOCK, DOCS_FILES, PAGES, textOf } from './pages.js';

const proseOf = (page) => textOf(page).replace(BLOCK, '');

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** The links and images that stay in the repository, each with its path from the root. */
const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([text, file, anchor]) => ({
    text,
    path: file ? posix.join(page, '..', file) : page,
    anchor,
  }));

test('every link and image leads to a file, and to a heading in it', (t) => {
  const leadsNowhere = ({ path, anchor }) =>
    !existsSync(join(root, path)) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
  const broken = [...PAGES, 'CHANGELOG.md', 'data/README.md'].flatMap((page) =>
    linksOf(page)
      .filter(leadsNowhere)
      .map(({ text }) => `${page}: ${text}`),
  );
  t.deepEqual(broken, []);
});

for (const index of ['README.md', 'docs/README.md']) {
  test(`${index} lists every page`, (t) => {
    const listed = [index, 'README.md', ...linksOf(index).map(({ path }) => path)];
    t.deepEqual(
      PAGES.filter((page) => !listed.includes(page)),
      [],
    );
  });
}

test('every other file under docs/ is shown on a page', (t) => {
  const used = [...PAGES, ...PAGES.flatMap(linksOf).map(({ path }) => path)];
  t.deepEqual(
    DOCS_FILES.filter((path) => !used.includes(path)),
    [],
  );
});
