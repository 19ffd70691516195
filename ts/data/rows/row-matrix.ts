/// <reference lib="es2024.arraybuffer" />
export type Values =
  Float64Array | Float32Array | Int32Array | Uint32Array | Int16Array | Uint16Array | Int8Array | Uint8Array;

const BLOCK_VALUES_BITS = 17;
/** A stretch of this many values stays in cache while each of its columns is visited. */
const STRETCH_VALUES = 1 << 16;

/** Consecutive rows, end to end. They last only until the matrix is read again. */
export interface Stretch {
  readonly cells: Values;
  readonly firstRow: number;
}

/** A row-major matrix. Its rows lie in blocks, so that a table of unknown length grows with no copying. */
export class RowMatrix {
  readonly width: number;
  readonly blocks: Values[];
  /** A block holds 2 to the power of this many rows. */
  readonly shift: number;
  /** Whether the rows lie in a file, so that each pass over them counts. */
  readonly isOnDisk: boolean = false;
  private readonly mask: number;
  private readonly valueBytes: 4 | 8;
  private released = 0;

  /** Wraps `values`, whose rows lie end to end. Without them the matrix is empty, and grows in floats or doubles. */
  constructor(width: number, values?: Values, valueBytes: 4 | 8 = 8) {
    this.valueBytes = valueBytes;
    this.width = width;
    this.blocks = values ? [values] : [];
    this.shift = values ? 31 : Math.max(BLOCK_VALUES_BITS - Math.ceil(Math.log2(width || 1)), 0);
    this.mask = (2 ** this.shift - 1) | 0;
  }

  get capacity(): number {
    return this.blocks.length * (this.mask + 1);
  }

  grow(): void {
    const length = this.width * (this.mask + 1);
    const bytes = length * this.valueBytes;
    const Block = this.valueBytes === 4 ? Float32Array : Float64Array;
    // A resizable buffer has pages of its own, which go back to the system as soon as it shrinks.
    this.blocks.push(new Block(new ArrayBuffer(bytes, { maxByteLength: bytes }), 0, length));
  }

  blockOf(row: number): Values {
    return this.blocks[row >>> this.shift];
  }

  /** Where the row starts in its block. */
  startOf(row: number): number {
    return (row & this.mask) * this.width;
  }

  at(row: number, column: number): number {
    return this.blockOf(row)[this.startOf(row) + column];
  }

  row(row: number): Values {
    return this.blockOf(row).subarray(this.startOf(row), this.startOf(row) + this.width);
  }

  /** The blocks that hold `count` rows from `first` on, and that row's place in the first of them. */
  blocksOf(first: number, count: number): { blocks: Values[]; firstRow: number } {
    const blocks = this.blocks.slice(first >>> this.shift, ((first + count - 1) >>> this.shift) + 1);
    return { blocks, firstRow: first & this.mask };
  }

  *stretches(rowCount: number): Generator<Stretch> {
    const most = Math.ceil(STRETCH_VALUES / this.width);
    for (let firstRow = 0, count = 0; firstRow < rowCount; firstRow += count) {
      const [block, start] = [this.blockOf(firstRow), this.startOf(firstRow)];
      count = Math.min(most, rowCount - firstRow, (block.length - start) / this.width);
      yield { cells: block.subarray(start, start + count * this.width), firstRow };
    }
  }

  /** Yields `rows` in their order, as rows of matrices that are in memory. Each lasts only until the next. */
  *inMemory(rows: Int32Array): Generator<[RowMatrix, Int32Array]> {
    yield [this, rows];
  }

  /** The rows with only the values at `offsets`, in that order. This matrix must not be read again. */
  select(rowCount: number, offsets: Int32Array, Cells: new (length: number) => Values): RowMatrix {
    const values = new Cells(rowCount * offsets.length);
    for (let row = 0, to = 0; row < rowCount; row++) {
      this.release(row);
      const [block, start] = [this.blockOf(row), this.startOf(row)];
      for (let at = 0; at < offsets.length; at++) values[to++] = block[start + offsets[at]];
    }
    return new RowMatrix(offsets.length, values);
  }

  /** Tells a growing matrix that the rows before `row` are complete, and will not be read until `finish`. */
  settle(_row: number): void {}

  /** Ends its growth, and returns the matrix to read. */
  finish(_rowCount: number): RowMatrix {
    return this;
  }

  /** Gives back the memory of the blocks that lie wholly before `row`, which must not be read again. */
  release(row: number): void {
    for (; this.released < row >>> this.shift; this.released++)
      (this.blocks[this.released].buffer as ArrayBuffer).resize(0);
  }

  /** Moves `rows`, which must ascend, to the front. */
  keep(rows: Int32Array): void {
    for (let to = 0; to < rows.length; to++) if (rows[to] !== to) this.row(to).set(this.row(rows[to]));
  }
}
