// What a reader is given so that its rows go to disk as they come. ts/data/store provides it.
import type { RowMatrix, Values } from './row-matrix.js';
import type { SparseMatrix } from './sparse-matrix.js';

export interface RowWriter {
  /** Takes whole rows, end to end. */
  append(cells: Values): void;
  finish(): RowMatrix;
}

export interface NonZeroWriter {
  append(indices: Int32Array, values: Float32Array): void;
  finish(starts: Float64Array): SparseMatrix;
}

export interface Spill {
  rows(width: number): RowWriter;
  /** A matrix that grows, and keeps only the rows that have not been settled. */
  matrix(width: number, valueBytes: 4 | 8): RowMatrix;
  nonZeros(): NonZeroWriter;
  /** For a display of progress: how many rows have been read, and about how many there are. */
  report(rows: number, expected: number): void;
}

/** Where a reader puts its rows. */
export interface RowPlacement {
  readonly spill?: Spill;
  /** Whether rows in a file of plain numbers are read where they lie. By default, those of a large one are. */
  readonly map?: boolean;
}
