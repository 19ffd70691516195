// Each compressor works in place. native/kernels/quantize.h takes the same draws.

import type { Compressor } from '../../plan/plan.js';
import { type RandomKey, threefry } from '../../random/generator.js';
import type { Layout } from '../layout.js';

const LARGEST_HALF = 65504;

/** To the nearest half-precision value, ties to even, saturating. */
function roundToHalf(values: Float32Array): void {
  const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
  for (let i = 0; i < values.length; i++) {
    values[i] = Math.max(Math.min(values[i], LARGEST_HALF), -LARGEST_HALF);
    const exponent = Math.max(((bits[i] >>> 23) & 0xff) - 127, -14);
    // Doubles beside this are as far apart as halves are at that exponent, so adding it rounds.
    const rounder = 1.5 * 2 ** (exponent + 42);
    values[i] = values[i] + rounder - rounder;
  }
}

/** QSGD (Alistarh et al., 2017). Leaves signed levels, and returns what one is worth. */
function quantize(values: Float32Array, { amount: levels, divisor }: Compressor, key: RandomKey): number {
  let squares = 0;
  for (const value of values) squares += value * value;
  // The norm travels as a float.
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

/** Ties go to the lower index. */
function keepLargest(values: Float32Array, kept: number): void {
  if (kept >= values.length) return;
  const magnitudeOf = (value: number): number => (Number.isNaN(value) ? Infinity : Math.abs(value));
  const largest = values.map(magnitudeOf).sort().subarray(-kept);
  const least = largest[0];
  let ties = largest.lastIndexOf(least) + 1;
  for (let i = 0; i < values.length; i++) {
    const size = magnitudeOf(values[i]);
    if (!(size > least || (size === least && ties-- > 0))) values[i] = 0;
  }
}

/**
 * Leaves the values as they are sent, and returns the factor by which a receiver multiplies them.
 * `key` is that of the node and the round.
 */
export function compressValues(values: Float32Array, compressor: Compressor, key: RandomKey): number {
  if (compressor.kind === 'qsgd') return quantize(values, compressor, key);
  if (compressor.kind === 'fp16') roundToHalf(values);
  else keepLargest(values, compressor.amount);
  return 1;
}

/** Encodes a slot and decodes it again. `target` may be `source`. */
export function compress(
  layout: Layout,
  compressor: Compressor,
  key: RandomKey,
  source: Float32Array,
  target: Float32Array,
): void {
  const values = new Float32Array(layout.shape.parameters.trainableCount);
  layout.gatherTrainable(source, values);
  const unit = compressValues(values, compressor, key);
  for (let i = 0; i < values.length; i++) values[i] *= unit;
  // Frozen parameters are never sent, so they arrive as zeros.
  target.fill(0);
  layout.scatterTrainable(values, target);
}
