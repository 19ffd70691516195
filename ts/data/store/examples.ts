import type { SparseRows } from './features.js';
import { RowMatrix, type Values } from './row-matrix.js';

export type Label = string | number;

/**
 * What a file's own types say of a column. `label` is whole numbers in the place that a format keeps for
 * labels, and `time` a date or a time of day.
 */
export type DeclaredType = 'number' | 'integer' | 'label' | 'category' | 'time';

/** A target or partition column, as it was written. */
export interface Column {
  readonly name: string;
  /** A cell that reads as a number is one, and a gap is NaN. */
  readonly cells: ArrayLike<Label>;
  readonly declared?: DeclaredType;
}

/** A table's column that may become a feature. Its cells are those of cells.ts. */
export interface TableColumn {
  readonly name: string;
  /** Its place in a row of the grid. */
  readonly offset: number;
  /** By code. */
  readonly words: readonly string[];
  /** It has more different words than are kept, and the last code stands for all the others. */
  readonly overflows: boolean;
  readonly hasMissing: boolean;
  readonly declared?: DeclaredType;
}

/** What a table's columns are called and, by index, what they are for. */
export interface TableLayout {
  /** From the header, or else each column's 0-based index. */
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  readonly features: readonly number[];
  readonly targets: readonly number[];
  readonly group?: number;
}

/** Finite numbers, with no names. */
interface ArrayFeatures {
  readonly kind: 'array';
  readonly matrix: RowMatrix;
  /** Its values are bytes that stand for pixels. */
  readonly isImage?: boolean;
  /** A row has several dimensions, as an image or a recording has, so its values share one unit. */
  readonly isSignal?: boolean;
}

export interface TableFeatures {
  readonly kind: 'table';
  readonly matrix: RowMatrix;
  /** One for each of the layout's features. */
  readonly columns: readonly TableColumn[];
  readonly layout: TableLayout;
  /** It came as an array of numbers, which may be scaled already. */
  readonly isArray: boolean;
  /** How many files were joined. */
  readonly fileCount: number;
  /** Some of the gaps that were spelled as no gap usually is. */
  readonly unusualMissing: readonly string[];
}

/** With the indices as they were written, which may count from 0 or from 1. */
export interface SparseFeatures extends SparseRows {
  readonly kind: 'sparse';
  /** The place of the first index that is 0. */
  readonly zeroIndexAt?: string;
  readonly largestIndex: number;
}

/** Rows as a reader found them: not yet split, encoded or scaled. */
export interface Examples {
  /** What messages call the source. */
  readonly name: string;
  readonly rowCount: number;
  readonly features: ArrayFeatures | TableFeatures | SparseFeatures;
  readonly targets: readonly Column[];
  readonly groups?: Column;
  /** Where a row is, for messages. */
  placeOf(row: number): string;
}

/** A source's rows, with the test rows that it brings. */
export interface Splits {
  readonly train: Examples;
  readonly test?: Examples;
}

export function arrayExamples(
  name: string,
  values: Values,
  width: number,
  targets: readonly Column[],
  layout?: Pick<ArrayFeatures, 'isImage' | 'isSignal'>,
): Examples {
  return {
    name,
    rowCount: values.length / width,
    features: { kind: 'array', matrix: new RowMatrix(width, values), ...layout },
    targets,
    placeOf: (row) => `${name}, row ${row}`,
  };
}

/** The grid of bytes, if the rows are images. */
export function imagesOf({ features }: Examples): RowMatrix | undefined {
  const isImage =
    features.kind === 'array' && features.isImage && features.matrix.blockOf(0) instanceof Uint8Array;
  return isImage ? features.matrix : undefined;
}

function keepSparseRows({ starts, indices, values }: SparseRows, rows: Int32Array): void {
  let end = 0;
  for (const [to, row] of rows.entries()) {
    const [first, last] = [starts[row], starts[row + 1]];
    indices.copyWithin(end, first, last);
    values.copyWithin(end, first, last);
    starts[to] = end;
    end += last - first;
  }
  starts[rows.length] = end;
}

/** Only these rows, which ascend. They are moved in place, so `examples` is spent. */
export function keepRows(examples: Examples, rows: Int32Array): Examples {
  const { features, targets, groups, placeOf } = examples;
  if (features.kind === 'sparse') keepSparseRows(features, rows);
  else features.matrix.keep(rows);
  const kept = (column: Column): Column => ({
    ...column,
    cells: Array.from(rows, (row) => column.cells[row]),
  });
  return {
    ...examples,
    rowCount: rows.length,
    targets: targets.map(kept),
    groups: groups && kept(groups),
    placeOf: (row) => placeOf(rows[row]),
  };
}
