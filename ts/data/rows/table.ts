// Collects the cells of one or more tables, whatever their format. Each column's kind is decided later.
//
// Only the columns in use are stored. A "column" is an index in the file, and an "offset" one in the stored row.
import { requireHeap } from '../../support/machine/heap.js';
import { grouped, show } from '../../support/wording.js';
import { codeOf, isLongInteger, isMissing, isWord, LARGEST_NUMBER, normalWord, wordCell } from './cells.js';
import type { CellRules } from './edition.js';
import { refuseData, refuseSize } from './errors.js';
import type { Column, DeclaredType, Examples, Label, TableColumn, TableLayout } from './examples.js';
import { MOST_ROWS, ROW_BYTES, requireRoomForRows } from './limits.js';
import { MissingValueFinder } from './missing.js';
import { Numerals } from './numerals.js';
import { RowMatrix, type Values } from './row-matrix.js';
import type { RowPlacement } from './spill.js';

export const MOST_CATEGORIES = 100_000;
const MOST_WORDS = 1_000_000;
/** Each cell takes a double here and a float in the backend. */
const CELL_BYTES = 12;

/** What is known of a table, in a file or in memory, before its rows are read. */
export interface TableInfo {
  readonly name: string;
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  /** What messages call a row of this source. */
  readonly unit: 'line' | 'record' | 'row';
  /** It is an array of numbers, which may be scaled already. */
  readonly isArray?: boolean;
  /** Its format has real nulls, so a word such as "NA" need not mean a missing value. */
  readonly hasNulls?: boolean;
  readonly declared?: readonly (DeclaredType | undefined)[];
  readonly numerals?: Numerals;
  /** The fraction that has been read, from 0 to 1. */
  progress(): number;
}

/** What each column of a table is used for. */
export interface ColumnRoles {
  readonly layout: TableLayout;
  /** The layout's columns that are known to hold categories. */
  readonly categorical: readonly number[];
}

export interface TableSource extends TableInfo {
  /** Adds its rows to `table`, storing its column `columns[offset]` at each offset. */
  read(table: TableBuilder, columns: readonly number[]): Promise<void>;
  /** The rows where they lie in their file, if they can be used so. */
  mapped?(roles: ColumnRoles, columns: readonly number[]): Promise<Examples | undefined>;
}

export interface TableRules extends CellRules, RowPlacement {
  /** Keeps a column's words even if it has too many of them to be categories. */
  readonly keepsEveryWord?: boolean;
}

interface ColumnState {
  readonly name: string;
  /** A `group` column keeps cells as they are written: "NA" may name a region, and a long id would lose digits. */
  readonly role: 'feature' | 'target' | 'group';
  /** The column is known to hold categories, so a malformed number in it is a word and not an error. */
  isText: boolean;
  declared?: DeclaredType;
  /** Too many distinct words set `overflows`, and are not an error. */
  readonly mayOverflow: boolean;
  /** The cell for each spelling of a word that has been seen. */
  readonly cells: Map<string, number>;
  readonly words: string[];
  overflows: boolean;
  hasMissing: boolean;
  isRespelt?: boolean;
}

/** The columns that are stored, in the order of their offsets. */
export function storedColumns({ features, targets, group }: TableLayout): number[] {
  return [...features, ...targets, ...(group === undefined ? [] : [group])];
}

/** Copies some columns out of a matrix, with their words in place of the codes. */
export function labelColumnsOf(
  matrix: RowMatrix,
  rowCount: number,
  columns: readonly TableColumn[],
): Column[] {
  const lists = columns.map(({ words }): Label[] | Float64Array =>
    words.length > 0 ? new Array(rowCount) : new Float64Array(rowCount),
  );
  for (const { cells, firstRow } of columns.length > 0 ? matrix.stretches(rowCount) : []) {
    for (const [index, { offset, words }] of columns.entries()) {
      const list = lists[index];
      for (let at = offset, row = firstRow; at < cells.length; at += matrix.width)
        list[row++] = isWord(cells[at]) ? words[codeOf(cells[at])] : cells[at];
    }
  }
  return columns.map(({ name, declared }, index) => ({ name, cells: lists[index], declared }));
}

export class TableBuilder {
  rowCount = 0;
  /** The row being filled is at `start` in `block`. Readers' inner loops write numbers there directly. */
  block: Values = new Float64Array();
  start = 0;
  private readonly layout: TableLayout;
  private readonly rules: TableRules;
  private readonly states: ColumnState[];
  private readonly matrix: RowMatrix;
  /** For messages: each row whose line or record number does not follow the last one's, with that number. */
  private readonly jumps = new RowMatrix(2);
  private jumpCount = 0;
  private nextPlace = Number.NaN;
  private readonly sources: { source: TableInfo; firstRow: number }[] = [];
  private numerals = new Numerals('');
  private keepsMissingWords = false;
  private row = 0;
  private offset = 0;
  private wordCount = 0;
  private expected = 0;
  /** The first row that a reader may come back to. */
  private heldFrom = Infinity;

