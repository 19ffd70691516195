import { gzipSync } from 'node:zlib';
import test from 'ava';
import { readTable } from 'localsgd/data';
import { file, load, refuses } from './support.js';

const HEAD = `% Made-up boats
@RELATION 'harbour log'

@ATTRIBUTE 'hull length' REAL % in metres
@attribute masts\t{1, 2,3}
@Attribute "wood" {'red oak', 'pine, dry', NA, '?', 'o\\'k'}
@attribute built date yyyyMMdd
@attribute class {fast,slow}

@data
`;
const ROWS = `9.5,1,'red oak',20200101,fast
% sunk
?, 2 ,"pine, dry",20200102,slow % slow indeed
0,3,NA,?,fast
4,1,'?',20200104,slow
5.5,?,'o\\'k',20200105,slow
`;

test('names, declared types, quotes, missing values and comments are read as Weka reads them', async (t) => {
  const { x, y, preprocessing, warnings } = await load(file(t, HEAD + ROWS, 'boats.arff'));
  const { columns, features } = preprocessing.table;
  t.deepEqual(columns, ['hull length', 'masts', 'wood', 'built', 'class']);
  t.deepEqual(
    features.map(({ categories }) => categories),
    [undefined, [1, 2, 3], ['?', 'NA', "o'k", 'pine, dry', 'red oak']],
  );
  t.deepEqual(
    [x[1], y],
    [
      [4.75, 0, 1, 0, 0, 0, 0, 1, 0],
      ['fast', 'slow', 'fast', 'slow', 'slow'],
    ],
  );
  t.regex(warnings.join('\n'), /"built".*dates.*\nFilled in 2 missing values/);
});

test('the format is found from the contents, and joins other tables', async (t) => {
  const clean = [...(await readTable(file(t, HEAD + ROWS, 'boats.arff')))];
  const saved = gzipSync(Buffer.from(`\ufeff${HEAD}${ROWS}`.replaceAll('\n', '\r\n'), 'utf16le'));
  t.deepEqual([...(await readTable(file(t, saved, 'boats.csv')))], clean);
  const test = file(t, 'class,wood,masts,hull length\nslow,red oak,2,1\n');
  t.deepEqual((await load(file(t, HEAD + ROWS), { test })).x[5], [1, 0, 1, 0, 0, 0, 0, 0, 1]);
});

test('a sparse row leaves out zeros and first values, and a weight is named', async (t) => {
  const rows = "{2 'pine, dry', 4 slow}\n{0 2.5,1 3}, {2}\n{}\n1\t2\tNA\t?\tslow\n";
  const warnings = [];
  const table = await readTable(file(t, HEAD + rows), { onWarning: (warning) => warnings.push(warning) });
  t.deepEqual([...table].map(Object.values), [
    [0, 1, 'pine, dry', null, 'slow'],
    [2.5, 3, 'red oak', null, 'fast'],
    [0, 1, 'red oak', null, 'fast'],
    [1, 2, 'NA', null, 'slow'],
  ]);
  t.regex(warnings.join(), /weights, which are not used/);
});

test("the target's declared type decides the task", async (t) => {
  const read = (type) => {
    const rows = Array.from({ length: 8 }, (_, row) => `${row / 3},${row % 2 ? 0.5 : 2}`).join('\n');
    return load(
      file(
        t,
        `@relation r\n@attribute a real\n@attribute y ${type}\n@data\n${type === 'real' ? rows.replaceAll('0.5', '1') : rows}`,
      ),
    );
  };
  t.deepEqual((await read('{0.5,2}')).preprocessing.classes, [0.5, 2]);
  const { preprocessing, warnings } = await read('real');
  t.is(preprocessing.classes, undefined);
  t.regex(warnings.join(), /--task classification/);
});

for (const [text, message] of [
  [
    `${HEAD}1,4,NA,?,fast`,
    /line 11: "4" is not declared for the attribute "masts", which may be "1", "2" or "3"/,
  ],
  [`${HEAD}1,1,NA,fast`, /line 11: the row has 4 values for 5 attributes/],
  [`${HEAD}1,1,'red oak,?,fast`, /line 11: the quote .* is never closed/],
  [`${HEAD}{5 1}`, /line 11: "5 1" must be an index below 5/],
  [`${HEAD}{0 1, 0 2}`, /line 11: the index 0 is given twice/],
  [HEAD.replace('REAL', 'relational'), /line 4: the attribute "hull length" has the type "relational"/],
  [HEAD.replace('@data', '@outputs wood\n@data'), /line 10: "@outputs wood" is none of/],
  [HEAD.replace('@data', ''), /has no @data line/],
  [HEAD.replace('{fast,slow}', '{1.1,1.10}'), /declares "1.1" and "1.10" .* one number/],
  [HEAD, /no rows/],
]) {
  test(`an ARFF file is refused: ${message.source}`, (t) => refuses(t, load(file(t, text)), message));
}
