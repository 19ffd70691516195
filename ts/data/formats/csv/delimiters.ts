// Detects what separates the cells of a text file.
import { isMissing } from '../../rows/cells.js';
import { MOST_COLUMNS, requireFewColumns } from '../../rows/limits.js';
import { looksNumeric } from '../../rows/numerals.js';

/** On a tie the earlier one wins. The comma is last, since "1,5;2,5" splits evenly at commas too. */
const DELIMITERS = ['\t', ';', '|', ','];
/** The delimiter that stands for any run of spaces and tabs. */
export const BLANKS = ' ';
const DELIMITER_ROWS = 50;
export const SAMPLE_ROWS = 200;
const [TAB, NEWLINE, SPACE, QUOTE] = [9, 10, 32, 34];

/** The first rows of a text, as the parser cuts them at a delimiter. */
type Preview = (delimiter: string) => string[][];

export function mostCommon(values: readonly number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** A row's width without the empty cells that a spreadsheet or a trailing delimiter adds. */
export function filledWidth(cells: readonly string[]): number {
  let width = cells.length;
  while (width > 0 && cells[width - 1] === '') width--;
  return width;
}

/** The delimiter that gives the most rows of one width above 1. */
function bestDelimiter(text: string, preview: Preview): string | undefined {
  let best: { delimiter?: string; rows: number } = { rows: 0 };
  for (const delimiter of DELIMITERS.filter((each) => text.includes(each))) {
    const filled = preview(delimiter).filter((cells) => cells.some((cell) => cell.trim() !== ''));
    const widths = filled.slice(0, DELIMITER_ROWS).map((cells) => cells.length);
    const usual = mostCommon(widths.filter((width) => width > 1));
    const rows = widths.filter((width) => width === usual).length;
    if (rows > best.rows && 3 * widths.filter((width) => width > 1).length >= widths.length)
      best = { delimiter, rows };
  }
  return best.delimiter;
}

/** The first lines that hold cells, with each quoted cell as one letter. */
function plainLines(text: string): string[] {
  const lines = text.split('\n', SAMPLE_ROWS).filter((line) => /^\s*[^\s#]/.test(line));
  return lines.map((line) => line.replace(/"[^"]*"/g, '_'));
}

function wordsIn(line: string): string[] {
  return line.trim().split(/[ \t]+/);
}

/**
 * Whether a cell is several numbers that spaces line up, and not one value with spaces, such as a date or a
 * telephone number.
 */
function isRunOfNumbers(cell: string): boolean {
  const words = wordsIn(cell);
  return (
    words.length > 1 &&
    /\S {2}|\./.test(cell) &&
    !looksNumeric(cell.trim()) &&
    words.every((word) => looksNumeric(word) || isMissing(word))
  );
}

/** Whether tabs only line the columns up, in that some are doubled or spaces take their place. */
function areTabsPadding(all: readonly string[]): boolean {
  const lines = all.slice(
    Math.max(
      all.findIndex((line) => line.includes('\t')),
      0,
    ),
  );
  const isUniform = (widthOf: (line: string) => number): boolean => new Set(lines.map(widthOf)).size === 1;
  if (lines.length < 2 || !isUniform((line) => wordsIn(line).length)) return false;
  const rows = lines.slice(1).map((line) => line.split('\t'));
  if (rows.every((cells) => cells.some(isRunOfNumbers))) return true;
  // If tabs give all rows one width, they are delimiters around empty cells, and the equal count of words is chance.
  return (
    !isUniform((line) => line.split('\t').length) &&
    !isUniform((line) => line.trimEnd().split('\t').length) &&
    rows.flat().every((cell) => wordsIn(cell).length === 1 || isRunOfNumbers(cell))
  );
}

/**
 * If no delimiter is found, blanks separate the cells when most rows have equally many words; else there is
 * one column.
 */
export function detectDelimiter(text: string, preview: Preview, edition: number): string {
  const found = bestDelimiter(text, preview);
  if (found === '\t' && edition >= 2 && areTabsPadding(plainLines(text))) return BLANKS;
  if (found) return found;
  const widths = plainLines(text).map((line) => wordsIn(line).length);
  const usual = mostCommon(widths);
  return usual > 1 && 3 * widths.filter((width) => width === usual).length > 2 * widths.length
    ? BLANKS
    : '\t';
}

/** Refuses a line of too many cells before the parser makes a string of each. */
export function requireFewCells(lines: string, delimiter: string | undefined, path: string): void {
  if (lines.length <= MOST_COLUMNS) return;
  const present = delimiter ? [delimiter] : DELIMITERS.filter((each) => lines.includes(each));
  for (const each of present.length > 0 ? present : [BLANKS]) {
    const mark = each.charCodeAt(0);
    let [cells, isQuoted] = [1, false];
    for (let at = 0; at < lines.length && cells <= MOST_COLUMNS; at++) {
      const code = lines.charCodeAt(at);
      if (code === QUOTE) isQuoted = !isQuoted;
      else if (isQuoted) continue;
      else if (code === NEWLINE) cells = 1;
      else if (mark !== SPACE) cells += Number(code === mark);
      else if (code === SPACE || code === TAB) cells += Number(lines.charCodeAt(at - 1) > SPACE);
    }
    requireFewColumns(cells, `A line of ${path}`);
  }
}
