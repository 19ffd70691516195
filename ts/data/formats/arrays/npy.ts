// NumPy's .npy, versions 1 to 3: a magic string, a Python dict of the type, order and shape, and the values.

import { requireHeap } from '../../../support/machine/heap.js';
import { show } from '../../../support/wording.js';
import { indexNames } from '../../store/column-names.js';
import { refuseData } from '../../store/errors.js';
import type { Splits } from '../../store/examples.js';
import { product } from '../../store/image.js';
import { requireFewColumns } from '../../store/limits.js';
import type { Values } from '../../store/row-matrix.js';
import type { TableBuilder, TableSource } from '../../store/table.js';
import { type Bytes, NUMBER_TYPES, numbersOf, type Tensor, takeBody, tensorExamples } from './tensor.js';

const NPY_MAGIC = '\x93NUMPY';
const LONGEST_HEADER = 1 << 20;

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

/** An array whose header has been read. */
export interface NpyArray {
  readonly shape: readonly number[];
  readonly isPickle: boolean;
  read(): Promise<Tensor>;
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

export function refusePickle(path: string): never {
  return refuseData(
    `${path} holds pickled Python objects, which only Python can read. Save arrays of numbers, as with .astype("float32"); of a dict, save the values with numpy.savez(path, **the_dict), and a table as Parquet.`,
  );
}

/** Reads the header. In edition 1, integers beyond 2^53 are rounded. */
export async function openNpy(input: Bytes, edition: number): Promise<NpyArray> {
  const { path, bytes } = input;
  const refuse = (problem: string): never => refuseData(`${path} is not a whole .npy file: ${problem}.`);
  const start = Buffer.from(await bytes.take(8));
  if (start.toString('latin1', 0, 6) !== NPY_MAGIC || !(start[6] >= 1 && start[6] <= 3))
    refuse('it does not start as versions 1 to 3 do');
  const lengthBytes = Buffer.from(await bytes.take(start[6] === 1 ? 2 : 4));
  const length = lengthBytes.length > 0 ? lengthBytes.readUIntLE(0, lengthBytes.length) : 0;
  const header = Buffer.from(await bytes.take(Math.min(length, LONGEST_HEADER))).toString('latin1');
  // The header is a Python literal, whose strings may have either quote.
  const literal = header.replaceAll('"', "'");
  const descr = /'descr'\s*:\s*(?:'([^']*)'|\[)/.exec(literal);
  const order = /'fortran_order'\s*:\s*(True|False)/.exec(literal)?.[1];
  const sizes = /'shape'\s*:\s*\(([\d\sL,]{0,1000})\)/.exec(literal)?.[1].replace(/\s/g, '');
  if (header.length < length || !descr || !order || !/^(\d{1,15}L?(,|$))*$/.test(sizes ?? '?'))
    return refuse('its header is damaged');
  const shape = (sizes?.match(/\d+/g) ?? []).map(Number);
  const isPickle = /^.?O/.test(descr[1] ?? '');

  const read = async (): Promise<Tensor> => {
    if (isPickle) refusePickle(path);
    const [, byteOrder, kind, size] = /^([<>|=]?)([a-zA-Z])(\d{1,6})$/.exec(descr[1] ?? '') ?? [];
    const [type, isText] = [kind + size, kind === 'U' || kind === 'S'];
    if (!isText && !Object.hasOwn(NUMBER_TYPES, type)) {
      refuseData(
        `${path} holds ${descr[1] ? `values of the type ${show(descr[1])}` : 'named fields'}, which cannot be read. Save an array of numbers, as with .astype("float32"), or save a table as Parquet.`,
      );
    }
    const [itemBytes, unit] =
      kind === 'U' ? [4 * Number(size), 4] : [Number(size), kind === 'S' ? 1 : Number(size)];
    const body = await takeBody(
      input,
      8 + lengthBytes.length + length,
      shape,
      itemBytes,
      byteOrder === '>' ? unit : 1,
    );
    const integers = edition >= 2 ? longIntegersIn(body, type) : undefined;
    const values = isText ? textsOf(body, kind, Number(size), path) : NUMBER_TYPES[type](body);
    const ordered = <List extends Listed>(list: List): List =>
      order === 'True' ? inRowOrder(list, shape) : list;
    return { name: path, shape, type, values: ordered(values), integers: integers && ordered(integers) };
  };
  return { shape, isPickle, read };
}

/**
 * A two-dimensional array is a table, whose columns are named by their indices and in which NaN is a missing
 * value. One of more dimensions holds images and no labels, so it can only be predicted.
 */
export async function openNpyRows(
  input: Bytes,
  edition: number,
  needsTargets: boolean,
): Promise<TableSource | Splits> {
  const name = input.path;
  const { shape, isPickle, read } = await openNpy(input, edition);
  if (isPickle) refusePickle(name);
  if (shape.length > 2 && !needsTargets) return { train: tensorExamples(await read(), undefined) };
  if (shape.length !== 2) {
    refuseData(
      `${name} has the shape [${shape}], and a .npy file must be a table of two dimensions. Name images together with their labels, as in x.npy,y.npy, or save both with numpy.savez(path, x=…, y=…).`,
    );
  }
  const [rowCount, width] = shape;
  requireFewColumns(width, name);
  let tensor = await read();

  return {
    name,
    names: indexNames(width),
    hasHeader: false,
    unit: 'row',
    isArray: true,
    declared: /^[iu]/.test(tensor.type) ? new Array(width).fill('integer') : undefined,
    progress: () => 1,
    async read(table: TableBuilder, columns: readonly number[]): Promise<void> {
      const values = tensor.integers ?? numbersOf(tensor);
      table.expectRows(rowCount);
      const isWhole = columns.length === width && columns.every((column, offset) => column === offset);
      const isFloats = values instanceof Float32Array || values instanceof Float64Array;
      for (let row = isWhole && isFloats ? table.addPlainRows(values, 0) : 0; row < rowCount; row++) {
        table.addRow(row);
        for (let offset = 0; offset < columns.length; offset++)
          table.put(offset, values[row * width + columns[offset]]);
      }
      // The table keeps this source alive, for messages, so free the values that it has now copied.
      tensor = { ...tensor, values: [], integers: undefined };
    },
  };
}
