// Finds columns by name, and matches a table's columns to those of the training table.

import { firstRepeat } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, didYouMean, grouped, listed, show } from '../../support/wording.js';
import { refuseData } from './errors.js';
import type { TableLayout } from './examples.js';
import type { TableInfo } from './table.js';
import { storedColumns } from './table.js';

export function indexNames(count: number): string[] {
  return Array.from({ length: count }, (_, column) => String(column));
}

/** A name without differences of letter case or spacing. */
export function looseName(name: string): string {
  return name.normalize().toLowerCase().replace(/\s+/g, ' ').trim();
}

function columnsBy(names: readonly string[]): Map<string, number[]> {
  const columns = new Map<string, number[]>();
  for (const [column, name] of names.entries())
    if (!columns.get(name)?.push(column)) columns.set(name, [column]);
  return columns;
}

/** Returns a function that finds the columns with a name: exactly, or else in another letter case or spacing. */
export function columnFinder(names: readonly string[]): (wanted: string) => number[] {
  const exact = columnsBy(names);
  let loose: Map<string, number[]> | undefined;
  return (wanted) => {
    if (!exact.has(wanted)) loose ??= columnsBy(names.map(looseName));
    return exact.get(wanted) ?? loose?.get(looseName(wanted)) ?? [];
  };
}

function matchByPosition(layout: TableLayout, { name, names }: TableInfo): number[] {
  const wanted = storedColumns(layout);
  if (names.length === layout.names.length) return wanted;
  const needsOnlyFeatures = wanted.length === layout.features.length;
  if (needsOnlyFeatures && names.length === wanted.length) return [...wanted.keys()];
  return refuseData(
    `${name} has ${counted(names.length, 'column')} and no names to match them by, so it needs the ${grouped(layout.names.length)} of the training data${needsOnlyFeatures ? `, or just its ${counted(wanted.length, 'feature')}` : ''}.`,
  );
}

/** For each of the layout's stored columns, the column of `source` that holds it. */
export function matchColumns(layout: TableLayout, source: TableInfo, warn: Warn): number[] {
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
  const wanted = storedColumns(layout).map((column) => layout.names[column]);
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
