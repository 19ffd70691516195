import type { BackendSpec } from '../../backend/backend.js';
import { keyFor, Purpose } from '../../random/generator.js';
import type { Job } from './job.js';
import { paysToSkipZeros } from './sparsity.js';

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
