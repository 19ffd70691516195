// Which of a table's columns is which: by the options in the training file, and by name in all others.
import { optionError, type TrainKey } from '../config/place.js';
import type { TrainConfig } from '../config/train-options.js';
import type { Warn } from '../support/warnings.js';
import { counted, didYouMean, grouped, listed, show } from '../support/wording.js';
import type { TableLayout } from './examples.js';
import { refuseData } from './problems.js';
import { slotColumns, type TableHead } from './table.js';

type ListKey = 'data.target' | 'data.features' | 'data.ignore' | 'data.categorical';

export const COLUMN_KEYS: readonly ListKey[] = [
  'data.target',
  'data.features',
  'data.ignore',
  'data.categorical',
];

const INDEX_NAME = /^(|Unnamed: 0(\.\d+)?|__index_level_\d+__)$/;

export function partitionColumn(config: TrainConfig): string | undefined {
  return /^column:(.*)$/s.exec(config.get('data.partition'))?.[1];
}

export function indexNames(count: number): string[] {
  return Array.from({ length: count }, (_, column) => String(column));
}

export function looseName(name: string): string {
  return name.normalize().toLowerCase().replace(/\s+/g, ' ').trim();
}

/** Gives the columns with a name: exactly, or else in another letter case or spacing. */
export function columnFinder(names: readonly string[]): (wanted: string) => number[] {
  const loose = new Map<string, number[]>();
  for (const [column, name] of names.entries()) {
    if (!loose.get(looseName(name))?.push(column)) loose.set(looseName(name), [column]);
  }
  return (wanted) => {
    const matches = loose.get(looseName(wanted)) ?? [];
    const exact = matches.filter((column) => names[column] === wanted);
    return exact.length > 0 ? exact : matches;
  };
}

/** Gives the column that an option names, by its name or its index. */
export function columnNamed(
  config: TrainConfig,
  { name: path, names }: TableHead,
): (key: TrainKey, wanted: string) => number {
  const named = columnFinder(names);
  return (key, wanted) => {
    const matches = named(wanted);
    if (matches.length === 1) return matches[0];
    if (matches.length > 1) {
      throw optionError(
        config,
        key,
        `names ${show(wanted)}, which ${path} has more than once. Give its index: ${listed(matches, 'or')}.`,
      );
    }
    if (/^\d+$/.test(wanted) && Number(wanted) < names.length) return Number(wanted);
    const hint = didYouMean(wanted, names) || ` It has ${listed(names.map(show))}.`;
    throw optionError(config, key, `names ${show(wanted)}, which is no column of ${path}.${hint}`);
  };
}

/** The training table's layout, and the columns that the user declared to be categories. */
export function assignRoles(
  config: TrainConfig,
  head: TableHead,
  warn: Warn,
): { layout: TableLayout; categorical: number[] } {
  const { name: path, names, hasHeader } = head;
  const find = columnNamed(config, head);
  const findAll = (key: ListKey): number[] | undefined => {
    const found = config.get(key)?.map((wanted) => find(key, wanted));
    const repeated = found?.find((column, index) => found.indexOf(column) !== index);
    if (repeated !== undefined)
      throw optionError(config, key, `names the column ${show(names[repeated])} twice.`);
    return found?.length ? found : undefined;
  };

  const groupName = partitionColumn(config);
  const group = groupName === undefined ? undefined : find('data.partition', groupName);
  const ignored = new Set(findAll('data.ignore'));
  const isIndex = (column: number): boolean =>
    INDEX_NAME.test(names[column]) &&
    (names[column] !== '' || names.slice(0, column).every((name) => name === ''));
  const remaining = [...names.keys()].filter((column) => !ignored.has(column));
  const targets = findAll('data.target') ?? remaining.filter((column) => !isIndex(column)).slice(-1);
  const chosen = findAll('data.features');
  const leaked = chosen?.find((column) => targets.includes(column));
  if (leaked !== undefined)
    throw optionError(
      config,
      'data.features',
      `includes the target, ${show(names[leaked])}. Leave it out, or choose another --target.`,
    );
  if (group !== undefined && targets.includes(group) && !config.isSet('data.target')) {
    throw optionError(
      config,
      'data.partition',
      `names the last column, which is also the target by default. Name the target with --target.`,
    );
  }

  const others = remaining.filter((column) => !targets.includes(column) && column !== group);
  const features =
    chosen?.filter((column) => !ignored.has(column)) ?? others.filter((column) => !isIndex(column));
  for (const column of chosen ? [] : others.filter(isIndex)) {
    const which = column === 0 ? 'The first column' : `Column ${column}`;
    warn('DATA', `${which} of ${path} has no name, so it is taken as a row index and left out.`);
  }
  if (features.length === 0)
    refuseData(
      `${path} has no column to learn from, besides its target. Its columns are ${listed(names.map(show))}.`,
    );
  return {
    layout: { names, hasHeader, features, targets, group },
    categorical: findAll('data.categorical') ?? [],
  };
}

function matchByPosition(layout: TableLayout, { name, names }: TableHead): number[] {
  const wanted = slotColumns(layout);
  if (names.length === layout.names.length) return wanted;
  const needsOnlyFeatures = wanted.length === layout.features.length;
  if (needsOnlyFeatures && names.length === wanted.length) return [...wanted.keys()];
  return refuseData(
    `${name} has ${counted(names.length, 'column')} and no names to match them by, so it needs the ${grouped(layout.names.length)} of the training data${needsOnlyFeatures ? `, or just its ${counted(wanted.length, 'feature')}` : ''}.`,
  );
}

/** For each of the layout's slots, the column of another table that holds it. */
export function matchColumns(layout: TableLayout, source: TableHead, warn: Warn): number[] {
  const { name: path, names } = source;
  const isSameHeader =
    names.length === layout.names.length && names.every((name, i) => name === layout.names[i]);
  if (isSameHeader || !source.hasHeader) return matchByPosition(layout, source);
  if (!layout.hasHeader) {
    const columns = matchByPosition(layout, source);
    warn('DATA', `The training data had no column names, so the columns of ${path} are matched by position.`);
    return columns;
  }
  const named = columnFinder(names);
  const wanted = slotColumns(layout).map((column) => layout.names[column]);
  const absent = wanted.filter((name) => named(name).length === 0);
  if (absent.length > 0) {
    const unused = names.filter((name) => !layout.names.includes(name));
    const hint = didYouMean(absent[0], unused) || ` It has ${listed(names.map(show))}.`;
    const cure = absent.length === wanted.length ? ' If those are data, pass --no-header.' : '';
    refuseData(
      `${path} has no column ${listed(absent.map(show), 'or')}, as the training data had.${hint}${cure}`,
    );
  }
  const columns = wanted.map((name) => named(name)[0]);
  const namedInTraining = columnFinder(layout.names);
  const twice = wanted.find((name, slot) => {
    const isShared = columns.indexOf(columns[slot]) < slot && wanted.indexOf(name) === slot;
    return named(name).length > 1 || namedInTraining(name).length > 1 || isShared;
  });
  if (twice !== undefined)
    refuseData(
      `More than one column is called ${show(twice)}, so those of ${path} cannot be matched by name. Rename one.`,
    );
  return columns;
}
