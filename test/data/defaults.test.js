// Files on which a careless default would learn nothing, or learn a leak.
import test from 'ava';
import { train } from 'localsgd';
import { readTable } from 'localsgd/data';
import { commandJson, scratch } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';
import { npy, npz } from './numpy.js';
import { csv, file, fixture, idx, load, noise, refuses } from './support.js';

const AUTO = { standardize: undefined };
const OPTIONS = { nodes: 3, seed: 1, algorithm: 'fedavg' };
const labels = indices(60).map((row) => row % 2);
const unscaled = labels.map((y, row) => [500 + 4 * y + noise(row), 30_000 + 900 * noise(row + 60)]);
const jsonLines = (count, rowOf) =>
  indices(count)
    .map((row) => JSON.stringify(rowOf(row)))
    .join('\n');

for (const [name, contents] of Object.entries({
  'rows.npy': npy(
    [60, 3],
    unscaled.flatMap((x, row) => [...x, labels[row]]),
  ),
  'rows.npz': npz({ x: npy([60, 2], unscaled.flat()), y: npy([60], labels) }),
  'rows.json': JSON.stringify(unscaled.map((x, row) => [...x, labels[row]])),
  'leaf.json': JSON.stringify({ user_data: { a: { x: unscaled, y: labels } } }),
})) {
  test(`${name}, whose columns differ widely in scale, is standardized and learnt`, async (t) => {
    const data = { train: file(t, contents, name), partition: 'iid' };
    const { summary } = await train({ ...OPTIONS, data });
    t.is(summary.trainAccuracy, 1);
    t.regex(summary.warnings.join(), /differ widely.*standardized.*--no-standardize/);
    t.is((await train({ ...OPTIONS, data: { ...data, standardize: false } })).summary.trainAccuracy, 0.5);
  });
}

test('an array is standardized for a far centre or a tiny range, but not for rare pixels or words', async (t) => {
  const isStandardized = async (cellOf, shape = [60, 8]) => {
    const x = npy(
      shape,
      indices(480).map((at) => cellOf(at, at % 8)),
    );
    return (await load(file(t, npz({ x, y: npy([60], labels) })), AUTO)).resolved['data.standardize'];
  };
  t.true(await isStandardized((at) => 40 + noise(at)));
  t.true(await isStandardized((at) => 1e-5 * noise(at)));
  t.false(await isStandardized((at) => noise(at)));
  t.false(await isStandardized((at, column) => Number(column === 0 || at % 59 === 0)));
  t.false(await isStandardized((at) => 40 + noise(at), [60, 2, 4]));
});

test("a program's own arrays and sparse rows keep their units, with a warning", async (t) => {
  const own = await load({ x: unscaled, y: labels }, AUTO);
  t.is(own.x[0][0], Math.fround(unscaled[0][0]));
  t.regex(own.warnings.join(), /differ widely.*Set data.standardize/);
  const sparse = csv('', 60, (row) => [labels[row], `1:${unscaled[row][0]}`, `2:${unscaled[row][1]}`], ' ');
  t.regex((await load(file(t, sparse, 'rows.svm'), AUTO)).warnings.join(), /differ widely.*Scale them first/);
});

test('--standardize scales an array that would be left as it is', async (t) => {
  const cwd = scratch(t, {
    'rows.npy': npy(
      [60, 2],
      labels.flatMap((y, row) => [noise(row) + y, y]),
    ),
  });
  const run = (flag) => commandJson(t, cwd, `-n 2 --seed 1 --data rows.npy --no-output --json${flag}`);
  t.not((await run(' --standardize')).trainLoss, (await run('')).trainLoss);
});

