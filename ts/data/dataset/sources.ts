// Reads the rows of whatever the user named: files, a folder, a built-in data set or rows in memory.
import { stat } from 'node:fs/promises';
import { isRecord } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { listed } from '../../support/wording.js';
import type { CsvOptions } from '../formats/csv/csv.js';
import { detectFormat } from '../formats/detect.js';
import { type Input, withInput } from '../formats/input.js';
import { isList, type PlacedRecord, recordTable, SAMPLE_RECORDS, sampleOf } from '../formats/records.js';
import { type ExamplesBuilder, FORMAT_TABLE, type Format } from '../formats/registry.js';
import { matchColumns } from '../store/column-names.js';
import { refuseData } from '../store/errors.js';
import type { Examples, Splits, TableLayout } from '../store/examples.js';
import {
  storedColumns,
  TableBuilder,
  type TableInfo,
  type TableRules,
  type TableSource,
} from '../store/table.js';
import { type ArrayData, CapturedArrays, examplesFromArrays, type Rows } from './arrays.js';
import { fileOf, isDownloaded, isSynthetic } from './bundled.js';
import { Dataset } from './dataset.js';
import type { DownloadOptions } from './download.js';

/** A built-in name, a file, a folder, a list of files, or rows in memory. */
export type DataSource = string | readonly string[] | ArrayData | Dataset<unknown>;

export interface ReadingOptions extends Omit<CsvOptions, 'edition'>, DownloadOptions {
  /** The format of the files. It is detected by default. */
  readonly format?: Format;
  /** Whether the first row of a CSV file names its columns. It is detected by default. */
  readonly header?: boolean;
}

/** What each column of a table is used for. */
export interface ColumnRoles {
  readonly layout: TableLayout;
  /** The layout's columns that are known to hold categories. */
  readonly categorical: readonly number[];
}

export interface ReadRequest extends ReadingOptions, TableRules {
  readonly warn: Warn;
  /** False when predicting. Every row of the input then counts, even an empty one. */
  readonly needsTargets: boolean;
  /** The roles from an earlier table, whose columns are to be found again; or a function that chooses them. */
  readonly roles: ColumnRoles | ((first: TableInfo) => ColumnRoles);
}

/** Joins tables, by the names of the first one's columns. */
class TableJoiner {
  private readonly request: ReadRequest;
  roles: ColumnRoles | undefined;
  builder: TableBuilder | undefined;

  constructor(request: ReadRequest) {
    this.request = request;
    this.roles = typeof request.roles === 'function' ? undefined : request.roles;
  }

  async add(source: TableSource): Promise<void> {
    const { roles, warn } = this.request;
    const matched = this.roles && matchColumns(this.roles.layout, source, warn);
    this.roles ??= typeof roles === 'function' ? roles(source) : roles;
    this.builder ??= new TableBuilder(this.roles.layout, this.roles.categorical, this.request);
    const columns = matched ?? storedColumns(this.roles.layout);
    this.builder.begin(source, columns);
    await source.read(this.builder, columns);
  }
}

async function readFiles(
  sources: readonly string[],
  request: ReadRequest,
  name: string = listed(sources, 'and', 3),
): Promise<Splits> {
  const tables = new TableJoiner(request);
  let builder: ExamplesBuilder | undefined;
  let firstKind: string | undefined;
  const read = async (input: Input): Promise<Splits | undefined> => {
    const { format, prefix } = await detectFormat(input, request.format, request.encoding);
    const reader = FORMAT_TABLE[format];
    const options = { ...request, prefix, expected: tables.roles?.layout };
    if ('readSplits' in reader) {
      if (sources.length > 1)
        refuseData(
          `${input.path} cannot be joined with other files. Only tables, LEAF files and LIBSVM files can.`,
        );
      return reader.readSplits(input, options);
    }
    const kind = 'plural' in reader ? reader.plural : 'tables';
    firstKind ??= kind;
    if (kind !== firstKind)
      refuseData(
        `${name} are not all ${[firstKind, kind].sort().reverse().join(', nor all ')}. Save them alike.`,
      );
    if ('createBuilder' in reader) {
      builder ??= await reader.createBuilder(options);
      await builder.add(input, options);
    } else await tables.add(await reader.openTable(input, options));
    return undefined;
  };
  for (const source of sources) {
    const whole = await withInput(fileOf(source), read, request.signal);
    if (whole) return whole;
  }
  const train = (builder ?? tables.builder)?.finish(name, request.warn);
  if (!train || (train.rowCount === 0 && request.needsTargets))
    refuseData(`${name} has ${tables.builder ? 'a header but ' : ''}no rows.`);
  return { train };
}

