// The draws of the `noise` stage. native/kernels/elementwise.cc makes the same ones.
import { type RandomKey, threefry } from './generator.js';

// Values 2k and 2k + 1 of a stream come from the two words of its k-th block.

/** Uniform draws in [0, 1). They have 24 bits, so that none rounds to 1 as a float32. */
export function drawUniform(key: RandomKey, stream: number, into: Float32Array): void {
  for (let i = 0; i < into.length; i += 2) {
    const { low, high } = threefry(key, stream, i / 2);
    into[i] = (low >>> 8) / 2 ** 24;
    if (i + 1 < into.length) into[i + 1] = (high >>> 8) / 2 ** 24;
  }
}

/** Writes two standard normal draws, as far as there is room, by the Box–Muller transform of two fractions. */
export function writeNormalPair(ofRadius: number, ofAngle: number, into: Float32Array, at: number): void {
  const radius = Math.sqrt(-2 * Math.log(ofRadius));
  const angle = 2 * Math.PI * ofAngle;
  into[at] = radius * Math.cos(angle);
  if (at + 1 < into.length) into[at + 1] = radius * Math.sin(angle);
}

export function drawNormal(key: RandomKey, stream: number, into: Float32Array): void {
  for (let i = 0; i < into.length; i += 2) {
    const { low, high } = threefry(key, stream, i / 2);
    writeNormalPair((high + 0.5) / 2 ** 32, low / 2 ** 32, into, i);
  }
}
