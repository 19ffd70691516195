// What IDX and NumPy files share: a shape, and then the values.
import { FLOAT16 } from '../../../support/half.js';
import { grouped, show } from '../../../support/wording.js';
import { LARGEST_NUMBER, normalLabel } from '../../rows/cells.js';
import { refuseData, refuseSize } from '../../rows/errors.js';
import { arrayExamples, type Column, type Examples } from '../../rows/examples.js';
import { layoutOfArray, product } from '../../rows/image.js';
import { requireFewColumns } from '../../rows/limits.js';
import type { RowMatrix, Values } from '../../rows/row-matrix.js';
import { rangeOf } from '../../scan/column-facts.js';

const LONGEST_ROW = 10_000_000;

export interface Tensor {
  readonly name: string;
  readonly shape: readonly number[];
  /** The last index varies fastest. */
  readonly values: Values | readonly string[];
  /** If the rows are on disk, they are here, and `values` is empty. */
  readonly matrix?: RowMatrix;
  /** NumPy's name for the type of the values, such as f4. */
  readonly type: string;
  /** The exact values, if some are too long for a double. */
  readonly integers?: BigInt64Array | BigUint64Array;
}

function widened(integers: BigInt64Array | BigUint64Array): Float64Array {
  const values = new Float64Array(integers.buffer, 0, integers.length);
  for (let i = 0; i < values.length; i++) values[i] = Number(integers[i]);
  return values;
}

/** How to read each type of number, by NumPy's name for it: a kind, and a size in bytes. */
export const NUMBER_TYPES: Readonly<Record<string, (buffer: ArrayBuffer) => Values>> = {
  b1: (buffer) => new Uint8Array(buffer),
  u1: (buffer) => new Uint8Array(buffer),
  i1: (buffer) => new Int8Array(buffer),
  u2: (buffer) => new Uint16Array(buffer),
  i2: (buffer) => new Int16Array(buffer),
  u4: (buffer) => new Uint32Array(buffer),
  i4: (buffer) => new Int32Array(buffer),
  u8: (buffer) => widened(new BigUint64Array(buffer)),
  i8: (buffer) => widened(new BigInt64Array(buffer)),
  f2: (buffer) => FLOAT16.decode(new Uint16Array(buffer)),
  f4: (buffer) => new Float32Array(buffer),
  f8: (buffer) => new Float64Array(buffer),
};

export function numbersOf({ name, values }: Tensor): Values {
  return ArrayBuffer.isView(values) ? values : refuseData(`${name} holds text, where numbers are needed.`);
}

/** The class of each row, if every row is one-hot. */
function oneHotLabels(values: Values, width: number): Int32Array | undefined {
  const labels = new Int32Array(values.length / width).fill(-1);
  for (let at = 0; at < values.length; at++) {
    const row = Math.floor(at / width);
    if (values[at] === 0) continue;
    if (values[at] !== 1 || labels[row] >= 0) return undefined;
    labels[row] = at % width;
  }
  return labels.includes(-1) ? undefined : labels;
}

function targetsOf(y: Tensor): Column[] {
  const width = product(y.shape.slice(1));
  const declared = /^[iu]/.test(y.type) ? 'label' : undefined;
  const cells = y.integers
    ? Array.from(y.integers as ArrayLike<bigint>, (label) => normalLabel(String(label)))
    : y.values;
  if (width === 1) return [{ name: 'y', cells, declared }];
  if (y.shape.length > 2)
    refuseData(`${y.name} has the shape [${y.shape}]; it must have one or two dimensions.`);
  const values = numbersOf(y);
  const labels = oneHotLabels(values, width);
  if (labels) return [{ name: 'y', cells: labels, declared: 'label' }];
  requireFewColumns(width, y.name);
  return Array.from({ length: width }, (_, column) => ({
    name: `y${column}`,
    cells: Float64Array.from({ length: y.shape[0] }, (_, row) => values[row * width + column]),
  }));
}

export function requireRowForRow(
  x: Pick<Tensor, 'name' | 'shape'>,
  y: Pick<Tensor, 'name' | 'shape'> | undefined,
): void {
  if (product(x.shape.slice(1)) > LONGEST_ROW)
    refuseSize(
      `${x.name} has the shape [${x.shape}], and a row may have at most ${grouped(LONGEST_ROW)} values.`,
    );
  if (x.shape.length === 0 || (y && y.shape[0] !== x.shape[0]))
    refuseData(
      `${x.name} has the shape [${x.shape}] and ${y?.name ?? 'y'} has [${y?.shape ?? ''}]; each needs an entry for every row.`,
    );
}

function requireFinite(examples: Examples): void {
  const { low, high, hasGaps } = rangeOf(examples);
  if (!hasGaps && Math.max(-low, high) <= LARGEST_NUMBER) return;
  const matrix = examples.features.matrix as RowMatrix;
  for (const { cells, firstRow } of matrix.stretches(examples.rowCount)) {
    const bad = cells.findIndex((value) => !(Math.abs(value) <= LARGEST_NUMBER));
    if (bad < 0) continue;
    refuseData(
      `${examples.name}, row ${firstRow + Math.floor(bad / matrix.width)}, column ${bad % matrix.width} must be a finite number within float32's range; got ${show(cells[bad])}. Only tables may have gaps.`,
    );
  }
}

/** Each entry along `x`'s first dimension is a row. */
export function tensorExamples(x: Tensor, y: Tensor | undefined): Examples {
  const values = numbersOf(x);
  const width = product(x.shape.slice(1));
  requireRowForRow(x, y);
  const { matrix } = x;
  const isSignal = x.shape.length > 2;
  const examples = arrayExamples(x.name, matrix ? { matrix, rowCount: x.shape[0] } : values, width, [], {
    image: layoutOfArray(x.shape.slice(1)),
    isImage: isSignal && x.type === 'u1',
    isSignal,
  });
  if (x.type.startsWith('f')) requireFinite(examples);
  return { ...examples, targets: y ? targetsOf(y) : [] };
}
