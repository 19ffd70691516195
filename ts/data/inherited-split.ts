// Keeps the rows that a saved model was trained on out of the test rows, and says where that cannot be done.

import { isDeepStrictEqual } from 'node:util';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { contradict, type Inheritance } from './inherited.js';
import { rowsChecksum } from './partition/checksums.js';
import {
  type FoundSplit,
  type HoldOutRecord,
  rowsCoveredBy,
  type Split,
  type SplitRecord,
  splitRows,
  untrainedRows,
} from './partition/split.js';
import type { Examples } from './rows/examples.js';
import type { Categories } from './rows/labels.js';
import type { DataSpec } from './spec.js';

const KEY = 'data.testFraction';

/**
 * Finds the records' rows in `examples`. It looks at row 0 and wherever a match ends, so that files may be
 * joined in any order.
 */
export function findSplits(
  splits: readonly SplitRecord[],
  examples: Examples,
  targets: Float64Array,
): FoundSplit[] {
  const found: FoundSplit[] = [];
  const offsets = new Set([0]);
  for (const offset of offsets) {
    for (const split of splits) {
      const { rows, checksum } = split;
      if (offset + rows > examples.rowCount || checksum !== rowsChecksum(examples, targets, rows, offset))
        continue;
      found.push({ ...split, offset });
      offsets.add(offset + rows);
    }
  }
  return found;
}

/**
 * The test fraction. Rows that the model has a record of keep theirs, and new rows take it too unless the
 * user chose another.
 */
function fractionFor(spec: DataSpec, found: readonly FoundSplit[], rowCount: number, warn: Warn): number {
  const [asked, last] = [spec.testFraction, found.at(-1)];
  const isChosen = spec.origins.isSet(KEY) && !spec.origins.isAmbient(KEY);
  if (!last || (isChosen && asked === 0)) return asked;
  if (rowsCoveredBy(found) < rowCount) return isChosen ? asked : last.fraction || asked;
  if (spec.origins.isSet(KEY) && asked !== last.fraction) {
    const fact =
      last.fraction === 0
        ? 'was trained on all these rows'
        : `held out ${last.fraction} of these rows, and was trained on the rest`;
    contradict(spec.origins, KEY, `is ${asked}`, fact, warn);
  }
  return last.fraction;
}

/** Warns if rows that the model has no record of may be some that it has seen. Returns whether it did. */
function warnOfUnknownRows(
  { path, splits }: Pick<Inheritance, 'path' | 'splits'>,
  found: readonly FoundSplit[],
  { name, rowCount }: Examples,
  kind: string,
  warn: Warn,
): boolean {
  const covered = rowsCoveredBy(found);
  const known = new Set(found.map(({ checksum }) => checksum));
  if (covered === rowCount || (covered > 0 && splits.every(({ checksum }) => known.has(checksum))))
    return false;
  const part =
    covered === 0 ? `${name} as it is now` : `the last ${counted(rowCount - covered, 'row')} of ${name}`;
  warn(
    'DATA',
    `${path} has no record of training on ${part}, so ${kind} rows are drawn from them anew. If it has seen some of them, the ${kind} scores flatter it.`,
  );
  return true;
}

/**
 * Like `splitRows`, for a run that starts from a saved model. `earlier` is the model's records. One with no
 * checksum is given that of these rows if its count matches.
 */
export function inheritedSplit(
  spec: DataSpec,
  { splits, path, source }: Inheritance,
  rows: { examples: Examples; targets: Float64Array; seed: number; groups?: Categories },
  warn: Warn,
): Split & { earlier: SplitRecord[] } {
  const { examples, targets, seed, groups } = rows;
  const { rowCount, name } = examples;
  const isGuess = (split: SplitRecord): boolean => split.checksum === undefined && split.rows === rowCount;
  const earlier = splits.map((split) =>
    isGuess(split) ? { ...split, checksum: rowsChecksum(examples, targets, rowCount) } : split,
  );
  const found = findSplits(earlier, examples, targets);
  const fraction = fractionFor(spec, found, rowCount, warn);
  const split = splitRows(rowCount, fraction, seed, groups, found);
  if (fraction === 0) return { ...split, earlier };

  const hasWarned = warnOfUnknownRows({ path, splits: earlier }, found, examples, 'test', warn);
  if (!hasWarned && splits.some(isGuess) && !isDeepStrictEqual(source, spec.train)) {
    warn(
      'DATA',
      `${path} knows its rows only by their count, and ${name} is taken to have them in their order. If not, the test scores flatter it.`,
    );
  }
  // Each record may have rounded its count of test rows down, so allow one row for each.
  if (split.test.length + found.length < Math.floor(fraction * rowCount))
    warn(
      'DATA',
      `The runs that led to ${path} held out different rows, so only ${grouped(split.test.length)} of ${counted(rowCount, 'row')} can be test rows. Give such runs one --seed, or bring --test-data.`,
    );
  return { ...split, earlier };
}

/**
 * @param found The model's records of the rows that are now divided.
 * @param unchecked Those rows, unless `inheritedSplit` has warned already of any that have no record.
 */
export function warnOfSeenHeldOut(
  { path, splits }: Inheritance,
  found: readonly FoundSplit[],
  now: HoldOutRecord,
  unchecked: Examples | undefined,
  warn: Warn,
): void {
  if (unchecked) warnOfUnknownRows({ path, splits }, found, unchecked, 'validation and held-out', warn);
  for (const [kind, name] of [
    ['validation', 'validation'],
    ['nodeTest', 'held-out'],
  ] as const) {
    if (now[kind] && found.some(({ holdOut }) => holdOut?.[kind] !== now[kind]))
      warn(
        'DATA',
        `${path} was trained without holding out this run's ${name} rows, so the ${name} scores flatter it. Give both runs the same fractions and partition.`,
      );
  }
}

export function warnOfSeenTestData(
  { splits, path }: Inheritance,
  test: Examples,
  targets: Float64Array,
  warn: Warn,
): void {
  const found = findSplits(splits, test, targets);
  const seen = rowsCoveredBy(found) - untrainedRows(found).length;
  if (seen > 0)
    warn(
      'DATA',
      `${path} was trained on ${counted(seen, 'row')} of ${test.name}, so the test scores flatter it.`,
    );
}
