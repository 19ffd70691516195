import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { loadModel, Trainer, train } from 'localsgd';
import { Dataset } from 'localsgd/data';
import everything from '../fixtures/algorithms/everything.js';
import { assertRefused, readTensors, scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';
import { linear, optionsFor, WITHOUT_LAYERS, weightedMean, x, y } from './support.js';

const customOptions = (rest, custom = linear) =>
  optionsFor({ data: { train: { rows: 60 } }, model: { custom }, ...rest });
const CASES = [
  ...WITHOUT_LAYERS.map((algorithm) => ({ algorithm })),
  { algorithm: everything },
  {
    local: { momentum: 0.9, nesterov: true, weightDecay: 0.01 },
    baseline: { enabled: true },
    sync: { compress: 'fp16' },
  },
  {
    algorithm: 'fedavg',
    local: { momentum: 0.5, schedule: 'cosine' },
    sync: { participants: 2, dropout: 0.3 },
  },
  { algorithm: 'fedavg', local: { batchSize: 'full' }, sync: { compress: 'topk:0.5', errorFeedback: true } },
];

for (const backend of ['cpu', 'js']) {
  test(`on ${backend}, a custom linear model trains as the built-in one does, under every algorithm`, async (t) => {
    for (const settings of CASES) {
      const own = await train(
        optionsFor({ ...settings, backend, data: { train: { x, y }, testFraction: 0.2 } }),
      );
      const custom = await train(
        customOptions({ ...settings, backend, data: { train: { rows: 60 }, testFraction: 0.2 } }),
      );
      const what = JSON.stringify(settings);
      assertClose(t, custom.model.weights, own.model.weights, 1e-5, what);
      for (const field of ['trainLoss', 'testLoss'])
        assertClose(t, custom.summary[field], own.summary[field], 1e-4, what);
      for (const field of [
        'backend',
        'samples',
        'bytesSent',
        'parameters',
        'trainRows',
        'testRows',
        'trainAccuracy',
      ])
        t.is(custom.summary[field], own.summary[field], `${what} ${field}`);
      t.is(custom.model.predict, undefined);
    }
  });

  test(`on ${backend}, an aggregation that takes the weighted mean gives the server's own result`, async (t) => {
    for (const settings of CASES.filter(({ algorithm }) =>
      /^(fed(?!dyn|buff)|scaffold|diloco|ditto)/.test(algorithm?.name ?? algorithm),
    )) {
      const own = await train(optionsFor({ ...settings, backend }));
      for (const make of [optionsFor, customOptions]) {
        const { model, summary } = await train(
          make({ ...settings, backend, sync: { ...settings.sync, aggregate: weightedMean } }),
        );
        assertClose(t, model.weights, own.model.weights, 1e-5, JSON.stringify(settings));
        t.is(summary.bytesSent, own.summary.bytesSent);
      }
    }
  });
}

test('an async gradient gives the same bits, and is called one at a time', async (t) => {
  let underWay = 0;
  const gradient = async (...given) => {
    t.is(underWay++, 0);
    await sleep(0);
    underWay--;
    return linear.gradient(...given);
  };
  const settings = { rounds: 2, eval: { every: 0, nodes: 0 } };
  const [waited, direct] = [{ ...linear, gradient }, linear].map((custom) =>
    train(customOptions(settings, custom)),
  );
  t.deepEqual((await waited).model.weights, (await direct).model.weights);
});

test('rows are dealt by their labels, and test rows count on from the training rows', async (t) => {
  const labels = indices(60).map((row) => ['a', 'b', 'c'][row % 3]);
  for (const source of [
    { labels },
    { x: labels, y: labels },
    new Dataset(labels.map((label) => ({ y: label }))),
  ]) {
    const seen = [0, 1, 2].map(() => new Set());
    const scored = new Set();
    const custom = {
      initialWeights: new Float32Array(2),
      gradient(_, rows, __, { node }) {
        for (const row of rows) seen[node].add(row);
        return 1;
      },
      evaluate(_, rows) {
        for (const row of rows) scored.add(row);
        return {
          loss: rows.reduce((sum, row) => sum + row) / rows.length,
          accuracy: rows.filter((row) => row % 4 === 0).length / rows.length,
        };
      },
    };
    const data = { train: source, test: { rows: 2000 }, partition: 'sorted' };
    const { summary } = await train(customOptions({ nodes: 3, data }, custom));
    t.deepEqual(
      seen.map((rows) => [...rows].sort((a, b) => a - b)),
      [0, 1, 2].map((node) => indices(20).map((i) => 3 * i + node)),
    );
    t.is(scored.size, 2060);
    t.like(summary, {
      trainLoss: 29.5,
      testLoss: 1059.5,
      trainAccuracy: 0.25,
      testAccuracy: 0.25,
      nodeTestAccuracy: 0.25,
    });
  }
});

test('a custom run resumes bit for bit, and its saved weights start another', async (t) => {
  const folder = scratch(t);
  for (const algorithm of ['diloco', 'choco', 'scaffold']) {
    const output = join(folder, algorithm);
    const whole = await train(customOptions({ algorithm }));
    await train(customOptions({ algorithm, output, rounds: 3 }));
    const resumed = await train(
      customOptions({ algorithm, output }, { ...linear, initialWeights: [5, 6, 7, 8] }),
    );
    t.deepEqual(resumed.model.weights, whole.model.weights);
    t.deepEqual(readTensors(output, 'model.safetensors'), { 'custom.weight': [...whole.model.weights] });
    const again = await train(
      customOptions({
        rounds: 0,
        nodes: 1,
        model: { custom: linear, init: join(output, 'model.safetensors') },
      }),
    );
    t.deepEqual(again.model.weights, whole.model.weights);
  }
  const output = join(folder, 'choco');
  await t.throwsAsync(loadModel(output), { message: /"custom model" file/ });
  await t.throwsAsync(
    train(customOptions({ algorithm: 'choco', output }, { ...linear, initialWeights: [0, 0, 0, 0, 0] })),
    { code: 'RUN_MISMATCH' },
  );
  await assertRefused(t, folder, ['--config', join(output, 'config.json')], /model\.custom.*given in code/);
});

test('a loss that is not finite stops the run by node and round, or is skipped', async (t) => {
  const gradient = (weights, rows, out, { node }) =>
    node === 2 ? Number.NaN : linear.gradient(weights, rows, out);
  for (const sync of [{}, { protocol: 'server', aggregate: weightedMean }])
    await t.throwsAsync(train(customOptions({ sync }, { ...linear, gradient })), {
      code: 'DIVERGED',
      message: /round 1: .*node 2 /,
    });
  const { summary, model } = await train(
    customOptions({ sync: { onNonFinite: 'skip' } }, { ...linear, gradient }),
  );
  t.is(summary.skipped, 8);
  const idle = (weights, rows, out, { node }) => (node === 2 ? 0 : linear.gradient(weights, rows, out));
  t.deepEqual(model.weights, (await train(customOptions({}, { ...linear, gradient: idle }))).model.weights);
});

test('updates come in node order across windows, may be kept, and need not all be taken', async (t) => {
  const nodes = 40;
  // So long that a window holds fewer than all nodes.
  const size = 400_000;
  const calls = [];
  const custom = {
    initialWeights: new Float32Array(size),
    gradient(_, __, out, { node }) {
      calls.push(node);
      out[size - 1] = node;
      return 0;
    },
    evaluate: () => 0,
  };
  const settings = {
    algorithm: 'fedavg',
    nodes,
    rounds: 1,
    threads: 1,
    local: { steps: 1, learningRate: 1 },
  };
  const kept = [];
  const keep = async (updates, out) => {
    for await (const each of updates) kept.push({ ...each, trained: calls.length });
    out[0] = 7;
  };
  const { model } = await train(customOptions({ ...settings, sync: { aggregate: keep } }, custom));
  t.deepEqual(
    kept.map(({ node, update }) => [node, update[size - 1]]),
    indices(nodes).map((node) => [node, node]),
  );
  t.deepEqual(
    [kept[0].share, kept.at(-1).share].map((share) => Math.round(share * 60)),
    [2, 1],
  );
  t.true(kept[0].trained < nodes);
  t.is(model.weights[0], -7);

  calls.length = 0;
  const takeOne = async (updates) => {
    for await (const _ of updates) break;
  };
  await train(customOptions({ ...settings, sync: { aggregate: takeOne } }, custom));
  t.deepEqual(calls, indices(nodes));
});

test('what a callback throws comes out as it is, and closes a trainer', async (t) => {
  const problem = new RangeError('mine');
  const fail = () => {
    throw problem;
  };
  const swallow = (updates) => weightedMean(updates, []).catch(() => {});
  const failInTraining = { ...linear, gradient: async () => fail(), evaluate: () => 1 };
  for (const options of [
    customOptions({}, { ...linear, gradient: fail }),
    customOptions({}, { ...linear, evaluate: fail }),
    customOptions({}, failInTraining),
    customOptions({ algorithm: 'fedavg', sync: { aggregate: swallow } }, failInTraining),
    optionsFor({ algorithm: 'fedavg', sync: { aggregate: fail } }),
  ]) {
    await t.throwsAsync(train(options), { is: problem });
    const trainer = await Trainer.create(options);
    await t.throwsAsync(trainer.step(5000), { is: problem });
    t.is(
      t.throws(() => trainer.weights(), { code: 'CLOSED', message: /training failed: mine/ }).cause,
      problem,
    );
  }
});

test('callbacks that answer wrongly, and options that cannot work with them, are refused by name', async (t) => {
  const refuses = (options, message) => t.throwsAsync(train(options), { code: 'INVALID_OPTION', message });
  const transfer = (array) => structuredClone(array, { transfer: [array.buffer] }).length;
  const served = (aggregate) => optionsFor({ algorithm: 'fedavg', sync: { aggregate } });
  await refuses(
    customOptions({}, { ...linear, gradient: () => {} }),
    /gradient must give the loss.*undefined/,
  );
  await refuses(
    customOptions({}, { ...linear, gradient: (weights) => transfer(weights) }),
    /gradient transferred/,
  );
  await refuses(
    customOptions({}, { ...linear, gradient: (_, __, out) => transfer(out) }),
    /gradient transferred/,
  );
  await refuses(
    customOptions({}, { ...linear, evaluate: () => ({ loss: 1, accuracy: 93 }) }),
    /evaluate must give.*93/,
  );
  await refuses(
    customOptions({}, { ...linear, initialWeights: [0, Number.NaN] }),
    /model\.custom.*finite numbers/,
  );
  await refuses(customOptions({}, { initialWeights: [0] }), /model\.custom/);
  await refuses(
    served((_, out) => out.fill(Number.NaN)),
    /sync\.aggregate.*not finite/,
  );
  await refuses(
    served((_, out) => transfer(out)),
    /sync\.aggregate transferred/,
  );
  await refuses(optionsFor({ sync: { aggregate: weightedMean } }), /sync\.aggregate.*for server/);
  await refuses(customOptions({ backend: 'cuda' }), /model\.custom.*cuda/);
  await refuses({ ...served(weightedMean), backend: 'cuda' }, /sync\.aggregate.*cuda/);
  await refuses(customOptions({ data: { train: 'digits' } }), /data\.train.*reads its rows itself/);
  await refuses(
    customOptions({ data: { train: { rows: 60 }, partition: 'labels:2' } }),
    /a label for each row/,
  );
  await t.throwsAsync(train(customOptions({ data: { train: { rows: 60, labels: [1, 2] } } })), {
    message: /2 labels for 60 rows/,
  });
  await t.throwsAsync(train(customOptions({ data: { train: { x, y: y.slice(1) } } })), {
    message: /60 rows but y has 59/,
  });
  await refuses(
    served(async () => new Float32Array(4)),
    /sync\.aggregate returned an array/,
  );
  await refuses(
    served((updates, out) => weightedMean(updates, out).then(() => weightedMean(updates, out))),
    /twice/,
  );
  await refuses(
    served((updates, out) => void weightedMean(updates, out)),
    /still reading/,
  );
  await refuses(optionsFor({ data: { train: { rows: 60 } } }), /only for model\.custom/);
});

test('options that a custom model has no use for, and a rate that is guessed, get warnings', async (t) => {
  const warnings = [];
  const options = customOptions({
    algorithm: 'fedavg',
    model: { custom: linear, hidden: [3] },
    local: { learningRate: undefined },
  });
  await train(options, { onWarning: ({ message }) => warnings.push(message) });
  t.is(warnings.length, 2);
  t.regex(warnings[0], /model\.hidden.*ignored/);
  t.regex(warnings[1], /trains at 0\.01/);
});

test('callbacks are told the round, however the rounds are cut, and cannot spoil a score', async (t) => {
  const [stepped, aggregated] = [new Set(), []];
  const custom = {
    initialWeights: [1],
    gradient(weights, _, __, { round }) {
      if (round !== undefined) stepped.add(round);
      return round === undefined ? weights[0]++ : 0;
    },
  };
  const aggregate = (_, __, { round }) => void aggregated.push(round);
  const warnings = [];
  const onWarning = ({ message }) => warnings.push(message);
  const trainer = await Trainer.create(customOptions({ algorithm: 'fedavg', sync: { aggregate } }, custom), {
    onWarning,
  });
  for (const rounds of [0, 3, 1, 2]) t.is((await trainer.step(rounds)).trainLoss, 1);
  await trainer.close();
  t.deepEqual([[...stepped], aggregated], [indices(6), indices(6)]);
  t.deepEqual(warnings, [
    'Training has not changed the loss at all. Does model.custom.gradient write into out?',
  ]);
});
