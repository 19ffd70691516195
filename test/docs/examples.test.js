// Follows each page as a reader would: its blocks in order, in one empty folder.
import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import test from 'ava';
import { OPEN_MPI_DEFAULTS } from '../../dist/cli/mpi/launch.js';
// Without MPI, this import adds a skipped test that says so, or a failing one in CI.
import { MPIS, startProgram } from '../cluster/mpi.js';
import { python, withPython } from '../data/support.js';
import { bin, root, scratch } from '../support/command.js';
import { argumentsIn, blocksOf, isSameLine, PAGES, textOf } from './pages.js';

const [mpi] = MPIS;
const NEEDS_MPI = /\bmpiexec\b|--nprocs/;
const lacksLatex = process.env.CI !== 'true' && spawnSync('pdflatex', ['--version']).status !== 0;

const linesOf = (text) => text.split('\n').filter((line) => line.trim());

/** A bundled set stands in for the one that would be downloaded. */
const offline = (text) => text.replace(/\bmnist\b(?!\.)/g, 'digits');

/** A project that has installed the package, with `localsgd`, `node`, `python` and `mpiexec` on its PATH. */
function project(t) {
  const programs = {
    localsgd: `'${process.execPath}' '${bin}'`,
    node: `'${process.execPath}'`,
    python: `'${python}'`,
    ...(mpi && { mpiexec: `'${mpi.launcher}'` }),
  };
  const path = scratch(t);
  for (const [name, words] of Object.entries(programs)) {
    writeFileSync(join(path, name), `#!/bin/sh\nexec ${words} "$@"\n`);
    chmodSync(join(path, name), 0o755);
  }
  const cwd = scratch(t);
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/localsgd'));
  for (const name of ['commander', '@tensorflow'])
    symlinkSync(join(root, 'node_modules', name), join(cwd, 'node_modules', name));

  const { LOCALSGDRC: _rc, LOCALSGD_FLAGS: _flags, ...inherited } = process.env;
  const env = {
    ...inherited,
    ...(mpi && { ...OPEN_MPI_DEFAULTS, LOCALSGD_MPI_BUILD: mpi.folder }),
    HOME: cwd,
    PATH: `${path}${delimiter}${process.env.PATH}`,
  };
  return {
    write(name, text) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, name), text);
    },
    async run(script, place) {
      const words = ['bash', '-e', '-o', 'pipefail', '-c', script];
      const { code, stdout, stderr } = await startProgram(t, words, cwd, env).ended;
      t.is(code, 0, `${place}\n${stderr}`);
      return { stdout, stderr };
    },
  };
}

/** A command that checks the same flags and trains nothing. Only `config` needs neither data nor backend. */
function rehearsalOf(words) {
  if (words.startsWith('sweep ')) return `localsgd sweep --dry-run ${offline(words.slice('sweep '.length))}`;
  return words.startsWith('-') ? `localsgd config ${offline(words)}` : `localsgd ${words}`;
}

const rehearsalsOf = ({ kind, language, source }) =>
  kind === 'exempt' && language === 'sh' ? argumentsIn(source).map(rehearsalOf) : [];

const isRun = ({ kind }) => kind === 'js' || kind === 'sh';

