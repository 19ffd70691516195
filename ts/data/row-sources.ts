// Rows as the engine takes them when it encodes them itself, as each batch is gathered: where their cells lie, and
// what to make of each. native/binding/sources.cc reads these.
import { memoryLimit } from '../support/machine/memory.js';
import { sum } from '../support/numbers.js';
import { FileMatrix } from './mapped/file-matrix.js';
import { FileSparseMatrix } from './mapped/file-sparse-matrix.js';
import type { FileRegion, SourceFile } from './mapped/source-file.js';
import type { DenseRecipe, Recipe, SparseRecipe } from './preprocess/recipe.js';
import { uniformScaling } from './preprocess/scaling.js';
import { bytesOf, CELL_TYPES, type CellType, cellTypeOf } from './rows/cell-types.js';
import { LARGEST_NUMBER } from './rows/cells.js';
import type { Examples } from './rows/examples.js';
import { askEach, rangeOf, tableOf } from './scan/column-facts.js';

/** Bytes of a file, which the engine maps, or blocks in memory, which it copies. */
type Region = FileRegion | readonly Uint8Array[];

interface SourceCells {
  readonly rowCount: number;
  readonly cells: Region;
  /** Whether its files are too large to stay in memory, so that reading ahead in them would be wasted. */
  readonly isCold?: boolean;
}

interface DenseSource extends SourceCells {
  /** An index into CELL_TYPES. */
  readonly type: number;
  readonly width: number;
  readonly hasGaps: boolean;
  /** These five have a value for each numeric column. */
  readonly offsets: Int32Array;
  readonly inputs: Int32Array;
  readonly fills: Float64Array;
  readonly means: Float64Array;
  readonly scales: Float64Array;
  readonly oneHots: readonly {
    readonly offset: number;
    readonly input: number;
    readonly count: number;
    readonly cells: Float64Array;
    readonly categories: Int32Array;
  }[];
}

/** Its cells are the non-zeros. */
interface SparseSource extends SourceCells {
  readonly starts: Float64Array;
  readonly indices: Region;
  readonly firstIndex: number;
}

export type RowSource = DenseSource | SparseSource;

export interface SourcedRows {
  readonly source: RowSource;
  readonly files: readonly SourceFile[];
  /** If rows were dropped: the source's number for each row that is left. */
  readonly kept?: Int32Array;
}

function sparseSource({ matrix, firstIndex }: SparseRecipe, rowCount: number): SourcedRows {
  const { starts } = matrix;
  if (matrix instanceof FileSparseMatrix) {
    const [indices, cells] = matrix.regions;
    const source = { rowCount: starts.length - 1, starts, indices, cells, firstIndex };
    return { source, files: matrix.files, kept: matrix.kept };
  }
  const [indices, cells] = [[bytesOf(matrix.indices)], [bytesOf(matrix.values)]];
  return {
    source: { rowCount, starts: starts.subarray(0, rowCount + 1), indices, cells, firstIndex },
    files: [],
  };
}

function denseSource(
  { matrix, numeric, oneHots, scaling, inputs }: DenseRecipe,
  examples: Examples,
): SourcedRows {
  const { features, rowCount } = examples;
  const { mean, scale } = scaling ?? uniformScaling(inputs, 1);
  const onDisk = matrix instanceof FileMatrix ? matrix : undefined;
  const offsetOf = (offset: number): number => onDisk?.columns?.[offset] ?? offset;
  const encoding = {
    hasGaps: features.kind === 'table' && features.columns.some(({ hasMissing }) => hasMissing),
    ...numeric,
    offsets: numeric.offsets.map(offsetOf),
    means: Float64Array.from(numeric.inputs, (input) => mean[input]),
    scales: Float64Array.from(numeric.inputs, (input) => scale[input]),
    oneHots: oneHots.map(({ offset, input, count, matches }) => ({
      offset: offsetOf(offset),
      input,
      count,
      cells: Float64Array.from(matches.keys()),
      categories: Int32Array.from(matches.values()),
    })),
  };
  const typed = (type: CellType) => ({ ...encoding, type: CELL_TYPES.indexOf(type) });
  if (onDisk) {
    const { file, type, width, rowCount: all } = onDisk.array;
    return {
      source: { ...typed(type), width, rowCount: all, cells: onDisk.region },
      files: [file],
      kept: onDisk.kept,
    };
  }
  const type = cellTypeOf(matrix.blockOf(0));
  const cells = Array.from(matrix.stretches(rowCount), (each) =>
    bytesOf(type ? each.cells : new Float64Array(each.cells)),
  );
  return { source: { ...typed(type ?? 'f8'), width: matrix.width, rowCount, cells }, files: [] };
}

export function sourceOf(recipe: Recipe, examples: Examples): SourcedRows {
  const sourced =
    recipe.kind === 'sparse' ? sparseSource(recipe, examples.rowCount) : denseSource(recipe, examples);
  const isCold = sum(sourced.files.map(({ size }) => size)) > memoryLimit() / 2;
  return { ...sourced, source: { ...sourced.source, isCold } };
}

/** The blocks of a source that lie in memory. */
export function blocksOf(source: RowSource): Uint8Array[] {
  const regions =
    'starts' in source ? [[bytesOf(source.starts)], source.indices, source.cells] : [source.cells];
  return regions.flatMap((region) => (Array.isArray(region) ? region : []));
}

/** Whether the ranges of the cells show that every value fits in a float once it is scaled. */
export function surelyFits(recipe: Recipe, examples: Examples): boolean {
  if (recipe.kind === 'sparse' || !recipe.scaling) return true;
  const { features } = examples;
  const { mean, scale } = recipe.scaling;
  const { offsets, inputs, fills } = recipe.numeric;
  const columns = features.kind === 'table' && !recipe.isPixels ? features.columns : [];
  const ranges = new Map(
    askEach('range', tableOf(examples), columns).map((each, at) => [columns[at].offset, each]),
  );
  const whole = recipe.isPixels
    ? { low: 0, high: 255 }
    : columns.length === 0
      ? rangeOf(examples)
      : undefined;
  return inputs.every((input, at) => {
    const { low, high } = ranges.get(offsets[at]) ?? (whole as { low: number; high: number });
    return [low, high, fills[at]].every(
      (cell) => Math.abs((cell - mean[input]) / scale[input]) <= LARGEST_NUMBER,
    );
  });
}
