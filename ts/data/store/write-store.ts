// Turns rows that were read into the files of a store, which it leaves in the spill's folder.
import { refuse } from '../../support/errors.js';
import { firstRepeat, range } from '../../support/numbers.js';
import { finishInTurns } from '../../support/slices.js';
import { namesOf } from '../formats/file-nodes.js';
import { FileMatrix } from '../mapped/file-matrix.js';
import { FileSparseMatrix } from '../mapped/file-sparse-matrix.js';
import { SourceFile } from '../mapped/source-file.js';
import type {
  Examples,
  GroupColumn,
  Label,
  SparseFeatures,
  Splits,
  TableFeatures,
} from '../rows/examples.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import { storedFacts, survey, surveyRange } from '../scan/column-facts.js';
import type { CellRange } from '../scan/column-scans.js';
import type { FolderSpill } from './folder-spill.js';
import type { Manifest, StoredArray, StoredLabels, StoredSplit } from './manifest.js';

const ROWS_AT_ONCE = 1 << 14;

export interface WrittenStore extends Pick<Manifest, 'train' | 'test' | 'files'> {
  /** Where each of the files lies for now, by its name. */
  readonly places: ReadonlyMap<string, string>;
}

export interface WriteHooks {
  readonly signal?: AbortSignal;
  /** All rows have been written. */
  onHashing?(): void;
}

/** A table that was mapped still has the columns that are ignored, and a store must not give those away. */
function withoutUnused(table: TableFeatures, rowCount: number): TableFeatures {
  const offsets = Int32Array.from(new Set(table.stored.map(({ offset }) => offset)));
  if (offsets.length === table.matrix.width) return table;
  const places = new Map(Array.from(offsets, (offset, at) => [offset, at]));
  const stored = table.stored.map((column) => ({ ...column, offset: places.get(column.offset) as number }));
  const matrix = table.matrix.select(rowCount, offsets, Float64Array);
  return { ...table, matrix, stored, columns: stored.slice(0, table.columns.length) };
}

class StoreWriter {
  readonly files = new Map<string, SourceFile>();
  private readonly spill: FolderSpill;
  private readonly signal: AbortSignal | undefined;

  constructor(spill: FolderSpill, signal: AbortSignal | undefined) {
    this.spill = spill;
    this.signal = signal;
  }

  async split(examples: Examples, prefix: string): Promise<StoredSplit> {
    const { rowCount, targets, groups, parts } = examples;
    const features = await this.features(examples, prefix);
    const hasParts = parts && firstRepeat(parts.paths) === undefined;
    return {
      rows: rowCount,
      features,
      targets: targets.map((column, index) =>
        this.labels(column, `${prefix}-target${targets.length > 1 ? index : ''}.npy`),
      ),
      groups: groups && this.labels(groups, `${prefix}-nodes.npy`),
      parts: hasParts ? { names: namesOf(parts.paths), ends: parts.ends } : undefined,
    };
  }

  private async inTurns(work: Iterable<undefined>): Promise<void> {
    await finishInTurns(work, this.signal);
    if (this.signal?.aborted) refuse('ABORTED', 'Stopped while writing the store.', this.signal.reason);
  }

  private named({ array: { file, type, width } }: FileMatrix, name: string): StoredArray {
    this.files.set(name, file);
    return { file: name, type, width };
  }

  /** The matrix in a file of the spill, where a reader may have put it already. */
  private async spilled(matrix: RowMatrix, rowCount: number): Promise<FileMatrix> {
    const { spill } = this;
    if (matrix instanceof FileMatrix && spill.owns(matrix.array.file)) return matrix;
    const writer = spill.rows(matrix.width);
    function* copy(): Generator<undefined> {
      for (const { cells, firstRow } of matrix.stretches(rowCount)) {
        writer.append(cells);
        spill.report(firstRow, rowCount);
        yield;
      }
    }
    await this.inTurns(copy());
    const written = writer.finish();
    if (matrix instanceof FileMatrix) written.facts = matrix.facts;
    return written;
  }

