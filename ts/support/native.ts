// Loads the CPU's native addon. Each folder that uses it declares the exports that it needs.
import { existsSync, readFileSync } from 'node:fs';
import { messageOf } from './errors.js';
import { availableCores } from './machine/cores.js';
import { packageFile, packageRoot, requireDependency } from './package.js';

/** Streaming long vectors is bound by memory, which a few cores saturate. */
const MOST_STREAMING_THREADS = 8;

export type AddonStatus<Addon> =
  | { readonly addon: Addon; readonly problem?: undefined }
  | { readonly addon?: undefined; readonly problem: string };

let status: AddonStatus<unknown> | undefined;

export function loadNative<Addon>(): AddonStatus<Addon> {
  status ??= tryToLoad();
  return status as AddonStatus<Addon>;
}

/** For work that JavaScript can do too. A bundle that has lost the package's files gets nothing, and no error. */
export function nativeIfAny<Addon>(): Addon | undefined {
  try {
    return loadNative<Addon>().addon;
  } catch {
    return undefined;
  }
}

const BUILD_TOOLS =
  process.platform === 'win32'
    ? "Visual Studio's C++ and Clang tools and Python"
    : 'a C++20 compiler, make and Python';

/** What scripts/toolchain.js noted of a build that failed. */
function lastFailure(): string {
  const note = packageFile('build/failure.txt');
  return existsSync(note) ? `, and a build from source ${readFileSync(note, 'utf8')}` : '';
}

function tryToLoad(): AddonStatus<unknown> {
  const root = packageRoot();
  try {
    return { addon: requireDependency<(folder: string) => unknown>('node-gyp-build')(root) };
  } catch (problem) {
    const firstLine = messageOf(problem).trim().split('\n')[0];
    const cause = firstLine.startsWith('No native build')
      ? `it has not been built for ${process.platform} ${process.arch}`
      : firstLine;
    return {
      problem:
        `The native engine did not load: ${cause}${lastFailure()}. ` +
        `To build it, install ${BUILD_TOOLS}, then run \`npm run install\` in ${root}`,
    };
  }
}

let cores: number | undefined;

export function streamingThreads(): number {
  cores ??= availableCores();
  return Math.min(cores, MOST_STREAMING_THREADS);
}
