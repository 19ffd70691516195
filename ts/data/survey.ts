// A look at the sizes of the numbers in each column, for the faults that show only there.
import { range } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { grouped, listed, show } from '../support/wording.js';
import { isWord } from './cells.js';
import type { Examples, SparseFeatures } from './examples.js';
import type { Grid } from './grid.js';

const SAMPLE_CELLS = 1 << 15;
const FEWEST_SAMPLE_ROWS = 500;
const MOST_SAMPLE_COLUMNS = 1 << 16;
/** Beyond this ratio of the largest column's size to a narrow one's range, SGD all but ignores the narrow one. */
const WIDEST_RATIO = 4;
/** Beside the bias's input of 1, columns with no more range than this are ignored too. */
const NARROWEST_RANGE = 0.01;
const FEWEST_REPEATS = 3;
/** With fewer other values, a column holds codes, of which none is out of place. */
const FEWEST_OTHERS = 8;

function sample(total: number, most: number): Int32Array {
  // The golden ratio spreads them evenly, and falls in step with no period.
  return total <= most ? range(total) : range(most).map((at) => ((at * 0.6180339887498949) % 1) * total);
}

function sampleRows(rowCount: number, width: number): Int32Array {
  return sample(rowCount, Math.max(Math.floor(SAMPLE_CELLS / width), FEWEST_SAMPLE_ROWS));
}

interface Extent {
  readonly low: number;
  readonly high: number;
  /** The root mean square. */
  readonly size: number;
}

function numbersIn(grid: Grid, slot: number, rows: Int32Array, into: Float64Array): Float64Array {
  let count = 0;
  for (let at = 0; at < rows.length; at++) {
    const cell = grid.at(rows[at], slot);
    if (!Number.isNaN(cell) && !isWord(cell)) into[count++] = cell;
  }
  return into.subarray(0, count);
}

function extentOf(values: Float64Array): Extent {
  let low = Infinity;
  let high = -Infinity;
  let squares = 0;
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (value < low) low = value;
    if (value > high) high = value;
    squares += value * value;
  }
  return { low, high, size: Math.sqrt(squares / values.length) || 0 };
}

/** Ranges, unlike deviations, are the same for a rare pixel or word as for a common one. */
function areUneven(extents: readonly Extent[]): boolean {
  const ranges = Float64Array.from(extents, ({ low, high }) => high - low)
    .filter((each) => each > 0)
    .sort();
  if (ranges.length === 0) return false;
  const largest = extents.reduce((most, { size }) => Math.max(most, size), 0);
  const narrow = ranges[Math.floor(ranges.length / 10)];
  return largest > WIDEST_RATIO * narrow || ranges[ranges.length - 1] < NARROWEST_RANGE;
}

function sparseExtents({ starts, indices, values }: SparseFeatures, rowCount: number): Extent[] {
  const rows = sampleRows(rowCount, 1 + starts[rowCount] / rowCount);
  const columns = new Map<number, number[]>();
  for (const row of rows) {
    for (let at = starts[row]; at < starts[row + 1]; at++)
      if (!columns.get(indices[at])?.push(values[at])) columns.set(indices[at], [values[at]]);
  }
  // A column of few entries shows too little of its range.
  return [...columns.values()]
    .filter(({ length }) => 2 * length >= rows.length)
    .map((column) => extentOf(Float64Array.from(column.length < rows.length ? [0, ...column] : column)));
}

/** Whether the columns differ so widely in scale or centre that no one learning rate serves them all. */
export function isUnscaled({ features, rowCount }: Examples): boolean {
  if (features.kind === 'sparse') return areUneven(sparseExtents(features, rowCount));
  if (features.kind === 'array' && features.isSignal) return false;
  const { grid } = features;
  const slots =
    features.kind === 'table'
      ? features.columns.map(({ slot }) => slot)
      : sample(grid.width, MOST_SAMPLE_COLUMNS);
  const rows = sampleRows(rowCount, slots.length);
  const scratch = new Float64Array(rows.length);
  return areUneven(Array.from(slots, (slot) => extentOf(numbersIn(grid, slot, rows, scratch))));
}

/** A value such as -200 or 9999, which recurs far from all others. */
function isSentinel(value: number, values: Float64Array): boolean {
  const isNines = /^-?9{2,}(\.9+)?$/.test(String(value));
  if (!(Number.isInteger(value) || isNines)) return false;
  let low = Infinity;
  let high = -Infinity;
  let repeats = 0;
  for (let at = 0; at < values.length; at++) {
    const other = values[at];
    if (other === value) repeats++;
    else {
      if (other < low) low = other;
      if (other > high) high = other;
    }
  }
  const farEnough = value < 0 && low >= 0 ? 0.25 : value < 0 || isNines ? 1 : 10;
  return (
    Math.max(low - value, value - high) > farEnough * (high - low) &&
    repeats >= FEWEST_REPEATS &&
    // Many zeros are what counts and amounts are like.
    (value !== 0 || 2 * repeats < values.length) &&
    new Set(values).size > FEWEST_OTHERS
  );
}

function sentinelIn(values: Float64Array): number | undefined {
  const { low, high } = extentOf(values);
  return [low, high].find((value) => isSentinel(value, values));
}

/** `numeric` are the table's features that are used as numbers. */
export function warnOfSentinels(examples: Examples, numeric: (feature: number) => boolean, warn: Warn): void {
  const { features, targets, rowCount } = examples;
  if (features.kind !== 'table') return;
  const { grid, layout } = features;
  const columns = [
    ...features.columns.filter((_, feature) => numeric(feature)),
    ...targets.map(({ name }, target) => ({ name, slot: layout.features.length + target })),
  ];
  const rows = sampleRows(rowCount, columns.length);
  const scratch = new Float64Array(rows.length);
  const namesOf = new Map<number, string[]>();
  for (const { name, slot } of columns) {
    const value = sentinelIn(numbersIn(grid, slot, rows, scratch));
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