test('many whole labels are classes where the format or an integer type says so, and each recurs', async (t) => {
  const taskOf = async (source, data) => {
    const { preprocessing, warnings } = await load(source, data);
    return [preprocessing.classes?.length, warnings.join().match(/--task \w+/)?.[0]];
  };
  const y = indices(60).map((row) => row % 30);
  const arrays = (values, type) =>
    file(t, npz({ x: npy([60, 1], y.map(noise)), y: npy([60], values, type) }));
  t.deepEqual(await taskOf(arrays(y, '|u1')), [30, undefined]);
  t.deepEqual(
    await taskOf(
      arrays(
        y.map((label) => label + 65),
        '<i8',
      ),
    ),
    [30, '--task regression'],
  );
  t.deepEqual(await taskOf(arrays(y.with(0, 30), '<i4')), [undefined, '--task classification']);
  t.deepEqual(await taskOf(arrays(y, '<f4')), [undefined, '--task classification']);
  t.deepEqual(await taskOf(arrays(y, '|u1'), { task: 'regression' }), [undefined, undefined]);
  t.deepEqual(
    await taskOf(
      file(
        t,
        csv('', 60, (row) => [y[row], '1:1'], ' '),
        'rows.svm',
      ),
    ),
    [30, undefined],
  );
  t.deepEqual(
    await taskOf(scratch(t, { 'images-idx3-ubyte': idx([60, 1, 1], y), 'labels-idx1-ubyte': idx([60], y) })),
    [30, undefined],
  );
  t.deepEqual(await taskOf(fixture('integers.parquet')), [30, undefined]);
  t.deepEqual(await taskOf(fixture('integers.parquet'), { target: 'age' }), [undefined, undefined]);
  t.deepEqual(
    await taskOf(
      file(
        t,
        csv('a,y', 60, (row) => [noise(row), y[row]]),
      ),
    ),
    [undefined, '--task classification'],
  );
});

for (const [kind, header, counterOf] of [
  ['with no header', '', (row) => row + 1],
  ['under any name', 'Nr,a,y', (row) => 1000 + row],
  ['that counts down', 'left,a,y', (row) => 60 - row],
  [
    'with a missing value, a repeat and a swap',
    'no,a,y',
    (row) => ({ 0: 1, 1: 0, 20: '', 40: 39 })[row] ?? row,
  ],
  ['that lost some rows', 'no,a,y', (row) => row + Math.floor(row / 7)],
  ['that was shuffled, if it is called an id', 'PatientId,a,y', (row) => (row * 37) % 60],
]) {
  test(`a row counter ${kind} is left out`, async (t) => {
    const { x, warnings } = await load(
      file(
        t,
        csv(header, 60, (row) => [counterOf(row), noise(row), Number(row < 30)]),
      ),
    );
    t.deepEqual(x[1], [Math.fround(noise(1))]);
    t.regex(warnings.join(), /only counts the rows, so it is left out.*--features/);
  });
}

test('a counter may start again in each file, and stays if it is named or alone; an hour is none', async (t) => {
  const table = (firstOf, count = 48) =>
    file(
      t,
      csv('n,a,y', count, (row) => [firstOf(row), noise(row), row % 2]),
    );
  const widthOf = async (source, data) => (await load(source, data)).featureCount;
  const counter = table((row) => row);
  t.is(await widthOf([counter, table((row) => row, 20)]), 1);
  t.is(await widthOf(counter, { features: 'n,a' }), 2);
  t.deepEqual((await load(counter, { ignore: 'a' })).x[5], [5]);
  t.is(await widthOf(table((row) => row % 24)), 2);
  t.is(await widthOf(table((row) => row % 3, 12)), 2);
  t.is(await widthOf(table((row) => row + 0.5)), 2);
  t.is(
    await widthOf(
      file(
        t,
        csv('Year,a,y', 20, (row) => [1990 + row, noise(row), row % 2]),
      ),
    ),
    2,
  );
});

test('in a format with nulls, NA is a word in a text column and a missing value among numbers', async (t) => {
  const rowOf = (row) => ({
    size: row === 0 ? 'NA' : row % 4,
    land: row === 1 ? null : ['NA', 'null', 'DE'][row % 3],
    region: ['NA', 'EU'][row % 2],
  });
  const path = file(t, jsonLines(12, rowOf), 'rows.jsonl');
  const test = file(t, jsonLines(1, rowOf), 'test.jsonl');
  const { y, preprocessing, testRows, warnings } = await load(path, { test });
  t.deepEqual([y.length, y[0], testRows], [13, 'NA', 1]);
  t.deepEqual(preprocessing.table.features[1].categories, ['DE', 'NA', 'null']);
  t.regex(warnings[0], /Filled in 2 missing values.*"size" \(1\) and "land" \(1\)/);
  t.deepEqual((await load(fixture('types.parquet'), { features: 'rate' })).preprocessing.classes, [
    'EU',
    'NA',
  ]);
  const python = await load(
    file(t, '{"a": 1, "y": "NaN"}\n{"a": 2, "y": NaN}\n{"a": 3, "y": "b"}', 'rows.jsonl'),
  );
  t.deepEqual(python.y, ['NaN', 'b']);
});

