// Applies a model's preprocessing to raw rows. Training, testing and predicting all come through here.

import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped } from '../../support/wording.js';
import { refuseData } from '../store/errors.js';
import { type Examples, imagesOf, type SparseFeatures } from '../store/examples.js';
import type { Features, SparseRows } from '../store/features.js';
import { channelFinder, type ImageLayout } from '../store/image.js';
import { RowMatrix } from '../store/row-matrix.js';
import { scaledNumbers } from './number-encoder.js';
import type { FeatureColumn, Preprocessing } from './preprocessing.js';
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
  const all = range(matrix.width);
  return scaledNumbers(
    matrix,
    { offsets: all, inputs: all, fills: new Float64Array(matrix.width) },
    matrix.width,
    scaling,
    placeOf,
  );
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

function sparseEncoder(
  name: string,
  sparse: SparseFeatures,
  firstIndex: number,
  inputs: number,
  warn: Warn,
): Encoder {
  if (firstIndex === 1 && sparse.zeroIndexAt)
    refuseData(
      `${sparse.zeroIndexAt} has the index 0, but the training data counted from 1. Save both alike.`,
    );
  const end = firstIndex + inputs;
  if (sparse.largestIndex >= end)
    warn(
      'DATA',
      `${name} has indices up to ${grouped(sparse.largestIndex)}. Training saw none above ${grouped(end - 1)}, so those are left out.`,
    );
  return (rows): SparseRows => {
    const most = rows.reduce((total, row) => total + sparse.starts[row + 1] - sparse.starts[row], 0);
    const [starts, indices, values] = [
      new Int32Array(rows.length + 1),
      new Int32Array(most),
      new Float32Array(most),
    ];
    let count = 0;
    for (let r = 0; r < rows.length; r++) {
      for (
        let at = sparse.starts[rows[r]];
        at < sparse.starts[rows[r] + 1] && sparse.indices[at] < end;
        at++
      ) {
        indices[count] = sparse.indices[at] - firstIndex;
        values[count++] = sparse.values[at];
      }
      starts[r + 1] = count;
    }
    return { starts, indices: indices.subarray(0, count), values: values.subarray(0, count) };
  };
}

/** A model of images takes their bytes, and would see pixels from 0 to 1 as all but black. */
function warnOfScaledPixels(
  { name, rowCount }: Examples,
  matrix: RowMatrix,
  scaling: Scaling | undefined,
  warn: Warn,
): void {
  if (!scaling?.scale.every((scale) => scale === MAX_PIXEL)) return;
  const pixels = Array.from(range(Math.min(rowCount, 10)), (row) => [
    ...matrix.row(row).subarray(0, scaling.scale.length),
  ]).flat();
  if (pixels.every((pixel) => pixel <= 1) && !pixels.every(Number.isInteger))
    warn(
      'DATA',
      `${name} seems to be scaled to [0, 1] already, but the model takes shades from 0 to ${MAX_PIXEL}.`,
    );
}

/**
 * Checks the rows against what the model was trained on, and gives the function that encodes them.
 *
 * @param isSparse Whether a table's rows are given as their non-zeros.
 */
export function encoderFor(
  examples: Examples,
  preprocessing: Preprocessing,
  inputs: number,
  isSparse: boolean,
  warn: Warn,
): Encoder {
  const { name, features } = examples;
  const { table, firstIndex, featureScaling } = preprocessing;
  if (features.kind === 'sparse') {
    if (firstIndex === undefined)
      refuseData(`${name} holds sparse rows, but the training data did not. Save both in one format.`);
    return sparseEncoder(name, features, firstIndex, inputs, warn);
  }
  const { matrix } = features;
  const [found, needed] = [
    features.kind === 'table' ? features.columns.length : matrix.width,
    table?.features.length ?? inputs,
  ];
  if (found !== needed)
    refuseData(
      `${name} has ${counted(found, 'feature')} in a row, but the training data had ${grouped(needed)}.`,
    );
  warnOfScaledPixels(examples, matrix, featureScaling, warn);
  // Pixels have neither words nor missing values, even in a table.
  if (
    (features.kind === 'array' && !table) ||
    (features.isImage && (table?.features ?? []).every(({ kind }) => kind === 'number'))
  ) {
    const byTable = imagesOf(examples) && imageEncoder(matrix, featureScaling);
    return byTable ?? arrayEncoder(matrix, featureScaling, examples.placeOf);
  }
  const columns =
    features.kind === 'table'
      ? features.columns
      : Array.from(range(found), (offset) => ({
          name: String(offset),
          offset,
          words: [],
          overflows: false,
          hasMissing: false,
        }));
  const asNumbers = (): FeatureColumn[] => columns.map((_, column) => ({ kind: 'number', column, fill: 0 }));
  return tableEncoder(
    examples,
    matrix,
    columns,
    table?.features ?? asNumbers(),
    featureScaling,
    isSparse,
    warn,
  );
}

/**
 * If a table takes less memory as encoded floats than as doubles, this encodes it now and frees the doubles,
 * before a backend makes its own copy. The cells of the examples must not be read afterwards.
 */
export function encodeEagerly({ features, rowCount }: Examples, encode: Encoder, inputs: number): Encoder {
  if (
    features.kind !== 'table' ||
    features.isImage ||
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
