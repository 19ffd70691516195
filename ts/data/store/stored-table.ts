// Gives a stored table's columns the roles that a run asks for.
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { isLongInteger } from '../rows/cells.js';
import { refuseData } from '../rows/errors.js';
import type { Column, Examples, GroupColumn, TableColumn } from '../rows/examples.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import {
  type ColumnRoles,
  labelColumnsOf,
  MOST_CATEGORIES,
  storedColumns,
  type TableRules,
} from '../rows/table.js';
import type { StoredTable } from './manifest.js';

type StoredColumn = StoredTable['columns'][number];

/** A table as it was prepared. */
export interface PreparedTable extends Omit<Examples, 'features'> {
  readonly stored: StoredTable;
  readonly matrix: RowMatrix;
}

/** Whether reading the column as labels or categories might have kept something that reading it as numbers lost. */
function mayHaveLost({ words, facts: { range, stats } }: StoredColumn, role: 'target' | 'category'): boolean {
  const largest = Math.max(-(range?.low ?? 0), range?.high ?? 0);
  return largest > Number.MAX_SAFE_INTEGER || (role === 'category' && words.length > 0 && !stats?.words);
}

/** Whether the column still has its cells' text: as words, or as numbers that have one usual spelling. */
function keepsNames(column: StoredColumn, isArray: boolean): boolean {
  const { words, hasMissing, overflows, isRespelt, facts } = column;
  if (hasMissing || overflows || isRespelt || mayHaveLost(column, 'target')) return false;
  return words.length > 0 ? facts.stats?.numbers === 0 : isArray || facts.range?.isWhole === true;
}

/** @param wanted For each of the layout's columns in use, its index among the store's names. */
export function tableWithRoles(
  { stored: table, matrix, targets, groups, ...rest }: PreparedTable,
  { layout, categorical }: ColumnRoles,
  wanted: readonly number[],
  { keepsEveryWord, warn }: Pick<TableRules, 'keepsEveryWord'> & { readonly warn: Warn },
): Examples {
  const { name, rowCount } = rest;
  const prepared = storedColumns(table.layout);
  const [firstTarget, groupAt] = [
    table.layout.features.length,
    table.layout.features.length + table.layout.targets.length,
  ];
  const places = new Map(prepared.slice(0, groupAt).map((column, at) => [column, at]));
  const [own, texts] = [storedColumns(layout), new Set(categorical)];
  const chosen = wanted.map((column, index) => {
    const role =
      index < layout.features.length
        ? 'feature'
        : index < layout.features.length + layout.targets.length
          ? 'target'
          : 'group';
    const refuse = (problem: string, cure: string): never =>
      refuseData(
        `The column ${show(table.layout.names[column])} of ${name} ${problem}. Prepare the store again, ${cure}.`,
      );
    if (role === 'group' && column === table.layout.group) return groupAt;
    const at =
      places.get(column) ??
      refuse(
        column === table.layout.group
          ? 'was prepared only to name the nodes'
          : 'was left out when it was prepared',
        'with that column in use',
      );
    const found = table.columns[at];
    const isNewTarget = role === 'target' && at < firstTarget;
    if (isNewTarget && (found.overflows || (!found.isText && mayHaveLost(found, role))))
      refuse('was prepared as a feature, and may have lost labels', 'with that --target');
    if (texts.has(own[index]) && !found.isText && mayHaveLost(found, 'category'))
      refuse('was prepared as numbers, and may have lost categories', 'with that column in --categorical');
    const isNumbersNow = role === 'feature' && at >= firstTarget && !texts.has(own[index]) && !keepsEveryWord;
    if (
      isNumbersNow &&
      !found.isText &&
      (found.words.length >= MOST_CATEGORIES || found.words.some(isLongInteger))
    )
      refuse('was prepared as the target, and has kept what a feature would not', 'with that --target');
    if (role !== 'group') return at;
    if (!keepsNames(found, table.isArray))
      refuse(
        'was not prepared to name the nodes, and has gaps or may have lost names',
        'with that --partition',
      );
    if (found.words.length === 0 && !table.isArray)
      warn(
        'DATA',
        `The column ${show(found.name)} of ${name} was stored as numbers, so cells such as 7 and 07 would be one node. To keep its text, prepare the store with that --partition.`,
      );
    return at;
  });
  const stored: TableColumn[] = chosen.map((at, index) => ({
    ...table.columns[at],
    name: layout.names[own[index]],
  }));

  // Labels that have a file of their own cost no pass over the rows.
  const labelled = chosen.slice(layout.features.length);
  const others = labelled.filter((at) => at < firstTarget);
  const read = labelColumnsOf(
    matrix,
    rowCount,
    others.map((at) => table.columns[at]),
  );
  const labels = labelled.map(
    (at, index): Column => ({
      ...(at === groupAt ? (groups as Column) : (targets[at - firstTarget] ?? read[others.indexOf(at)])),
      name: stored[layout.features.length + index].name,
    }),
  );
  const named = (column: Column): GroupColumn =>
    labelled.at(-1) === groupAt ? column : { name: column.name, cells: Array.from(column.cells, String) };
  const { isArray, fileCount, unusualMissing } = table;
  const columns = stored.slice(0, layout.features.length);
  return {
    ...rest,
    features: { kind: 'table', matrix, columns, stored, layout, isArray, fileCount, unusualMissing },
    targets: labels.slice(0, layout.targets.length),
    groups: layout.group === undefined ? groups : named(labels[layout.targets.length]),
  };
}
