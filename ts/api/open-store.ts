import { Dataset, type Indexed } from '../data/dataset/dataset.js';
import { refuseData } from '../data/rows/errors.js';
import type { Examples, Label, SparseFeatures } from '../data/rows/examples.js';
import { storedColumns } from '../data/rows/table.js';
import type { Manifest } from '../data/store/manifest.js';
import { isStore } from '../data/store/store-names.js';
import { refuseArgument, requireKnownKeys } from '../support/arguments.js';
import { absolutePath } from '../support/files.js';
import { firstRepeat } from '../support/numbers.js';
import { type Warn, type Warning, warnThrough } from '../support/warnings.js';
import { listed, show } from '../support/wording.js';
import { type Example, examplesOf, type TableRow, tableRowsOf } from './readers.js';

export interface StoreOptions {
  /** By default `train`. A store has `test` if its data set had test rows of its own. */
  readonly split?: 'train' | 'test';
  readonly signal?: AbortSignal;
  readonly onWarning?: (warning: Warning) => void;
}

/** A row of LIBSVM data, with its indices as they were written. */
export interface SparseExample {
  readonly indices: Int32Array;
  readonly values: Float32Array;
  readonly y: Label;
}

function sparseExamplesOf(
  { matrix }: SparseFeatures,
  { rowCount, targets }: Examples,
): Indexed<SparseExample> {
  const get = (row: number): SparseExample => {
    const { indices, values } = matrix.take(Int32Array.of(row));
    return { indices, values, y: targets[0].cells[row] };
  };
  return { length: rowCount, get };
}

/** A table's stored columns, in the order of its file. */
function columnsOf(folder: string, { train: { features } }: Manifest, warn: Warn) {
  if (features.kind !== 'table') return [];
  const indices = storedColumns(features.layout);
  const byIndex = new Map(features.columns.map((column, at) => [indices[at], column]));
  const all = [...byIndex].sort(([a], [b]) => a - b).map(([, column]) => column);
  const twice = firstRepeat(all.map(({ name }) => name));
  if (twice !== undefined)
    refuseData(`${folder} has more than one column called ${show(twice)}. Rename one.`);
  const lost = all.filter(({ overflows }) => overflows).map(({ name }) => show(name));
  if (lost.length > 0)
    warn('DATA', `${folder} has not kept all the words of ${listed(lost)}, so that is left out.`);
  return all.filter(({ overflows }) => !overflows);
}

/**
 * Opens the folder that `localsgd prepare` wrote. A row is read only when it is asked for. It is a `TableRow`, an
 * `Example` or a `SparseExample`, as the data was a table, arrays or images, or LIBSVM.
 *
 * @example const mine = (await openStore<TableRow>('store')).shard().filter((row) => row.age > 17);
 */
export async function openStore<
  Item extends TableRow | Example | SparseExample = TableRow | Example | SparseExample,
>(path: string, options: StoreOptions = {}): Promise<Dataset<Item>> {
  requireKnownKeys('openStore', options, ['split', 'signal', 'onWarning']);
  const { split = 'train', signal, onWarning } = options;
  if (typeof path !== 'string') refuseArgument(`openStore needs the path of a folder; got ${show(path)}.`);
  const [folder, warn] = [absolutePath(path), warnThrough(onWarning)];
  if (!isStore(folder)) refuseData(`${folder} is no store. Make one with localsgd prepare.`);
  const manifest = await (await import('../data/store/manifest.js')).readManifest(folder);
  const splits = ['train', ...(manifest.test ? ['test'] : [])];
  if (!splits.includes(split))
    refuseArgument(`${folder} has no split ${show(split)}, only ${listed(splits.map(show))}.`);
  const { readStore } = await import('../data/store/read-store.js');
  const roles = ({ names, hasHeader }: { names: readonly string[]; hasHeader: boolean }) => ({
    layout: { names, hasHeader, features: [], targets: [] },
    categorical: [],
  });
  const examples = (await readStore(folder, { edition: manifest.edition, roles, signal, warn }, manifest))[
    split
  ] as Examples;
  const { features, rowCount } = examples;
  if (features.kind !== 'table')
    return new Dataset(
      (features.kind === 'sparse'
        ? sparseExamplesOf(features, examples)
        : examplesOf(examples)) as Indexed<Item>,
    );
  const columns = columnsOf(folder, manifest, warn);
  const layout = { ...features.layout, names: columns.map(({ name }) => name) };
  return new Dataset(tableRowsOf({ ...features, columns, layout }, rowCount) as Indexed<Item>);
}
