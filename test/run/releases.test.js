// Runs that earlier releases saved. Never regenerate these: a failure here is a broken promise.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { decode, encode, loadModel, train } from 'localsgd';
import { loadConfig } from 'localsgd/config';
import { getDatasets } from 'localsgd/data';
import { linear, optionsFor } from '../api/support.js';
import { contentOf, succeed } from '../report/support.js';
import { commandJson, readJson, readTensors, root, scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';

const fixtures = join(root, 'test/fixtures/release-1');
/** The class of an image file's rows, by which training knows pixels from other bytes. */
const Pixels = (await getDatasets(join(root, 'test/fixtures/data/keras.npz'), 'train')).at(0).x.constructor;

// Each was stopped after round 4 of 12. expected.json has its model's answers then, and its end.
for (const name of readdirSync(fixtures)) {
  const expected = readJson(fixtures, name, 'expected.json');

  test(`release 1, ${name}: the model opens and answers as it did`, async (t) => {
    const model = await loadModel(join(fixtures, name));
    const answers = model.classes ? model.predictProbabilities(expected.rows) : model.predict(expected.rows);
    assertClose(t, answers.flat(), expected.answers.flat(), 1e-6);
  });

  for (const backend of ['cpu', 'js']) {
    test(`release 1, ${name}: the config and the checkpoint go on to the same end on ${backend}`, async (t) => {
      const output = scratch(t);
      cpSync(join(fixtures, name), output, { recursive: true });
      const config = await loadConfig({
        file: join(output, 'config.json'),
        values: { output, backend },
        env: {},
        rcFiles: [],
      });
      const rounds = [];
      const { model, summary, history } = await train(config, {
        onMetrics: ({ round }) => rounds.push(round),
      });
      t.deepEqual(
        [rounds, history.map(({ round }) => round)],
        [
          [8, 12],
          [0, 4, 8, 12],
        ],
      );
      t.like(summary, expected.counts);
      assertClose(t, model.weights, expected.weights, 1e-5);
    });
  }
}

test('a model from a newer release is refused by its version', async (t) => {
  const path = join(scratch(t), 'model.safetensors');
  writeFileSync(
    path,
    readFileSync(join(fixtures, 'gossip/model.safetensors'), 'latin1').replace(
      'version":"1"',
      'version":"9"',
    ),
    'latin1',
  );
  await t.throwsAsync(loadModel(path), {
    code: 'INVALID_DATA',
    message: /format version "9".*Update localsgd/,
  });
});

test('release 1, images: a checkpoint goes on, but not on other rows', async (t) => {
  const output = scratch(t);
  cpSync(join(root, 'test/fixtures/release-1-images'), output, { recursive: true });
  const optionsFor = (shift, rest) => {
    const x = indices(12).map((row) => Pixels.from(indices(9), (i) => ((row + shift) * i * 37) % 256));
    return {
      nodes: 2,
      rounds: 4,
      seed: 1,
      backend: 'js',
      data: { train: { x, y: indices(12).map((row) => row % 3) } },
      ...rest,
    };
  };
  await t.throwsAsync(train(optionsFor(1, { output })), { code: 'RUN_MISMATCH' });
  const rounds = [];
  const { model } = await train(optionsFor(0, { output }), { onMetrics: ({ round }) => rounds.push(round) });
  t.deepEqual(rounds, [3, 4]);
  t.deepEqual(model.weights, (await train(optionsFor(0))).model.weights);
  await t.throwsAsync(train(optionsFor(1, { output })), { code: 'RUN_MISMATCH' });
  t.is((await train(optionsFor(0, { output, rounds: 5 }))).summary.round, 5);
});

test('the fingerprint of images is pinned, and covers the first and the last of several mebibytes', async (t) => {
  const fingerprintWith = async (changedRow) => {
    const output = scratch(t);
    const x = indices(300).map((row) =>
      new Pixels(8000).fill(row % 256).fill(Number(row === changedRow), -1),
    );
    await train({
      nodes: 1,
      rounds: 0,
      seed: 1,
      output,
      data: { train: { x, y: x.map((_, row) => row % 2) }, partition: 'modulo' },
    });
    const header = readFileSync(join(output, 'checkpoint.safetensors'), 'latin1');
    return /shades:\w+/.exec(header)[0];
  };
  const prints = await Promise.all([-1, 0, 299].map(fingerprintWith));
  t.is(prints[0], 'shades:6b73d997dda74f8f8d3087cdc9b4a0d499651c15b2da5702c6888f0e4c911e85');
  t.is(new Set(prints).size, 3);
});

/** A copy of a folder of fixtures. */
function copyOf(t, name) {
  const cwd = scratch(t);
  cpSync(join(root, 'test/fixtures', name), cwd, { recursive: true });
  return cwd;
}
const SMALL = '-n 3 --backend js --no-baseline --json';

test('release 1: messages decode to the same values, and are still written so', (t) => {
  const { vector, messages } = readJson(root, 'test/fixtures/release-1-messages.json');
  for (const { compressor, hex, decoded } of messages) {
    // JSON has no −0.
    t.deepEqual(
      Array.from(decode(Buffer.from(hex, 'hex')), (value) => value + 0),
      decoded,
      compressor,
    );
    t.is(Buffer.from(encode(Float32Array.from(vector), compressor, { seed: 9 })).toString('hex'), hex);
  }
});

test("release 1: a report shows all of a run's files, and the run writes the same ones today", async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  const textOf = (...path) => readFileSync(join(cwd, ...path), 'utf8');
  await succeed(t, cwd, 'report whole');
  const { traces, network, holdings } = contentOf(cwd, 'whole/report.html');
  const { shards, graph } = readJson(cwd, 'whole/nodes.json');
  t.deepEqual(traces[0].curves.round.values, [0, 3, 6]);
  t.deepEqual([holdings.shards, network.arcs], [shards, graph.arcs]);
  t.is(`initiator,partner,count\n${network.contacts.join('\n')}\n`, textOf('whole/contacts.csv'));

  await succeed(t, cwd, '--config whole/config.json -o again');
  for (const file of ['nodes.json', 'contacts.csv']) t.is(textOf('again', file), textOf('whole', file));
  t.deepEqual(readTensors(cwd, 'again/model.safetensors'), readTensors(cwd, 'whole/model.safetensors'));
});

