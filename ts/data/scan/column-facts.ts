// Answers questions about a table's columns. In memory, each is a pass over the columns that it asks about. For
// rows on disk, one pass answers them all, and a store keeps the answers.
import { finishNow } from '../../support/slices.js';
import type { Examples, TableColumn, TableFeatures } from '../rows/examples.js';
import type { RowMatrix } from '../rows/row-matrix.js';
import { MOST_CATEGORIES } from '../rows/table.js';
import {
  type CellCounts,
  type CellRange,
  type ColumnStats,
  CounterScan,
  CountScan,
  IdScan,
  RangeScan,
  type Scan,
  StatsScan,
} from './column-scans.js';

/** Past this many distinct cells, a column's are not counted. */
export const MOST_COUNTED = 1_000_000;

/** A store's manifest holds these, as docs/reference/formats.md describes. */
export interface ColumnFacts {
  range?: CellRange;
  stats?: ColumnStats;
  counts?: CellCounts | null;
  isCounter?: boolean;
  isId?: boolean;
}
type Question = keyof ColumnFacts;

/** What is known of a matrix on disk: of each column by its offset, and the range of all cells. */
export interface MatrixFacts {
  readonly columns: ColumnFacts[];
  range?: CellRange;
}

/** The rows that are asked about. */
export interface Table extends Pick<TableFeatures, 'matrix' | 'columns'> {
  readonly rowCount: number;
  readonly fileCount?: number;
}

const SCANS: { [Each in Question]-?: (column: TableColumn, table: Table) => Scan<ColumnFacts[Each]> } = {
  range: ({ words }) => new RangeScan(words.length > 0),
  stats: ({ words }) => new StatsScan(words.length),
  counts: () => new CountScan(MOST_COUNTED),
  isCounter: (_, { rowCount, fileCount = 1 }) => new CounterScan(rowCount, fileCount),
  isId: ({ name }, { rowCount }) => new IdScan(name, rowCount),
};

export function tableOf({ features, rowCount }: Examples): Table {
  return { ...(features as TableFeatures), rowCount };
}

function factsOf(matrix: RowMatrix): MatrixFacts {
  return (matrix as { facts?: MatrixFacts }).facts ?? { columns: [] };
}

/** Adds the answers that `facts` lacks. */
function* answer(
  table: Table,
  facts: MatrixFacts,
  asked: readonly (readonly [TableColumn, Question])[],
): Generator<undefined> {
  const { matrix, rowCount } = table;
  const open = asked.flatMap(([column, question]) => {
    const { offset } = column;
    facts.columns[offset] ??= {};
    return question in facts.columns[offset]
      ? []
      : { offset, question, scan: SCANS[question](column, table) };
  });
  let active = open;
  for (const { cells } of open.length > 0 ? matrix.stretches(rowCount) : []) {
    active = active.filter(({ scan, offset }) => !scan.add(cells, offset, matrix.width));
    if (active.length === 0) break;
    yield;
  }
  for (const { offset, question, scan } of open)
    Object.assign(facts.columns[offset], { [question]: scan.result() });
}

function usualQuestions(column: TableColumn): [TableColumn, Question][] {
  const { words, hasMissing, isText, overflows } = column;
  const questions: (Question | false)[] = [
    'range',
    'isCounter',
    'isId',
    (words.length > 0 || hasMissing) && 'stats',
    (words.length > 0 || isText === true) && !overflows && 'counts',
  ];
  return questions.flatMap((question) => (question ? [[column, question] as [TableColumn, Question]] : []));
}

/** Answers all that a run usually asks of a table on disk. */
export function survey(table: Table): Generator<undefined> {
  return answer(table, factsOf(table.matrix), table.columns.flatMap(usualQuestions));
}

export function askEach<Asked extends Question>(
  question: Asked,
  table: Table,
  columns: readonly TableColumn[],
): Exclude<ColumnFacts[Asked], undefined>[] {
  const facts = factsOf(table.matrix);
  if (table.matrix.isOnDisk && facts.columns.length === 0 && columns.length > 0) finishNow(survey(table));
  finishNow(
    answer(
      table,
      facts,
      columns.map((column) => [column, question] as const),
    ),
  );
  return columns.map(
    ({ offset }) => facts.columns[offset][question] as Exclude<ColumnFacts[Asked], undefined>,
  );
}

export function ask<Asked extends Question>(
  question: Asked,
  table: Table,
  column: TableColumn,
): Exclude<ColumnFacts[Asked], undefined> {
  return askEach(question, table, [column])[0];
}

/** Finds the range of all cells of an array on disk. */
export function* surveyRange(
  matrix: RowMatrix,
  rowCount: number,
  facts: MatrixFacts = factsOf(matrix),
): Generator<undefined> {
  if (facts.range) return;
  const scan = new RangeScan(false);
  for (const { cells } of matrix.stretches(rowCount)) {
    scan.add(cells, 0, 1);
    yield;
  }
  facts.range = scan.result();
}

export function joinRanges(ranges: readonly CellRange[]): CellRange {
  return ranges.reduce((a, b) => ({
    low: Math.min(a.low, b.low),
    high: Math.max(a.high, b.high),
    isWhole: a.isWhole && b.isWhole,
    hasGaps: a.hasGaps || b.hasGaps,
  }));
}

/** The range of all the features of rows that are not sparse. */
export function rangeOf(examples: Examples): CellRange {
  const { features, rowCount } = examples;
  if (features.kind === 'table') return joinRanges(askEach('range', tableOf(examples), features.columns));
  const facts = factsOf(features.matrix as RowMatrix);
  finishNow(surveyRange(features.matrix as RowMatrix, rowCount, facts));
  return facts.range as CellRange;
}

/** The facts that are worth storing. Counts serve only columns that can be categories. */
export function storedFacts({ counts, ...rest }: ColumnFacts, { isText }: TableColumn): ColumnFacts {
  const isCategories = counts && counts.cells.length <= MOST_CATEGORIES && (isText || rest.stats?.words);
  return isCategories ? { ...rest, counts } : rest;
}
