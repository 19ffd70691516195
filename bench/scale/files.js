// Made-up data of any size, written a piece at a time.
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MNIST_FOLDER } from '../support.js';

const ROWS_AT_ONCE = 10_000;
export const COLUMNS = 100;

function writePieces(path, head, rows, pieceOf) {
  const file = openSync(path, 'w');
  writeFileSync(file, head);
  for (let first = 0; first < rows; first += ROWS_AT_ONCE)
    writeFileSync(file, pieceOf(Math.min(ROWS_AT_ONCE, rows - first), first));
  closeSync(file);
  return path;
}

function npyHead(type, shape) {
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape.join(', ')},), }`;
  return Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, 'latin1');
}

/** Columns of unlike scales, and then a class by a noisy linear rule. */
function numberRows(count) {
  const cells = new Float32Array(count * COLUMNS);
  for (let start = 0; start < cells.length; start += COLUMNS) {
    for (let c = 0; c < COLUMNS - 1; c++) cells[start + c] = (Math.random() - 0.5) * (1 + c);
    cells[start + COLUMNS - 1] = Number(cells[start] + cells[start + 1] + Math.random() > 0.5);
  }
  return cells;
}

export function writeNumbers(path, rows) {
  return writePieces(path, npyHead('<f4', [rows, COLUMNS]), rows, numberRows);
}

/** The same as text, with three decimals. Its pieces repeat, since printing numbers is slow. */
export function writeCsv(path, rows) {
  const cells = Array.from(numberRows(ROWS_AT_ONCE), (cell) => Math.round(1000 * cell) / 1000);
  const lines = Array.from(
    { length: ROWS_AT_ONCE },
    (_, row) => `${cells.slice(row * COLUMNS, (row + 1) * COLUMNS)}\n`,
  );
  const text = Buffer.from(lines.join(''));
  return writePieces(path, '', rows, () => text);
}

/** 40 non-zeros in a row, out of 20,000 columns. */
export function writeLibsvm(path, rows) {
  const line = () =>
    `${Math.round(Math.random())} ${Array.from({ length: 40 }, (_, at) => `${1 + 500 * at + Math.floor(500 * Math.random())}:1`).join(' ')}\n`;
  return writePieces(path, '', rows, (count) => Array.from({ length: count }, line).join(''));
}

/** MNIST's training images, again and again, as x.npy and y.npy. */
export function writeImages(folder, rows) {
  return [
    ['x', 'images-idx3', 16, [28, 28]],
    ['y', 'labels-idx1', 8, []],
  ].map(([name, file, skipped, sizes]) => {
    const bytes = readFileSync(join(MNIST_FOLDER, `train-${file}-ubyte`)).subarray(skipped);
    const width = bytes.length / 60_000;
    const pieceOf = (count, first) => bytes.subarray((first % 60_000) * width).subarray(0, count * width);
    return writePieces(join(folder, `${name}.npy`), npyHead('|u1', [rows, ...sizes]), rows, pieceOf);
  });
}
