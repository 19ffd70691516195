// Ordinary files, as other programs write them.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import { commandJson, scratch } from '../support/command.js';
import { indices } from '../support/numbers.js';
import { npy, npz } from './numpy.js';
import { csv, file, fixture, load, noise, refuses } from './support.js';

const rowOf = (row) => [noise(row), noise(-row - 1) + 2, row % 2];
const X = indices(20).map((row) => rowOf(row).slice(0, 2).map(Math.fround));
const Y = indices(20).map((row) => row % 2);

async function assertRows(t, contents, data, name) {
  const { x, y, warnings } = await load(file(t, contents, name), data);
  t.deepEqual([x, y], [X, Y]);
  return warnings.join('\n');
}

test('a name with a comma is found in every list, unless its parts are columns too', async (t) => {
  const text = csv('"mass, kg","fat, kg","a,b",a,b', 20, (row) => [...rowOf(row), row % 3, row % 4]);
  await assertRows(t, text, { features: 'mass, kg,fat,kg', target: ['a,b'] });
  t.deepEqual((await load(file(t, text), { target: 'a,b' })).preprocessing.targetNames, ['a', 'b']);
  const words = [
    '-n',
    '2',
    '--data',
    'rows.csv',
    '--ignore',
    'mass, kg',
    '--ignore',
    'fat, kg',
    '--no-output',
    '--json',
  ];
  t.is((await commandJson(t, scratch(t, { 'rows.csv': text }), words)).features, 2);
});

test('tabs that only line columns up are blanks, and tabs around empty cells are not', async (t) => {
  await assertRows(
    t,
    csv('', 20, (row) => [rowOf(row).join(row % 7 === 3 ? '\t\t' : '\t')]),
  );
  const named = csv('', 20, (row) => [rowOf(row).join('   '), `"car no. ${row}"`], '\t');
  await assertRows(t, named, { target: 2 });
  const withEmpty = await load(
    file(
      t,
      csv('a\tb\ty', 20, (row) => rowOf(row).with(row % 2, ''), '\t'),
    ),
  );
  t.regex(withEmpty.warnings.join(), /Filled in 20 missing values/);
  const towns = await load(
    file(
      t,
      csv('', 20, (row) => [['New York', 'San Jose'][row % 2], '1 234', row % 2], '\t'),
    ),
  );
  t.deepEqual(towns.x[0], [1, 0, 1234]);
  for (const cell of ['1 Jan 2000', '10 x 20', '555 123 4567']) {
    const text = csv('day of visit\ta\tb\ty', 20, (row) => [cell, ...rowOf(row), ''], '\t');
    await assertRows(t, text, { ignore: 'day of visit' });
  }
  await assertRows(t, `Seeds\n${csv('', 20, (row) => [rowOf(row).join(row === 3 ? '\t\t' : '\t')])}`);
  const late = `${csv('', 300, rowOf, '\t')}1\t\t2\t0\n`;
  await refuses(t, load(file(t, late)), /line 301 has 4 cells.*--delimiter ' '/);
  t.is((await load(file(t, late), { delimiter: ' ' })).trainRows, 301);
});

test('a header that is one short leaves the first column unnamed', async (t) => {
  const text = csv('a,b', 20, (row) => [Y[row], ...rowOf(row).slice(0, 2)]);
  for (const saved of [text, text.replaceAll('\n', ',\n')])
    t.regex(await assertRows(t, saved, { target: 0 }), /one name short.*--target 0/);
  t.regex(
    await assertRows(
      t,
      csv('a,b,y', 20, (row) => [`car ${row}`, ...rowOf(row)]),
    ),
    /one name short.*\n.*left out/,
  );
  t.is(
    await assertRows(
      t,
      csv('a,b,y', 20, (row) => [...rowOf(row), '']),
    ),
    '',
  );
});

