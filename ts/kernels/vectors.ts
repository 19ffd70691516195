// Checks of the vectors that a caller hands to a kernel.
import { types } from 'node:util';
import { refuseArgument } from '../support/arguments.js';
import { show } from '../support/wording.js';

/** `like` says what the length comes from, as in "vectors[0] has". */
export function requireVector(
  caller: string,
  name: string,
  vector: unknown,
  expected?: { readonly length: number; readonly like: string },
): asserts vector is Float32Array {
  if (!types.isFloat32Array(vector))
    refuseArgument(`${caller}: ${name} must be a Float32Array; got ${show(vector)}.`);
  if (expected && vector.length !== expected.length) {
    const hint = vector.buffer.byteLength === 0 ? ' Was its buffer transferred?' : '';
    refuseArgument(
      `${caller}: ${name} has length ${vector.length}, but ${expected.like} length ${expected.length}; they must be equal.${hint}`,
    );
  }
}

export function requireFinite(caller: string, name: string, vector: Float32Array): void {
  for (let i = 0; i < vector.length; i++) {
    if (!Number.isFinite(vector[i]))
      refuseArgument(`${caller}: ${name}[${i}] is ${vector[i]}, and must be finite.`);
  }
}

export function overlap(a: ArrayBufferView, b: ArrayBufferView): boolean {
  return (
    a.buffer === b.buffer &&
    a.byteOffset < b.byteOffset + b.byteLength &&
    b.byteOffset < a.byteOffset + a.byteLength
  );
}

/**
 * Copies `input` if it overlaps `out` at another offset. Kernels write element by element, which is safe over
 * an input itself but not over a shifted view of it.
 */
export function safeFrom(out: Float32Array, input: Float32Array): Float32Array {
  return overlap(out, input) && out.byteOffset !== input.byteOffset ? new Float32Array(input) : input;
}
