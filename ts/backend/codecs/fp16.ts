// Sends each value as the nearest half-precision float, in two bytes. Values beyond that range saturate.
import { FLOAT16 } from '../../support/half.js';
import { bitsOf, type Codec, dataViewOf } from './types.js';

const LARGEST = 65504;
const QUIET_NAN = 0x7e00;
/** These low bits of a float are zeros if a half can hold its value. */
const DROPPED_BITS = 13;

function compress(values: Float32Array): number {
  const halves = FLOAT16.values;
  for (let i = 0; i < values.length; i++) {
    const value = Math.max(Math.min(values[i], LARGEST), -LARGEST);
    // Adding 0 turns −0 into 0, as this backend always has. The native kernels keep the sign.
    values[i] = Number.isNaN(value) ? value : halves[FLOAT16.patternOf(value)] + 0;
  }
  return 1;
}

let patterns: Uint16Array | undefined;

/** The inverse of `FLOAT16.values`, by a float's top bits. Looking a value up takes half the time of rounding it. */
function invertHalves(): Uint16Array {
  const table = new Uint16Array(2 ** (32 - DROPPED_BITS));
  const bits = bitsOf(FLOAT16.values);
  for (let pattern = 0; pattern < bits.length; pattern++) table[bits[pattern] >>> DROPPED_BITS] = pattern;
  // The floats that follow each infinity are NaNs, which are all sent as the quiet one of their sign.
  for (const sign of [0, 1]) {
    const infinity = ((sign << 31) | 0x7f800000) >>> DROPPED_BITS;
    table.fill((sign << 15) | QUIET_NAN, infinity + 1, infinity + 1024);
  }
  return table;
}

function pack(sent: Float32Array, _unit: number, _amount: number, bytes: Uint8Array): void {
  patterns ??= invertHalves();
  const [view, bits, table] = [dataViewOf(bytes), bitsOf(sent), patterns];
  for (let i = 0; i < bits.length; i++) view.setUint16(2 * i, table[bits[i] >>> DROPPED_BITS], true);
}

function unpack(bytes: Uint8Array, _amount: number, out: Float32Array): void {
  const [view, halves] = [dataViewOf(bytes), FLOAT16.values];
  for (let i = 0; i < out.length; i++) out[i] = halves[view.getUint16(2 * i, true)];
}

export const fp16: Codec = {
  compress,
  pack,
  unpack,
  slice: (bytes, _amount, first, end) => bytes.subarray(2 * first, 2 * end),
};
