import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { train } from 'localsgd';
import everything from '../fixtures/algorithms/everything.js';
import { readJson, root, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { ALGORITHMS, matrixFile } from '../support/sites.js';

const BASE = {
  nodes: 6,
  rounds: 12,
  seed: 1,
  data: { train: 'diabetes', testFraction: 0.2 },
  local: { batchSize: 7, steps: 3 },
};
const CHECKPOINT = 'checkpoint.safetensors';

function filesOf(output) {
  return ['model.safetensors', 'metrics.jsonl', 'contacts.csv'].map(
    (name) => existsSync(join(output, name)) && readFileSync(join(output, name)),
  );
}

async function stopAfter(t, round, options) {
  const controller = new AbortController();
  const onMetrics = (metrics) => metrics.round === round && controller.abort();
  await t.throwsAsync(train(options, { signal: controller.signal, onMetrics }), {
    code: 'ABORTED',
    message: new RegExp(`after round ${round} `),
  });
}

async function trainAndWarnings(options) {
  const warnings = [];
  return {
    ...(await train(options, { onWarning: ({ message }) => warnings.push(message) })),
    warnings: warnings.join('\n'),
  };
}

const VARIANTS = {
  ...Object.fromEntries(ALGORITHMS.map((algorithm) => [algorithm, { algorithm }])),
  'an algorithm with memory, scalars, lists and a pause': {
    algorithm: everything,
    sync: { participants: 3, dropout: 0.3 },
  },
  'local layers on a mesh': { algorithm: 'sgp', model: { hidden: [4], localLayers: ['output'] } },
  'gossip with every kind of state': {
    local: { optimizer: 'adamw', epochs: 0.3, batchSize: 5, schedule: 'cosine', proximal: 0.1 },
    sync: { groups: 'all', dropout: 0.2, compress: 'fp16', topology: 'regular:3', onNonFinite: 'skip' },
    baseline: { repeat: 2 },
    network: { bandwidth: 1e4 },
  },
  'a server with every kind of state': {
    algorithm: 'fedadam',
    sync: { participants: 2, dropout: 0.5, compress: 'qsgd:2', errorFeedback: true, controlVariates: true },
  },
};

for (const backend of ['cpu', 'js']) {
  for (const [name, variant] of Object.entries(VARIANTS)) {
    test(`${backend}: ${name} resumes bit for bit`, async (t) => {
      const options = { ...BASE, backend, model: { hidden: [4] }, ...variant };
      const [whole, broken] = [scratch(t), scratch(t)];
      await train({ ...options, output: whole });
      for (const round of [0, 5, 6]) await stopAfter(t, round, { ...options, output: broken });
      t.false(existsSync(join(broken, 'summary.json')));
      await train({ ...options, output: broken, threads: 3 });
      t.deepEqual(filesOf(broken), filesOf(whole));
    });
  }

  test(`${backend}: an abort in the middle of a plan keeps exact counts`, async (t) => {
    const options = {
      ...BASE,
      backend,
      rounds: backend === 'js' ? 20_000 : 200_000,
      eval: { every: 0 },
      network: { bandwidth: 7 },
    };
    const [whole, broken] = [scratch(t), scratch(t)];
    const controller = new AbortController();
    const onMetrics = () => void setTimeout(() => controller.abort(), 15);
    await t.throwsAsync(train({ ...options, output: broken }, { signal: controller.signal, onMetrics }), {
      code: 'ABORTED',
    });
    await Promise.all([whole, broken].map((output) => train({ ...options, output })));
    t.deepEqual(filesOf(broken), filesOf(whole));
  });
}

test('a finished run gives its summary again, and a drawn seed is kept', async (t) => {
  const options = { ...BASE, seed: 0, output: scratch(t) };
  const first = await train(options);
  const again = await train({ ...options, backend: 'js' }, { onMetrics: t.fail });
  t.deepEqual(
    [again.summary, again.history, again.model.weights],
    [first.summary, first.history, first.model.weights],
  );
  t.deepEqual(readJson(options.output, 'summary.json'), first.summary);
  t.like(readJson(options.output, 'config.json'), {
    seed: first.summary.seed,
    backend: undefined,
    resolved: { backend: 'cpu' },
  });
});

test('a larger `rounds` extends a run, except under cosine; a smaller one is refused', async (t) => {
  const options = { ...BASE, local: { momentum: 0.5, schedule: 'exp:0.9' }, output: scratch(t) };
  await train(options);
  t.deepEqual(
    (await train({ ...options, rounds: 30 })).model.weights,
    (await train({ ...options, rounds: 30, output: false })).model.weights,
  );
  await t.throwsAsync(train(options), {
    code: 'RUN_MISMATCH',
    message: /rounds is 12, but 30 are already done/,
  });
  const cosine = { ...BASE, local: { schedule: 'cosine' }, output: scratch(t) };
  await train(cosine);
  await t.throwsAsync(train({ ...cosine, rounds: 30 }), {
    code: 'RUN_MISMATCH',
    message: /rounds was 12 and is now 30, which a cosine schedule/,
  });
});

test('changed options are refused by name and touch nothing; --overwrite replaces only the files of a run', async (t) => {
  const output = scratch(t, { 'notes.txt': 'mine' });
  await train({ ...BASE, output });
  const before = filesOf(output);
  const changed = { ...BASE, output, algorithm: 'fedavg', seed: 2 };
  await t.throwsAsync(train(changed), {
    code: 'RUN_MISMATCH',
    message: /algorithm was "distfedpaq" and is now "fedavg", seed was 1 and is now 2.*--overwrite/,
  });
  await t.throwsAsync(train({ ...BASE, output, data: { ...BASE.data, standardize: false } }), {
    message: /data\.standardize was true/,
  });
  await t.throwsAsync(train({ ...changed, overwrite: true, nodes: 9999 }), { code: 'INVALID_OPTION' });
  await t.notThrowsAsync(
    train({ ...BASE, output, threads: 1, eval: { every: 5 }, sync: { participants: 2 } }),
  );
  t.deepEqual(filesOf(output), before);

  await train({ ...changed, overwrite: true });
  t.is(readFileSync(join(output, 'notes.txt'), 'utf8'), 'mine');
  t.false(existsSync(join(output, 'contacts.csv')));
  t.is(readJson(output, 'summary.json').seed, 2);
});

test("a folder with someone's own config.json is not written over", async (t) => {
  const output = scratch(t, { 'config.json': '{"nodes": 3}' });
  await t.throwsAsync(train({ ...BASE, output }), {
    code: 'OUTPUT_UNAVAILABLE',
    message: /holds config\.json but no checkpoint/,
  });
  t.deepEqual([readdirSync(output), readJson(output, 'config.json')], [['config.json'], { nodes: 3 }]);
});

test('changed data or a changed matrix is refused, and moved data is not', async (t) => {
  const table = readFileSync(join(root, 'data/diabetes.csv'), 'utf8');
  const folder = scratch(t, { 'a.csv': table, 'moved.csv': table.replaceAll('\n', '\r\n') });
  const matrix = matrixFile(t, ['0,1', '1,0']);
  const options = (name) => ({
    nodes: 2,
    rounds: 2,
    data: { train: join(folder, name) },
    sync: { matrix },
    output: join(folder, 'run'),
  });
  await train(options('a.csv'));
  await t.notThrowsAsync(train(options('moved.csv')));
  writeFileSync(join(folder, 'a.csv'), table.replace('32.1', '32.2'));
  await t.throwsAsync(train(options('a.csv')), {
    code: 'RUN_MISMATCH',
    message: /the data \(data\.train\) has changed/,
  });
  writeFileSync(matrix, '0,1\n0,0');
  await t.throwsAsync(train(options('moved.csv')), {
    code: 'RUN_MISMATCH',
    message: /sync\.matrix\) has changed/,
  });
});

