import test from 'ava';
import fc from 'fast-check';
import { Accountant, noiseFor } from '../../dist/algorithms/privacy/accountant.js';
import { normalTail } from '../../dist/support/normal.js';
import { assertRefused, commandJson, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';

const epsilonOf = (rate, noise, rounds, delta = 1e-5) =>
  new Accountant(delta).epsilonOf([{ rate, noise, rounds }]);
const above = (z) => (z < 0 ? 1 - normalTail(-z) : normalTail(z));
const power = (least, most) =>
  fc.integer({ min: 100 * least, max: 100 * most }).map((each) => 10 ** (each / 100));

function leastEpsilon(deltaAt, delta) {
  let [low, high] = [0, 300];
  for (let step = 0; step < 60; step++) {
    const middle = (low + high) / 2;
    [low, high] = deltaAt(middle) > delta ? [middle, high] : [low, middle];
  }
  return low;
}

/** Balle and Wang, 2018, for a Gaussian mechanism whose sensitivity is `shift` deviations. */
const gaussian = (shift) => (epsilon) =>
  above(epsilon / shift - shift / 2) - Math.exp(epsilon) * above(epsilon / shift + shift / 2);

const isTightBound = (found, exact) => found >= exact && found <= 1.01 * exact + 1e-9;

test("the normal tail has the tables' values", (t) => {
  for (const [z, tail] of [
    [0, 0.5],
    [1, 0.15865525393145707],
    [3, 0.0013498980316300933],
    [10, 7.61985302416047e-24],
  ])
    assertClose(t, normalTail(z), tail, 1e-12);
});

test('ε is within 1% above what other accountants give', (t) => {
  for (const [rate, noise, rounds, known] of [
    [0.04, 1.5, 2249, 6.77],
    [0.01, 0.7, 120, 2.461],
    [1, 0.7, 2, 10.12],
  ])
    t.true(isTightBound(epsilonOf(rate, noise, rounds), known), `${rate}, ${noise}, ${rounds}`);
});

test('with every node in every round, ε is a tight bound of the closed form', (t) => {
  const property = fc.property(power(0, 5), power(-1, 1), power(-10, -3), (many, shift, delta) => {
    const rounds = Math.round(many);
    return isTightBound(
      epsilonOf(1, Math.sqrt(rounds) / shift, rounds, delta),
      leastEpsilon(gaussian(shift), delta),
    );
  });
  t.notThrows(() => fc.assert(property, { seed: 1, numRuns: 30 }));
});

test('for one round of sampled nodes, ε is a tight bound of the closed form', (t) => {
  const property = fc.property(power(-3, 0), power(-0.5, 0.5), power(-10, -5), (rate, noise, delta) => {
    const deltaAt = (epsilon) => rate * gaussian(1 / noise)(Math.log1p(Math.expm1(epsilon) / rate));
    return isTightBound(epsilonOf(rate, noise, 1, delta), leastEpsilon(deltaAt, delta));
  });
  t.notThrows(() => fc.assert(property, { seed: 2, numRuns: 40 }));
});

test('runs of unlike noise compose as Gaussian mechanisms do', (t) => {
  const runs = [
    { rate: 1, noise: 10, rounds: 36 },
    { rate: 1, noise: 2.5, rounds: 4 },
  ];
  t.true(isTightBound(new Accountant(1e-6).epsilonOf(runs), leastEpsilon(gaussian(1), 1e-6)));
});

test('the noise for a budget keeps to it, and a little less would not', (t) => {
  for (const [epsilon, rate, rounds] of [
    [1, 0.01, 1000],
    [8, 0.25, 50],
    [0.05, 1, 3],
  ]) {
    const noise = noiseFor(epsilon, 1e-5, { rate, rounds });
    t.true(epsilonOf(rate, noise, rounds) <= epsilon && epsilonOf(rate, 0.995 * noise, rounds) > epsilon);
  }
});

test('`localsgd privacy` answers either way, and refuses what is unclear', async (t) => {
  const [cwd, run] = [scratch(t), 'privacy --rate 0.01 --rounds 120'];
  t.deepEqual(await commandJson(t, cwd, `${run} --noise 0.7 --json`), { epsilon: epsilonOf(0.01, 0.7, 120) });
  assertClose(t, (await commandJson(t, cwd, `${run} --epsilon 2.461 --json`)).noise, 0.7, 1e-3);
  await assertRefused(t, cwd, run, /either --noise.*or --epsilon/);
  await assertRefused(t, cwd, `${run} --noise 1 --rate 10`, /--rate must be/);
});
