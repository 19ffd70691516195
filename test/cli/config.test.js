import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { loadConfig } from 'localsgd/config';
import { assertRefused, command, commandJson, readJson, scratch } from '../support/command.js';

test('one key set in every layer: the highest wins and is named, as they are removed one by one', async (t) => {
  const ini = (value) => `[local]\nbatchSize = ${value}\n`;
  const cwd = scratch(t, {
    first: ini(2),
    second: ini(3),
    'c.yaml': 'local: {batchSize: 4}',
    'flags.conf': '-bs 6',
  });
  const [first, second] = [join(cwd, 'first'), join(cwd, 'second')];
  const layers = [
    { value: 32, source: 'default', words: ['--algorithm', 'fedavg'], alone: true },
    { value: 1, source: 'algorithm distfedpaq' },
    { value: 2, source: first, env: { LOCALSGDRC: '~/first' } },
    { value: 3, source: second, env: { LOCALSGDRC: `~/first${delimiter}second` } },
    { value: 4, source: join(cwd, 'c.yaml'), words: ['--config', 'c.yaml'] },
    { value: 5, source: 'LOCALSGD_FLAGS', env: { LOCALSGD_FLAGS: 'local.batchSize=5' } },
    { value: 6, source: `-bs in ${join(cwd, 'flags.conf')}`, words: ['--conf', 'flags.conf'] },
    { value: 7, source: '--batch-size', words: ['--batch-size', '7'] },
    { value: 8, source: '--opts', words: ['--opts', 'local.batchSize', '8'], isFirst: true },
  ];
  for (; layers.length > 0; layers.pop()) {
    const { value, source } = layers.at(-1);
    const present = layers.filter(({ alone }) => !alone || layers.length === 1);
    // --opts wins wherever it stands.
    const words = [
      ...present.filter(({ isFirst }) => isFirst),
      ...present.filter(({ isFirst }) => !isFirst),
    ].flatMap((layer) => layer.words ?? []);
    const { options } = await commandJson(
      t,
      cwd,
      ['config', '--json', ...words],
      Object.assign({}, ...present.map(({ env }) => env)),
    );
    t.like(options['local.batchSize'], { value, source });
  }
});

test('~/.localsgdrc is read by default, and an unknown key in it names the file', async (t) => {
  t.regex(
    (await command(scratch(t, { '.localsgdrc': '[global]\nnodes = 3' }), 'config')).stdout,
    /^nodes +3 +.*\.localsgdrc\n +How many nodes/m,
  );
  await assertRefused(
    t,
    scratch(t, { '.localsgdrc': '[local]\nstep = 3' }),
    '-n 2',
    /"local\.step" \(from .*\.localsgdrc\)\. The nearest known one is local\.steps/,
  );
});

const WORDS = [
  '-n',
  '3',
  '-ext',
  '5',
  '--matrix',
  'p.csv',
  '-bs',
  'full',
  '--hidden',
  '[3,{"size":2,"name":"no","act":null,"paramAttr":{"frozen":true}}]',
];

for (const format of ['json', 'yaml', 'toml']) {
  test(`a dumped ${format} config repeats its run bit for bit, with a drawn seed, from another folder`, async (t) => {
    const [cwd, elsewhere] = [scratch(t, { 'p.csv': '0,1,0\n0,0,1\n1,0,0' }), scratch(t)];
    const first = await commandJson(t, cwd, [...WORDS, '--dump-config', `c.${format}`, '-o', 'a', '--json'], {
      LOCALSGD_FLAGS: 'local.momentum=0.5',
    });
    const second = await commandJson(t, elsewhere, ['--config', join(cwd, `c.${format}`), '--json']);
    t.true(second.output.startsWith(elsewhere));
    for (const name of ['model.safetensors', 'metrics.jsonl', 'config.json']) {
      t.deepEqual(readFileSync(join(second.output, name)), readFileSync(join(first.output, name)), name);
    }
  });
}

test('config.json repeats a run across the command and the API', async (t) => {
  const cwd = scratch(t);
  const byApi = await train({ nodes: 3, rounds: 4, data: { train: 'digits' }, output: join(cwd, 'api') });
  t.like(await commandJson(t, cwd, '--config api/config.json --json'), {
    ...byApi.history.at(-1),
    baseline: undefined,
  });
  const byCommand = await commandJson(t, cwd, '-n 3 --algorithm scaffold -ext 4 -o cli --json');
  t.like(
    byCommand,
    (await train(await loadConfig({ file: join(cwd, 'cli/config.json'), env: {}, rcFiles: [] }))).history.at(
      -1,
    ),
  );
  t.like(readJson(cwd, 'cli/config.json'), {
    output: undefined,
    local: undefined,
    resolved: { model: { type: 'linear' }, sync: { participants: 3 } },
  });
});

test('the config of a run on arrays does not silently repeat on other data', async (t) => {
  const cwd = scratch(t);
  await train({
    nodes: 1,
    rounds: 1,
    data: { train: { x: [[1], [2]], y: [0.5, 1] } },
    output: join(cwd, 'api'),
  });
  await assertRefused(t, cwd, '--config api/config.json', /in memory/);
});

test('--dry-run checks all and writes nothing but the dump', async (t) => {
  const cwd = scratch(t);
  t.like(await commandJson(t, cwd, '-n 3 -o out --seed 4 --dump-config - --dry-run'), {
    nodes: 3,
    seed: 4,
    output: undefined,
  });
  await assertRefused(t, cwd, '-n 999 --dry-run', /training rows/);
  await assertRefused(t, cwd, '-n 3 --json --dump-config -', /both need standard output/);
  t.deepEqual(readdirSync(cwd), []);
});

