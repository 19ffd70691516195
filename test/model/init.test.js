// --init with a saved model: the run begins just where that model ended.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import { succeed } from '../report/support.js';
import { assertRefused, commandJson, root, scratch } from '../support/command.js';
import { indices, randomSource } from '../support/numbers.js';

const TRAINED = '-n 4 --algorithm fedavg --rounds 5 --json';
const UNTRAINED = '-n 3 --rounds 0 --no-output --json';

function scoresOf({ trainLoss, testLoss, testAccuracy, trainRows, testRows }) {
  const rounded = (loss) => loss?.toPrecision(6);
  return [rounded(trainLoss), rounded(testLoss), testAccuracy, trainRows, testRows];
}

/** Has gaps, categories and a column far from zero. `order` picks the columns. */
function table(
  count,
  { seed = 1, hasGaps = true, kinds = 'abc', classes = ['no', 'yes', 'maybe'], order = [0, 1, 2, 3] } = {},
) {
  const next = randomSource(seed);
  const rows = indices(count).map((row) => {
    const [u, v] = [next(), next()];
    return [
      hasGaps && row % 11 === 0 ? '' : 500 + 100 * u,
      kinds[row % kinds.length],
      v,
      classes[Math.floor(1.5 * (u + 1)) % classes.length],
    ];
  });
  return [['u', 'kind', 'v', 'y'], ...rows].map((cells) => order.map((at) => cells[at]).join()).join('\n');
}

test('a model brings its layers, its scaling and its split, whatever the seed', async (t) => {
  const sparse = indices(80).map((row) => `${row % 2} ${1 + (row % 5)}:${row / 80} 9:1`);
  const cwd = scratch(t, { 'rows.csv': table(200), 'rows.libsvm': sparse.join('\n') });
  for (const [at, [data, model]] of [
    ['digits', '--hidden 16 --activation tanh'],
    ['diabetes', '--hidden 4,3 --activation sigmoid --no-standardize -lr 0.0001 --test-fraction 0.4'],
    ['rows.csv', '--ignore v --label-map yes=no'],
    ['rows.libsvm', '--model softmax'],
  ].entries()) {
    const first = await commandJson(t, cwd, `--data ${data} ${model} ${TRAINED} --seed 1 -o run${at}`);
    const words = `--data ${data} ${UNTRAINED} --seed 2 --init run${at}`;
    const again = await commandJson(
      t,
      cwd,
      data === 'digits' ? `${words}/model.safetensors --hidden 16` : words,
    );
    t.deepEqual(scoresOf(again), scoresOf(first), data);
    t.notRegex(again.warnings.join(), /no record|no input|ignored/);
  }
});

test('on other rows, in other columns, the model still gives the same answers', async (t) => {
  const cwd = scratch(t, {
    'a.csv': table(200),
    'b.csv': table(90, { seed: 2, kinds: 'cb', classes: ['yes', 'maybe'], order: [3, 2, 0, 1] }),
  });
  const options = { nodes: 2, algorithm: 'fedavg', seed: 1 };
  const { model } = await train({
    ...options,
    rounds: 5,
    data: { train: join(cwd, 'a.csv') },
    output: join(cwd, 'a'),
  });
  const init = join(cwd, 'a/model.safetensors');
  const next = await train({ ...options, rounds: 0, data: { train: join(cwd, 'b.csv') }, model: { init } });
  const rows = [
    [450, 'a', 0.5],
    [null, 'c', -1],
  ];
  t.deepEqual(
    [next.model.features, next.model.classes, next.model.predictProbabilities(rows)],
    [model.features, model.classes, model.predictProbabilities(rows)],
  );
  const { loss } = await commandJson(t, cwd, 'evaluate a b.csv --json');
  t.is(next.summary.trainLoss.toPrecision(6), loss.toPrecision(6));
});

/** Each row has an input of its own, whose weight leaves 0 only by training on that row. */
function markedRows(...spans) {
  const rows = spans.flatMap(([first, end]) => indices(end).slice(first));
  return {
    x: rows.map((row) => indices(100).map((column) => Number(column === row))),
    y: rows.map((row) => row + 0.5),
  };
}

/** Trains a round, and gives the summary, the saved model's path and the count of rows ever trained on. */
async function trainMarked(t, seed, data, model = { bias: false }) {
  const local = { batchSize: 'full', learningRate: 0.1 };
  const result = await train({ nodes: 2, rounds: 1, algorithm: 'fedavg', seed, local, data, model });
  const init = join(scratch(t), 'model');
  await result.model.save(init);
  return { ...result.summary, init, seen: result.model.weights.filter(Boolean).length };
}

