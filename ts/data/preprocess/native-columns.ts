// The addon's passes over the columns of a large matrix. native/rows/columns.h describes them.
import { nativeIfAny } from '../../support/native.js';
import { cellTypeOf } from '../rows/cell-types.js';
import type { RowMatrix, Values } from '../rows/row-matrix.js';

/** With fewer values than this, a loop in JavaScript takes less time than a call. */
const FEWEST_VALUES = 1 << 12;

type Selection = [
  blocks: readonly Values[],
  shift: number,
  width: number,
  rows: Int32Array,
  offsets: Int32Array,
];

interface ColumnAddon {
  sumColumns(
    ...args: [...Selection, centres: Float64Array, squares: boolean, sums: Float64Array, gaps: Float64Array]
  ): void;
  scaleRows(
    ...args: [
      ...Selection,
      inputs: Int32Array,
      fills: Float64Array,
      means: Float64Array,
      scales: Float64Array,
      encoded: Float32Array,
      threads: number,
    ]
  ): boolean;
}

/** Gives nothing where the caller's own loop must do the work. */
export function nativeColumns(
  matrix: RowMatrix,
  rows: Int32Array,
  offsets: Int32Array,
): { addon: ColumnAddon; selection: Selection } | undefined {
  const { blocks, shift, width } = matrix;
  const addon =
    cellTypeOf(blocks[0]) && rows.length * offsets.length >= FEWEST_VALUES && nativeIfAny<ColumnAddon>();
  return addon ? { addon, selection: [blocks, shift, width, rows, offsets] } : undefined;
}
