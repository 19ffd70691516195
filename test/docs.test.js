import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { root, scratch } from './support/command.js';

const PAGES = [
  'README.md',
  'docs/reference/api.md',
  'docs/guides/cluster.md',
  'docs/guides/configuration.md',
  'docs/guides/models.md',
  'docs/guides/embedding.md',
  'docs/reference/kernels.md',
];

for (const page of PAGES) {
  const examples = [...readFileSync(join(root, page), 'utf8').matchAll(/^```js\n(.*?)^```/gms)];
  for (const [index, [, source]] of examples.entries()) {
    test(`example ${index + 1} of ${page} runs as written`, async (t) => {
      const cwd = scratch(t, { 'example.mjs': source });
      mkdirSync(join(cwd, 'node_modules'));
      symlinkSync(root, join(cwd, 'node_modules/localsgd'), 'junction');
      for (const name of ['commander', '@tensorflow'])
        symlinkSync(join(root, 'node_modules', name), join(cwd, 'node_modules', name), 'junction');
      const env = { ...process.env, LOCALSGDRC: '', LOCALSGD_FLAGS: '' };
      const { stdout, stderr } = await promisify(execFile)(process.execPath, ['example.mjs'], { cwd, env });
      t.is(stderr, '');
      t.regex(stdout, /\w/);
      t.notRegex(stdout, /undefined|NaN/);
    });
  }
}

test('every link between pages leads to a page, and to a heading on it', (t) => {
  const slugsOf = (text) =>
    [...text.matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  for (const page of [
    'README.md',
    'CHANGELOG.md',
    ...readdirSync(join(root, 'docs'), { recursive: true })
      .filter((name) => name.endsWith('.md'))
      .map((name) => `docs/${name}`),
  ]) {
    for (const [, file, heading] of readFileSync(join(root, page), 'utf8').matchAll(
      /\]\(([\w/.-]+\.md)(?:#([\w-]+))?\)/g,
    )) {
      const slugs = slugsOf(readFileSync(join(root, page, '..', file), 'utf8'));
      t.true(heading === undefined || slugs.includes(heading), `${page} links to ${file}#${heading}`);
    }
  }
});
