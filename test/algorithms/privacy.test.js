// DP-FedAvg in whole runs: its noise, its sampling, its budget, and what the model file may hold.
import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { defineAlgorithm } from 'localsgd/algorithms';
import { Accountant } from '../../dist/algorithms/privacy/accountant.js';
import { sampleIndependently } from '../../dist/algorithms/privacy/sampling.js';
import { keyOfSeed } from '../../dist/random/secret.js';
import { command, commandJson, readJson, readTensors, scratch } from '../support/command.js';
import { assertClose, assertFrequency, indices, randomSource } from '../support/numbers.js';
import { pictureRun } from '../support/pictures.js';

const run = (options) => train(options, { onWarning() {} });
const epsilonOf = (...runs) => new Accountant(1e-5).epsilonOf(runs);
const digitsRun = (rest) => ({
  ...{ algorithm: 'fedavg', nodes: 40, rounds: 6, data: { train: 'digits' }, local: { learningRate: 0.01 } },
  ...{ sync: { participants: 10 }, privacy: { noise: 1 }, ...rest },
});

function metadataOf(...path) {
  const bytes = readFileSync(join(...path));
  return JSON.parse(bytes.toString('utf8', 8, 8 + Number(bytes.readBigUInt64LE(0)))).__metadata__;
}

/** Its rows are all 0, so nothing but the noise moves the weights. */
function idleRun(rest) {
  const [nodes, columns] = [20, 40_000];
  const train = { x: new Float32Array(nodes * columns), y: indices(nodes).map((row) => row % 2), columns };
  return {
    algorithm: 'fedavg',
    nodes,
    seed: 4,
    data: { train },
    model: { bias: false },
    local: { steps: 1, learningRate: 1 },
    ...rest,
  };
}

for (const backend of ['cpu', 'js']) {
  test(`${backend}: the noise is normal, of the stated size, and new in each round, also in one that nobody joins`, async (t) => {
    const options = idleRun({ backend, sync: { participants: 2 }, privacy: { noise: 1.5, clip: 0.4 } });
    const start = (await run({ ...options, rounds: 0 })).model.weights;
    const { model, history } = await run({ ...options, rounds: 25, eval: { every: 1 } });
    t.true(history.some(({ samples }, round) => samples === history[round - 1]?.samples));
    const draws = [...model.weights].map((value, at) => (value - start[at]) / ((5 * 1.5 * 0.4) / 2));
    assertClose(t, Math.sqrt(draws.reduce((total, draw) => total + draw ** 2, 0) / draws.length), 1, 0.012);
    const once = [...(await run({ ...options, rounds: 1 })).model.weights].map(
      (value, at) => (value - start[at]) / 0.3,
    );
    for (const [z, chance] of [
      [0, 0.5],
      [1, 0.158655],
      [3, 0.00135],
    ])
      assertFrequency(t, once.filter((draw) => draw > z).length, once.length, chance, `draws above ${z}`);
  });

  test(`${backend}: no node moves the model by more than the clip, whatever its rows or their count`, async (t) => {
    const weightsWith = async (size, count) => {
      const rows = indices(7 + count).map((row) =>
        row < 7 ? [row, row / 7, 1, row % 2] : [7, size, -size, 1],
      );
      const folder = scratch(t, {
        'rows.csv': `site,a,b,y\n${[...rows, [7, 0, 0, 1], [0, 0.5, 0.5, 0]].join('\n')}\n`,
      });
      const data = { train: join(folder, 'rows.csv'), partition: 'column:site' };
      const options = { backend, data, nodes: 8, rounds: 1, seed: 1, privacy: { noise: 1, clip: 0.01 } };
      return (
        await run({ ...options, algorithm: 'fedavg', model: { bias: false }, local: { learningRate: 1 } })
      ).model.weights;
    };
    const silent = await weightsWith(0, 1);
    const distances = [];
    for (const [size, count] of [
      [5, 1],
      [5, 500],
      [1e15, 2],
      [1e38, 2],
    ])
      distances.push(
        Math.hypot(...(await weightsWith(size, count)).map((value, at) => value - silent[at])) / (0.01 / 8),
      );
    t.true(distances.every((each) => each < 1.0001) && distances[0] > 0.9999, String(distances));
  });
}

test('each node is drawn at the stated rate, whatever the others do', (t) => {
  const [key, rounds] = [keyOfSeed(1), 4000];
  const cohorts = indices(rounds).map((round) => [...sampleIndependently(key, round, 12, 0.2)]);
  const count = (holds) => cohorts.filter(holds).length;
  for (const node of indices(12)) {
    assertFrequency(
      t,
      count((cohort) => cohort.includes(node)),
      rounds,
      0.2,
      `node ${node}`,
    );
    assertFrequency(
      t,
      count((cohort) => cohort.includes(node) && cohort.includes((node + 1) % 12)),
      rounds,
      0.04,
      'a pair',
    );
  }
  assertFrequency(
    t,
    count((cohort) => cohort.length === 0),
    rounds,
    0.8 ** 12,
    'nobody',
  );
  t.deepEqual([...sampleIndependently(key, 0, 5, 1)], indices(5));
});

