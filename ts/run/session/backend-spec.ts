import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Backend, BackendSpec } from '../../backend/backend.js';
import { keyFor, Purpose } from '../../random/generator.js';
import type { RowPrint } from '../persistence/data-fingerprint.js';
import type { Job } from '../setup/prepare-job.js';
import { paysToSkipZeros } from './sparsity.js';

/** Feature values between two turns of the event loop. */
const CHUNK_VALUES = 1 << 18;

export function backendSpecOf(
  { data, shape, seed, nodes, baselineRepeat }: Job,
  slotCount: number,
): BackendSpec {
  const shards = new Int32Array(2 * (baselineRepeat > 0 ? nodes + 1 : nodes));
  for (let node = 0, first = 0; node < nodes; first += data.shardSizes[node++]) {
    shards[2 * node] = first;
    shards[2 * node + 1] = data.shardSizes[node];
  }
  if (baselineRepeat > 0) shards.set([0, data.trainRows], 2 * nodes);
  const scales = data.preprocessing.targetScaling?.scale;
  return {
    shape,
    errorScales: Float64Array.from({ length: shape.outputs }, (_, output) => (scales?.[output] ?? 1) ** 2),
    rowCount: data.trainRows + data.testRows,
    nonZeros: data.nonZeros,
    skipsZeros: paysToSkipZeros(data, shape),
    slotCount,
    shards,
    shuffleKey: keyFor(seed, Purpose.shuffle),
    compressionKey: keyFor(seed, Purpose.compression),
  };
}

function rowsAreGone(): never {
  throw new TypeError('The rows have moved to the backend.');
}

/** Moves the rows into the backend, so that the job's own copy can be freed, and shows them to the prints. */
export async function loadRows({ data }: Job, backend: Backend, prints: readonly RowPrint[]): Promise<void> {
  const rowCount = data.trainRows + data.testRows;
  const chunkRows = Math.ceil(
    CHUNK_VALUES /
      (data.nonZeros === undefined ? Math.max(data.featureCount, 1) : 1 + data.nonZeros / rowCount),
  );
  const values = data.images?.values;
  for (let first = 0; first < rowCount; first += chunkRows) {
    if (first > 0) await nextTurn();
    const count = Math.min(chunkRows, rowCount - first);
    const images = data.images?.rows(first, count);
    let floats: ReturnType<typeof data.rows> | undefined;
    const encoded = (): ReturnType<typeof data.rows> => (floats ??= data.rows(first, count));
    if (images && values && backend.writeImages)
      backend.writeImages(first, images.pixels, values, images.targets);
    else backend.writeRows(first, encoded().features, encoded().targets);
    for (const print of prints) {
      if (images && print.isOfShades) await print.addShades(images.pixels, images.targets);
      else print.add(encoded().features, encoded().targets);
    }
  }
  data.rows = rowsAreGone;
  data.images = undefined;
}
