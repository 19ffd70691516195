// Short checksums by which the same rows are recognized again, whatever the seed and the partition.
import { createHash } from 'node:crypto';
import type { Examples } from '../rows/examples.js';

const SAMPLED_ROWS = 16;
/** A checksum is short, so that a model file reveals next to nothing about its rows. */
const DIGITS = 8;

export function checksumOf(...parts: readonly (string | Int32Array | Float32Array | Float64Array)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, DIGITS);
}

/** A row's numbers as they were read. Missing values are left out, since NaN has many bit patterns. */
function valuesIn({ features }: Examples, row: number): Float32Array {
  if (features.kind === 'sparse') return features.matrix.take(Int32Array.of(row)).values;
  const { matrix } = features;
  const values =
    features.kind === 'table'
      ? Float32Array.from(features.columns, ({ offset }) => matrix.at(row, offset))
      : new Float32Array(matrix.row(row));
  let count = 0;
  for (let at = 0; at < values.length; at++) if (Number.isFinite(values[at])) values[count++] = values[at];
  return values.subarray(0, count);
}

/**
 * The checksum of `count` rows from `offset` on: of all their targets, and the features of a few. Model files
 * store it.
 */
export function rowsChecksum(
  examples: Examples,
  targets: Float64Array,
  count: number,
  offset: number = 0,
): string {
  const width = targets.length / examples.rowCount;
  const sample = Array.from({ length: SAMPLED_ROWS }, (_, i) =>
    valuesIn(examples, offset + Math.floor((i * count) / SAMPLED_ROWS)),
  );
  return checksumOf(targets.subarray(offset * width, (offset + count) * width), ...sample);
}
