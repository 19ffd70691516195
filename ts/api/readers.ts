// Reads files and built-in data sets into a `Dataset`.

import { defineOptions } from '../config/schema.js';
import { rowCopier } from '../data/dataset/arrays.js';
import { Dataset, type Indexed } from '../data/dataset/dataset.js';
import type { DownloadOptions } from '../data/dataset/download.js';
import type { ReadingOptions, ReadRequest } from '../data/dataset/read-files.js';
import { readSource } from '../data/dataset/sources.js';
import { headNoter } from '../data/dataset/table-heads.js';
import { labelAt } from '../data/preprocess/column-kinds.js';
import { EDITION } from '../data/rows/edition.js';
import { refuseData } from '../data/rows/errors.js';
import type { Examples, Label, Splits, TableFeatures } from '../data/rows/examples.js';
import type { TableInfo } from '../data/rows/table.js';
import { isStore } from '../data/store/store-names.js';
import { READING_OPTIONS, SHAPE_OPTION, sourceOption } from '../options/data-options.js';
import { refuseArgument, requireKnownKeys } from '../support/arguments.js';
import { firstRepeat, isRecord } from '../support/numbers.js';
import { type Warning, warnThrough } from '../support/warnings.js';
import { didYouMean, listed, show } from '../support/wording.js';

export interface TableOptions
  extends Pick<ReadingOptions, 'format' | 'encoding' | 'delimiter' | 'header' | 'skipRows' | 'signal'> {
  readonly onWarning?: (warning: Warning) => void;
}

export interface DatasetOptions extends DownloadOptions {
  /** `[1, H, W]` or `[3, H, W]`: what image files are greyed and resized to. Arrays keep their own shape. */
  readonly shape?: readonly number[];
  readonly onWarning?: (warning: Warning) => void;
}

/** One row of a table, keyed by column name. A missing value is null. */
export type TableRow = Record<string, Label | null>;

export interface Example {
  /** The features. An image is given as its pixel bytes, which training scales as it does those of a file. */
  readonly x: Float32Array | Uint8Array;
  /** The label or the target value; an array if there are several targets. */
  readonly y: Label | number[];
}

/** A data set of your own: for each split, such as `train`, a function that loads it. */
export interface SplitSource<Item, Name extends string = string> {
  readonly splits: Readonly<Record<Name, () => Indexed<Item> | Promise<Indexed<Item>>>>;
}

async function read(
  source: unknown,
  options: TableOptions & DownloadOptions,
  images: Pick<ReadRequest, 'shape' | 'wantsImages'>,
): Promise<Splits> {
  const { signal, onDownload, onWarning, ...data } = options;
  const config = defineOptions(READING_OPTIONS).resolve({ data });
  const everyColumn = ({ name, names, hasHeader }: TableInfo) => {
    const twice = firstRepeat(names);
    if (twice !== undefined)
      refuseData(`${name} has more than one column called ${show(twice)}. Rename one.`);
    return { layout: { names, hasHeader, features: [...names.keys()], targets: [] }, categorical: [] };
  };
  const path =
    sourceOption.parse(source) ??
    refuseArgument(`The source must be a path or a built-in name; got ${show(source)}.`);
  return readSource(path, {
    ...config.values.data,
    ...images,
    signal,
    onDownload,
    warn: warnThrough(onWarning),
    needsTargets: true,
    edition: EDITION,
    keepsEveryWord: true,
    map: isStore(path),
    roles: everyColumn,
  });
}

/**
 * Reads the rows of a CSV, TSV, JSON, Parquet, ARFF or .npy table, or of several with the same columns.
 *
 * @example const adults = (await readTable('people.csv')).filter((row) => row.age > 17);
 */
export async function readTable(
  paths: string | readonly string[],
  options: TableOptions = {},
): Promise<Dataset<TableRow>> {
  requireKnownKeys('readTable', options, [
    'format',
    'encoding',
    'delimiter',
    'header',
    'skipRows',
    'signal',
    'onWarning',
  ]);
  const { name, features, rowCount } = (await read(paths, options, { wantsImages: false })).train;
  if (features.kind !== 'table')
    return refuseData(`${name} is not a table. Read images and .npz files with getDatasets.`);
  return new Dataset(tableRowsOf(features, rowCount));
}

