import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { trainOptions } from 'localsgd/config';
import { readTable } from 'localsgd/data';
import { commandJson, readJson, scratch } from '../support/command.js';
import { file, load, refuses, vega } from './support.js';

const MISSING = 'a,c,y\n1,u,10.5\nNA,v,20\n5,?,30\n9,u,null\n';
const table = (count, rowOf, head) =>
  `${head}\n${Array.from({ length: count }, (_, i) => rowOf(i)).join('\n')}\n`;

test('a missing value takes the mean or no category, a row with no target goes, and both are counted', async (t) => {
  const { x, y, warnings } = await load(file(t, MISSING));
  t.deepEqual(
    { x, y },
    {
      x: [
        [1, 1, 0],
        [3, 0, 1],
        [5, 0, 0],
      ],
      y: [10.5, 20, 30],
    },
  );
  t.regex(warnings[0], /Dropped 1 row with no target \("y"\).*line 5/);
  t.regex(warnings[1], /Filled in 2 missing values.*"a" \(1\) and "c" \(1\)/);
});

test('missing values can drop their rows, or be an error', async (t) => {
  t.deepEqual((await load(file(t, MISSING), { missing: 'drop' })).y, [10.5]);
  await refuses(t, load(file(t, MISSING), { missing: 'error' }), /line 3, column "a": the value is missing/);
});

test('standardizing uses training rows only, spares one-hot columns and scales a constant by 1', async (t) => {
  const data = { standardize: undefined, test: file(t, 'a,k,c,y\n1700000005,8,u,40.5\n') };
  const { x, y } = await load(file(t, 'a,k,c,y\n1700000001,7,u,10.5\n1700000003,7,v,30.5\n'), data);
  t.deepEqual(
    { x, y },
    {
      x: [
        [-1, 0, 1, 0],
        [1, 0, 0, 1],
        [3, 1, 1, 0],
      ],
      y: [-1, 1, 2],
    },
  );
});

test('held-out rows follow the seed, and do not affect the scaling', async (t) => {
  const path = file(
    t,
    table(50, (i) => `${i},${i + 0.5}`, 'a,y'),
  );
  const split = (seed) => load(path, { testFraction: 0.2, standardize: true }, { nodes: 1, seed });
  const [first, again, other] = await Promise.all([1, 1, 2].map(split));
  t.deepEqual([first.trainRows, first.testRows, new Set(first.y).size], [40, 10, 50]);
  t.deepEqual(first.y, again.y);
  t.notDeepEqual(first.y, other.y);
  t.true(Math.abs(first.x.slice(0, 40).reduce((total, [a]) => total + a, 0)) < 1e-5);
});

test('ids, dates and empty columns are left out with a warning, unless asked for', async (t) => {
  const path = file(
    t,
    table(30, (i) => `u${i},2024-01-0${1 + (i % 3)},,${i % 3},${i % 2}`, 'user,day,void,zone,y'),
  );
  const { featureCount, warnings } = await load(path);
  t.is(featureCount, 1);
  t.regex(warnings.join('\n'), /"user".*ids.*\n.*"day".*dates.*\n.*"void".*empty/);
  t.deepEqual((await load(path, { categorical: 'day,zone' })).x[1], [0, 1, 0, 0, 1, 0]);
});

test('the task follows the target, and labels sort as numbers or by code point', async (t) => {
  const classesOf = async (labels, data) =>
    (
      await load(
        file(
          t,
          table(labels.length, (i) => `${i},${labels[i]}`, 'a,y'),
        ),
        data,
      )
    ).preprocessing.classes;
  t.deepEqual(await classesOf([10, 9, '-1', '9.0']), [-1, 9, 10]);
  t.deepEqual(await classesOf(['😀', 'ｚ', 'b', 'A', 'TRUE', 'True']), ['A', 'b', 'true', 'ｚ', '😀']);
  t.is(await classesOf([1, 2.5]), undefined);
  t.is(await classesOf([...Array(21).keys()]), undefined);
  t.deepEqual(await classesOf([1, 2, '3+'], { task: 'classification' }), ['1', '2', '3+']);
});

test('columns are chosen by name, in any letter case, or by index', async (t) => {
  const path = file(t, 'a,Beta,c,d\n1,2.5,3,4\n5,6,7,8\n');
  t.like(await load(path, { target: 'beta,0', features: 'd,c' }), {
    x: [
      [4, 3],
      [8, 7],
    ],
    y: [2.5, 1, 6, 5],
  });
  await refuses(t, load(path, { target: 'Betta' }), /Did you mean "Beta"/, 'INVALID_OPTION');
  await refuses(t, load(path, { features: 'a,d' }), /includes the target/, 'INVALID_OPTION');
});

