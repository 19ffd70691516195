// Keeps the `amount` values of the largest magnitude. It sends a 4-byte index and a float for each, by rising index.
import type { Compressor } from '../../plan/plan.js';
import { bitsOf, type Codec, dataViewOf } from './types.js';

/** Sets all other values to 0. Among equal magnitudes, the lower index is kept. */
function compress(values: Float32Array, { amount: kept }: Compressor): number {
  if (kept >= values.length) return 1;
  const magnitudeOf = (value: number): number => (Number.isNaN(value) ? Infinity : Math.abs(value));
  const largest = values.map(magnitudeOf).sort().subarray(-kept);
  const least = largest[0];
  let ties = largest.lastIndexOf(least) + 1;
  for (let i = 0; i < values.length; i++) {
    const size = magnitudeOf(values[i]);
    if (!(size > least || (size === least && ties-- > 0))) values[i] = 0;
  }
  return 1;
}

/** If fewer than `kept` values are not zero, the first zeros make up the count, as they did in `compress`. */
function pack(values: Float32Array, _unit: number, kept: number, bytes: Uint8Array): void {
  const view = dataViewOf(bytes);
  const bits = bitsOf(values);
  let zeros = kept;
  for (let i = 0; i < bits.length; i++) if (bits[i] !== 0) zeros--;
  for (let i = 0, at = 0; i < bits.length; i++) {
    if (bits[i] === 0 && zeros-- <= 0) continue;
    view.setUint32(at, i, true);
    view.setInt32(at + 4, bits[i], true);
    at += 8;
  }
}

function unpack(bytes: Uint8Array, _kept: number, out: Float32Array): void {
  const view = dataViewOf(bytes);
  out.fill(0);
  for (let at = 0; at < bytes.length; at += 8) out[view.getUint32(at, true)] = view.getFloat32(at + 4, true);
}

/** Copies the entries of the range, and numbers them from its start. */
function slice(bytes: Uint8Array, _kept: number, first: number, end: number): Uint8Array {
  const all = dataViewOf(bytes);
  const offsetOf = (index: number): number => {
    let [low, high] = [0, bytes.length / 8];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (all.getUint32(8 * middle, true) < index) low = middle + 1;
      else high = middle;
    }
    return 8 * low;
  };
  const entries = new Uint8Array(bytes.subarray(offsetOf(first), offsetOf(end)));
  const view = dataViewOf(entries);
  for (let at = 0; at < entries.length; at += 8) view.setUint32(at, view.getUint32(at, true) - first, true);
  return entries;
}

function findDamage(bytes: Uint8Array, length: number, firstByte: number): string | undefined {
  const view = dataViewOf(bytes);
  for (let at = 0, last = -1; at < bytes.length; at += 8) {
    const index = view.getUint32(at, true);
    if (index <= last || index >= length) return `the index at byte ${firstByte + at} is out of place`;
    last = index;
  }
  return undefined;
}

export const topk: Codec = { compress, pack, unpack, slice, findDamage, isSparse: true };
