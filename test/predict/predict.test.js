import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import { fixture, python, vega, withPython } from '../data/support.js';
import { assertRefused, command, commandJson, readTensors, scratch } from '../support/command.js';

const SHOP = 'size,town,kind\n1,Oslo,low\n2,Rio,low\n8,Oslo,high\n9,Rio,high\n';

/** A folder with the files, and with a run on the first of them in `run`. */
async function trained(t, files, data = {}, more = {}) {
  const cwd = scratch(t, files);
  const rows = { train: join(cwd, Object.keys(files)[0] ?? ''), ...data };
  return {
    cwd,
    ...(await train({
      algorithm: 'fedavg',
      nodes: 2,
      seed: 1,
      rounds: 30,
      output: join(cwd, 'run'),
      data: rows,
      ...more,
    })),
  };
}

async function predicted(t, cwd, data) {
  const { code, stdout, stderr } = await command(cwd, ['predict', 'run', data]);
  t.is(code, 0, stderr);
  return stdout.trimEnd().split('\n');
}

test('a saved model scales, fills and encodes raw rows, in any of their forms', async (t) => {
  const { cwd } = await trained(t, { 'a.csv': SHOP });
  const model = await loadModel(join(cwd, 'run'));
  const [size, oslo, rio, bias] = model.weights;
  const deviation = Math.sqrt(12.5);
  const logits = [(size * 2) / deviation + rio + bias, oslo + bias, (size * -4) / deviation + bias];
  const arrays = [
    [7, 'Rio'],
    [null, 'Oslo'],
    ['1', 'Bern'],
  ];
  for (const rows of [arrays, arrays.map(([n, town]) => ({ TOWN: town, extra: [1], size: n }))]) {
    const warnings = [];
    const got = model.predictProbabilities(rows, { onWarning: ({ message }) => warnings.push(message) });
    t.true(got.every(([, low], row) => Math.abs(low - 1 / (1 + Math.exp(-logits[row]))) < 1e-6));
    t.regex(warnings.join(), /Filled in 1 missing value.*"Bern"/);
  }
  t.deepEqual([model.features, model.classes, model.predict([])], [['size', 'town'], ['high', 'low'], []]);
  t.throws(() => model.predict([['big', 'Rio']]), { message: /row 0, column "size": "big" is not a number/ });
  t.throws(() => model.predict([[1]]), {
    message: /needs the 3 of the training data, or just its 2 features/,
  });
});

test('predict matches columns by name or by width, and answers every row', async (t) => {
  const files = {
    'a.csv': SHOP,
    'named.csv': 'Town,note,size\nRio,x,9\n,,\n\nOslo,y,1\n',
    'bare.csv': '9,Rio\n,\n1,Oslo\n',
    'full.csv': '9,Rio,new\n,,low\n1,Oslo,\n',
    'wide.csv': '1,Rio,a,b\n',
  };
  const { cwd } = await trained(t, files, { missing: 'drop' });
  const [named, bare, full] = await Promise.all(
    ['named.csv', 'bare.csv', 'full.csv'].map((name) => predicted(t, cwd, name)),
  );
  t.regex(named.join('\n'), /^prediction,p_high,p_low\nhigh,0\.9\d+,0\.0\d+\n\w+,.*\nlow,.*$/);
  t.deepEqual([bare, full], [named, named]);
  await assertRefused(t, cwd, 'predict run wide.csv', /has 4 columns and no names/);
});

test('a label is never written as a formula, and a number stays as it is', async (t) => {
  const labels = ['=1+1', '@a', '-x', '"+a,""b"""', '-1'];
  const { cwd } = await trained(
    t,
    { 'a.csv': `c,y\n${labels.map((label, i) => `k${i},${label}\n`).join('')}` },
    {},
    { nodes: 1 },
  );
  const [header, ...lines] = await predicted(t, cwd, 'a.csv');
  t.is(header, 'prediction,"p_+a,""b""",p_-1,p_-x,p_=1+1,p_@a');
  t.deepEqual(
    lines.map((line) => line.replace(/(,[\d.e-]+){5}$/, '')),
    ["'=1+1", "'@a", "'-x", `"'+a,""b"""`, '-1'],
  );
});

