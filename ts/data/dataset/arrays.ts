// Checks and copies the rows that a program passes as `{ x, y }`.
import { requireMemory } from '../../support/machine/memory.js';
import { counted, show } from '../../support/wording.js';
import { isList } from '../formats/records.js';
import { refuseData } from '../rows/errors.js';
import {
  type ArrayFeatures,
  arrayExamples,
  type Column,
  type Examples,
  type Label,
} from '../rows/examples.js';
import type { RowForm } from '../rows/image.js';
import type { Values } from '../rows/row-matrix.js';

/** An array of rows, or one typed array with all rows end to end. */
export type Rows = readonly ArrayLike<number>[] | Float32Array | Float64Array | Uint8Array;

/** Rows in memory: features `x` and targets `y`. */
export interface ArrayData {
  readonly x: Rows;
  /** Each row's target: a label, a value, or an array of values. */
  readonly y: ArrayLike<Label | boolean> | readonly ArrayLike<number>[];
  /** The length of a row. It is needed when `x` is one typed array. */
  readonly columns?: number;
}

/** An image's pixels, from 0 to 255. The type tells training to scale them, as it does an image file's. */
export class Pixels extends Uint8Array {}

/** The form of each row that `rowCopier` has given out, so that a `Dataset` of them keeps its shape. */
const forms = new WeakMap<object, RowForm>();

/** Returns a function that copies a row for a program. */
export function rowCopier({
  matrix,
  image,
  isImage,
  isDecoded,
}: ArrayFeatures): (row: number) => Uint8Array | Float32Array {
  const form = { image, isDecoded };
  return (row) => {
    const copy = isImage ? new Pixels(matrix.row(row)) : new Float32Array(matrix.row(row));
    if (image) forms.set(copy, form);
    return copy;
  };
}

/** What the first of a program's rows says of them all. */
export function formOfRows(rows: Rows, width: number): RowForm {
  const [first] = Array.isArray(rows) ? rows : [];
  return { isImage: first instanceof Pixels, ...(first?.length === width && forms.get(first)) };
}

/** A checked copy of the rows, end to end, so that the caller may go on to change its own. */
export function flattenRows(rows: Rows, width: number, name: string): Values {
  if (!isList(rows)) refuseData(`${name} must be an array of rows or a Float32Array; got ${show(rows)}.`);
  const checked = (value: unknown, row: number, column: number): number =>
    typeof value === 'number' && Number.isFinite(Math.fround(value))
      ? value
      : refuseData(
          `${name}, row ${row}, column ${column} must be a finite number within float32's range; got ${show(value)}.`,
        );

  if (!Array.isArray(rows)) {
    if (rows.length % width !== 0)
      refuseData(
        `${name} has ${counted(rows.length, 'value')}, which is not a whole number of rows of ${width}.`,
      );
    if (rows instanceof Uint8Array || rows instanceof Uint8ClampedArray) return new Uint8Array(rows);
    const flat =
      rows instanceof Float32Array ? new Float32Array(rows) : Float64Array.from(rows as Float64Array);
    for (let i = 0; i < flat.length; i++) {
      if (!Number.isFinite(Math.fround(flat[i]))) checked(flat[i], Math.floor(i / width), i % width);
    }
    return flat;
  }
  requireMemory(12 * rows.length * width, `The ${counted(rows.length, 'row')} of ${name}`, 'Use fewer rows.');
  const holds = (type: typeof Uint8Array | typeof Float32Array): boolean =>
    rows.every((row) => row instanceof type);
  const flat = new (holds(Uint8Array) ? Uint8Array : holds(Float32Array) ? Float32Array : Float64Array)(
    rows.length * width,
  );
  for (let r = 0; r < rows.length; r++) {
    const row: unknown = rows[r];
    if (!isList(row) || row.length !== width)
      refuseData(`${name}, row ${r} must be an array of ${counted(width, 'number')}; got ${show(row)}.`);
    for (let c = 0; c < width; c++) flat[r * width + c] = checked(row[c], r, c);
  }
  return flat;
}

function targetColumns(y: ArrayLike<unknown>): Column[] {
  const checked = (value: unknown, row: number): Label => {
    if (typeof value === 'boolean') return String(value);
    if ((typeof value === 'string' && value !== '') || Number.isFinite(value)) return value as Label;
    return refuseData(`y, row ${row} must be a label or a finite number; got ${show(value)}.`);
  };
  if (!isList(y[0])) return [{ name: 'y', cells: Array.from(y, checked) }];
  const width = y[0].length;
  const rows = Array.from(y, (row, r) =>
    isList(row) && row.length === width && width > 0
      ? row
      : refuseData(`y, row ${r} must be an array of ${counted(width || 1, 'number')}; got ${show(row)}.`),
  );
  return Array.from({ length: width }, (_, c) => ({
    name: `y${c}`,
    cells: rows.map((row, r) => checked(row[c], r)),
  }));
}

export function examplesFromArrays({ x, y, columns }: ArrayData): Examples {
  if (!isList(x) || x.length === 0)
    refuseData(`x must be an array of rows or a Float32Array, with at least one row; got ${show(x)}.`);
  if (!isList(y)) refuseData(`y must be an array with an entry for each row; got ${show(y)}.`);
  const featureCount = columns ?? (isList(x[0]) ? x[0].length : undefined);
  if (featureCount === undefined && Array.isArray(x))
    refuseData(`x, row 0 must be an array of numbers; got ${show(x[0])}.`);
  if (featureCount === undefined || !Number.isSafeInteger(featureCount) || featureCount < 1) {
    refuseData(
      `Each row needs at least one feature, and a flat x needs their count as \`columns\` beside it; got ${show(featureCount)}.`,
    );
  }
  const features = flattenRows(x, featureCount, 'x');
  const rowCount = features.length / featureCount;
  if (y.length !== rowCount)
    refuseData(`x has ${counted(rowCount, 'row')} but y has ${y.length}; they must be equal.`);
  const form = formOfRows(x, featureCount);
  return arrayExamples('arrays', features, featureCount, targetColumns(y), {
    ...form,
    isSignal: form.isImage,
  });
}

/** A copy of the arrays, taken when a run is created, since the run reads them later. */
export class CapturedArrays {
  private examples: Examples | undefined;

  constructor(arrays: ArrayData) {
    this.examples = examplesFromArrays(arrays);
  }

  /** Hands the rows over, once, so that they can be freed while the options live on. */
  take(): Examples {
    const { examples } = this;
    if (!examples) throw new TypeError('The rows have been taken.');
    this.examples = undefined;
    return examples;
  }

  toJSON(): string {
    return '{ x, y }';
  }
}
