// Matches raw rows to a model's preprocessing: which cell becomes which input, and how. The encoders follow a
// recipe, and so does the engine as it gathers a batch.
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, listed, show } from '../../support/wording.js';
import { refuseData } from '../rows/errors.js';
import {
  type Examples,
  imagesOf,
  type Label,
  type SparseFeatures,
  type TableColumn,
} from '../rows/examples.js';
import { labelFinder } from '../rows/labels.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import type { SparseMatrix } from '../rows/sparse-matrix.js';
import { ask, askEach, type Table } from '../scan/column-facts.js';
import type { CellCounts } from '../scan/column-scans.js';
import { labelAt, refuseManyCategories, refuseStrayWord } from './column-kinds.js';
import type { NumericColumns } from './number-encoder.js';
import { type FeatureColumn, inputsOf, type Preprocessing } from './preprocessing.js';
import { MAX_PIXEL, type Scaling } from './scaling.js';

export interface OneHot {
  readonly offset: number;
  /** The input of its first category. */
  readonly input: number;
  readonly count: number;
  /** The index of the category, for each cell that has one. */
  readonly matches: ReadonlyMap<number, number>;
}

export interface DenseRecipe {
  readonly kind: 'dense';
  readonly matrix: RowMatrix;
  readonly inputs: number;
  readonly numeric: NumericColumns;
  readonly oneHots: readonly OneHot[];
  readonly scaling?: Scaling;
  /** Whether the matrix holds an image's bytes, and nothing else. */
  readonly isPixels?: boolean;
  readonly placeOf: Examples['placeOf'];
}

export interface SparseRecipe {
  readonly kind: 'sparse';
  readonly matrix: SparseMatrix;
  readonly inputs: number;
  readonly firstIndex: number;
}

export type Recipe = DenseRecipe | SparseRecipe;

export function allNumbers(width: number): NumericColumns {
  const all = range(width);
  return { offsets: all, inputs: all, fills: new Float64Array(width) };
}

function sparseRecipe(
  name: string,
  sparse: SparseFeatures,
  firstIndex: number,
  inputs: number,
  warn: Warn,
): SparseRecipe {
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
  return { kind: 'sparse', matrix: sparse.matrix, inputs, firstIndex };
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

function matchCategories(
  { name }: Examples,
  column: TableColumn,
  found: CellCounts | null,
  categories: readonly Label[],
  warn: Warn,
): OneHot['matches'] {
  const { cells, counts } = found ?? refuseManyCategories(`The column ${show(column.name)} of ${name}`);
  const find = labelFinder(categories);
  const matches = new Map<number, number>();
  const unseen: Label[] = [];
  let unseenRows = 0;
  for (const [at, cell] of cells.entries()) {
    const category = find(labelAt(column, cell));
    if (category !== undefined) matches.set(cell, category);
    else {
      unseen.push(labelAt(column, cell));
      unseenRows += counts[at];
    }
  }
  if (unseenRows > 0) {
    warn(
      'DATA',
      `In ${counted(unseenRows, 'row')} of ${name}, the column ${show(column.name)} has a category that no training row has (${listed(unseen.map(show), 'or', 4)}). It is encoded as all zeros.`,
    );
  }
  return matches;
}

function matchColumns(
  examples: Examples,
  table: Table,
  features: readonly FeatureColumn[],
  warn: Warn,
): Pick<DenseRecipe, 'numeric' | 'oneHots' | 'inputs'> {
  const numbers: { offset: number; input: number; fill: number }[] = [];
  const oneHots: OneHot[] = [];
  const counts = askEach(
    'counts',
    table,
    table.columns.filter((_, index) => features[index].kind === 'category'),
  );
  let input = 0;
  for (const [index, feature] of features.entries()) {
    const column = table.columns[index];
    const { offset } = column;
    if (feature.kind === 'category') {
      const matches = matchCategories(examples, column, counts[oneHots.length], feature.categories, warn);
      oneHots.push({ offset, input, count: feature.categories.length, matches });
    } else {
      const stray = column.words.length > 0 ? ask('stats', table, column).firstWordRow : -1;
      if (stray >= 0)
        refuseStrayWord(examples, column, stray, table.matrix.at(stray, offset), 'Correct the cell.');
      numbers.push({ offset, input, fill: feature.fill });
    }
    input += inputsOf([feature]);
  }
  const numeric = {
    offsets: Int32Array.from(numbers, (each) => each.offset),
    inputs: Int32Array.from(numbers, (each) => each.input),
    fills: Float64Array.from(numbers, (each) => each.fill),
  };
  return { numeric, oneHots, inputs: input };
}

/** Checks the rows against what the model was trained on. */
export function recipeFor(
  examples: Examples,
  preprocessing: Preprocessing,
  inputs: number,
  warn: Warn,
): Recipe {
  const { name, features, rowCount, placeOf } = examples;
  const { table, firstIndex, featureScaling: scaling } = preprocessing;
  if (features.kind === 'sparse') {
    if (firstIndex === undefined)
      refuseData(`${name} holds sparse rows, but the training data did not. Save both in one format.`);
    return sparseRecipe(name, features, firstIndex, inputs, warn);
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
  warnOfScaledPixels(examples, matrix, scaling, warn);
  const common = { kind: 'dense', matrix, scaling, placeOf } as const;
  // Pixels have neither words nor missing values, even in a table.
  if (
    (features.kind === 'array' && !table) ||
    (features.isImage && (table?.features ?? []).every(({ kind }) => kind === 'number'))
  ) {
    const isPixels = imagesOf(examples) !== undefined;
    return { ...common, inputs: matrix.width, numeric: allNumbers(matrix.width), oneHots: [], isPixels };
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
  const rows = { ...features, columns, rowCount };
  return { ...common, ...matchColumns(examples, rows, table?.features ?? asNumbers(), warn) };
}
