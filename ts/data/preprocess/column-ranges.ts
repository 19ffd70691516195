// Samples the range of each column, to find unscaled features and numbers that stand for missing values.
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { grouped, listed, show } from '../../support/wording.js';
import { LARGEST_NUMBER } from '../rows/cells.js';
import type { Examples, SparseFeatures } from '../rows/examples.js';
import { channelFinder, type ImageLayout } from '../rows/image.js';
import type { RowMatrix } from '../rows/row-matrix.js';

const SAMPLE_CELLS = 1 << 15;
const FEWEST_SAMPLE_ROWS = 500;
const MOST_SAMPLE_COLUMNS = 1 << 16;
/** SGD all but ignores a column if the largest column's size is over this many times its range. */
const WIDEST_RATIO = 4;
/** SGD also ignores columns with a smaller range than this, beside the bias's input of 1. */
const NARROWEST_RANGE = 0.01;
/** Values of a larger size than this are raw measurements, and not scaled already. */
const LARGEST_SCALED = 10;
/** A sentinel is a number, such as -200 or 9999, that stands for a missing value. It must occur this often. */
const FEWEST_REPEATS = 3;
/** A column with no more distinct values than this holds codes, none of which is a sentinel. */
const FEWEST_OTHERS = 8;

function sample(total: number, most: number): Int32Array {
  // Steps of the golden ratio spread the sample evenly, and do not line up with any period in the rows.
  return total <= most ? range(total) : range(most).map((at) => ((at * 0.6180339887498949) % 1) * total);
}

function sampleRows(rowCount: number, width: number): Int32Array {
  return sample(rowCount, Math.max(Math.floor(SAMPLE_CELLS / width), FEWEST_SAMPLE_ROWS));
}

/** The range and the size of the numbers in a column. */
class Extent {
  low = Infinity;
  high = -Infinity;
  /** The second lowest and the second highest distinct value. */
  nextLow = Infinity;
  nextHigh = -Infinity;
  private squares = 0;
  count = 0;

  /** The root mean square. */
  get size(): number {
    return Math.sqrt(this.squares / this.count) || 0;
  }

  add(value: number): void {
    this.squares += value * value;
    this.count++;
    if (value < this.nextLow && value !== this.low) {
      this.nextLow = Math.max(value, this.low);
      this.low = Math.min(value, this.low);
    }
    if (value > this.nextHigh && value !== this.high) {
      this.nextHigh = Math.min(value, this.high);
      this.high = Math.max(value, this.high);
    }
  }
}

function extentsOf(matrix: RowMatrix, offsets: ArrayLike<number>, rows: Int32Array): Extent[] {
  const extents = Array.from(offsets, () => new Extent());
  for (let at = 0; at < rows.length; at++) {
    const block = matrix.blockOf(rows[at]);
    const start = matrix.startOf(rows[at]);
    for (let column = 0; column < offsets.length; column++) {
      const cell = block[start + offsets[column]];
      // This skips both missing values and words.
      if (cell <= LARGEST_NUMBER) extents[column].add(cell);
    }
  }
  return extents;
}

/** Compares ranges and not deviations, since a rare pixel or word has the same range as a common one. */
function areUneven(extents: readonly Extent[]): boolean {
  const ranges = Float64Array.from(extents, ({ low, high }) => high - low)
    .filter((each) => each > 0)
    .sort();
  if (ranges.length === 0) return false;
  const largest = extents.reduce((most, { size }) => Math.max(most, size), 0);
  const narrow = ranges[Math.floor(ranges.length / 10)];
  return largest > WIDEST_RATIO * narrow || ranges[ranges.length - 1] < NARROWEST_RANGE;
}

function sparseExtents({ matrix }: SparseFeatures, rowCount: number): Extent[] {
  const rows = sampleRows(rowCount, 1 + matrix.entriesIn(rowCount) / rowCount);
  const { indices, values } = matrix.take(rows);
  const columns = new Map<number, Extent>();
  for (let at = 0; at < indices.length; at++) {
    if (!columns.has(indices[at])) columns.set(indices[at], new Extent());
    columns.get(indices[at])?.add(values[at]);
  }
  // A column of few entries shows too little of its range.
  const extents = [...columns.values()].filter(({ count }) => 2 * count >= rows.length);
  for (const extent of extents) if (extent.count < rows.length) extent.add(0);
  return extents;
}

