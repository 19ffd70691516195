// Imputes and scales the numbers of a row.
import { streamingThreads } from '../../support/native.js';
import { LARGEST_NUMBER } from '../rows/cells.js';
import { refuseData } from '../rows/errors.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import { nativeColumns } from './native-columns.js';
import { type Scaling, uniformScaling } from './scaling.js';

/**
 * For each numeric column: its offset in a stored row, the model's input that it becomes, and its value if missing.
 */
export interface NumericColumns {
  readonly offsets: Int32Array;
  readonly inputs: Int32Array;
  readonly fills: Float64Array;
}

/** @param into Zeros for the result to be written over. */
export type NumberEncoder = (rows: Int32Array, into?: Float32Array) => Float32Array;

export function scaledNumbers(
  matrix: RowMatrix,
  { offsets, inputs, fills }: NumericColumns,
  width: number,
  scaling: Scaling | undefined,
  placeOf: (row: number) => string,
): NumberEncoder {
  const { mean, scale } = scaling ?? uniformScaling(width, 1);
  const means = Float64Array.from(inputs, (input) => mean[input]);
  const scales = Float64Array.from(inputs, (input) => scale[input]);
  return (rows, encoded = new Float32Array(rows.length * width)) => {
    const native = nativeColumns(matrix, rows, offsets);
    // If a value does not fit, the loop finds which.
    if (
      native?.addon.scaleRows(...native.selection, inputs, fills, means, scales, encoded, streamingThreads())
    )
      return encoded;
    for (let r = 0; r < rows.length; r++) {
      const block = matrix.blockOf(rows[r]);
      const start = matrix.startOf(rows[r]);
      for (let c = 0; c < offsets.length; c++) {
        const cell = block[start + offsets[c]];
        const value = ((Number.isNaN(cell) ? fills[c] : cell) - means[c]) / scales[c];
        if (Math.abs(value) > LARGEST_NUMBER)
          refuseData(
            `${placeOf(rows[r])} holds ${cell}, which is beyond float32's range once it is scaled. Correct it.`,
          );
        encoded[r * width + inputs[c]] = value;
      }
    }
    return encoded;
  };
}
