// The types in which cells lie in a file that is mapped.
import type { Values } from './row-matrix.js';

/** NumPy's names, narrowest first. The order is that of CellType in native/kernels/row_source.h. */
export const CELL_TYPES = ['u1', 'f4', 'f8'] as const;
export type CellType = (typeof CELL_TYPES)[number];

export interface CellArray {
  new (length: number): Values;
  readonly BYTES_PER_ELEMENT: number;
}

export const CELL_ARRAYS: Readonly<Record<CellType, CellArray>> = {
  u1: Uint8Array,
  f4: Float32Array,
  f8: Float64Array,
};

export function cellTypeOf(values: Values): CellType | undefined {
  return CELL_TYPES.find((type) => values instanceof CELL_ARRAYS[type]);
}

export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** The first type from `least` on that holds all the values exactly. */
export function narrowestType(values: Values, least: CellType): CellType {
  const own = cellTypeOf(values);
  let at = 0;
  if (least === 'u1') {
    while (own !== 'u1' && at < values.length && Object.is(values[at] & 255, values[at])) at++;
    if (own === 'u1' || at === values.length) return 'u1';
  }
  if (least === 'f8') return 'f8';
  if (own !== 'u1' && own !== 'f4')
    for (; at < values.length; at++) if (Math.abs(Math.fround(values[at]) - values[at]) > 0) return 'f8';
  return 'f4';
}
