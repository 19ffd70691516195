import { gzipSync } from 'node:zlib';
import test from 'ava';
import fc from 'fast-check';
import { readTable } from 'localsgd/data';
import { decimalAt } from '../../dist/data/rows/decimals.js';
import { parseDecimal } from '../../dist/support/numbers.js';
import { file, load, refuses } from './support.js';

const CLEAN = 'mass,town,kind\n1.5,Zürich,a\n-2.25,Oslo,b\n1234.5,Oslo,a\n4,Zürich,b\n';
const X = [
  [1.5, 0, 1],
  [-2.25, 1, 0],
  [1234.5, 1, 0],
  [4, 0, 1],
];
const Y = ['a', 'b', 'a', 'b'];
const eachLine = (change) => CLEAN.trimEnd().split('\n').map(change).join('\n');
const semicolons = CLEAN.replaceAll(',', ';').replaceAll('.', ',');

const SAVED_AS = {
  'plain UTF-8': CLEAN,
  'a byte order mark': `\ufeff${CLEAN}`,
  'UTF-16LE': Buffer.from(`\ufeff${CLEAN}`, 'utf16le'),
  'UTF-16BE': Buffer.from(`\ufeff${CLEAN}`, 'utf16le').swap16(),
  'Windows-1252': Buffer.from(CLEAN, 'latin1'),
  'decomposed accents in one row': CLEAN.replace('ü', 'u\u0308'),
  CRLF: CLEAN.replaceAll('\n', '\r\n'),
  'CR alone': CLEAN.replaceAll('\n', '\r'),
  gzip: gzipSync(CLEAN),
  tabs: CLEAN.replaceAll(',', '\t'),
  'runs of spaces': eachLine((line) => ` ${line.replaceAll(',', '   ')} `),
  'semicolons and decimal commas': semicolons,
  "Excel's sep= line": `sep=;\n${semicolons}`,
  'thousands grouped by points': semicolons.replace('1234', '1.234'),
  'thousands grouped by commas': CLEAN.replace('1234.5', '"1,234.5"'),
  'currency, percent and a true minus': CLEAN.replace('1.5', '$1.50')
    .replace('\n4', '\n400%')
    .replace('-', '\u2212'),
  quotes: CLEAN.replace(/[^,\n]+/g, '"$&"'),
  'padding around quotes': CLEAN.replace(/[^,\n]+/g, ' "$&" '),
  'a title': `Survey of towns,,\nMade in May,,\n,,\n${CLEAN}`,
  comments: `# made by, a script, today\n# twice\n${CLEAN}# the end\n`,
  'no header': CLEAN.slice(CLEAN.indexOf('\n') + 1),
  'the header twice': CLEAN.replace('1234', 'mass,town,kind\n1234'),
  'blank rows': `\n${eachLine((line) => `${line}\n\n,,`)}`,
  'trailing delimiters': eachLine((line) => `${line},,`),
  'an unnamed index': eachLine((line, row) => `${row ? row - 1 : ''},${line}`),
  "R's row names": eachLine((line, row) => (row ? `"${row}",${line}` : line)),
};
for (const [form, contents] of Object.entries(SAVED_AS)) {
  test(`a table with ${form} gives the same rows`, async (t) => {
    const { x, y, preprocessing } = await load(file(t, contents));
    t.deepEqual({ x, y }, { x: X, y: Y });
    t.deepEqual(preprocessing.table.features[1].categories, ['Oslo', 'Zürich']);
  });
}

const REFUSED = {
  'a stray word': ['a,y\n1,1\n2,2\nfive,3\n', /line 4, column "a": "five" is not a number/],
  'a word in most rows of a numeric column': [
    'a,y\n1,1\n2,2\n-,3\n-,4\n-,5\n',
    /line 4, column "a": "-" is not/,
  ],
  'a stray word among the targets': [
    'a,y\n1,0\n2,1\n3,l\n',
    /line 4, column "y": "l" is not a number.*--task/,
  ],
  'a number beyond float32': ['a,y\n1,1\n2,1\n1e39,2\n', /line 4.*"1e39" is beyond float32/],
  'a comma that could mean two things': ['a,y\n"1,234",1\n2,2\n', /line 2.*could group thousands/],
  'both decimal marks': ['a;y\n1,5;1\n2.5;2\n', /line 3.*"2.5", but line 2.*"1,5"/],
  'a short row': ['a,b,y\n1,2,3\n1,2\n4,5,6\n', /line 3 has 2 cells, but the table has 3/],
  'a long row after a quoted line break': ['a,y\n1,"x\ny"\n1,2,3\n1,z\n', /line 4 has 3 cells/],
  'an open quote': ['a,y\n1,x\n2,"y\n3,z\n', /line 3: a quoted cell is not closed/],
  'only a header': ['a,y\n', /header but no rows/],
  nothing: ['', /is empty/],
  'one class': ['a,y\n1,x\n2,x\n', /"x" in every row/],
  'binary contents': [Buffer.from([1, 2, 0, 4]), /not a text file/],
  'a cut gzip stream': [gzipSync(CLEAN).subarray(0, 40), /not a whole gzip file/],
  'labels too long for a double': [
    'a,y\n1,9.0071992547409921e16\n2,9.0071992547409922e16\n3,1\n',
    /too long to tell apart/,
  ],
};
for (const [fault, [contents, message]] of Object.entries(REFUSED)) {
  test(`a table with ${fault} is refused by name`, (t) => refuses(t, load(file(t, contents)), message));
}

