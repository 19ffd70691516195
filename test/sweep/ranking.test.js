// Tables and comparisons say what really differed, and name a winner only where there is one.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { contentOf, succeed } from '../report/support.js';
import { command, commandJson, readJson, root, scratch } from '../support/command.js';

const DIGITS = '--data digits -n 10 --rounds 4';

/** What the sweep prints, its sweep.json and its page. */
async function sweep(t, words, cwd = scratch(t)) {
  const { stdout } = await succeed(t, cwd, `sweep ${words} -o sweep`);
  const [result, page] = [readJson(cwd, 'sweep/sweep.json'), contentOf(cwd, 'sweep/report.html')];
  return { stdout, result, page, cwd, rows: result.combinations };
}

function assertNoWinner(t, { stdout, page }, pattern) {
  t.regex(page.outcome, pattern);
  t.true(stdout.includes(page.outcome));
  t.notRegex(stdout, /best/);
  t.deepEqual(
    page.figures.map(({ name }) => name),
    ['runs finished'],
  );
}

test('an algorithm that an option has changed does not go by its plain name', async (t) => {
  const options = '--opts local.proximal 0.1 server.learningRate 0.5';
  const { stdout, page, cwd } = await sweep(t, `${DIGITS} --grid algorithm fedavg dpsgd ${options}`);
  const labels = ['dpsgd (local.proximal=0.1)', 'fedavg (local.proximal=0.1, server.learningRate=0.5)'];
  t.deepEqual(page.traces.map(({ label }) => label).sort(), labels);
  for (const label of labels) t.true(stdout.includes(`  ${label}  `));
  t.true(readFileSync(join(cwd, 'sweep/sweep.csv'), 'utf8').includes(labels[1]));
  t.true(contentOf(cwd, 'sweep/algorithm=fedavg/seed-1/report.html').title.startsWith(labels[1]));
});

test("a sweep and a comparison show each algorithm's own defaults, and what auto came to", async (t) => {
  const { stdout, cwd } = await sweep(t, `${DIGITS} --grid algorithm fedavg diloco distfedpaq`);
  const runs = ['fedavg', 'diloco', 'distfedpaq'].map((name) => `sweep/algorithm=${name}/seed-1`);
  const rate = readJson(cwd, runs[0], 'config.json').resolved.local.learningRate;
  await succeed(t, cwd, ['report', ...runs]);
  const { rows, notes = [] } = contentOf(cwd, 'comparison.html').ranking;
  for (const text of [stdout, [...rows.map((row) => row.join('  ')), ...notes].join('\n')]) {
    t.regex(text, new RegExp(`fedavg +${rate} \\(auto\\) +32 `));
    t.regex(text, /distfedpaq +0\.001 +1 /);
    t.regex(text, /^diloco: local\.optimizer=adamw.*server\.learningRate=0\.7/m);
  }
});

test('there is no winner when all missed the goal', async (t) => {
  assertNoWinner(
    t,
    await sweep(t, `${DIGITS} --grid algorithm fedavg choco --stop-at 0.9999`),
    /^No run reached/,
  );
});

test('rows that tie share their rank, and none is the winner', async (t) => {
  const swept = await sweep(t, '-n 3 --rounds 0 --grid local.steps 1 2');
  assertNoWinner(t, swept, /steps=1 and steps=2 tie at/);
  t.deepEqual(
    swept.rows.map(({ rank }) => rank),
    [1, 1],
  );
  const { stdout } = await succeed(
    t,
    swept.cwd,
    'report sweep/local.steps=1/seed-1 sweep/local.steps=2/seed-1',
  );
  t.regex(stdout, /tie at/);
});

test('runs on unlike data or tasks are ranked apart, and there is no winner', async (t) => {
  for (const grid of ['data.train digits diabetes', 'data.target bmi progression']) {
    const swept = await sweep(t, `-n 3 --rounds 2 --grid ${grid} --grid local.steps 1 2`);
    assertNoWinner(t, swept, /different data or tasks/);
    t.deepEqual(
      swept.rows.map(({ group, rank }) => `${group}.${rank}`),
      ['1.1', '1.2', '2.1', '2.2'],
    );
  }
});

test('a comparison knows data by its contents, and not by its name', async (t) => {
  const text = readFileSync(join(root, 'data/diabetes.csv'), 'utf8');
  const cwd = scratch(t, { 'rows.csv': text, 'copy.csv': text });
  const words = '-n 3 --rounds 2 --seed 1 --data';
  await succeed(t, cwd, `${words} rows.csv -o a`);
  await succeed(t, cwd, `${words} copy.csv -n 4 -o b`);
  writeFileSync(join(cwd, 'rows.csv'), text.replace(/\d$/gm, '0'));
  await succeed(t, cwd, `${words} rows.csv -loc 2 -o c`);
  t.regex((await succeed(t, cwd, 'report a b')).stdout, /the best test loss/);
  t.regex((await succeed(t, cwd, 'report a c')).stdout, /different data/);
});

