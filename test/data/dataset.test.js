import test from 'ava';
import { train } from 'localsgd';
import { Dataset, getDatasets, readTable, readTsv } from 'localsgd/data';
import { worldOf } from '../../dist/support/machine/rank.js';
import { scratch } from '../support/command.js';
import { file, fixture, refuses } from './support.js';

const upTo = (count) => new Dataset([...Array(count).keys()]);

const trainOn = (data) =>
  train({
    nodes: 2,
    rounds: 3,
    seed: 1,
    local: { learningRate: 1e-8 },
    data: { standardize: false, partition: 'modulo', ...data },
  });

/** The weights, and the scores on every row: equal only where the rows are. */
async function outcomeOf(data) {
  const { model, summary } = await trainOn(data);
  return [model.weights, summary.trainLoss, summary.testLoss];
}

function setEnvironment(t, values) {
  const before = { ...process.env };
  Object.assign(process.env, values);
  t.teardown(() => {
    for (const name of Object.keys(values)) delete process.env[name];
    Object.assign(process.env, before);
  });
}

test('operations give views, and leave the original and its source alone', (t) => {
  const source = [1, 2, 3, 4, 5];
  const dataset = new Dataset(source);
  const view = dataset.filter((n) => n % 2).map((n, index) => 10 * n + index);
  t.deepEqual([[...view], view.at(-1), [...dataset]], [[10, 31, 52], 52, [1, 2, 3, 4, 5]]);
  t.is(view.shuffle(1).source, source);
  t.throws(() => view.at(3), { code: 'INVALID_ARGUMENT' });
});

test('anything with a length and indexed access can be wrapped', (t) => {
  for (const source of [
    Int8Array.of(0, 2),
    { length: 2, 0: 0, 1: 2 },
    { length: 2, get: (i) => 2 * i },
    new Dataset([0, 2]),
  ])
    t.deepEqual([...new Dataset(source)], [0, 2]);
  t.throws(() => new Dataset(new Set([1])), { code: 'INVALID_ARGUMENT' });
});

test('a lazy map runs on each access, in the order added; a plain one runs once', (t) => {
  const calls = [];
  const noting = (name, change) => (n) => calls.push(name) && change(n);
  const dataset = new Dataset([3])
    .map(noting('once', (n) => n + 1))
    .map(
      noting('first', (n) => n * 2),
      { lazy: true },
    )
    .map(
      noting('second', (n) => n - 5),
      { lazy: true },
    );
  t.deepEqual([dataset.at(0), dataset.at(0)], [3, 3]);
  t.deepEqual(calls, ['once', 'first', 'second', 'first', 'second']);
});

test('shuffle follows its seed, and split loses nothing', (t) => {
  const shuffled = [...upTo(101).shuffle(7)];
  t.deepEqual(shuffled, [...upTo(101).shuffle(7)]);
  t.notDeepEqual(shuffled, [...upTo(101).shuffle(8)]);
  t.deepEqual(
    shuffled.toSorted((a, b) => a - b),
    [...upTo(101)],
  );
  for (const shares of [
    [0.7, 0.2],
    [0.7, 0.2, 0.1],
  ]) {
    const parts = upTo(101).split(...shares);
    t.deepEqual(
      [parts.map(({ length }) => length), parts.flatMap((part) => [...part])],
      [[71, 20, 10], [...upTo(101)]],
    );
  }
  t.throws(() => upTo(3).split(80, 20), { code: 'INVALID_ARGUMENT' });
});

test('101 rows in 20 shards, and more shards than rows', (t) => {
  const shards = (rows, count, options) =>
    Array.from({ length: count }, (_, index) => [...upTo(rows).shard(count, index, options)]);
  const padded = shards(101, 20);
  t.true(padded.every(({ length }) => length === 6));
  t.deepEqual(
    [padded[0], padded[1], padded[19]],
    [
      [0, 20, 40, 60, 80, 100],
      [1, 21, 41, 61, 81, 0],
      [19, 39, 59, 79, 99, 18],
    ],
  );
  t.deepEqual(
    shards(101, 20, { pad: false })
      .flat()
      .sort((a, b) => a - b),
    [...upTo(101)],
  );
  t.deepEqual(shards(2, 5), [[0], [1], [0], [1], [0]]);
  t.deepEqual(shards(2, 5, { pad: false }), [[0], [1], [], [], []]);
  t.deepEqual(shards(0, 2), [[], []]);
  t.throws(() => upTo(3).shard(2, 2), { message: /from 0 to 1; got 2/ });
});

test.serial("a shard is this process's by default", (t) => {
  for (const [size, rank] of [
    ['OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_RANK'],
    ['PMI_SIZE', 'PMI_RANK'],
    ['SLURM_STEP_NUM_TASKS', 'SLURM_PROCID'],
  ])
    t.deepEqual(worldOf({ [size]: '4', [rank]: '3' }), { size: 4, rank: 3 });
  t.deepEqual(worldOf({}), { size: 1, rank: 0 });
  t.throws(() => worldOf({ WORLD_SIZE: '2', RANK: '2' }), { message: /RANK is "2" and WORLD_SIZE is "2"/ });
  setEnvironment(t, { WORLD_SIZE: '3', RANK: '1', SLURM_STEP_NUM_TASKS: '2', SLURM_PROCID: '0' });
  t.deepEqual([...upTo(6).shard()], [1, 4]);
});

