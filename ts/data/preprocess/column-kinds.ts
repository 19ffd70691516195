// Decides whether each column of the training table holds numbers, holds categories, or is left out.

import type { Warn } from '../../support/warnings.js';
import { counted, grouped, show } from '../../support/wording.js';
import { codeOf, isWord } from '../rows/cells.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import type { Examples, Label, TableColumn, TableFeatures } from '../rows/examples.js';
import { sortedLabels } from '../rows/labels.js';
import { MOST_CATEGORIES } from '../rows/table.js';
import { ask, askEach, type Table, tableOf } from '../scan/column-facts.js';
import { type ColumnStats, FEWEST_IDS } from '../scan/column-scans.js';
import { type PassHooks, passOver } from '../scan/row-passes.js';
import { MOST_COLUMN_WARNINGS } from './column-roles.js';
import type { FeatureColumn } from './preprocessing.js';

/** With no more values than this, a column is an id only if none of them comes twice. */
const FEW_VALUES = 20;

const MONTH = '(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?';
const DATE = new RegExp(
  `^(\\w{3,9},? )?(\\d{4}[-/.]\\d\\d?([-/.]\\d\\d?)?|\\d\\d?([-/.]) ?\\d\\d?\\4 ?\\d{2,4}|\\d\\d?:\\d\\d(:\\d\\d)?|(\\d\\d?\\.?[- ])?${MONTH}[- ](\\d\\d?(st|nd|rd|th)?,? )?\\d{2,4})($|[ T,.Z+])`,
  'i',
);

interface ChosenColumn {
  /** Its index among the table's features. */
  readonly feature: number;
  readonly kind: FeatureColumn['kind'];
}

export function refuseManyCategories(column: string): never {
  return refuseSize(
    `${column} has more than ${grouped(MOST_CATEGORIES)} categories, which is the limit. Leave it out.`,
  );
}

function columnText(examples: Examples, { name }: TableColumn): string {
  return `The column ${show(name)} of ${examples.name}`;
}

export function labelAt({ words }: TableColumn, cell: number): Label {
  return isWord(cell) ? words[codeOf(cell)] : cell;
}

export function refuseStrayWord(
  examples: Examples,
  column: TableColumn,
  row: number,
  cell: number,
  cure: string,
): never {
  const word = String(labelAt(column, cell));
  const problem = /^[+-]?(inf|\d[\d.]*e\+?\d+$)/i.test(word)
    ? "is beyond float32's range"
    : 'is not a number';
  return refuseData(
    `${examples.placeOf(row)}, column ${show(column.name)}: ${show(word)} ${problem}, and the column holds numbers. ${cure}`,
  );
}

/** What the column seems to hold, if that makes it useless as a feature. */
function reasonToDrop(
  column: TableColumn,
  { numbers, words, distinctNumbers, distinctWords }: ColumnStats,
): string | undefined {
  if (words <= numbers && (distinctWords <= FEW_VALUES || 10 * words < numbers)) return undefined;
  const some = column.words.slice(0, 100);
  if (5 * some.filter((word) => DATE.test(word)).length >= 4 * some.length) return 'dates or times';
  const [present, distinct] = [numbers + words, distinctNumbers + distinctWords];
  if (distinctWords <= FEW_VALUES && distinctNumbers > distinctWords) return undefined;
  const isId = distinct > FEW_VALUES ? 2 * distinct > present : distinct === present && present >= FEWEST_IDS;
  return isId || column.overflows ? 'ids or free text' : undefined;
}

/** Spreadsheets count days from 1900; these are the years 1954 to 2064. */
function isDaySerial(cell: number): boolean {
  return cell > 20_000 && cell < 60_000;
}

interface ColumnRules {
  /** The table's columns that the user declared to be categories. */
  readonly categorical: ReadonlySet<number>;
  /** Whether the user listed the features. */
  readonly isListed: boolean;
  readonly edition: number;
}

