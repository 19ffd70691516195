import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { Trainer, train, weightedAverage } from 'localsgd';
import { scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';
import { ALGORITHMS, linear, optionsFor, WITHOUT_LAYERS, weightedMean, x } from './support.js';

const ENDLESS = { rounds: 2e9, eval: { every: 0 } };
const KINDS = {
  cpu: {},
  js: { backend: 'js' },
  custom: { model: { custom: linear } },
  aggregate: { algorithm: 'fedavg', sync: { aggregate: weightedMean } },
};

async function trainerFor(t, settings) {
  const trainer = await Trainer.create(optionsFor(settings));
  t.teardown(() => trainer.close());
  return trainer;
}

async function roundsOf(loop) {
  const rounds = [];
  for await (const { round } of loop) rounds.push(round);
  return rounds;
}

test('steps, loops and a save and restore between them give the bits of train(), all at once', async (t) => {
  const folder = scratch(t);
  await Promise.all(
    ALGORITHMS.map(async (algorithm) => {
      const whole = await train(optionsFor({ algorithm }));
      const first = await trainerFor(t, { algorithm });
      t.deepEqual(await first.step(), whole.history[1]);
      t.is(await first.step(2, { evaluate: false }), undefined);
      for await (const { round } of first.run()) if (round === 5) break;
      const path = join(folder, algorithm);
      await first.save(path);

      const second = await trainerFor(t, { algorithm, seed: 0, checkpoint: { path } });
      t.like(second, { round: 5, seed: 3, nodes: 5, parameters: 4, backend: 'cpu' });
      t.deepEqual(await roundsOf(second.run()), [6, 7, 8]);
      t.deepEqual(second.weights(), whole.model.weights);
      t.deepEqual(
        second.history,
        whole.history.filter(({ round }) => round !== 0 && round !== 2),
      );
      t.deepEqual((await second.model()).predict(x), whole.model.predict(x));
      t.deepEqual(
        (await train(optionsFor({ algorithm, checkpoint: { path } }))).model.weights,
        whole.model.weights,
      );
    }),
  );
});

test('run keeps the cadence and the goal, and step goes past the end, also after a restore', async (t) => {
  const trainer = await trainerFor(t, { eval: { every: 3 } });
  t.deepEqual(await roundsOf(trainer.run()), [0, 3, 6, 8]);
  t.deepEqual(await roundsOf(trainer.run()), []);
  t.is((await trainer.step(4)).round, 12);
  t.deepEqual(await roundsOf(trainer.run()), []);
  const path = join(scratch(t), 'saved');
  await trainer.save(path);
  const restored = await trainerFor(t, { checkpoint: { path } });
  await restored.step(3);
  t.deepEqual(restored.weights(), (await train(optionsFor({ rounds: 15 }))).model.weights);
  await t.throwsAsync(Trainer.create(optionsFor({ nodes: 4, checkpoint: { path } })), {
    code: 'RUN_MISMATCH',
  });

  const withGoal = { rounds: 50, eval: { stopAt: 0.5 }, data: { ...optionsFor().data, testFraction: 0.2 } };
  const rounds = await roundsOf((await trainerFor(t, withGoal)).run());
  t.is(rounds.at(-1), (await train(optionsFor(withGoal))).summary.round);
  t.true(rounds.at(-1) < 50);
  const cosine = await trainerFor(t, { local: { schedule: 'cosine' } });
  await t.throwsAsync(cosine.step(9), { code: 'INVALID_OPTION', message: /cosine.*round 8/ });
  t.is((await cosine.step(8)).round, 8);
});

for (const [kind, settings] of Object.entries(KINDS)) {
  test(`${kind}: abort and pause stop at a round's end, and leave no trace`, async (t) => {
    const trainer = await trainerFor(t, { ...settings, ...ENDLESS });
    t.deepEqual(await roundsOf(trainer.run({ signal: AbortSignal.abort() })), []);
    await trainer.step();
    t.deepEqual(await roundsOf(trainer.run({ signal: AbortSignal.timeout(10) })), []);
    await t.throwsAsync(trainer.step(1e9, { signal: AbortSignal.timeout(10) }), { code: 'ABORTED' });
    const loop = roundsOf(trainer.run());
    await sleep(10);
    await trainer.pause();
    trainer.weights();
    t.deepEqual(await loop, []);
    const stepping = trainer.step(1e9);
    await sleep(10);
    trainer.pause();
    const metrics = await stepping;
    const unbroken = await train(optionsFor({ ...settings, ...ENDLESS, rounds: trainer.round }));
    t.deepEqual(metrics, unbroken.history.at(-1));
    t.deepEqual(trainer.weights(), unbroken.model.weights);
  });

  test(`${kind}: use while busy or after close is a coded error, and close ends a round at once`, async (t) => {
    const trainer = await trainerFor(t, { ...settings, local: { steps: 2e9 } });
    const uses = [
      () => trainer.step(),
      () => trainer.run(),
      () => trainer.weights(),
      () => trainer.setWeights(new Float32Array(4)),
      () => trainer.save('never'),
      () => trainer.model(),
    ];
    const stepping = trainer.step();
    await sleep(10);
    for (const use of uses)
      await t.throwsAsync(async () => use(), { code: 'BUSY', message: /step\(\) is under way/ });
    await trainer[Symbol.asyncDispose]();
    await t.throwsAsync(stepping, { code: 'CLOSED' });
    for (const use of uses) await t.throwsAsync(async () => use(), { code: 'CLOSED' });
    await trainer.close();
    t.is(trainer.round, 0);
  });
}

test('close does not wait for a callback that never answers', async (t) => {
  const trainer = await trainerFor(t, {
    model: { custom: { ...linear, gradient: () => new Promise(() => {}) } },
  });
  const stepping = trainer.step();
  await sleep(1);
  await trainer.close();
  await t.throwsAsync(stepping, { code: 'CLOSED' });
});

test("a loop's body may use the trainer, and pause it", async (t) => {
  const trainer = await trainerFor(t);
  const rounds = [];
  for await (const { round } of trainer.run()) {
    rounds.push(round);
    if (round === 1) await trainer.step(2);
    if (round === 5) await trainer.pause();
  }
  t.deepEqual(rounds, [0, 1, 4, 5]);
});

test("any node's weights can be read and set, and the run's model follows", async (t) => {
  const trainer = await trainerFor(t, { nodes: 7 });
  await trainer.step(2);
  const sizes = [9, 9, 9, 9, 8, 8, 8];
  const mean = () =>
    weightedAverage(
      indices(7).map((node) => trainer.weights(node)),
      sizes,
    );
  assertClose(t, trainer.weights(), mean(), 1e-7);
  const own = Float32Array.of(9, 8, 7, 6);
  trainer.setWeights(own, 6);
  trainer.weights(6).fill(0);
  t.deepEqual(trainer.weights(6), own);
  t.notDeepEqual(trainer.weights(5), own);
  assertClose(t, trainer.weights(), mean(), 1e-7);
  t.true((await trainer.step(0)).disagreement > 10);
  trainer.setWeights(own);
  t.like(await trainer.step(0), { round: 2, disagreement: 0 });

  const refuses = (call, message) => t.throws(call, { code: 'INVALID_ARGUMENT', message });
  refuses(() => trainer.weights(7), /from 0 to 6/);
  refuses(() => trainer.setWeights(new Float32Array(3)), /length 3.*length 4/);
  refuses(() => trainer.setWeights(Float32Array.of(0, 0, Infinity, 0)), /weights\[2\] is Infinity/);
  const served = await trainerFor(t, { algorithm: 'fedavg' });
  refuses(() => served.weights(0), /server protocol/);
});

test('setting all weights at the start is the same as starting from them', async (t) => {
  const initialWeights = Float32Array.of(1, 2, 3, 4);
  for (const algorithm of WITHOUT_LAYERS) {
    const trainer = await trainerFor(t, { algorithm, model: { custom: linear } });
    trainer.setWeights(initialWeights);
    await trainer.step(8);
    const { model } = await train(
      optionsFor({ algorithm, model: { custom: { ...linear, initialWeights } } }),
    );
    t.deepEqual(trainer.weights(), model.weights, algorithm);
  }
});

test('a failed save leaves the trainer usable; divergence closes it; a folder is refused', async (t) => {
  const trainer = await trainerFor(t);
  await t.throwsAsync(trainer.save(join(scratch(t, { file: '' }), 'file/saved')), { code: 'WRITE_FAILED' });
  t.is((await trainer.step()).round, 1);
  const wild = await trainerFor(t, { local: { learningRate: 1e6 } });
  await t.throwsAsync(wild.step(50), { code: 'DIVERGED' });
  t.throws(() => wild.weights(), { code: 'CLOSED', message: /diverged/ });
  await t.throwsAsync(Trainer.create(optionsFor({ output: 'never' })), {
    code: 'INVALID_OPTION',
    message: /output.*save\(\)/,
  });
  await t.throwsAsync(Trainer.create(optionsFor(), { onMetrics() {} }), { code: 'INVALID_ARGUMENT' });
});

test('weights that are set in each turn of a loop do not hold it up, and no stale score is saved', async (t) => {
  const trainer = await trainerFor(t);
  const rounds = [];
  for await (const { round } of trainer.run()) {
    if (rounds.push(round) > 20) break;
    trainer.setWeights(trainer.weights().map((weight) => weight / 2));
  }
  t.deepEqual(rounds, indices(9));
  const path = join(scratch(t), 'saved');
  await trainer.save(path);
  const { summary } = await train(optionsFor({ checkpoint: { path } }));
  t.deepEqual(await roundsOf(trainer.run()), [8]);
  t.is(summary.trainLoss, trainer.history.at(-1).trainLoss);
});

test('two saves to one path take turns, and small steps on js leave timers their turn', async (t) => {
  const path = join(scratch(t), 'saved');
  const trainers = [await trainerFor(t, { backend: 'js' }), await trainerFor(t, { backend: 'js' })];
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  await trainers[1].step(1, { evaluate: false });
  t.true(hasTurned);
  await Promise.all(trainers.map((trainer) => trainer.save(path)));
  t.is((await trainerFor(t, { checkpoint: { path } })).round, 1);
  t.throws(() => new Trainer(optionsFor()), { code: 'INVALID_ARGUMENT', message: /Trainer\.create/ });
});
