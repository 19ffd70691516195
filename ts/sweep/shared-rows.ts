// Rows that were read once, in memory that all of a sweep's threads see.

import { isSynthetic } from '../data/dataset/bundled.js';
import { FileMatrix, type FileMatrixState } from '../data/mapped/file-matrix.js';
import { FileSparseMatrix, type FileSparseState } from '../data/mapped/file-sparse-matrix.js';
import type { Examples } from '../data/rows/examples.js';
import { RowMatrix, type Values } from '../data/rows/row-matrix.js';
import { SparseMatrix } from '../data/rows/sparse-matrix.js';
import { partitionColumn } from '../data/spec.js';
import type { TrainingRows } from '../data/training-rows.js';
import { isOnnxPath } from '../model/architecture.js';
import type { Spec } from '../options/spec.js';
import type { TrainConfig } from '../options/train-options.js';
import { grouped } from '../support/wording.js';

/** These options act on rows after they are read, so runs that differ only in them can share one reading. */
const AFTER_READING = [
  'data.augment',
  'data.classWeights',
  'data.nodeTestFraction',
  'data.partition',
  'data.standardize',
  'data.task',
  'data.testFraction',
  'data.validationFraction',
];

/** Examples as plain data, since a message to a thread cannot hold functions, and an instance loses its class. */
interface SharedExamples extends Omit<Examples, 'features' | 'placeOf'> {
  readonly features: Omit<Examples['features'], 'matrix'>;
  readonly matrix: SharedMatrix;
}

/** Rows on disk stay there, and the threads' engines share one mapping of them. */
type SharedMatrix =
  | { readonly kind: 'dense'; readonly width: number; readonly values: Values }
  | ({ readonly kind: 'sparse' } & Pick<SparseMatrix, 'starts' | 'indices' | 'values'>)
  | ({ readonly kind: 'file' } & FileMatrixState)
  | ({ readonly kind: 'sparse file' } & FileSparseState);

export interface SharedRows extends Pick<TrainingRows, 'table'> {
  readonly train: SharedExamples;
  readonly test?: SharedExamples;
}

/**
 * A key that is equal for configs which read the same rows. Undefined for synthetic data, which each seed
 * generates anew, for a custom model, whose rows are only counted, and where public rows decide the columns.
 */
export function rowsKeyOf({ data, model, origins, byKey, resultKeys }: Spec): string | undefined {
  if (isSynthetic(data.train) || model.custom || data.publicData) return undefined;
  const keys = resultKeys.filter((key) => /^(data\.|model\.init)/.test(key) && !AFTER_READING.includes(key));
  const holdsOut =
    origins.isSet('data.testFraction') && data.testFraction > 0 && !origins.isAmbient('data.testFraction');
  return JSON.stringify([
    keys.map((key) => byKey[key]),
    partitionColumn(data),
    data.partition === 'files',
    holdsOut,
    data.takesImages,
    // An ONNX file may give the rows their shape.
    isOnnxPath(model.type) && model.type,
  ]);
}

function sharedLike<List extends Values>(list: List, length: number): List {
  const Type = list.constructor as new (buffer: SharedArrayBuffer) => List;
  return new Type(new SharedArrayBuffer(length * list.BYTES_PER_ELEMENT));
}

function sharedCopy<List extends Values>(list: List): List {
  const copy = sharedLike(list, list.length);
  copy.set(list);
  return copy;
}

function toSharedMatrix(matrix: RowMatrix | SparseMatrix, rowCount: number): SharedMatrix {
  if (matrix instanceof FileMatrix) {
    const { array, facts, kept, columns, asBytes } = matrix;
    return { kind: 'file', array, facts, kept: kept && sharedCopy(kept), columns, asBytes };
  }
  if (matrix instanceof FileSparseMatrix) {
    const { starts, files, offset, kept } = matrix;
    return { kind: 'sparse file', starts: sharedCopy(starts), files, offset, kept: kept && sharedCopy(kept) };
  }
  if (matrix instanceof SparseMatrix) {
    const { starts, indices, values } = matrix;
    return {
      kind: 'sparse',
      starts: sharedCopy(starts),
      indices: sharedCopy(indices),
      values: sharedCopy(values),
    };
  }
  const values = sharedLike(matrix.blockOf(0), rowCount * matrix.width);
  for (let row = 0; row < rowCount; row++) {
    matrix.release(row);
    values.set(matrix.row(row), row * matrix.width);
  }
  return { kind: 'dense', width: matrix.width, values };
}

function toSharedExamples({
  features: { matrix, ...features },
  placeOf: _,
  ...rest
}: Examples): SharedExamples {
  return { ...rest, features, matrix: toSharedMatrix(matrix, rest.rowCount) };
}

/** Copies rows into shared memory. It frees the originals as it goes, so they must not be read again. */
export async function toSharedMemory({ train, test, table }: TrainingRows): Promise<SharedRows> {
  // Or each run would hash the file for its fingerprint.
  for (const matrix of [train, test].map((each) => each?.features.matrix))
    if (matrix instanceof FileMatrix) await matrix.array.file.digest();
  return { table, train: toSharedExamples(train), test: test && toSharedExamples(test) };
}

function matrixOf(shared: SharedMatrix): RowMatrix | SparseMatrix {
  if (shared.kind === 'file') return new FileMatrix(shared);
  if (shared.kind === 'sparse file') return new FileSparseMatrix(shared);
  if (shared.kind === 'sparse') return new SparseMatrix(shared.starts, shared.indices, shared.values);
  return new RowMatrix(shared.width, shared.values);
}

function examplesOf({ features, matrix, ...rest }: SharedExamples, placeOf?: Examples['placeOf']): Examples {
  return {
    ...rest,
    features: { ...features, matrix: matrixOf(matrix) } as Examples['features'],
    placeOf: placeOf ?? ((row) => `${rest.name}, row ${grouped(row + 1)} of those in use`),
  };
}

/** @param locators Only the thread that read the rows has these. Elsewhere, messages give a row's number. */
export function fromSharedMemory(
  config: TrainConfig,
  { train, test, table }: SharedRows,
  locators?: RowLocators,
): TrainingRows {
  return {
    table,
    train: examplesOf(train, locators?.train),
    test: test && examplesOf(test, locators?.test),
    testFraction: test ? 0 : config.get('data.testFraction'),
  };
}

/** For each split, the function that names a row's place in its file, for messages. */
export type RowLocators = Readonly<Partial<Record<'train' | 'test', Examples['placeOf']>>>;
