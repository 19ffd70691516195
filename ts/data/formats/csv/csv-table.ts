// A CSV file as a table, with a fast path for lines of plain numbers.
import type { Warn } from '../../../support/warnings.js';
import { counted, show } from '../../../support/wording.js';
import { scanDecimal } from '../../store/decimals.js';
import { refuseData } from '../../store/errors.js';
import type { TableBuilder, TableSource } from '../../store/table.js';
import type { Input } from '../input.js';
import { CsvFile, type CsvOptions } from './csv.js';
import { filledWidth } from './delimiters.js';
import { type CsvHeader, findHeader, type HeaderOptions } from './header.js';

const NEWLINE = 10;

/**
 * The fast path. It takes lines from the start of `text` for as long as their stored columns hold only plain
 * decimals, and returns the index at which it stopped. It makes no strings, which are most of the parser's
 * cost.
 *
 * @param offsets Each column's offset in a stored row, or -1 if the column is not stored.
 */
function takeNumbers(
  table: TableBuilder,
  offsets: Int32Array,
  limits: Float64Array,
  file: CsvFile,
  text: string,
  firstLine: number,
): number {
  const delimiter = file.delimiter.charCodeAt(0);
  const last = offsets.length - 1;
  const row = new Float64Array(offsets.length);
  const wanted = limits.length;
  let lineStart = 0;
  for (let line = firstLine; lineStart < text.length; line++) {
    let at = lineStart;
    for (let column = 0; column <= last; column++) {
      const offset = offsets[column];
      if (offset >= 0) {
        at = scanDecimal(text, at, row, offset);
        if (!(Math.abs(row[offset]) <= limits[offset])) return lineStart;
      } else
        while (at < text.length && text.charCodeAt(at) !== delimiter && text.charCodeAt(at) !== NEWLINE) at++;
      if ((at < text.length ? text.charCodeAt(at) : NEWLINE) !== (column < last ? delimiter : NEWLINE))
        return lineStart;
      at++;
    }
    table.addRow(line);
    const { block, start } = table;
    for (let offset = 0; offset < wanted; offset++) block[start + offset] = row[offset];
    lineStart = at;
  }
  return lineStart;
}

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
  const offsets = new Int32Array(width).fill(-1);
  for (const [offset, column] of columns.entries()) offsets[column] = offset;
  const limits = table.plainLimits();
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

  await file.forEachRow({
    plainLines(text: string, line: number): number {
      const isSettled =
        line >= firstDataLine &&
        blankLines.length === 0 &&
        table.takesPlainNumbers &&
        !/[\d.e+-]/i.test(file.delimiter);
      // The first decimal point must go through `numerals`, which checks that the file has one decimal mark.
      if (!isSettled || !(file.numerals.trustsPoints || !text.includes('.'))) return 0;
      const taken = takeNumbers(table, offsets, limits, file, text, line);
      if (taken > 0) {
        const lastLine = text.slice(text.lastIndexOf('\n', taken - 2) + 1, taken - 1);
        lastCells = lastLine.split(file.delimiter).map((cell) => cell.trim());
      }
      return taken;
    },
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
    },
  });
  return lastCells;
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
