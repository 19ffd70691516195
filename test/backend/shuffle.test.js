// The engine shuffles small shards by tables, and larger ones row by row. Both must give the order of ts/random.
import test from 'ava';
import { same } from '../../dist/plan/operands.js';
import { readShuffled } from '../../dist/random/shuffle.js';
import { addon } from '../support/engines.js';
import { indices } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, SGD, training, withBackend } from '../support/plans.js';

const STEPS = 40;

for (const engine of addon.instructionSets) {
  test(`${engine}: a node reads its rows in the order of the shuffle, at every small size`, async (t) => {
    for (const size of indices(258).slice(2)) {
      // At this rate a step moves the one weight to its row's target, which is the row's number.
      const rows = indices(size).map((row) => ({ x: Float32Array.of(1), y: [row] }));
      const shape = { layers: [layer(1, 1, { bias: false })], loss: 'squared' };
      const position = 1000 * size - 37;
      const stream = new Int32Array(15 * STEPS);
      readShuffled(KEY, 0, size, position, stream);
      await withBackend(engine, { shape, rows, slotCount: STEPS }, async (backend, run) => {
        backend.writeCounters(Float64Array.of(position, 0, 0));
        await run((plan) => {
          const optimizer = { ...SGD, learningRate: 0.5 };
          for (const slot of indices(STEPS))
            plan.train(
              FIRST_NODE,
              training({ weights: same(slot), steps: same(15), batchSize: 1, optimizer }),
            );
        });
        t.deepEqual(
          [...backend.readSlots(0, STEPS)],
          indices(STEPS).map((slot) => stream[15 * slot + 14]),
          `${size} rows`,
        );
      });
    }
  });
}
