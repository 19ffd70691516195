// Files that can be read in two ways. The warning names the cause and the flag.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import { command, commandJson, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { csv, file, load, noise, refuses } from './support.js';

const OPTIONS = { nodes: 3, seed: 1, algorithm: 'fedavg' };
const warningsOf = async (t, text, ...rest) => (await load(file(t, text), ...rest)).warnings.join('\n');
const graded = (labelOf) =>
  csv('a,grade', 40, (row) => [(row % 2) * 3 + noise(row), labelOf(row) ?? ['small', 'large'][row % 2]]);

test('two labels that nearly match are named, and codes that differ on purpose are not', async (t) => {
  for (const slip of ['large.', 'Large', 'ｌａｒｇｅ', 'lagre', 'larg', "'large'"]) {
    const warnings = await warningsOf(
      t,
      graded((row) => (row === 7 ? slip : undefined)),
    );
    t.true(warnings.includes(slip) && warnings.includes('--label-map'), slip);
  }
  for (const classes of [
    ['A', 'A+', 'A-'],
    ['<=50K', '>50K'],
    ['class_1', 'class_2'],
    ['typeA', 'typeB'],
    ['male', 'female'],
    ['right', 'light'],
    [1.5, 15],
  ])
    t.is(
      await warningsOf(
        t,
        graded((row) => classes[row % classes.length]),
        { task: 'classification' },
      ),
      '',
    );
});

test('a far value that recurs is named, and --missing-values makes it a missing value', async (t) => {
  const table = (code) =>
    csv('a,b,level', 40, (row) => [
      row % 10 === 0 ? code : 20 + noise(row),
      noise(-row),
      row % 8 === 1 ? code : noise(row) + 5,
    ]);
  for (const code of [-200, 9999, 999.9])
    t.regex(await warningsOf(t, table(code)), new RegExp(`"a" and "level".*--missing-values ${code}\\.`));
  for (const [code, missingValues] of [
    ['-200.0', '-200'],
    ['not measured', 'x,Not Measured'],
  ]) {
    const { trainRows, warnings } = await load(file(t, table(code)), { missingValues });
    t.is(trainRows, 35);
    t.regex(warnings.join('\n'), /^Dropped 5 rows.*\nFilled in 4 missing values[^\n]*$/);
  }
  const amounts = csv('paid,flag,y', 40, (row) => [
    row % 3 ? 0 : 500 + noise(row),
    row % 5 ? 0 : 99,
    row % 2,
  ]);
  t.is(await warningsOf(t, amounts), '');
  await refuses(
    t,
    load({ x: [[1], [2]], y: [0, 1] }, { missingValues: '1' }),
    /missingValues.*is for a table/,
    'INVALID_OPTION',
  );
});

test('a model keeps its --missing-values, and evaluate can add more', async (t) => {
  const table = (code) => csv('a,y', 40, (row) => [row % 10 === 0 ? code : noise(row), 3 * noise(row)]);
  const cwd = scratch(t, { 'a.csv': table(-200), 'b.csv': table(-9) });
  const { trainLoss } = await commandJson(
    t,
    cwd,
    '-n 2 --data a.csv --missing-values -200 --test-fraction 0 -o run --json',
  );
  await commandJson(t, cwd, '-n 2 --data b.csv --missing-values -9 -o other --json');
  t.is((await command(cwd, 'average run other --output both')).code, 0);
  const both = await loadModel(join(cwd, 'both'));
  t.is(new Set(both.predict([[-200], [-9], [null]])).size, 1);
  // An earlier release would take the code for a number.
  t.regex(readFileSync(join(cwd, 'both'), 'latin1'), /"localsgd.version":"2"/);
  for (const words of ['a.csv', 'b.csv --missing-values -9'])
    assertClose(t, (await commandJson(t, cwd, `evaluate run ${words} --json`)).loss, trainLoss, 1e-5);
});

test("a feature with a target's name is named, unless the target was chosen or has such a name too", async (t) => {
  const table = (header) => csv(header, 20, (row) => [row % 2, noise(row), noise(-row - 1)]);
  t.regex(await warningsOf(t, table('Label,a,b')), /column called "Label".*last column, "b".*--target/);
  t.is(await warningsOf(t, table('y,a,b'), { target: 'b' }), '');
  t.is(await warningsOf(t, table('class,a,target')), '');
  t.is(await warningsOf(t, table('y,x,z')), '');
});

test('a model that does no better than always giving one answer says so', async (t) => {
  const run = async (rowOf, testFraction) =>
    (
      await train({ ...OPTIONS, data: { train: file(t, csv('a,sick', 100, rowOf)), testFraction } })
    ).summary.warnings.join();
  const rare = (row) => [noise(row), row % 10 === 0 ? 'yes' : 'no'];
  t.regex(await run(rare, 0), /Always answering "no" does as well.*90(\.0+)?% of the training rows/);
  t.regex(await run(rare, 0.3), /Always answering "no" does as well.*of the test rows/);
  t.is(await run((row) => [row % 10 === 0 ? 5 : noise(row), rare(row)[1]], 0), '');
});

test('nodes of one row are counted, unless all were meant to be that small', async (t) => {
  const path = file(
    t,
    graded(() => undefined),
  );
  const { shardSizes, warnings } = await load(path, { partition: 'dirichlet:0.05' }, { nodes: 20 });
  t.regex(
    warnings.join(),
    new RegExp(
      `dirichlet:0.05, ${shardSizes.filter((size) => size === 1).length} of 20 nodes have only one row`,
    ),
  );
  t.deepEqual((await load(path, { partition: 'iid' }, { nodes: 30 })).warnings, []);
});

test('test rows of an unseen label count as wrong, and are left out of the loss', async (t) => {
  const all = graded((row) => (row % 10 === 0 ? 'other' : undefined));
  const cwd = scratch(t, {
    'train.csv': graded(() => undefined),
    'all.csv': all,
    'seen.csv': all.replace(/.*other\n/g, ''),
  });
  const run = (name) =>
    commandJson(t, cwd, `-n 3 --seed 1 --data train.csv --test-data ${name}.csv -o ${name} --json`);
  const [seen, summary] = [await run('seen'), await run('all')];
  t.like(summary, { testRows: 40, testLoss: seen.testLoss, testAccuracy: 0.9 });
  assertClose(t, summary.nodeTestAccuracy, 0.9 * seen.nodeTestAccuracy, 1e-12);
  t.regex(summary.warnings.join(), /4 rows of .*all.csv have a label that training never saw \("other"\)/);
  const scores = await commandJson(t, cwd, 'evaluate all all.csv --json');
  t.like(scores, { rows: 40, accuracy: 0.9 });
  assertClose(t, scores.loss, seen.testLoss, 1e-5);
  t.is(
    (
      await commandJson(
        t,
        cwd,
        '-n 3 --data train.csv --test-data all.csv --stop-at 0.95 --rounds 20 --no-output --json',
      )
    ).round,
    20,
  );
});

test('an unseen label is an error if it nearly matches a known one, or if most rows have one', async (t) => {
  const tested = (labelOf) =>
    load(
      file(
        t,
        graded(() => undefined),
      ),
      { test: file(t, graded(labelOf)) },
    );
  for (const slip of ['small.', 'SMALL', 'smal'])
    await refuses(
      t,
      tested((row) => (row === 4 ? slip : undefined)),
      new RegExp(`line 6.*--label-map "${slip}=small"`),
    );
  await refuses(
    t,
    tested((row) => (row > 15 ? 'other' : undefined)),
    /line 18 has the label "other"/,
  );
});