test('between semicolons, a mark that could group thousands is read as a decimal one, with a warning', async (t) => {
  for (const cell of ['1.250', '1,250']) {
    const { x, warnings } = await load(file(t, `a;y\n${cell};1\n300;2\n`));
    t.deepEqual(x, [[1.25], [300]]);
    t.regex(warnings[0], /such as "1.250", which are read as decimals/);
  }
  await refuses(
    t,
    load(file(t, 'v\ta\ty\n0.5\t1,250\t1\n0.5\t3\t2\n'), { ignore: 'v' }),
    /could group thousands/,
  );
});

test('one column keeps its spaces, and a no-break space is a space', async (t) => {
  const rows = await readTable(file(t, 'town\nNew York\nOslo\nNew\u00a0York\n'));
  t.deepEqual(
    [...rows].map(({ town }) => town),
    ['New York', 'Oslo', 'New York'],
  );
});

test('a row of sums, and dates as day numbers, get warnings', async (t) => {
  const { warnings } = await load(file(t, 'date,c,y\n45362,u,1.5\n45363,u,2\n90725,Total,3.5\n'));
  t.regex(warnings.join(), /last row .* says "Total".*"date" .* dates as numbers/);
});

test('a row of sums is noticed in a column that is left out, in a file of any length', async (t) => {
  for (const rows of [3, 9, 10, 300, 200_000]) {
    const text = `name,x,y\n${'a,1.5,2.5\nb,2.5,1.5\n'.repeat(rows)}Total,9.5,9.5\n`;
    t.regex((await load(file(t, text), { ignore: 'name' })).warnings.join(), /last row .* says "Total"/);
  }
});

test('a table of words with no header loses no row', async (t) => {
  const { y, warnings } = await load(file(t, 'x,s,p\nx,f,e\nb,s,e\nb,f,p\n'));
  t.deepEqual(y, ['p', 'e', 'e', 'p']);
  t.regex(warnings[0], /taken as data/);
});

test('the encoding, delimiter, header and rows to skip can be given', async (t) => {
  const path = file(t, Buffer.from('a "b\n1:2\n7:\xe0\n8:\xe1\n', 'latin1'));
  const { x, y } = await load(path, { encoding: 'windows-1251', delimiter: ':', header: true, skipRows: 1 });
  t.deepEqual({ x, y }, { x: [[7], [8]], y: ['а', 'б'] });
});

test('rows, characters and line breaks are whole wherever a chunk ends', async (t) => {
  const rows = Array.from({ length: 9000 }, (_, i) => ({
    n: i + 0.5,
    text: `é€"${i}",\n${'x'.repeat(i % 23)}|`,
  }));
  const lines = rows.map(({ n, text }) => `${n},"${text.replaceAll('"', '""')}"\n`);
  const text = `n,text\n${lines.join('')}`.replaceAll('\n', '\r\n');
  for (const contents of [text, Buffer.from(`\ufeff${text}`, 'utf16le'), gzipSync(text)])
    t.deepEqual([...(await readTable(file(t, contents)))], rows);
  await refuses(t, readTable(file(t, `${text}1,2,3`)), /line 18002 has 3 cells/);
});

test('Windows-1252 is noticed at any distance into a file', async (t) => {
  for (const padding of [65_528, 65_529, 65_530, 200_000]) {
    const contents = Buffer.from(`a,b\n1,${'x'.repeat(padding)}é!\n2,\x80\n`, 'latin1');
    const rows = [...(await readTable(file(t, contents)))];
    t.deepEqual(
      rows.map(({ b }) => b.slice(-3)),
      ['xé!', '€'],
    );
  }
});

test('a long numeric table is read as its quoted copy is, and its faults keep their lines', async (t) => {
  const lines = Array.from(
    { length: 30_000 },
    (_, i) => `${i / 8},${i % 7001 ? -i : 'NA'},word,${i}e-3${i % 9001 ? '' : '\n'}`,
  );
  const text = `a,b,c,y\n${lines.join('\n')}\n`;
  const [plain, quoted] = await Promise.all(
    [text, text.replaceAll('word', '"word"')].map((each) => load(file(t, each), { features: 'a,b' })),
  );
  t.deepEqual(plain.x[29_999], [3749.875, -29_999]);
  t.is(JSON.stringify([plain.x, plain.y]), JSON.stringify([quoted.x, quoted.y]));
  await refuses(
    t,
    load(file(t, `${text}1,oops,word,1\n`), { ignore: 'c' }),
    /line 30006, column "b": "oops"/,
  );
  await refuses(t, load(file(t, `${text}1,2,word`), { ignore: 'c' }), /line 30006 has 3 cells/);
});

test('the quick reading of decimals agrees with the plain one to the last bit', (t) => {
  const scraps = fc.string({ unit: fc.constantFrom(...'0123456789012345.-+eE x'), maxLength: 26 });
  const fixed = fc
    .tuple(fc.double({ min: -1e9, max: 1e9 }), fc.nat(25))
    .map(([value, digits]) => value.toFixed(digits));
  const long = fc
    .tuple(fc.bigInt(10n ** 14n, 10n ** 22n), fc.nat(15))
    .map(([digits, at]) => [...String(digits)].toSpliced(at, 0, '.').join(''));
  const halfway = fc
    .tuple(fc.bigInt(2n ** 52n, 2n ** 53n), fc.constantFrom('.5', '.50001', '.49999'))
    .map((parts) => parts.join(''));
  const agrees = (text) => Object.is(decimalAt(`7${text},7`, 1, text.length + 1), parseDecimal(text));
  t.notThrows(() =>
    fc.assert(fc.property(fc.oneof(scraps, fixed, long, halfway, fc.double().map(String)), agrees), {
      seed: 1,
      numRuns: 20_000,
    }),
  );
});
