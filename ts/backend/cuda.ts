import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { messageOf } from '../support/errors.js';
import { type Addon, PACKAGE_ROOT } from './addon.js';

export interface Gpu {
  readonly name: string;
  readonly memoryBytes: number;
}

/** native/binding/cuda_addon.cc. Its engine's kernels are `all`, or only the `tiled` ones. */
export interface CudaAddon extends Pick<Addon, 'Engine'> {
  /** The first visible GPU. Throws the cause and the cure if it cannot be used. */
  findDevice(): Gpu;
  /** Bytes read and written a second. */
  measureCopyRate(bytes: number, repeats: number): number;
}

export type CudaStatus =
  | { readonly addon: CudaAddon; readonly gpu: Gpu; readonly problem?: undefined }
  | { readonly addon?: undefined; readonly gpu?: undefined; readonly problem: string };

const BUILT = join(PACKAGE_ROOT, 'build-cmake/cuda/localsgd-cuda.node');
const PREBUILT = join(PACKAGE_ROOT, `prebuilds/cuda-${process.platform}-${process.arch}/localsgd-cuda.node`);

/** As with the CPU's addon, a build from source comes before a prebuild. */
export const CUDA_ADDON_PATH: string = existsSync(BUILT) ? BUILT : PREBUILT;

const BUILD_CURE = `To build it, install CMake and CUDA's nvcc, then run \`npm run build:cuda\` in ${PACKAGE_ROOT}`;

/** Global, since the command runs its own bundled copy of this module. */
const SUBSTITUTE = Symbol.for('localsgd.cudaAddon');

let loaded: CudaAddon | undefined;

/** For tests. Nothing that a user can set reaches it. */
export function substituteCudaAddon(other: CudaAddon): void {
  Reflect.set(globalThis, SUBSTITUTE, other);
}

/** The addon and its GPU, or the cause and the cure of their absence. This starts the driver. */
export function loadCuda(): CudaStatus {
  let addon: CudaAddon | undefined = Reflect.get(globalThis, SUBSTITUTE) ?? loaded;
  if (!addon && !existsSync(CUDA_ADDON_PATH))
    return { problem: `The CUDA addon has not been built. ${BUILD_CURE}` };
  try {
    addon ??= loaded = createRequire(import.meta.url)(CUDA_ADDON_PATH) as CudaAddon;
  } catch (problem) {
    return { problem: `The CUDA addon did not load: ${messageOf(problem).split('\n')[0]}. ${BUILD_CURE}` };
  }
  try {
    return { addon, gpu: addon.findDevice() };
  } catch (problem) {
    return { problem: `The GPU cannot be used: ${messageOf(problem)}` };
  }
}
