// Which columns of the training table are features, targets and the partition column, as the options say.

import { firstRepeat } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import { columnFinder, looseName } from '../rows/column-names.js';
import { refuseData } from '../rows/errors.js';
import type { TableLayout } from '../rows/examples.js';
import type { ColumnRoles, TableInfo } from '../rows/table.js';
import type { DataKey, DataSpec } from '../spec.js';
import { keepsShape, partitionColumn } from '../spec.js';

/** The options that list columns. */
export const COLUMN_LISTS = ['target', 'features', 'ignore', 'categorical'] as const;
export type ColumnList = (typeof COLUMN_LISTS)[number];
/** The most warnings of one kind, so that those about a wide table cannot bury the others. */
export const MOST_COLUMN_WARNINGS = 20;

/** The names that pandas gives to a row index. */
const INDEX_NAME = /^(|Unnamed: 0(\.\d+)?|__index_level_\d+__)$/;

const TARGET_NAME = /^(y|labels?|target|class|outcome|response)$/i;

/** Returns a function that finds the column that an option names, by its name or its index. */
function columnNamed(
  spec: DataSpec,
  { name: path, names }: TableInfo,
): (key: DataKey, wanted: string) => number {
  let named: ReturnType<typeof columnFinder> | undefined;
  return (key, wanted) => {
    named ??= columnFinder(names);
    const matches = named(wanted);
    if (matches.length === 1) return matches[0];
    if (matches.length > 1) {
      throw spec.origins.error(
        key,
        `names ${show(wanted)}, which ${path} has more than once. Give its index: ${listed(matches, 'or')}.`,
      );
    }
    if (/^\d+$/.test(wanted) && Number(wanted) < names.length) return Number(wanted);
    const hint = didYouMean(wanted, names) || ` It has ${listed(names.map(show))}.`;
    throw spec.origins.error(key, `names ${show(wanted)}, which is no column of ${path}.${hint}`);
  };
}

/**
 * Returns a function that finds the columns that a list option names. The list was split at commas, which may
 * have been part of a name, so neighbouring parts are also tried together.
 */
export function columnsNamed(spec: DataSpec, info: TableInfo): (list: ColumnList) => number[] {
  const find = columnNamed(spec, info);
  const partsOf = (name: string): string[] => name.split(',').map(looseName);
  const withCommas = info.names.filter((name) => name.includes(','));
  const byParts = new Map(withCommas.map((name) => [String(partsOf(name)), name]));
  const mostParts = withCommas.reduce((most, name) => Math.max(most, partsOf(name).length), 1);
  const plain = new Set(mostParts > 1 ? info.names.map(looseName) : []);
  return (list) => {
    const parts = spec[list] ?? [];
    const wanted = new Set<string>();
    for (let at = 0, count = 1; at < parts.length; at += count) {
      const joined = (): string | undefined => {
        const some = parts.slice(at, at + count).map(looseName);
        return some.every((part) => plain.has(part)) ? undefined : byParts.get(String(some));
      };
      count = Math.min(mostParts, parts.length - at);
      while (count > 1 && !joined()) count--;
      wanted.add(count > 1 ? (joined() as string) : parts[at]);
    }
    return Array.from(wanted, (name) => find(`data.${list}`, name));
  };
}

/** The column that says which node a row belongs to, if the partition names one. */
export function groupColumn(spec: DataSpec, info: TableInfo): number | undefined {
  const name = partitionColumn(spec);
  return name === undefined ? undefined : columnNamed(spec, info)('data.partition', name);
}

function warnOfOtherTarget({ name, names }: TableInfo, { features, targets }: TableLayout, warn: Warn): void {
  // Beside a column called x, one called y is a coordinate.
  const isCoordinate = (each: string): boolean =>
    /^y$/i.test(each) && names.some((other) => /^x$/i.test(other));
  const likelier = features
    .map((column) => names[column])
    .find((each) => TARGET_NAME.test(each) && !isCoordinate(each));
  if (likelier === undefined || TARGET_NAME.test(names[targets[0]])) return;
  warn(
    'DATA',
    `${name} has a column called ${show(likelier)}, which is used as a feature: the target is the last column, ${show(names[targets[0]])}. Choose one with --target.`,
  );
}

/** The training table's layout, and the columns that the user declared to be categories. */
export function assignRoles(spec: DataSpec, info: TableInfo, warn: Warn): ColumnRoles {
  const { name: path, names, hasHeader } = info;
  const named = columnsNamed(spec, info);
  const findAll = (list: ColumnList): number[] | undefined => {
    const found = named(list);
    const repeated = firstRepeat(found);
    if (repeated !== undefined)
      throw spec.origins.error(`data.${list}`, `names the column ${show(names[repeated])} twice.`);
    return found.length > 0 ? found : undefined;
  };

  const group = groupColumn(spec, info);
  const spare = spec.spareColumn === undefined ? [] : columnFinder(names)(spec.spareColumn);
  const ignored = new Set([...(findAll('ignore') ?? []), ...spare]);
  const firstNamed = names.findIndex((name) => name !== '');
  const isIndex = (column: number): boolean =>
    INDEX_NAME.test(names[column]) && (names[column] !== '' || firstNamed < 0 || column < firstNamed);
  const unstored = new Set(spec.unstored && columnsNamed({ ...spec, ignore: spec.unstored }, info)('ignore'));
  const remaining = [...names.keys()].filter((column) => !ignored.has(column) && !unstored.has(column));
  // Tables of pixels often have their label first.
  const labels = keepsShape(spec) ? remaining.filter((column) => TARGET_NAME.test(names[column])) : [];
  const targets =
    findAll('target') ??
    (labels.length > 0 ? labels : remaining.filter((column) => !isIndex(column))).slice(-1);
  const chosen = findAll('features');
  const isTarget = new Set(targets);
  const leaked = chosen?.find((column) => isTarget.has(column));
  if (leaked !== undefined)
    throw spec.origins.error(
      'data.features',
      `includes the target, ${show(names[leaked])}. Leave it out, or choose another --target.`,
    );
  if (group !== undefined && targets.includes(group) && !spec.origins.isSet('data.target')) {
    throw spec.origins.error(
      'data.partition',
      `names the last column, which is also the target by default. Name the target with --target.`,
    );
  }

  const others = remaining.filter((column) => !isTarget.has(column) && column !== group);
  const features =
    chosen?.filter((column) => !ignored.has(column)) ?? others.filter((column) => !isIndex(column));
  for (const column of chosen ? [] : others.filter(isIndex).slice(0, MOST_COLUMN_WARNINGS)) {
    const which = column === 0 ? 'The first column' : `Column ${column}`;
    warn('DATA', `${which} of ${path} has no name, so it is taken as a row index and left out.`);
  }
  if (features.length === 0)
    refuseData(
      `${path} has no column to learn from, besides its target. Its columns are ${listed(names.map(show))}.`,
    );
  const layout = { names, hasHeader, features, targets, group };
  if (!spec.target?.length && !chosen) warnOfOtherTarget(info, layout, warn);
  return { layout, categorical: findAll('categorical') ?? [] };
}
