// The values that follow the header of an IDX or NumPy file: all at once, a few rows at a time, or where they lie.
import { requireHeap } from '../../../support/machine/heap.js';
import { byteSize, counted, grouped } from '../../../support/wording.js';
import { FileMatrix } from '../../mapped/file-matrix.js';
import { SourceFile } from '../../mapped/source-file.js';
import { CELL_TYPES } from '../../rows/cell-types.js';
import { refuseData } from '../../rows/errors.js';
import { product } from '../../rows/image.js';
import { LARGEST_ARRAY_BYTES, ROW_BYTES, RowsTooLarge, requireRoomForRows } from '../../rows/limits.js';
import type { Values } from '../../rows/row-matrix.js';
import type { RowPlacement } from '../../rows/spill.js';
import { LARGE_CHUNK_BYTES } from '../byte-stream.js';
import type { Input } from '../input.js';
import { NUMBER_TYPES, numbersOf, requireRowForRow, type Tensor } from './tensor.js';

/** From this size on, a file is mapped by default. Training from a copy is a little faster. */
const MAPPED_BYTES = 256e6;
/** A piece in Fortran's order takes a read for each column, so it has more rows. */
const FORTRAN_PIECE_BYTES = 1 << 24;

export type Bytes = Pick<Input, 'path' | 'bytes' | 'size' | 'mostBytes' | 'isPlainFile'>;

export interface BodyLayout {
  /** The length of the header. */
  readonly offset: number;
  readonly shape: readonly number[];
  /** NumPy's name for it: a kind, and a size. */
  readonly type: string;
  readonly isBigEndian: boolean;
  /** The first index varies fastest. */
  readonly isFortran?: boolean;
  /** Whether integers beyond 2^53 are kept exactly. */
  readonly keepsDigits?: boolean;
}

type Listed = Values | string[] | NonNullable<Tensor['integers']>;

function textsOf(buffer: ArrayBuffer, kind: string, length: number, path: string): string[] {
  const units = kind === 'U' ? new Uint32Array(buffer) : new Uint8Array(buffer);
  return Array.from({ length: units.length / length }, (_, index) => {
    if (index % 100_000 === 99_999) requireHeap(`The text of ${path}`, (index * length) / units.length);
    const item = units.subarray(index * length, (index + 1) * length);
    const text =
      kind === 'U'
        ? Array.from(item, (point) => String.fromCodePoint(point > 0x10ffff ? 0xfffd : point)).join('')
        : Buffer.from(item).toString();
    return text.replaceAll('\0', '');
  });
}

