// The MPI builds that the tests run on, and how to start ranks with each.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { OPEN_MPI_DEFAULTS } from '../../dist/cli/mpi/launch.js';
import { readJson, root } from '../support/command.js';

/** `npm run build:mpi` makes the first, and .ci/mpi the others. */
const NAMES = ['mpi', 'mpich', 'openmpi'];

export function buildNamed(name) {
  const folder = join(root, 'build-cmake', name);
  if (!existsSync(join(folder, 'launcher.json'))) return undefined;
  return { name, folder, launcher: readJson(folder, 'launcher.json').path };
}

export const MPIS = NAMES.map(buildNamed).filter(Boolean);

/** Declares that some tests cannot run here, which CI must not let pass. */
export function cannotRun(reason) {
  if (process.env.CI === 'true') test(reason, (t) => t.fail(reason));
  else test.skip(`SKIPPED: ${reason}`, (t) => t.fail());
}

if (process.env.CI === 'true' ? MPIS.length < 2 : MPIS.length === 0)
  cannotRun('these tests need the MPI addon; `npm run build:mpi` builds it, and .ci/mpi does for both MPIs');

export const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

export function environment(mpi, cwd) {
  const { LOCALSGDRC: _rc, LOCALSGD_FLAGS: _flags, ...inherited } = process.env;
  return { ...inherited, ...OPEN_MPI_DEFAULTS, HOME: cwd, LOCALSGD_MPI_BUILD: mpi.folder };
}

/** Gives { child, output, ended }, and ends the program if the test ends first. */
export function startProgram(t, [program, ...words], cwd, env) {
  const child = spawn(program, words, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  t.teardown(() => child.kill());
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (code) => resolve({ code, ...output })),
  );
  return { child, output, ended };
}

/** Runs Node with `words` as that many ranks. With a list of word lists, each rank gets its own. */
export function mpiexec(t, mpi, cwd, ranks, words, env = {}) {
  const programs = Array.isArray(words[0])
    ? words.flatMap((own) => [':', '-n', '1', process.execPath, ...own]).slice(1)
    : ['-n', String(ranks), process.execPath, ...words];
  return startProgram(t, [mpi.launcher, ...programs], cwd, { ...environment(mpi, cwd), ...env }).ended;
}