test('a cut or altered checkpoint is detected, and the previous one used with a warning', async (t) => {
  const [whole, saved] = [scratch(t), scratch(t)];
  await train({ ...BASE, output: whole });
  for (const round of [3, 7]) await stopAfter(t, round, { ...BASE, output: saved });
  const bytes = readFileSync(join(saved, CHECKPOINT));
  const flipped = (at) => bytes.map((byte, i) => (i === at ? byte ^ (1 << (at % 7)) : byte));
  const named = ['localsgd.version":"', 'localsgd.state', 'checksum', 'round\\":'].map(
    (text) => bytes.indexOf(text) + text.length - Number(/[a-z]$/.test(text)),
  );
  const spread = Array.from({ length: 16 }, (_, i) => Math.floor(((bytes.length - 1) * i * i) / 225));
  for (const damaged of [
    ...[0, 5, 100, bytes.length - 1].map((length) => bytes.subarray(0, length)),
    ...[...named, ...spread].map(flipped),
  ]) {
    const output = scratch(t);
    cpSync(saved, output, { recursive: true });
    writeFileSync(join(output, CHECKPOINT), damaged);
    t.regex((await trainAndWarnings({ ...BASE, output })).warnings, /previous checkpoint, of round 3/);
    t.deepEqual(filesOf(output), filesOf(whole));
    // The damaged one must not have pushed out the good one.
    rmSync(join(output, CHECKPOINT));
    t.is((await trainAndWarnings({ ...BASE, output })).warnings, '');
  }
  for (const name of [CHECKPOINT, 'checkpoint.previous.safetensors'])
    writeFileSync(join(saved, name), flipped(bytes.length - 40));
  await t.throwsAsync(train({ ...BASE, output: saved }), {
    code: 'INVALID_DATA',
    message: /checksum does not match.*--overwrite/,
  });
});

