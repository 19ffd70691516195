import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import { train } from 'localsgd';
import { scratch } from '../support/command.js';
import { file, fixture, idx, load, mnistFolder, refuses } from './support.js';

// The contents of the fixtures, as make.py has them. The missing value in the first column takes the mean.
const FRAME = {
  x: [
    [1.5, 3, 0, 0, 1, 0, 1],
    [2.25, 1, 1, 0, 0, 1, 0],
    [2.25, 4, 1, 0, 0, 0, 1],
    [-4, 1, 0, 0, 0, 0, 1],
    [5.5, 5, 0, 0, 1, 1, 0],
    [6, 9, 0, 1, 0, 1, 0],
  ],
  y: ['a', 'b', 'a', 'b', 'c', 'c'],
};
const X = Array.from({ length: 6 }, (_, row) => [0, 1, 2, 3].map((column) => (3 * (4 * row + column)) % 11));
const ARRAY = { x: X, y: [0, 1, 2, 0, 1, 2] };

const WRITTEN = [
  ...['.csv', '-index.csv.gz', '.tsv', '.json', '.jsonl', '.parquet', '-zstd.parquet'].map((end) => [
    `pandas${end}`,
    FRAME,
  ]),
  ...['f8', 'f2', 'i8', 'big-endian', 'fortran'].map((type) => [`table-${type}.npy`, ARRAY]),
  ...['lists.parquet', 'savetxt.txt', 'one-hot.npz'].map((name) => [name, ARRAY]),
  ['xy.npz', { x: X, y: ['ant', 'bée', 'cow', 'ant', 'bée', 'cow'] }],
  ['keras.npz', { x: X.map((row) => row.map((value) => Math.fround((25 * value) / 255))), y: ARRAY.y }],
];
for (const [name, expected] of WRITTEN) {
  test(`${name} loads, also gzipped and with no telling name`, async (t) => {
    const bytes = readFileSync(fixture(name));
    for (const path of [fixture(name), file(t, name.endsWith('.gz') ? bytes : gzipSync(bytes), 'data')]) {
      const { x, y } = await load(path);
      t.deepEqual({ x, y }, expected);
    }
  });
}

test("a data set's own test rows are used, unless rows are held out on purpose", async (t) => {
  t.like(await load(fixture('keras.npz')), {
    trainRows: 4,
    testRows: 2,
    resolved: { 'data.testFraction': 0 },
  });
  const held = await load(fixture('keras.npz'), { testFraction: 0.25 });
  t.like(held, { trainRows: 3, testRows: 1 });
  t.regex(held.warnings[0], /are not used/);
});

test("pandas' named index is not taken for the target", async (t) => {
  t.deepEqual((await load(fixture('named-index.parquet'))).y, FRAME.y);
});

test('files that cannot be read say how to save them', async (t) => {
  await refuses(t, load(fixture('pandas-columns.json')), /orient="records"/);
  await refuses(t, load(fixture('table-objects.npy')), /pickled Python objects.*astype/);
  await refuses(t, load(file(t, 'BZh91AY&SY')), /bzip2/);
  await refuses(t, load(scratch(t)), /folder with no IDX files/);
  await refuses(t, load(`${scratch(t)}/absent.csv`), /no such file/, 'READ_FAILED');
});

test('JSON records may nest, omit keys, use NaN, and have keys that are numbers', async (t) => {
  const text = '{"s":{"w":1},"y":"p\\"}"}\n\n{"s":{"w":NaN},"v":[7,8],"y":"q"}\n{"y":"q","s":{"w":3}}';
  t.like(await load(file(t, text, 'a.jsonl')), {
    x: [
      [1, 7, 8],
      [2, 7, 8],
      [3, 7, 8],
    ],
    y: ['p"}', 'q', 'q'],
  });
  t.like(await load(file(t, '[{"a":1,"2024":2.5},{"a":3,"2024":4}]', 'a.json')), {
    x: [[1], [3]],
    y: [2.5, 4],
  });
  for (const rows of ['[[1,2.5],\n[3,4]]', '[1,2.5]\n[3,4]\n'])
    t.deepEqual((await load(file(t, rows, 'a.json'))).y, [2.5, 4]);
});

