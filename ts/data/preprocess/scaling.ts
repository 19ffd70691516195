import type { RowMatrix } from '../store/row-matrix.js';

/** Per column: a value is stored as (value − mean) / scale. */
export interface Scaling {
  readonly mean: readonly number[];
  readonly scale: readonly number[];
}

/**
 * The mean and the population deviation, over `rows`, of the column at each of `offsets`. A constant column
 * gets a scale of 1. A missing value counts as the mean, which is what it will be filled with.
 */
export function fitScaling(matrix: RowMatrix, offsets: Int32Array, rows: Int32Array): Scaling {
  const width = offsets.length;
  // Sums are taken from the first value, so that a constant column's mean is exact and its deviation 0.
  const origin = Float64Array.from(offsets, (offset) => {
    const row = rows.find((each) => !Number.isNaN(matrix.at(each, offset)));
    return row === undefined ? 0 : matrix.at(row, offset);
  });
  const sums = new Float64Array(width);
  const counts = new Float64Array(width).fill(rows.length);
  for (let r = 0; r < rows.length; r++) {
    const block = matrix.blockOf(rows[r]);
    const start = matrix.startOf(rows[r]);
    for (let c = 0; c < width; c++) {
      const value = block[start + offsets[c]];
      if (Number.isNaN(value)) counts[c]--;
      else sums[c] += value - origin[c];
    }
  }
  const mean = sums.map((total, c) => origin[c] + total / (counts[c] || 1));
  const squares = new Float64Array(width);
  for (let r = 0; r < rows.length; r++) {
    const block = matrix.blockOf(rows[r]);
    const start = matrix.startOf(rows[r]);
    for (let c = 0; c < width; c++) {
      const deviation = block[start + offsets[c]] - mean[c];
      if (!Number.isNaN(deviation)) squares[c] += deviation * deviation;
    }
  }
  return { mean: [...mean], scale: Array.from(squares, (total) => Math.sqrt(total / rows.length) || 1) };
}

/** What an image's bytes are divided by. */
export const MAX_PIXEL = 255;

export function uniformScaling(width: number, scale: number): Scaling {
  return { mean: new Array(width).fill(0), scale: new Array(width).fill(scale) };
}
