import { setImmediate as nextTurn } from 'node:timers/promises';
import { nativeKernels } from '../backend/addon.js';
import { combine } from '../backend/js/vectors.js';
import { refuseArgument } from '../support/arguments.js';
import { streamingThreads } from '../support/native.js';
import { sum } from '../support/numbers.js';
import { counted, show } from '../support/wording.js';
import { requireVector, safeFrom } from './vectors.js';

/** This many values, a few milliseconds' worth, are read between two turns of the event loop. */
const SLICE_VALUES = 1 << 22;
/** Cuts at multiples of the kernel's widest tile leave every bit as it would be without them. */
export const TILE = 64;

interface Average {
  readonly sources: readonly Float32Array[];
  readonly coefficients: Float64Array;
  readonly out: Float32Array;
}

function refuseAverage(problem: string): never {
  refuseArgument(`weightedAverage: ${problem}.`);
}

/** The weights, scaled to sum to 1. */
function coefficientsFor(weights: ArrayLike<number> | undefined, count: number): Float64Array {
  if (weights === undefined || weights === null) return new Float64Array(count).fill(1 / count);
  if (weights.length !== count) {
    refuseAverage(
      `weights must hold one number for each of the ${counted(count, 'vector')}; got ${show(weights)}`,
    );
  }
  const values = Float64Array.from({ length: count }, (_, i) => {
    const weight = weights[i];
    if (Number.isFinite(weight) && weight >= 0) return weight;
    return refuseAverage(`weights[${i}] must be a finite number that is not negative; got ${show(weight)}`);
  });
  const largest = values.reduce((a, b) => Math.max(a, b));
  if (largest === 0) refuseAverage('the weights are all zero; at least one must be positive');
  // Dividing by the largest weight first keeps the sum from overflowing.
  const scaled = values.map((weight) => weight / largest);
  const total = sum(scaled);
  return scaled.map((weight) => weight / total);
}

function checked(
  vectors: readonly Float32Array[],
  weights?: ArrayLike<number>,
  given?: Float32Array,
): Average {
  if (!Array.isArray(vectors) || vectors.length === 0) {
    refuseAverage(`vectors must be an array of at least one Float32Array; got ${show(vectors)}`);
  }
  const first = { length: vectors[0]?.length, like: 'vectors[0] has' };
  for (let i = 0; i < vectors.length; i++)
    requireVector('weightedAverage', `vectors[${i}]`, vectors[i], first);
  const all = coefficientsFor(weights, vectors.length);
  const out = given ?? new Float32Array(first.length);
  requireVector('weightedAverage', 'out', out, first);
  return {
    sources: vectors.filter((_, i) => all[i] > 0).map((vector) => safeFrom(out, vector)),
    coefficients: all.filter((coefficient) => coefficient > 0),
    out,
  };
}

function compute({ sources, coefficients, out }: Average): Float32Array {
  const kernels = nativeKernels();
  if (kernels) kernels.addon.combine(sources, coefficients, out, kernels.instructionSet, streamingThreads());
  else combine(sources, coefficients, [out]);
  return out;
}

/**
 * The weighted average of vectors of one length, summed in double and rounded once.
 *
 * @param weights One for each vector, such as its row count; equal by default. A vector whose weight
 *   is 0 is not read.
 * @param out Where to write; a new array by default. It may be one of the vectors.
 * @example weightedAverage([Float32Array.of(0, 3), Float32Array.of(3, 0)], [2, 1]) // [1, 2]
 */
export function weightedAverage(
  vectors: readonly Float32Array[],
  weights?: ArrayLike<number>,
  out?: Float32Array,
): Float32Array {
  return compute(checked(vectors, weights, out));
}

/**
 * `weightedAverage`, with the same bits, in slices between which the event loop runs. Leave the
 * arrays alone until it settles: it makes no copy, which would cost as much as the average.
 */
export async function weightedAverageAsync(
  vectors: readonly Float32Array[],
  weights?: ArrayLike<number>,
  out?: Float32Array,
): Promise<Float32Array> {
  return combineAsync(checked(vectors, weights, out));
}

/** Writes Σ coefficient · source into `out`, in slices between which the event loop runs. */
export async function combineAsync({ sources, coefficients, out: result }: Average): Promise<Float32Array> {
  const { length } = result;
  const slice = TILE * Math.ceil(SLICE_VALUES / (TILE * (sources.length + 1)));
  for (let begin = 0; begin < length; begin += slice) {
    if (begin > 0) await nextTurn();
    if ([result, ...sources].some((vector) => vector.length !== length))
      refuseAverage('an array was transferred or resized before the average was done');
    const part = (vector: Float32Array): Float32Array => vector.subarray(begin, begin + slice);
    compute({ sources: sources.map(part), coefficients, out: part(result) });
  }
  return result;
}