async function follow(t, page, blocks) {
  const { write, run } = project(t);
  const shown = blocks.filter(({ kind }) => kind === 'output').flatMap(({ source }) => linesOf(source));
  const requireWarningsShown = (stderr, place) => {
    const unshown = linesOf(stderr).filter(
      (line) => line.startsWith('warning:') && !shown.some((each) => isSameLine(each, line)),
    );
    t.deepEqual(unshown, [], `${place} gives a warning that the page does not show`);
  };
  let printed = [];
  for (const block of blocks) {
    const { kind, source } = block;
    const place = `${page}:${block.line}`;
    if (kind === 'file') write(block.name, offline(source));
    else if (kind === 'output') {
      const missing = linesOf(source).filter((line) => !printed.some((each) => isSameLine(line, each)));
      t.deepEqual(missing, [], `${place} is not in what was printed:\n${printed.join('\n')}`);
    } else if (kind === 'sh' && NEEDS_MPI.test(source) && !mpi) t.log(`SKIPPED: ${place} needs MPI`);
    else if (kind === 'sh' && /\bpdflatex\b/.test(source) && lacksLatex) {
      t.log(`SKIPPED: ${place} and the rest of its page need LaTeX`);
      return;
    } else if (isRun(block)) {
      if (kind === 'js') write('example.mjs', source);
      const { stdout, stderr } = await run(kind === 'js' ? 'node example.mjs' : source, place);
      printed = linesOf(`${stderr}\n${stdout}`);
      t.not(printed.length, 0, `${place} prints nothing`);
      t.notRegex(stdout, /undefined|NaN/, place);
      if (kind === 'js') t.is(stderr, '', place);
      else requireWarningsShown(stderr, place);
    }
    for (const rehearsal of rehearsalsOf(block))
      requireWarningsShown((await run(rehearsal, `${place}: ${rehearsal}`)).stderr, place);
  }
}

/** What keeps a page's blocks from being checked. */
function faultsOf(blocks) {
  return blocks.flatMap(({ kind, line, name }, index) => {
    if (kind === 'unmarked') return `line ${line}: neither run nor marked <!-- not run: REASON -->`;
    const uses = (later) =>
      later.source.includes(
        name.split('/')[0].replace(/^(.*)\.py$/, later.language === 'python' ? 'from $1 import' : '$&'),
      );
    if (kind === 'file' && !blocks.slice(index + 1).some(uses)) return `line ${line}: no block uses ${name}`;
    return [];
  });
}

for (const page of PAGES) {
  const blocks = blocksOf(textOf(page));
  if (blocks.length === 0) continue;
  const [run, rehearsed] = [blocks.filter(isRun).length, blocks.flatMap(rehearsalsOf).length];
  const exempt = blocks.filter(({ kind }) => kind === 'exempt').length;
  // One page at a time, since each command takes all cores.
  const needsPython = blocks.some(({ kind, language }) => kind === 'file' && language === 'python');
  const declare = needsPython ? withPython(test.serial, 'onnxscript, onnxruntime, sklearn') : test.serial;
  declare(`${page}: ${run} run, ${exempt} exempt, flags checked in ${rehearsed}`, async (t) => {
    t.deepEqual(faultsOf(blocks), []);
    await follow(t, page, blocks);
  });
}

test('a block that would go unchecked is a fault', (t) => {
  const faultsIn = (text) => faultsOf(blocksOf(text)).length;
  t.is(faultsIn('```python\nprint(1)\n```\n'), 1);
  t.is(faultsIn('- In a list:\n  ```\n  localsgd info\n  ```\n'), 1);
  t.is(faultsIn('```sh\nnpm test\n```\n'), 1);
  t.is(faultsIn('<!-- not run:  -->\n```sh\nnpm test\n```\n'), 1);
  t.is(faultsIn('<!-- not run: it is this test -->\n```sh\nnpm test\n```\n'), 0);
  t.is(faultsIn('```yaml title="job.yaml"\nnodes: 2\n```\n'), 1);
  t.is(faultsIn('```yaml title="job.yaml"\nnodes: 2\n```\n```sh\nlocalsgd --config job.yaml\n```\n'), 0);
});

test('shown output may differ only in spacing, in rounding and where it has an ellipsis', (t) => {
  t.true(isSameLine('Saved in …/run  88.50%', 'Saved in /a/1.5/run 88.63%'));
  t.false(isSameLine('accuracy 88.50%', 'accuracy 87.50%'));
  t.false(isSameLine('8 nodes', '9 nodes'));
  t.false(isSameLine('8 nodes', '8 nodes train'));
});
