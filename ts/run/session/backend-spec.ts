import { firstNodeOfLearner } from '../../algorithms/round/local.js';
import type { BackendSpec } from '../../backend/backend.js';
import type { ListedRows } from '../../data/listed-rows.js';
import { keyFor, Purpose } from '../../random/generator.js';
import { type Job, truthfulRows } from './job.js';
import { paysToSkipZeros } from './sparsity.js';

/** What each byte stands for, if the backend keeps the rows as bytes. A stack's kernels read floats where they lie. */
export function pixelValuesOf({ data, shape }: Pick<Job, 'data' | 'shape'>): Float32Array | undefined {
  return shape.isStack ? undefined : data.images?.channelValues;
}

/** Whether the cpu backend takes the rows as a list. A table in memory is as small as its non-zeros, and those are faster. */
export function listsRows({ data, shape }: Pick<Job, 'data' | 'shape'>): boolean {
  return data.listed !== undefined && (data.listed.files.length > 0 || !paysToSkipZeros(data, shape));
}

export function backendSpecOf(
  { data, shape, seed, nodes, baselineRepeat, local, sync }: Job,
  slotCount: number,
  scalarCount: number = 0,
): BackendSpec {
  const { length: learners } = sync.rule.learners;
  const hasMore = baselineRepeat > 0 || learners > 0;
  const shards = new Int32Array(2 * (hasMore ? firstNodeOfLearner(nodes, learners) : nodes));
  for (let node = 0, first = 0; node < nodes; first += data.shardSizes[node++]) {
    shards[2 * node] = first;
    shards[2 * node + 1] = data.shardSizes[node];
  }
  // Without a baseline its place is unused, but a shard cannot be empty.
  if (hasMore) shards.set([0, baselineRepeat > 0 ? truthfulRows({ data, sync }) : 1], 2 * nodes);
  for (let learner = 0; learner < learners; learner++)
    shards.copyWithin(2 * firstNodeOfLearner(nodes, learner), 0, 2 * nodes);
  const scales = data.preprocessing.targetScaling?.scale;
  return {
    shape,
    errorScales: Float64Array.from({ length: shape.outputs }, (_, output) => (scales?.[output] ?? 1) ** 2),
    rowCount: data.rowCount,
    classWeights: data.classWeights,
    nonZeros: data.nonZeros,
    skipsZeros: paysToSkipZeros(data, shape),
    pixelValues: pixelValuesOf({ data, shape }),
    listed: listsRows({ data, shape }) ? () => data.listed as ListedRows : undefined,
    batchSize: Math.min(
      local.batchSize,
      shards.reduce((most, each, at) => Math.max(most, at % 2 ? each : 0), 1),
    ),
    slotCount,
    scalarCount,
    shards,
    shuffleKey: keyFor(seed, Purpose.shuffle),
    compressionKey: keyFor(seed, Purpose.compression),
    noiseKey: keyFor(seed, Purpose.noise),
  };
}