/** The column's kind, or undefined if it is left out. The caller drops a `counter` or uses it as a number. */
function kindOf(
  examples: Examples,
  table: TableFeatures,
  feature: number,
  { categorical, isListed, edition }: ColumnRules,
  warn: Warn,
): ChosenColumn['kind'] | 'counter' | undefined {
  const rows = tableOf(examples);
  const column = table.columns[feature];
  const name = (): string => columnText(examples, column);
  const isDeclared = categorical.has(table.layout.features[feature]) || column.declared === 'category';
  if (column.overflows && (isDeclared || isListed)) refuseManyCategories(name());
  if (isDeclared) return 'category';
  if (column.declared === 'time' && !isListed && edition >= 2) {
    warn('DATA', `${name()} holds dates or times, so it is left out. To keep it, name it in --features.`);
    return undefined;
  }
  const stats = column.words.length > 0 || column.hasMissing ? ask('stats', rows, column) : undefined;
  if (stats?.numbers === 0 && stats.words === 0) {
    warn('DATA', `${name()} is empty, so it is left out.`);
    return undefined;
  }
  if (!stats?.words) {
    // Years and ages can rise by 1 from row to row too, and are real features.
    if (isListed || /^(year|age)$/i.test(column.name)) return 'number';
    if (ask('isCounter', rows, column) || ask('isId', rows, column)) return 'counter';
    if (/(^|[_ ])(date|time|timestamp)$/i.test(column.name) && isDaySerial(table.matrix.at(0, column.offset)))
      warn(
        'DATA',
        `${name()} seems to hold a spreadsheet's dates as numbers, and is used as a feature. Leave it out with --ignore.`,
      );
    return 'number';
  }
  const reason = reasonToDrop(column, stats);
  if (reason && !isListed) {
    // No cell is quoted: warnings go into reports, and these cells are often names.
    warn('DATA', `${name()} looks like ${reason}, so it is left out. To keep it, name it in --categorical.`);
    return undefined;
  }
  if (!reason && (stats.numbers >= stats.words || stats.distinctNumbers > stats.distinctWords)) {
    const row = stats.firstWordRow;
    const cure =
      'Correct the cell, or name it in --missing-values, or the column in --ignore or --categorical.';
    refuseStrayWord(examples, column, row, table.matrix.at(row, column.offset), cure);
  }
  if (stats.hasLongNumbers && edition >= 2)
    refuseData(
      `${name()} has words, and numbers too long to tell apart. Name it in --categorical, which keeps their digits.`,
    );
  if (stats.numbers > 0)
    warn(
      'DATA',
      `${name()} has ${counted(stats.numbers, 'number')} among its words, and is taken as categories.`,
    );
  return 'category';
}

/** For rows with a shape, every column is a number in its place, however little it varies. */
export function everyColumn(examples: Examples, table: TableFeatures): ChosenColumn[] {
  return table.columns.map((column, feature) => {
    const row = column.words.length > 0 ? ask('stats', tableOf(examples), column).firstWordRow : -1;
    const cure =
      'Rows with a shape hold only numbers: correct the cell, or name the column in --ignore or --target.';
    if (row >= 0) refuseStrayWord(examples, column, row, table.matrix.at(row, column.offset), cure);
    return { feature, kind: 'number' };
  });
}

export function chooseColumns(
  examples: Examples,
  table: TableFeatures,
  rules: ColumnRules,
  warn: Warn,
): ChosenColumn[] {
  let warningCount = 0;
  const warnOfFew: Warn = (code, message) => ++warningCount <= MOST_COLUMN_WARNINGS && warn(code, message);
  const kinds = table.columns.map((_, feature) => kindOf(examples, table, feature, rules, warnOfFew));
  const hasOthers = kinds.some((kind) => kind && kind !== 'counter');
  const dropsCounters = hasOthers && rules.edition >= 2;
  const chosen = kinds.flatMap((kind, feature): ChosenColumn[] => {
    if (kind !== 'counter') return kind ? [{ feature, kind }] : [];
    const fate = dropsCounters
      ? 'so it is left out. To keep it, name it in --features'
      : 'and is used as a feature. Leave it out with --ignore';
    if (hasOthers)
      warnOfFew('DATA', `${columnText(examples, table.columns[feature])} only counts the rows, ${fate}.`);
    return dropsCounters ? [] : [{ feature, kind: 'number' }];
  });
  if (warningCount > MOST_COLUMN_WARNINGS)
    warn(
      'DATA',
      `${counted(warningCount - MOST_COLUMN_WARNINGS, 'more column')} of ${examples.name} had such warnings.`,
    );
  if (chosen.length === 0)
    refuseData(`${examples.name} has no column left to learn from. Name those to use in --features.`);
  return chosen;
}

/** For each column, the sorted values that it has in `rows`. */
export async function categoriesOf(
  table: Table,
  columns: readonly TableColumn[],
  rows: Int32Array,
  hooks?: PassHooks,
): Promise<Label[][]> {
  const { matrix } = table;
  if (columns.length === 0) return [];
  // On disk, a column is read only until each of its values has been met.
  const most = matrix.isOnDisk ? askEach('counts', table, columns).map((all) => all?.cells.length) : [];
  const add = (some: Int32Array, sets: Set<number>[]): void => {
    const isOpen = (index: number): boolean => sets[index].size !== most[index];
    let open = [...columns.keys()].filter(isOpen);
    for (let r = 0; r < some.length && open.length > 0; r++) {
      const [block, start] = [matrix.blockOf(some[r]), matrix.startOf(some[r])];
      for (const index of open) {
        const cell = block[start + columns[index].offset];
        if (Number.isNaN(cell) || sets[index].has(cell)) continue;
        if (sets[index].add(cell).size > MOST_CATEGORIES)
          refuseManyCategories(`The column ${show(columns[index].name)}`);
        if (!isOpen(index)) open = open.filter(isOpen);
      }
    }
  };
  const topic = `categories at ${columns.map(({ offset }) => offset)}`;
  const state = columns.map(() => new Set<number>());
  const found = await passOver({ topic, isOnDisk: matrix.isOnDisk, rows, state, add }, hooks);
  return columns.map((column, index) =>
    sortedLabels(Array.from(found[index], (cell) => labelAt(column, cell))),
  );
}