test("a regression answers in its targets' units", async (t) => {
  const { cwd } = await trained(
    t,
    { 'a.csv': 'a,u,v\n1,100,-1\n2,200,-2\n3,300,-3\n', 'b.csv': 'a\n5\n\n4\n' },
    { target: 'u,v' },
  );
  const [header, ...lines] = await predicted(t, cwd, 'b.csv');
  t.is(header, 'prediction_u,prediction_v');
  t.deepEqual(
    lines.map((line) => line.split(',').map((cell) => Math.round(cell))),
    [
      [500, -5],
      [200, -2],
      [400, -4],
    ],
  );
});

const SCORED = {
  'a regression with gaps and text': [
    {},
    { train: vega('cars.json'), test: vega('cars.json'), target: 'Miles_per_Gallon', missing: 'drop' },
  ],
  'a network with renamed labels': [
    {},
    { train: vega('penguins.json'), test: vega('penguins.json'), target: 'Sex', labelMap: '.=MALE' },
    { model: { hidden: [5] } },
  ],
  images: [{}, { train: fixture('keras.npz'), test: fixture('keras.npz') }],
};
for (const [name, [files, data, more]] of Object.entries(SCORED)) {
  test(`evaluate gives the run's own test scores, for ${name}`, async (t) => {
    const { cwd, summary } = await trained(t, files, data, more);
    const scores = await commandJson(t, cwd, ['evaluate', 'run/model.safetensors', data.test, '--json']);
    t.deepEqual([scores.rows, scores.accuracy], [summary.testRows, summary.testAccuracy]);
    t.true(Math.abs(scores.loss / summary.testLoss - 1) < 1e-5);
  });
}

test('a sparse model keeps its first index, and leaves out indices that it never saw', async (t) => {
  const { cwd } = await trained(t, {
    'a.svm': '1 1:1\n-1 2:1\n',
    'b.svm': '2:1 9:5\n1 1:1\n',
    'zero.svm': '1 0:1\n',
  });
  t.regex((await predicted(t, cwd, 'b.svm')).join(' '), /^prediction,p_-1,p_1 -1,\S+ 1,\S+$/);
  await assertRefused(
    t,
    cwd,
    'predict run zero.svm',
    /line 1 has the index 0, but the training data counted from 1/,
  );
});

test('a model of arrays reads a table by position', async (t) => {
  const { cwd } = await trained(
    t,
    { 'b.csv': 'label,p,q\n1,0,1\n0,1,0\n' },
    {
      train: {
        x: [
          [1, 0],
          [0, 1],
        ],
        y: [0, 1],
      },
    },
  );
  t.like(await commandJson(t, cwd, 'evaluate run b.csv --json'), { rows: 2, accuracy: 1 });
});

withPython(test, 'safetensors.numpy')("Python's safetensors loads our model and our average", async (t) => {
  const { cwd } = await trained(t, { 'a.csv': SHOP });
  t.is((await command(cwd, 'average run run --output mean')).code, 0);
  const script =
    'import json, sys, safetensors.numpy as s; print(json.dumps({k: v.ravel().tolist() for k, v in s.load_file(sys.argv[1]).items()}))';
  for (const name of ['run/model.safetensors', 'mean'])
    t.deepEqual(
      JSON.parse(execFileSync(python, ['-c', script, join(cwd, name)])),
      readTensors(cwd, 'run/model.safetensors'),
    );
});

test('with no header, no row is taken for a title or a header, and no column slips', async (t) => {
  const files = { 'a.csv': 'p,u,1\nq,v,2\np,u,3\nq,v,4\n', 'gaps.csv': ',,\nq,,\np,u,\nq,v,\nq,v,\n' };
  const { cwd, model } = await trained(t, files, { target: '0' });
  const rows = [
    [null, null],
    [null, null],
    ['u', null],
    ['v', null],
    ['v', null],
  ];
  const [, ...lines] = await predicted(t, cwd, 'gaps.csv');
  t.deepEqual(
    lines.map((line) => line.split(',').slice(1).map(Number)),
    model.predictProbabilities(rows),
  );
});

test('a model of images warns of shades that are scaled already', async (t) => {
  const { model } = await trained(t, {}, { train: fixture('keras.npz') });
  const warnings = [];
  for (const row of [
    [0, 1, 200, 9],
    [0, 1, 0.5, 0.1],
  ])
    model.predict([row], { onWarning: ({ message }) => warnings.push(message) });
  t.regex(warnings.join(), /^rows seems to be scaled to \[0, 1\] already[^,]*,[^,]*$/);
});