test("infinities and a spreadsheet's errors are missing values, and are counted", async (t) => {
  const odd = ['Infinity', '-inf', '#DIV/0!', '#NAME?', '#WERT!', 'Err:502', '1.#INF'];
  for (const header of ['a,b,y', '']) {
    const { x, warnings } = await load(
      file(
        t,
        csv(header, 20, (row) => [odd[row] ?? 4, ...rowOf(row).slice(1)]),
      ),
    );
    t.deepEqual([x.length, x[0][0]], [20, 4]);
    t.regex(warnings.join(), /^Filled in 7 missing values.*such as "Infinity"/);
  }
  const words = await load(
    file(
      t,
      csv('unit,y', 20, (row) => [['INF', 'CAV', '#REF!', '#1'][row % 4], row % 2]),
    ),
  );
  t.deepEqual(words.preprocessing.table.features[0].categories, ['#1', 'CAV', 'INF']);
  await refuses(
    t,
    load(
      file(
        t,
        csv('a,y', 20, (row) => [['inf', '1O'][row] ?? noise(row), row % 2]),
      ),
    ),
    /line 3.*"1O" is not a number/,
  );
});

test('text is decoded alike wherever its first accent lies', async (t) => {
  // The second accent falls on either side of the end of the first chunk.
  for (const encoding of ['utf8', 'latin1']) {
    for (const padding of [0, 65_520, 65_521, 65_522, 65_523, 70_000]) {
      const text = `a,y\n1,${' '.repeat(padding)}cafe\n2,caé\n3,Öl`;
      t.deepEqual((await load(file(t, Buffer.from(text, encoding)))).y, ['cafe', 'caé', 'Öl']);
    }
  }
  t.deepEqual((await load(file(t, Buffer.from('a,y\n1,x\n2,\x80\xff\xfe\xe9', 'latin1')))).y, ['x', '€ÿþé']);
});

test('the members of a gzip file are all read, whatever zeros lie between', async (t) => {
  const lines = csv('a,b,y', 20, rowOf).split(/(?<=\n)/);
  const members = [lines.slice(0, 8), lines.slice(8, 9), lines.slice(9)].map((part) =>
    gzipSync(part.join('')),
  );
  for (const zeros of [1, 512, 65_536 - members[0].length, 200_000])
    await assertRows(t, Buffer.concat(members.flatMap((member) => [member, Buffer.alloc(zeros)])));
  await refuses(
    t,
    load(file(t, Buffer.concat([members[0], Buffer.alloc(9), Buffer.from('more')]))),
    /not a whole gzip file/,
  );
});

test('a .npy header may have double quotes', async (t) => {
  await assertRows(t, npy([20, 3], indices(20).flatMap(rowOf), '<f4', '"'));
});

const [x, y] = [npy([20, 2], X.flat()), npy([20], Y, '<i8')];

test('two arrays of one length are rows and labels, whatever their names and order', async (t) => {
  for (const arrays of [
    { arr_0: x, arr_1: y },
    { diagnosis: y, cells: x },
    { data: x, names: npy([2], [1, 2]), target: y },
    { x, sick: y },
    { trainX: x, trainY: y },
    { XTrain: x, YTrain: y, XVal: y },
    { trainimages: x, trainlabels: y, ids: y },
  ])
    await assertRows(t, npz(arrays));
  await refuses(
    t,
    load(file(t, npz({ a: x, b: y, c: y }))),
    /"a" \[20,2\], "b" \[20\] and "c" \[20\].*not clear which/,
  );
});

test("MedMNIST's names give training and test rows, and its validation rows are neither", async (t) => {
  const split = (name, count) => ({
    [`${name}_images`]: npy([count, 2, 2], indices(4 * count), '|u1'),
    [`${name}_labels`]: npy([count, 1], Y.slice(0, count), '|u1'),
  });
  const found = await load(file(t, npz({ ...split('val', 4), ...split('test', 6), ...split('train', 10) })));
  t.like(found, { trainRows: 10, testRows: 6, featureCount: 4 });
});

