import { memoryLimit } from '../../support/machine/memory.js';
import { byteSize } from '../../support/wording.js';
import { bytesOf, CELL_ARRAYS, type CellType } from '../rows/cell-types.js';
import { refuseSize } from '../rows/errors.js';
import { LARGEST_ARRAY_BYTES } from '../rows/limits.js';
import { RowMatrix, type Stretch, type Values } from '../rows/row-matrix.js';
import type { MatrixFacts } from '../scan/column-facts.js';
import { type FileRegion, type FileState, SourceFile } from './source-file.js';

/** A window of this size stays in a core's own cache. */
const WINDOW_BYTES = 1 << 19;
/** Reading this much that is not wanted costs about as much as another read. */
const SKIPPED_BYTES = 1 << 13;

/** Rows that lie end to end in a file, in this machine's byte order. */
export interface FileArray<File = SourceFile> {
  readonly file: File;
  readonly offset: number;
  readonly type: CellType;
  readonly width: number;
  readonly rowCount: number;
}

/** A FileMatrix as plain data. */
export interface FileMatrixState {
  readonly array: FileArray<FileState>;
  readonly facts?: MatrixFacts;
  /** If rows were dropped: the file's number for each row that is left. */
  readonly kept?: Int32Array;
  /** If columns were picked: the file's offset for each, and whether they are given as bytes. */
  readonly columns?: Int32Array;
  readonly asBytes?: boolean;
}

/** Refuses to load what does not fit. */
export function requireLoadable(path: string, bytes: number): void {
  // The engine takes a copy too.
  if (bytes > Math.min(LARGEST_ARRAY_BYTES, memoryLimit() / 2))
    refuseSize(`${path} holds ${byteSize(bytes)}, which is too much to load. Leave --no-map out.`);
}

/** A matrix that stays in its file. It holds one window of rows, which grows while they are read in order. */
export class FileMatrix extends RowMatrix implements FileMatrixState {
  override readonly isOnDisk: boolean = true;
  readonly array: FileArray;
  readonly columns?: Int32Array;
  readonly asBytes: boolean;
  facts: MatrixFacts;
  kept?: Int32Array;
  readonly #rowBytes: number;
  readonly #mostRows: number;
  #read: Values | undefined;
  #picked: Values | undefined;
  #window: Values = new Uint8Array();
  #first = 0;
  #end = 0;

  constructor({ array, facts = { columns: [] }, kept, columns, asBytes = false }: FileMatrixState) {
    super(columns?.length ?? array.width);
    this.array = {
      ...array,
      file: array.file instanceof SourceFile ? array.file : new SourceFile(array.file),
    };
    this.facts = facts;
    this.kept = kept;
    this.columns = columns;
    this.asBytes = asBytes;
    this.#rowBytes = array.width * CELL_ARRAYS[array.type].BYTES_PER_ELEMENT;
    this.#mostRows = Math.ceil(WINDOW_BYTES / this.#rowBytes);
  }

  get region(): FileRegion {
    const { file, offset, rowCount } = this.array;
    return file.regionOf(offset, rowCount * this.#rowBytes);
  }

  /** All of the file's cells. */
  readAll(): Values {
    const { file, offset, type, width, rowCount } = this.array;
    requireLoadable(file.path, rowCount * this.#rowBytes);
    const cells = new CELL_ARRAYS[type](rowCount * width);
    file.read(bytesOf(cells), offset);
    return cells;
  }

  /** The block changes with the next row that is read. */
  override blockOf(row: number): Values {
    this.hold(row);
    return this.#window;
  }

  override startOf(row: number): number {
    return this.hold(row) * this.width;
  }

  override *stretches(rowCount: number): Generator<Stretch> {
    const { width, kept } = this;
    for (let firstRow = 0, count = 0; firstRow < rowCount; firstRow += count) {
      const first = kept ? kept[firstRow] : firstRow;
      this.load(first, this.#mostRows);
      const cells = this.#window;
      count = kept ? 0 : Math.min(this.#end, rowCount) - first;
      for (; kept && firstRow + count < rowCount && kept[firstRow + count] < this.#end; count++) {
        const from = (kept[firstRow + count] - first) * width;
        if (from > count * width) cells.copyWithin(count * width, from, from + width);
      }
      // The window may have been changed, by this or by the caller.
      this.#end = this.#first;
      yield { cells: cells.subarray(0, count * width), firstRow };
    }
  }

  override *inMemory(rows: Int32Array): Generator<[RowMatrix, Int32Array]> {
    const { kept } = this;
    const own = kept ? rows.map((row) => kept[row]) : rows.slice();
    const mostSkipped = 1 + SKIPPED_BYTES / this.#rowBytes;
    for (let begin = 0, end = 0; begin < own.length; begin = end) {
      const first = own[begin];
      let last = first;
      for (; end < own.length; end++) {
        const row = own[end];
        if (row < last || row - last > mostSkipped || row - first >= this.#mostRows) break;
        own[end] -= first;
        last = row;
      }
      this.load(first, last + 1 - first);
      yield [new RowMatrix(this.width, this.#window), own.subarray(begin, end)];
    }
  }

  override select(_: number, offsets: Int32Array, Cells: new (length: number) => Values): RowMatrix {
    const { array, kept, facts, columns } = this;
    const known =
      facts.columns.length > 0 ? Array.from(offsets, (offset) => ({ ...facts.columns[offset] })) : [];
    return new FileMatrix({
      array,
      kept,
      facts: { columns: known, range: offsets.length === this.width ? facts.range : undefined },
      columns: columns ? offsets.map((offset) => columns[offset]) : offsets,
      asBytes: Cells === Uint8Array,
    });
  }

  override release(): void {}

  override keep(rows: Int32Array): void {
    const { kept } = this;
    this.kept = kept ? rows.map((row) => kept[row]) : rows;
    this.facts = { columns: [] };
  }

  /** Brings a row into the window, and returns its place there. */
  private hold(row: number): number {
    const wanted = this.kept ? this.kept[row] : row;
    if (wanted >= this.#first && wanted < this.#end) return wanted - this.#first;
    const skipped = (wanted - this.#end) * this.#rowBytes;
    const goesOn = skipped >= 0 && skipped <= SKIPPED_BYTES;
    this.load(wanted, goesOn ? Math.min(2 * (this.#end - this.#first) + 1, this.#mostRows) : 1);
    return 0;
  }

  private load(first: number, most: number): void {
    const { array, columns } = this;
    const count = Math.min(most, array.rowCount - first);
    this.#read ??= new CELL_ARRAYS[array.type](this.#mostRows * array.width);
    const read = this.#read;
    this.#end = this.#first;
    array.file.read(bytesOf(read).subarray(0, count * this.#rowBytes), array.offset + first * this.#rowBytes);
    this.#window = read;
    if (columns) {
      this.#picked ??= new CELL_ARRAYS[this.asBytes ? 'u1' : array.type](this.#mostRows * this.width);
      const picked = this.#picked;
      for (let start = 0, to = 0; start < count * array.width; start += array.width)
        for (let at = 0; at < columns.length; at++) picked[to++] = read[start + columns[at]];
      this.#window = picked;
    }
    [this.#first, this.#end] = [first, first + count];
  }
}
