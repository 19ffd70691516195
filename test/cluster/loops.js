// What library.test.js does on each rank, and the same worked out plainly in one process.

import { Optimizer, weightedAverage } from 'localsgd';
import { pack, unpack } from '../../dist/backend/codec.js';
import { encodingOf } from '../../dist/plan/compressors.js';
import { keyFor, Purpose } from '../../dist/random/generator.js';

export const LENGTHS = [0, 1, 63, 1000];
export const LOOPS = {
  plain: {},
  diloco: { server: { learningRate: 0.7, momentum: 0.9, nesterov: true } },
  halves: { compress: 'fp16', server: { optimizer: 'adamw', learningRate: 0.01 } },
  qsgd: { compress: 'qsgd:5', seed: 9 },
  feedback: { compress: 'topk:0.1', errorFeedback: true },
};
const [LENGTH, EVERY, STEPS] = [300, 3, 10];

export const vectorOf = (rank, length) =>
  Float32Array.from({ length }, (_, i) => Math.sin((1 + rank) * (1 + i)));
export const weightOf = (rank) => 1 + 2 * rank;

/** Towards a goal of the rank's own. */
function takeStep(weights, rank) {
  for (let i = 0; i < LENGTH; i++) weights[i] -= 0.1 * (weights[i] - Math.cos(rank + i));
}

export async function runLoop(cluster, options) {
  const weights = vectorOf(cluster.rank, LENGTH);
  const sync = await cluster.synchronizer(weights, {
    ...options,
    every: EVERY,
    weight: weightOf(cluster.rank),
  });
  const averagedAt = [];
  for (let step = 1; step <= STEPS; step++) {
    takeStep(weights, cluster.rank);
    if (await sync.step()) averagedAt.push(step);
  }
  await sync.sync();
  return { weights: [...weights], averagedAt, rounds: sync.rounds };
}

export function expectedOfLoop(size, { compress = 'none', errorFeedback = false, server, seed = 0 }) {
  const ranks = [...Array(size).keys()];
  const { compressor } = encodingOf(compress, LENGTH, errorFeedback);
  const optimizer = new Optimizer(LENGTH, { learningRate: 1, ...server });
  const model = vectorOf(0, LENGTH);
  const errors = ranks.map(() => new Float32Array(LENGTH));
  for (let round = 0; round * EVERY < STEPS; round++) {
    const sent = ranks.map((node) => {
      const weights = model.slice();
      for (let step = round * EVERY; step < Math.min((round + 1) * EVERY, STEPS); step++)
        takeStep(weights, node);
      const update = model.map((value, i) => value - weights[i] + errors[node][i]);
      if (!compressor) return update;
      const draw = { key: keyFor(seed, Purpose.compression), node, round };
      const kept = unpack(pack(update, compressor, draw, true), compressor, new Float32Array(LENGTH));
      if (errorFeedback) errors[node] = update.map((value, i) => value - kept[i]);
      return kept;
    });
    optimizer.step(model, weightedAverage(sent, ranks.map(weightOf)));
  }
  return [...model];
}
