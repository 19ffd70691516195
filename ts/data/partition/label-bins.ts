// Sorts the training rows into a few named bins by their target, so that a report can show what each node holds.
import { grouped, rounded } from '../../support/wording.js';
import type { Label } from '../rows/examples.js';

const MOST_BINS = 40;
const RANGES = 8;

export interface LabelBins {
  readonly names: readonly string[];
  /** Each training row's index in `names`, shard after shard. */
  readonly binOfRow: Uint8Array;
}

/** A bin for each class. If there are too many classes, the rarest share one bin. */
export function binByClass(
  rows: Int32Array,
  classOfRow: Float64Array,
  classes: readonly Label[],
  counts: readonly number[],
): LabelBins {
  const others = classes.length > MOST_BINS ? classes.length - MOST_BINS + 1 : 0;
  const named = [...classes.keys()]
    .sort((a, b) => counts[b] - counts[a])
    .slice(0, classes.length - others)
    .sort((a, b) => a - b);
  const binOfClass = new Uint8Array(classes.length).fill(named.length);
  for (const [bin, index] of named.entries()) binOfClass[index] = bin;
  const names = named.map((index) => String(classes[index]));
  // Bytes stay in cache while they are picked at random.
  const [bins, binOfRow] = [new Uint8Array(classOfRow.length), new Uint8Array(rows.length)];
  for (let row = 0; row < bins.length; row++) bins[row] = binOfClass[classOfRow[row]];
  for (let at = 0; at < rows.length; at++) binOfRow[at] = bins[rows[at]];
  return {
    names: others > 0 ? [...names, `(${grouped(others)} rarer classes)`] : names,
    binOfRow,
  };
}

function rangeOf(values: Float64Array): [low: number, high: number] {
  let low = Infinity;
  let high = -Infinity;
  for (let at = 0; at < values.length; at++) {
    if (values[at] < low) low = values[at];
    if (values[at] > high) high = values[at];
  }
  return [low, high];
}

/** Bins of equal width over a regression's target. */
export function binByRange(rows: Int32Array, targetOf: (row: number) => number): LabelBins {
  const targets = new Float64Array(rows.length);
  for (let at = 0; at < rows.length; at++) targets[at] = targetOf(rows[at]);
  const [low, high] = rangeOf(targets);
  const binOfRow = new Uint8Array(rows.length);
  if (low === high) return { names: [String(low)], binOfRow };
  const width = (high - low) / RANGES;
  for (let at = 0; at < rows.length; at++)
    binOfRow[at] = Math.min(Math.floor((targets[at] - low) / width), RANGES - 1);
  // Enough digits to tell two bounds apart, also far from zero.
  const digits = Math.min(2 + Math.ceil(Math.log10(Math.max(-low, high) / width)), 17);
  const bound = (index: number): string => rounded(low + index * width, digits);
  return {
    names: Array.from({ length: RANGES }, (_, index) => `${bound(index)} to ${bound(index + 1)}`),
    binOfRow,
  };
}
