// For a model with one output, the cpu backend keeps rows of k/255 as bytes. That may change no bit of a
// result.
import test from 'ava';
import { same } from '../../dist/plan/operands.js';
import { addon } from '../support/engines.js';
import { assertClose, indices, randomFloats, randomSource } from '../support/numbers.js';
import { FIRST_NODE, layer, SGD, training, withBackend } from '../support/plans.js';
import { evaluate } from '../support/reference.js';

for (const engine of addon.instructionSets) {
  test(`${engine}: pixels train as their floats do, whether or not another row is no pixel`, async (t) => {
    const next = randomSource(1);
    const inputs = 301;
    const shape = { layers: [layer(inputs, 1)], loss: 'logistic' };
    const rows = indices(500).map((row) => ({
      x: Float32Array.from(indices(inputs), (i) => ((row * 7 + i * (1 + (row % 5))) % 256) / 255),
      y: [row % 2],
    }));
    const weights = randomFloats(next, inputs + 1, 0.1);
    const results = [];
    for (const last of [1, 0.3, -1 / 255, 2]) {
      const all = [...rows, { x: new Float32Array(inputs).fill(last), y: [0] }];
      await withBackend(engine, { shape, rows: all, shards: [0, 500] }, async (backend, run) => {
        backend.writeSlots(0, weights);
        const outcome = await run((plan) => {
          plan.score(500, 1, [0]);
          for (const batchSize of [1, 10, 17, 70])
            plan.train(FIRST_NODE, training({ steps: same(9), batchSize }));
          plan.train(
            FIRST_NODE,
            training({
              steps: same(3),
              batchSize: 5,
              firstMoment: same(1),
              optimizer: { ...SGD, momentum: 0.5 },
            }),
          );
          plan.score(0, 500, [0]);
        });
        assertClose(t, outcome.results[0], evaluate(shape, weights, all.slice(-1)).loss, 1e-5);
        results.push([backend.readSlots(0, 2), outcome.results.slice(2)]);
      });
    }
    t.deepEqual(results.slice(1), results.slice(0, -1));
  });
}

test('rows written as bytes are the rows written as their floats, however they are kept', async (t) => {
  const [inputs, rowCount] = [301, 500];
  const pixels = Uint8Array.from(indices(inputs * rowCount), (i) => (i % 3 === 0 ? i * 7 : 0));
  const targets = Float32Array.from(indices(rowCount), (row) => row % 2);
  for (const [outputs, scale, skipsZeros, bias] of [
    [1, 255, false, true],
    [1, 100, false, true],
    [5, 255, false, false],
    [5, 255, true, true],
  ]) {
    const values = Float32Array.from(indices(256), (pixel) => pixel / scale);
    const shape = { layers: [layer(inputs, outputs, { bias })], loss: outputs > 1 ? 'softmax' : 'logistic' };
    const rows = indices(rowCount).map((row) => ({
      x: Float32Array.from(pixels.subarray(row * inputs, (row + 1) * inputs), (pixel) => values[pixel]),
      y: [targets[row]],
    }));
    const blank = rows.map(() => ({ x: new Float32Array(inputs), y: [0] }));
    const [asFloats, asBytes] = await Promise.all(
      [rows, blank].map((first) =>
        withBackend(addon.instructionSets[0], { shape, rows: first, skipsZeros }, async (backend, run) => {
          if (first === blank) backend.writeImages(0, pixels, values, targets);
          await run((plan) => plan.train(FIRST_NODE, training({ steps: same(50), batchSize: 10 })));
          return backend.readSlots(0, 1);
        }),
      ),
    );
    t.deepEqual(asBytes, asFloats);
    t.true(asBytes.some((weight) => weight !== 0));
  }
});