test('checkpoint.path goes on from elsewhere, and a checkpoint moves between backends', async (t) => {
  const [whole, source, output] = [scratch(t), scratch(t), scratch(t)];
  const expected = await train({ ...BASE, output: whole });
  await stopAfter(t, 4, { ...BASE, output: source });
  const before = readFileSync(join(source, CHECKPOINT));
  for (const path of [join(source, CHECKPOINT), source])
    await train({ ...BASE, seed: 0, checkpoint: { path }, output });
  t.deepEqual([filesOf(output), readFileSync(join(source, CHECKPOINT))], [filesOf(whole), before]);

  const moved = await trainAndWarnings({ ...BASE, backend: 'js', checkpoint: { path: source } });
  assertClose(t, moved.model.weights, expected.model.weights, 1e-6);
  t.regex(moved.warnings, /goes on with js/);
  await t.throwsAsync(train({ ...BASE, nodes: 5, checkpoint: { path: source } }), {
    code: 'RUN_MISMATCH',
    message: /nodes was 6/,
  });
  await t.throwsAsync(train({ ...BASE, checkpoint: { path: join(whole, 'model.safetensors') } }), {
    message: /not a localsgd checkpoint/,
  });
  await t.throwsAsync(train({ ...BASE, checkpoint: { path: join(whole, 'none') } }), { code: 'READ_FAILED' });
});

test('a second run on a folder is refused while the first is alive', async (t) => {
  const output = scratch(t);
  const onMetrics = ({ round }) =>
    round === 1 &&
    t.throwsAsync(train({ ...BASE, output }), {
      code: 'OUTPUT_UNAVAILABLE',
      message: /in use by another run/,
    });
  t.plan(2);
  await train({ ...BASE, output }, { onMetrics });
  t.false(readdirSync(output).some((name) => name.includes('lock')));
});

test("another machine's lock counts while its heart beats", async (t) => {
  const output = scratch(t, { '.localsgd-lock-far': JSON.stringify({ host: 'another-machine', pid: 1 }) });
  const beat = (time) => utimesSync(join(output, '.localsgd-lock-far'), time, time);
  const heart = setInterval(() => beat(new Date()), 50);
  await t.throwsAsync(train({ ...BASE, output }), {
    code: 'OUTPUT_UNAVAILABLE',
    message: /process 1 on another-machine/,
  });
  clearInterval(heart);
  beat(new Date(Date.now() - 31_000));
  await t.notThrowsAsync(train({ ...BASE, output }));
});

test('an output that cannot be a folder is found before training, and a bad option leaves no folder', async (t) => {
  const folder = scratch(t, { file: '' });
  for (const output of [join(folder, 'file'), join(folder, 'file/run')]) {
    await t.throwsAsync(train({ ...BASE, output }, { onMetrics: t.fail }), {
      code: 'OUTPUT_UNAVAILABLE',
      message: /Cannot write to the output folder/,
    });
  }
  await t.throwsAsync(train({ ...BASE, nodes: 9999, output: join(folder, 'new') }));
  t.deepEqual(readdirSync(folder), ['file']);
});

(process.platform === 'win32' ? test.skip : test)(
  'a write that runs out of room is a clear error, and the last good checkpoint stays',
  async (t) => {
    const [whole, output] = [scratch(t), scratch(t)];
    const options = { ...BASE, rounds: 40, eval: { every: 1 } };
    await train({ ...options, output: whole });
    // A checkpoint holds the metrics, so it is the first file to outgrow the limit.
    const program = `import { train } from 'localsgd';
      await train(${JSON.stringify({ ...options, output, checkpoint: { seconds: 0 } })})
        .catch(({ code, message }) => console.log(code, message));`;
    const limited = ['-c', 'ulimit -f 24; exec "$0" --input-type=module -e "$1"', process.execPath, program];
    const { stdout } = await promisify(execFile)('sh', limited, { cwd: root });
    t.regex(stdout, /^WRITE_FAILED .*checkpoint\.safetensors: file too large/);
    t.false(readdirSync(output).some((name) => name.startsWith('.')));
    const rounds = [];
    await train({ ...options, output }, { onMetrics: ({ round }) => rounds.push(round) });
    t.true(rounds[0] > 1 && rounds[0] < 40, `it went on from round ${rounds[0]}`);
    t.deepEqual(filesOf(output), filesOf(whole));
  },
);

test('a run that the profiler ended stays ended, until the profiler is taken away', async (t) => {
  const options = { ...BASE, output: scratch(t) };
  for (const _ of [1, 2])
    t.is((await train({ ...options, profiler: 'batch_range=[2,5];exit_on_finished=true' })).summary.round, 5);
  t.is((await train(options)).summary.round, 12);
});

test('a run never writes over its own starting weights', async (t) => {
  const output = scratch(t);
  await train({ ...BASE, output });
  const before = filesOf(output);
  await t.throwsAsync(
    train({ ...BASE, output, overwrite: true, model: { init: join(output, 'model.safetensors') } }),
    { message: /model\.safetensors would replace an input/ },
  );
  t.deepEqual(filesOf(output), before);
});

test("opening a finished run on another backend leaves its model's bits alone", async (t) => {
  for (let seed = 1; seed <= 25; seed++) {
    const options = { ...BASE, seed, eval: { every: 0 }, output: scratch(t) };
    const { model } = await train(options);
    const before = filesOf(options.output);
    t.deepEqual(
      [(await train({ ...options, backend: 'js' })).model.weights, filesOf(options.output)],
      [model.weights, before],
    );
  }
});
