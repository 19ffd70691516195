// Turns a vector into a compressor's packed bytes, and back. docs/reference/kernels.md describes the bytes.
import { type PackedFormat, packedBytes } from '../plan/compressors.js';
import { COMPRESSORS, type Compressor } from '../plan/plan.js';
import { type RandomKey, threefry } from '../random/generator.js';
import { NATIVE_PADDING, nativeKernels } from './addon.js';
import { fp16 } from './codecs/fp16.js';
import { qsgd } from './codecs/qsgd.js';
import { topk } from './codecs/topk.js';
import type { Codec } from './codecs/types.js';

export const CODECS: Readonly<Record<Compressor['kind'], Codec>> = { fp16, qsgd, topk };

/** These together decide the random draws of a compressor that takes any. */
export interface Draw {
  readonly key: RandomKey;
  readonly node: number;
  readonly round: number;
}

/**
 * Compresses a copy of `values`. The result has the same bits as a `compress` stage gives: on the cpu backend
 * if `native` is set, and else on js. `bytes` must be of the packed size.
 */
export function pack(
  values: Float32Array,
  compressor: Compressor,
  { key, node, round }: Draw,
  native: boolean,
  bytes: Uint8Array = new Uint8Array(packedBytes(compressor, values.length)),
): Uint8Array {
  const { kind, amount, divisor } = compressor;
  const { length } = values;
  const padded = new Float32Array(Math.ceil(length / NATIVE_PADDING) * NATIVE_PADDING);
  padded.set(values);
  const sent = padded.subarray(0, length);
  const kernels = native && nativeKernels();
  const unit = kernels
    ? kernels.addon.compress(
        padded,
        length,
        COMPRESSORS.indexOf(kind),
        amount,
        divisor,
        key,
        node,
        round,
        kernels.instructionSet,
      )
    : CODECS[kind].compress(sent, compressor, threefry(key, node, round));
  CODECS[kind].pack(sent, unit, amount, bytes);
  return bytes;
}

/** Fills `out`, which has the vector's length. The result is the same on every backend and machine. */
export function unpack(bytes: Uint8Array, { kind, amount }: PackedFormat, out: Float32Array): Float32Array {
  CODECS[kind].unpack(bytes, amount, out);
  return out;
}

/**
 * Fills `out` with the values from `first` on, so that many vectors can be summed without holding them all
 * unpacked. `first` must be a multiple of 8, so that a value of any width starts a byte there.
 */
export function unpackRange(bytes: Uint8Array, format: PackedFormat, first: number, out: Float32Array): void {
  unpack(CODECS[format.kind].slice(bytes, format.amount, first, first + out.length), format, out);
}
