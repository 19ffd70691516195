import test from 'ava';
import fc from 'fast-check';
import { byPosition, same } from '../../dist/plan/operands.js';
import { ENGINES } from '../support/engines.js';
import { assertClose, indices, randomFloats, randomSource, relativeError } from '../support/numbers.js';
import { FIRST_NODE, layer, withBackend } from '../support/plans.js';

const lengths = fc.constantFrom(1, 15, 16, 17, 63, 65, 785, 1025, 40_001);

function vectorProblem(length, rest = {}) {
  const shape = { layers: [layer(length, 1, { bias: false })], loss: 'squared' };
  return { shape, rows: [{ x: new Float32Array(length), y: [0] }], ...rest };
}

/** What `values` come out as, in each of `rounds` rounds. */
function compressed(engine, values, compressor, rounds = 1, problem = vectorProblem(values.length)) {
  return withBackend(engine, { ...problem, slotCount: 1 + rounds }, async (backend, run) => {
    backend.writeSlots(0, Float32Array.from(values));
    await run((plan) => {
      for (const round of indices(rounds))
        plan.compress(
          FIRST_NODE,
          same(0),
          byPosition(1 + round),
          { amount: 1, divisor: 1, ...compressor },
          round,
        );
    });
    return indices(rounds).map((round) => Array.from(backend.readSlots(1 + round, 1), (value) => value + 0));
  });
}

for (const engine of ENGINES) {
  test(`${engine}: combinations and spreads match float64`, async (t) => {
    const property = fc.asyncProperty(
      fc.nat(),
      lengths,
      fc.constantFrom(1, 2, 5, 19),
      fc.constantFrom(1, 3),
      (seed, length, count, threads) =>
        withBackend(
          engine,
          vectorProblem(length, { slotCount: count + 1, threads }),
          async (backend, run) => {
            const next = randomSource(seed);
            const vectors = indices(count).map(() => randomFloats(next, length));
            const coefficients = vectors.map(() => 1.5 + next());
            for (const [slot, vector] of vectors.entries()) backend.writeSlots(slot, vector);
            const { results } = await run((plan) => {
              plan.spread(0, indices(count), coefficients);
              plan.combineStage();
              plan.combine(indices(count), coefficients, [0, count]);
            });
            const sum = indices(length).map((i) =>
              vectors.reduce((total, vector, s) => total + coefficients[s] * vector[i], 0),
            );
            const distances = vectors.map((vector) =>
              vector.reduce((total, value, i) => total + (value - vectors[0][i]) ** 2, 0),
            );
            const spread = distances.reduce((total, distance, s) => total + coefficients[s] * distance, 0);
            const isRounded = (slot) => relativeError(backend.readSlots(slot, 1), sum) < 6e-8;
            return isRounded(0) && isRounded(count) && relativeError(results, [spread]) < 1e-12;
          },
        ),
    );
    await t.notThrowsAsync(fc.assert(property, { seed: 2, numRuns: 60 }));
  });

  test(`${engine}: fp16 rounds to nearest even and saturates`, async (t) => {
    // Every finite half, and the points just beside and on the midpoint to the next.
    const halves = indices(0x7c00).map((bits) =>
      bits < 1024 ? bits * 2 ** -24 : (1024 + (bits & 1023)) * 2 ** ((bits >> 10) - 25),
    );
    const cases = halves.slice(1).flatMap((upper, below) => {
      const [lower, gap] = [halves[below], upper - halves[below]];
      const tie = below % 2 === 0 ? lower : upper;
      return [
        [-upper, -upper],
        [lower + gap * 0.499, lower],
        [lower + gap / 2, tie],
        [-lower - gap * 0.501, -upper],
      ];
    });
    cases.push([65520, 65504], [-3e38, -65504], [1e-40, 0]);
    const [got] = await compressed(
      engine,
      cases.map(([value]) => value),
      { kind: 'fp16' },
    );
    t.is(
      cases.findIndex(([, expected], i) => got[i] !== expected),
      -1,
    );
  });

  test(`${engine}: topk keeps the largest magnitudes, and ties go to the lower index`, async (t) => {
    const property = fc.asyncProperty(
      fc.array(fc.integer({ min: -6, max: 6 }), { minLength: 1, maxLength: 70 }),
      fc.nat(),
      async (values, pick) => {
        const amount = 1 + (pick % values.length);
        const kept = indices(values.length)
          .sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]) || a - b)
          .slice(0, amount);
        const [got] = await compressed(engine, values, { kind: 'topk', amount });
        return values.every((value, i) => got[i] === (kept.includes(i) ? value : 0));
      },
    );
    await t.notThrowsAsync(fc.assert(property, { seed: 3 }));
  });

  test(`${engine}: compressors go by unpadded indices and skip frozen parameters`, async (t) => {
    const shape = { layers: [layer(2, 2), layer(2, 1, { weights: { rate: 0 } })], loss: 'squared' };
    const problem = { shape, rows: [{ x: [0, 0], y: [0] }] };
    t.deepEqual(
      await compressed(engine, [1, 1, 5, 5, 5, 1, 9, 9, 6], { kind: 'topk', amount: 3 }, 1, problem),
      [[0, 0, 5, 5, 0, 0, 0, 0, 6]],
    );
  });

  test(`${engine}: qsgd lands on its levels, is unbiased, and takes the reference's draws`, async (t) => {
    const [levels, rounds] = [3, 3000];
    const values = randomFloats(randomSource(4), 37);
    const unit = Math.hypot(...values) / levels;
    const draws = await compressed(engine, values, { kind: 'qsgd', amount: levels }, rounds);
    const isNeighbour = (got, value) =>
      Math.abs(got - value) < unit && Math.abs(got / unit - Math.round(got / unit)) < 1e-6;
    t.true(draws.every((draw) => draw.every((got, i) => isNeighbour(got, values[i]))));
    for (const [i, value] of values.entries()) {
      const mean = draws.reduce((total, draw) => total + draw[i], 0) / rounds;
      t.true(
        Math.abs(mean - value) < (4.5 * unit) / 2 / Math.sqrt(rounds),
        `value ${i} has the mean ${mean}, not ${value}`,
      );
    }
    t.deepEqual(draws.slice(0, 20), await compressed('js', values, { kind: 'qsgd', amount: levels }, 20));
    const [shrunk] = await compressed(engine, values, { kind: 'qsgd', amount: levels, divisor: 4 });
    assertClose(
      t,
      shrunk,
      draws[0].map((value) => value / 4),
      1e-7,
    );
    t.deepEqual(await compressed(engine, [0, 0], { kind: 'qsgd', amount: levels }), [[0, 0]]);
  });
}
