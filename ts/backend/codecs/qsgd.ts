// QSGD (Alistarh et al., 2017) rounds each value at random to one of `amount` levels of the vector's norm.
// It sends a float, which is the worth of one level, and then a sign bit and a level for each value.
import { bitsPerLevel, packedBytes } from '../../plan/compressors.js';
import type { Compressor } from '../../plan/plan.js';
import { type RandomKey, threefry } from '../../random/generator.js';
import { bitsOf, type Codec, dataViewOf } from './types.js';

function unitOf(bytes: Uint8Array): number {
  return dataViewOf(bytes).getFloat32(0, true);
}

/** Leaves signed levels. native/kernels/quantize.h takes the same draws. */
function compress(values: Float32Array, { amount: levels, divisor }: Compressor, key: RandomKey): number {
  let squares = 0;
  for (const value of values) squares += value * value;
  // The norm is rounded first, because it is sent as a float.
  const norm = Math.fround(Math.sqrt(squares));
  if (norm === 0) return 0;
  for (let i = 0; i < values.length; i++) {
    const scaled = Math.min(Math.fround(Math.fround(Math.abs(values[i]) / norm) * levels), levels);
    const lower = Math.floor(scaled);
    const draw = (threefry(key, i, 0).low >>> 8) / 2 ** 24;
    values[i] = Math.sign(values[i]) * (draw < scaled - lower ? lower + 1 : lower);
  }
  return Math.fround(norm / (levels * divisor));
}

function pack(levels: Float32Array, unit: number, amount: number, bytes: Uint8Array): void {
  dataViewOf(bytes).setFloat32(0, unit, true);
  const width = bitsPerLevel(amount);
  const bits = bitsOf(levels);
  let [waiting, count, at] = [0, 0, 4];
  for (let i = 0; i < levels.length; i++) {
    const code = (Math.abs(levels[i]) << 1) | (bits[i] >>> 31);
    // The widest code and seven waiting bits would overflow 32 bits, so the first byte is written apart.
    bytes[at] = waiting | (code << count);
    const room = 8 - count;
    count += width;
    if (count < 8) waiting = bytes[at];
    else
      for (waiting = code >> room, count -= 8, at++; count >= 8; count -= 8, waiting >>= 8)
        bytes[at++] = waiting;
  }
  if (count > 0) bytes[at] = waiting;
}

function unpack(bytes: Uint8Array, amount: number, out: Float32Array): void {
  const unit = unitOf(bytes);
  const width = bitsPerLevel(amount);
  const mask = 2 ** width - 1;
  let [waiting, count, at] = [0, 0, 4];
  for (let i = 0; i < out.length; i++) {
    let code = waiting;
    if (count >= width) waiting >>= width;
    else {
      for (; count < width; count += 8) code |= bytes[at++] << count;
      waiting = bytes[at - 1] >> (8 - (count - width));
    }
    count -= width;
    out[i] = ((code & mask) >> 1) * unit * (1 - 2 * (code & 1));
  }
}

function slice(bytes: Uint8Array, amount: number, first: number, end: number): Uint8Array {
  const offsetOf = (index: number): number => packedBytes({ kind: 'qsgd', amount }, index);
  const part = new Uint8Array(offsetOf(end - first));
  part.set(bytes.subarray(0, offsetOf(0)));
  part.set(bytes.subarray(offsetOf(first), offsetOf(end)), offsetOf(0));
  return part;
}

export const qsgd: Codec = {
  compress,
  pack,
  unpack,
  slice,
  findOverflow: (bytes) =>
    Number.isFinite(unitOf(bytes))
      ? undefined
      : "the vector's norm, which qsgd sends, is too large for float32",
  largestValue: (bytes, levels) => Math.fround(levels * unitOf(bytes)),
};