test('no row that an earlier model of the chain trained on is ever a test row', async (t) => {
  let { init } = await trainMarked(t, 1, { train: markedRows([0, 40]), testFraction: 0.25 });
  const chain = [
    [[[0, 40]], 30],
    [[[0, 60]], 45],
    [[[60, 100]], 75],
    [
      [
        [60, 100],
        [0, 60],
      ],
      75,
    ],
    [[[0, 100]], 75],
  ];
  for (const [at, [spans, seen]] of chain.entries()) {
    const data = { train: markedRows(...spans), ...(at === 2 && { testFraction: 0.25 }) };
    const run = await trainMarked(t, at + 2, data, { init });
    t.like(run, { seen, testRows: data.train.y.length / 4 });
    t.is(/no record/.test(run.warnings), at === 2);
    ({ init } = run);
  }
});

test('test rows that the model has seen, or may have, get a warning', async (t) => {
  const [rows, others] = [markedRows([0, 40]), markedRows([40, 60])];
  const { init } = await trainMarked(t, 1, { train: rows, testFraction: 0.25 });
  const tested = await trainMarked(t, 2, { train: others, test: rows }, { init });
  t.regex(tested.warnings.join(), /was trained on 30 rows of/);
  const borrowing = await trainMarked(
    t,
    2,
    { train: rows, testFraction: 0.25 },
    { init, initWeightsOnly: true, bias: false },
  );
  t.regex(borrowing.warnings.join(), /drawn anew, since only the weights/);
  const next = await trainMarked(t, 3, { train: rows }, { init: borrowing.init });
  t.like(next, { seen: borrowing.seen, testRows: 40 - borrowing.seen });
  t.regex(next.warnings.join(), /held out different rows, so only \d of 40 rows/);
});

test('a flag that contradicts the model is an error', async (t) => {
  const cwd = scratch(t, {
    'rows.csv': table(60, { hasGaps: false }),
    'more.csv': table(60, { hasGaps: false, classes: ['no', 'never'] }),
  });
  await succeed(t, cwd, `--data rows.csv --hidden 4 --activation tanh ${TRAINED} -o a`);
  const words = `${UNTRAINED} --init a/model.safetensors --data`;
  for (const [flags, pattern] of Object.entries({
    '--hidden 4 --activation relu': /--activation.*has the activation tanh/,
    '--hidden 5': /--hidden.*has 4 outputs/,
    '--hidden 4 --no-standardize': /--no-standardize.*standardized/,
    '--hidden 4 --test-fraction 0.5': /--test-fraction.*held out 0.2/,
    '--target u': /--target.*predicts "y"/,
    '--ignore v': /--ignore.*uses "v"/,
    '--categorical v': /--categorical.*takes "v" as a number/,
    '--task regression': /--task.*is for classification/,
  }))
    await assertRefused(t, cwd, `${words} rows.csv ${flags}`, pattern);
  await assertRefused(t, cwd, `${words} more.csv`, /more\.csv.*"never"/);
});

test('--init-weights-only fits all else anew', async (t) => {
  const cwd = scratch(t);
  await succeed(t, cwd, `--hidden 4 --activation tanh ${TRAINED} -o a`);
  await succeed(t, cwd, '-n 3 --rounds 0 --hidden 4 --activation relu --init a --init-weights-only -o b');
  t.deepEqual((await loadModel(join(cwd, 'b'))).weights, (await loadModel(join(cwd, 'a'))).weights);
  t.regex(readFileSync(join(cwd, 'b/model.safetensors'), 'latin1'), /relu/);
});

test('rows in another order get a warning, since the split cannot be found again', async (t) => {
  const [head, ...rows] = readFileSync(join(root, 'data/diabetes.csv'), 'utf8').trimEnd().split('\n');
  const cwd = scratch(t, { 'turned.csv': [head, ...rows.toReversed()].join('\n') });
  await succeed(t, cwd, `${TRAINED} -o a`);
  const { warnings } = await commandJson(t, cwd, `--data turned.csv ${UNTRAINED} --init a`);
  t.regex(warnings.join(), /no record of training on .*turned\.csv.*flatter/);
});

test('a run from a model repeats from its config, resumes, and is the same in a sweep', async (t) => {
  const cwd = scratch(t, { 'rows.csv': table(100) });
  await succeed(t, cwd, `--data rows.csv --hidden 4 --activation tanh --ignore v ${TRAINED} -o a`);
  const words = '--data rows.csv -n 2 --init a --seed 1';
  await succeed(t, cwd, `${words} --rounds 2 -o b`);
  await succeed(t, cwd, `${words} --rounds 4 -o b`);
  await succeed(t, cwd, '--config b/config.json -o c');
  await succeed(t, cwd, `sweep ${words} --grid rounds 4 -o d`);
  const [b, ...others] = ['b', 'c', 'd/rounds=4/seed-1'].map((run) =>
    readFileSync(join(cwd, run, 'model.safetensors')),
  );
  t.deepEqual(others, [b, b]);
});
