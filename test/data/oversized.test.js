// Oversized files. Each test runs in a process of its own, whose memory and time are measured.
import { readFileSync } from 'node:fs';
import { constants, deflateRawSync } from 'node:zlib';
import test from 'ava';
import { assertRefusedAtOnce, assertWithin, capped } from '../support/capped.js';
import { scratch } from '../support/command.js';
import { npy, npz } from './numpy.js';
import { csv, fixture, noise } from './support.js';

const RUN = '-n 2 --seed 1 --algorithm fedavg --rounds 1 --no-output --json';
const WIDE = /more than 500,000 columns, which is the limit/;

/** An array of zeros, deflated without ever being held. */
function zeros(shape, type) {
  const head = npy(shape, [], type);
  const millions = (shape.reduce((a, b) => a * b) * Number(type.at(-1))) / 1e6;
  const piece = (bytes) => deflateRawSync(bytes, { finishFlush: constants.Z_FULL_FLUSH });
  const packed = Buffer.concat([
    piece(head),
    ...Array(millions).fill(piece(Buffer.alloc(1e6))),
    deflateRawSync(''),
  ]);
  return { packed, size: head.length + millions * 1e6 };
}

/** The first page's levels become one run of a billion. */
function stallingParquet() {
  const bytes = readFileSync(fixture('pages-plain.parquet'));
  const levels = bytes.indexOf(Buffer.from([6, 0, 0, 0, 11]));
  bytes.set([0xfe, 0xff, 0xff, 0xff, 0x07, 1], levels + 4);
  return bytes;
}

for (const [name, make, message] of [
  [
    'a header of a million columns',
    () => csv(Array.from({ length: 1e6 }, (_, at) => `c${at}`).join(), 2, () => ['1,'.repeat(999_999), 0]),
    WIDE,
  ],
  ['a line of 12 million columns', () => `${'1,'.repeat(12e6)}0\n`, WIDE],
  ['12 million columns between spaces', () => `${'1 '.repeat(12e6)}0\n`, WIDE],
  ['a late line of 12 million columns', () => `${'1,0\n2,1\n'.repeat(20_000)}${'1,'.repeat(12e6)}0\n`, WIDE],
  ['a record of 12 million values', () => `{"x": [${'1,'.repeat(12e6)}0], "y": 1}`, WIDE],
  [
    'a LEAF row of 12 million values',
    () => `{"user_data": {"a": {"x": [[${'1,'.repeat(12e6)}0]], "y": [1]}}}`,
    WIDE,
  ],
  [
    'an ARFF row of 12 million values',
    () => `@relation r\n@attribute a real\n@attribute y real\n@data\n${'1,'.repeat(12e6)}0\n`,
    WIDE,
  ],
  ['a .npy table of 12 million columns', () => npy([1, 12e6], Buffer.alloc(12e6), '|u1'), WIDE],
  [
    'a .npz file of 1 MB that unpacks to 1 GB',
    () => npz({ x: zeros([250_000, 1000], '<f4'), y: npy([250_000], Buffer.alloc(250_000), '|u1') }),
    /would unpack to 1 GB, over 500 times.*savez/,
  ],
  [
    'rows of 30 million values',
    () => npz({ x: zeros([4, 3e7], '|u1'), y: npy([4], [0, 1, 0, 1]) }),
    /at most 10,000,000 values/,
  ],
  [
    'a sparse ARFF file that would fill over a terabyte',
    () =>
      `@relation r\n${csv('', 100_000, (at) => [`@attribute a${at} real`])}@data\n${'{5 1}\n'.repeat(2e6)}`,
    /would need [\d.]+ TB of memory/,
  ],
  [
    '200 million labels for a few rows',
    () => npz({ x: npy([2, 1], [1, 2]), y: zeros([2e8], '|u1') }),
    /shape \[2,1\] and .* has \[200000000\]/,
  ],
  [
    '200 million labels and as many rows',
    () => npz({ x: zeros([2e8, 1], '|u1'), y: zeros([2e8], '|u1') }),
    /would unpack to 400 MB/,
  ],
  [
    'a Parquet file of 1 kB with 420 million values',
    () => readFileSync(fixture('bomb-rows.parquet')),
    /would unpack to 3.36 GB/,
  ],
  [
    'a Parquet file of 1 kB with 3.5 GB of text',
    () => readFileSync(fixture('bomb-text.parquet')),
    /would unpack to 3.5 GB/,
  ],
  ['a damaged Parquet page', stallingParquet, /column "a", a page holds more values than it claims/],
]) {
  test.serial(`${name} is refused at once`, (t) =>
    assertRefusedAtOnce(t, capped(scratch(t, { rows: make() }), `${RUN} --data rows`), message),
  );
}

async function summaryWithin(t, files, words, most) {
  const result = await capped(scratch(t, files), `${RUN} ${words}`);
  t.is(result.code, 0, result.stderr);
  assertWithin(t, result, most);
  return JSON.parse(result.stdout);
}

test.serial('30,000 categories take no more room than their rows', async (t) => {
  const rows = csv('town,a,y', 90_000, (row) => [`t${row % 30_000}`, noise(row), row % 2]);
  const { features } = await summaryWithin(t, { rows }, '--data rows --test-fraction 0', {
    peakBytes: 300e6,
    cpuSeconds: 10,
  });
  t.is(features, 30_001);
});

// If matching took time quadratic in the columns, either case would take minutes.
test.serial('100,000 columns are matched by name, also in records and among repeated cells', async (t) => {
  const names = Array.from({ length: 100_000 }, (_, at) => `c${at}`);
  const cellsOf = (row) => names.map((_, at) => (row + at) % 2);
  const files = {
    rows: csv(`${names},y`, 4, (row) => [...cellsOf(row), row % 2]),
    other:
      `${JSON.stringify({ Y: 1, ...Object.fromEntries(names.toReversed().map((name) => [name.toUpperCase(), 0])) })}\n`.repeat(
        2,
      ),
  };
  const summary = await summaryWithin(t, files, '--data rows --test-data other', {
    peakBytes: 600e6,
    cpuSeconds: 20,
  });
  t.like(summary, { features: 100_000, testRows: 2 });
});