const LONG = [1n, 2n, 3n].map((step) => 2n ** 60n + step);
const WORDS = LONG.map(String);
const longAt = (row) => LONG[row % 3];

test('long ids stay apart as categories, in every format', async (t) => {
  const categoriesOf = async (source, column, data) =>
    (await load(source, { categorical: column, features: column, ...data })).preprocessing.table.features[0]
      .categories;
  t.deepEqual(
    await categoriesOf(
      file(
        t,
        csv('site,y', 9, (row) => [longAt(row), row % 2]),
      ),
      'site',
    ),
    WORDS,
  );
  t.deepEqual(
    await categoriesOf(
      file(
        t,
        csv('', 9, (row) => [`{"site": ${longAt(row)}`, `"y": ${row % 2}}`]),
        'a.jsonl',
      ),
      'site',
    ),
    WORDS,
  );
  t.deepEqual(
    await categoriesOf(
      file(
        t,
        npy(
          [9, 2],
          indices(9).flatMap((row) => [longAt(row), row % 2]),
          '<i8',
        ),
      ),
      '0',
    ),
    WORDS,
  );
  for (const column of ['id', 'decimal_id'])
    t.deepEqual(
      await categoriesOf(fixture('types.parquet'), column),
      LONG.map((id) => String(id - 1n)),
    );
  t.is((await readTable(file(t, `id\n${LONG[0]}\n`))).at(0).id, WORDS[0]);
  const mixed = csv('site,y', 12, (row) => [row < 3 ? longAt(row) : 'abcd'[row % 4], row % 2]);
  await refuses(t, load(file(t, mixed)), /too long to tell apart.*--categorical/);
});

test('long labels stay apart, and many long targets are still numbers', async (t) => {
  for (const [contents, name] of [
    [csv('a,y', 9, (row) => [noise(row), longAt(row)])],
    [csv('', 9, (row) => [longAt(row), '1:1'], ' '), 'rows.svm'],
    [npz({ x: npy([9, 1], indices(9)), y: npy([9], indices(9).map(longAt), '<i8') })],
  ])
    t.deepEqual((await load(file(t, contents, name))).y.slice(0, 3), WORDS);
  const { y } = await load(
    file(
      t,
      csv('a,y', 30, (row) => [noise(row), BigInt(row + 1) * 10n ** 17n]),
    ),
  );
  t.is(y[2], Math.fround(3e17));
});

test('a model finds its long ids again', async (t) => {
  const { model } = await train({
    ...OPTIONS,
    data: {
      train: file(
        t,
        csv('site,y', 30, (row) => [longAt(row), 'abc'[row % 3]]),
      ),
      categorical: 'site',
    },
  });
  t.deepEqual(model.predict([{ site: WORDS[1] }, { site: LONG[2] }]), ['b', 'c']);
});

test('a table of many categories is kept sparse, and trains as its dense form does', async (t) => {
  const path = file(
    t,
    csv('a,town,b,kind,y', 3600, (row) => [
      noise(row),
      `t${row % 1200}`,
      row % 9 ? noise(-row) : '',
      'uv'[row % 2],
      (row % 1200) % 7,
    ]),
  );
  const run = (edition) =>
    train({
      ...OPTIONS,
      rounds: 3,
      local: { learningRate: 0.1 },
      data: { train: path, testFraction: 0.2, edition },
    });
  const [sparse, dense] = [await run(2), await run(1)];
  assertClose(t, sparse.model.weights, dense.model.weights, 1e-5);
  assertClose(t, sparse.summary.testLoss, dense.summary.testLoss, 1e-6);
  const row = { a: 0.5, town: 't7', b: null, kind: 'v' };
  assertClose(
    t,
    sparse.model.predictProbabilities([row])[0],
    dense.model.predictProbabilities([row])[0],
    1e-5,
  );
  t.is(
    (await load(path)).nonZeros,
    4 * 3600 -
      indices(3600).filter((at) => noise(at) === 0).length -
      indices(3600).filter((at) => at % 9 && noise(-at) === 0).length,
  );
});
