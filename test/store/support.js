// Data sets of every kind, and runs on them that can be compared bit for bit.

import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { conv2d } from 'localsgd/layers';
import { resolveSpec } from '../../dist/options/spec.js';
import { trainOptions } from '../../dist/options/train-options.js';
import { prepareStore } from '../../dist/run/setup/prepare-store.js';
import { npy, npz } from '../data/numpy.js';
import { png } from '../data/pictures.js';
import { csv, idx, noise } from '../data/support.js';
import { scratch } from '../support/command.js';
import { trainOn } from '../support/engines.js';
import { indices } from '../support/numbers.js';

const matrix = (rows, width, cellAt) =>
  indices(rows * width).map((at) => cellAt(Math.floor(at / width), at % width));
const wide = (rows, width) =>
  matrix(rows, width + 1, (row, c) =>
    c < width ? (c + 1) * noise(row * width + c) + c : Number(noise(row * width) > 0),
  );
/** Most pixels are black. */
const pixels = (rows, width) =>
  matrix(rows, width, (row, c) => (noise(row * width + c) > 0.9 ? 255 - ((row + c) % 200) : 0));
const labels = (rows, classes) => indices(rows).map((row) => (row * row + (row >> 2)) % classes);

export const PEOPLE = csv('id,site,age,town,code,gone,score,y', 600, (row) => [
  row,
  ['north', 'south', 'east'][row % 3],
  row % 17 === 0 ? 'NA' : 40 + 20 * noise(row),
  // One town is so rare that some seeds leave it to the test rows.
  row === 77 ? 'far' : `t${(row * 7) % 11}`,
  (row * row) % 5,
  row % 29 === 0 ? -200 : row % 31 === 0 ? 'inf' : noise(3 * row),
  noise(row + 0.5),
  row % 101 === 0 ? '' : noise(row) > 0 ? 'yes' : 'no',
]);

export const WIDE_NPY = npy([700, 41], wide(700, 40));

export const LIBSVM = indices(400)
  .map((row) => {
    const entries = indices(row % 60).map((at) => `${1 + 7 * at + (row % 7)}:${noise(row * 60 + at) || 1}`);
    return `${row === 9 ? 'NaN' : row % 3} ${entries.join(' ')}\n`;
  })
  .join('');

export const IDX = {
  'idx/train-images-idx3-ubyte': idx([1500, 10, 10], pixels(1500, 100)),
  'idx/train-labels-idx1-ubyte': idx([1500], labels(1500, 2)),
  'idx/t10k-images-idx3-ubyte.gz': gzipSync(idx([50, 10, 10], pixels(50, 100).reverse())),
  'idx/t10k-labels-idx1-ubyte': idx([50], labels(50, 2)),
};

export const SMALL_CNN = { hidden: [conv2d({ channels: 3, kernel: 3, act: 'relu' })] };

const leafUser = (user) => ({
  x: indices(20 + user).map((row) => [noise(row + user), noise(2 * row), row / 8]),
  y: labels(20 + user, 3),
});

export const FILES = {
  'people.csv': PEOPLE,
  'more.csv': PEOPLE.split('\n')
    .filter((_, line) => line % 4 === 0)
    .join('\n'),
  'towns.csv': csv('a,town,b,y', 3000, (row) => [
    noise(row),
    `t${(row * 7) % 1100}`,
    row % 3,
    noise(row) > 0 ? 1 : 0,
  ]),
  'wide.npy': WIDE_NPY,
  'gaps.npy': npy(
    [300, 21],
    wide(300, 20).map((cell, at) => (at % 21 < 20 && at % 37 === 0 ? Number.NaN : cell)),
    '<f8',
  ),
  'integers.npy': npy(
    [300, 9],
    wide(300, 8).map((cell) => Math.round(9 * cell)),
    '<i8',
  ),
  // Bytes come first, then floats, and then doubles.
  'widening.csv': csv('', 9000, (row) => [
    ...indices(31).map((c) => ((row * (c + 3) ** 2) % 251) / (row < 4200 ? 1 : row < 8500 ? 4 : 10)),
    row % 2,
  ]),
  'pixels.csv': csv('', 200, (row) => [row % 2, ...pixels(200, 64).slice(64 * row, 64 * row + 64)]),
  'sparse.svm': LIBSVM,
  'test.svm': '1 2:0.5 9000:1\n0 3:1\n2 1:2 8:1\n',
  'signals.npz': npz({
    x: npy(
      [120, 6, 6, 3],
      matrix(120, 108, (row, c) => 30 * noise(row * 108 + c) + c),
    ),
    y: npy([120], labels(120, 2), '<i4'),
  }),
  'xy/x.npy': npy([120, 6, 6, 3], pixels(120, 108), '|u1'),
  'xy/y.npy': npy([120], labels(120, 2), '<i8'),
  'leaf.json': JSON.stringify({
    users: ['a', 'b', 'c'],
    user_data: { a: leafUser(0), b: leafUser(1), c: leafUser(2) },
  }),
  ...IDX,
  // The first images are grey, and later ones have colour.
  ...Object.fromEntries(
    indices(12).map((at) => [
      `pictures/${at < 6 ? 'cat' : 'dog'}/${at}.png`,
      png(6, 6, (y, x) => (at < 3 ? 9 * (y + at) : [9 * y, 20 * at, 30 * x])),
    ]),
  ),
};

/** What `localsgd prepare` does, without its process. */
export async function prepared(t, train, data = {}) {
  const folder = join(scratch(t), 'store');
  const spec = resolveSpec(trainOptions.resolve({ data: { train, ...data } })).data;
  await prepareStore(spec, folder, false, { warn() {}, onRows() {} });
  return folder;
}

/** All that a run gives, but for its times and its data's name. */
export async function outcomeOf(engine, options) {
  const { model, history, summary } = await trainOn(
    engine,
    { seed: 3, rounds: 3, ...options },
    { onWarning() {} },
  );
  const timeless = (metrics) =>
    Object.entries(metrics).filter(([key]) => !/seconds|PerSecond|warnings/i.test(key));
  return {
    model: Buffer.concat([...model.encode()]).toString('base64'),
    history: history.map(timeless),
    summary: timeless(summary),
  };
}
