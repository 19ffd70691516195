// Small models train a few nodes at a time, from rows that were looked up ahead. No result may change.
import test from 'ava';
import { byNode, byPosition, listed, same } from '../../dist/plan/operands.js';
import { addon } from '../support/engines.js';
import { indices, randomFloats, randomSource } from '../support/numbers.js';
import { layer, training, withBackend } from '../support/plans.js';

const SIZES = [88, 89, 64, 5, 300, 33, 256, 257, 32, 130];
const STEPS = [10, 5, 100, 7, 7, 0, 3, 130, 9, 4];

function problemOf(inputs, loss, shardCount = SIZES.length) {
  const next = randomSource(inputs);
  // The last input is always zero, so its weight shows the sign of a zero.
  const rows = indices(1254).map((row) => ({ x: randomFloats(next, inputs, 0.3).fill(0, -1), y: [row % 2] }));
  const starts = SIZES.map((_, node) => SIZES.slice(0, node).reduce((a, b) => a + b, 0));
  const shards = indices(shardCount).flatMap((node) => [starts[node] ?? 0, SIZES[node] ?? 1]);
  return { shape: { layers: [layer(inputs, 1)], loss }, rows, shards, slotCount: SIZES.length };
}

function trainedBits(engine, problem, write) {
  return withBackend(engine, problem, async (backend, run) => {
    backend.writeSlots(0, backend.readSlots(0, SIZES.length).fill(-0));
    await run((plan) => {
      for (let round = 0; round < 6; round++) write(plan);
    });
    return new Uint32Array(backend.readSlots(0, SIZES.length).buffer);
  });
}

for (const engine of addon.instructionSets) {
  test(`${engine}: a node ends the same in company as alone, and among too many nodes to look ahead`, async (t) => {
    for (const [inputs, loss] of [
      [10, 'squared'],
      [30, 'logistic'],
      [50, 'squared'],
    ]) {
      for (const batchSize of [1, 3, 12, 16, 40]) {
        const stage = training({ weights: byNode(0), batchSize });
        const together = await trainedBits(engine, problemOf(inputs, loss), (plan) =>
          plan.train({ count: SIZES.length, nodes: byPosition(0) }, { ...stage, steps: listed(STEPS) }),
        );
        const alone = await trainedBits(engine, problemOf(inputs, loss, 1000), (plan) => {
          for (const [node, steps] of STEPS.entries())
            plan.train({ count: 1, nodes: byPosition(node) }, { ...stage, steps: same(steps) });
        });
        t.deepEqual(together, alone, `${inputs} inputs, batch ${batchSize}`);
      }
    }
  });

  test(`${engine}: a stream that is set back gives the same rows again`, (t) =>
    withBackend(engine, problemOf(10, 'squared'), async (backend, run) => {
      const counters = backend.readCounters();
      for (const slot of [0, 1]) {
        backend.writeCounters(counters);
        const stage = training({ weights: same(slot), steps: same(10), batchSize: 12 });
        await run((plan) => {
          for (let round = 0; round < 6; round++) plan.train({ count: 1, nodes: byPosition(0) }, stage);
        });
      }
      t.deepEqual(backend.readSlots(1, 1), backend.readSlots(0, 1));
    }));
}
