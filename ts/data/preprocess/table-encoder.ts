// A table's rows as numbers and one-hot categories, in full or as their non-zeros.

import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, listed, show } from '../../support/wording.js';
import { isWord } from '../store/cells.js';
import type { Examples, Label, TableColumn } from '../store/examples.js';
import type { Features, SparseRows } from '../store/features.js';
import type { Grid } from '../store/grid.js';
import { labelFinder } from '../store/labels.js';
import { labelAt, refuseStrayWord } from './column-kinds.js';
import { type NumberPlan, scaledNumbers } from './number-encoder.js';
import type { FeatureColumn, Preprocessing } from './preprocessing.js';
import type { Scaling } from './scaling.js';

const FEWEST_SPARSE_INPUTS = 1000;

interface OneHot {
  readonly slot: number;
  /** That of its first category. */
  readonly input: number;
  readonly matches: ReadonlyMap<number, number>;
}

/** Whether a table has so many categories that its rows are kept as their non-zeros. */
export function isMostlyZeros({ table }: Pick<Preprocessing, 'table'>, inputs: number): boolean {
  return table !== undefined && inputs >= FEWEST_SPARSE_INPUTS && inputs >= 16 * table.features.length;
}

/** Each cell's category, with −1 for none. */
function matchCategories(
  examples: Examples,
  grid: Grid,
  column: TableColumn,
  categories: readonly Label[],
  warn: Warn,
): Map<number, number> {
  const find = labelFinder(categories);
  const matches = new Map([[Number.NaN, -1]]);
  const unseen: Label[] = [];
  let unseenRows = 0;
  for (let row = 0; row < examples.rowCount; row++) {
    const cell = grid.at(row, column.slot);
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
  grid: Grid,
  plan: NumberPlan,
  oneHots: readonly OneHot[],
  scaling: Scaling | undefined,
  placeOf: (row: number) => string,
): (rows: Int32Array) => Features {
  const { inputs } = plan;
  const own = (values: readonly number[]): number[] => Array.from(inputs, (input) => values[input]);
  const encodeNumbers = scaledNumbers(
    grid,
    { ...plan, inputs: range(inputs.length) },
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
      // The two kinds are merged, since a row's indices must ascend.
      for (let n = 0, h = 0; n < inputs.length || h < oneHots.length; ) {
        if (h === oneHots.length || inputs[n] < oneHots[h].input)
          add(inputs[n], numbers[r * inputs.length + n++]);
        else {
          const { slot, input, matches } = oneHots[h++];
          const category = matches.get(grid.at(rows[r], slot)) ?? -1;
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
  grid: Grid,
  columns: readonly TableColumn[],
  features: readonly FeatureColumn[],
  scaling: Scaling | undefined,
  isSparse: boolean,
  warn: Warn,
): (rows: Int32Array) => Features {
  const numbers: { slot: number; input: number; fill: number }[] = [];
  const oneHots: OneHot[] = [];
  let width = 0;
  for (const [index, feature] of features.entries()) {
    const column = columns[index];
    const { slot } = column;
    if (feature.kind === 'category') {
      oneHots.push({
        slot,
        input: width,
        matches: matchCategories(examples, grid, column, feature.categories, warn),
      });
      width += feature.categories.length;
      continue;
    }
    const stray =
      column.words.length > 0 ? range(examples.rowCount).findIndex((row) => isWord(grid.at(row, slot))) : -1;
    if (stray >= 0) refuseStrayWord(examples, column, stray, grid.at(stray, slot), 'Correct the cell.');
    numbers.push({ slot, input: width++, fill: feature.fill });
  }
  const plan = {
    slots: Int32Array.from(numbers, ({ slot }) => slot),
    inputs: Int32Array.from(numbers, ({ input }) => input),
    fills: Float64Array.from(numbers, ({ fill }) => fill),
  };
  if (isSparse) return sparseTableEncoder(grid, plan, oneHots, scaling, examples.placeOf);
  const encodeNumbers = scaledNumbers(grid, plan, width, scaling, examples.placeOf);
  return (rows) => {
    const encoded = encodeNumbers(rows);
    for (const { slot, input, matches } of oneHots) {
      for (let r = 0; r < rows.length; r++) {
        const category = matches.get(grid.at(rows[r], slot)) ?? -1;
        if (category >= 0) encoded[r * width + input + category] = 1;
      }
    }
    return encoded;
  };
}
