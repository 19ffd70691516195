import type { Compressor } from '../../plan/plan.js';
import type { RandomKey } from '../../random/generator.js';

/** A compressor's arithmetic in JavaScript, and its packed bytes. Those are little-endian, and have no header. */
export interface Codec {
  /**
   * Replaces the values by those that are sent, and returns the unit by which a receiver multiplies them.
   * `key` belongs to the node and the round. `compress` in native/engine/cpu/compression.h does the same.
   */
  compress(values: Float32Array, compressor: Compressor, key: RandomKey): number;
  /** Writes what `compress` left and returned into `bytes`, which has the packed size. */
  pack(sent: Float32Array, unit: number, amount: number, bytes: Uint8Array): void;
  /** Overwrites all of `out`, which has the vector's length. */
  unpack(bytes: Uint8Array, amount: number, out: Float32Array): void;
  /** The packed form of the values from `first`, which is a multiple of 8, up to `end`. It may share `bytes`. */
  slice(bytes: Uint8Array, amount: number, first: number, end: number): Uint8Array;

  // The rest serve `encode` and `decode`, whose messages cannot be trusted.

  /** Says what did not fit, if finite values gave bytes that cannot be decoded. */
  findOverflow?(bytes: Uint8Array): string | undefined;
  /** Says why the bytes cannot be unpacked, if so. It counts them from `firstByte`, their place in a message. */
  findDamage?(bytes: Uint8Array, length: number, firstByte: number): string | undefined;
  /** Sound bytes unpack to no larger magnitude than this. */
  largestValue?(bytes: Uint8Array, amount: number): number;
  /** Whether a few bytes can stand for a vector of any length. */
  readonly isSparse?: boolean;
}

export function dataViewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function bitsOf(values: Float32Array): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.length);
}
