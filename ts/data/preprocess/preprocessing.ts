// These types are saved in a model's metadata, as docs/reference/formats.md describes. Whatever was ever
// written must stay readable.

import type { CellRules } from '../rows/edition.js';
import type { Label, TableLayout } from '../rows/examples.js';
import type { ImageLayout } from '../rows/image.js';
import type { LabelMap } from '../rows/labels.js';
import type { MissingRule } from '../rows/missing.js';
import { MAX_PIXEL, type Scaling } from './scaling.js';

/** A column that becomes one input, which is `fill` if the cell is missing. */
interface NumberColumn {
  readonly kind: 'number';
  readonly column: number;
  readonly fill: number;
}

/** A one-hot column. Its inputs are all 0 for a missing value or an unknown category. */
interface CategoryColumn {
  readonly kind: 'category';
  readonly column: number;
  readonly categories: readonly Label[];
}

export type FeatureColumn = NumberColumn | CategoryColumn;
export interface TableEncoding {
  /** All columns of the training table. The other fields index them. */
  readonly columns: readonly string[];
  readonly hasHeader: boolean;
  readonly features: readonly FeatureColumn[];
  readonly targets: readonly number[];
  readonly missing: MissingRule;
  readonly missingValues?: readonly string[];
}

/** How raw rows become a model's inputs, and its outputs become answers. */
export interface Preprocessing {
  /** The edition of the defaults by which files are read. Absent for edition 1. */
  readonly edition?: number;
  readonly table?: TableEncoding;
  /** How the inputs are laid out, if the rows had a shape. */
  readonly image?: ImageLayout;
  /** The rows were pixels from 0 to 255, so image files can stand in for them. It comes only with `image`. */
  readonly hasPixels?: boolean;
  /** The index that sparse files give to the first input. */
  readonly firstIndex?: 0 | 1;
  /** The scaling of each input, after `table` has been applied. */
  readonly featureScaling?: Scaling;
  readonly targetNames: readonly string[];
  readonly labelMap?: LabelMap;
  readonly targetScaling?: Scaling;
  /** Absent for a regression. */
  readonly classes?: readonly Label[];
}

/** False if the features are unscaled, or only divided by 255 as images are. */
export function isStandardized({ featureScaling }: Pick<Preprocessing, 'featureScaling'>): boolean {
  return (
    featureScaling?.scale.some((scale, c) => scale !== MAX_PIXEL || featureScaling.mean[c] !== 0) ?? false
  );
}

/** A model with no record of its images is known by its scaling. */
export function takesPixels(known: Pick<Preprocessing, 'hasPixels' | 'featureScaling'>): boolean {
  return known.hasPixels ?? (known.featureScaling !== undefined && !isStandardized(known));
}

export function inputsOf(features: readonly FeatureColumn[]): number {
  return features.reduce((total, each) => total + (each.kind === 'number' ? 1 : each.categories.length), 0);
}

export function layoutOf(table: TableEncoding, withTargets: boolean): TableLayout {
  return {
    names: table.columns,
    hasHeader: table.hasHeader,
    features: table.features.map(({ column }) => column),
    targets: withTargets ? table.targets : [],
  };
}

export function categoryColumns(table: TableEncoding): number[] {
  return table.features.filter(({ kind }) => kind === 'category').map(({ column }) => column);
}

/** @param more Spellings of a missing value beside the model's own. */
export function cellRulesOf(
  { edition = 1, table }: Pick<Preprocessing, 'edition' | 'table'>,
  more: readonly string[] = [],
): CellRules {
  const missingValues = [...new Set([...(table?.missingValues ?? []), ...more])];
  return { edition, ...(missingValues.length > 0 && { missingValues }) };
}