/** Reads each item once. */
async function readDataset(dataset: Dataset<unknown>, request: ReadRequest): Promise<Splits> {
  const name = 'the dataset';
  if (dataset.length === 0) refuseData('The dataset has no rows.');
  const first = dataset.at(0);
  const itemAt = (row: number): unknown => (row === 0 ? first : dataset.at(row));
  if (isRecord(first) && isList(first.x) && 'y' in first) {
    const items = Array.from(
      { length: dataset.length },
      (_, row) => itemAt(row) as Record<string, unknown> | undefined,
    );
    const x = items.map((item) => item?.x) as Rows;
    return { train: examplesFromArrays({ x, y: items.map((item) => item?.y) as ArrayData['y'] }) };
  }
  let done = 0;
  function* batches(): Generator<PlacedRecord[]> {
    while (done < dataset.length) {
      const length = Math.min(SAMPLE_RECORDS, dataset.length - done);
      yield Array.from({ length }, () => ({ value: itemAt(done), place: done++ }));
    }
  }
  const stream = { name, unit: 'row', batches: batches(), progress: () => done / dataset.length } as const;
  const tables = new TableJoiner(request);
  await tables.add(recordTable(stream, await sampleOf(stream), request.warn));
  return { train: (tables.builder as TableBuilder).finish(name) };
}

async function readFolder(folder: string, name: string, request: ReadRequest): Promise<Splits> {
  const images = await (await import('../formats/arrays/idx.js')).readIdxFolder(folder, request.signal);
  if (images) return { ...images, train: { ...images.train, name } };
  const { train, test } = await (await import('../formats/folders.js')).leafFilesIn(folder);
  const formatOf = async (input: Input): Promise<Format> =>
    (await detectFormat(input, request.format, request.encoding)).format;
  if (train.length === 0 || (await withInput(train[0], formatOf, request.signal)) !== 'leaf')
    refuseData(
      `${folder} is a folder with no IDX files, such as train-images-idx3-ubyte and train-labels-idx1-ubyte, and no LEAF files. To read tables in it, list them, with commas between.`,
    );
  const read = async (files: readonly string[], own: string): Promise<Examples> =>
    (await readFiles(files, { ...request, format: 'leaf' }, own)).train;
  return {
    train: await read(train, name),
    test: test.length > 0 ? await read(test, `the test files of ${name}`) : undefined,
  };
}

export async function readSource(source: DataSource, request: ReadRequest): Promise<Splits> {
  if (source instanceof Dataset) return readDataset(source, request);
  if (source instanceof CapturedArrays) return { train: source.take() };
  if (Array.isArray(source)) return readFiles(source, request);
  if (typeof source !== 'string') return { train: examplesFromArrays(source as ArrayData) };
  if (isSynthetic(source))
    refuseData(`${source} is made anew from each run's seed and nodes, so it can only be training data.`);
  if (isDownloaded(source))
    return readFolder(await (await import('./download.js')).download(source, request), source, request);
  const isFolder = (await stat(fileOf(source)).catch(() => undefined))?.isDirectory();
  return isFolder ? readFolder(source, source, request) : readFiles([source], request);
}
