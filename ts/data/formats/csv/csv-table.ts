// A CSV file as a table.
import type { Warn } from '../../../support/warnings.js';
import { counted, show } from '../../../support/wording.js';
import { refuseData } from '../../rows/errors.js';
import type { TableBuilder, TableSource } from '../../rows/table.js';
import type { Input } from '../input.js';
import type { TakenLines } from '../text.js';
import { CsvFile, type CsvOptions } from './csv.js';
import { filledWidth } from './delimiters.js';
import { type CsvHeader, findHeader, type HeaderOptions } from './header.js';
import { NumberLines } from './number-lines.js';

function cureOfLongRow({ delimiter, isSpaced }: CsvFile): string {
  const quoting = `A cell that holds ${isSpaced ? 'a blank' : show(delimiter)} must be in quotes.`;
  return delimiter === '\t' && !isSpaced
    ? `${quoting} If tabs only line the columns up, pass --delimiter ' '.`
    : quoting;
}

/** Adds the file's rows to `table`, and returns the cells of the last. */
async function readRows(
  file: CsvFile,
  { names, hasHeader, firstDataLine }: CsvHeader,
  keepsEmptyRows: boolean,
  table: TableBuilder,
  columns: readonly number[],
): Promise<string[]> {
  const width = names.length;
  const numberLines = NumberLines.for(table, file.delimiter, width, columns);
  const add = (cells: readonly string[], line: number): void => {
    table.addRow(line);
    for (let offset = 0; offset < columns.length; offset++)
      table.putText(offset, cells[columns[offset]] ?? '');
  };
  const isHeaderAgain = (cells: readonly string[]): boolean =>
    hasHeader &&
    cells[width - 1] === names[width - 1] &&
    names.every((name, column) => cells[column] === name && Number.isNaN(Number(name || 'x')));
  /** In a table of one column, a blank line between rows is a missing value. */
  let blankLines: number[] = [];
  let lastCells: string[] = [];
  /** Lines that end with the last row, if that took the fast path. */
  let lastPlain: Buffer | undefined;

  await file.forEachRow({
    plainLines:
      numberLines &&
      ((text: Buffer, line: number, isDecoded: boolean): TakenLines => {
        if (line < firstDataLine || blankLines.length > 0) return { lines: 0, bytes: 0 };
        // The first decimal point must go through `numerals`, which checks that the file has one decimal mark.
        const taken = numberLines.take(text, line, file.numerals.trustsPoints, isDecoded);
        if (taken.lines > 0) lastPlain = text.subarray(0, taken.bytes - 1);
        return taken;
      }),
    row(cells: string[], line: number): void {
      if (line < firstDataLine || isHeaderAgain(cells)) return;
      const filled = filledWidth(cells);
      if (filled === 0) {
        if (keepsEmptyRows && cells.length > 1) add(cells, line);
        else if (keepsEmptyRows && width === 1) blankLines.push(line);
        return;
      }
      if (cells.length < width || filled > width) {
        if (cells[0].startsWith('#') && filled === 1) return;
        const cure = filled > width ? cureOfLongRow(file) : 'Complete the row, or remove it.';
        refuseData(
          `${file.path}, line ${line} has ${counted(Math.max(filled, Math.min(cells.length, width)), 'cell')}, but the table has ${counted(width, 'column')}. ${cure}`,
        );
      }
      if (blankLines.length > 0) {
        for (const blank of blankLines) add([], blank);
        blankLines = [];
      }
      add(cells, line);
      lastCells = cells;
      lastPlain = undefined;
    },
  });
  const lastLine = lastPlain?.toString('utf8', lastPlain.lastIndexOf('\n') + 1);
  return lastLine?.split(file.delimiter).map((cell) => cell.trim()) ?? lastCells;
}

export async function csvTable(
  input: Input,
  options: CsvOptions & HeaderOptions,
  warn: Warn,
): Promise<TableSource> {
  const file = await CsvFile.open(input, options);
  const header = findHeader(file, options, warn);
  return {
    name: file.path,
    names: header.names,
    hasHeader: header.hasHeader,
    unit: 'line',
    numerals: file.numerals,
    progress: input.progress,
    async read(table: TableBuilder, columns: readonly number[]): Promise<void> {
      const lastCells = await readRows(file, header, options.keepsEmptyRows ?? false, table, columns);
      const total = lastCells.find((cell) => /^(grand )?totals?:?$/i.test(cell));
      if (total && !file.sample.slice(0, -1).some(({ cells }) => cells.includes(total)))
        warn(
          'DATA',
          `The last row of ${file.path} says ${show(total)}, and is read as data. If it holds sums, remove it.`,
        );
      if (file.numerals.doubtful) {
        warn(
          'DATA',
          `${file.path} has numbers such as ${show(file.numerals.doubtful)}, which are read as decimals. If the mark groups thousands, save them with no grouping.`,
        );
      }
    },
  };
}
