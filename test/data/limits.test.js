import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import fc from 'fast-check';
import { LocalSgdError, loadModel, train } from 'localsgd';
import { scratch } from '../support/command.js';
import { npy } from './numpy.js';
import { file, fixture, idx, load, refuses } from './support.js';

/** Pretends, until the test ends, that the process may use only so much. */
function limitMemory(t, bytes) {
  const real = process.constrainedMemory;
  process.constrainedMemory = () => bytes;
  t.teardown(() => {
    process.constrainedMemory = real;
  });
}

test.serial('a header that claims more than the file holds is refused, with the size', async (t) => {
  const claim = npy([1e9, 100], [1, 2]);
  await refuses(
    t,
    load(file(t, claim)),
    /1,000,000,000 × 100 values, which need 400 GB, but it holds 8 bytes/,
  );
  await refuses(t, load(file(t, gzipSync(claim))), /400 GB, but it can unpack to at most/);
  const folder = scratch(t, {
    'images-idx3-ubyte': idx([4e9, 28, 28], [1]),
    'labels-idx1-ubyte': idx([1], [1]),
  });
  await refuses(t, load(folder), /need 3.14 TB, but it holds 1 byte/);
});

test.serial('a gzip bomb is refused, with the size that it would unpack to', async (t) => {
  const member = gzipSync(Buffer.alloc(1e7, `${' '.repeat(99_999)}\n`));
  const bomb = Buffer.concat([gzipSync('a,y\n1,2\n'), ...Array(1000).fill(member)]);
  await refuses(
    t,
    load(file(t, bomb)),
    /would unpack to about (9\.\d+|10(\.\d)?) GB.*gzip bomb/,
    'TOO_LARGE',
  );
});

test.serial('files that cannot fit in memory are refused from their first rows', async (t) => {
  limitMemory(t, 1e8);
  for (const head of [`a,y\n${'1,2\n'.repeat(200_000)}`, '1 1:1 2:1 3:1\n'.repeat(50_000)]) {
    // The rest is zeros, which would be another error if it were reached.
    const path = file(t, head, 'rows');
    truncateSync(path, 5e7);
    await refuses(
      t,
      load(path),
      /About [\d,]+ .* would need \d+ MB of memory, and this machine has 100 MB/,
      'TOO_LARGE',
    );
  }
});

test.serial('a table that one-hot columns would blow up on the js backend names the column', async (t) => {
  limitMemory(t, 1e8);
  const text = `city,y\n${Array.from({ length: 50_000 }, (_, i) => `c${i % 960},${i % 2}\n`).join('')}`;
  await refuses(
    t,
    load(file(t, text), {}, { nodes: 1, backend: 'js' }),
    /would need 192 MB.*"city" makes 960 features/,
    'TOO_LARGE',
  );
});

test.serial('a model too wide for memory, or an index past the limit, is refused', async (t) => {
  limitMemory(t, 1e9);
  const run = (index) => train({ nodes: 2, data: { train: file(t, `1 1:1\n0 ${index}:1\n`, 'a.svm') } });
  await refuses(t, run(500_000_000), /would need [\d.]+ GB/, 'TOO_LARGE');
  await refuses(t, run(3_000_000_000), /line 2: the index 3000000000 is above the limit/, 'TOO_LARGE');
});

test.serial('a line with no end is refused', (t) =>
  refuses(t, load(file(t, Buffer.alloc(34e6, 'x'))), /a row of more than 33.6 MB/, 'TOO_LARGE'),
);

/** Cuts the bytes short, or changes, adds or removes some. */
function damaged(bytes) {
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('",:;\n{}[]-.e90 \\')));
  const edit = fc.tuple(
    fc.nat(bytes.length - 1),
    fc.constantFrom(1, 1, 1, 0, 3),
    fc.array(byte, { minLength: 1, maxLength: 1 }),
  );
  const edited = fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.reduce((all, [at, removed, added]) => all.toSpliced(at, removed, ...added), [...bytes]),
    );
  return fc
    .oneof(
      fc.nat(bytes.length).map((length) => [...bytes.subarray(0, length)]),
      edited,
      edited,
    )
    .map((each) => Buffer.from(each));
}

async function survives(t, name, bytes, use) {
  const folder = scratch(t, { 'labels-idx1-ubyte': idx([2], [0, 1]) });
  let refusals = 0;
  const property = fc.asyncProperty(damaged(bytes), async (contents) => {
    writeFileSync(join(folder, name), contents);
    try {
      return (await use(name.includes('idx') ? folder : join(folder, name))).every(Number.isFinite);
    } catch (problem) {
      refusals++;
      if (problem instanceof LocalSgdError) return !problem.message.includes('\n');
      throw problem;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.LOCALSGD_TEST_RUNS ?? 250) });
  t.true(refusals > 0);
}

const SAMPLES = {
  ...Object.fromEntries(
    [
      'pandas.csv',
      'pandas-index.csv.gz',
      'pandas.json',
      'pandas.jsonl',
      'pandas.parquet',
      'lists.parquet',
      'savetxt.txt',
      'table-fortran.npy',
      'xy.npz',
      'keras.npz',
    ].map((name) => [name, readFileSync(fixture(name))]),
  ),
  'rows.svm': Buffer.from('+1 3:0.5 1:2 # note\n-1 qid:2 2:1e-3\n-1 4:1\n'),
  'images-idx3-ubyte': idx([2, 2, 2], [1, 2, 3, 4, 5, 6, 7, 8]),
};
for (const [name, bytes] of Object.entries(SAMPLES)) {
  test(`${name}, cut or altered, gives finite rows or a clean error`, (t) =>
    survives(t, name, bytes, async (path) =>
      (await load(path, { standardize: undefined })).x.flatMap(Object.values),
    ));
}

test('a model file, cut or altered, gives finite answers or a clean error', async (t) => {
  const path = join(scratch(t), 'model.safetensors');
  await (await train({ nodes: 1, rounds: 1, seed: 1, data: { train: fixture('pandas.csv') } })).model.save(
    path,
  );
  await survives(
    t,
    'model',
    readFileSync(path),
    async (other) => (await loadModel(other)).predictProbabilities([[1, 2, 'Oslo', true]])[0],
  );
});
