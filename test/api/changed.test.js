// A folder's result is returned only to the functions that made it.
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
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

test('a function that keeps state is not called for a check when its run goes on', async (t) => {
  const counting = (rounds) => (updates, out) => stepping(1 / rounds.push(0))(updates, out);
  const [output, rounds] = [scratch(t), []];
  await train(served(counting(rounds), { output, rounds: 4 }));
  const { model, summary } = await train(served(counting(rounds), { output }));
  t.deepEqual([model.weights, summary.warnings], [(await train(served(counting([])))).model.weights, []]);
});

test('a run goes on under other functions or a new start with a warning, and is then theirs', async (t) => {
  for (const other of [scaled(0.5), { ...linear, initialWeights: [0, 0, 0, 1] }]) {
    const output = scratch(t);
    await train(custom(linear, { output, rounds: 4 }));
    const { summary, model } = await train(custom(other, { output }));
    t.regex(summary.warnings.join(), /goes on from its checkpoint, although model\.custom.* changed/);
    t.deepEqual((await train(custom(other, { output }))).model.weights, model.weights);
    await t.throwsAsync(train(custom(linear, { output })), { code: 'RUN_MISMATCH' });
  }
});

test('a gradient with noise of its own opens its finished run, with a warning', async (t) => {
  let calls = 0;
  const noisy = { ...linear, gradient: (...words) => scaled(1 + ++calls * 1e-4).gradient(...words) };
  const [options, warnings] = [custom(noisy, { output: scratch(t) }), []];
  const { model } = await train(options);
  t.deepEqual(
    (await train(options, { onWarning: (warning) => warnings.push(warning) })).model.weights,
    model.weights,
  );
  t.regex(warnings.join(), /answers differently each time/);
});

test("a trainer's checkpoint opens, though its weights were set", async (t) => {
  const [trainer, path] = [await Trainer.create(custom(linear)), join(scratch(t), 'state')];
  trainer.setWeights(Float32Array.of(1, 1, 1, 1));
  await trainer.step(8);
  await trainer.save(path);
  const options = custom(linear, { checkpoint: { path }, output: scratch(t) });
  for (const _ of [1, 2]) t.deepEqual((await train(options)).model.weights, trainer.weights());
  await trainer.close();
});
