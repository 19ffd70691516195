import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { commandOptions } from '../../dist/options/train-options.js';
import { assertRefused, command, commandJson, readJson, scratch } from '../support/command.js';
import { addon } from '../support/engines.js';

const RING = '0,0.7,0,0,0.3\n0.4,0,0.6,0,0\n0,0.2,0,0.8,0\n0,0,0.5,0,0.5\n0.9,0,0,0.1,0\n';

test("the simulator's command line ends within 2% of the least-squares loss", async (t) => {
  const cwd = scratch(t, { 'ring.csv': RING });
  const words =
    '-n 5 -loc 10 -ext 100 -n-ext-ave 2 -bs 12 -lr 1e-2 -mom 0 -tr par -P-path ring.csv -rs 5 --test-fraction 0 --seed 1 --json';
  const summary = await commandJson(t, cwd, words);
  t.like(summary, { backend: 'cpu', round: 100, trainRows: 442, samples: 60_000 });
  for (const loss of [summary.trainLoss, summary.baseline.trainLoss])
    t.true(loss > 2859.69 && loss < 1.02 * 2859.7, `loss ${loss}`);
  t.deepEqual(
    readdirSync(join(cwd, 'runs')).map((name) => join(cwd, 'runs', name)),
    [summary.output],
  );
  t.deepEqual(readJson(summary.output, 'summary.json'), summary);
  t.deepEqual(readdirSync(summary.output).sort(), [
    'checkpoint.previous.safetensors',
    'checkpoint.safetensors',
    'config.json',
    'contacts.csv',
    'metrics.jsonl',
    'model.safetensors',
    'nodes.json',
    'report.html',
    'summary.json',
  ]);
});

test('a run explains itself in plain lines, and ends with a table', async (t) => {
  const cwd = scratch(t);
  const { code, stdout, stderr } = await command(cwd, 'train -n 20 --no-output');
  t.is(code, 0);
  t.regex(stderr, /2 of 20 nodes average each round; see --groups/);
  t.regex(stderr, /^Seed +(\d+) \(--seed \1 repeats this run\)$/m);
  t.regex(stderr, /^round 50\/100 {2}loss \d.* left$/m);
  t.false(stderr.includes('\r'));
  t.regex(
    stdout,
    /^After 100 rounds +train loss +test loss +contacts\naveraged model .*\nnode 0 [\s\S]*\nbaseline /,
  );
  t.deepEqual(readdirSync(cwd), []);
});

test('the auto rate, the compressor and the spectral gap are printed', async (t) => {
  const { stderr } = await command(scratch(t), '-n 8 --algorithm choco --hidden 4 --dry-run');
  t.regex(
    stderr,
    /mlp 10-4-1 with tanh[\s\S]*sgd at learning rate 0\.\d+ \(auto\)[\s\S]*spectral gap 0\.\d+, compressed by topk:0\.1/,
  );
});

test('-n 1 works', async (t) => {
  t.like(await commandJson(t, scratch(t), '-n 1 -bias n -tr seq --json'), {
    round: 100,
    bytesSent: 0,
    disagreement: 0,
    parameters: 10,
  });
});

test('a diverging run exits with 1, names the round and suggests a lower rate', async (t) => {
  const cwd = scratch(t);
  const { code, stdout, stderr } = await command(cwd, '-n 5 -lr 1 --seed 1 -o run --json');
  t.deepEqual([code, stdout], [1, '']);
  t.regex(
    stderr,
    /\nerror: Training diverged in round \d+: .*lower learning rate than 1, such as -lr 0\.1\.\n$/,
  );
  t.false(readdirSync(join(cwd, 'run')).includes('model.safetensors'));
});

test('a matrix that leaves nodes out of reach gets a warning that names them', async (t) => {
  const { code, stderr } = await command(
    scratch(t, { 'p.csv': '0,1,0\n1,0,0\n,,\n' }),
    '-n 3 -P-path p.csv --no-output',
  );
  t.is(code, 0);
  t.regex(stderr, /^warning: .*p\.csv leaves nodes out of reach.*\[node 2\]/);
});

