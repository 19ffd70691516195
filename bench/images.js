// Images for the benchmarks, as folders of IDX files that both we and the peers read.
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Draws, keyFor, Purpose } from '../dist/random/generator.js';

export const FASHION_FOLDER = process.env.FASHION_MNIST ?? '/usr/share/datasets/fashion-mnist';
const [IMAGES, LABELS] = ['train-images-idx3-ubyte', 'train-labels-idx1-ubyte'];

function writeIdx(path, sizes, bytes) {
  const head = Buffer.from([0, 0, 8, sizes.length, ...new Uint8Array(4 * sizes.length)]);
  for (const [axis, size] of sizes.entries()) head.writeUInt32BE(size, 4 + 4 * axis);
  writeFileSync(
    path,
    Buffer.concat([
      head,
      bytes.subarray(
        0,
        sizes.reduce((a, b) => a * b),
      ),
    ]),
  );
}

function writeImages(parent, rows, shape, pixels, labels) {
  const folder = mkdtempSync(join(parent, 'images-'));
  writeIdx(join(folder, IMAGES), [rows, ...shape], pixels);
  writeIdx(join(folder, LABELS), [rows], labels);
  return { folder, rows, shape };
}

function readIdx(folder, name) {
  const path = join(folder, name);
  if (existsSync(path)) return readFileSync(path);
  if (existsSync(`${path}.gz`)) return gunzipSync(readFileSync(`${path}.gz`));
  throw new Error(
    `${path}.gz is missing. Install Debian's dataset-fashion-mnist, or name its folder in FASHION_MNIST.`,
  );
}

/** The first training rows of Fashion-MNIST, or of a folder like it. */
export function firstImages(parent, rows, folder = FASHION_FOLDER) {
  const [pixels, labels] = [readIdx(folder, IMAGES).subarray(16), readIdx(folder, LABELS).subarray(8)];
  return writeImages(parent, rows, [1, 28, 28], pixels, labels);
}

/** All of Fashion-MNIST, with its test rows. */
export function allImages(parent) {
  const images = firstImages(parent, 60_000);
  for (const name of [IMAGES, LABELS].map((each) => each.replace('train', 't10k')))
    writeFileSync(join(images.folder, name), readIdx(FASHION_FOLDER, name));
  return images;
}

/** Random bytes of CIFAR's shape. Most rows are of one class, so that a few steps are enough to lower the loss. */
export function randomImages(parent, rows) {
  const draws = new Draws(keyFor(1, Purpose.init), 0);
  const pixels = Uint8Array.from({ length: rows * 3 * 32 * 32 }, () => 256 * draws.uniform());
  const labels = Uint8Array.from({ length: rows }, (_, row) => (row % 8 === 0 ? (row / 8) % 10 : 0));
  return writeImages(parent, rows, [3, 32, 32], pixels, labels);
}
