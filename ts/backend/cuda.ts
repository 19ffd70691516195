// Loads the optional CUDA addon, and finds its GPU.
import { existsSync } from 'node:fs';
import { messageOf } from '../support/errors.js';
import { packageFile, packageRoot, requireDependency } from '../support/package.js';
import type { EngineAddon } from './addon.js';

export interface Gpu {
  readonly name: string;
  readonly memoryBytes: number;
}

/**
 * The exports of native/binding/cuda_addon.cc. Its engine takes `all` or `tiled` as the name of its kernels.
 */
export interface CudaAddon extends EngineAddon {
  /** Describes the first visible GPU. Throws the cause and the cure if it cannot be used. */
  findDevice(): Gpu;
  /** Gives the bytes that the GPU's own copy reads and writes in a second. */
  measureCopyRate(bytes: number, repeats: number): number;
}

export type CudaStatus =
  | { readonly addon: CudaAddon; readonly gpu: Gpu; readonly problem?: undefined }
  | { readonly addon?: undefined; readonly gpu?: undefined; readonly problem: string };

/** As with the CPU's addon, a build from source comes before a prebuild. */
export function cudaAddonPath(): string {
  const built = packageFile('build-cmake/cuda/localsgd-cuda.node');
  if (existsSync(built)) return built;
  return packageFile(`prebuilds/cuda-${process.platform}-${process.arch}/localsgd-cuda.node`);
}

/** The substitute is kept in a global, since the command runs its own bundled copy of this module. */
const SUBSTITUTE = Symbol.for('localsgd.cudaAddon');

let loaded: CudaAddon | undefined;

/** Lets a test put the emulator in the addon's place. Nothing that a user can set reaches it. */
export function substituteCudaAddon(other: CudaAddon): void {
  Reflect.set(globalThis, SUBSTITUTE, other);
}

/** Gives the addon and its GPU, or the cause and the cure of their absence. This starts the driver. */
export function loadCuda(): CudaStatus {
  const path = cudaAddonPath();
  const cure = `To build it, install CMake and CUDA's nvcc, then run \`npm run build:cuda\` in ${packageRoot()}`;
  let addon: CudaAddon | undefined = Reflect.get(globalThis, SUBSTITUTE) ?? loaded;
  if (!addon && !existsSync(path)) return { problem: `The CUDA addon has not been built. ${cure}` };
  try {
    addon ??= loaded = requireDependency<CudaAddon>(path);
  } catch (problem) {
    return { problem: `The CUDA addon did not load: ${messageOf(problem).split('\n')[0]}. ${cure}` };
  }
  try {
    return { addon, gpu: addon.findDevice() };
  } catch (problem) {
    return { problem: `The GPU cannot be used: ${messageOf(problem)}` };
  }
}
