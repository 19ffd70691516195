import test from 'ava';
import { Optimizer } from 'localsgd';
import { stepFlat } from '../../dist/backend/stepping.js';
import { ENGINES, selectEngine } from '../support/engines.js';
import { assertClose, randomFloats, randomSource } from '../support/numbers.js';
import { SGD } from '../support/plans.js';

/** PyTorch's rules in float64, for one value. */
function reference({ optimizer, learningRate, momentum = 0, nesterov, weightDecay = 0 }, weight, gradients) {
  let [first, second] = [0, 0];
  for (const [index, gradient] of gradients.entries()) {
    if (optimizer === 'adamw') {
      first = 0.9 * first + 0.1 * gradient;
      second = 0.999 * second + 0.001 * gradient ** 2;
      const size = Math.sqrt(second / (1 - 0.999 ** (index + 1))) + 1e-8;
      weight -= learningRate * (weightDecay * weight + first / (1 - 0.9 ** (index + 1)) / size);
    } else {
      const change = gradient + weightDecay * weight;
      first = momentum * first + change;
      weight -= learningRate * (nesterov ? change + momentum * first : first);
    }
  }
  return weight;
}

for (const engine of ENGINES.filter((name) => name !== 'js')) {
  test.serial(
    `Optimizer follows PyTorch's rules on ${engine}, at any length and offset, touching nothing beside`,
    (t) => {
      selectEngine(engine);
      t.teardown(() => delete process.env.LOCALSGD_ISA);
      const next = randomSource(1);
      for (const options of [
        { learningRate: 0.1 },
        { learningRate: 0.1, momentum: 0.9, weightDecay: 0.01 },
        { learningRate: 0.1, momentum: 0.5, nesterov: true },
        { learningRate: 0.01, optimizer: 'adamw', weightDecay: 0.1 },
      ]) {
        for (const size of [1, 15, 16, 17, 4096, 70_001]) {
          const room = randomFloats(next, size + 2);
          const before = room.slice();
          const gradients = [0, 1, 2].map(() => randomFloats(next, size + 3).subarray(3));
          const optimizer = new Optimizer(size, options);
          for (const gradient of gradients) optimizer.step(room.subarray(1, -1), gradient);
          const expected = Array.from(before.subarray(1, -1), (weight, i) =>
            reference(
              options,
              weight,
              gradients.map((gradient) => gradient[i]),
            ),
          );
          assertClose(t, room.subarray(1, -1), expected, 1e-5, JSON.stringify({ ...options, size }));
          t.deepEqual([room[0], room.at(-1)], [before[0], before.at(-1)]);
        }
      }
    },
  );
}

test('the step in JavaScript agrees with the native one, with a proximal term and a correction', (t) => {
  for (const optimizer of [SGD, { ...SGD, momentum: 0.9 }, { ...SGD, kind: 'adamw' }]) {
    const [native, js] = [1, undefined].map((threads) => {
      const next = randomSource(4);
      const [weights, anchor, correction, gradient, firstMoment] = [0, 1, 2, 3, 4].map(() =>
        randomFloats(next, 37),
      );
      const moments = optimizer === SGD ? {} : { firstMoment, secondMoment: firstMoment.map(Math.abs) };
      t.true(
        stepFlat(
          optimizer,
          { weights, anchor, correction, proximal: 0.5, stepsTaken: 3, ...moments },
          gradient,
          threads,
        ),
      );
      return weights;
    });
    assertClose(t, js, native, 1e-6);
  }
});

test('a restored optimizer goes on with the same bits, and the rate can follow a schedule', (t) => {
  const gradient = randomFloats(randomSource(2), 40);
  const [first, second] = [0, 1].map(() => new Optimizer(40, { learningRate: 0.1, optimizer: 'adamw' }));
  const weights = new Float32Array(40);
  first.step(weights, gradient);
  const [state, copy] = [first.state(), weights.slice()];
  first.step(weights, weights);
  second.restore(state);
  second.step(copy, copy.slice());
  t.deepEqual(copy, weights);
  first.learningRate = 0;
  first.step(weights, gradient);
  t.deepEqual(copy, weights);
});

test('Optimizer refuses what it cannot use, and reports weights that are no longer finite', (t) => {
  const refuses = (call, message) => t.throws(call, { name: 'LocalSgdError', message });
  refuses(() => new Optimizer(0, { learningRate: 1 }), /size must be/);
  refuses(() => new Optimizer(2, {}), /needs a learningRate/);
  refuses(() => new Optimizer(2, { learningrate: 1 }), /Did you mean "learningRate"/);
  refuses(() => new Optimizer(2, { learningRate: 1, momentum: 1 }), /momentum.*got 1/);
  refuses(
    () => new Optimizer(2, { learningRate: 1, optimizer: 'adamw', momentum: 0.5 }),
    /momentum has no effect/,
  );
  const optimizer = new Optimizer(20, { learningRate: 1, momentum: 0.5 });
  refuses(() => optimizer.step(new Float32Array(19), new Float32Array(20)), /weights has length 19/);
  refuses(
    () => optimizer.step(new Float32Array(20), new Float64Array(20)),
    /gradient must be a Float32Array/,
  );
  refuses(() => optimizer.restore({ steps: 1, moments: [] }), /1 vector/);
  for (const at of [0, 19]) {
    const gradient = new Float32Array(20).fill(Infinity, at, at + 1);
    t.throws(() => new Optimizer(20, { learningRate: 1 }).step(new Float32Array(20), gradient), {
      code: 'DIVERGED',
    });
  }
});