export function tableRowsOf(
  features: Pick<TableFeatures, 'matrix' | 'columns' | 'layout'>,
  rowCount: number,
): Indexed<TableRow> {
  const noted = headNoter(features.layout);
  const get = (row: number): TableRow =>
    noted(
      Object.fromEntries(
        features.columns.map((column) => {
          const cell = features.matrix.at(row, column.offset);
          return [column.name, Number.isNaN(cell) ? null : labelAt(column, cell)];
        }),
      ),
    );
  return { length: rowCount, get };
}

export function examplesOf({ name, features, targets, rowCount }: Examples): Indexed<Example> {
  if (features.kind !== 'array')
    return refuseData(`${name} has no splits. Read a table with readTable, and split that.`);

  const copyRow = rowCopier(features);
  const get = (row: number): Example => ({
    x: copyRow(row),
    y: targets.length === 1 ? targets[0].cells[row] : targets.map(({ cells }) => cells[row] as number),
  });
  return { length: rowCount, get };
}

async function declaredBy(
  source: string,
  { shape, ...options }: DatasetOptions,
): Promise<SplitSource<Example>> {
  const { data } = defineOptions(SHAPE_OPTION).resolve({ data: { shape } }).values;
  const { train, test } = await read(source, options, { shape: data?.shape, wantsImages: true });
  return { splits: { train: () => examplesOf(train), ...(test && { test: () => examplesOf(test) }) } };
}

type ItemOf<Source> = Source extends SplitSource<infer Item> ? Item : Example;
type NameOf<Source> = Source extends { splits: infer Loaders } ? keyof Loaders & string : 'train' | 'test';
type AnySource = string | SplitSource<unknown>;

/**
 * Loads a data set's splits: one if you give a name, an array for a list of names, and otherwise all of them,
 * keyed by name. `source` is mnist, fashion-mnist, cifar10, cifar100, a file or folder of images or arrays,
 * or an object that declares its own `splits`.
 *
 * @example const { train, test } = await getDatasets('mnist');
 */
export function getDatasets<Source extends AnySource>(
  source: Source,
  name: NameOf<Source>,
  options?: DatasetOptions,
): Promise<Dataset<ItemOf<Source>>>;
export function getDatasets<Source extends AnySource>(
  source: Source,
  names: readonly NameOf<Source>[],
  options?: DatasetOptions,
): Promise<Dataset<ItemOf<Source>>[]>;
export function getDatasets<Source extends AnySource>(
  source: Source,
  all?: undefined,
  options?: DatasetOptions,
): Promise<Record<NameOf<Source>, Dataset<ItemOf<Source>>>>;
export async function getDatasets(
  source: AnySource,
  wanted?: string | readonly string[],
  options: DatasetOptions = {},
): Promise<unknown> {
  requireKnownKeys('getDatasets', options, ['mirror', 'cache', 'shape', 'signal', 'onDownload', 'onWarning']);
  const splits = (typeof source === 'string' ? await declaredBy(source, options) : source)?.splits;
  if (!isRecord(splits) || !Object.values(splits).every((load) => typeof load === 'function'))
    refuseArgument(
      `getDatasets needs a name, a path or { splits: { NAME: () => items } }; got ${show(source)}.`,
    );
  const declared = Object.keys(splits);
  const names = [wanted ?? declared].flat();
  for (const name of names.filter((each) => !declared.includes(each)))
    refuseArgument(
      `There is no split ${show(name)}.${didYouMean(String(name), declared) || ` The splits are ${listed(declared.map(show))}.`}`,
    );
  const datasets: Dataset<unknown>[] = [];
  for (const name of names) {
    const items = await splits[name]();
    datasets.push(items instanceof Dataset ? items : new Dataset(items));
  }
  if (wanted === undefined) return Object.fromEntries(names.map((name, index) => [name, datasets[index]]));
  return typeof wanted === 'string' ? datasets[0] : datasets;
}
