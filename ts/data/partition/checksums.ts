// Short marks by which the same rows are known again, whatever the seed and the partition.
import { createHash } from 'node:crypto';
import type { Examples } from '../store/examples.js';

const SAMPLED_ROWS = 16;
/** Few, so that a model file gives next to nothing away about its rows. */
const DIGITS = 8;

export function checksumOf(...parts: readonly (string | Float32Array | Float64Array)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, DIGITS);
}

/** As they were read. Gaps are left out, since NaN has many spellings in bits. */
function valuesIn({ features }: Examples, row: number): Float32Array {
  if (features.kind === 'sparse')
    return features.values.subarray(features.starts[row], features.starts[row + 1]);
  const { matrix } = features;
  const values =
    features.kind === 'table'
      ? Float32Array.from(features.columns, ({ offset }) => matrix.at(row, offset))
      : new Float32Array(matrix.row(row));
  let count = 0;
  for (let at = 0; at < values.length; at++) if (Number.isFinite(values[at])) values[count++] = values[at];
  return values.subarray(0, count);
}

/** Of `count` rows from `offset` on: all their targets, and the features of a few. Model files hold it. */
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
