// Whether a backend can hold a job, which is known before anything is allocated.

import { MAX_COUNT } from '../plan/plan.js';
import { SCORE_PIECE_ROWS } from '../plan/stages.js';
import { MOST_SHUFFLED } from '../random/shuffle.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import { sum } from '../support/numbers.js';
import { counted, grouped } from '../support/wording.js';
import { NATIVE_PADDING } from './addon.js';
import { type Backend, type BackendSpec, keepsSparse } from './backend.js';
import { Layout } from './layout.js';

/** A thread keeps every unit's output and error for this many rows. */
const BLOCK_ROWS = 64;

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

/** Gives the bytes of this machine's memory that it takes. A GPU refuses by itself what does not fit in its own. */
export function requireRoom(spec: BackendSpec, name: Backend['name'], threads: number): number {
  const { shape, rowCount, nonZeros, slotCount } = spec;
  const [padding, valueBytes] = name === 'js' ? [1, 8] : [NATIVE_PADDING, 4];
  const layout = new Layout(shape, padding, name === 'cpu' && keepsSparse(spec));
  const { layers, slotSize } = layout;
  requireWithinLimits(spec, layout);
  const parameters = shape.parameters.count;
  // The starting weights, and a slot on its way in or out.
  const copyBytes = 4 * (parameters + slotSize);
  if (name === 'cuda') return copyBytes;

  const rowBytes = nonZeros === undefined ? rowCount * layers[0].stride * valueBytes : 8 * nonZeros;
  const busyThreads =
    name === 'js' ? 1 : Math.min(threads, slotCount * Math.ceil(rowCount / SCORE_PIECE_ROWS));
  const units = sum(layers.slice(1).map(({ stride }) => stride + padding)) + shape.outputs;
  const workingBytes = busyThreads * 2 * Math.min(BLOCK_ROWS, rowCount) * units * valueBytes;
  const heldBytes = rowBytes + 4 * slotCount * slotSize + copyBytes;
  const isWide = busyThreads > 1 && workingBytes > heldBytes;
  requireMemory(
    heldBytes + workingBytes,
    `${counted(rowCount, 'row')} and ${counted(slotCount, 'vector')} of ${counted(parameters, 'parameter')}${isWide ? `, on ${grouped(busyThreads)} threads,` : ''}`,
    isWide ? 'Use narrower layers or fewer threads.' : 'Use fewer nodes, a smaller model or fewer rows.',
  );
  return heldBytes + workingBytes;
}
