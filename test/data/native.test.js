// The addon reads lines of plain numbers, and scales large tables. It must give what JavaScript alone does.
import { gzipSync } from 'node:zlib';
import test from 'ava';
import fc from 'fast-check';
import { arrayEncoder } from '../../dist/data/preprocess/encoder.js';
import { fitScaling } from '../../dist/data/preprocess/scaling.js';
import { RowMatrix } from '../../dist/data/rows/row-matrix.js';
import { parseDecimal, range } from '../../dist/support/numbers.js';
import { addon } from '../support/engines.js';
import { randomSource } from '../support/numbers.js';
import { csv, file, load, noise, refuses } from './support.js';

/** Each cell as a line of its own. Gives the values of those that were taken. */
function take(cells, { allowsPoints = true, limit = Infinity } = {}) {
  const [text, values] = [Buffer.from(`${cells.join('\n')}\n`), new Float64Array(cells.length)];
  const format = [44, allowsPoints, true, Int32Array.of(0), Float64Array.of(limit)];
  return [...values.subarray(0, addon.takeNumberLines(text, ...format, [values], 0, 2).lines)];
}

test('the addon reads a decimal to the nearest double', (t) => {
  const next = randomSource(1);
  const cells = Array.from({ length: 40_000 }, (_, i) => {
    const value = next() * 10 ** ((i % 41) - 20);
    return [String(value), value.toExponential(18), value.toFixed(i % 24), value.toPrecision(1 + (i % 21))][
      i % 4
    ];
  });
  // Ties, the ends of a binade, and the ends of what the quick ways take.
  cells.push(
    '9007199254740993',
    '9007199254740992.5',
    '0.99999999999999994',
    '0.99999999999999995',
    '-0',
    '+.5',
    '5.',
  );
  cells.push(
    '1.0000000000000001110',
    '18446744073709551617',
    '0.00000000000000000000001',
    '4.9e-324',
    '1E+22',
    '1e23',
  );
  t.deepEqual(take(cells), cells.map(Number));

  const texts = fc.string({ unit: fc.constantFrom(...'0011599..-+eE x'), minLength: 1, maxLength: 24 });
  fc.assert(
    fc.property(texts, (text) => {
      const [value] = take([text, '12345678'], { limit: Number.MAX_VALUE });
      // It may leave a line to the parser, but only one whose exponent is absurd.
      t.true(
        Object.is(value ?? Number.NaN, parseDecimal(text)) ||
          (value === undefined && /e[+-]?\d{5}/i.test(text)),
        text,
      );
    }),
    { seed: 1, numRuns: 3000 },
  );
});

test('it stops at the first line that is not plain, in whichever piece that lies', (t) => {
  for (const at of [0, 1, 9000, 29_999]) {
    for (const odd of ['', '1,2', '"3"', '1e39', '1\r2', 'NaN'])
      t.is(take(new Array(30_000).fill('123.25').with(at, odd), { limit: 1e38 }).length, at);
  }
  t.deepEqual(take(['1', '2\r', '3.5'], { allowsPoints: false }), [1, 2]);
});

test('it refuses text and blocks that do not fit each other', (t) => {
  const call = (text, offset, block) =>
    addon.takeNumberLines(
      Buffer.from(text),
      44,
      true,
      true,
      Int32Array.of(offset),
      Float64Array.of(9),
      [block],
      0,
      1,
    );
  t.throws(() => call('1\n2', 0, new Float64Array(2)), { message: /whole lines/ });
  t.throws(() => call('1\n2\n', 0, new Float64Array(1)), { message: /no room/ });
  t.throws(() => call('1\n', 1, new Float64Array(2)), { message: /out of range/ });
  const sums = [new Float64Array(1), false, new Float64Array(1), new Float64Array(1)];
  t.throws(
    () => addon.sumColumns([new Float32Array(4)], 31, 2, Int32Array.of(2), Int32Array.of(0), ...sums),
    {
      message: /out of range/,
    },
  );
});

test('a long file is read alike however it is saved, with odd lines among the plain ones', async (t) => {
  const ROWS = 60_000;
  const cellsOf = (row) => [
    row % 9973 === 500 ? 'Zürich' : 'town',
    noise(row),
    1e3 * noise(row + 0.5),
    row % 7,
  ];
  const text = csv('note,a,b,y', ROWS, (row) =>
    row % 7001 === 3000 ? [`"two\n1,2,3,4\nlines"`, ...cellsOf(row).slice(1)] : cellsOf(row),
  ).replace(/^(town,-0\.999,)/gm, '\n$1');
  const saved = [
    text,
    text.trimEnd(),
    `\ufeff${text.replaceAll('\n', '\r\n')}`,
    Buffer.from(text, 'latin1'),
    Buffer.from(`\ufeff${text}`, 'utf16le'),
    gzipSync(text),
  ];
  const options = { ignore: ['note'], task: 'regression', testFraction: 0 };
  const expected = Float32Array.from(Array.from(range(ROWS), (row) => cellsOf(row).slice(1, 3)).flat());
  for (const contents of saved) {
    const { x } = await load(file(t, contents), options);
    t.true(x.length === ROWS && x.flat().every((value, at) => value === expected[at]));
  }
  const lines = text.split('\n').length;
  await refuses(t, load(file(t, `${text}town,1,2\n`), options), new RegExp(`line ${lines} has 3 cells`));
  await refuses(t, load(file(t, `${text}town,1,oops,2\n`), options), new RegExp(`line ${lines}\\b`));
  await refuses(t, load(file(t, `${text}to\0wn,1,2,3\n`), options), /not a text file/);
});

test('a large matrix is scaled with the bits that each of its columns gets alone', async (t) => {
  const [rowCount, width] = [3000, 7];
  const next = randomSource(2);
  const rows = range(rowCount).map((row) => (row * 7) % rowCount);
  for (const Cells of [Float32Array, Float64Array]) {
    const cells = Cells.from({ length: rowCount * width }, (_, at) => (at % 53 ? 100 + next() : Number.NaN));
    const matrix = new RowMatrix(width, cells);
    // A single column or row is too small for the addon.
    const scaling = await fitScaling(matrix, range(width), rows);
    const alone = await Promise.all(
      Array.from(range(width), (column) => fitScaling(matrix, Int32Array.of(column), rows)),
    );
    t.deepEqual(scaling, {
      mean: alone.flatMap(({ mean }) => mean),
      scale: alone.flatMap(({ scale }) => scale),
    });
    const encode = arrayEncoder(matrix, scaling, (row) => `row ${row}`);
    t.deepEqual([...encode(rows)], Array.from(rows, (row) => [...encode(Int32Array.of(row))]).flat());
    cells[1234 * width] = 3e38;
    t.throws(() => encode(rows), { message: /^row 1234 holds .* beyond float32's range/ });
  }
});
