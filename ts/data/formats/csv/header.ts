// Finds where a CSV table starts, and whether its first row is a header.
import type { Warn } from '../../../support/warnings.js';
import { listed, show } from '../../../support/wording.js';
import { isMissing, isNonFinite, isSheetError } from '../../rows/cells.js';
import { indexNames, looseName } from '../../rows/column-names.js';
import { refuseData } from '../../rows/errors.js';
import type { TableLayout } from '../../rows/examples.js';
import { looksNumeric } from '../../rows/numerals.js';
import { storedColumns } from '../../rows/table.js';
import type { CsvFile, CsvRow } from './csv.js';
import { filledWidth, mostCommon } from './delimiters.js';

export interface CsvHeader {
  /** The names in the header, or else each column's 0-based index. */
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  readonly firstDataLine: number;
}

/** Guesses whether `first` is a header, as text above numbers is. `sure` is false where the guess needs a warning. */
function judgeHeader(
  first: readonly string[],
  rest: readonly CsvRow[],
  { expected, missingValues = [] }: HeaderOptions,
): { isHeader: boolean; sure: boolean } {
  const numbers = first.filter(looksNumeric);
  const holdsNumbers = (column: number): boolean =>
    rest.some(({ cells }) => looksNumeric(cells[column] ?? ''));
  const others = rest.filter(
    ({ cells }) => cells.length !== first.length || cells.some((cell, at) => cell !== first[at]),
  );
  const recurs = (column: number): boolean => others.some(({ cells }) => cells[column] === first[column]);
  // These count as numbers only in a row that has other numbers, since "inf" may well name a column.
  const standsForNumber = (cell: string): boolean =>
    numbers.length > 0 && (isNonFinite(cell) || isSheetError(cell) || missingValues.includes(cell));
  const textColumns = [...first.keys()].filter(
    (column) => !isMissing(first[column]) && !looksNumeric(first[column]) && !standsForNumber(first[column]),
  );
  if (textColumns.some(holdsNumbers)) return { isHeader: true, sure: numbers.length === 0 };
  if (numbers.length === 0) {
    const isHeader =
      expected?.hasHeader !== false && 2 * textColumns.filter(recurs).length <= textColumns.length;
    return { isHeader, sure: isHeader && !textColumns.some(recurs) };
  }
  // pandas numbers the columns that have no names.
  if (numbers.length > 2 && numbers.every((cell, index) => cell === String(index)))
    return { isHeader: true, sure: false };
  return {
    isHeader: false,
    sure: expected !== undefined || textColumns.length === 0 || textColumns.some(recurs),
  };
}

/** The index in `sample` of the table's first row, below any title. */
function findStart(sample: readonly CsvRow[]): number {
  const usualWidth = mostCommon(sample.map(({ cells }) => filledWidth(cells)));
  const isTitle = ({ cells }: CsvRow, index: number): boolean => {
    const filled = cells.filter((cell) => cell !== '');
    const below = sample[index + 1]?.cells ?? [];
    if (below.length === 0 || looksNumeric(filled[0])) return false;
    const isAboveWords = !below.slice(1).some(looksNumeric);
    if (filled[0].startsWith('#')) return filledWidth(cells) !== usualWidth || below[0].startsWith('#');
    // A short row of names right above the numbers is a header with a fault, not a title.
    return filledWidth(cells) < usualWidth && (filled.length === 1 || isAboveWords);
  };
  return Math.max(
    sample.findIndex((row, index) => !isTitle(row, index)),
    0,
  );
}

function headerOf(path: string, first: CsvRow, rest: readonly CsvRow[], warn: Warn): CsvHeader {
  const [named, usual] = [filledWidth(first.cells), mostCommon(rest.map(({ cells }) => filledWidth(cells)))];
  const isNumbered = rest.every(({ cells }, row) => cells[0] === String(row + 1));
  // R gives the column of row names no cell in the header, and pandas reads it so.
  const isShort =
    rest.length > 1 &&
    rest.some(({ cells }) => filledWidth(cells) > named) &&
    (usual > named || isNumbered) &&
    rest.every(({ cells }) => cells.length === first.cells.length + 1);
  const width = isShort ? named : Math.max(named, Math.min(first.cells.length, usual));
  // NumPy writes its header as a comment.
  const names = first.cells
    .slice(0, width)
    .map((name, column) => (column === 0 ? name.replace(/^#\s+/, '') : name));
  if (isShort) names.unshift('');
  if (isShort && !isNumbered)
    warn(
      'DATA',
      `The header of ${path} is one name short, so the first column is taken to have none, and ${show(names[1])} to be the second. If another name is missing, add it; to predict the first column, pass --target 0.`,
    );
  return { names, hasHeader: true, firstDataLine: first.line + 1 };
}

export interface HeaderOptions {
  readonly header?: boolean;
  readonly missingValues?: readonly string[];
  /** The layout of an earlier table, whose columns this one should have. */
  readonly expected?: TableLayout;
  /** Whether a row of empty cells is a row of missing values, and not skipped. */
  readonly keepsEmptyRows?: boolean;
}

function withoutHeader(
  { path, sample }: CsvFile,
  start: number,
  { expected, keepsEmptyRows }: HeaderOptions,
  warn: Warn,
): CsvHeader {
  const rows = sample.slice(start).map(({ cells }) => cells);
  const written = mostCommon(rows.map((cells) => cells.length));
  const width =
    written === expected?.names.length ? written : Math.min(written, Math.max(...rows.map(filledWidth)));
  // When predicting, what looks like a title may be a row with many missing values, which needs its prediction too.
  const isAllData = keepsEmptyRows && sample.slice(0, start).every(({ cells }) => cells.length === written);
  const title = isAllData ? undefined : sample.slice(0, start).find(({ cells }) => !cells[0].startsWith('#'));
  if (title)
    warn(
      'DATA',
      `Line ${title.line} of ${path} is taken as a title, and the rows start at line ${sample[start].line}.`,
    );
  return {
    names: indexNames(width),
    hasHeader: false,
    firstDataLine: isAllData && width > 1 ? 0 : sample[start].line,
  };
}

/** Finds where the table starts, below any title, and what its columns are called. */
export function findHeader(file: CsvFile, options: HeaderOptions, warn: Warn): CsvHeader {
  const { path, sample } = file;
  const { header, expected } = options;
  if (sample.length === 0) refuseData(`${path} is empty.`);
  const wanted = new Set(
    expected?.hasHeader ? storedColumns(expected).map((column) => looseName(expected.names[column])) : [],
  );
  const holdsNames = ({ cells }: CsvRow): boolean =>
    2 * cells.filter((cell) => wanted.has(looseName(cell))).length > wanted.size;
  const guess = findStart(sample);
  const named = header === false ? -1 : sample.slice(0, guess + 2).findIndex(holdsNames);
  const start = named >= 0 ? named : guess;
  const [first, ...rest] = sample.slice(start);
  const given = header ?? (named >= 0 || undefined);
  const verdict =
    given === undefined ? judgeHeader(first.cells, rest, options) : { isHeader: given, sure: true };
  if (!verdict.sure) {
    const [taken, cure] = verdict.isHeader ? ['the header', '--no-header'] : ['data', '--header'];
    warn(
      'DATA',
      `Line ${first.line} of ${path} (${listed(first.cells.map(show), 'and', 4)}) is taken as ${taken}. If it is not, pass ${cure}.`,
    );
  }
  return verdict.isHeader ? headerOf(path, first, rest, warn) : withoutHeader(file, start, options, warn);
}