  private async features(examples: Examples, prefix: string): Promise<StoredSplit['features']> {
    const { rowCount } = examples;
    const features =
      examples.features.kind === 'table' ? withoutUnused(examples.features, rowCount) : examples.features;
    if (features.kind === 'sparse') return this.sparse(features, rowCount, prefix);
    const matrix = await this.spilled(features.matrix, rowCount);
    const array = this.named(matrix, `${prefix}-rows.npy`);
    if (features.kind === 'array') {
      await this.inTurns(surveyRange(matrix, rowCount));
      const { kind, image, isImage, isSignal, isDecoded } = features;
      return { kind, ...array, image, isImage, isSignal, isDecoded, range: matrix.facts.range as CellRange };
    }
    const { kind, layout, stored, isArray, fileCount, unusualMissing } = features;
    await this.inTurns(survey({ matrix, columns: stored, rowCount, fileCount }));
    const columns = stored.map((column) => ({
      ...column,
      facts: storedFacts(matrix.facts.columns[column.offset], column),
    }));
    return { kind, ...array, layout, isArray, fileCount, unusualMissing, columns };
  }

  private sparse(
    { kind, matrix, largestIndex, zeroIndexAt }: SparseFeatures,
    rowCount: number,
    prefix: string,
  ): StoredSplit['features'] {
    let written = matrix;
    if (!(matrix instanceof FileSparseMatrix && this.spill.owns(matrix.files[0]))) {
      const writer = this.spill.nonZeros();
      for (let first = 0; first < rowCount; first += ROWS_AT_ONCE) {
        const { indices, values } = matrix.take(range(Math.min(ROWS_AT_ONCE, rowCount - first), first));
        writer.append(indices, values);
      }
      written = writer.finish(matrix.starts);
    }
    const writer = this.spill.newFile();
    for (let first = 0; first <= rowCount; first += ROWS_AT_ONCE)
      writer.append(BigInt64Array.from(matrix.starts.subarray(first, first + ROWS_AT_ONCE), BigInt));
    writer.finish('i8', [rowCount + 1]);
    const [starts, indices, values] = ['starts', 'indices', 'values'].map((each) => `${prefix}-${each}.npy`);
    const { files } = written as FileSparseMatrix;
    this.files.set(starts, SourceFile.open(writer.path)).set(indices, files[0]).set(values, files[1]);
    return { kind, starts, indices, values, largestIndex, hasZeroIndex: zeroIndexAt !== undefined };
  }

  private labels({ name, cells, declared, order }: GroupColumn, file: string): StoredLabels {
    const hasWords =
      !ArrayBuffer.isView(cells) && Array.prototype.some.call(cells, (cell) => typeof cell === 'string');
    const codes = new Map<Label, number>();
    const codeOf = (cell: Label): number =>
      Number.isNaN(cell) ? Number.NaN : (codes.get(cell) ?? codes.set(cell, codes.size).size - 1);
    const writer = this.spill.rows(1);
    for (let first = 0; first < cells.length; first += ROWS_AT_ONCE) {
      const some = new Float64Array(Math.min(ROWS_AT_ONCE, cells.length - first));
      for (let at = 0; at < some.length; at++)
        some[at] = hasWords ? codeOf(cells[first + at]) : (cells[first + at] as number);
      writer.append(some);
    }
    return {
      name,
      declared,
      ...this.named(writer.finish(), file),
      labels: hasWords ? [...codes.keys()] : undefined,
      order,
    };
  }
}

export async function writeStore(
  { train, test }: Splits,
  spill: FolderSpill,
  { signal, onHashing }: WriteHooks,
): Promise<WrittenStore> {
  const writer = new StoreWriter(spill, signal);
  const splits = {
    train: await writer.split(train, 'train'),
    test: test && (await writer.split(test, 'test')),
  };
  onHashing?.();
  const files: Record<string, Manifest['files'][string]> = {};
  for (const [name, file] of writer.files)
    files[name] = { bytes: file.size, digest: await file.digest(signal) };
  return { ...splits, files, places: new Map(Array.from(writer.files, ([name, { path }]) => [name, path])) };
}
