// Reads a list of files as one set of rows.
import { listed } from '../../support/wording.js';
import type { CsvOptions } from '../formats/csv/csv.js';
import { detectFormat } from '../formats/detect.js';
import type { ImageBuilder, ImageOptions } from '../formats/images/builder.js';
import { type Input, withInput } from '../formats/input.js';
import { type ExamplesBuilder, FORMAT_TABLE, type Format } from '../formats/registry.js';
import { matchColumns } from '../rows/column-names.js';
import { refuseData } from '../rows/errors.js';
import type { Examples, Splits } from '../rows/examples.js';
import {
  type ColumnRoles,
  storedColumns,
  TableBuilder,
  type TableInfo,
  type TableRules,
  type TableSource,
} from '../rows/table.js';
import { fileOf } from './bundled.js';
import type { DownloadOptions } from './download.js';

export interface ReadingOptions extends Omit<CsvOptions, 'edition'>, DownloadOptions {
  /** The format of the files. It is detected by default. */
  readonly format?: Format;
  /** Whether the first row of a CSV file names its columns. It is detected by default. */
  readonly header?: boolean;
}

export interface ReadRequest extends ReadingOptions, TableRules, ImageOptions {
  /** False when predicting. Every row of the input then counts, even an empty one. */
  readonly needsTargets: boolean;
  /** Makes each file a node, and has a folder stand for the files in it. */
  readonly groupsByFile?: boolean;
  /** A folder of no other kind stands for the files in it too, though they are not the nodes. */
  readonly joinsFolder?: boolean;
  /** The files of the test data, which a folder's must not include. */
  readonly testFiles?: readonly string[];
  /** The roles from an earlier table, whose columns are to be found again; or a function that chooses them. */
  readonly roles: ColumnRoles | ((first: TableInfo) => ColumnRoles);
}

/** Joins tables, by the names of the first one's columns. */
export class TableJoiner {
  private readonly request: ReadRequest;
  roles: ColumnRoles | undefined;
  builder: TableBuilder | undefined;

  constructor(request: ReadRequest) {
    this.request = request;
    this.roles = typeof request.roles === 'function' ? undefined : request.roles;
  }

  /** If it is the only table and can be read where it lies, this returns its rows, and there is no builder. */
  async add(source: TableSource, isOnly: boolean = false): Promise<Examples | undefined> {
    const { roles, warn } = this.request;
    const matched = this.roles && matchColumns(this.roles.layout, source, warn);
    this.roles ??= typeof roles === 'function' ? roles(source) : roles;
    const columns = matched ?? storedColumns(this.roles.layout);
    const mapped = isOnly && (await source.mapped?.(this.roles, columns));
    if (mapped) return mapped;
    this.builder ??= new TableBuilder(this.roles.layout, this.roles.categorical, this.request);
    this.builder.begin(source, columns);
    await source.read(this.builder, columns);
    return undefined;
  }
}

export async function readFiles(
  sources: readonly string[],
  request: ReadRequest,
  name: string = listed(sources, 'and', 3),
): Promise<Splits> {
  const tables = new TableJoiner(request);
  let builder: ExamplesBuilder | undefined;
  let images: ImageBuilder | undefined;
  let mapped: Examples | undefined;
  let firstKind: string | undefined;
  const requireKind = (kind: string): void => {
    firstKind ??= kind;
    if (kind !== firstKind)
      refuseData(
        `${name} are not all ${[firstKind, kind].sort().reverse().join(', nor all ')}. Save them alike.`,
      );
  };
  const read = async (input: Input): Promise<Splits | undefined> => {
    const { format, prefix } = await detectFormat(input, request.format, request.encoding);
    const reader = FORMAT_TABLE[format];
    const options = { ...request, prefix, expected: tables.roles?.layout };
    if ('createBuilder' in reader) {
      requireKind(reader.plural);
      builder ??= await reader.createBuilder(options);
      await builder.add(input, options);
      return undefined;
    }
    const opened = await reader.open(input, options);
    if ('train' in opened) {
      if (sources.length > 1)
        refuseData(
          `${input.path} cannot be joined with other files. Only tables, image files, CIFAR's batches, LEAF files and LIBSVM files can.`,
        );
      return opened;
    }
    if ('addTo' in opened) {
      requireKind('images');
      images ??= new (await import('../formats/images/builder.js')).ImageBuilder(name, request);
      await opened.addTo(images);
    } else {
      requireKind('tables');
      mapped = await tables.add(opened, sources.length === 1);
    }
    return undefined;
  };
  const ends: number[] = [];
  for (const source of sources) {
    const whole = await withInput(fileOf(source), read, request.signal);
    if (whole) return whole;
    ends.push((mapped ?? builder ?? images ?? tables.builder)?.rowCount ?? 0);
  }
  const train = mapped
    ? { ...mapped, name }
    : (builder ?? images ?? tables.builder)?.finish(name, request.warn);
  if (!train || (train.rowCount === 0 && request.needsTargets))
    refuseData(`${name} has ${tables.builder ? 'a header but ' : ''}no rows.`);
  const parts = { paths: sources, ends };
  if (!request.groupsByFile) return { train: { ...train, parts } };
  const { groupsByName, namesOf } = await import('../formats/file-nodes.js');
  return { train: { ...train, parts, groups: groupsByName(namesOf(sources), ends, sources) } };
}

export async function readFilesIn(folder: string, name: string, request: ReadRequest): Promise<Splits> {
  const { dataFilesIn } = await import('../formats/file-nodes.js');
  return readFiles(await dataFilesIn(folder, request.testFiles ?? []), request, name);
}

export const NPY_NAME: RegExp = /\.npy(\.gz)?$/i;

/** Undefined unless the files are arrays of images and of their labels. */
export async function readNpyImages(
  paths: readonly string[],
  request: ReadRequest,
): Promise<Splits | undefined> {
  if (paths.length < 2 || request.format || !paths.every((path) => NPY_NAME.test(path))) return undefined;
  return (await import('../formats/arrays/npy-files.js')).readNpyFiles(paths, request);
}