test('release 1: a report tells why a run stopped', async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  await succeed(t, cwd, 'report diverged');
  const { outcome, advice } = contentOf(cwd, 'diverged/report.html');
  t.regex(outcome, /diverged/);
  t.is(advice, readJson(cwd, 'diverged/stopped.json').message);
});

test("release 1: a run's folder tells the split of its model", async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  const { testLoss } = await commandJson(t, cwd, `${SMALL} --init first --seed 5 --rounds 0 --no-output`);
  assertClose(t, testLoss, readJson(cwd, 'first/summary.json').testLoss, 1e-9);
});

test('release 1: a run that took only the weights of --init goes on as it began', async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  const words = `${SMALL} --hidden 3 --activation relu --eval-every 4 --init first/model.safetensors -o second`;
  for (const rounds of [4, 6]) await commandJson(t, cwd, `${words} --rounds ${rounds}`);
  const { testLoss, warnings } = await commandJson(t, cwd, `${words} --rounds 8`);
  assertClose(t, testLoss, 12270.610462844475, 1e-9);
  t.notRegex(warnings.join(), /config|init/);
});

test("release 1: a sweep is reported with its server's bytes, and goes on", async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  await succeed(t, cwd, 'report sweep');
  const { traces } = contentOf(cwd, 'sweep/report.html');
  t.deepEqual(
    traces.map(({ curves }) => curves.bytesTotal.values.at(-1)),
    [60 + 2 * 3 * 44, 528],
  );
  const { combinations } = await commandJson(
    t,
    cwd,
    `sweep ${SMALL} --rounds 2 --grid algorithm dpsgd choco -o sweep`,
  );
  t.deepEqual(combinations.map(({ options }) => options.algorithm).sort(), ['choco', 'dpsgd', 'fedpaq']);
});

for (const [release, folder] of [
  [1, 'release-1-folders/custom'],
  [2, 'release-2/callbacks'],
]) {
  test(`release ${release}: a custom model's run opens and goes on, but not with another gradient`, async (t) => {
    const output = copyOf(t, folder);
    const run = (custom, rest) =>
      train(optionsFor({ backend: 'js', rounds: 2, model: { custom }, output, ...rest }));
    const lazy = { ...linear, gradient: (weights, rows) => linear.gradient(weights, rows, [0, 0, 0, 0]) };
    await t.throwsAsync(run(lazy), { code: 'RUN_MISMATCH' });
    for (const rounds of [2, 4])
      t.deepEqual(
        (await run(linear, { rounds })).model.weights,
        (await run(linear, { rounds, output: false })).model.weights,
      );
  });
}