test.serial('a batch script without srun is one process, and gets every row', (t) => {
  setEnvironment(t, { SLURM_NTASKS: '4', SLURM_NPROCS: '4', SLURM_PROCID: '0' });
  t.deepEqual([...upTo(6).shard()], [0, 1, 2, 3, 4, 5]);
});

test('shards of shuffles with no seed have each row once, in a drawn order', (t) => {
  // Each call draws its own order, as each process would.
  const drawn = () =>
    upTo(300)
      .shuffle()
      .filter((n) => n % 3)
      .map((n) => 2 * n);
  const shards = [0, 1, 2, 3].map((index) => [...drawn().shard(4, index)]);
  t.deepEqual(
    shards.flat().sort((a, b) => a - b),
    [
      ...upTo(300)
        .filter((n) => n % 3)
        .map((n) => 2 * n),
    ],
  );
  t.notDeepEqual([...drawn().shard(4, 0)], shards[0]);
});

test.serial('processes cannot shard what each has cut from its own order', (t) => {
  setEnvironment(t, { WORLD_SIZE: '2', RANK: '1' });
  const shardOf = (seed) => upTo(10).shuffle(seed).split(0.8)[0].shard();
  t.throws(shardOf, { code: 'INVALID_ARGUMENT', message: /would overlap.*shuffle\(1\)/ });
  t.is(shardOf(1).length, 4);
});

test('training reads each item of a dataset once, whatever its form', async (t) => {
  const rows = [...upTo(2500)];
  const expected = await outcomeOf({ train: { x: rows.map((n) => [2 * n, 1]), y: rows.map((n) => n / 2) } });
  for (const form of [
    (n) => [2 * n, 1, n / 2],
    (n) => ({ y: n / 2, x: Float32Array.of(2 * n, 1) }),
    (n) => ({ a: 2 * n, b: '1', c: n / 2 }),
  ]) {
    let reads = 0;
    const outcome = await outcomeOf({ train: upTo(2500).map((n) => ++reads && form(n), { lazy: true }) });
    t.deepEqual([reads, outcome], [2500, expected]);
  }
  await refuses(t, trainOn({ train: new Dataset([[1, 2], [3]]) }), /row 1 must be an array of 2 values/);
});

test('getDatasets gives one split, a list or all, and loads no other', async (t) => {
  const source = { splits: { train: async () => [1, 2], dev: () => upTo(1), broken: () => t.fail() } };
  t.deepEqual([...(await getDatasets(source, 'train'))], [1, 2]);
  t.deepEqual(
    (await getDatasets(source, ['dev', 'train'])).map(({ length }) => length),
    [1, 2],
  );
  await refuses(
    t,
    getDatasets(source, 'valid'),
    /The splits are "train", "dev" and "broken"/,
    'INVALID_ARGUMENT',
  );
  const { train: images, test: held } = await getDatasets(fixture('keras.npz'));
  t.deepEqual([images.length, held.length], [4, 2]);
  t.deepEqual([[...images.at(0).x], images.at(0).y], [[0, 75, 150, 225], 0]);
  t.deepEqual(
    await outcomeOf({ train: images.filter(() => true), test: held }),
    await outcomeOf({ train: fixture('keras.npz') }),
  );
});

test('readTable gives rows by column name', async (t) => {
  t.deepEqual((await readTable(fixture('pandas.parquet'))).at(2), {
    mass: null,
    count: 4,
    town: 'Oslo',
    open: 'true',
    kind: 'a',
  });
  await refuses(t, readTable('diabetes', { delimeter: ';' }), /Did you mean "delimiter"/, 'INVALID_ARGUMENT');
});

test.serial('readTsv joins files, expands ~, skips the head of the first and picks fields', async (t) => {
  const home = scratch(t, { 'a.tsv': 'h\th\th\r\n"a\tb\tc\r\n\r\n', 'b.tsv': 'd\t\tf' });
  setEnvironment(t, { HOME: home, USERPROFILE: home });
  t.deepEqual(
    [...(await readTsv(['~/a.tsv', `${home}/b.tsv`], { skipRows: 1, fields: [2, 0] }))],
    [
      ['c', '"a'],
      ['f', 'd'],
    ],
  );
});

test('readTsv takes an encoding, and splitters or none', async (t) => {
  const path = file(t, Buffer.from('a b|\xe0  c', 'latin1'));
  const read = async (options) => [...(await readTsv(path, { encoding: 'windows-1251', ...options }))];
  t.deepEqual(await read({ sampleSplitter: '|', fieldSplitter: / +/ }), [
    ['a', 'b'],
    ['а', 'c'],
  ]);
  t.deepEqual(await read({ sampleSplitter: (text) => [text[0], text[2]], fieldSplitter: null }), ['a', 'b']);
  t.deepEqual(await read({ sampleSplitter: null, fieldSplitter: (text) => [text.at(-1)] }), [['c']]);
});

test('a short row is an error with its place, or is dropped and counted', async (t) => {
  const path = file(t, 'a\tb\nc\nd\te\nf\n');
  await refuses(t, readTsv(path, { fields: [1] }), /rows.csv, line 2 has 1 field, and 2 are needed/);
  const warnings = [];
  const dataset = await readTsv(path, {
    fields: [1],
    shortRows: 'drop',
    onWarning: ({ message }) => warnings.push(message),
  });
  t.deepEqual([...dataset], [['b'], ['e']]);
  t.regex(warnings.join(), /^Dropped 2 rows.*line 2\.$/);
});
