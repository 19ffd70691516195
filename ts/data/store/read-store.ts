// Opens a store as the rows that reading its sources would give.

import type { Warn } from '../../support/warnings.js';
import { listed, show } from '../../support/wording.js';
import { groupsByName } from '../formats/file-nodes.js';
import { FileMatrix } from '../mapped/file-matrix.js';
import { FileSparseMatrix } from '../mapped/file-sparse-matrix.js';
import type { SourceFile } from '../mapped/source-file.js';
import { bytesOf } from '../rows/cell-types.js';
import { matchColumns } from '../rows/column-names.js';
import { refuseData } from '../rows/errors.js';
import type { Examples, GroupColumn, Label, Splits } from '../rows/examples.js';
import { RowMatrix } from '../rows/row-matrix.js';
import { type ColumnRoles, storedColumns, type TableInfo, type TableRules } from '../rows/table.js';
import type { MatrixFacts } from '../scan/column-facts.js';
import {
  type Manifest,
  readManifest,
  type StoredArray,
  type StoredLabels,
  type StoredSplit,
} from './manifest.js';
import { NPY_HEADER_BYTES } from './npy-writer.js';
import { openStoreFiles } from './store-files.js';
import { tableWithRoles } from './stored-table.js';

interface StoreRequest extends TableRules {
  readonly roles: ColumnRoles | ((info: TableInfo) => ColumnRoles);
  /** The name of the column that says which node a row belongs to. */
  readonly group?: string;
  readonly groupsByFile?: boolean;
  readonly signal?: AbortSignal;
  readonly warn: Warn;
}

class SplitReader {
  private readonly name: string;
  private readonly split: StoredSplit;
  private readonly files: ReadonlyMap<string, SourceFile>;
  private readonly request: StoreRequest;

  constructor(
    name: string,
    split: StoredSplit,
    files: ReadonlyMap<string, SourceFile>,
    request: StoreRequest,
  ) {
    this.name = name;
    this.split = split;
    this.files = files;
    this.request = request;
  }

  read(): Examples {
    const { name, split, request } = this;
    const { features, parts } = split;
    const groups =
      request.groupsByFile && parts
        ? groupsByName(parts.names, parts.ends)
        : split.groups && this.labels(split.groups);
    const common = {
      name,
      rowCount: split.rows,
      targets: split.targets.map((each) => this.labels(each)),
      groups,
      parts: parts && { paths: parts.names, ends: parts.ends },
      placeOf: (row: number) => `${name}, row ${row}`,
    };
    if (features.kind === 'table') {
      const facts: MatrixFacts = { columns: [] };
      for (const column of features.columns) facts.columns[column.offset] = column.facts;
      const { names, hasHeader } = features.layout;
      const info: TableInfo = {
        name,
        names,
        hasHeader,
        unit: 'row',
        isArray: features.isArray,
        progress: () => 1,
      };
      const given = request.roles;
      const roles = typeof given === 'function' ? given(info) : given;
      const wanted =
        roles === given ? matchColumns(roles.layout, info, request.warn) : storedColumns(roles.layout);
      return tableWithRoles(
        { ...common, stored: features, matrix: this.matrix(features, facts) },
        roles,
        wanted,
        request,
      );
    }
    if (request.group !== undefined && request.group !== groups?.name) common.groups = undefined;
    if (features.kind === 'array') {
      const { file, type, width, range, ...form } = features;
      return {
        ...common,
        features: { ...form, matrix: this.matrix({ file, type, width }, { columns: [], range }) },
      };
    }
    const files = [features.indices, features.values].map((each) => this.file(each));
    const matrix = new FileSparseMatrix({
      starts: this.starts(features.starts),
      files,
      offset: NPY_HEADER_BYTES,
    });
    return {
      ...common,
      features: {
        kind: 'sparse',
        matrix: request.map === false ? matrix.readAll() : matrix,
        largestIndex: features.largestIndex,
        zeroIndexAt: features.hasZeroIndex ? name : undefined,
      },
    };
  }

  private file(name: string): SourceFile {
    return this.files.get(name) as SourceFile;
  }

  private onDisk({ file, type, width }: StoredArray, facts?: MatrixFacts): FileMatrix {
    return new FileMatrix({
      array: { file: this.file(file), offset: NPY_HEADER_BYTES, type, width, rowCount: this.split.rows },
      facts,
    });
  }

  private matrix(array: StoredArray, facts: MatrixFacts): RowMatrix {
    const matrix = this.onDisk(array, facts);
    return this.request.map === false ? new RowMatrix(array.width, matrix.readAll()) : matrix;
  }

  private starts(file: string): Float64Array {
    const starts = new Float64Array(this.split.rows + 1);
    const halves = new Uint32Array(starts.buffer);
    this.file(file).read(bytesOf(starts), NPY_HEADER_BYTES);
    for (let row = 0; row < starts.length; row++)
      starts[row] = halves[2 * row] + 2 ** 32 * halves[2 * row + 1];
    return starts;
  }

  private labels(stored: StoredLabels): GroupColumn {
    const { name, declared, labels, order } = stored;
    const values = this.onDisk(stored).readAll();
    if (!labels) return { name, declared, order, cells: values };
    const cells = new Array<Label>(values.length);
    for (let row = 0; row < values.length; row++) cells[row] = labels[values[row]] ?? Number.NaN;
    return { name, declared, order, cells };
  }
}

/** Cells cannot be read again by other rules. */
function requireSameRules(
  folder: string,
  { edition, options, train }: Manifest,
  request: StoreRequest,
): void {
  if (request.edition !== edition)
    refuseData(
      `${folder} was prepared by edition ${edition} of the defaults, and is needed by edition ${request.edition}. Prepare it again, with --data.edition ${request.edition}.`,
    );
  const lacking = (request.missingValues ?? []).filter((value) => !options.missingValues?.includes(value));
  if (lacking.length > 0 && train.features.kind === 'table')
    refuseData(
      `${folder} was prepared without ${listed(lacking.map(show))} among its missing values. Prepare it again, with that --missing-values.`,
    );
}

export async function readStore(folder: string, request: StoreRequest, manifest?: Manifest): Promise<Splits> {
  const known = manifest ?? (await readManifest(folder));
  requireSameRules(folder, known, request);
  const files = await openStoreFiles(folder, known, request.signal);
  return {
    train: new SplitReader(folder, known.train, files, request).read(),
    test: known.test && new SplitReader(`the test rows of ${folder}`, known.test, files, request).read(),
  };
}