test('faults in JSON have their lines, and a key that comes late is reported', async (t) => {
  const many = '{"a":1.5,"y":2.5}\n'.repeat(9000);
  await refuses(t, load(file(t, `${many}{"a":1,"y":}\n`, 'a.jsonl')), /line 9001: .*not valid JSON/);
  await refuses(t, load(file(t, '[{"a":1,"y":2},', 'a.json')), /cut short/);
  t.regex(
    (await load(file(t, `${many}{"a":1,"b":2,"y":3}`, 'a.jsonl'))).warnings[0],
    /line 9001 has a value/,
  );
});

test('LIBSVM takes comments, query ids, zeros and unsorted indices', async (t) => {
  const loaded = await load(
    file(t, '# a comment\r\n+1 qid:3 4:2 1:0.5 # note 9:9\r\n\r\n-1\r\n-1\t2:0 3:-1e1 \r\n', 'rows'),
  );
  t.deepEqual(loaded.x, [{ 0: 0.5, 3: 2 }, {}, { 2: -10 }]);
  t.like(loaded, { y: [1, -1, -1], featureCount: 4, nonZeros: 3 });
});

test('the first index and the width are decided for training and test files together', async (t) => {
  const [ones, zeros] = [file(t, '1 1:1\n0 2:1\n', 'a'), file(t, '1 0:5 6:7\n', 'b')];
  t.deepEqual((await load(ones)).x, [{ 0: 1 }, { 1: 1 }]);
  const both = await load(ones, { test: zeros });
  t.deepEqual([both.featureCount, both.x], [7, [{ 1: 1 }, { 2: 1 }, { 0: 5, 6: 7 }]]);
});

test('faults in LIBSVM have their lines', async (t) => {
  for (const [line, message] of [
    ['0 2:1 2:3', /index 2 is given twice/],
    ['0 2:x', /"2:x" must be/],
    ['0 -1:1', /"-1:1" must be/],
    ['0,1 2:1', /several labels/],
  ]) {
    const error = await refuses(t, load(file(t, `1 1:1\n${line}\n`, 'a.svm')), message);
    t.regex(error.message, /line 2:/);
  }
});

for (const backend of ['cpu', 'js']) {
  test(`sparse rows train as their dense copy does, on ${backend}`, async (t) => {
    const x = Array.from({ length: 60 }, (_, row) =>
      Array.from({ length: 9 }, (_, c) => ((row * 7 + c * c) % 4 ? 0 : (row + c) / 64)),
    );
    const y = x.map((_, row) => row % 3);
    const text = x
      .map((row, r) => `${y[r]} ${row.map((value, c) => `${c + 1}:${value}`).join(' ')}`)
      .join('\n');
    const run = (rows) =>
      train({
        algorithm: 'fedavg',
        nodes: 3,
        rounds: 5,
        seed: 1,
        backend,
        local: { batchSize: 4, learningRate: 0.1 },
        data: { train: rows, testFraction: 0.2 },
      });
    const [dense, sparse] = [await run({ x, y }), await run(file(t, text, 'a.svm'))];
    const weights = dense.model.weights;
    t.true(weights.some((weight) => Math.abs(weight) > 0.01));
    t.true(sparse.model.weights.every((weight, i) => Math.abs(weight - weights[i]) < 1e-6));
    t.deepEqual(sparse.model.predict(x), dense.model.predict(x));
  });
}

test('a folder of IDX files gives images in [0, 1], with its test split', async (t) => {
  const files = {
    'train-images.idx3-ubyte': idx([2, 1, 2], [0, 255, 51, 0]),
    'train-labels-idx1-ubyte.gz': gzipSync(idx([2], [3, 7])),
    't10k-images-idx3-ubyte': idx([1, 1, 2], [255, 255]),
    't10k-labels-idx1-ubyte': idx([1], [7]),
  };
  t.like(await load(scratch(t, files)), {
    x: [
      [0, 1],
      [Math.fround(0.2), 0],
      [1, 1],
    ],
    y: [3, 7, 7],
    testRows: 1,
  });
  await refuses(
    t,
    load(scratch(t, { ...files, 't10k-labels-idx1-ubyte': idx([2], [7, 7]) })),
    /an entry for every row/,
  );
});

test('softmax on MNIST passes 91% on its test split', async (t) => {
  const { summary } = await train({
    algorithm: 'fedavg',
    nodes: 10,
    rounds: 30,
    seed: 1,
    local: { steps: 100, learningRate: 0.1 },
    eval: { every: 0, nodes: 0 },
    data: { train: mnistFolder },
  });
  t.like(summary, { trainRows: 60_000, testRows: 10_000, features: 784 });
  t.true(summary.testAccuracy > 0.91, String(summary.testAccuracy));
});
