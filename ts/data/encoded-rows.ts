// Hands a run's rows to a backend a slice at a time: one subset after another.

import { sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { type ListedRows, listedRows, type Slicer } from './listed-rows.js';
import {
  arrayEncoder,
  channelValues,
  type Encoder,
  encodeEagerly,
  encoderFor,
  joinFeatures,
  pixelValues,
} from './preprocess/encoder.js';
import type { Preprocessing } from './preprocess/preprocessing.js';
import { type Recipe, recipeFor } from './preprocess/recipe.js';
import { surelyFits } from './row-sources.js';
import { type Examples, formOf, imagesOf } from './rows/examples.js';
import type { Features, SparseRows } from './rows/features.js';
import { RowMatrix } from './rows/row-matrix.js';
import { type PassHooks, passOver } from './scan/row-passes.js';

const ROWS_AT_ONCE = 4096;
const VALUES_AT_ONCE = 1 << 20;
/** Up to this size, one-hot rows are kept as floats. */
const MOST_ONE_HOT_BYTES = 32e6;

/** Some rows of a data set, in the order in which they are used. */
export interface Subset {
  readonly examples: Examples;
  /** The targets of all of `examples`, before any scaling. */
  readonly targets: Float64Array;
  readonly rows: Int32Array;
}

export interface EncodedRows {
  /** The count over all rows. It is present only when `rows` gives sparse features. */
  readonly nonZeros?: number;
  rows(first: number, count: number): { features: Features; targets: Float32Array };
  images?: Images;
  listed?: ListedRows;
}

/** The same rows as unscaled bytes, which are a quarter of the size. */
interface Images {
  /** The feature for each value of a byte. It is present only if all pixels are scaled alike. */
  readonly values?: Float32Array;
  /** The same for each channel in turn. It is present if the pixels of each channel are scaled alike. */
  readonly channelValues?: Float32Array;
  rows(first: number, count: number): { pixels: Uint8Array; targets: Float32Array };
}

/** Rows on disk are read in their own order, which is far faster. */
async function encodeAll({ recipe, encode, rows }: Part, hooks: PassHooks): Promise<{ nonZeros: number }> {
  const { isOnDisk } = recipe.matrix;
  const step = Math.ceil(Math.min(ROWS_AT_ONCE, VALUES_AT_ONCE / recipe.inputs) + 15);
  const add = (some: Int32Array, state: { nonZeros: number }): void => {
    for (let at = 0; at < some.length; at += step)
      state.nonZeros += (encode.features(some.subarray(at, at + step)) as SparseRows).indices?.length ?? 0;
  };
  return passOver(
    { topic: 'non-zeros', isOnDisk, rows: isOnDisk ? rows.toSorted() : rows, state: { nonZeros: 0 }, add },
    hooks,
  );
}

function nonZerosOf({ examples: { features }, rows }: Subset): number {
  if (features.kind !== 'sparse') return 0;
  let total = 0;
  for (let at = 0; at < rows.length; at++) total += features.matrix.lengthOf(rows[at]);
  return total;
}

/**
 * Whether a table's cells take far less memory than its one-hot inputs would, and enough to matter.
 *
 * @param isSparseTable As for `encodeRows`. Such rows are small already.
 */
export function paysToKeepCells(
  { features, rowCount }: Examples,
  inputs: number,
  isSparseTable: boolean,
): boolean {
  const isWide = features.kind === 'table' && inputs >= 4 * features.matrix.width;
  return isWide && !isSparseTable && 4 * inputs * rowCount > MOST_ONE_HOT_BYTES;
}

interface Encoders {
  readonly features: Encoder;
  readonly targets: Encoder;
}

/** A subset, without its examples. */
interface Part {
  readonly rows: Int32Array;
  readonly recipe: Recipe;
  readonly encode: Encoders;
  readonly images?: RowMatrix;
}

/**
 * This may free a table's raw cells, so nothing may read them afterwards.
 *
 * @param subsets The first has the training rows.
 * @param isSparseTable Whether a table's rows are given as their non-zeros.
 */
export async function encodeRows(
  subsets: readonly Subset[],
  preprocessing: Preprocessing,
  inputs: number,
  isSparseTable: boolean,
  warn: Warn,
  hooks: PassHooks,
): Promise<EncodedRows> {
  const { targetNames, targetScaling, featureScaling } = preprocessing;
  const [train] = subsets;
  const isListed =
    subsets.some(({ examples }) => examples.features.matrix.isOnDisk) ||
    paysToKeepCells(train.examples, inputs, isSparseTable);
  const recipes = new Map<Examples, Recipe>();
  const encoders = new Map<Examples, Encoders>();
  // Each source gets its encoders once, since making them may free its cells.
  for (const { examples, targets } of subsets) {
    if (recipes.has(examples)) continue;
    const recipe = recipeFor(examples, preprocessing, inputs, warn);
    const encode = encoderFor(recipe, isSparseTable);
    recipes.set(examples, recipe);
    encoders.set(examples, {
      features: isSparseTable || isListed ? encode : encodeEagerly(examples, encode, inputs),
      targets: arrayEncoder(new RowMatrix(targetNames.length, targets), targetScaling, examples.placeOf),
    });
  }
  // The functions that are returned live as long as the run, so they must not keep all of `examples` alive.
  const parts = subsets.map(({ examples, rows }) => ({
    rows,
    recipe: recipes.get(examples) as Recipe,
    encode: encoders.get(examples) as Encoders,
    images: imagesOf(examples),
  }));
  let nonZeros =
    train.examples.features.kind === 'sparse' ? sum(subsets.map(nonZerosOf)) : isSparseTable ? 0 : undefined;
  for (const [index, part] of parts.entries()) {
    if (isSparseTable) nonZeros = (nonZeros ?? 0) + (await encodeAll(part, hooks)).nonZeros;
    // The engine would not refuse a value that is too large.
    else if (isListed && part.rows.length > 0 && !surelyFits(part.recipe, subsets[index].examples))
      await encodeAll(part, {});
  }
  const sliceOf = slicerOf(parts);
  const image = formOf(train.examples).image;
  return {
    nonZeros,
    listed: isListed ? listedRows(recipes, sliceOf) : undefined,
    images: parts.every(({ images }) => images)
      ? {
          values: pixelValues(inputs, featureScaling),
          channelValues: channelValues(inputs, { image, featureScaling }),
          rows: pixelReader(sliceOf, inputs),
        }
      : undefined,
    rows: featureReader(sliceOf),
  };
}

function slicerOf(parts: readonly Part[]): Slicer<Part> {
  return (first, count) => {
    let start = first;
    const pieces = parts.flatMap((part) => {
      const rows = part.rows.subarray(Math.max(start, 0), Math.max(start + count, 0));
      start -= part.rows.length;
      return rows.length > 0 || part === parts[0] ? [{ ...part, rows }] : [];
    });
    const targets = pieces.map(({ encode, rows }) => encode.targets(rows)).reduce(joinFeatures);
    return { pieces, targets: targets as Float32Array };
  };
}

function pixelReader(sliceOf: Slicer<Part>, inputs: number): Images['rows'] {
  return (first, count) => {
    const { pieces, targets } = sliceOf(first, count);
    const pixels = new Uint8Array(count * inputs);
    let at = 0;
    for (const { images, rows } of pieces)
      for (let r = 0; r < rows.length; r++) pixels.set((images as RowMatrix).row(rows[r]), inputs * at++);
    return { pixels, targets };
  };
}

function featureReader(sliceOf: Slicer<Part>): EncodedRows['rows'] {
  return (first, count) => {
    const { pieces, targets } = sliceOf(first, count);
    return {
      features: pieces.map(({ encode, rows }) => encode.features(rows)).reduce(joinFeatures),
      targets,
    };
  };
}