test('of X and x, the one in lower case is used in either order, with a warning', async (t) => {
  const X2 = npy([20, 1], Y);
  for (const arrays of [
    { x, X: X2, y },
    { X: X2, x, y },
  ])
    t.regex(await assertRows(t, npz(arrays)), /both "x" and "X"/);
});

test('a pickled object is refused with a way to save it, and passed over where it is not needed', async (t) => {
  const pickle = npy([], [128, 4], '|O');
  await refuses(
    t,
    load(file(t, npz({ data: pickle }))),
    /\(data\) holds pickled Python objects.*savez\(path, \*\*/,
  );
  await assertRows(t, npz({ x, y, notes: pickle }));
});

test("SVMlight's cost and slack id are skipped, and a cost that matters is named", async (t) => {
  const read = (cost) => load(file(t, `1 cost:1 sid:1 1:2\n-1 cost:${cost} 2:3\n`, 'rows'));
  t.like(await read('1.0'), { x: [{ 0: 2 }, { 1: 3 }], warnings: { length: 0 } });
  t.regex((await read(0.5)).warnings.join(), /line 2 gives its row a cost, which is not used/);
});

test("Parquet's times of day are left out, and its binary columns stay apart", async (t) => {
  const { preprocessing, warnings } = await load(fixture('types.parquet'), { ignore: 'id,decimal_id' });
  const { columns, features } = preprocessing.table;
  t.deepEqual(Object.fromEntries(features.map(({ column, categories }) => [columns[column], categories])), {
    blob: ['0xfd', '0xfe', '0xff'],
    code: ['0x0000', '0x0001'],
    old_text: ['Oslo', 'Zürich'],
    rate: undefined,
  });
  t.regex(warnings.join('\n'), /"at" .* holds dates or times.*\n.*"at_ms".*\nFilled in 1 missing value/);
});

test("Parquet's pages give the same rows in each encoding and packing, and a checksum guards them", async (t) => {
  const plain = await load(fixture('pages-plain.parquet'));
  t.deepEqual([plain.x[6], plain.y[6]], [[0.25, 3, 0, 2, 0, 1], 'word2']);
  for (const name of ['deltas', 'checksums', 'gzip', 'brotli', 'lz4'])
    t.deepEqual((await load(fixture(`pages-${name}.parquet`))).x, plain.x);
  const bytes = readFileSync(fixture('pages-checksums.parquet'));
  bytes[bytes.indexOf(Buffer.from(Float64Array.of(0.75).buffer)) + 6] ^= 8;
  await refuses(t, load(file(t, bytes)), /column "a", a page has a wrong checksum/);
});

test('a guess among the arrays of a .npz file is named, and so are test arrays that go unused', async (t) => {
  const oneHot = npy(
    [20, 3],
    Y.flatMap((label) => [1 - label, label, 0]),
  );
  t.regex(await assertRows(t, npz({ arr_0: x, arr_1: oneHot })), /"arr_0" is taken as the rows/);
  t.regex(await assertRows(t, npz({ x, ids: y })), /"ids" as their labels/);
  t.is(await assertRows(t, npz({ arr_0: x, arr_1: y })), '');
  const unclear = npz({ x_train: x, y_train: y, test_a: x, test_b: y, test_c: y });
  t.regex(await assertRows(t, unclear), /"test_a", "test_b" and "test_c" .* none is used/);
});

test("a split's indices and weights beside x and y are not taken for rows", async (t) => {
  const [some, few] = [15, 5].map((count) => npy([count], indices(count), '<i8'));
  for (const more of [
    { train_idx: some, test_idx: few },
    { train_idx: some, train_w: some, test_idx: few, test_w: few },
  ])
    t.regex(await assertRows(t, npz({ x, y, ...more })), /"test_idx".* none is used/);
});
