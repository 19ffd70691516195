// No command writes over an input, or over a file of another kind.
import { execFileSync, spawnSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  linkSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { succeed } from '../report/support.js';
import { assertRefused, bin, command, readJson, scratch, snapshot } from '../support/command.js';

const onPosix = process.platform === 'win32' ? test.skip : test;
const ROWS = `x,y\n${Array.from({ length: 20 }, (_, row) => `${row},${row + 0.5}\n`).join('')}`;
const STRANGER = 'notes.txt';

/** What a run can read, each with the flag that names it. */
const RUN_INPUTS = {
  'rows.csv': '--data',
  'test.csv': '--test-data',
  'matrix.csv': '--matrix',
  'flags.conf': '--conf',
  'dumped.json': '--config',
  'a/model.safetensors': '--init',
};
/** Inputs of the same kind as an output, which only the rule against replacing an input protects. */
const TWINS = { 'config.json': 'dumped.json', 'model.safetensors': 'a/model.safetensors' };
const RUN_FILES = [
  'config.json',
  'metrics.jsonl',
  'summary.json',
  'contacts.csv',
  'nodes.json',
  'stopped.json',
  'report.html',
  'model.safetensors',
  'checkpoint.safetensors',
  'checkpoint.previous.safetensors',
];

async function workshop(t) {
  const cwd = scratch(t, {
    'rows.csv': ROWS,
    'test.csv': ROWS,
    'matrix.csv': '0.5,0.5\n0.5,0.5\n',
    'flags.conf': '--rounds 2\n',
    '.localsgdrc': 'seed = 1\n',
    [STRANGER]: 'Mine.\n',
  });
  const words = '--data rows.csv --test-data test.csv -n 2 --rounds 2';
  await succeed(t, cwd, `${words} --dump-config dumped.json -o a`);
  await succeed(t, cwd, `${words} -o b`);
  return cwd;
}

/** For each way to write: the command, the files that it must spare, and the names in `out` to give them. */
function writers() {
  const run = `-n 2 ${Object.entries(RUN_INPUTS)
    .map(([file, flag]) => `${flag} ${file}`)
    .join(' ')}`;
  const inputs = [...Object.keys(RUN_INPUTS), '.localsgdrc'];
  const ofRun = ['config.json', 'metrics.jsonl', 'summary.json', 'nodes.json', 'checkpoint.safetensors'];
  const runFiles = ofRun.map((name) => `a/${name}`);
  return [
    [`${run} --overwrite -o OUT`, inputs, RUN_FILES],
    [`${run} --no-output --dump-config OUT/dump.json`, inputs, ['dump.json']],
    [`${run} --no-output --profiler-options batch_range=[0,1];profile_path=OUT/trace`, inputs, ['trace']],
    [`${run} -o OUT --profiler-options batch_range=[0,1]`, inputs, ['trace.json']],
    [
      '--config b/config.json --checkpoint-path b --overwrite -o OUT',
      ['b/checkpoint.safetensors', 'b/config.json'],
      ['checkpoint.safetensors', 'config.json'],
    ],
    [
      `sweep ${run} --grid local.steps 1 --overwrite -o OUT`,
      inputs,
      ['sweep.json', 'sweep.csv', 'report.html', 'local.steps=1/seed-1/model.safetensors'],
    ],
    ['report a b -o OUT/page', runFiles, ['page']],
    [
      'average a b -o OUT/mean',
      ['a/model.safetensors', 'b/model.safetensors', 'a/checkpoint.safetensors'],
      ['mean'],
    ],
  ];
}

onPosix(
  "every command that writes is given each input and a stranger's file as its output, and spares them",
  async (t) => {
    const cwd = await workshop(t);
    let count = 0;
    for (const [words, inputs, names] of writers()) {
      // Every input is linked under some output name, and every output name is tried with an input and with a
      // foreign file.
      const pairs = [
        ...Array.from({ length: Math.max(inputs.length, names.length) }, (_, i) => [
          inputs[i % inputs.length],
          names[i % names.length],
        ]),
        ...names.map((name) => [STRANGER, name]),
        ...names.map((name) => [TWINS[basename(name)], name]).filter(([file]) => inputs.includes(file)),
      ];
      const lines = pairs.map(([file, name]) => {
        const out = `out${count++}`;
        mkdirSync(dirname(join(cwd, out, name)), { recursive: true });
        (count % 2 ? symlinkSync : linkSync)(join(cwd, file), join(cwd, out, name));
        return [words.replace('OUT', out), `${file} as ${name}`];
      });
      const before = snapshot(cwd);
      for (const [line, what] of lines) {
        const { code, stdout, stderr } = await command(cwd, line);
        t.deepEqual([code, stdout], [2, ''], `${what} in ${line}\n${stderr}`);
        // The error is the only line, which shows that no work began.
        t.regex(
          stderr,
          /^error: .*(would replace an input|will not be replaced|holds .*Choose another).*\n$/i,
          what,
        );
      }
      t.deepEqual(snapshot(cwd), before, words);
      // The control: with nothing in its way, the command works.
      mkdirSync(join(cwd, `free${count}`));
      await succeed(t, cwd, words.replace('OUT', `free${count}`));
    }
  },
);

for (const [name, words] of [
  ['e/sweep.csv', 'sweep -n 2 --seeds 1 --data e/sweep.csv -o e'],
  ['f/sweep.json', 'sweep --seeds 1 --config f/sweep.json -o f'],
  ['d/contacts.csv', '-n 2 --data d/contacts.csv -o d --overwrite'],
  ['my.csv', '-n 2 --no-output --dump-config my.csv'],
  ['my.csv', '-n 2 --no-output --profiler-options profile_path=my.csv'],
]) {
  test(`${words} leaves ${name} alone`, async (t) => {
    const cwd = scratch(t, { [name]: name.endsWith('.json') ? '{ "nodes": 2 }' : ROWS });
    const before = snapshot(cwd);
    const { code, stderr } = await command(cwd, words);
    t.deepEqual([code, snapshot(cwd)], [2, before]);
    t.true(stderr.startsWith('error: ') && stderr.includes(join(cwd, name)), stderr);
  });
}

test('each command replaces a file of its own kind', async (t) => {
  const cwd = await workshop(t);
  for (const [name, words] of [
    ['dump.yaml', '--dry-run --dump-config dump.yaml -n NUMBER'],
    ['dump.toml', '--dry-run --dump-config dump.toml -n NUMBER'],
    ['trace', '--no-output -n 2 --rounds 5 --profiler-options batch_range=[0,NUMBER];profile_path=trace'],
    ['sweep/sweep.csv', 'sweep -n NUMBER --rounds 1 --seeds 1 --overwrite -o sweep'],
  ]) {
    await succeed(t, cwd, words.replace('NUMBER', '2'));
    const before = readFileSync(join(cwd, name), 'utf8');
    await succeed(t, cwd, words.replace('NUMBER', '3'));
    t.not(readFileSync(join(cwd, name), 'utf8'), before);
  }
  for (const _ of [1, 2]) await succeed(t, cwd, 'average a b -o mean');
});

test('save() replaces a model or a checkpoint, and nothing else', async (t) => {
  const cwd = scratch(t, { [STRANGER]: 'Mine.\n' });
  const options = { nodes: 2, rounds: 1, data: { train: 'diabetes' } };
  const [{ model }, trainer] = [await train(options), await Trainer.create(options)];
  t.teardown(() => trainer.close());
  for (const _ of [1, 2])
    await Promise.all([model.save(join(cwd, 'model')), trainer.save(join(cwd, 'state'))]);
  const before = snapshot(cwd);
  for (const [saver, name] of [
    [model, STRANGER],
    [model, 'state'],
    [trainer, STRANGER],
    [trainer, 'model'],
  ])
    await t.throwsAsync(saver.save(join(cwd, name)), {
      code: 'OUTPUT_UNAVAILABLE',
      message: /not be replaced/,
    });
  t.deepEqual(snapshot(cwd), before);
});

onPosix(
  'a link, a pipe and standard output are written through, and a private file stays private',
  async (t) => {
    const cwd = await workshop(t);
    const page = readFileSync(join(cwd, 'a/report.html'), 'utf8');
    cpSync(join(cwd, 'b/report.html'), join(cwd, 'old.html'));
    chmodSync(join(cwd, 'old.html'), 0o600);
    for (const [link, target] of Object.entries({
      toOld: 'old.html',
      toNew: 'new.html',
      toOut: '/dev/stdout',
    }))
      symlinkSync(target, join(cwd, link));
    for (const [link, target] of Object.entries({ toOld: 'old.html', toNew: 'new.html' })) {
      await succeed(t, cwd, `report a -o ${link}`);
      t.true(lstatSync(join(cwd, link)).isSymbolicLink());
      t.true(readFileSync(join(cwd, target), 'utf8') === page);
    }
    t.is(statSync(join(cwd, 'old.html')).mode & 0o777, 0o600);
    t.true((await succeed(t, cwd, 'report a -o toOut')).stdout === page);

    execFileSync('mkfifo', [join(cwd, 'pipe')]);
    const [piped] = await Promise.all([
      readFile(join(cwd, 'pipe'), 'utf8'),
      succeed(t, cwd, 'report a -o pipe'),
    ]);
    t.true(piped === page && lstatSync(join(cwd, 'pipe')).isFIFO());
  },
);

onPosix("a run's files may be links to another disk", async (t) => {
  const cwd = scratch(t, { 'run/keep': '', 'disk/keep': '' });
  for (const name of RUN_FILES) symlinkSync(join(cwd, 'disk', name), join(cwd, 'run', name));
  for (const words of ['--rounds 2', '--rounds 4', '--rounds 3 --overwrite'])
    await succeed(t, cwd, `-n 2 -o run ${words}`);
  t.true(RUN_FILES.every((name) => lstatSync(join(cwd, 'run', name)).isSymbolicLink()));
  t.is(readJson(cwd, 'disk/summary.json').round, 3);
});

(existsSync('/dev/full') ? test : test.skip)(
  'a full standard output is one error, from every command',
  async (t) => {
    const cwd = await workshop(t);
    for (const words of [
      '-n 2 --no-output',
      '-n 2 --no-output --json',
      'sweep -n 2 --seeds 1 --no-output',
      'predict a rows.csv',
      'evaluate a rows.csv',
      'report a',
      'info',
      '--help',
    ]) {
      const line = ['-c', '"$@" > /dev/full', 'sh', process.execPath, bin, ...words.split(' ')];
      const { status, stderr } = spawnSync('sh', line, { cwd, encoding: 'utf8' });
      t.is(status, 1, words);
      t.deepEqual(stderr.match(/^error.*/gm), [
        'error: Cannot write to standard output: no space left on device.',
      ]);
    }
  },
);

test('a path that leads nowhere is named', async (t) => {
  await assertRefused(
    t,
    scratch(t, { file: '' }),
    '-n 2 -o run --dump-config file/x.json',
    /Cannot write .*file.x\.json/,
  );
});