  /** `textColumns` are the columns that are known to hold categories. */
  constructor(layout: TableLayout, textColumns: readonly number[], rules: TableRules) {
    const { names, features, targets } = layout;
    const texts = new Set(textColumns);
    this.layout = layout;
    this.rules = rules;
    this.states = storedColumns(layout).map((column, offset) => ({
      name: names[column],
      role:
        offset < features.length ? 'feature' : offset < features.length + targets.length ? 'target' : 'group',
      mayOverflow: offset < features.length && !rules.keepsEveryWord,
      isText: texts.has(column),
      cells: new Map(),
      words: [],
      overflows: false,
      hasMissing: false,
    }));
    this.matrix = rules.spill?.matrix(this.states.length, 8) ?? new RowMatrix(this.states.length);
  }

  /** Whether a reader may write numbers straight into `block`. A group column needs each cell's text. */
  get takesPlainNumbers(): boolean {
    return this.layout.group === undefined;
  }

  /** For each offset, the largest magnitude that a reader may write straight into `block`. */
  plainLimits(): Float64Array {
    return Float64Array.from(this.states, (state) =>
      this.keepsDigits(state) ? Number.MAX_SAFE_INTEGER : LARGEST_NUMBER,
    );
  }

  /** The rows that follow come from `source`, whose column `columns[offset]` is stored at each offset. */
  begin(source: TableInfo, columns: readonly number[]): void {
    this.sources.push({ source, firstRow: this.rowCount });
    this.heldFrom = Infinity;
    this.numerals = source.numerals ?? new Numerals(source.name);
    this.keepsMissingWords = Boolean(source.hasNulls) && this.rules.edition >= 2;
    if (!source.declared) return;
    for (const [offset, state] of this.states.entries()) {
      state.declared ??= source.declared[columns[offset]];
      state.isText ||= state.declared === 'category';
    }
  }

  /** Refuses a table that would not fit with this many more rows. */
  expectRows(count: number): void {
    const rows = this.rowCount + count;
    const what = `About ${grouped(rows)} rows of ${this.sources.at(-1)?.source.name}`;
    const { spill } = this.rules;
    this.expected = Math.max(rows, this.expected);
    requireRoomForRows(
      rows * ((spill ? 0 : this.states.length * CELL_BYTES) + ROW_BYTES),
      what,
      'Use fewer rows, or fewer columns with --features.',
    );
    if (rows > MOST_ROWS) refuseSize(`${what} are more than the limit of ${grouped(MOST_ROWS)}.`);
  }

  /** Starts a row, whose every offset must then be filled. `place` is its line or record number. */
  addRow(place: number): void {
    const row = this.rowCount;
    if (row === this.matrix.capacity) this.grow();
    this.notePlaces(1, place);
    this.moveTo(row);
  }

  /** The blocks that the next `count` rows would lie in, for a reader that writes them and then adds them. */
  roomFor(count: number): { blocks: Values[]; firstRow: number } {
    while (this.rowCount + count > this.matrix.capacity) this.grow();
    return this.matrix.blocksOf(this.rowCount, count);
  }

  /** Adds rows that have been written there, from consecutive lines. */
  addWrittenRows(count: number, firstPlace: number): void {
    if (count > 0) this.notePlaces(count, firstPlace);
  }

  /** Adds stored rows that lie end to end, up to the first with a gap or a number out of range. Returns how many. */
  addPlainRows(values: Float32Array | Float64Array, firstPlace: number): number {
    const { width } = this.matrix;
    let plain = 0;
    const end = this.takesPlainNumbers ? values.length : 0;
    while (plain < end && Math.abs(values[plain]) <= LARGEST_NUMBER) plain++;
    const count = Math.floor(plain / width);
    for (let done = 0, some = 0; done < count; done += some) {
      const {
        blocks: [block],
        firstRow,
      } = this.roomFor(1);
      some = Math.min(block.length / width - firstRow, count - done);
      block.set(values.subarray(done * width, (done + some) * width), firstRow * width);
      this.addWrittenRows(some, firstPlace + done);
    }
    return count;
  }

  private grow(): void {
    const { source, firstRow } = this.sources[this.sources.length - 1];
    // Progress counts what has been read ahead, so this errs on the low side.
    if (this.rowCount > firstRow) this.expectRows((this.rowCount - firstRow) * (1 / source.progress() - 1));
    this.rules.spill?.report(this.rowCount, this.expected);
    this.matrix.settle(Math.min(this.rowCount, this.heldFrom));
    this.matrix.grow();
  }

  private notePlaces(count: number, firstPlace: number): void {
    if (firstPlace !== this.nextPlace) {
      if (this.jumpCount === this.jumps.capacity) this.jumps.grow();
      const [block, start] = [this.jumps.blockOf(this.jumpCount), this.jumps.startOf(this.jumpCount++)];
      block[start] = this.rowCount;
      block[start + 1] = firstPlace;
    }
    this.nextPlace = firstPlace + count;
    this.rowCount += count;
  }

  /** A reader that goes column by column calls this before each group of rows, which it may then come back to. */
  holdNextRows(): void {
    this.heldFrom = this.rowCount;
  }

