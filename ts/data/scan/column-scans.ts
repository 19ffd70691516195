// What can be learnt of a column in one pass, as objects that are handed its cells a stretch at a time.
import { sum } from '../../support/numbers.js';
import { codeOf, isWord } from '../rows/cells.js';
import type { Values } from '../rows/row-matrix.js';
import { MOST_CATEGORIES } from '../rows/table.js';

/** With fewer rows than this, no column is taken for an id. */
export const FEWEST_IDS = 8;

export interface Scan<Result> {
  /** Takes every `step`-th cell from `first` on. Returns true if the rest can change nothing. */
  add(cells: Values, first: number, step: number): boolean;
  result(): Result;
}

/** Of the cells that are numbers. With none, both ends are 0. */
export interface CellRange {
  readonly low: number;
  readonly high: number;
  /** Whether every cell is a whole number. */
  readonly isWhole: boolean;
  readonly hasGaps: boolean;
}

export class RangeScan implements Scan<CellRange> {
  private low = Infinity;
  private high = -Infinity;
  private isWhole = true;
  private hasGaps = false;
  private readonly skipsWords: boolean;

  /** Where there are no words, a cell as large as one is a number. */
  constructor(skipsWords: boolean) {
    this.skipsWords = skipsWords;
  }

  add(cells: Values, first: number, step: number): boolean {
    let { low, high, isWhole } = this;
    for (let at = first; at < cells.length; at += step) {
      const cell = cells[at];
      if (isWhole && cell !== Math.floor(cell)) isWhole = false;
      if (cell >= low && cell <= high) continue;
      if (Number.isNaN(cell)) this.hasGaps = true;
      else if (isWord(cell) && this.skipsWords) isWhole = false;
      else [low, high] = [Math.min(low, cell), Math.max(high, cell)];
    }
    this.low = low;
    this.high = high;
    this.isWhole = isWhole;
    return false;
  }

  result(): CellRange {
    const { low, high, isWhole, hasGaps } = this;
    return low <= high ? { low, high, isWhole, hasGaps } : { low: 0, high: 0, isWhole, hasGaps };
  }
}

export interface ColumnStats {
  readonly numbers: number;
  readonly words: number;
  readonly gaps: number;
  /** They are counted only in a column that has a list of words, and only up to the limit for categories. */
  readonly distinctNumbers: number;
  readonly distinctWords: number;
  /** Each is −1 if there is none. */
  readonly firstWordRow: number;
  readonly firstGapRow: number;
  readonly hasLongNumbers: boolean;
}

export class StatsScan implements Scan<ColumnStats> {
  private readonly distinctNumbers = new Set<number>();
  private readonly isSeen: Uint8Array;
  private readonly counts = { numbers: 0, words: 0, gaps: 0, firstWordRow: -1, firstGapRow: -1 };
  private row = 0;

  constructor(wordCount: number) {
    this.isSeen = new Uint8Array(wordCount);
  }

  add(cells: Values, first: number, step: number): boolean {
    const { counts, isSeen, distinctNumbers } = this;
    for (let at = first; at < cells.length; at += step, this.row++) {
      const cell = cells[at];
      if (isWord(cell)) {
        if (counts.words++ === 0) counts.firstWordRow = this.row;
        isSeen[codeOf(cell)] = 1;
      } else if (Number.isNaN(cell)) {
        if (counts.gaps++ === 0) counts.firstGapRow = this.row;
      } else {
        counts.numbers++;
        if (isSeen.length > 0 && distinctNumbers.size < MOST_CATEGORIES) distinctNumbers.add(cell);
      }
    }
    return false;
  }

  result(): ColumnStats {
    return {
      ...this.counts,
      distinctNumbers: this.distinctNumbers.size,
      distinctWords: sum(this.isSeen),
      hasLongNumbers: [...this.distinctNumbers].some((value) => Math.abs(value) > Number.MAX_SAFE_INTEGER),
    };
  }
}

/** Each distinct cell but a gap, in the order of its first row, and how many rows have it. */
export interface CellCounts {
  readonly cells: readonly number[];
  readonly counts: readonly number[];
}

/** Its result is null if there are more than `most` distinct cells. */
export class CountScan implements Scan<CellCounts | null> {
  private readonly places = new Map<number, number>();
  private readonly counts: number[] = [];
  private readonly most: number;

  constructor(most: number) {
    this.most = most;
  }

  add(cells: Values, first: number, step: number): boolean {
    const { places, counts } = this;
    for (let at = first; at < cells.length; at += step) {
      const place = places.get(cells[at]);
      if (place !== undefined) counts[place]++;
      else if (!Number.isNaN(cells[at])) places.set(cells[at], counts.push(1) - 1);
    }
    return counts.length > this.most;
  }

  result(): CellCounts | null {
    return this.counts.length > this.most ? null : { cells: [...this.places.keys()], counts: this.counts };
  }
}

/**
 * Whether the column is a row counter: whole numbers that mostly go up, or down, by 1. A few may be lost,
 * repeated or swapped, and each file may start again.
 */
export class CounterScan implements Scan<boolean> {
  private ways = [1, -1].map((sign) => ({ sign, restarts: 0, irregular: 0, climb: 0 }));
  private last: number | undefined;
  private readonly rowCount: number;
  private readonly fileCount: number;

  constructor(rowCount: number, fileCount: number) {
    this.rowCount = rowCount;
    this.fileCount = fileCount;
  }

  add(cells: Values, first: number, step: number): boolean {
    const start = this.last === undefined ? first + step : first;
    this.ways = this.ways.filter((way) => {
      for (
        let at = start, last = this.last ?? cells[first];
        at < cells.length;
        last = cells[at], at += step
      ) {
        const rise = way.sign * (cells[at] - last);
        if (Math.floor(cells[at]) < cells[at] || (rise < -2 && ++way.restarts >= this.fileCount))
          return false;
        if (rise !== 1 && 4 * ++way.irregular > this.rowCount) return false;
        if (rise >= -2) way.climb += rise;
      }
      return true;
    });
    this.last = cells[cells.length - step + first];
    return this.ways.length === 0;
  }

  result(): boolean {
    // Codes that cycle, such as 0, 1, 2, also rise by 1, but do not climb overall.
    return this.rowCount >= FEWEST_IDS && this.ways.some(({ climb }) => 2 * climb > this.rowCount);
  }
}

const ID_NAME = /^((.*[_ ])?(id|index)|.*\p{Ll}I[dD])$/u;

/**
 * Whether the column is distinct whole numbers under a name such as "id". Even shuffled, it leaks the rows'
 * original order.
 */
export class IdScan implements Scan<boolean> {
  private ids: Float64Array | undefined;
  private row = 0;

  constructor(name: string, rowCount: number) {
    if (rowCount >= FEWEST_IDS && (ID_NAME.test(name) || ID_NAME.test(name.toLowerCase())))
      this.ids = new Float64Array(rowCount);
  }

  add(cells: Values, first: number, step: number): boolean {
    for (let at = first; this.ids && at < cells.length; at += step) {
      if (Number.isInteger(cells[at]) && !isWord(cells[at])) this.ids[this.row++] = cells[at];
      else this.ids = undefined;
    }
    return !this.ids;
  }

  result(): boolean {
    return this.ids?.sort().every((id, at, ids) => id !== ids[at - 1]) ?? false;
  }
}
