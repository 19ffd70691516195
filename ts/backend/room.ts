// Whether a backend can hold a job, which is known before anything is allocated.

import { blocksOf } from '../data/row-sources.js';
import { MAX_COUNT } from '../plan/plan.js';
import { SCORE_PIECE_ROWS } from '../plan/stages.js';
import { MOST_SHUFFLED } from '../random/shuffle.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import { sum } from '../support/numbers.js';
import { counted, grouped } from '../support/wording.js';
import { loadAddon } from './addon.js';
import { type Backend, type BackendSpec, keepsSparse } from './backend.js';
import { loadCuda } from './cuda.js';
import { JsLayout } from './js/layout.js';
import type { Layout } from './layout.js';
import { nativeLayoutOf } from './native-layout.js';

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

/** Gives nothing for `js`, nor where no addon loads. The CPU's addon answers for `cuda` too, since it starts no driver. */
function nativeLayoutFor(spec: BackendSpec, name: Backend['name']): Layout | undefined {
  if (name === 'js') return undefined;
  const addon = loadAddon().addon ?? (name === 'cuda' ? loadCuda().addon : undefined);
  const isGpuGraph = name === 'cuda' && !spec.shape.isStack;
  return (
    addon && nativeLayoutOf(addon, spec.shape, { isSparse: name === 'cpu' && keepsSparse(spec), isGpuGraph })
  );
}

/**
 * Throws if the job does not fit, and else gives the bytes of this machine's memory that it takes. A GPU itself
 * refuses what does not fit in its own. Without an addon the sizes are those of `js`, which is all that can run then.
 */
export function requireRoom(spec: BackendSpec, name: Backend['name'], threads: number): number {
  const { shape, rowCount, nonZeros, slotCount, pixelValues, batchSize = 1 } = spec;
  const native = nativeLayoutFor(spec, name);
  const layout = native ?? new JsLayout(shape);
  const { slotSize, inputStride, floatsPerRow, floatsPerThread } = layout;
  const valueBytes = native ? 4 : 8;
  requireWithinLimits(spec, layout);
  const parameters = shape.parameters.count;
  // The starting weights, and a slot on its way in or out.
  const copyBytes = 4 * (parameters + slotSize);
  if (name === 'cuda') return copyBytes;

  const denseBytes = rowCount * (pixelValues ? shape.inputs : inputStride * valueBytes);
  const sources = native && spec.listed?.().sources;
  // A listed row takes its number and its target.
  const listedBytes = sources && 8 * rowCount + sum(sources.flatMap(blocksOf).map(({ length }) => length));
  const rowBytes = listedBytes ?? (nonZeros === undefined ? denseBytes : 8 * nonZeros);
  const busyThreads = native ? Math.min(threads, slotCount * Math.ceil(rowCount / SCORE_PIECE_ROWS)) : 1;
  const blockRows = Math.min(layout.blockRowsFor(batchSize), rowCount);
  const workingBytes = busyThreads * (blockRows * floatsPerRow + floatsPerThread) * valueBytes;
  const heldBytes = rowBytes + 4 * slotCount * slotSize + copyBytes;
  const isWide = busyThreads > 1 && workingBytes > heldBytes;
  if (blockRows > layout.blockRows && workingBytes > heldBytes) {
    requireMemory(
      heldBytes + workingBytes,
      `Batch norm on batches of ${counted(blockRows, 'row')}, on ${counted(busyThreads, 'thread')},`,
      'Use a smaller batch, or group norm.',
    );
  }
  requireMemory(
    heldBytes + workingBytes,
    `${counted(rowCount, 'row')} and ${counted(slotCount, 'vector')} of ${counted(parameters, 'parameter')}${isWide ? `, on ${grouped(busyThreads)} threads,` : ''}`,
    isWide ? 'Use narrower layers or fewer threads.' : 'Use fewer nodes, a smaller model or fewer rows.',
  );
  return heldBytes + workingBytes;
}
