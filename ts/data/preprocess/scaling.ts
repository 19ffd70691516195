import { channelFinder, type ImageLayout } from '../store/image.js';
import type { RowMatrix } from '../store/row-matrix.js';
import { nativeColumns } from './native-columns.js';

/** The addon takes memory for each row of a call. */
const ROWS_AT_ONCE = 1 << 16;

/** Per column: a value is stored as (value − mean) / scale. */
export interface Scaling {
  readonly mean: readonly number[];
  readonly scale: readonly number[];
}

/**
 * The mean and the population deviation, over `rows`, of the column at each of `offsets`. A constant column
 * gets a scale of 1. A missing value counts as the mean, which is what it will be filled with.
 *
 * @param image If it is given, the statistics are those of each column's channel.
 */
export function fitScaling(
  matrix: RowMatrix,
  offsets: Int32Array,
  rows: Int32Array,
  image?: ImageLayout,
): Scaling {
  // Sums are taken from the first value, so that a constant column's mean is exact and its deviation 0.
  const origin = Float64Array.from(offsets, (offset) => {
    const row = rows.find((each) => !Number.isNaN(matrix.at(each, offset)));
    return row === undefined ? 0 : matrix.at(row, offset);
  });
  const { sums, gaps } = sumColumns(matrix, offsets, rows, origin, false);
  const mean = sums.map((total, c) => origin[c] + total / (rows.length - gaps[c] || 1));
  const { sums: squares } = sumColumns(matrix, offsets, rows, mean, true);
  if (image)
    return byChannel(
      [...mean],
      squares.map((total) => total / rows.length),
      image,
    );
  return { mean: [...mean], scale: Array.from(squares, (total) => Math.sqrt(total / rows.length) || 1) };
}

/** Sums each column's values less its centre, or the squares of those, and counts its missing values. */
function sumColumns(
  matrix: RowMatrix,
  offsets: Int32Array,
  rows: Int32Array,
  centres: Float64Array,
  squares: boolean,
): { sums: Float64Array; gaps: Float64Array } {
  const [sums, gaps] = [new Float64Array(offsets.length), new Float64Array(offsets.length)];
  for (let first = 0; first < rows.length; first += ROWS_AT_ONCE) {
    const some = rows.subarray(first, first + ROWS_AT_ONCE);
    const native = nativeColumns(matrix, some, offsets);
    native?.addon.sumColumns(...native.selection, centres, squares, sums, gaps);
    for (let r = 0; !native && r < some.length; r++) {
      const block = matrix.blockOf(some[r]);
      const start = matrix.startOf(some[r]);
      for (let c = 0; c < offsets.length; c++) {
        const deviation = block[start + offsets[c]] - centres[c];
        if (Number.isNaN(deviation)) gaps[c]++;
        else sums[c] += squares ? deviation * deviation : deviation;
      }
    }
  }
  return { sums, gaps };
}

/** Pools the statistics of the columns of each channel, and gives them to all its columns. */
function byChannel(means: readonly number[], variances: Float64Array, image: ImageLayout): Scaling {
  const channelOf = channelFinder(image);
  const [channels] = image.shape;
  const averaged = (valueAt: (column: number) => number): Float64Array => {
    // As above, sums are taken from the first value.
    const [origins, sums] = [new Map<number, number>(), new Float64Array(channels)];
    for (let column = 0; column < means.length; column++) {
      const channel = channelOf(column);
      if (!origins.has(channel)) origins.set(channel, valueAt(column));
      sums[channel] += valueAt(column) - (origins.get(channel) ?? 0);
    }
    return sums.map((total, channel) => (origins.get(channel) ?? 0) + (total * channels) / means.length);
  };
  const mean = averaged((column) => means[column]);
  const variance = averaged((column) => variances[column] + (means[column] - mean[channelOf(column)]) ** 2);
  return {
    mean: means.map((_, column) => mean[channelOf(column)]),
    scale: means.map((_, column) => Math.sqrt(variance[channelOf(column)]) || 1),
  };
}

/** What an image's bytes are divided by. */
export const MAX_PIXEL = 255;

export function uniformScaling(width: number, scale: number): Scaling {
  return { mean: new Array(width).fill(0), scale: new Array(width).fill(scale) };
}
