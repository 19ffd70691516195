// With LOCALSGD_TEST_GPU set to `real` or `emulated`, the backends' tests run on that GPU instead
// of the CPU. Importing this puts the emulated one in the real one's place.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { cudaAddonPath, substituteCudaAddon } from '../../dist/backend/cuda.js';

export const GPU = process.env.LOCALSGD_TEST_GPU;
if (![undefined, 'real', 'emulated'].includes(GPU)) throw new Error('LOCALSGD_TEST_GPU is real or emulated');

export const GPU_TESTS = [
  ...[
    'training',
    'vectors',
    'engine',
    'layout',
    'tables',
    'scores',
    'class-weights',
    'losses',
    'scalars',
    'graph',
    'robust',
  ].map((name) => `test/backend/${name}.test.js`),
  'test/algorithms/compiler.test.js',
  'test/cluster/gpus.test.js',
  'test/conformance.test.js',
  'test/cuda/*.test.js',
];
export const EMULATOR_FOLDER = fileURLToPath(new URL('../../build-cmake/emulated/', import.meta.url));
/** Lets the command see the same GPU. */
export const COMMAND_ENV = GPU === 'emulated' ? { NODE_OPTIONS: `--import=${import.meta.url}` } : {};

const path = GPU === 'emulated' ? `${EMULATOR_FOLDER}localsgd-emulated.node` : cudaAddonPath();
const addon = GPU && createRequire(import.meta.url)(path);
if (GPU === 'emulated') substituteCudaAddon(addon);

/** All but `cuda` itself take even a small stack through the kernels of graphs. */
export function cudaAddon(engine) {
  return engine === 'cuda' ? addon : { ...addon, staysResident: () => false };
}
