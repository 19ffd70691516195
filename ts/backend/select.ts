import { MOST_SHUFFLED } from '../random/shuffle.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/memory.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { chooseInstructionSet, loadAddon, NATIVE_PADDING } from './addon.js';
import { type BackendSpec, keepsSparse, parameterCount, type StoringBackend } from './backend.js';
import { loadCuda } from './cuda.js';
import { JsBackend } from './js/backend.js';
import { Layout } from './layout.js';
import { NativeBackend } from './native.js';
import { MAX_COUNT } from './plan.js';

export const BACKEND_CHOICES = ['auto', 'cpu', 'cuda', 'js'] as const;
export type BackendChoice = (typeof BACKEND_CHOICES)[number];

/** ThreadPool::kMaxThreads in the engine. */
export const MAX_THREADS = 1024;

function requireWithinLimits(spec: BackendSpec, { slotSize }: Layout): void {
  if (slotSize > MAX_COUNT) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `A model holds at most 2^31 parameters; this one has ${grouped(slotSize)}.`,
    );
  }
  if (spec.rowCount > MOST_SHUFFLED) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `A run takes at most 2^30 rows; this one has ${grouped(spec.rowCount)}.`,
    );
  }
}

function requireRoom(spec: BackendSpec, padding: number, bytesPerFeature: number): void {
  const layout = new Layout(spec.shape, padding, padding === NATIVE_PADDING && keepsSparse(spec));
  const { layers, slotSize } = layout;
  requireWithinLimits(spec, layout);
  const rowBytes =
    spec.nonZeros === undefined ? spec.rowCount * layers[0].stride * bytesPerFeature : 8 * spec.nonZeros;
  requireMemory(
    rowBytes + spec.slotCount * slotSize * 4,
    `${counted(spec.rowCount, 'row')} and ${counted(spec.slotCount, 'vector')} of ${counted(parameterCount(spec.shape), 'parameter')}`,
    'Use fewer nodes, a smaller model or fewer rows.',
  );
}

/** The device refuses by itself what does not fit in its memory. */
function createCudaBackend(spec: BackendSpec): StoringBackend {
  if (spec.nonZeros !== undefined) {
    throw new LocalSgdError(
      'INVALID_OPTION',
      'The cuda backend cannot train on sparse rows, which this data has. Use --backend cpu.',
    );
  }
  requireWithinLimits(spec, new Layout(spec.shape, NATIVE_PADDING));
  const { addon, problem } = loadCuda();
  if (!addon) throw new LocalSgdError('BACKEND_UNAVAILABLE', `${problem}, or use --backend cpu.`);
  return new NativeBackend(spec, addon, { name: 'cuda' });
}

/** `auto` never takes `cuda`, whose kernels have yet to be checked and timed on a GPU. */
export function createBackend(
  spec: BackendSpec,
  choice: BackendChoice,
  threads: number,
  warn: Warn,
): StoringBackend {
  if (choice === 'cuda') return createCudaBackend(spec);
  if (choice !== 'js') {
    const { addon, problem } = loadAddon();
    if (addon) {
      requireRoom(spec, NATIVE_PADDING, 4);
      return new NativeBackend(spec, addon, {
        name: 'cpu',
        instructionSet: chooseInstructionSet(addon),
        threads,
      });
    }
    if (choice === 'cpu') {
      throw new LocalSgdError('BACKEND_UNAVAILABLE', `${problem}, or use --backend js, which is slower.`);
    }
    warn('BACKEND', `${problem}. Until then, training uses the slower js backend.`);
  }
  requireRoom(spec, 1, 8);
  return new JsBackend(spec);
}
