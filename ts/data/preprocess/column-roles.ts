// Which of a table's columns is which: by the options in the training file, and by name in all others.
import { optionError, type TrainKey } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Warn } from '../../support/warnings.js';
import { counted, didYouMean, grouped, listed, show } from '../../support/wording.js';
import type { TableLayout } from '../store/examples.js';
import { refuseData } from '../store/problems.js';
import { slotColumns, type TableHead } from '../store/table.js';

export type ListKey = 'data.target' | 'data.features' | 'data.ignore' | 'data.categorical';

export const COLUMN_KEYS: readonly ListKey[] = [
  'data.target',
  'data.features',
  'data.ignore',
  'data.categorical',
];

/** Of one kind, so that a wide table cannot bury the rest. */
export const MOST_COLUMN_WARNINGS = 20;

const INDEX_NAME = /^(|Unnamed: 0(\.\d+)?|__index_level_\d+__)$/;

const TARGET_NAME = /^(y|labels?|target|class|outcome|response)$/i;

export function partitionColumn(config: TrainConfig): string | undefined {
  return /^column:(.*)$/s.exec(config.get('data.partition'))?.[1];
}

export function indexNames(count: number): string[] {
  return Array.from({ length: count }, (_, column) => String(column));
}

export function looseName(name: string): string {
  return name.normalize().toLowerCase().replace(/\s+/g, ' ').trim();
}

function columnsBy(names: readonly string[]): Map<string, number[]> {
  const columns = new Map<string, number[]>();
  for (const [column, name] of names.entries())
    if (!columns.get(name)?.push(column)) columns.set(name, [column]);
  return columns;
}

/** Gives the columns with a name: exactly, or else in another letter case or spacing. */
export function columnFinder(names: readonly string[]): (wanted: string) => number[] {
  const exact = columnsBy(names);
  let loose: Map<string, number[]> | undefined;
  return (wanted) => {
    if (!exact.has(wanted)) loose ??= columnsBy(names.map(looseName));
    return exact.get(wanted) ?? loose?.get(looseName(wanted)) ?? [];
  };
}

/** Gives the column that an option names, by its name or its index. */
export function columnNamed(
  config: TrainConfig,
  { name: path, names }: TableHead,
): (key: TrainKey, wanted: string) => number {
  let named: ReturnType<typeof columnFinder> | undefined;
  return (key, wanted) => {
    named ??= columnFinder(names);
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

/** Gives the columns that a list names. It was cut at commas, which may have been part of a name. */
export function columnsNamed(config: TrainConfig, head: TableHead): (key: ListKey) => number[] {
  const find = columnNamed(config, head);
  const partsOf = (name: string): string[] => name.split(',').map(looseName);
  const withCommas = head.names.filter((name) => name.includes(','));
  const byParts = new Map(withCommas.map((name) => [String(partsOf(name)), name]));
  const mostParts = withCommas.reduce((most, name) => Math.max(most, partsOf(name).length), 1);
  const plain = new Set(mostParts > 1 ? head.names.map(looseName) : []);
  return (key) => {
    const parts = config.get(key) ?? [];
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
    return Array.from(wanted, (name) => find(key, name));
  };
}

/** The first item that an earlier one equals. */
export function firstRepeat<Item>(items: readonly Item[]): Item | undefined {
  const seen = new Set<Item>();
  return items.find((item) => seen.has(item) || !seen.add(item));
}

function warnOfOtherTarget({ name, names }: TableHead, { features, targets }: TableLayout, warn: Warn): void {
  // Beside x, y is a coordinate.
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
export function assignRoles(
  config: TrainConfig,
  head: TableHead,
  warn: Warn,
): { layout: TableLayout; categorical: number[] } {
  const { name: path, names, hasHeader } = head;
  const named = columnsNamed(config, head);
  const findAll = (key: ListKey): number[] | undefined => {
    const found = named(key);
    const repeated = firstRepeat(found);
    if (repeated !== undefined)
      throw optionError(config, key, `names the column ${show(names[repeated])} twice.`);
    return found.length > 0 ? found : undefined;
  };

  const groupName = partitionColumn(config);
  const group = groupName === undefined ? undefined : columnNamed(config, head)('data.partition', groupName);
  const ignored = new Set(findAll('data.ignore'));
  const firstNamed = names.findIndex((name) => name !== '');
  const isIndex = (column: number): boolean =>
    INDEX_NAME.test(names[column]) && (names[column] !== '' || firstNamed < 0 || column < firstNamed);
  const remaining = [...names.keys()].filter((column) => !ignored.has(column));
  const targets = findAll('data.target') ?? remaining.filter((column) => !isIndex(column)).slice(-1);
  const chosen = findAll('data.features');
  const isTarget = new Set(targets);
  const leaked = chosen?.find((column) => isTarget.has(column));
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
  if (!config.get('data.target')?.length && !chosen) warnOfOtherTarget(head, layout, warn);
  return { layout, categorical: findAll('data.categorical') ?? [] };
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
    const known = new Set(layout.names);
    const unused = names.filter((name) => !known.has(name));
    const hint = didYouMean(absent[0], unused) || ` It has ${listed(names.map(show))}.`;
    const cure = absent.length === wanted.length ? ' If those are data, pass --no-header.' : '';
    refuseData(
      `${path} has no column ${listed(absent.map(show), 'or')}, as the training data had.${hint}${cure}`,
    );
  }
  const columns = wanted.map((name) => named(name)[0]);
  const namedInTraining = columnFinder(layout.names);
  const shared = firstRepeat(columns);
  const twice =
    wanted.find((name) => named(name).length > 1 || namedInTraining(name).length > 1) ??
    (shared === undefined ? undefined : wanted[columns.lastIndexOf(shared)]);
  if (twice !== undefined)
    refuseData(
      `More than one column is called ${show(twice)}, so those of ${path} cannot be matched by name. Rename one.`,
    );
  return columns;
}
