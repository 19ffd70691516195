// Collects the cells of one or more tables, whatever their format. What kind each column is, is decided later.
import { requireHeap } from '../../support/machine/heap.js';
import { requireMemory } from '../../support/machine/memory.js';
import { grouped, show } from '../../support/wording.js';
import { codeOf, isGap, isLongInteger, isWord, LARGEST_NUMBER, normalWord, wordCell } from './cells.js';
import type { CellRules } from './edition.js';
import type { Column, Declared, Examples, Label, TableLayout } from './examples.js';
import { Grid, type Values } from './grid.js';
import { MOST_ROWS, ROW_BYTES } from './limits.js';
import { GapFinder } from './missing.js';
import { Numerals } from './numerals.js';
import { refuseData, refuseSize } from './problems.js';

export const MOST_CATEGORIES = 100_000;
const MOST_WORDS = 1_000_000;
/** A double here and a float in the backend for each cell. */
const CELL_BYTES = 12;

/** One file, or one array in memory, that holds a table. */
export interface TableHead {
  readonly name: string;
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  /** What a row's number counts, in messages. */
  readonly unit: 'line' | 'record' | 'row';
  readonly isArray?: boolean;
  /** Its format has a way to say that a value is missing, so that no word has to. */
  readonly hasNulls?: boolean;
  readonly declared?: readonly (Declared | undefined)[];
  readonly numerals?: Numerals;
  /** How much of it has been read, from 0 to 1. */
  share(): number;
}

export interface TableSource extends TableHead {
  /** Adds its rows to `table`, with column `columns[slot]` in each slot. */
  read(table: TableBuilder, columns: readonly number[]): Promise<void>;
}

export interface TableRules extends CellRules {
  /** Also in a column that has too many to be categories. */
  readonly keepsEveryWord?: boolean;
}

interface Slot {
  readonly name: string;
  /** `group` keeps cells as they are written: "NA" is a fine region, and a long id would lose digits. */
  readonly role: 'feature' | 'target' | 'group';
  /** Known to hold categories, so a cell need not be a proper number to look like one. */
  isText: boolean;
  declared?: Declared;
  readonly mayOverflow: boolean;
  readonly cells: Map<string, number>;
  readonly words: string[];
  overflows: boolean;
  hasGaps: boolean;
}

/** The layout's columns in the order of the slots. */
export function slotColumns({ features, targets, group }: TableLayout): number[] {
  return [...features, ...targets, ...(group === undefined ? [] : [group])];
}

export class TableBuilder {
  rowCount = 0;
  /** The row being filled is at `start` in `block`. */
  block: Values = new Float64Array();
  start = 0;
  private readonly layout: TableLayout;
  private readonly rules: TableRules;
  private readonly slots: Slot[];
  private readonly grid: Grid;
  private readonly places = new Grid(1);
  private readonly sources: { source: TableHead; firstRow: number }[] = [];
  private numerals = new Numerals('');
  private keepsGapWords = false;
  private row = 0;
  private slot = 0;
  private wordCount = 0;

  /** `textColumns` are those of the layout that are known to hold categories. */
  constructor(layout: TableLayout, textColumns: readonly number[], rules: TableRules) {
    const { names, features, targets } = layout;
    const texts = new Set(textColumns);
    this.layout = layout;
    this.rules = rules;
    this.slots = slotColumns(layout).map((column, slot) => ({
      name: names[column],
      role: slot < features.length ? 'feature' : slot < features.length + targets.length ? 'target' : 'group',
      mayOverflow: slot < features.length && !rules.keepsEveryWord,
      isText: texts.has(column),
      cells: new Map(),
      words: [],
      overflows: false,
      hasGaps: false,
    }));
    this.grid = new Grid(this.slots.length);
  }

  /** Whether a number may be written straight into every slot. */
  get takesPlainNumbers(): boolean {
    return this.layout.group === undefined;
  }

  /** By slot: how large a number may be written straight into it. */
  plainLimits(): Float64Array {
    return Float64Array.from(this.slots, (slot) =>
      this.keepsDigits(slot) ? Number.MAX_SAFE_INTEGER : LARGEST_NUMBER,
    );
  }

  /** The rows that follow come from `source`, with its column `columns[slot]` in each slot. */
  begin(source: TableHead, columns: readonly number[]): void {
    this.sources.push({ source, firstRow: this.rowCount });
    this.numerals = source.numerals ?? new Numerals(source.name);
    this.keepsGapWords = Boolean(source.hasNulls) && this.rules.edition >= 2;
    if (!source.declared) return;
    for (const [index, slot] of this.slots.entries()) {
      slot.declared ??= source.declared[columns[index]];
      slot.isText ||= slot.declared === 'category';
    }
  }

  /** Refuses a table that would not fit with this many more rows. */
  expectRows(count: number): void {
    const rows = this.rowCount + count;
    const what = `About ${grouped(rows)} rows of ${this.sources.at(-1)?.source.name}`;
    requireMemory(
      rows * (this.slots.length * CELL_BYTES + ROW_BYTES),
      what,
      'Use fewer rows, or fewer columns with --features.',
    );
    if (rows > MOST_ROWS) refuseSize(`${what} are more than the limit of ${grouped(MOST_ROWS)}.`);
  }

