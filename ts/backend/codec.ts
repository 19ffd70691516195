// The packed bytes of each compressor, little-endian; docs/kernels.md describes them.

import { COMPRESSORS, type Compressor } from '../plan/plan.js';
import { type RandomKey, threefry } from '../random/generator.js';
import { FLOAT16 } from '../support/half.js';
import { NATIVE_PADDING, nativeKernels } from './addon.js';
import { compressValues } from './js/compression.js';

type Format = Pick<Compressor, 'kind' | 'amount'>;

/** Whose random draws qsgd takes. */
export interface Draw {
  readonly key: RandomKey;
  readonly node: number;
  readonly round: number;
}

/** A sign and a level. */
function bitsPerValue(levels: number): number {
  return 1 + (32 - Math.clz32(levels));
}

export function packedBytes({ kind, amount }: Format, length: number): number {
  if (kind === 'qsgd') return 4 + Math.ceil((length * bitsPerValue(amount)) / 8);
  return kind === 'fp16' ? 2 * length : 8 * amount;
}

function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

function bitsOf(values: Float32Array): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.length);
}

/** The values are halves already, so this only moves bits. */
function packHalves(values: Float32Array, view: DataView): void {
  const bits = bitsOf(values);
  for (let i = 0; i < values.length; i++) {
    const size = bits[i] & 0x7fffffff;
    const half =
      size < 0x38800000 ? Math.abs(values[i]) * 2 ** 24 : Math.min((size - 0x38000000) >> 13, 0x7e00);
    view.setUint16(2 * i, ((bits[i] >> 16) & 0x8000) | half, true);
  }
}

function packLevels(levels: Float32Array, width: number, bytes: Uint8Array): void {
  const bits = bitsOf(levels);
  let [waiting, count, at] = [0, 0, 4];
  for (let i = 0; i < levels.length; i++) {
    const code = (Math.abs(levels[i]) << 1) | (bits[i] >>> 31);
    // The widest code and seven waiting bits come to 33, so the first byte leaves by itself.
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

function unpackLevels(bytes: Uint8Array, width: number, out: Float32Array): void {
  const unit = viewOf(bytes).getFloat32(0, true);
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

/** Zeros were kept only if too little else was there, and then the first ones. */
function packEntries(values: Float32Array, kept: number, view: DataView): void {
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

/**
 * Compresses a copy of `values` with the very bits of a `compress` stage on the cpu backend or, unless
 * `native`, on js. `bytes` must be of the packed size.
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
    : compressValues(sent, compressor, threefry(key, node, round));
  if (kind === 'fp16') packHalves(sent, viewOf(bytes));
  else if (kind === 'topk') packEntries(sent, amount, viewOf(bytes));
  else {
    viewOf(bytes).setFloat32(0, unit, true);
    packLevels(sent, bitsPerValue(amount), bytes);
  }
  return bytes;
}

/** Fills `out`, which has the vector's length. It gives the same bits everywhere. */
export function unpack(bytes: Uint8Array, { kind, amount }: Format, out: Float32Array): Float32Array {
  const view = viewOf(bytes);
  if (kind === 'qsgd') unpackLevels(bytes, bitsPerValue(amount), out);
  else if (kind === 'fp16') {
    const { values } = FLOAT16;
    for (let i = 0; i < out.length; i++) out[i] = values[view.getUint16(2 * i, true)];
  } else {
    out.fill(0);
    for (let at = 0; at < bytes.length; at += 8)
      out[view.getUint32(at, true)] = view.getFloat32(at + 4, true);
  }
  return out;
}
