// Decodes a part of a packed vector, so that many can be summed without holding them all unpacked.
// docs/kernels.md describes the packed formats.

import { unpack } from '../backend/codec.js';
import { packedBytes } from '../plan/compressors.js';
import type { Compressor } from '../plan/plan.js';

/** A topk entry is a 32-bit index and a float. */
const ENTRY_BYTES = 8;

/** Returns the topk entries with indices from `first` up to `end`, which are renumbered from 0. */
function entriesIn(bytes: Uint8Array, first: number, end: number): Uint8Array {
  const all = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const offsetOf = (index: number): number => {
    let [low, high] = [0, bytes.length / ENTRY_BYTES];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (all.getUint32(middle * ENTRY_BYTES, true) < index) low = middle + 1;
      else high = middle;
    }
    return low * ENTRY_BYTES;
  };
  const entries = bytes.slice(offsetOf(first), offsetOf(end));
  const view = new DataView(entries.buffer);
  for (let at = 0; at < entries.length; at += ENTRY_BYTES)
    view.setUint32(at, view.getUint32(at, true) - first, true);
  return entries;
}

/** The other formats have a header, perhaps empty, and then a code of a fixed width for each value. */
function codesIn(bytes: Uint8Array, compressor: Compressor, first: number, end: number): Uint8Array {
  const part = new Uint8Array(packedBytes(compressor, end - first));
  const header = packedBytes(compressor, 0);
  part.set(bytes.subarray(0, header));
  part.set(bytes.subarray(packedBytes(compressor, first), packedBytes(compressor, end)), header);
  return part;
}

/** Fills `out` with the values from `first` on. That must be a multiple of 8, so that a code starts a byte there. */
export function unpackRange(
  bytes: Uint8Array,
  compressor: Compressor,
  first: number,
  out: Float32Array,
): void {
  const end = first + out.length;
  const part =
    compressor.kind === 'topk' ? entriesIn(bytes, first, end) : codesIn(bytes, compressor, first, end);
  unpack(part, compressor, out);
}