for (const [words, message] of [
  ['--seed 1', /nodes is required/],
  ['-n 0', /nodes \(from -n\) must be a whole number from 1 to/],
  ['-n 5 -lr -1', /local\.learningRate \(from -lr\) must be a number above 0, or auto; got "-1"/],
  ['-n 5 -mom=1', /local\.momentum \(from -mom\) must be a number of at least 0 and below 1/],
  ['-n 5 -n-ext-ave 6', /sync\.participants \(from -n-ext-ave\) is 6, but the run has only 5 nodes/],
  ['-n 400', /nodes \(from -n\) is 400, but diabetes has only 354 training rows/],
  ['-n 4 -P-path ring.csv', /ring\.csv has 5 rows, but 4 nodes need a 4×4 matrix/],
  ['-n 5 -P-path bad.csv', /bad\.csv, row 2, column 3: "-0\.6" is negative/],
  ['-n 5 --matrix ring.csv --topology star', /both say who contacts whom/],
  ['-n 5 --data none.csv', /none\.csv.*no such file/],
  ['-n 5 --init ring.csv', /not a whole safetensors file/],
  ['-n 5 --rouns 3', /unknown option '--rouns' \(Did you mean --rounds\?\)/],
  ['-n 5 -n-ext-av 2', /Unknown flag -n-ext-av\. Did you mean "-n-ext-ave"/],
  ['-n 5 -loc', /-loc needs a value/],
  ['trian', /Unknown command "trian"\. Did you mean "train"/],
]) {
  test(`exits with 2 and leaves nothing: ${words}`, async (t) => {
    const cwd = scratch(t, { 'ring.csv': RING, 'bad.csv': RING.replace('0.6', '-0.6') });
    await assertRefused(t, cwd, words, message);
    t.is(readdirSync(cwd).length, 2);
  });
}

test('every numeric option refuses a value out of range, by name', (t) => {
  const numeric = [...commandOptions.options].filter(([, { type }]) =>
    /^a (whole )?number/.test(type.expects),
  );
  t.true(numeric.length > 30);
  for (const [key] of numeric) {
    for (const value of [-1, Number.NaN, Infinity, 'many']) {
      t.throws(() => commandOptions.resolve({ [key]: value }), {
        code: 'INVALID_OPTION',
        message: new RegExp(`^${key} \\(from code\\) must be`),
      });
    }
  }
});

test('info lists the backends, and LOCALSGD_ISA forces an instruction set', async (t) => {
  const cwd = scratch(t);
  const slowest = addon.instructionSets.at(-1);
  t.like(await commandJson(t, cwd, 'info --json', { LOCALSGD_ISA: slowest }), {
    backends: ['cpu', 'js'],
    instructionSet: slowest,
  });
  await assertRefused(t, cwd, '-n 2', /LOCALSGD_ISA must be .*; got "mmx"/, { LOCALSGD_ISA: 'mmx' });
});

test('without the addon, auto warns once and uses js, and cpu fails', async (t) => {
  const cwd = scratch(t, { 'broken/build/Release/localsgd.node': 'not a library' });
  for (const env of [{ LOCALSGD_PREBUILD: cwd }, { LOCALSGD_PREBUILD: join(cwd, 'broken') }]) {
    const auto = await command(cwd, '-n 2 --json', env);
    t.is(JSON.parse(auto.stdout).backend, 'js');
    t.is(
      auto.stderr.match(/^warning: The native engine did not load: .+ To build it, .+ slower js backend\.$/gm)
        .length,
      1,
    );
    t.like(await command(cwd, '-n 2 --backend cpu', env), { code: 1, stdout: '' });
  }
  const info = await commandJson(t, cwd, 'info --json', { LOCALSGD_PREBUILD: cwd });
  t.deepEqual(info.backends, ['js']);
  t.regex(info.unavailable.cpu, /has not been built/);
});

test('the profiler prints a table of phases, and can end the run', async (t) => {
  const cwd = scratch(t);
  const settings = 'batch_range=[10,20];profile_path=t.json;sorted_key=total;exit_on_finished=true';
  const { stdout, stderr } = await command(cwd, ['-n', '5', '--profiler-options', settings, '--json']);
  t.is(JSON.parse(stdout).round, 20);
  t.regex(stderr, /^phase +calls +total[\s\S]*^local steps +10 /m);
  t.true(readJson(cwd, 't.json').traceEvents.length > 30);
});
