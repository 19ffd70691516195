// Encodes a table's rows as numbers and one-hot categories, densely or as their non-zeros.

import { range } from '../../support/numbers.js';
import type { Features, SparseRows } from '../rows/features.js';
import { scaledNumbers } from './number-encoder.js';
import type { Preprocessing } from './preprocessing.js';
import type { DenseRecipe } from './recipe.js';

const FEWEST_SPARSE_INPUTS = 1000;

/** Whether a table has so many categories that its rows are kept as their non-zeros. */
export function isMostlyZeros({ table }: Pick<Preprocessing, 'table'>, inputs: number): boolean {
  return table !== undefined && inputs >= FEWEST_SPARSE_INPUTS && inputs >= 16 * table.features.length;
}

function sparseTableEncoder({
  matrix,
  numeric,
  oneHots,
  scaling,
  placeOf,
}: DenseRecipe): (rows: Int32Array) => Features {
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
  recipe: DenseRecipe,
  isSparse: boolean,
): (rows: Int32Array, into?: Float32Array) => Features {
  const { matrix, numeric, oneHots, inputs: width, scaling, placeOf } = recipe;
  if (isSparse) return sparseTableEncoder(recipe);
  const encodeNumbers = scaledNumbers(matrix, numeric, width, scaling, placeOf);
  if (oneHots.length === 0) return encodeNumbers;
  return (rows, into) => {
    const encoded = encodeNumbers(rows, into);
    for (let r = 0; r < rows.length; r++) {
      const [block, start] = [matrix.blockOf(rows[r]), matrix.startOf(rows[r])];
      for (const { offset, input, matches } of oneHots) {
        const category = matches.get(block[start + offset]);
        if (category !== undefined) encoded[r * width + input + category] = 1;
      }
    }
    return encoded;
  };
}
