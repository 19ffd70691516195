import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { readRun } from '../../dist/report/read/run.js';
import { assertRefused, readJson, root, scratch, start } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { contentOf, readMetrics, succeed } from './support.js';

const LARGEST_REPORT = 2e6;

function total(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

async function smallRun(t, options = {}) {
  const output = join(scratch(t), 'run');
  await train({ nodes: 3, rounds: 4, seed: 1, data: { train: 'diabetes' }, output, ...options });
  return output;
}

test('report writes again just what the run wrote, without the data', async (t) => {
  const cwd = scratch(t, { 'rows.csv': readFileSync(join(root, 'data/diabetes.csv')) });
  await succeed(t, cwd, '--data rows.csv -n 4 --rounds 5 -o run');
  rmSync(join(cwd, 'rows.csv'));
  await succeed(t, cwd, 'report run --output again.html');
  const page = readFileSync(join(cwd, 'again.html'), 'utf8');
  t.true(page === readFileSync(join(cwd, 'run/report.html'), 'utf8'));
  t.regex(page, /uPlot: The MIT License/);
});

test('the command in a report repeats the run through a shell, whatever the names', async (t) => {
  const name = `it's $(a) "b" ;.csv`;
  const rows = Array.from({ length: 20 }, (_, row) => `${row},${row % 7},${row % 2 ? 'yes' : 'no'}`);
  const cwd = scratch(t, { [name]: `x,-z \`z\`,y\n${rows.join('\n')}\n` });
  const flags =
    '-n 3 --rounds 3 --algorithm choco --no-standardize --label-map yes=1,no=0 --opts sync.rate 0.5';
  await succeed(t, cwd, [
    ...flags.split(' '),
    '--data',
    name,
    '--ignore=-z `z`',
    '--hidden',
    '[3,{"size":2}]',
    '-o',
    'a',
  ]);
  const { commands, options } = contentOf(cwd, 'a/report.html');
  const words = execFileSync('sh', ['-c', `printf '%s\\n' ${commands[0]}`], { encoding: 'utf8' });
  t.false(words.includes('--config'));
  await succeed(t, cwd, [...words.trimEnd().split('\n').slice(1), '-o', 'b']);
  t.deepEqual(readFileSync(join(cwd, 'b/model.safetensors')), readFileSync(join(cwd, 'a/model.safetensors')));
  t.deepEqual(
    options.rows.map(([key]) => key),
    'algorithm nodes rounds seed data.train data.ignore data.standardize data.labelMap model.hidden sync.rate'.split(
      ' ',
    ),
  );
});

test('a stopped run gets a report that says so, and finishing replaces it', async (t) => {
  const cwd = scratch(t);
  const words = '-n 3 --seed 1 --eval-every 1000 -o run --rounds';
  const { child, output, ended } = start(cwd, `${words} 1000000000`);
  child.stderr.on('data', () => /^round /m.test(output.stderr) && !child.killed && child.kill('SIGINT'));
  t.is((await ended).code, 130);
  const { round } = readJson(cwd, 'run/stopped.json');
  const { outcome, network } = contentOf(cwd, 'run/report.html');
  t.regex(outcome.replaceAll(',', ''), new RegExp(`was stopped after ${round} of 1000000000 rounds`));
  t.is(total(network.contacts.map(([, , count]) => count)), round);
  await succeed(t, cwd, `${words} ${round + 1}`);
  t.regex(contentOf(cwd, 'run/report.html').outcome, /^After /);
  t.false(existsSync(join(cwd, 'run/stopped.json')));
});

for (const name of readdirSync(join(root, 'test/fixtures/release-1'))) {
  test(`release 1, ${name}: a config and a checkpoint are enough for a report`, async (t) => {
    const cwd = scratch(t);
    await succeed(t, cwd, ['report', join(root, 'test/fixtures/release-1', name), '-o', 'old.html']);
    const { outcome, traces, network, notes } = contentOf(cwd, 'old.html');
    t.regex(outcome, /has not finished its 12 rounds; at round 4/);
    t.deepEqual(traces[0].curves.round.values, [0, 4]);
    t.is(network?.contacts.length > 0, name === 'gossip');
    t.regex(notes.at(-1), /no nodes\.json/);
  });
}

test('100,000 evaluations fit, as real points with their extremes', async (t) => {
  const folder = await smallRun(t);
  rmSync(join(folder, 'summary.json'));
  const lossAt = (round) => (round === 54_321 ? 77 : round === 87_654 ? 1e-9 : 1e-5 * (2 + Math.sin(round)));
  const lines = Array.from({ length: 100_001 }, (_, round) => {
    const scores = { trainLoss: lossAt(round), testLoss: lossAt(round + 1) };
    return JSON.stringify({ round, ...scores, samples: 3 * round, nodes: [{ node: 0, ...scores }] });
  });
  writeFileSync(join(folder, 'metrics.jsonl'), `${lines.join('\n')}\n`);
  await succeed(t, folder, 'report .');
  t.true(statSync(join(folder, 'report.html')).size < LARGEST_REPORT);
  const { traces, notes } = contentOf(folder, 'report.html');
  const { round, trainLoss } = traces[0].curves;
  t.deepEqual([round.values[0], round.values.at(-1)], [0, 100_000]);
  t.deepEqual(trainLoss.values, round.values.map(lossAt));
  t.deepEqual([Math.min(...trainLoss.low), Math.max(...trainLoss.high)], [1e-9, 77]);
  t.regex(notes.join(), /Summarized: [\d,]+ of 100,001 evaluations/);
});

test('100,000 nodes fit, with the extremes of their shards and every contact', async (t) => {
  const count = 150_000;
  const x = Float32Array.from({ length: count }, (_, row) => Math.sin(row));
  const data = {
    train: { x, columns: 1, y: Array.from(x, (value) => Number(value > 0)) },
    partition: 'sizes:1',
  };
  const folder = await smallRun(t, {
    nodes: 100_000,
    rounds: 2,
    data,
    local: { steps: 1 },
    sync: { groups: 5000 },
  });
  await succeed(t, folder, 'report .');
  t.true(statSync(join(folder, 'report.html')).size < LARGEST_REPORT);
  const { network, holdings, commands } = contentOf(folder, 'report.html');
  t.is(total(network.contacts.map(([, , times]) => times)), 10_000);
  for (const block of [0, 39])
    assertClose(
      t,
      [total(network.arcs.filter(([from]) => from === block).map(([, , chance]) => chance))],
      [1],
      1e-5,
    );
  t.true(holdings.shards.every(({ rows, counts }) => rows === total(counts)));
  t.deepEqual(commands, []);
});

test('the sample of shards has the smallest and the largest, and rare classes share a row', async (t) => {
  const sizeOf = (site) => ({ 3: 1, 7: 9 })[site] ?? 2;
  const rows = Array.from({ length: 1000 }, (_, site) =>
    `${site % 11},${site},c${site % 50}\n`.repeat(sizeOf(site)),
  );
  const train = join(scratch(t, { 'sites.csv': `x,site,y\n${rows.join('')}` }), 'sites.csv');
  const folder = await smallRun(t, { nodes: 1000, rounds: 0, data: { train, partition: 'column:site' } });
  const { shards, labels } = readJson(folder, 'nodes.json');
  t.deepEqual([shards.length, labels.length, labels[39]], [202, 40, '(11 rarer classes)']);
  for (const { node, rows, counts } of shards)
    t.deepEqual([rows, counts.at(labels.indexOf(`c${node % 50}`))], [sizeOf(node), sizeOf(node)]);
  t.deepEqual(
    shards.filter(({ rows }) => rows !== 2).map(({ node }) => node),
    [3, 7],
  );
});

test("of many scored nodes, some get curves, and their mean gets all nodes' extremes", async (t) => {
  const folder = await smallRun(t, { nodes: 100, eval: { nodes: 'all' } });
  const { curves } = await readRun(folder);
  const losses = readMetrics(folder).map(({ nodes }) => nodes.map(({ trainLoss }) => trainLoss));
  t.is(Object.keys(curves).filter((name) => name.startsWith('node ')).length, 32);
  t.like(curves['mean.trainLoss'], {
    low: losses.map((each) => Math.min(...each)),
    high: losses.map((each) => Math.max(...each)),
  });
});

test("a complete mesh's weights are the nodes' shares", async (t) => {
  const data = { train: 'diabetes', partition: 'sizes:1' };
  const folder = await smallRun(t, { algorithm: 'dpsgd', data, sync: { topology: 'complete' } });
  const { shards, graph } = readJson(folder, 'nodes.json');
  t.is(graph.arcs.length, 6);
  assertClose(
    t,
    graph.arcs.map(([, , weight]) => weight),
    graph.arcs.map(([, to]) => shards[to].rows / 442),
    1e-5,
  );
});

test('runs with equal options are told apart by their folders', async (t) => {
  const cwd = scratch(t);
  const folder = await smallRun(t);
  for (const copy of ['a/run', 'b/run']) cpSync(folder, join(cwd, copy), { recursive: true });
  await succeed(t, cwd, 'report a/run b/run/metrics.jsonl -o both.html');
  t.deepEqual(
    contentOf(cwd, 'both.html').traces.map(({ label }) => label),
    [join('a/run'), join('b/run')],
  );
});

const DAMAGE = [
  ['config.json', (text) => text.slice(0, 50), /config\.json is damaged: it is not JSON/],
  ['config.json', () => '{"nodes":3}', /config\.json is damaged: its resolved section lacks/],
  ['metrics.jsonl', (text) => text.replace('"round":2', '"round":2,,'), /metrics\.jsonl, line 3, is damaged/],
  [
    'metrics.jsonl',
    (text) => text.replace(/"trainLoss":[\d.]+/, '"trainLoss":"x"'),
    /line 1, .*trainLoss is not a number/,
  ],
  ['metrics.jsonl', (text) => text + text, /line 6, is damaged: round 0 follows round 4/],
  [
    'metrics.jsonl',
    (text) => text.replace(/.*\n$/, ''),
    /metrics end at round 3, and summary\.json does not/,
  ],
  ['metrics.jsonl', () => '', /holds no evaluation/],
  ['contacts.csv', (text) => `${text}7,0,1\n`, /contacts\.csv, line \d+, is damaged/],
  ['nodes.json', (text) => text.replace('"arcs":[', '"arcs":[null,'), /nodes\.json is damaged/],
  ['nodes.json', (text) => text.replace('"version":1', '"version":2'), /version 2.*Update localsgd/],
];

test('each kind of damage gets one error that names the file', async (t) => {
  const folder = await smallRun(t);
  for (const [file, damage, message] of DAMAGE) {
    const whole = readFileSync(join(folder, file), 'utf8');
    writeFileSync(join(folder, file), damage(whole));
    await t.throwsAsync(readRun(folder), { code: 'INVALID_DATA', message });
    writeFileSync(join(folder, file), whole);
  }
  await assertRefused(t, folder, 'report missing', /Cannot read .*missing: no such file/);
  await assertRefused(t, folder, 'report ..', /holds no run: it has no config\.json/);
  await assertRefused(t, folder, 'report . -o config.json', /one of a run's own files/);
});

test('files that an editor or a spreadsheet saved again read the same', async (t) => {
  const folder = await smallRun(t);
  const before = await readRun(folder);
  for (const file of ['config.json', 'metrics.jsonl', 'contacts.csv']) {
    const text = readFileSync(join(folder, file), 'utf8');
    const quoted = file.endsWith('.csv') ? text.replace(/\w+/g, '"$&"').replaceAll(',', ';') : text;
    writeFileSync(join(folder, file), `\ufeff${quoted.replaceAll('\n', '\r\n')}\r\n`);
  }
  t.deepEqual(await readRun(folder), before);
});

test('the half-written last line of a killed run is passed over', async (t) => {
  const folder = await smallRun(t);
  rmSync(join(folder, 'summary.json'));
  writeFileSync(
    join(folder, 'metrics.jsonl'),
    readFileSync(join(folder, 'metrics.jsonl'), 'utf8').slice(0, -20),
  );
  t.deepEqual((await readRun(folder)).curves.round.values, [0, 1, 2, 3]);
});
