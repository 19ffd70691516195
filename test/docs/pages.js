// The manual's pages and their code blocks. docs/internals/manual.md tells a writer how to mark a block.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/command.js';

/** Every file under docs/, by its path from the root. */
export const DOCS_FILES = readdirSync(join(root, 'docs'), { recursive: true })
  .map((name) => `docs/${name.replaceAll('\\', '/')}`)
  .filter((path) => /\.\w+$/.test(path))
  .sort();

export const PAGES = ['README.md', ...DOCS_FILES.filter((path) => path.endsWith('.md'))];

export const textOf = (page) => readFileSync(join(root, page), 'utf8');

export const BLOCK =
  /^(?:<!-- not run: (?<reason>.+) -->\n)?[ \t>]*(?<fence>```+|~~~+)(?<info>.*)\n(?<source>[\s\S]*?)^[ \t>]*\k<fence>$/gm;

/** These would install, build or download, or start the tests from inside a test. */
const NEVER_RUN = /\b(npm|npx|apt|mnist)\b/;

function kindOf({ reason, info, source }) {
  if (reason) return 'exempt';
  if (/ title="[\w./-]+"$/.test(info)) return 'file';
  if (info === 'text output') return 'output';
  return (info === 'js' || info === 'sh') && !NEVER_RUN.test(source) ? info : 'unmarked';
}

/** A block's `kind` is js, sh, file, output, exempt or unmarked. */
export function blocksOf(text) {
  return [...text.matchAll(BLOCK)].map(({ groups, index }) => ({
    kind: kindOf(groups),
    line: text.slice(0, index).split('\n').length,
    language: groups.info.split(' ')[0],
    name: /title="(.*)"/.exec(groups.info)?.[1],
    source: groups.source,
  }));
}

/** What follows `localsgd` in each command of a shell block, also under a launcher, npx or `npm start`. */
export function argumentsIn(source) {
  const command = /^(?:(?:(?:npx|mpiexec|srun) (?:.* )?)?localsgd|npm start --) (.*)$/gm;
  return [...source.replaceAll('\\\n', '').matchAll(command)].map(([, words]) => words);
}

const DECIMAL = /(\d+\.\d+)/;

/** Instruction sets round differently, which can move a score by a test row. */
function isNear(shown, printed) {
  const lastDigit = 10 ** -shown.split('.')[1].length;
  return Math.abs(shown - printed) <= Math.min(20 * lastDigit, 0.1 * shown);
}

/** Whether a line that a page shows is the one printed. `…` stands for any text. */
export function isSameLine(shown, printed) {
  const squeeze = (line) => line.trim().replace(/\s+/g, ' ');
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('…', '.*');
  const parts = squeeze(shown).split(DECIMAL);
  const pattern = parts.map((part, index) => (index % 2 ? DECIMAL.source : literal(part))).join('');
  const numbers = new RegExp(`^${pattern}$`).exec(squeeze(printed))?.slice(1);
  return numbers?.every((number, index) => isNear(parts[2 * index + 1], number)) ?? false;
}
