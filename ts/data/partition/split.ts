// Splits rows into training and test rows, and records the split so that a later run can repeat it.
import { keyFor, Purpose } from '../../random/generator.js';
import { shuffledRange } from '../../random/shuffle.js';
import { indicesWhere, range } from '../../support/numbers.js';
import type { Categories } from '../rows/labels.js';

/** A model file has room for only this many spared rows. With more, its record says that every row was trained on. */
const MOST_SPARED = 100_000;

/** Which rows of a data set a model was trained on. Model files hold it, as docs/reference/formats.md describes. */
export interface SplitRecord {
  /** How many rows the data set had. `checksum` tells them from other rows. */
  readonly rows: number;
  readonly checksum?: string;
  /** The first row that this record splits. Earlier records cover the rows before it. */
  readonly first: number;
  readonly seed: number;
  readonly fraction: number;
  /** How many rows were held out. They are the first of the seed's shuffle that are not `spared`. */
  readonly heldOut: number;
  /** Rows that were due to be held out, but were trained on, since a node would have had none. */
  readonly spared: readonly number[];
  readonly holdOut?: HoldOutRecord;
}

/** The rows that a run held out beside its test rows: the seed that drew them, and a checksum of each kind. */
export interface HoldOutRecord {
  readonly seed: number;
  readonly validation?: string;
  readonly nodeTest?: string;
}

/** A record whose rows were found again, from `offset` on. */
export interface FoundSplit extends SplitRecord {
  readonly offset: number;
}

export interface Split {
  /** Both lists hold row numbers, in the file's order. */
  readonly train: Int32Array;
  readonly test: Int32Array;
  readonly record: SplitRecord;
}

function drawingOrder(seed: number, first: number, end: number): Int32Array {
  const order = shuffledRange(keyFor(seed, Purpose.split), end - first);
  return first === 0 ? order : order.map((row) => first + row);
}

/** How many rows the records cover. They start at row 0, and adjoin or overlap, so they leave no hole. */
export function rowsCoveredBy(records: readonly FoundSplit[]): number {
  return records.reduce((most, { offset, rows }) => Math.max(most, offset + rows), 0);
}

/** The rows that the records cover and that no run was trained on. */
export function untrainedRows(records: readonly FoundSplit[]): Int32Array {
  const isSeen = new Uint8Array(rowsCoveredBy(records));
  for (const { offset, first, rows, seed, heldOut, spared } of records) {
    const isSpared = new Set(spared);
    const order = drawingOrder(seed, first, rows).filter((row) => !isSpared.has(row));
    for (const row of spared) isSeen[offset + row] = 1;
    for (const row of order.subarray(heldOut)) isSeen[offset + row] = 1;
  }
  return range(isSeen.length).filter((row) => !isSeen[row]);
}

/**
 * Holds out `fraction` of the rows at random, and at least one if the fraction is not 0. The last training
 * row of a group (or of all) is never taken, so that no node is left empty.
 *
 * @param earlier The splits that the starting weights were trained under. Among the rows that these cover,
 * only those that all of them held out are held out again.
 */
export function splitRows(
  rowCount: number,
  fraction: number,
  seed: number,
  groups?: Categories,
  earlier: readonly FoundSplit[] = [],
): Split {
  const ofAll = { rows: rowCount, first: 0, seed, fraction, heldOut: 0, spared: [] };
  if (fraction === 0) return { train: range(rowCount), test: new Int32Array(), record: ofAll };
  const groupOf = (row: number): number => groups?.indices[row] ?? 0;
  const remaining = new Int32Array(groups?.labels.length ?? 1);
  for (let row = 0; row < rowCount; row++) remaining[groupOf(row)]++;

  const isTest = new Uint8Array(rowCount);
  const spared: number[] = [];
  const holdOut = (candidates: Int32Array, wanted: number): number => {
    let taken = 0;
    for (let at = 0; at < candidates.length && taken < wanted; at++) {
      const row = candidates[at];
      if (remaining[groupOf(row)] === 1) spared.push(row);
      else {
        remaining[groupOf(row)]--;
        isTest[row] = 1;
        taken++;
      }
    }
    return taken;
  };
  const first = rowsCoveredBy(earlier);
  holdOut(untrainedRows(earlier), Infinity);
  const wanted = Math.max(Math.round(fraction * (rowCount - first)), 1);
  const heldOut = first < rowCount ? holdOut(drawingOrder(seed, first, rowCount), wanted) : 0;
  return {
    train: indicesWhere(rowCount, (row) => !isTest[row]),
    test: indicesWhere(rowCount, (row) => isTest[row]),
    record: spared.length > MOST_SPARED ? ofAll : { ...ofAll, first, heldOut, spared },
  };
}
