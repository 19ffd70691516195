// What every reader gives, whatever the format.

import type { RowForm } from './image.js';
import { RowMatrix, type Values } from './row-matrix.js';
import type { SparseMatrix } from './sparse-matrix.js';

export type Label = string | number;

/**
 * The type that a file declares for a column. `label` means whole numbers in the place that the format keeps
 * for labels, and `time` a date or a time of day.
 */
export type DeclaredType = 'number' | 'integer' | 'label' | 'category' | 'time';

/** A target or partition column, as it was written. */
export interface Column {
  readonly name: string;
  /** A cell that reads as a number is stored as one, and a missing value as NaN. */
  readonly cells: ArrayLike<Label>;
  readonly declared?: DeclaredType;
}

/** The node that each row belongs to. */
export interface GroupColumn extends Column {
  /** The nodes' names in their order, if each is a file. Other nodes are sorted by name. */
  readonly order?: readonly Label[];
}

/** A table's column that may become a feature. Its cells are encoded as cells.ts describes. */
export interface TableColumn {
  readonly name: string;
  /** Its index within a row of the matrix. */
  readonly offset: number;
  /** The column's distinct words, indexed by their codes. */
  readonly words: readonly string[];
  /** The column has more distinct words than are kept, and the last code stands for all the others. */
  readonly overflows: boolean;
  readonly hasMissing: boolean;
  /** It was known to hold categories when it was read. */
  readonly isText?: boolean;
  /** Some word is kept in another spelling than its cell had, as "True" is. */
  readonly isRespelt?: boolean;
  readonly declared?: DeclaredType;
}

/** What a table's columns are called and, by index, what they are for. */
export interface TableLayout {
  /** The names in the header, or else each column's 0-based index. */
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  readonly features: readonly number[];
  readonly targets: readonly number[];
  /** The column that says which node a row belongs to. */
  readonly group?: number;
}

/** Rows of finite numbers, whose columns have no names. */
export interface ArrayFeatures extends RowForm {
  readonly kind: 'array';
  readonly matrix: RowMatrix;
  /** A row has several dimensions, as an image or a recording has, so its values share one unit. */
  readonly isSignal?: boolean;
}

export interface TableFeatures extends RowForm {
  readonly kind: 'table';
  readonly matrix: RowMatrix;
  /** One for each of the layout's features. */
  readonly columns: readonly TableColumn[];
  /** All columns in use: the layout's features, its targets and its group. */
  readonly stored: readonly TableColumn[];
  readonly layout: TableLayout;
  /** The table came as an array of numbers, which may be scaled already. */
  readonly isArray: boolean;
  /** How many files were joined. */
  readonly fileCount: number;
  /** A few of the unusual spellings that were taken as missing values, such as #DIV/0!, for messages. */
  readonly unusualMissing: readonly string[];
}

/** Sparse rows with their indices as they were written, which may count from 0 or from 1. */
export interface SparseFeatures {
  readonly kind: 'sparse';
  readonly matrix: SparseMatrix;
  /** Where the first index of 0 was found, for messages. Absent if there is none. */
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
  /** Present if the data says. */
  readonly groups?: GroupColumn;
  /** The files that were joined, and how many rows had been read by the end of each. */
  readonly parts?: { readonly paths: readonly string[]; readonly ends: readonly number[] };
  /** If rows were dropped: each row's number as it was read, and how many were read. */
  readonly kept?: { readonly rows: Int32Array; readonly of: number };
  /** The image file that each row was decoded from, if that is known. */
  readonly files?: readonly string[];
  /** Where a row is, for messages. */
  placeOf(row: number): string;
}

/** A source's training rows, and its test rows if it has its own. */
export interface Splits {
  readonly train: Examples;
  readonly test?: Examples;
}

export function arrayExamples(
  name: string,
  values: Values | { readonly matrix: RowMatrix; readonly rowCount: number },
  width: number,
  targets: readonly Column[],
  form?: Omit<ArrayFeatures, 'kind' | 'matrix'>,
): Examples {
  const { matrix, rowCount } = ArrayBuffer.isView(values)
    ? { matrix: new RowMatrix(width, values), rowCount: values.length / width }
    : values;
  return {
    name,
    rowCount,
    features: { kind: 'array', matrix, ...form },
    targets,
    placeOf: (row) => `${name}, row ${row}`,
  };
}

export function formOf({ features }: Examples): RowForm {
  return features.kind === 'sparse' ? {} : features;
}

/** The matrix of bytes, if the rows are images. */
export function imagesOf({ features }: Examples): RowMatrix | undefined {
  const isImage =
    features.kind !== 'sparse' && features.isImage && features.matrix.blockOf(0) instanceof Uint8Array;
  return isImage ? features.matrix : undefined;
}

/** Keeps only `rows`, which must ascend. They are moved in place, so `examples` must not be used again. */
export function keepRows(examples: Examples, rows: Int32Array): Examples {
  const { features, targets, groups, files, placeOf, kept: before } = examples;
  features.matrix.keep(rows);
  const kept = (column: Column): Column => ({
    ...column,
    cells: ArrayBuffer.isView(column.cells)
      ? new Float64Array(rows.length).map((_, at) => column.cells[rows[at]] as number)
      : Array.from(rows, (row) => column.cells[row]),
  });
  return {
    ...examples,
    rowCount: rows.length,
    targets: targets.map(kept),
    groups: groups && kept(groups),
    kept: before ? { ...before, rows: rows.map((row) => before.rows[row]) } : { rows, of: examples.rowCount },
    files: files && Array.from(rows, (row) => files[row]),
    placeOf: (row) => placeOf(rows[row]),
  };
}