/** Whether the columns differ so widely in scale or centre that no one learning rate serves them all. */
export function isUnscaled({ features, rowCount }: Examples): boolean {
  if (features.kind === 'sparse') return areUneven(sparseExtents(features, rowCount));
  if (features.kind === 'array' && features.isSignal) return false;
  const { matrix } = features;
  const offsets =
    features.kind === 'table'
      ? features.columns.map(({ offset }) => offset)
      : sample(matrix.width, MOST_SAMPLE_COLUMNS);
  return areUneven(extentsOf(matrix, offsets, sampleRows(rowCount, offsets.length)));
}

/** The same for the channels of rows with a shape. One channel is unscaled too if its values are large. */
export function hasUnscaledChannels({ features, rowCount }: Examples, image: ImageLayout): boolean {
  if (features.kind === 'sparse') return false;
  const { matrix } = features;
  const offsets =
    features.kind === 'table' ? features.columns.map(({ offset }) => offset) : range(matrix.width);
  const [columns, channelOf] = [sample(offsets.length, SAMPLE_CELLS), channelFinder(image)];
  const extents = Array.from({ length: image.shape[0] }, () => new Extent());
  for (const row of sample(rowCount, FEWEST_SAMPLE_ROWS))
    for (const column of columns) {
      const cell = matrix.at(row, offsets[column]);
      if (cell <= LARGEST_NUMBER) extents[channelOf(column)].add(cell);
    }
  return areUneven(extents) || extents.some(({ size }) => size > LARGEST_SCALED);
}

/** Whether a value lies as far from the others, which run from `low` to `high`, as a code such as -200 or 9999 does. */
function isFar(value: number, low: number, high: number): boolean {
  const distance = Math.max(low - value, value - high) / (high - low);
  if (!(distance > 0.25 && distance < Infinity)) return false;
  const isNines = /^-?9{2,}(\.9+)?$/.test(String(value));
  const farEnough = value < 0 && low >= 0 ? 0 : value < 0 || isNines ? 1 : 10;
  return (Number.isInteger(value) || isNines) && distance > farEnough;
}

function recursAmongMany(value: number, cells: Float64Array): boolean {
  const repeats = cells.filter((cell) => cell === value).length;
  // Counts and amounts often are mostly zeros, so a majority of zeros is no sentinel.
  return (
    repeats >= FEWEST_REPEATS &&
    (value !== 0 || 2 * repeats < cells.length) &&
    new Set(cells).size > FEWEST_OTHERS
  );
}

/** Warns of numbers that seem to stand for missing values. `numeric` says which features are used as numbers. */
export function warnOfSentinels(examples: Examples, numeric: (feature: number) => boolean, warn: Warn): void {
  const { features, targets, rowCount } = examples;
  if (features.kind !== 'table') return;
  const { matrix, layout, stored } = features;
  const columns = [
    ...features.columns.filter((_, feature) => numeric(feature)),
    ...stored.slice(layout.features.length, layout.features.length + targets.length),
  ];
  const rows = sampleRows(rowCount, columns.length);
  const extents = extentsOf(
    matrix,
    columns.map(({ offset }) => offset),
    rows,
  );
  const namesOf = new Map<number, string[]>();
  for (const [column, { name, offset }] of columns.entries()) {
    const { low, nextLow, nextHigh, high } = extents[column];
    const far = [isFar(low, nextLow, high) && low, isFar(high, low, nextHigh) && high].filter(
      (end) => end !== false,
    );
    const value = far.find((end) =>
      recursAmongMany(
        end,
        Float64Array.from(rows, (row) => matrix.at(row, offset)),
      ),
    );
    if (value !== undefined && !namesOf.get(value)?.push(name)) namesOf.set(value, [name]);
  }
  for (const [value, names] of [...namesOf].slice(0, 3)) {
    const where = names.length === 1 ? 'the column' : `the ${grouped(names.length)} columns`;
    warn(
      'DATA',
      `In ${examples.name}, ${value} recurs far from all other values of ${where} ${listed(names.map(show), 'and', 4)}, and is used as a number. If it means "not measured", pass --missing-values ${value}.`,
    );
  }
}