  /** Makes one of those the row being filled. */
  moveTo(row: number): void {
    this.row = row;
    this.block = this.matrix.blockOf(row);
    this.start = this.matrix.startOf(row);
  }

  /** Takes a trimmed cell of a text file. */
  putText(offset: number, text: string): void {
    this.block[this.start + offset] = this.cellOf(offset, text);
  }

  /** Takes a value of a format that has types. */
  put(offset: number, value: unknown): void {
    if (
      typeof value === 'number' &&
      Math.abs(value) <= LARGEST_NUMBER &&
      this.states[offset].role !== 'group'
    ) {
      this.block[this.start + offset] = value;
    } else if (value === null || value === undefined || Number.isNaN(value)) this.putText(offset, '');
    else if (value instanceof Date) this.putText(offset, value.toJSON() ?? '');
    else if (['string', 'number', 'bigint', 'boolean'].includes(typeof value))
      this.putText(offset, String(value).trim());
    else {
      this.offset = offset;
      refuseData(
        `${this.place()}: a cell must be a number, text or a boolean; got ${show(value)}. Leave the column out with --ignore.`,
      );
    }
  }

  finish(name: string): Examples {
    const { layout, states, rowCount, rules } = this;
    const missing = new MissingValueFinder(this.matrix.finish(rowCount), rowCount, rules);
    const { matrix, cleared } = missing.clear(
      states.flatMap(({ role, words, isText }, offset) =>
        role === 'group' ? [] : { offset, words, isText },
      ),
      rules.spill,
    );
    const stored = states.map(
      ({ name, words, overflows, hasMissing, isText, isRespelt, declared }, offset) => ({
        name,
        offset,
        words,
        overflows,
        hasMissing: hasMissing || cleared.has(offset),
        isText,
        isRespelt,
        declared,
      }),
    );
    const labelColumns = labelColumnsOf(matrix, rowCount, stored.slice(layout.features.length));
    return {
      name,
      rowCount,
      features: {
        kind: 'table',
        matrix,
        columns: stored.slice(0, layout.features.length),
        stored,
        layout,
        isArray: this.sources.every(({ source }) => source.isArray),
        fileCount: this.sources.length,
        unusualMissing: [...missing.spellings],
      },
      targets: labelColumns.slice(0, layout.targets.length),
      groups: labelColumns[layout.targets.length],
      placeOf: (row) => this.placeOf(row),
    };
  }

  private placeOf(row: number): string {
    const { source } = this.sources.findLast(({ firstRow }) => firstRow <= row) ?? this.sources[0];
    let [low, high] = [0, this.jumpCount - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.jumps.at(middle, 0) <= row) low = middle;
      else high = middle - 1;
    }
    return `${source.name}, ${source.unit} ${this.jumps.at(low, 1) + row - this.jumps.at(low, 0)}`;
  }

  private readonly place = (): string =>
    `${this.placeOf(this.row)}, column ${show(this.states[this.offset].name)}`;

  private cellOf(offset: number, text: string): number {
    const state = this.states[offset];
    this.offset = offset;
    const known = state.cells.size > 0 ? state.cells.get(text) : undefined;
    if (known !== undefined) return known;
    if (state.role === 'group') {
      if (text === '')
        refuseData(`${this.place()}: the row belongs to no node. Fill the cell in, or remove the row.`);
      return this.addWord(state, text);
    }
    let value = Number.NaN;
    try {
      value = this.numerals.read(text, this.place);
    } catch (error) {
      if (!state.isText) throw error;
    }
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && this.keepsDigits(state) && isLongInteger(text))
      return this.addWord(state, String(BigInt(text)));
    if (Math.abs(value) <= LARGEST_NUMBER) return value;
    if (!isMissing(text) || (this.keepsMissingWords && text !== '')) return this.addWord(state, text);
    state.hasMissing = true;
    return Number.NaN;
  }

  /** Whether the column's numbers may be labels or ids, so that a long one must not be rounded. */
  private keepsDigits({ isText, role }: ColumnState): boolean {
    const { edition, keepsEveryWord = false } = this.rules;
    return edition >= 2 && (isText || role === 'target' || keepsEveryWord);
  }

  private addWord(state: ColumnState, text: string): number {
    const { cells, words } = state;
    if (words.length === (state.mayOverflow ? MOST_CATEGORIES : MOST_WORDS)) {
      if (!state.mayOverflow)
        refuseSize(
          `${this.place()}: the column has more than ${grouped(MOST_WORDS)} different words, which is the limit.`,
        );
      state.overflows = true;
      return wordCell(words.length - 1);
    }
    if (++this.wordCount % MOST_CATEGORIES === 0) {
      const { source } = this.sources[this.sources.length - 1];
      requireHeap(`The text of ${source.name}`, source.progress());
    }
    // A copy, since a slice would keep its whole chunk of the file alive.
    const written = Buffer.from(text, 'utf16le').toString('utf16le');
    const word = state.role === 'group' ? written.normalize() : normalWord(written);
    if (word !== written && word !== written.normalize()) state.isRespelt = true;
    const cell = cells.get(word) ?? wordCell(words.push(word) - 1);
    cells.set(word, cell).set(written, cell);
    return cell;
  }
}
