import { channelFinder, type ImageLayout } from '../rows/image.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import { type PassHooks, passOver } from '../scan/row-passes.js';
import { nativeColumns } from './native-columns.js';

/** Per column: a value is stored as (value − mean) / scale. */
export interface Scaling {
  readonly mean: readonly number[];
  readonly scale: readonly number[];
}

/** Some columns of some rows. */
interface Selection {
  readonly matrix: RowMatrix;
  readonly offsets: Int32Array;
  readonly rows: Int32Array;
  readonly hooks?: PassHooks;
}

function sumAround(
  { matrix, offsets, rows, hooks }: Selection,
  centres: Float64Array,
  squares: boolean,
): Promise<ColumnSums> {
  return passOver(
    {
      topic: `${squares ? 'squares' : 'sums'} of ${offsets.length} columns`,
      isOnDisk: matrix.isOnDisk,
      rows: offsets.length > 0 ? rows : new Int32Array(),
      state: { sums: new Float64Array(offsets.length), gaps: new Float64Array(offsets.length) },
      add(some: Int32Array, state: ColumnSums): void {
        for (const [held, own] of matrix.inMemory(some))
          addColumns(held, offsets, own, centres, squares, state);
      },
    },
    hooks,
  );
}

/**
 * The mean and the population deviation, over `rows`, of the column at each of `offsets`. A constant column
 * gets a scale of 1. A missing value counts as the mean, which is what it will be filled with.
 *
 * @param image If it is given, the statistics are those of each column's channel.
 * @param meansOnly Saves a pass over the rows, and leaves the scales of no use.
 */
export async function fitScaling(
  matrix: RowMatrix,
  offsets: Int32Array,
  rows: Int32Array,
  { image, hooks, meansOnly }: { image?: ImageLayout; hooks?: PassHooks; meansOnly?: boolean } = {},
): Promise<Scaling> {
  const selection = { matrix, offsets, rows, hooks };
  // Sums are taken from the first value, so that a constant column's mean is exact and its deviation 0.
  const origin = Float64Array.from(offsets, (offset) => {
    const row = rows.find((each) => !Number.isNaN(matrix.at(each, offset)));
    return row === undefined ? 0 : matrix.at(row, offset);
  });
  const { sums, gaps } = await sumAround(selection, origin, false);
  const mean = sums.map((total, c) => origin[c] + total / (rows.length - gaps[c] || 1));
  const squares = meansOnly ? new Float64Array(mean.length) : (await sumAround(selection, mean, true)).sums;
  const variances = squares.map((total) => total / rows.length);
  if (image) return byChannel([...mean], variances, image);
  return { mean: [...mean], scale: Array.from(variances, (variance) => Math.sqrt(variance) || 1) };
}

interface ColumnSums {
  readonly sums: Float64Array;
  readonly gaps: Float64Array;
}

/** Adds each column's values less its centre, or the squares of those, and counts its missing values. */
function addColumns(
  matrix: RowMatrix,
  offsets: Int32Array,
  rows: Int32Array,
  centres: Float64Array,
  squares: boolean,
  { sums, gaps }: ColumnSums,
): void {
  const native = nativeColumns(matrix, rows, offsets);
  native?.addon.sumColumns(...native.selection, centres, squares, sums, gaps);
  for (let r = 0; !native && r < rows.length; r++) {
    const block = matrix.blockOf(rows[r]);
    const start = matrix.startOf(rows[r]);
    for (let c = 0; c < offsets.length; c++) {
      const deviation = block[start + offsets[c]] - centres[c];
      if (Number.isNaN(deviation)) gaps[c]++;
      else sums[c] += squares ? deviation * deviation : deviation;
    }
  }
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
