// The build steps behind `npm install`, `npm start` and `npm test`. Uses Node alone, since it runs
// before the dependencies are there. Each step is skipped when its output is up to date.
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheCode } from './cache-code.js';

export const root = fileURLToPath(new URL('..', import.meta.url));

/**
 * npm hides what an install script prints, so the cause of a failed build is left here for ts/backend/addon.ts
 * to report.
 */
const FAILURE_NOTE = join(root, 'build/failure.txt');

function lastChange(path) {
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.mtimeMs;
  return Math.max(stats.mtimeMs, ...readdirSync(path).map((name) => lastChange(join(path, name))));
}

/** Throws if the command fails. Its output is shown only then, and never on standard output. */
function run(command) {
  const { status, stdout, stderr } = spawnSync(command, {
    cwd: root,
    shell: true,
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  if (status !== 0) throw new Error(`${stdout}${stderr}\n\`${command}\` failed.`);
}

/** Calls `make` if any input is newer than `output`. */
function refresh(output, inputs, announcement, make) {
  const path = join(root, output);
  const built = existsSync(path) ? statSync(path).mtimeMs : 0;
  if (inputs.every((input) => lastChange(join(root, input)) <= built)) return;
  console.error(announcement);
  make();
  utimesSync(path, new Date(), new Date());
}

export function installDependencies() {
  refresh('node_modules/.package-lock.json', ['package-lock.json'], 'Installing dependencies…', () =>
    run('npm ci --ignore-scripts --include=dev'),
  );
}

export function compileTypeScript() {
  refresh(
    'dist/command/usual.script',
    ['ts', 'tsconfig.json', 'scripts/bundle'],
    'Compiling TypeScript…',
    () => {
      rmSync(join(root, 'dist'), { recursive: true, force: true });
      run('tsc --noEmitOnError');
      run('node scripts/bundle/run.js');
      chmodSync(join(root, 'dist/cli/bin.cjs'), 0o755);
      cacheCode();
    },
  );
}

export function canRun(program) {
  return spawnSync(program, ['--version']).status === 0;
}

/** Most Node installations carry their headers, which saves node-gyp a download. */
export function folderOfHeaders() {
  const prefix = dirname(dirname(process.execPath));
  const hasHeaders = existsSync(join(prefix, 'include/node/node_api.h'));
  return process.env.npm_config_nodedir || (hasHeaders ? prefix : undefined);
}

export function compileAddon() {
  refresh('build/Release/localsgd.node', ['native', 'binding.gyp'], 'Compiling the native engine…', () => {
    const headers = folderOfHeaders();
    run(`node-gyp configure build --jobs max ${headers ? `--nodedir="${headers}"` : ''}`);
    rmSync(FAILURE_NOTE, { force: true });
  });
}

export function compileCudaAddon() {
  const inputs = ['native', 'CMakeLists.txt'];
  refresh('build-cmake/cuda/localsgd-cuda.node', inputs, 'Compiling the CUDA addon…', () => {
    for (const [program, cure] of [
      [
        process.env.CUDACXX ?? 'nvcc',
        'Install the CUDA toolkit, and put its nvcc on the PATH or in CUDACXX.',
      ],
      ['cmake', 'Install CMake 3.25 or later.'],
    ]) {
      if (!canRun(program)) throw new Error(`${program} was not found. ${cure}`);
    }
    // An installed package has no cmake-js of its own, so npx fetches it there.
    run(
      `npx --yes cmake-js@8 rebuild --out build-cmake/cuda --parallel ${availableParallelism()} --CDLOCALSGD_CUDA=ON`,
    );
  });
}

/** The tools that node-gyp needs and this machine lacks. On Windows it finds Visual Studio by itself. */
function missingTools() {
  if (process.platform === 'win32') return [];
  const { CXX, MAKE, PYTHON, npm_config_python } = process.env;
  const tools = {
    'C++ compiler': [CXX?.split(' ')[0] ?? (process.platform === 'linux' ? 'g++' : 'c++')],
    make: [MAKE ?? 'make', 'gmake'],
    Python: [npm_config_python ?? PYTHON ?? 'python3', 'python'],
  };
  return Object.keys(tools).filter((name) => !tools[name].some(canRun));
}

/** A failure only prints a warning, since users without a compiler can still train on the `js` backend. */
export function tryCompileAddon() {
  try {
    compileAddon();
  } catch (error) {
    const missing = missingTools().map((name) => `no ${name}`);
    const log = join(dirname(FAILURE_NOTE), 'failure.log');
    const cause =
      missing.length > 0 ? `found ${new Intl.ListFormat('en-GB').format(missing)}` : `failed (see ${log})`;
    mkdirSync(dirname(FAILURE_NOTE), { recursive: true });
    writeFileSync(log, error.message);
    writeFileSync(FAILURE_NOTE, cause);
    if (missing.length === 0) console.error(error.message);
    console.error(`The build of the native engine ${cause}. The slower js backend still works.`);
  }
}

/** Runs the steps, and ends the process with the message of the first that fails. */
export function build(...steps) {
  try {
    for (const step of steps) step();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}
