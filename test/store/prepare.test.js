// `localsgd prepare`, and what the other commands do with its store.
import { execFileSync } from 'node:child_process';
import { cpSync, createWriteStream, existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { npy } from '../data/numpy.js';
import { csv, file, noise, python, refuses, withPython } from '../data/support.js';
import { cappedProgram } from '../support/capped.js';
import {
  assertRefused,
  command,
  commandJson,
  readJson,
  scratch,
  snapshot,
  start,
  until,
} from '../support/command.js';
import { ENGINES } from '../support/engines.js';
import { FILES, outcomeOf, prepared } from './support.js';

const JOB = '-n 3 --algorithm fedavg --seed 2';

test('it says what it stored, and which flags are for the runs', async (t) => {
  const cwd = scratch(t, FILES);
  const { code, stdout, stderr } = await command(
    cwd,
    'prepare --data people.csv --target score --partition column:site --no-standardize -o a/b',
  );
  t.is(code, 0, stderr);
  t.regex(
    stdout,
    /^600 rows, of 6 features, in 3 nodes, with the target "score": 4\d.* kB\.\nTrain on the store with --data .*a\/b\n$/,
  );
  t.is(stderr, 'warning: A store does not keep data.standardize. Give it to each run.\n');
  t.deepEqual(readdirSync(join(cwd, 'a/b')), [
    'localsgd-store.json',
    'train-nodes.npy',
    'train-rows.npy',
    'train-target.npy',
  ]);
  t.false(readFileSync(join(cwd, 'a/b/localsgd-store.json'), 'utf8').includes(cwd));
  const run = async (more) =>
    await command(cwd, `--data a/b --algorithm fedavg --dry-run --test-fraction 0${more}`);
  const [natural, dealt] = (await Promise.all([run(''), run(' --partition iid -n 7')])).map(
    (each) => each.stdout + each.stderr,
  );
  t.regex(natural, /17 features from 5 columns.*"score", a number.*Nodes +3, .*"east", "north" and "south"/s);
  t.regex(dealt, /17 features from 5 columns.*Nodes +7, /s);
});

test('it replaces nothing but a store, and that only when it is told to', async (t) => {
  const cwd = scratch(t, {
    ...FILES,
    'own/train-rows.npy': 'mine',
    'shared/test-rows.npy': 'mine',
    'bad.csv': 'a,y\n1,2\n3\n',
  });
  await command(cwd, 'prepare --data wide.npy -o store');
  cpSync(join(cwd, 'store'), join(cwd, 'shared'), { recursive: true });
  const before = snapshot(cwd);
  for (const [words, message] of [
    ['--data wide.npy', /--output is required/],
    ['-o store --overwrite', /--data is required/],
    ['-o new --data synthetic:1,1', /cannot be stored/],
    ['--data wide.npy -o people.csv', /is a file, and a store is a folder/],
    ['--data wide.npy -o own --overwrite', /holds train-rows.npy, and a store needs a folder of its own/],
    ['--data wide.npy -o shared --overwrite', /holds test-rows.npy, and a store needs/],
    ['--data people.csv -o store', /holds a store already. Pass --overwrite/],
    ['--data store -o store --overwrite', /holds the data itself/],
    ['--data store/train-rows.npy -o store --overwrite', /holds the data itself/],
    ['--data wide.npy --test-data gaps.npy -o new', /data.test .* is for a run/],
    ['--data bad.csv -o new', /line 3 has 1 cell/],
    ['--data bad.csv -o store --overwrite', /line 3 has 1 cell/],
  ])
    await assertRefused(t, cwd, `prepare ${words}`, message);
  t.deepEqual(snapshot(cwd), before);
  t.false(existsSync(join(cwd, 'new')));
  await command(cwd, 'prepare --data sparse.svm -o store --overwrite');
  await command(cwd, 'prepare --data store -o copy');
  t.deepEqual(snapshot(join(cwd, 'store')), snapshot(join(cwd, 'copy')));
  t.false(existsSync(join(cwd, 'store/train-rows.npy')));
});

for (const signal of ['SIGINT', 'SIGKILL']) {
  test(`after ${signal} there is no store, and the same command makes one`, async (t) => {
    const cwd = scratch(t, FILES);
    execFileSync('mkfifo', [join(cwd, 'pipe.csv')]);
    const run = start(cwd, 'prepare --data pipe.csv -o store');
    const pipe = createWriteStream(join(cwd, 'pipe.csv')).on('error', () => {});
    const lines = csv('', 5000, (row) => [noise(row), row % 2]);
    const feed = setInterval(() => pipe.writableNeedDrain || pipe.write(lines), 1);
    t.teardown(() => clearInterval(feed));
    await until(() => existsSync(join(cwd, 'store/.localsgd-unfinished/0.partial')));
    await assertRefused(t, cwd, 'prepare --data wide.npy -o store', /is in use by another run/);
    run.child.kill(signal);
    const { code, stderr } = await run.ended;
    pipe.destroy();
    if (signal === 'SIGINT')
      t.deepEqual(
        [code, /No store was written/.test(stderr), existsSync(join(cwd, 'store'))],
        [130, true, false],
      );
    else await assertRefused(t, cwd, `--data store ${JOB}`, /is no whole store: .* interrupted/);
    t.is((await command(cwd, 'prepare --data wide.npy -o store')).code, 0);
    t.deepEqual(readdirSync(join(cwd, 'store')), [
      'localsgd-store.json',
      'train-rows.npy',
      'train-target.npy',
    ]);
  });
}

test('a run refuses what the store cannot give as its source would', async (t) => {
  const long = csv('a,key,y', 20, (row) => [noise(row), `1234567890123456${100 + (row % 3)}`, row % 2]);
  const folder = scratch(t, { ...FILES, 'long.csv': long });
  const people = await prepared(t, join(folder, 'people.csv'), {
    ignore: ['score'],
    partition: 'column:site',
  });
  const versions = csv('version,flag,key', 20, (row) => [
    ['1.1', '1.10'][row % 2],
    ['True', 'true', 'no'][row % 3],
    `9${row % 2}07199254740993`,
  ]);
  const spelt = await prepared(t, file(t, versions));
  const keys = await prepared(t, join(folder, 'long.csv'));
  for (const [store, data, message] of [
    [people, { features: ['age', 'site'] }, /"site" .* was prepared only to name the nodes/],
    [people, { features: ['age', 'score'] }, /"score" .* was left out when it was prepared/],
    [people, { target: ['score'] }, /"score" .* was left out when it was prepared/],
    [people, { missingValues: ['-200'] }, /prepared without "-200" among its missing values/],
    [people, { categorical: ['gone'] }, /"gone" .* may have lost categories/],
    [people, { partition: 'column:age' }, /"age" .* has gaps/],
    [spelt, { partition: 'column:version' }, /"version" .* may have lost names/],
    [spelt, { partition: 'column:flag' }, /"flag" .* may have lost names/],
    [spelt, { target: ['flag'] }, /"key" .* was prepared as the target/],
    [people, { edition: 1 }, /prepared by edition 2/],
    [keys, { categorical: ['key'] }, /"key" .* may have lost categories/],
    [keys, { target: ['key'] }, /"key" .* may have lost labels/],
  ])
    await refuses(t, train({ nodes: 3, data: { train: store, ...data } }, { onWarning() {} }), message);
});

test('mapped rows are refused for the values that rows in memory are refused for', async (t) => {
  const cells = (last) => [
    ...Array.from({ length: 38 }, (_, at) => (at % 2 ? at % 4 === 1 : 1e-30 * (at % 3))),
    last,
    0,
  ];
  const folder = scratch(t, {
    'rows.npy': npy([20, 2], cells(0)),
    'far.npy': npy([20, 2], cells(1e30)),
    'xy/x.npy': npy([10, 2, 2], cells(Infinity)),
    'xy/y.npy': npy([10], cells(0).slice(0, 10)),
  });
  for (const map of [false, true]) {
    const run = (name, data) =>
      train({ nodes: 1, data: { train: join(folder, name), map, ...data } }, { onWarning() {} });
    await refuses(
      t,
      run('rows.npy', { test: join(folder, 'far.npy'), standardize: true }),
      /far.npy, row 19 holds .* beyond float32's range once it is scaled/,
    );
    await refuses(t, run('xy'), /x.npy, row 9, column 2 must be a finite number/);
  }
});

test('a file too large to load is refused with the command that stores it', async (t) => {
  const cwd = scratch(t, { "it's.csv": csv('', 300_000, (row) => [noise(row), row % 7, row % 2]) });
  const { stderr } = await cappedProgram(
    cwd,
    `process.constrainedMemory = () => 9e6; await localsgd.train({ nodes: 1, data: { train: "it's.csv" } })`,
  );
  t.regex(stderr, /TOO_LARGE: .* localsgd prepare --data '.*it'\\''s\.csv' --output store\n$/);
});

test('a run resumes from a store that has moved, and from the rows that it began on in memory', async (t) => {
  const cwd = scratch(t, FILES);
  const run = (words) => commandJson(t, cwd, `${JOB} --json ${words}`);
  await command(cwd, 'prepare --data people.csv -o store');
  await run('--data people.csv --rounds 6 -o whole');
  await run('--data people.csv --rounds 3 -o loaded');
  await run('--data store --rounds 3 -o mapped');
  renameSync(join(cwd, 'store'), join(cwd, 'moved'));
  for (const name of ['loaded', 'mapped']) {
    await run(`--data moved --rounds 6 -o ${name}`);
    t.deepEqual(
      readFileSync(join(cwd, name, 'model.safetensors')),
      readFileSync(join(cwd, 'whole/model.safetensors')),
    );
  }
  t.regex(
    (await command(cwd, `${JOB} --data people.csv --rounds 9 -o mapped`)).stderr,
    /trained on a store or a mapped file, and goes on only from that/,
  );
  t.notRegex(
    (await command(cwd, 'report whole mapped -o both.md')).stderr + readFileSync(join(cwd, 'both.md')),
    /differ/,
  );
});

test('a run does not resume from a store of other rows, nor with other columns of the same one', async (t) => {
  const table = (last) =>
    csv('a,b,y', 40, (row) => [row % 2, row === 17 ? last : row % 3, Number(row % 4 > 1)]);
  const cwd = scratch(t, { 'one.csv': table(1), 'other.csv': table(2) });
  for (const name of ['one', 'other']) await command(cwd, `prepare --data ${name}.csv -o ${name}`);
  const words = `${JOB} -o run --no-standardize --test-fraction 0`;
  t.is((await command(cwd, `${words} --data one --features a --rounds 2`)).code, 0);
  for (const other of ['--data other --features a', '--data one --features b'])
    t.regex((await command(cwd, `${words} ${other} --rounds 4`)).stderr, /holds another run/);
});

test('evaluate, predict, partition and --init take a store as they take its source', async (t) => {
  const cwd = scratch(t, FILES);
  for (const source of ['people.csv', 'sparse.svm', 'idx']) {
    await command(cwd, `prepare --data ${source} -o store --overwrite`);
    await command(cwd, `--data ${source} ${JOB} --rounds 2 -o run --overwrite`);
    const [own, stored] = await Promise.all(
      [source, 'store'].map(async (data) => {
        const results = [
          `evaluate run ${data} --json`,
          `predict run ${data}`,
          `partition --data ${data} ${JOB} -o /dev/stdout`,
        ].map(async (words) => {
          const { code, stdout, stderr } = await command(cwd, words);
          t.is(code, 0, stderr);
          return stdout;
        });
        const { testLoss } = await commandJson(
          t,
          cwd,
          `--data ${data} -n 2 --seed 5 --init run --rounds 2 --no-output --json`,
        );
        return [...(await Promise.all(results)), testLoss];
      }),
    );
    t.deepEqual(stored, own);
  }
});

test('a sweep on a store gives the table of one on its source', async (t) => {
  const cwd = scratch(t, FILES);
  for (const source of ['people.csv', 'sparse.svm']) {
    await command(cwd, `prepare --data ${source} -o store --overwrite`);
    const models = [];
    for (const data of [source, 'store']) {
      const { code, stderr } = await command(
        cwd,
        `sweep --data ${data} -n 3 --rounds 3 --seeds 2 --threads 2 --grid data.partition iid sorted -o sweep --overwrite`,
      );
      t.is(code, 0, stderr);
      models.push(
        Object.entries(snapshot(join(cwd, 'sweep'))).filter(([path]) => path.endsWith('model.safetensors')),
      );
    }
    t.is(models[0].length, 4);
    t.deepEqual(models[1], models[0]);
  }
});

test.serial('a wide one-hot table in memory is not kept as floats, and trains as if it were', async (t) => {
  const rowOf = (row) => [noise(row), `t${(row * 7) % 900}`, noise(row) > 0 ? 1 : 0];
  const folder = scratch(t, {
    'few.csv': csv('a,town,y', 8000, rowOf),
    'many.csv': csv('a,town,y', 150_000, rowOf),
  });
  const options = { algorithm: 'fedavg', nodes: 4, rounds: 2, model: { hidden: [4], activation: 'gelu' } };
  // As floats, the rows would take 540 MB.
  const { code, stderr, peakBytes } = await cappedProgram(
    folder,
    `process.constrainedMemory = () => 3e8; await localsgd.train({ ...${JSON.stringify(options)}, data: { train: 'many.csv' } })`,
  );
  t.is(code, 0, stderr);
  t.true(peakBytes < 3e8);
  // The first rows are few enough to be kept as floats. Test rows from a store have all rows listed.
  const [few, store] = [join(folder, 'few.csv'), await prepared(t, join(folder, 'few.csv'))];
  t.deepEqual(
    await outcomeOf(ENGINES[1], { ...options, data: { train: few, test: store } }),
    await outcomeOf(ENGINES[1], { ...options, data: { train: few, test: few } }),
  );
});

withPython(test, 'numpy')('NumPy opens every array of a store', async (t) => {
  const cwd = scratch(t, FILES);
  for (const [source, store] of [
    ['people.csv', 'table'],
    ['sparse.svm', 'sparse'],
    ['idx', 'images'],
  ])
    await command(cwd, `prepare --data ${source} -o ${store}`);
  const program = `
import glob, hashlib, json, numpy
arrays = {path: numpy.load(path, mmap_mode='r') for path in glob.glob('*/t*.npy')}
data = open('images/train-rows.npy', 'rb').read()
pieces = b''.join(hashlib.sha256(data[at:at + 2**20]).digest() for at in range(0, len(data), 2**20))
print(json.dumps([
  {path: f'{array.dtype} {array.shape}' for path, array in arrays.items()},
  int(arrays['table/train-rows.npy'][1, 1] / 2**140) - 1,
  arrays['sparse/train-starts.npy'][:4].tolist(),
  hashlib.sha256(pieces).hexdigest(),
]))`;
  const [types, code, starts, digest] = JSON.parse(
    execFileSync(python, ['-c', program], { cwd, encoding: 'utf8' }),
  );
  t.like(types, {
    'table/train-rows.npy': 'float64 (600, 8)',
    'images/train-rows.npy': 'uint8 (1500, 100)',
    'images/test-target.npy': 'uint8 (50, 1)',
    'sparse/train-indices.npy': 'int32 (11400,)',
    'sparse/train-starts.npy': 'int64 (401,)',
  });
  t.is(readJson(cwd, 'table/localsgd-store.json').train.features.columns[1].words[code], 'south');
  t.deepEqual(starts, [0, 0, 1, 3]);
  t.is(readJson(cwd, 'images/localsgd-store.json').files['train-rows.npy'].digest, digest);
});

test('an ignored column is in no file of the store, also where the source is mapped', async (t) => {
  const secret = Buffer.from(Float32Array.of(123.456).buffer);
  const cells = Array.from({ length: 120 }, (_, at) => [noise(at), 123.456, at % 2][at % 3]);
  const source = file(t, npy([40, 3], cells), 'rows.npy');
  const whole = await prepared(t, source);
  const holdsSecret = (store) => readFileSync(join(store, 'train-rows.npy')).includes(secret);
  t.true(holdsSecret(whole));
  for (const each of [source, whole]) t.false(holdsSecret(await prepared(t, each, { ignore: [1] })));
});

test('whole numbers that were stored as such name nodes with a warning', async (t) => {
  const store = await prepared(t, join(scratch(t, FILES), 'people.csv'));
  const { summary } = await train(
    { rounds: 1, data: { train: store, partition: 'column:code' } },
    { onWarning() {} },
  );
  t.regex(summary.warnings.join(), /"code" .* 7 and 07 would be one node/);
});
