import { bytesOf } from '../rows/cell-types.js';
import type { SparseRows } from '../rows/features.js';
import { SparseMatrix } from '../rows/sparse-matrix.js';
import { requireLoadable } from './file-matrix.js';
import { type FileRegion, type FileState, SourceFile } from './source-file.js';

/** A FileSparseMatrix as plain data. */
export interface FileSparseState {
  readonly starts: Float64Array;
  /** That of the indices and that of the values. Both lists start at `offset`. */
  readonly files: readonly FileState[];
  readonly offset: number;
  /** If rows were dropped: the files' number for each row that is left. */
  readonly kept?: Int32Array;
}

/** Sparse rows whose entries stay in their files. `starts` is that of all the files' rows. */
export class FileSparseMatrix extends SparseMatrix implements FileSparseState {
  override readonly isOnDisk: boolean = true;
  readonly files: readonly SourceFile[];
  readonly offset: number;
  kept?: Int32Array;

  constructor({ starts, files, offset, kept }: FileSparseState) {
    super(starts, new Int32Array(), new Float32Array());
    this.files = files.map((file) => new SourceFile(file));
    this.offset = offset;
    this.kept = kept;
  }

  get regions(): FileRegion[] {
    return this.files.map((file) => file.regionOf(this.offset, 4 * this.starts[this.starts.length - 1]));
  }

  readAll(): SparseMatrix {
    const count = this.starts[this.starts.length - 1];
    requireLoadable(this.files[1].path, 8 * count);
    const lists = [new Int32Array(count), new Float32Array(count)] as const;
    for (const [index, list] of lists.entries()) this.files[index].read(bytesOf(list), this.offset);
    return new SparseMatrix(this.starts, ...lists);
  }

  override lengthOf(row: number): number {
    return super.lengthOf(this.kept ? this.kept[row] : row);
  }

  override entriesIn(rowCount: number): number {
    let total = 0;
    for (let row = 0; row < rowCount; row++) total += this.lengthOf(row);
    return total;
  }

  protected override copyRows(rows: Int32Array, { starts, indices, values }: SparseRows): void {
    const { kept } = this;
    const own = kept ? rows.map((row) => kept[row]) : rows;
    for (let begin = 0, end = 1; begin < own.length; begin = end++) {
      while (own[end] === own[end - 1] + 1) end++;
      for (const [index, list] of [indices, values].entries())
        this.files[index].read(
          bytesOf(list.subarray(starts[begin], starts[end])),
          this.offset + 4 * this.starts[own[begin]],
        );
    }
  }

  override keep(rows: Int32Array): void {
    const { kept } = this;
    this.kept = kept ? rows.map((row) => kept[row]) : rows;
  }
}