test('a run draws its nodes at that rate, in cohorts of many sizes', async (t) => {
  const { history } = await run(
    digitsRun({ seed: 1, rounds: 200, eval: { every: 1 }, local: { steps: 1, batchSize: 1 } }),
  );
  assertFrequency(t, history[200].samples, 200 * 40, 0.25);
  t.true(new Set(history.slice(1).map(({ samples }, round) => samples - history[round].samples)).size > 8);
});

test('with a seed a run repeats and is simulated; without one its key is in the checkpoint alone', async (t) => {
  const seeded = await Promise.all([1, 2].map((threads) => run(digitsRun({ seed: 5, threads }))));
  t.deepEqual(seeded[0].model.weights, seeded[1].model.weights);
  t.like(seeded[0].summary.privacy, { noise: 1, clip: 1, rate: 0.25, delta: 1e-5, simulated: true });

  const output = scratch(t);
  const { summary, model } = await run(digitsRun({ output }));
  t.false(summary.privacy.simulated);
  t.notDeepEqual((await run(digitsRun({ seed: summary.seed }))).model.weights, model.weights);
  const [, key] = /secretKey":"([^"]{40,})"/.exec(
    Object.values(metadataOf(output, 'checkpoint.safetensors')).join(),
  );
  for (const name of readdirSync(output)) {
    const isCheckpoint = name.startsWith('checkpoint');
    t.is(readFileSync(join(output, name), 'latin1').includes(key), isCheckpoint, name);
    if (isCheckpoint && process.platform !== 'win32') t.is(statSync(join(output, name)).mode & 0o077, 0);
  }
});

test('ε counts the rounds of a run that is extended, and its key goes on', async (t) => {
  const [output, copy] = [scratch(t), scratch(t)];
  await run(digitsRun({ output }));
  cpSync(output, copy, { recursive: true });
  const [first, second] = [
    await run(digitsRun({ output, rounds: 10 })),
    await run(digitsRun({ output: copy, rounds: 10 })),
  ];
  t.deepEqual(first.model.weights, second.model.weights);
  t.false(first.summary.privacy.simulated);
  for (const { round, epsilon } of first.history)
    t.is(epsilon, epsilonOf({ rate: 0.25, noise: 1, rounds: round }));
  t.is(first.summary.round, 10);
  await t.throwsAsync(run(digitsRun({ output, rounds: 12, privacy: { noise: 2 } })), {
    code: 'RUN_MISMATCH',
  });
});

test('a budget finds the noise, and neither a longer run nor a trainer goes past it', async (t) => {
  const options = digitsRun({ output: scratch(t), privacy: { epsilon: 3 } });
  const { summary } = await run(options);
  t.true(summary.epsilon <= 3 && summary.epsilon > 2.98);
  t.is(summary.epsilon, epsilonOf({ rate: 0.25, noise: summary.privacy.noise, rounds: 6 }));
  await t.throwsAsync(run({ ...options, rounds: 7 }), {
    message: /is 3, but at noise .* 7 rounds would spend/,
  });
  await t.throwsAsync(run({ ...options, rounds: 7, privacy: { epsilon: 4 } }), { code: 'RUN_MISMATCH' });
  await t.throwsAsync(run(digitsRun({ privacy: { epsilon: 1, noise: 1 } })), {
    message: /6 rounds would spend/,
  });

  const trainer = await Trainer.create(digitsRun({ privacy: { epsilon: 3 } }), { onWarning() {} });
  t.teardown(() => trainer.close());
  await trainer.step(6);
  await t.throwsAsync(trainer.step(), { message: /7 rounds would spend/ });
  t.is(trainer.round, 6);
});

test('a run from a private model adds to what that has spent', async (t) => {
  const output = scratch(t);
  await run(digitsRun({ output }));
  const model = { init: join(output, 'model.safetensors') };
  const { summary } = await run(digitsRun({ model, rounds: 3, privacy: { noise: 2 } }));
  t.is(summary.epsilon, epsilonOf({ rate: 0.25, noise: 1, rounds: 6 }, { rate: 0.25, noise: 2, rounds: 3 }));
  await t.throwsAsync(run(digitsRun({ model, privacy: { epsilon: 1 } })), {
    message: /has spent .* already/,
  });
});

/** A table with gaps, on a scale of its own, and with a column of `colours`. */
function table(seed, colours) {
  const next = randomSource(seed);
  const lines = indices(50 + seed).map((row) => [
    row % 7 ? 100 * seed + next() : '',
    seed * next(),
    colours[row % colours.length],
    row % 2 ? 'yes' : 'no',
  ]);
  return `size,weight,colour,label\n${lines.join('\n')}\n`;
}

test('nothing in the model file but its weights depends on the private rows', async (t) => {
  const cwd = scratch(t, {
    'a/rows.csv': table(1, ['red', 'green']),
    'b/rows.csv': table(8, ['red', 'secret', 'blue']),
    'public.csv': table(3, ['red', 'blue']),
  });
  await commandJson(t, cwd, '--data public.csv -n 2 --rounds 1 -o public --json');
  for (const [index, words] of [
    '--ignore colour',
    '--public-data ../public.csv',
    '--init ../public',
  ].entries()) {
    const found = [];
    for (const site of ['a', 'b']) {
      const folder = join(cwd, site, `run${index}`);
      await commandJson(
        t,
        join(cwd, site),
        `--data rows.csv --algorithm fedavg -n 5 --rounds 2 --dp-noise 1 --dp-clip 1e-20 --seed 1 --json ${words} -o ${folder}`,
      );
      const { local } = readJson(folder, 'config.json').resolved;
      found.push([local, metadataOf(folder, 'model.safetensors'), readTensors(folder, 'model.safetensors')]);
    }
    // At so small a clip, the weights hold nothing of the rows either.
    t.deepEqual(found[0].slice(0, 2), found[1].slice(0, 2), words);
    assertClose(
      t,
      Object.values(found[0][2])
        .flat()
        .map((value) => 1 + value),
      Object.values(found[1][2])
        .flat()
        .map((value) => 1 + value),
      1e-12,
      words,
    );
  }
});

test('public rows whose columns are in another order need a --target', async (t) => {
  const rows = table(1, ['red', 'blue']);
  const cwd = scratch(t, { 'rows.csv': rows, 'public.csv': rows.replace(/^(.*),(.*)$/gm, '$2,$1') });
  const words =
    '--data rows.csv --public-data public.csv --algorithm fedavg -n 5 --dp-noise 1 --no-output --json';
  const { code, stderr } = await command(cwd, words);
  t.is(code, 2);
  t.regex(stderr, /error: The target of .*public.csv is "colour", but .*rows.csv ends with "label"/);
  t.like(await commandJson(t, cwd, `${words} --target label --rounds 1`), { features: 4 });
});

test('batch norm keeps the statistics of --init', async (t) => {
  const [first, second] = [scratch(t), scratch(t)];
  await run(pictureRun({ output: first }));
  const privacy = { noise: 0.1 };
  await t.throwsAsync(run(pictureRun({ privacy })), { message: /batch norm/ });
  await run(pictureRun({ privacy, output: second, model: { init: first } }));
  const [before, after] = [first, second].map((folder) => readTensors(folder, 'model.safetensors'));
  const names = Object.keys(before);
  t.deepEqual(
    names.filter((name) => String(before[name]) === String(after[name])),
    names.filter((name) => /running/.test(name)),
  );
  t.true(names.some((name) => /running/.test(name)));
});

test('what the bound would not cover is refused by name', async (t) => {
  const peeking = defineAlgorithm({
    name: 'peeking',
    round({ server, sample }) {
      const cohort = sample();
      server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights })));
    },
  });
  const data = (rest) => ({ data: { train: 'digits', ...rest } });
  for (const [options, message] of [
    [{ sync: { aggregator: 'median' } }, /sync.aggregator.*plain sum/],
    [{ sync: { premix: 'buckets:2' } }, /sync.premix/],
    [{ algorithm: 'scaffold' }, /controlVariates/],
    [{ sync: { compress: 'topk:0.1', errorFeedback: true } }, /errorFeedback/],
    [{ sync: { onNonFinite: 'stop' } }, /one node could stop the run/],
    [{ algorithm: 'fedper', model: { hidden: [4] } }, /localLayers/],
    [{ algorithm: 'fednova' }, /fednova, which learns of the nodes/],
    [{ algorithm: 'feddyn' }, /feddyn/],
    [{ algorithm: 'dpsgd', sync: {} }, /it is for server/],
    [{ algorithm: peeking }, /peeking, which learns of the nodes through a cohort's mean/],
    [{ attack: { kind: 'alie', nodes: 2 } }, /attack.kind/],
    [{ eval: { stopAt: 0.5 }, ...data({ testFraction: 0.2 }) }, /private rows would decide when to stop/],
    [data({ standardize: true }), /data.standardize/],
    [data({ classWeights: 'balanced' }), /classWeights/],
    [{ data: { train: 'heart' }, nodes: 4, sync: {} }, /categories of "chest_pain"/],
    [{ privacy: { clip: 1 } }, /needs --dp-epsilon or --dp-noise/],
    [{ privacy: { noise: 1, publicData: 'digits' } }, /names the training data/],
  ])
    await t.throwsAsync(run(digitsRun(options)), { message });
});
