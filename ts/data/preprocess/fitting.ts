// Learns from the training rows how features are to be encoded.

import { requireMemory } from '../../support/machine/memory.js';
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, listed, show } from '../../support/wording.js';
import { isSynthetic } from '../dataset/bundled.js';
import { CountedRows } from '../dataset/counted-rows.js';
import { refuseData } from '../rows/errors.js';
import { type Examples, formOf, type SparseFeatures, type Splits } from '../rows/examples.js';
import type { ImageLayout } from '../rows/image.js';
import { findNearDuplicates } from '../rows/labels.js';
import type { Table } from '../scan/column-facts.js';
import { tableOf } from '../scan/column-facts.js';
import type { PassHooks } from '../scan/row-passes.js';
import type { DataSpec } from '../spec.js';
import { categoriesOf } from './column-kinds.js';
import { hasUnscaledChannels, isUnscaled } from './column-ranges.js';
import { channelLayoutOf } from './layouts.js';
import { type FeatureColumn, inputsOf, type Preprocessing, type TableEncoding } from './preprocessing.js';
import { fitScaling, MAX_PIXEL, uniformScaling } from './scaling.js';

export interface FeatureEncoding
  extends Pick<Preprocessing, 'table' | 'image' | 'hasPixels' | 'firstIndex' | 'featureScaling'> {
  readonly inputs: number;
}

/** Whether indices count from 0 or from 1 is decided once, for all files together. */
function fitSparse(all: readonly Examples[]): FeatureEncoding {
  const parts = all.map(({ features }) => features as SparseFeatures);
  const firstIndex = parts.some(({ zeroIndexAt }) => zeroIndexAt) ? 0 : 1;
  const inputs = Math.max(...parts.map(({ largestIndex }) => largestIndex)) + 1 - firstIndex;
  if (inputs < 1) refuseData(`${all[0].name} has labels but no features.`);
  return { inputs, firstIndex };
}

async function fitTable(
  found: Table,
  table: TableEncoding,
  rows: Int32Array,
  standardize: boolean,
  channels: ImageLayout | undefined,
  warn: Warn,
  hooks?: PassHooks,
): Promise<FeatureEncoding> {
  const [numeric, categorical] = ['number', 'category'].map((kind) =>
    found.columns.filter((_, index) => table.features[index].kind === kind),
  );
  const moments = await fitScaling(
    found.matrix,
    Int32Array.from(numeric, ({ offset }) => offset),
    rows,
    { image: channels, hooks, meansOnly: !standardize },
  );
  const allCategories = await categoriesOf(found, categorical, rows, hooks);
  const [mean, scale]: number[][] = [[], []];
  let number = 0;
  const features = table.features.map((feature, index): FeatureColumn => {
    if (feature.kind === 'number') {
      mean.push(moments.mean[number]);
      scale.push(moments.scale[number]);
      return { ...feature, fill: moments.mean[number++] };
    }
    const categories = allCategories[index - number];
    const similar = findNearDuplicates(categories);
    if (similar)
      warn(
        'DATA',
        `The column ${show(found.columns[index].name)} has both ${listed(similar.map(show))}, which are taken as two categories.`,
      );
    for (const _ of categories) {
      mean.push(0);
      scale.push(1);
    }
    return { ...feature, categories };
  });
  if (mean.length === 0) refuseData('No training row has a value to learn from.');
  return {
    inputs: mean.length,
    table: { ...table, features },
    featureScaling: standardize ? { mean, scale } : undefined,
  };
}

/** Refuses rows that would not fit in memory once encoded: one-hot columns can make a small table a large one. */
export function requireDenseRoom(
  { inputs, table }: FeatureEncoding,
  rowCount: number,
  valueBytes: number,
): void {
  const widest = table?.features.reduce((a, b) => (inputsOf([b]) > inputsOf([a]) ? b : a));
  const cure =
    widest?.kind === 'category'
      ? `The column ${show(table?.columns[widest.column])} makes ${counted(widest.categories.length, 'feature')}; leave it out with --ignore.`
      : 'Use fewer rows.';
  requireMemory(
    valueBytes * inputs * rowCount,
    `${counted(rowCount, 'row')} of ${counted(inputs, 'feature')}`,
    cure,
  );
}

export function standardizesByDefault(examples: Examples, spec: DataSpec, warn: Warn): boolean {
  const { features, name } = examples;
  const channels = channelLayoutOf(examples, spec);
  if (channels && formOf(examples).isImage) return channels.shape[0] > 1;
  if (features.kind === 'table' && !features.isArray) return true;
  const source = spec.train;
  if (isSynthetic(source) || source instanceof CountedRows) return false;
  if (!(channels ? hasUnscaledChannels(examples, channels) : isUnscaled(examples))) return false;
  const fact = channels
    ? `The channels of ${name} are far from a common scale of about 1`
    : `The columns of ${name} differ widely in scale or centre`;
  // A program's own arrays stay in its own units, since it may go on to use the weights.
  const isFile = typeof source === 'string' || Array.isArray(source);
  if (isFile && features.kind !== 'sparse' && spec.edition >= 2) {
    warn('DATA', `${fact}, so they are standardized. To keep them as they are, pass --no-standardize.`);
    return true;
  }
  const cure =
    features.kind === 'sparse'
      ? 'Scale them first, as svm-scale does'
      : 'Set data.standardize, to true or to false';
  warn('DATA', `${fact}, so training may learn little. ${cure}.`);
  return false;
}

export async function fitFeatures(
  { train, test, table }: Splits & Pick<Preprocessing, 'table'>,
  rows: Int32Array,
  standardize: boolean,
  spec: DataSpec,
  warn: Warn,
  hooks?: PassHooks,
): Promise<FeatureEncoding> {
  const { features } = train;
  if (features.kind === 'sparse') {
    if (standardize)
      throw spec.origins.error('data.standardize', 'would fill in the zeros of sparse rows. Leave it out.');
    return fitSparse(test ? [train, test] : [train]);
  }
  const { matrix, image, isImage } = features;
  const channels = channelLayoutOf(train, spec);
  const fitted: FeatureEncoding =
    features.kind === 'table' && table
      ? await fitTable(tableOf(train), table, rows, standardize, channels, warn, hooks)
      : {
          inputs: matrix.width,
          featureScaling: standardize
            ? await fitScaling(matrix, range(matrix.width), rows, { image: channels, hooks })
            : undefined,
        };
  return {
    ...(image && { image, ...(isImage && { hasPixels: true }) }),
    ...fitted,
    featureScaling: fitted.featureScaling ?? (isImage ? uniformScaling(fitted.inputs, MAX_PIXEL) : undefined),
  };
}
