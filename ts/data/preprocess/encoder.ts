// Applies a model's preprocessing to raw rows. Training, testing and predicting all come through here.

import { range } from '../../support/numbers.js';
import type { Examples } from '../rows/examples.js';
import type { Features, SparseRows } from '../rows/features.js';
import { channelFinder, type ImageLayout } from '../rows/image.js';
import { RowMatrix } from '../rows/row-matrix.js';
import { scaledNumbers } from './number-encoder.js';
import { allNumbers, type Recipe, type SparseRecipe } from './recipe.js';
import { MAX_PIXEL, type Scaling, uniformScaling } from './scaling.js';
import { tableEncoder } from './table-encoder.js';

/** Encodes the rows with these numbers as a model's inputs. A table's dense rows go `into` the given zeros, if any. */
export type Encoder = (rows: Int32Array, into?: Float32Array) => Features;

const VALUES_AT_ONCE = 1 << 17;

/** The encoder for rows of finite numbers, all of which are used. */
export function arrayEncoder(
  matrix: RowMatrix,
  scaling: Scaling | undefined,
  placeOf: (row: number) => string,
): (rows: Int32Array) => Float32Array {
  return scaledNumbers(matrix, allNumbers(matrix.width), matrix.width, scaling, placeOf);
}

/** A lookup table from a byte to its scaled value, if all pixels are only divided by the same number. */
export function pixelValues(width: number, scaling: Scaling | undefined): Float32Array | undefined {
  const { mean, scale } = scaling ?? uniformScaling(width, 1);
  if (!mean.every((each) => each === 0) || !scale.every((each) => each === scale[0] && each >= 1))
    return undefined;
  return Float32Array.from({ length: MAX_PIXEL + 1 }, (_, pixel) => pixel / scale[0]);
}

/** A lookup table from a byte to its scaled value for each channel in turn, if a channel's pixels are scaled alike. */
export function channelValues(
  width: number,
  { image = { shape: [1, width] }, featureScaling }: { image?: ImageLayout; featureScaling?: Scaling },
): Float32Array | undefined {
  const { mean, scale } = featureScaling ?? uniformScaling(width, 1);
  const [channelOf, [channels]] = [channelFinder(image), image.shape];
  const firstOf = (channel: number): number => (image.channelsLast ? channel : (channel * width) / channels);
  const isAlike = (values: readonly number[]): boolean =>
    values.every((value, input) => value === values[firstOf(channelOf(input))]);
  if (!isAlike(mean) || !isAlike(scale)) return undefined;
  const values = Float32Array.from({ length: channels * (MAX_PIXEL + 1) }, (_, at) => {
    const input = firstOf(at >> 8);
    return ((at & MAX_PIXEL) - mean[input]) / scale[input];
  });
  return values.every(Number.isFinite) ? values : undefined;
}

function imageEncoder(matrix: RowMatrix, scaling: Scaling | undefined): Encoder | undefined {
  const { width } = matrix;
  const values = pixelValues(width, scaling);
  if (!values) return undefined;
  return (rows) => {
    const encoded = new Float32Array(rows.length * width);
    for (let r = 0; r < rows.length; r++)
      lookUp(values, matrix.row(rows[r]) as Uint8Array, encoded, r * width);
    return encoded;
  };
}

/**
 * Reads four pixels at a time and skips them if all are 0, since much of an image is often black and `into`
 * starts as zeros.
 */
function lookUp(values: Float32Array, pixels: Uint8Array, into: Float32Array, at: number): void {
  const words = new DataView(pixels.buffer, pixels.byteOffset, pixels.length);
  let c = 0;
  for (; c + 4 <= pixels.length; c += 4) {
    const word = words.getInt32(c, true);
    if (word === 0) continue;
    into[at + c] = values[word & 255];
    into[at + c + 1] = values[(word >> 8) & 255];
    into[at + c + 2] = values[(word >> 16) & 255];
    into[at + c + 3] = values[word >>> 24];
  }
  for (; c < pixels.length; c++) into[at + c] = values[pixels[c]];
}

function sparseEncoder({ matrix, firstIndex, inputs }: SparseRecipe): Encoder {
  const end = firstIndex + inputs;
  return (rows): SparseRows => {
    const { starts, indices, values } = matrix.take(rows);
    let count = 0;
    for (let r = 0, at = 0; r < rows.length; r++) {
      for (; at < starts[r + 1]; at++) {
        if (indices[at] >= end) continue;
        indices[count] = indices[at] - firstIndex;
        values[count++] = values[at];
      }
      starts[r + 1] = count;
    }
    return { starts, indices: indices.subarray(0, count), values: values.subarray(0, count) };
  };
}

/** @param isSparse Whether a table's rows are given as their non-zeros. */
export function encoderFor(recipe: Recipe, isSparse: boolean): Encoder {
  if (recipe.kind === 'sparse') return sparseEncoder(recipe);
  return (recipe.isPixels && imageEncoder(recipe.matrix, recipe.scaling)) || tableEncoder(recipe, isSparse);
}

/**
 * If a table takes less memory as encoded floats than as doubles, this encodes it now and frees the doubles,
 * before a backend makes its own copy. The cells of the examples must not be read afterwards.
 */
export function encodeEagerly({ features, rowCount }: Examples, encode: Encoder, inputs: number): Encoder {
  if (
    features.kind !== 'table' ||
    features.isImage ||
    features.matrix.isOnDisk ||
    inputs >= 2 * features.matrix.width ||
    rowCount * inputs >= 2 ** 31
  )
    return encode;
  const all = new Float32Array(rowCount * inputs);
  const step = Math.ceil(VALUES_AT_ONCE / inputs);
  for (let first = 0; first < rowCount; first += step) {
    features.matrix.release(first);
    const count = Math.min(step, rowCount - first);
    encode(range(count, first), all.subarray(first * inputs, (first + count) * inputs));
  }
  // These floats are copied as they are, so no message needs a row's place.
  return arrayEncoder(new RowMatrix(inputs, all), undefined, String);
}

/** The rows of `first`, then those of `second`. */
export function joinFeatures(first: Features, second: Features): Features {
  const join = <List extends Float32Array | Int32Array>(a: List, b: List): List => {
    if (b.length === 0) return a;
    const both = (
      a instanceof Float32Array ? new Float32Array(a.length + b.length) : new Int32Array(a.length + b.length)
    ) as List;
    both.set(a);
    both.set(b, a.length);
    return both;
  };
  if (first instanceof Float32Array || second instanceof Float32Array)
    return join(first as Float32Array, second as Float32Array);
  return {
    starts: join<Int32Array>(
      first.starts,
      second.starts.subarray(1).map((start) => start + first.indices.length),
    ),
    indices: join(first.indices, second.indices),
    values: join(first.values, second.values),
  };
}
