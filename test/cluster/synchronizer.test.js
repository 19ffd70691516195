// A Synchronizer follows the server's own rule, so it must give the bits of `train`.
import test from 'ava';
import fc from 'fast-check';
import { Optimizer, train } from 'localsgd';
import { pack, unpack, unpackRange } from '../../dist/backend/codec.js';
import { Synchronizer } from '../../dist/cluster/synchronizer.js';
import { encodingOf } from '../../dist/plan/compressors.js';
import { indices, randomFloats, randomSource } from '../support/numbers.js';
import { KEY } from '../support/plans.js';
import { inMemoryWorlds } from './in-memory.js';
import { LOOPS, vectorOf } from './loops.js';

const [EVERY, ROUNDS, RATE] = [2, 3, 0.1];
const CASES = { ...LOOPS, 'qsgd with feedback': { compress: 'qsgd:3', errorFeedback: true, seed: 4 } };

/** Pulls the weights towards a goal that is the node's own. */
function gradientOf(goal, weights, out) {
  for (let i = 0; i < weights.length; i++) out[i] = weights[i] - goal[i];
  return out;
}

/** Returns the trained weights, and each node's row count. */
async function byTrain(goals, initialWeights, { compress, errorFeedback, server, seed = 0 }) {
  const rowCounts = [];
  const gradient = (weights, rows, out, { node }) => {
    rowCounts[node] = rows.length;
    gradientOf(goals[node], weights, out);
    return 1;
  };
  const { model } = await train({
    algorithm: 'fedavg',
    nodes: goals.length,
    rounds: ROUNDS,
    seed,
    backend: 'cpu',
    data: { train: { rows: 100 } },
    model: { custom: { initialWeights, gradient, evaluate: () => 1 } },
    local: { steps: EVERY, batchSize: 'full', learningRate: RATE },
    sync: { compress, errorFeedback },
    server,
  });
  return { weights: model.weights, rowCounts };
}

function bySynchronizers(goals, initialWeights, rankWeights, options) {
  return Promise.all(
    inMemoryWorlds(goals.length).map(async (world) => {
      const weights = initialWeights.slice();
      const sync = await Synchronizer.create(world, weights, {
        ...options,
        every: EVERY,
        weight: rankWeights[world.rank],
      });
      const sgd = new Optimizer(weights.length, { learningRate: RATE });
      const gradient = new Float32Array(weights.length);
      while (sync.rounds < ROUNDS) {
        sgd.step(weights, gradientOf(goals[world.rank], weights, gradient));
        await sync.step();
      }
      return weights;
    }),
  );
}

const areSameBits = (a, b) => Buffer.from(a.slice().buffer).equals(Buffer.from(b.slice().buffer));

// Beyond eight ranks the sum is a tree, and the longest vector is unpacked in several ranges.
for (const [size, length] of [
  [1, 70],
  [3, 301],
  [8, 301],
  [11, 100_003],
]) {
  test(`${size} ranks get the bits that train gives ${size} nodes`, async (t) => {
    const goals = indices(size).map((node) => vectorOf(1 + node, length));
    const start = vectorOf(0, length);
    for (const [name, options] of Object.entries(CASES)) {
      const { weights, rowCounts } = await byTrain(goals, start, options);
      for (const own of await bySynchronizers(goals, start, rowCounts, options))
        t.true(areSameBits(own, weights), name);
    }
  });
}

test('a rank of weight 0 adds nothing, and the scale of the weights does not matter', async (t) => {
  const [start, ...goals] = indices(4).map((rank) => vectorOf(rank, 200));
  for (const [name, options] of Object.entries(CASES)) {
    const [expected] = await bySynchronizers(goals.slice(0, 2), start, [3, 2], options);
    for (const own of await bySynchronizers(goals, start, [3 * 2 ** 1022, 2 * 2 ** 1022, 0], options))
      t.true(areSameBits(own, expected), name);
  }
});

test('a range of a packed vector unpacks as the whole does', (t) => {
  const names = fc.constantFrom(
    'fp16',
    'qsgd:1',
    'qsgd:5',
    'qsgd:16777216',
    'topk:0.01',
    'topk:0.5',
    'topk:1',
  );
  const property = fc.property(names, fc.nat(20), fc.nat(99), fc.nat(99), (name, eighths, count, after) => {
    const [first, length] = [8 * eighths, 8 * eighths + 1 + count + after];
    const { compressor } = encodingOf(name, length, false);
    const bytes = pack(
      randomFloats(randomSource(length), length),
      compressor,
      { key: KEY, node: 0, round: 0 },
      true,
    );
    const part = new Float32Array(1 + count).fill(Number.NaN);
    unpackRange(bytes, compressor, first, part);
    t.deepEqual(part, unpack(bytes, compressor, new Float32Array(length)).slice(first, first + part.length));
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});
