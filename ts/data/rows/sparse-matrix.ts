import type { SparseRows } from './features.js';

/** Rows as their non-zeros. Row r has the entries from `starts[r]` up to `starts[r + 1]`, by ascending index. */
export class SparseMatrix {
  readonly isOnDisk: boolean = false;
  readonly starts: Float64Array;
  readonly indices: Int32Array;
  readonly values: Float32Array;

  constructor(starts: Float64Array, indices: Int32Array, values: Float32Array) {
    this.starts = starts;
    this.indices = indices;
    this.values = values;
  }

  lengthOf(row: number): number {
    return this.starts[row + 1] - this.starts[row];
  }

  /** The non-zeros of the first `rowCount` rows. */
  entriesIn(rowCount: number): number {
    return this.starts[rowCount];
  }

  /** A copy of some rows. */
  take(rows: Int32Array): SparseRows {
    const starts = new Int32Array(rows.length + 1);
    for (let r = 0; r < rows.length; r++) starts[r + 1] = starts[r] + this.lengthOf(rows[r]);
    const count = starts[rows.length];
    const taken = { starts, indices: new Int32Array(count), values: new Float32Array(count) };
    this.copyRows(rows, taken);
    return taken;
  }

  protected copyRows(rows: Int32Array, { starts, indices, values }: SparseRows): void {
    for (let r = 0; r < rows.length; r++)
      for (let from = this.starts[rows[r]], to = starts[r]; to < starts[r + 1]; from++, to++) {
        indices[to] = this.indices[from];
        values[to] = this.values[from];
      }
  }

  /** Moves `rows`, which must ascend, to the front. */
  keep(rows: Int32Array): void {
    const { starts, indices, values } = this;
    let end = 0;
    for (const [to, row] of rows.entries()) {
      const [first, last] = [starts[row], starts[row + 1]];
      indices.copyWithin(end, first, last);
      values.copyWithin(end, first, last);
      starts[to] = end;
      end += last - first;
    }
    starts[rows.length] = end;
  }
}
