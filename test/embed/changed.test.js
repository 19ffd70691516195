// A folder's result is returned only to the functions that made it.
import test from 'ava';
import { train } from '../../dist/index.js';
import { scratch, snapshot } from '../support/command.js';
import { linear, optionsFor, weightedMean } from './support.js';

/** The same text for any factor, so that only running it can tell. */
const scaled = (factor) => ({
  ...linear,
  gradient(weights, rows, out) {
    const loss = linear.gradient(weights, rows, out);
    out.set(out.map((value) => factor * value));
    return loss;
  },
});
const stepping = (factor) => async (updates, out) => {
  await weightedMean(updates, out);
  out.set(out.map((value) => factor * value));
};
const custom = (model, rest) => optionsFor({ model: { custom: model }, ...rest });
const served = (aggregate, rest) => optionsFor({ algorithm: 'fedavg', sync: { aggregate }, ...rest });

const CHANGES = {
  gradient: (factor, rest) => custom(scaled(factor), rest),
  initialWeights: (factor, rest) => custom({ ...linear, initialWeights: [0, 0, 0, factor] }, rest),
  evaluate: (factor, rest) => custom({ ...linear, evaluate: () => factor }, rest),
  aggregate: (factor, rest) => served(stepping(factor), rest),
};

for (const [what, optionsWith] of Object.entries(CHANGES)) {
  test(`a finished folder is refused to a changed ${what}, and opens to the same one`, async (t) => {
    for (const every of [0, 1]) {
      const rest = { output: scratch(t), eval: { every } };
      const { model } = await train(optionsWith(1, rest));
      const before = snapshot(rest.output);
      await t.throwsAsync(train(optionsWith(0.5, rest)), {
        code: 'RUN_MISMATCH',
        message: /changed.*overwrite/,
      });
      t.deepEqual(snapshot(rest.output), before);
      t.deepEqual((await train(optionsWith(1, rest), { onMetrics: t.fail })).model.weights, model.weights);
    }
  });
}

test('the check leaves no trace in a run that goes on, and a changed gradient may not go on', async (t) => {
  for (const algorithm of ['distfedpaq', 'scaffold', 'diloco', 'choco']) {
    const rest = { algorithm, output: scratch(t), eval: { every: 2 } };
    await train(custom(scaled(1), { ...rest, rounds: 4 }));
    await t.throwsAsync(train(custom(scaled(2), rest)), { code: 'RUN_MISMATCH' });
    const [resumed, whole] = [
      await train(custom(scaled(1), rest)),
      await train(custom(scaled(1), { ...rest, output: false })),
    ];
    t.deepEqual(
      [resumed.model.weights, resumed.history, resumed.contacts],
      [whole.model.weights, whole.history, whole.contacts],
    );
  }
});

test('a program that draws its start or its noise afresh can still go on, with a warning', async (t) => {
  let calls = 0;
  const noisy = { ...linear, gradient: (...words) => scaled(1 + ++calls * 1e-4).gradient(...words) };
  for (const [modelOf, pattern] of [
    [() => ({ ...linear, initialWeights: [0, 0, 0, ++calls / 100] }), /began from other initialWeights/],
    [() => noisy, /answers differently each time/],
  ]) {
    const output = scratch(t);
    await train(custom(modelOf(), { output, rounds: 4 }));
    const { summary } = await train(custom(modelOf(), { output }));
    t.is(summary.round, 8);
    t.regex(summary.warnings.join(), pattern);
  }
});
