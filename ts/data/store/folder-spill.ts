// Takes the readers' rows into .npy files, in a folder that nobody else uses.
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FileMatrix } from '../mapped/file-matrix.js';
import { FileSparseMatrix } from '../mapped/file-sparse-matrix.js';
import { SourceFile } from '../mapped/source-file.js';
import { CELL_ARRAYS, type CellType, cellTypeOf, narrowestType } from '../rows/cell-types.js';
import { RowMatrix, type Values } from '../rows/row-matrix.js';
import type { NonZeroWriter, RowWriter, Spill } from '../rows/spill.js';
import { NPY_HEADER_BYTES, NpyWriter } from './npy-writer.js';

/** Keeps the cells in the narrowest type that holds them exactly. A cell that needs more has the file written again. */
class NarrowWriter implements RowWriter {
  private readonly spill: FolderSpill;
  private readonly width: number;
  private writer: NpyWriter;
  private type: CellType = 'u1';
  private rowCount = 0;
  private converted: Values = new Uint8Array();

  constructor(spill: FolderSpill, width: number) {
    this.spill = spill;
    this.width = width;
    this.writer = spill.newFile();
  }

  append(cells: Values): void {
    const type = narrowestType(cells, this.type);
    if (type !== this.type && this.rowCount > 0) this.widen(type);
    this.type = type;
    this.write(cells);
  }

  finish(): FileMatrix {
    const { writer, type, width, rowCount } = this;
    writer.finish(type, [rowCount, width]);
    return new FileMatrix({
      array: { file: SourceFile.open(writer.path), offset: NPY_HEADER_BYTES, type, width, rowCount },
    });
  }

  private widen(type: CellType): void {
    const old = this.finish();
    [this.writer, this.type, this.rowCount] = [this.spill.newFile(), type, 0];
    for (const { cells } of old.stretches(old.array.rowCount)) this.write(cells);
    rmSync(old.array.file.path);
  }

  private write(cells: Values): void {
    const { type } = this;
    this.rowCount += cells.length / this.width;
    if (cellTypeOf(cells) === type) {
      this.writer.append(cells);
      return;
    }
    if (cellTypeOf(this.converted) !== type || this.converted.length < cells.length)
      this.converted = new CELL_ARRAYS[type](cells.length);
    this.converted.set(cells);
    this.writer.append(this.converted.subarray(0, cells.length));
  }
}

/** Writes each block once its rows are settled, and then uses its memory again. */
class SpillingMatrix extends RowMatrix {
  private readonly writer: RowWriter;
  private readonly type: CellType;
  private readonly spare: Values[] = [];
  private written = 0;

  constructor(width: number, valueBytes: 4 | 8, writer: RowWriter) {
    super(width);
    this.type = `f${valueBytes}`;
    this.writer = writer;
  }

  override grow(): void {
    this.blocks.push(this.spare.pop() ?? new CELL_ARRAYS[this.type](this.width << this.shift));
  }

  override settle(row: number): void {
    for (; this.written < row >>> this.shift; this.written++) {
      this.writer.append(this.blocks[this.written]);
      this.spare.push(this.blocks[this.written]);
    }
  }

  override finish(rowCount: number): RowMatrix {
    this.settle(rowCount);
    if (this.startOf(rowCount) > 0)
      this.writer.append(this.blockOf(rowCount).subarray(0, this.startOf(rowCount)));
    this.blocks.length = 0;
    this.spare.length = 0;
    return this.writer.finish();
  }
}

export class FolderSpill implements Spill {
  readonly report: Spill['report'];
  private readonly folder: string;
  private readonly writers: NpyWriter[] = [];

  constructor(folder: string, report: Spill['report']) {
    this.folder = folder;
    this.report = report;
  }

  newFile(): NpyWriter {
    const writer = new NpyWriter(join(this.folder, `${this.writers.length}.partial`));
    this.writers.push(writer);
    return writer;
  }

  owns({ path }: SourceFile): boolean {
    return dirname(path) === this.folder;
  }

  rows(width: number): NarrowWriter {
    return new NarrowWriter(this, width);
  }

  matrix(width: number, valueBytes: 4 | 8): RowMatrix {
    return new SpillingMatrix(width, valueBytes, this.rows(width));
  }

  nonZeros(): NonZeroWriter {
    const writers = [this.newFile(), this.newFile()];
    return {
      append(indices: Int32Array, values: Float32Array): void {
        writers[0].append(indices);
        writers[1].append(values);
      },
      finish(starts: Float64Array): FileSparseMatrix {
        for (const [index, type] of ['i4', 'f4'].entries())
          writers[index].finish(type, [starts[starts.length - 1]]);
        const files = writers.map(({ path }) => SourceFile.open(path));
        return new FileSparseMatrix({ starts, files, offset: NPY_HEADER_BYTES });
      },
    };
  }

  close(): void {
    for (const writer of this.writers) writer.close();
  }
}