/** Reorders values from Fortran's order, in which the first index varies fastest, to row-major order. */
function inRowOrder<List extends Listed>(values: List, shape: readonly number[]): List {
  const ordered = values.slice() as List;
  const strides = shape.map((_, axis) => product(shape.slice(0, axis)));
  const indices = shape.map(() => 0);
  for (let to = 0, from = 0; to < values.length; to++) {
    ordered[to] = values[from];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      from += strides[axis];
      if (++indices[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      indices[axis] = 0;
    }
  }
  return ordered;
}

/** A copy of 64-bit integers, if a double might round any of them. */
function longIntegersIn(body: ArrayBuffer, type: string): Tensor['integers'] {
  if (type !== 'i8' && type !== 'u8') return undefined;
  const halves = type === 'i8' ? new Int32Array(body) : new Uint32Array(body);
  for (let high = 1; high < halves.length; high += 2)
    if (Math.abs(halves[high]) >= 2 ** 21)
      return new (type === 'i8' ? BigInt64Array : BigUint64Array)(body.slice(0));
  return undefined;
}

/** The rest of a file, which must be exactly as long as its header claims. */
export class Body {
  readonly type: string;
  private readonly input: Bytes;
  private readonly layout: BodyLayout;
  private readonly itemBytes: number;
  private readonly length: number;

  constructor(input: Bytes, layout: BodyLayout) {
    const { path, size, mostBytes } = input;
    const { type, shape, offset } = layout;
    this.type = type;
    this.input = input;
    this.layout = layout;
    this.itemBytes = Number(type.slice(1)) * (type[0] === 'U' ? 4 : 1);
    this.length = product(shape) * this.itemBytes;
    if (this.length === 0) refuseData(`${path} is empty: its shape is [${shape}].`);
    if (size !== undefined && size - offset !== this.length)
      this.refuse(`it holds ${counted(size - offset, 'byte')}`);
    if (this.length > mostBytes) this.refuse(`it can unpack to at most ${byteSize(mostBytes)}`);
  }

  async read(): Promise<Tensor> {
    const { length, input, layout } = this;
    const count = product(layout.shape);
    requireRoomForRows(
      length + 4 * count + ROW_BYTES * (layout.shape[0] ?? 0),
      `The ${grouped(count)} values of ${input.path}`,
      'Use fewer rows.',
    );
    if (length > LARGEST_ARRAY_BYTES)
      throw new RowsTooLarge(
        `${input.path} holds an array of ${byteSize(length)}, and the limit is ${byteSize(LARGEST_ARRAY_BYTES)}.`,
      );
    return this.decode(await this.take(0, length), layout.shape);
  }

  /** Yields all rows, a few at a time. */
  async *pieces(): AsyncGenerator<Tensor> {
    const { input, itemBytes } = this;
    const { shape, isFortran, offset } = this.layout;
    if (isFortran && !input.isPlainFile) return yield await this.read();
    const [rowCount, width] = [shape[0], product(shape.slice(1))];
    const file = isFortran ? SourceFile.open(input.path) : undefined;
    const step = Math.ceil((file ? FORTRAN_PIECE_BYTES : LARGE_CHUNK_BYTES) / (width * itemBytes));
    input.bytes.chunkBytes = LARGE_CHUNK_BYTES;
    for (let first = 0; first < rowCount; first += step) {
      const count = Math.min(step, rowCount - first);
      const length = count * width * itemBytes;
      const bytes = file ? new Uint8Array(length) : await this.take(first * width * itemBytes, length);
      for (let column = 0, each = count * itemBytes; file && column < width; column++)
        file.read(
          bytes.subarray(column * each, (column + 1) * each),
          offset + (column * rowCount + first) * itemBytes,
        );
      yield this.decode(bytes, shape.with(0, count));
    }
  }

  /** The rows where they lie, if the engine can read them so and that is wanted. */
  mapped({ map, spill }: RowPlacement): FileMatrix | undefined {
    const { shape, offset, isFortran, isBigEndian } = this.layout;
    const type = CELL_TYPES.find((each) => each === this.type);
    const isWanted = spill || (map ?? this.length >= MAPPED_BYTES);
    if (!isWanted || !type || !this.input.isPlainFile || isFortran || (isBigEndian && type !== 'u1'))
      return undefined;
    const file = SourceFile.open(this.input.path);
    return new FileMatrix({
      array: { file, offset, type, width: product(shape.slice(1)), rowCount: shape[0] },
    });
  }

  /** Reads the rows of features, and leaves them on disk if the placement says so. */
  async readRows(placement: RowPlacement): Promise<Tensor> {
    const { spill } = placement;
    const { shape, type } = this.layout;
    const tensor = { name: this.input.path, shape, type, values: new Float32Array() };
    const mapped = shape.length > 0 && this.mapped(placement);
    if (mapped) return { ...tensor, matrix: mapped };
    if (!spill || shape.length === 0) return this.read();
    requireRowForRow(tensor, undefined);
    const writer = spill.rows(product(shape.slice(1)));
    let done = 0;
    for await (const piece of this.pieces()) {
      writer.append(numbersOf(piece));
      done += piece.shape[0];
      spill.report(done, shape[0]);
    }
    return { ...tensor, matrix: writer.finish() };
  }

  private refuse(held: string): never {
    return refuseData(
      `${this.input.path} has a header that claims ${this.layout.shape.map(grouped).join(' × ')} values, which need ${byteSize(this.length)}, but ${held}. Save or fetch it again.`,
    );
  }

  private async take(done: number, length: number): Promise<Uint8Array> {
    const { bytes } = this.input;
    const taken = await bytes.take(length);
    if (taken.length < length) this.refuse(`it holds ${counted(done + taken.length, 'byte')}`);
    if (done + length === this.length && (await bytes.peek(1)).length > 0) this.refuse('it holds more');
    return taken;
  }

  private decode(bytes: Uint8Array, shape: readonly number[]): Tensor {
    const { type, isBigEndian, isFortran, keepsDigits } = this.layout;
    const [name, kind, size, buffer] = [
      this.input.path,
      type[0],
      Number(type.slice(1)),
      bytes.buffer as ArrayBuffer,
    ];
    const swapped = !isBigEndian || kind === 'S' ? 1 : kind === 'U' ? 4 : size;
    const view = Buffer.from(buffer);
    if (swapped === 2) view.swap16();
    else if (swapped === 4) view.swap32();
    else if (swapped === 8) view.swap64();
    const integers = keepsDigits ? longIntegersIn(buffer, type) : undefined;
    const values =
      kind === 'U' || kind === 'S' ? textsOf(buffer, kind, size, name) : NUMBER_TYPES[type](buffer);
    const ordered = <List extends Listed>(list: List): List => (isFortran ? inRowOrder(list, shape) : list);
    return { name, shape, type, values: ordered(values), integers: integers && ordered(integers) };
  }
}