const TRAIN = 'a,c,y\n1,u,yes\n2,v,no\n';

test('test files and later files are matched by name, or without a header by position', async (t) => {
  const [first, turned, bare] = [TRAIN, 'Y;extra; C ;A\nno;z;v;3,5\n', '3.5,v,no\n'].map((text) =>
    file(t, text),
  );
  for (const other of [turned, bare]) {
    t.like(await load(first, { test: other }), {
      testRows: 1,
      x: [
        [1, 1, 0],
        [2, 0, 1],
        [3.5, 0, 1],
      ],
      y: ['yes', 'no', 'no'],
    });
    t.like(await load(`${first},${other}`), {
      trainRows: 3,
      x: [
        [1, 1, 0],
        [2, 0, 1],
        [3.5, 0, 1],
      ],
    });
  }
  await refuses(t, load(first, { test: file(t, 'a,y\n1,no\n') }), /has no column "c"/);
  await refuses(
    t,
    load(first, { test: file(t, 'a,c,y\nx,u,no\n') }),
    /line 2, column "a": "x" is not a number/,
  );
});

test('an unseen category is all zeros; an unseen label is an error that data.labelMap cures', async (t) => {
  const data = { test: file(t, 'a,c,y\n3,w,yes.\n') };
  await refuses(
    t,
    load(file(t, TRAIN), data),
    /line 2 has the label "yes.", which training never saw.*data.labelMap/,
  );
  const { x, y, warnings } = await load(file(t, TRAIN), { ...data, labelMap: { 'yes.': 1, yes: 1, no: -1 } });
  t.deepEqual(
    [x[2], y],
    [
      [3, 0, 0],
      [1, -1, 1],
    ],
  );
  t.regex(warnings[0], /In 1 row.*"c".*\("w"\).*all zeros/);
  t.deepEqual(trainOptions.resolve({ data: { labelMap: '<=50K.=<=50K, a=b' } }).get('data.labelMap'), {
    '<=50K.': '<=50K',
    a: 'b',
  });
});

test('test data and a held-out share contradict each other', (t) =>
  refuses(t, load('diabetes', { test: 'diabetes', testFraction: 0.1 }), /Leave one out/, 'INVALID_OPTION'));

test("a run's config repeats it, with test data and a label map", async (t) => {
  const cwd = scratch(t, { 'a.csv': TRAIN, 'b,c.csv': 'a,c,y\n3,u,si\n' });
  const first = await commandJson(
    t,
    cwd,
    '-n 2 --data a.csv,a.csv --test-data b,c.csv --label-map si=yes -o one --json',
  );
  const again = await commandJson(t, cwd, '--config one/config.json -o two --json');
  t.like(again, { trainRows: 4, testRows: 1, testLoss: first.testLoss });
  t.is(readJson(join(cwd, 'one/config.json')).data.testFraction, 0);
});

test('rows in memory are checked, and are never written out with the options', async (t) => {
  await refuses(t, load({ x: [[1], [Number.NaN]], y: [0, 1] }), /x, row 1, column 0 must be a finite number/);
  await refuses(t, load({ x: [[1], [2]], y: [0] }), /x has 2 rows but y has 1/);
  const rows = { x: Float32Array.of(1, 2, 3, 4), columns: 2, y: ['p', 'q'] };
  t.like(await load(rows, { test: { x: [[5, 6]], y: ['q'] } }), {
    x: [
      [1, 2],
      [3, 4],
      [5, 6],
    ],
    y: ['p', 'q', 'q'],
  });
  t.is(JSON.stringify(trainOptions.resolve({ data: { train: rows } }).get('data.train')), '"{ x, y }"');
});

// Each floor is well above the share of the commonest class: 44%, 63% and 44%.
for (const [name, target, floor] of [
  ['penguins.json', 'Species', 0.95],
  ['cars.json', 'Origin', 0.7],
  ['seattle-weather.csv', 'weather', 0.6],
]) {
  test(`${name} trains and predicts with no preparation`, async (t) => {
    const { summary, model } = await train({
      algorithm: 'fedavg',
      nodes: 4,
      seed: 1,
      data: { train: vega(name), target },
    });
    const rows = [...(await readTable(vega(name)))];
    const right = model.predict(rows).filter((label, row) => label === rows[row][target]).length;
    t.true(summary.trainAccuracy > floor, String(summary.trainAccuracy));
    t.is(right / rows.length, summary.trainAccuracy);
  });
}