  /** Starts a row, each of whose slots must then be filled. `place` is its line or number. */
  addRow(place: number): void {
    const row = this.rowCount;
    if (row === this.grid.capacity) {
      const { source, firstRow } = this.sources[this.sources.length - 1];
      if (row > firstRow) this.expectRows((row - firstRow) * (1 / source.share() - 1));

      this.grid.grow();
    }
    if (row === this.places.capacity) this.places.grow();
    this.places.blockOf(row)[this.places.startOf(row)] = place;
    this.rowCount++;
    this.moveTo(row);
  }

  moveTo(row: number): void {
    this.row = row;
    this.block = this.grid.blockOf(row);
    this.start = this.grid.startOf(row);
  }

  /** Takes a trimmed cell of a text file. */
  putText(slot: number, text: string): void {
    this.block[this.start + slot] = this.cellOf(slot, text);
  }

  /** Takes a value of a format that has types. */
  put(slot: number, value: unknown): void {
    if (typeof value === 'number' && Math.abs(value) <= LARGEST_NUMBER && this.slots[slot].role !== 'group') {
      this.block[this.start + slot] = value;
    } else if (value === null || value === undefined || Number.isNaN(value)) this.putText(slot, '');
    else if (value instanceof Date) this.putText(slot, value.toJSON() ?? '');
    else if (['string', 'number', 'bigint', 'boolean'].includes(typeof value))
      this.putText(slot, String(value).trim());
    else {
      this.slot = slot;
      refuseData(
        `${this.place()}: a cell must be a number, text or a boolean; got ${show(value)}. Leave the column out with --ignore.`,
      );
    }
  }

  finish(name: string): Examples {
    const { layout, slots, grid, rowCount } = this;
    const gaps = new GapFinder(grid, rowCount, this.rules);
    for (const [slot, each] of slots.entries())
      if (each.role !== 'group' && gaps.clear({ slot, words: each.words, isText: each.isText }))
        each.hasGaps = true;
    const labelled = slots
      .slice(layout.features.length)
      .map((_, index) => this.labels(layout.features.length + index));
    const columns = slots
      .slice(0, layout.features.length)
      .map(({ name, words, overflows, hasGaps, declared }, slot) => ({
        name,
        slot,
        words,
        overflows,
        hasGaps,
        declared,
      }));
    return {
      name,
      rowCount,
      features: {
        kind: 'table',
        grid,
        columns,
        layout,
        isArray: this.sources.every(({ source }) => source.isArray),
        fileCount: this.sources.length,
        oddGaps: [...gaps.spellings],
      },
      targets: labelled.slice(0, layout.targets.length),
      groups: labelled[layout.targets.length],
      placeOf: (row) => this.placeOf(row),
    };
  }

  private placeOf(row: number): string {
    const { source } = this.sources.findLast(({ firstRow }) => firstRow <= row) ?? this.sources[0];
    return `${source.name}, ${source.unit} ${this.places.at(row, 0)}`;
  }

  private readonly place = (): string =>
    `${this.placeOf(this.row)}, column ${show(this.slots[this.slot].name)}`;

  private cellOf(index: number, text: string): number {
    const slot = this.slots[index];
    this.slot = index;
    const known = slot.cells.size > 0 ? slot.cells.get(text) : undefined;
    if (known !== undefined) return known;
    if (slot.role === 'group') {
      if (text === '')
        refuseData(`${this.place()}: the row belongs to no node. Fill the cell in, or remove the row.`);
      return this.addWord(slot, text);
    }
    let value = Number.NaN;
    try {
      value = this.numerals.read(text, this.place);
    } catch (problem) {
      if (!slot.isText) throw problem;
    }
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER && this.keepsDigits(slot) && isLongInteger(text))
      return this.addWord(slot, String(BigInt(text)));
    if (Math.abs(value) <= LARGEST_NUMBER) return value;
    if (!isGap(text) || (this.keepsGapWords && text !== '')) return this.addWord(slot, text);
    slot.hasGaps = true;
    return Number.NaN;
  }

  /** Where numbers may be names, a long one must not be rounded. */
  private keepsDigits({ isText, role }: Slot): boolean {
    const { edition, keepsEveryWord = false } = this.rules;
    return edition >= 2 && (isText || role === 'target' || keepsEveryWord);
  }

  private addWord(slot: Slot, text: string): number {
    const { cells, words } = slot;
    if (words.length === (slot.mayOverflow ? MOST_CATEGORIES : MOST_WORDS)) {
      if (!slot.mayOverflow)
        refuseSize(
          `${this.place()}: the column has more than ${grouped(MOST_WORDS)} different words, which is the limit.`,
        );
      slot.overflows = true;
      return wordCell(words.length - 1);
    }
    if (++this.wordCount % MOST_CATEGORIES === 0) {
      const { source } = this.sources[this.sources.length - 1];
      requireHeap(`The text of ${source.name}`, source.share());
    }
    // A copy, since a slice would keep its whole chunk of the file alive.
    const written = Buffer.from(text, 'utf16le').toString('utf16le');
    const word = slot.role === 'group' ? written.normalize() : normalWord(written);
    const cell = cells.get(word) ?? wordCell(words.push(word) - 1);
    cells.set(word, cell).set(written, cell);
    return cell;
  }

  private labels(slot: number): Column {
    const { name, words, declared } = this.slots[slot];
    const cells: Label[] | Float64Array =
      words.length > 0 ? new Array(this.rowCount) : new Float64Array(this.rowCount);
    for (let row = 0; row < this.rowCount; row++) {
      const cell = this.grid.at(row, slot);
      cells[row] = isWord(cell) ? words[codeOf(cell)] : cell;
    }
    return { name, cells, declared };
  }
}