test('release 2: a model alone tells its split', async (t) => {
  const cwd = copyOf(t, 'release-2/lineage');
  const { testLoss } = await commandJson(
    t,
    cwd,
    `${SMALL} --init model.safetensors --seed 5 --rounds 0 --no-output`,
  );
  assertClose(t, testLoss, 11321.453780176882, 1e-9);
});

test('release 1: a summary whose loss had blown up is no result', async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  await succeed(t, cwd, 'report blown');
  t.like(contentOf(cwd, 'blown/report.html'), {
    figures: [],
    advice: 'The training loss grew from 5947 to 2.204e+18.',
  });
});

test('release 1: new seeds of a sweep take only the weights of --init, as its old ones did', async (t) => {
  const cwd = copyOf(t, 'release-1-folders');
  cpSync(join(cwd, 'second'), join(cwd, 'more/base/seed-2'), { recursive: true });
  const words = `${SMALL} --hidden 3 --activation relu --eval-every 4 --rounds 4 --init first/model.safetensors`;
  const { combinations } = await commandJson(t, cwd, `sweep ${words} --seeds 2 -o more`);
  t.deepEqual(
    combinations.map(({ finished }) => finished),
    [2],
  );
  t.like(readJson(cwd, 'more/base/seed-1/config.json').model, { activation: 'relu', initWeightsOnly: true });
});

// Today's defaults would read each of these files another way. Each run was stored after round 2.
for (const [name, data, testLoss, loss] of [
  ['counter', 'counter.csv --categorical site', 0.40111548225496885, 0.4312776885482314],
  ['regions', 'regions.jsonl', 0.7359569443309009, 0.6898417461884188],
  ['arrays', 'arrays.npz', 47.115790189052404, 48.223939190929826],
]) {
  const words = `-n 2 --algorithm fedavg --seed 1 --backend js --eval-every 2 --json --data ${data}`;

  test(`release 1, ${name}: the run goes on with the rows that it had, and its config repeats it`, async (t) => {
    const cwd = copyOf(t, 'release-1-reading');
    const lossOf = async (rest) => (await commandJson(t, cwd, `${words} --rounds 4 ${rest}`)).testLoss;
    assertClose(t, await lossOf(`--config ${name}/config.json --no-output`), testLoss, 1e-9);
    await commandJson(t, cwd, `${words} --rounds 3 -o ${name}`);
    assertClose(t, await lossOf(`-o ${name}`), testLoss, 1e-9);
    assertClose(t, await lossOf(`--config ${name}/config.json --no-output`), testLoss, 1e-9);
    t.true(Math.abs((await lossOf('--no-output')) - testLoss) > 1e-3);
  });

  test(`release 1, ${name}: the model reads files as it did, also for --init`, async (t) => {
    const cwd = copyOf(t, 'release-1-reading');
    const [path] = data.split(' ');
    assertClose(t, (await commandJson(t, cwd, `evaluate ${name} ${path} --json`)).loss, loss, 1e-9);
    const start = await commandJson(
      t,
      cwd,
      `${SMALL} --data ${path} --init ${name} --rounds 0 --test-fraction 0 --no-output`,
    );
    assertClose(t, start.trainLoss, loss, 1e-6);
    const borrowed = await commandJson(
      t,
      cwd,
      `${words} --init ${name} --init-weights-only --rounds 0 --no-output`,
    );
    assertClose(
      t,
      borrowed.trainLoss,
      (await commandJson(t, cwd, `${words} --init ${name} --rounds 0 --no-output`)).trainLoss,
      1e-6,
    );
  });
}

test('release 2: a model of format 2 keeps its edition and its spellings of a gap', async (t) => {
  const model = await loadModel(join(root, 'test/fixtures/release-2/edition'));
  const [gap, coded, named, other] = model.predict([
    { a: null, region: null },
    { a: -200, region: null },
    { a: null, region: 'NA' },
    { a: null, region: 'EU' },
  ]);
  t.is(coded, gap);
  t.is(new Set([gap, named, other]).size, 3);
});

test('runs whose editions found other columns are not ranked together', async (t) => {
  const cwd = copyOf(t, 'release-1-reading');
  const { combinations } = await commandJson(
    t,
    cwd,
    `sweep ${SMALL} --data counter.csv --categorical site --rounds 2 --grid data.edition 1 2 -o sweep`,
  );
  t.deepEqual(
    combinations.map(({ rank }) => rank),
    [1, 1],
  );
  t.not(combinations[0].group, combinations[1].group);
});
