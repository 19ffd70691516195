// Finds the cells that stand for a missing value. That depends on the rest of the column, so it is decided
// once the whole table is read.

import { parseDecimal } from '../../support/numbers.js';
import { isMissing, isNonFinite, isSheetError, isWord, normalWord, wordCell } from './cells.js';
import type { CellRules } from './edition.js';
import type { RowMatrix } from './row-matrix.js';
import type { Spill } from './spill.js';

interface ReadColumn {
  readonly offset: number;
  readonly words: readonly string[];
  /** The column is known to hold categories. */
  readonly isText: boolean;
}

/** In a text column "NA" and "INF" may be real values, but among numbers both are missing values. */
function isMissingAmongNumbers(word: string): boolean {
  return isMissing(word) || isNonFinite(word);
}

function isPlainText(word: string): boolean {
  return !isMissingAmongNumbers(word) && !isSheetError(word) && !/^(true|false|-?\d+)$/.test(word);
}

export class MissingValueFinder {
  /** The first few unusual spellings of a missing value that were found, for messages. */
  readonly spellings = new Set<string>();
  private readonly matrix: RowMatrix;
  private readonly rowCount: number;
  private readonly edition: number;
  private readonly givenWords: ReadonlySet<string>;
  private readonly givenNumbers: readonly number[];

  constructor(matrix: RowMatrix, rowCount: number, { edition, missingValues = [] }: CellRules) {
    this.matrix = matrix;
    this.rowCount = rowCount;
    this.edition = edition;
    this.givenWords = new Set(missingValues.map((value) => normalWord(value).toLowerCase()));
    this.givenNumbers = missingValues
      .map(parseDecimal)
      .filter(Number.isFinite)
      // A binary file may have rounded the value to float32.
      .flatMap((value) => [value, Math.fround(value)]);
  }

  /**
   * Replaces the columns' missing values with NaN: in place, or else in a copy on disk. `cleared` has the offsets of
   * the columns that had any.
   */
  clear(columns: readonly ReadColumn[], spill?: Spill): { matrix: RowMatrix; cleared: Set<number> } {
    const { matrix, rowCount } = this;
    const cleared = new Set<number>();
    const affected = columns.flatMap((column) => {
      const missing =
        column.words.length > 0 ? [...this.givenNumbers, ...this.missingWordsOf(column)] : this.givenNumbers;
      return missing.length > 0 ? { offset: column.offset, missing: new Set(missing) } : [];
    });
    if (affected.length === 0) return { matrix, cleared };
    const copy = spill?.rows(matrix.width);
    for (const stretch of matrix.stretches(rowCount)) {
      const cells = copy ? new Float64Array(stretch.cells) : stretch.cells;
      for (const { offset, missing } of affected) {
        for (let at = offset; at < cells.length; at += matrix.width) {
          if (!missing.has(cells[at])) continue;
          cells[at] = Number.NaN;
          cleared.add(offset);
        }
      }
      copy?.append(cells);
    }
    return { matrix: copy?.finish() ?? matrix, cleared };
  }

  private missingWordsOf(column: ReadColumn): number[] {
    const { words } = column;
    const hasWiderRules = this.edition >= 2;
    const isNumeric =
      hasWiderRules && !column.isText && words.some(isMissingAmongNumbers) && !this.isText(column);
    return words.flatMap((word, code) => {
      const isUnusual = (hasWiderRules && isSheetError(word)) || (isNumeric && isNonFinite(word));
      if (isUnusual && this.spellings.size < 3) this.spellings.add(word);
      return isUnusual || (isNumeric && isMissing(word)) || this.givenWords.has(word.toLowerCase())
        ? wordCell(code)
        : [];
    });
  }

  /** The majority of cells decides, so that one stray word among numbers does not turn their "NA"s into words. */
  private isText({ offset, words }: ReadColumn): boolean {
    const texts = new Set(
      words.flatMap((word, code) =>
        isPlainText(word) && !this.givenWords.has(word.toLowerCase()) ? wordCell(code) : [],
      ),
    );
    let textLead = 0;
    for (let row = 0; row < this.rowCount && texts.size > 0; row++) {
      const cell = this.matrix.at(row, offset);
      textLead += isWord(cell) ? Number(texts.has(cell)) : Number.isNaN(cell) ? 0 : -1;
    }
    return textLead > 0;
  }
}

/** What becomes of a row with a missing feature. */
export type MissingRule = 'impute' | 'drop' | 'error';
