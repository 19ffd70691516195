// Which cells stand for a gap. That depends on the rest of the column, so it is settled once all is read.
import { parseDecimal } from '../../support/numbers.js';
import { isGap, isSheetError, isUnbounded, isWord, normalWord, wordCell } from './cells.js';
import type { CellRules } from './edition.js';
import type { Grid } from './grid.js';

interface ReadColumn {
  readonly slot: number;
  readonly words: readonly string[];
  /** Known to hold categories. */
  readonly isText: boolean;
}

/** "NA" is a fine region and "INF" a fine regiment, but among numbers both are gaps. */
function isGapAmongNumbers(word: string): boolean {
  return isGap(word) || isUnbounded(word);
}

function isPlainText(word: string): boolean {
  return !isGapAmongNumbers(word) && !isSheetError(word) && !/^(true|false|-?\d+)$/.test(word);
}

export class GapFinder {
  /** The first few spellings that it found, for a message. */
  readonly spellings = new Set<string>();
  private readonly grid: Grid;
  private readonly rowCount: number;
  private readonly edition: number;
  private readonly givenWords: ReadonlySet<string>;
  private readonly givenNumbers: readonly number[];

  constructor(grid: Grid, rowCount: number, { edition, missingValues = [] }: CellRules) {
    this.grid = grid;
    this.rowCount = rowCount;
    this.edition = edition;
    this.givenWords = new Set(missingValues.map((value) => normalWord(value).toLowerCase()));
    this.givenNumbers = missingValues
      .map(parseDecimal)
      .filter(Number.isFinite)
      // A binary file may hold it in float32.
      .flatMap((value) => [value, Math.fround(value)]);
  }

  /** Turns the column's gaps into NaN, and says whether it had any. */
  clear(column: ReadColumn): boolean {
    const { grid, rowCount } = this;
    if (column.words.length === 0 && this.givenNumbers.length === 0) return false;
    const gaps = new Set([...this.givenNumbers, ...this.gapWordsOf(column)]);
    let hasAny = false;
    for (let row = 0; row < rowCount && gaps.size > 0; row++) {
      if (!gaps.has(grid.at(row, column.slot))) continue;
      grid.blockOf(row)[grid.startOf(row) + column.slot] = Number.NaN;
      hasAny = true;
    }
    return hasAny;
  }

  private gapWordsOf(column: ReadColumn): number[] {
    const { words } = column;
    const readsMore = this.edition >= 2;
    const isNumeric = readsMore && !column.isText && words.some(isGapAmongNumbers) && !this.isText(column);
    return words.flatMap((word, code) => {
      const isOdd = (readsMore && isSheetError(word)) || (isNumeric && isUnbounded(word));
      if (isOdd && this.spellings.size < 3) this.spellings.add(word);
      return isOdd || (isNumeric && isGap(word)) || this.givenWords.has(word.toLowerCase())
        ? wordCell(code)
        : [];
    });
  }

  /** By the majority, so that one slip among numbers does not make words of their gaps. */
  private isText({ slot, words }: ReadColumn): boolean {
    const texts = new Set(
      words.flatMap((word, code) =>
        isPlainText(word) && !this.givenWords.has(word.toLowerCase()) ? wordCell(code) : [],
      ),
    );
    let lead = 0;
    for (let row = 0; row < this.rowCount && texts.size > 0; row++) {
      const cell = this.grid.at(row, slot);
      lead += isWord(cell) ? Number(texts.has(cell)) : Number.isNaN(cell) ? 0 : -1;
    }
    return lead > 0;
  }
}

export type MissingRule = 'impute' | 'drop' | 'error';
