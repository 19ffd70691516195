// Whether each column of the training table holds numbers, holds categories, or is of no use.
import type { Warn } from '../support/warnings.js';
import { counted, grouped, show } from '../support/wording.js';
import { codeOf, isWord } from './cells.js';
import type { Examples, Label, TableColumn, TableFeatures } from './examples.js';
import { sortedLabels } from './labels.js';
import type { FeatureColumn } from './preprocessing.js';
import { refuseData, refuseSize } from './problems.js';
import { MOST_CATEGORIES } from './table.js';

/** With no more values than this, a column is an id only if none of them comes twice. */
const FEW_VALUES = 20;
const FEWEST_IDS = 8;

const MONTH = '(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?';
const DATE = new RegExp(
  `^(\\w{3,9},? )?(\\d{4}[-/.]\\d\\d?([-/.]\\d\\d?)?|\\d\\d?([-/.]) ?\\d\\d?\\4 ?\\d{2,4}|\\d\\d?:\\d\\d(:\\d\\d)?|(\\d\\d?\\.?[- ])?${MONTH}[- ](\\d\\d?(st|nd|rd|th)?,? )?\\d{2,4})($|[ T,.Z+])`,
  'i',
);

export interface ChosenColumn {
  /** Its index among the table's features. */
  readonly feature: number;
  readonly kind: FeatureColumn['kind'];
}

interface Census {
  readonly numbers: number;
  readonly words: number;
  readonly distinctNumbers: number;
  readonly distinctWords: number;
  readonly firstWordRow: number;
}

function takeCensus({ grid }: TableFeatures, { slot, words: all }: TableColumn, rowCount: number): Census {
  const [distinctNumbers, distinctWords] = [new Set<number>(), new Set<number>()];
  let [numbers, words, firstWordRow] = [0, 0, -1];
  for (let row = 0; row < rowCount; row++) {
    const cell = grid.at(row, slot);
    if (isWord(cell)) {
      if (words++ === 0) firstWordRow = row;
      distinctWords.add(cell);
    } else if (!Number.isNaN(cell)) {
      numbers++;
      if (all.length > 0 && distinctNumbers.size < MOST_CATEGORIES) distinctNumbers.add(cell);
    }
  }
  return {
    numbers,
    words,
    distinctNumbers: distinctNumbers.size,
    distinctWords: distinctWords.size,
    firstWordRow,
  };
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

function uselessness(
  column: TableColumn,
  { numbers, words, distinctNumbers, distinctWords }: Census,
): string | undefined {
  if (words <= numbers && (distinctWords <= FEW_VALUES || 10 * words < numbers)) return undefined;
  const some = column.words.slice(0, 100);
  if (5 * some.filter((word) => DATE.test(word)).length >= 4 * some.length) return 'dates or times';
  const [present, distinct] = [numbers + words, distinctNumbers + distinctWords];
  if (distinctWords <= FEW_VALUES && distinctNumbers > distinctWords) return undefined;
  const isId = distinct > FEW_VALUES ? 2 * distinct > present : distinct === present && present >= FEWEST_IDS;
  return isId || column.overflows ? 'ids or free text' : undefined;
}

function countsUp({ grid }: TableFeatures, { slot }: TableColumn, rowCount: number): boolean {
  for (let row = 1; row < rowCount; row++)
    if (grid.at(row, slot) !== grid.at(row - 1, slot) + 1) return false;
  return rowCount >= FEWEST_IDS;
}

/** Spreadsheets count days from 1900; these are the years 1954 to 2064. */
function isDaySerial(cell: number): boolean {
  return cell > 20_000 && cell < 60_000;
}

/** `categorical` holds the table's columns that were declared so; `isListed` says the features were named. */
export function chooseColumns(
  examples: Examples,
  table: TableFeatures,
  categorical: readonly number[],
  isListed: boolean,
  warn: Warn,
): ChosenColumn[] {
  const kindOf = (column: TableColumn, feature: number): ChosenColumn['kind'] | undefined => {
    const name = `The column ${show(column.name)} of ${examples.name}`;
    const isDeclared = categorical.includes(table.layout.features[feature]);
    if (column.overflows && (isDeclared || isListed))
      refuseSize(
        `${name} has more than ${grouped(MOST_CATEGORIES)} categories, which is the limit. Leave it out.`,
      );
    if (isDeclared) return 'category';
    const census =
      column.words.length > 0 || column.hasGaps ? takeCensus(table, column, examples.rowCount) : undefined;
    if (census?.numbers === 0 && census.words === 0) {
      warn('DATA', `${name} is empty, so it is left out.`);
      return undefined;
    }
    if (!census?.words) {
      if (
        !isListed &&
        /^(.*[_ ])?(id|index)$/i.test(column.name) &&
        countsUp(table, column, examples.rowCount)
      )
        warn('DATA', `${name} only counts the rows, and is used as a feature. Leave it out with --ignore.`);
      else if (
        !isListed &&
        /(^|[_ ])(date|time|timestamp)$/i.test(column.name) &&
        isDaySerial(table.grid.at(0, column.slot))
      )
        warn(
          'DATA',
          `${name} seems to hold a spreadsheet's dates as numbers, and is used as a feature. Leave it out with --ignore.`,
        );
      return 'number';
    }
    const reason = uselessness(column, census);
    if (reason && !isListed) {
      // No cell is quoted: warnings go into reports, and these cells are often names.
      warn('DATA', `${name} looks like ${reason}, so it is left out. To keep it, name it in --categorical.`);
      return undefined;
    }
    if (!reason && (census.numbers >= census.words || census.distinctNumbers > census.distinctWords)) {
      const row = census.firstWordRow;
      const cure = 'Correct the cell, or name the column in --ignore or --categorical.';
      refuseStrayWord(examples, column, row, table.grid.at(row, column.slot), cure);
    }
    if (census.numbers > 0)
      warn(
        'DATA',
        `${name} has ${counted(census.numbers, 'number')} among its words, and is taken as categories.`,
      );
    return 'category';
  };
  const chosen = table.columns.flatMap((column, feature) => {
    const kind = kindOf(column, feature);
    return kind ? [{ feature, kind }] : [];
  });
  if (chosen.length === 0)
    refuseData(`${examples.name} has no column left to learn from. Name those to use in --features.`);
  return chosen;
}

/** The sorted values that a column has in `rows`. */
export function categoriesOf({ grid }: TableFeatures, column: TableColumn, rows: Int32Array): Label[] {
  const cells = new Set<number>();
  for (const row of rows) {
    if (cells.add(grid.at(row, column.slot)).size > MOST_CATEGORIES)
      refuseSize(
        `The column ${show(column.name)} has more than ${grouped(MOST_CATEGORIES)} categories, which is the limit. Leave it out.`,
      );
  }
  cells.delete(Number.NaN);
  return sortedLabels(Array.from(cells, (cell) => labelAt(column, cell)));
}
