import test from 'ava';
import fc from 'fast-check';
import { weightedAverage, weightedAverageAsync } from 'localsgd';
import { combine } from '../../dist/backend/js/vectors.js';
import { addon, ENGINES } from '../support/engines.js';
import { indices, randomFloats, randomSource, relativeError } from '../support/numbers.js';

const f = (...values) => Float32Array.from(values);

for (const engine of ENGINES) {
  test(`${engine}: the averaging kernel matches float64 at any length and alignment, and stays in bounds`, (t) => {
    const lengths = fc.constantFrom(0, 1, 15, 17, 64, 785, 1_048_593);
    const property = fc.property(
      fc.nat(),
      lengths,
      fc.integer({ min: 1, max: 6 }),
      fc.nat(3),
      (seed, length, count, shift) => {
        const next = randomSource(seed);
        const vectors = indices(count).map(() => randomFloats(next, length + shift).subarray(shift));
        const coefficients = Float64Array.from(vectors, () => 1 + next());
        const frame = new Float32Array(length + 2).fill(7);
        const out = frame.subarray(1, -1);
        if (engine === 'js') combine(vectors, coefficients, [out]);
        else addon.combine(vectors, coefficients, out, engine, 3);
        const expected = Float64Array.from(out, (_, i) =>
          vectors.reduce((sum, vector, s) => sum + coefficients[s] * vector[i], 0),
        );
        return relativeError(out, expected) < 6e-8 && frame[0] === 7 && frame.at(-1) === 7;
      },
    );
    t.notThrows(() => fc.assert(property, { seed: 4, numRuns: 25 }));
  });
}

for (const engine of addon.instructionSets) {
  test(`${engine}: many long vectors, summed a few at a time and in place, give the bits of short ones`, (t) => {
    const [length, piece] = [70_003, 1024];
    for (const count of [5, 8, 11]) {
      const next = randomSource(count);
      const vectors = indices(count).map(() => randomFloats(next, length));
      const coefficients = Float64Array.from(vectors, () => next());
      const expected = new Float32Array(length);
      for (let at = 0; at < length; at += piece) {
        const cut = (vector) => vector.subarray(at, at + piece);
        addon.combine(vectors.map(cut), coefficients, cut(expected), engine, 1);
      }
      const out = vectors.at(count === 8 ? -1 : 0);
      addon.combine(vectors, coefficients, out, engine, 1);
      t.true(Buffer.from(out.buffer).equals(Buffer.from(expected.buffer)), `${count} vectors`);
    }
  });
}

test('weights are optional and are scaled to sum to 1', (t) => {
  t.deepEqual(weightedAverage([f(0, 3), f(3, 0)], [2, 1]), f(1, 2));
  t.deepEqual(weightedAverage([f(0, 3), f(3, 0)]), f(1.5, 1.5));
  t.deepEqual(weightedAverage([f(0), f(4)], [1e308, 1e308]), f(2));
  t.deepEqual(weightedAverage([f(Number.NaN), f(4)], [0, 1]), f(4));
});

test('equal vectors average to themselves, however large or small', (t) => {
  const vector = f(0.1, 3.4e38, 1e-44, -7);
  t.deepEqual(weightedAverage(Array(1000).fill(vector), indices(1000)), vector);
});

test('out may be an input, or overlap one', (t) => {
  const a = f(0, 3);
  t.is(weightedAverage([a, f(3, 0)], [2, 1], a), a);
  t.deepEqual(a, f(1, 2));
  const line = Float32Array.from(indices(301));
  weightedAverage([line.subarray(0, 300)], undefined, line.subarray(1));
  t.deepEqual([...line], [0, ...indices(300)]);
});

for (const [message, ...rest] of [
  [/weights\[1\] must be a finite number that is not negative; got -1/, [f(1), f(2)], [1, -1]],
  [/weights\[0\] .* got NaN/, [f(1), f(2)], [Number.NaN, 1]],
  [/weights\[0\] .* got Infinity/, [f(1), f(2)], [Infinity, 1]],
  [/weights\[0\] .* got "1"/, [f(1)], ['1']],
  [/all zero/, [f(1), f(2)], [0, 0]],
  [/one number for each of the 2 vectors/, [f(1), f(2)], [1]],
  [/vectors\[1\] has length 1, but vectors\[0\] has length 2/, [f(1, 2), f(2)]],
  [/out has length 2/, [f(1)], [1], f(1, 2)],
  [/vectors\[0\] must be a Float32Array/, [[1, 2]]],
  [/at least one Float32Array/, []],
]) {
  test(`refuses: ${message.source}`, (t) => {
    t.throws(() => weightedAverage(...rest), { name: 'LocalSgdError', code: 'INVALID_ARGUMENT', message });
  });
}

test('the async form gives the same bits, and lets the event loop turn meanwhile', async (t) => {
  const next = randomSource(5);
  const vectors = [0, 1, 2].map(() => randomFloats(next, 3_000_001));
  const expected = weightedAverage(vectors, [1, 2, 4]);
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  t.is(await weightedAverageAsync(vectors, [1, 2, 4], vectors[1]), vectors[1]);
  t.true(hasTurned);
  t.true(Buffer.from(vectors[1].buffer).equals(Buffer.from(expected.buffer)));
  await t.throwsAsync(weightedAverageAsync([]), { code: 'INVALID_ARGUMENT' });
});

test('an array that is transferred or shrunk during the async form is an error', async (t) => {
  for (const spoil of [
    (buffer) => structuredClone(buffer, { transfer: [buffer] }),
    (buffer) => buffer.resize(8),
  ]) {
    for (const victim of [0, 1]) {
      const arrays = [0, 1].map(() => new Float32Array(new ArrayBuffer(2e7, { maxByteLength: 2e7 })));
      const pending = weightedAverageAsync([arrays[0]], undefined, arrays[1]);
      spoil(arrays[victim].buffer);
      await t.throwsAsync(pending, { code: 'INVALID_ARGUMENT', message: /transferred or resized/ });
    }
  }
});