test('a loss that blew up is never the best', async (t) => {
  const words = 'sweep -n 4 --algorithm fedavg --rounds 5 --grid local.learningRate 0.3 0.31 --no-output';
  const { code, stdout } = await command(scratch(t), words);
  t.is(code, 1);
  t.regex(stdout, /None of the sweep's 2 runs finished/);
});

test("a second sweep into a folder keeps the first one's rows and seeds", async (t) => {
  const first = await sweep(t, `${DIGITS} --grid algorithm fedavg dpsgd --seeds 2`);
  const { rows, page, cwd } = await sweep(t, `${DIGITS} --grid algorithm dpsgd choco --seeds 1`, first.cwd);
  const named = (list, name) => list.find(({ options }) => options.algorithm === name);
  t.deepEqual(
    ['fedavg', 'dpsgd', 'choco'].map((name) => named(rows, name)?.finished),
    [2, 2, 1],
  );
  for (const name of ['fedavg', 'dpsgd'])
    t.deepEqual(named(rows, name).testLoss, named(first.rows, name).testLoss);
  t.deepEqual([page.traces.length, page.commands.length], [3, 2]);
  t.regex(readFileSync(join(cwd, 'sweep/sweep.csv'), 'utf8'), /^\d,fedavg,/m);
});

test('seeds that an earlier sweep ran with other options get a row of their own', async (t) => {
  const { cwd } = await sweep(t, '-n 3 --rounds 2 --seeds 3');
  for (const _ of ['second', 'third']) {
    const { rows, stdout, page } = await sweep(t, '-n 3 --rounds 4 --seeds 1', cwd);
    t.deepEqual(
      rows.map(({ finished, round }) => [finished, round.mean]),
      [
        [1, 4],
        [2, 2],
      ],
    );
    t.regex(stdout, /^rank +rounds .*\n1 +4 .*\n2 +2 /);
    await succeed(t, cwd, 'report sweep -o again.html');
    t.deepEqual([contentOf(cwd, 'again.html'), page.traces[1].label], [page, 'rounds=2']);
  }
});

test("by the nodes' accuracy, a server's nodes count with its model", async (t) => {
  const words = `${DIGITS} --partition dirichlet:0.1 --grid algorithm distfedpaq fedavg --rank-by nodeTestAccuracy`;
  const { rows } = await sweep(t, words);
  t.like(rows[0], { options: { algorithm: 'fedavg' }, nodeTestAccuracy: rows[0].testAccuracy });
  t.true(rows[0].nodeTestAccuracy.mean > rows[1].nodeTestAccuracy.mean);
});

test("the nodes' mean says when it is of a sample", async (t) => {
  const { stdout, cwd } = await sweep(t, '--data digits --rounds 1 --grid nodes 8 20');
  t.deepEqual(stdout.match(/\(\d+ of \d+ nodes\)/g)?.[0], '(8 of 20 nodes)');
  const detailOf = (nodes) => contentOf(cwd, `sweep/nodes=${nodes}/seed-1/report.html`).figures[0].detail;
  t.regex(detailOf(20), /^nodes' mean \(8 of 20\) \d/);
  t.regex(detailOf(8), /^nodes' mean \d/);
});

test("beside peers, a server is ranked and drawn by all bytes, its broadcasts' too", async (t) => {
  const { result, rows, page } = await sweep(
    t,
    '--data digits -n 10 --stop-at 0.9 --grid algorithm fedpaq choco',
  );
  t.deepEqual(
    [result.rankedBy, ...rows.map(({ options }) => options.algorithm)],
    ['bytesTotal', 'choco', 'fedpaq'],
  );
  t.true(rows[0].bytesSent.mean > rows[1].bytesSent.mean);
  t.true(page.traces.every(({ curves }) => curves.bytesTotal && !curves.bytesSent));
});

test("the table has its runs' warnings, also those from reading the data", async (t) => {
  const rows = Array.from({ length: 40 }, (_, row) => `${row},${row === 3 ? '' : row + 0.5}\n`);
  const cwd = scratch(t, { 'rows.csv': `x,y\n${rows.join('')}` });
  const alone = await commandJson(t, cwd, '--data rows.csv -n 2 --seed 1 --no-output --json');
  t.is(alone.warnings?.length, 1);
  const { stdout, page, rows: combinations } = await sweep(t, '--data rows.csv -n 2 --seeds 2', cwd);
  t.deepEqual([combinations[0].warnings, page.warnings], [alone.warnings, alone.warnings]);
  t.true(stdout.includes(alone.warnings[0]));
  t.true(
    readFileSync(join(cwd, 'sweep/sweep.csv'), 'utf8').includes(alone.warnings[0].replaceAll('"', '""')),
  );
});
