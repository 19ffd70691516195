// The cpu backend lays the first layer out another way for sparse rows. Nothing outside may notice.
import test from 'ava';
import { train } from 'localsgd';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { same } from '../../dist/plan/operands.js';
import { addon, openBackend } from '../support/engines.js';
import { assertClose, indices, randomFloats, randomSource } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, modelShape, SGD, training, withBackend } from '../support/plans.js';
import { groupsOf } from '../support/reference.js';

const thinRow = (next, inputs, share) =>
  randomFloats(next, inputs).map((value) => (Math.abs(next()) < share ? value : 0));

for (const engine of addon.instructionSets) {
  test(`${engine}: compressing, stepping and measuring give the same in both layouts`, async (t) => {
    const next = randomSource(1);
    for (const outputs of [1, 3, 7, 10, 33]) {
      for (const groups of [{}, { weights: { rate: 0 } }, { biases: { rate: 0 } }, { bias: false }]) {
        const shape = { layers: [layer(21, outputs, groups), layer(outputs, 2)], loss: 'squared' };
        const rows = [{ x: thinRow(next, 21, 0.3), y: [1, 2] }];
        const vectors = randomFloats(next, 2 * groupsOf(shape).length);
        const [dense, sparse] = await Promise.all(
          [false, true].map((skipsZeros) =>
            withBackend(engine, { shape, rows, skipsZeros }, async (backend, run) => {
              backend.writeSlots(0, vectors);
              const { results } = await run((plan) => {
                plan.compress(FIRST_NODE, same(0), same(2), { kind: 'qsgd', amount: 5, divisor: 1 }, 3);
                plan.compress(FIRST_NODE, same(0), same(3), { kind: 'topk', amount: 2, divisor: 1 }, 3);
                plan.step(0, 1, [4, 5], { ...SGD, kind: 'adamw', weightDecay: 0.1 });
                plan.spread(2, [0], [1]);
              });
              const slots = backend.readSlots(0, 6);
              // An error in a padded lane would show as a distance that no weight accounts for.
              const trained = await run((plan) => {
                plan.train(FIRST_NODE, training({ weights: same(1) }));
                plan.spread(2, [1], [1]);
              });
              return { slots, spreads: [...results, ...trained.results] };
            }),
          ),
        );
        t.deepEqual(sparse.slots, dense.slots);
        assertClose(t, sparse.spreads, dense.spreads, 1e-6);
      }
    }
  });

  test(`${engine}: a node's result and its faults do not depend on how full other nodes' rows are`, async (t) => {
    const next = randomSource(2);
    const inputs = 9000;
    const own = indices(70).map((row) => ({
      x: new Float32Array(inputs).fill(next(), 5 * row, 5 * row + 3),
      y: [row % 3],
    }));
    const shape = { layers: [layer(inputs, 3)], loss: 'softmax' };
    for (const [batchSize, learningRate] of [
      [7, 0.1],
      [65, 0.1],
      [7, 1e300],
      [65, 1e300],
    ]) {
      const [few, many] = await Promise.all(
        [0, 1].map((share) => {
          const rows = [...own, { x: thinRow(next, inputs, share), y: [0] }];
          return withBackend(
            engine,
            { shape, rows, shards: [0, 70], skipsZeros: true },
            async (backend, run) => {
              const stage = training({ batchSize, optimizer: { ...SGD, learningRate } });
              const { faultyNode } = await run((plan) => plan.train(FIRST_NODE, stage));
              return faultyNode ?? backend.readSlots(0, 1);
            },
          );
        }),
      );
      t.deepEqual(few, many);
      t.is(few === 0, learningRate > 1);
    }
  });
}

test('rows that are mostly zeros train as on js, with the same bits on any number of threads', async (t) => {
  const next = randomSource(3);
  const x = indices(300).map(() => thinRow(next, 200, 0.1));
  const y = x.map((row) => row.findIndex((value) => value > 0) % 6);
  const options = {
    algorithm: 'scaffold',
    nodes: 6,
    rounds: 5,
    seed: 1,
    data: { train: { x, y } },
    model: { hidden: [40] },
  };
  const [one, three, js] = await Promise.all(
    [{ threads: 1 }, { threads: 3 }, { backend: 'js' }].map((rest) => train({ ...options, ...rest })),
  );
  t.deepEqual(one.model.weights, three.model.weights);
  assertClose(t, one.model.weights, js.model.weights, 1e-5);
  assertClose(t, one.summary.trainLoss, js.summary.trainLoss, 1e-5);
});

test('rows that were never written count as empty', async (t) => {
  for (const outputs of [10, 200]) {
    const shape = modelShape({ layers: [layer(70, outputs)], loss: 'softmax' });
    const keys = { shuffleKey: KEY, compressionKey: KEY, noiseKey: KEY };
    const store = { rowCount: 4, skipsZeros: true, slotCount: 1, shards: Int32Array.of(0, 4) };
    const backend = openBackend(addon.instructionSets[0], {
      shape,
      errorScales: new Float64Array(outputs),
      ...store,
      ...keys,
    });
    const plan = new PlanBuilder();
    plan.train(FIRST_NODE, training({ batchSize: 2 }));
    plan.score(0, 4, [0]);
    assertClose(t, (await backend.run(plan.finish())).results[0], Math.log(outputs), 1e-6);
    backend.close();
  }
});
