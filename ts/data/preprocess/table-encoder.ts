// Encodes a table's rows as numbers and one-hot categories, densely or as their non-zeros.

import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, listed, show } from '../../support/wording.js';
import { isWord } from '../store/cells.js';
import type { Examples, Label, TableColumn } from '../store/examples.js';
import type { Features, SparseRows } from '../store/features.js';
import { labelFinder } from '../store/labels.js';
import type { RowMatrix } from '../store/row-matrix.js';
import { labelAt, refuseStrayWord } from './column-kinds.js';
import { type NumericColumns, scaledNumbers } from './number-encoder.js';
import type { FeatureColumn, Preprocessing } from './preprocessing.js';
import type { Scaling } from './scaling.js';

const FEWEST_SPARSE_INPUTS = 1000;

interface OneHot {
  readonly offset: number;
  /** The input of its first category. */
  readonly input: number;
  readonly matches: ReadonlyMap<number, number>;
}

/** Whether a table has so many categories that its rows are kept as their non-zeros. */
export function isMostlyZeros({ table }: Pick<Preprocessing, 'table'>, inputs: number): boolean {
  return table !== undefined && inputs >= FEWEST_SPARSE_INPUTS && inputs >= 16 * table.features.length;
}

/** Maps each distinct cell to the index of its category, or to −1 if it has none. */
function matchCategories(
  examples: Examples,
  matrix: RowMatrix,
  column: TableColumn,
  categories: readonly Label[],
  warn: Warn,
): Map<number, number> {
  const find = labelFinder(categories);
  const matches = new Map([[Number.NaN, -1]]);
  const unseen: Label[] = [];
  let unseenRows = 0;
  for (let row = 0; row < examples.rowCount; row++) {
    const cell = matrix.at(row, column.offset);
    if (!matches.has(cell)) {
      const category = find(labelAt(column, cell));
      if (category === undefined) unseen.push(labelAt(column, cell));
      matches.set(cell, category ?? -1);
    }
    if (matches.get(cell) === -1 && !Number.isNaN(cell)) unseenRows++;
  }
  if (unseenRows > 0) {
    warn(
      'DATA',
      `In ${counted(unseenRows, 'row')} of ${examples.name}, the column ${show(column.name)} has a category that no training row has (${listed(unseen.map(show), 'or', 4)}). It is encoded as all zeros.`,
    );
  }
  return matches;
}

function sparseTableEncoder(
  matrix: RowMatrix,
  numeric: NumericColumns,
  oneHots: readonly OneHot[],
  scaling: Scaling | undefined,
  placeOf: (row: number) => string,
): (rows: Int32Array) => Features {
  const { inputs } = numeric;
  const own = (values: readonly number[]): number[] => Array.from(inputs, (input) => values[input]);
  const encodeNumbers = scaledNumbers(
    matrix,
    { ...numeric, inputs: range(inputs.length) },
    inputs.length,
    scaling && { mean: own(scaling.mean), scale: own(scaling.scale) },
    placeOf,
  );
  return (rows): SparseRows => {
    const numbers = encodeNumbers(rows);
    const most = rows.length * (inputs.length + oneHots.length);
    const [starts, indices, values] = [
      new Int32Array(rows.length + 1),
      new Int32Array(most),
      new Float32Array(most),
    ];
    let count = 0;
    const add = (input: number, value: number): void => {
      indices[count] = input;
      values[count] = value;
      if (value !== 0) count++;
    };
    for (let r = 0; r < rows.length; r++) {
      // Numeric and one-hot columns are merged in order, since a row's indices must ascend.
      for (let n = 0, h = 0; n < inputs.length || h < oneHots.length; ) {
        if (h === oneHots.length || inputs[n] < oneHots[h].input)
          add(inputs[n], numbers[r * inputs.length + n++]);
        else {
          const { offset, input, matches } = oneHots[h++];
          const category = matches.get(matrix.at(rows[r], offset)) ?? -1;
          add(input + category, Number(category >= 0));
        }
      }
      starts[r + 1] = count;
    }
    return { starts, indices: indices.subarray(0, count), values: values.subarray(0, count) };
  };
}

export function tableEncoder(
  examples: Examples,
  matrix: RowMatrix,
  columns: readonly TableColumn[],
  features: readonly FeatureColumn[],
  scaling: Scaling | undefined,
  isSparse: boolean,
  warn: Warn,
): (rows: Int32Array, into?: Float32Array) => Features {
  const numbers: { offset: number; input: number; fill: number }[] = [];
  const oneHots: OneHot[] = [];
  let width = 0;
  for (const [index, feature] of features.entries()) {
    const column = columns[index];
    const { offset } = column;
    if (feature.kind === 'category') {
      oneHots.push({
        offset,
        input: width,
        matches: matchCategories(examples, matrix, column, feature.categories, warn),
      });
      width += feature.categories.length;
      continue;
    }
    const stray =
      column.words.length > 0
        ? range(examples.rowCount).findIndex((row) => isWord(matrix.at(row, offset)))
        : -1;
    if (stray >= 0) refuseStrayWord(examples, column, stray, matrix.at(stray, offset), 'Correct the cell.');
    numbers.push({ offset, input: width++, fill: feature.fill });
  }
  const numeric = {
    offsets: Int32Array.from(numbers, ({ offset }) => offset),
    inputs: Int32Array.from(numbers, ({ input }) => input),
    fills: Float64Array.from(numbers, ({ fill }) => fill),
  };
  if (isSparse) return sparseTableEncoder(matrix, numeric, oneHots, scaling, examples.placeOf);
  const encodeNumbers = scaledNumbers(matrix, numeric, width, scaling, examples.placeOf);
  return (rows, into) => {
    const encoded = encodeNumbers(rows, into);
    for (const { offset, input, matches } of oneHots) {
      for (let r = 0; r < rows.length; r++) {
        const category = matches.get(matrix.at(rows[r], offset)) ?? -1;
        if (category >= 0) encoded[r * width + input + category] = 1;
      }
    }
    return encoded;
  };
}