test('config marks what the run would ignore, and warns of what it would refuse', async (t) => {
  const cwd = scratch(t, { '.localsgdrc': '[sync]\nprotocol = mesh\n[local]\nepochs = 1' });
  const { options } = await commandJson(t, cwd, 'config --algorithm fedavg -loc 3 --json');
  t.like(options, {
    'sync.protocol': { ignored: true },
    'local.epochs': { ignored: true },
    'local.steps': { ignored: undefined },
    'local.keepState': { value: false },
  });
  const { stdout, stderr } = await command(
    cwd,
    'config --algorithm fedavg --protocol gossip --hidden [{"size":3}]',
  );
  t.regex(stderr, /^warning: A run would be refused/);
  t.regex(stdout, /^model\.hidden +\[\{"size":3\}\]/m);
});

test('a list that is given again on the command line adds up', async (t) => {
  const rows = (count) =>
    `a,b,c,y\n${Array.from({ length: count }, (_, i) => `${2 * i},${i % 3},${i % 5},${i + 0.5}\n`).join('')}`;
  const files = { '1.csv': rows(10), '2.csv': rows(20), '3.csv': rows(4), '4.csv': rows(5) };
  const cwd = scratch(t, {
    ...files,
    'more.conf': '--data 2.csv\n',
    'base.toml': '[data]\nignore = ["c"]\n',
  });
  const words = '-n 2 --rounds 0 --no-output --json --data 1.csv';
  t.like(
    await commandJson(
      t,
      cwd,
      `${words} --data 2.csv --test-data 3.csv --test-data 4.csv --ignore a --ignore b`,
    ),
    { trainRows: 30, testRows: 9, features: 1 },
  );
  // The hidden widths are one value, so a repeated flag replaces them and does not add to them.
  t.is((await commandJson(t, cwd, `${words} --hidden 9 --hidden 2`)).parameters, 11);
  // A file that is named twice is read once, and a flag still replaces a config file's list.
  t.like(await commandJson(t, cwd, `${words} --conf more.conf --data 1.csv --config base.toml --ignore a`), {
    trainRows: 24,
    features: 2,
  });
  await assertRefused(
    t,
    cwd,
    `${words} --data digits`,
    /--data\) is given twice, and "digits" cannot be added/,
  );
});

test('names that look like numbers pick their columns, and survive a dump and a grid', async (t) => {
  const rows = Array.from(
    { length: 12 },
    (_, i) => `${2 * i},${i % 3},${i % 5},${i * i},${i % 2 ? 'True' : '<<'}\n`,
  );
  const cwd = scratch(t, {
    '1.10': `x,1.1,1.10,1e3,007\n${rows.join('')}`,
    'c.yaml':
      'nodes: 2\nrounds: 1\ndata:\n  train: 1.10\n  target: 007\n  ignore: [1.10, 1e3]\n  labelMap: {True: 0x1F, "<<": b}',
  });
  const words = '--config c.yaml --seed 1 --no-output';
  const { data } = await commandJson(t, cwd, `${words} --dry-run --dump-config -`);
  t.like(data, { target: ['007'], ignore: ['1.10', '1e3'], labelMap: { True: '0x1F', '<<': 'b' } });
  for (const name of ['d.json', 'd.yaml', 'd.toml']) {
    t.is((await commandJson(t, cwd, `${words} --json --dump-config ${name}`)).features, 2);
    t.deepEqual((await commandJson(t, cwd, `--config ${name} --dry-run --dump-config -`)).data, data);
  }
  const plan = await commandJson(t, cwd, `sweep ${words} --grid data.ignore 1.1 1.10 --dry-run --json`);
  t.deepEqual(
    plan.map(({ options }) => options['data.ignore']),
    [['1.1'], ['1.10']],
  );
});

test('the start of a flag is refused with the whole flag, in every command', async (t) => {
  const cwd = scratch(t, { 'a.conf': '-n 2\n--local-up 3', 'b.conf': '-n-ext 2', 'c.conf': '--no-stand' });
  for (const [words, pattern] of [
    ['--local-up 3', /Unknown flag --local-up\. Did you mean "--local-update"\?/],
    ['train --learning=0.1', /--learning\. Did you mean "--learning-rate"\?/],
    ['--local 3', /"--local-steps", "--local-update" or "--local-epochs"\?/],
    ['-n-ext 2', /-n-ext\. Did you mean "-n-ext-ave"\?/],
    ['config -n-e=2', /-n-e\. Did you mean "-n-ext-ave"\?/],
    ['-l 2', /"-loc" or "-lr"\?/],
    ['-n 2 --output --dry', /--output needs a value.*"--dry-run"\?/],
    ['sweep --rank trainLoss', /"--rank-by"\?/],
    ['evaluate run digits --label a=b', /"--label-map"\?/],
    ['predict run digits --skip 1', /"--skip-rows"\?/],
    ['average a b --out c', /"--output"\?/],
    ['report run --o c', /"--output"\?/],
    ['info --v', /"--version"\?/],
    ['--conf a.conf', /a\.conf, line 2: "--local-up" .*Did you mean "--local-update"\?/],
    ['--conf b.conf', /-n-ext in .*b\.conf\. Did you mean "-n-ext-ave"\?/],
    ['sweep --conf c.conf', /c\.conf, line 1: .*"--no-standardize"\?/],
  ]) {
    await assertRefused(t, cwd, words, pattern);
  }
});

test("ConfigParser's output = False makes no folder", async (t) => {
  const cwd = scratch(t, { 'c.ini': '[global]\noutput = False\n' });
  t.is((await commandJson(t, cwd, '-n 2 --rounds 0 --config c.ini --json')).output, null);
});
