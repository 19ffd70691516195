// "label index:value index:value … # comment", as LIBSVM and SVMlight write it.

import type { Warn } from '../../support/warnings.js';
import { grouped, show } from '../../support/wording.js';
import { isLongInteger, isMissing, LARGEST_NUMBER, normalLabel, normalWord } from '../rows/cells.js';
import { decimalAt } from '../rows/decimals.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import type { Examples, Label } from '../rows/examples.js';
import { requireRoomForRows } from '../rows/limits.js';
import { SparseMatrix } from '../rows/sparse-matrix.js';
import type { NonZeroWriter, Spill } from '../rows/spill.js';
import type { Input } from './input.js';
import { lineChunks } from './text.js';

const MOST_ENTRIES = 2 ** 31 - 2;
/** Each non-zero takes an index and a value here, with room to grow, and again in the backend. */
const ENTRY_BYTES = 24;
const NINE = 57;

function skipSpaces(text: string, from: number): number {
  let at = from;
  while (at < text.length && text.charCodeAt(at) <= 32) at++;
  return at;
}

function wordEnd(text: string, from: number): number {
  let at = from;
  while (at < text.length && text.charCodeAt(at) > 32) at++;
  return at;
}

/** Collects the rows of one or more files. Whether indices count from 0 or 1 is decided later. */
export class SparseBuilder {
  private readonly starts: number[] = [0];
  private readonly labels: Label[] = [];
  private readonly lines: number[] = [];
  private readonly files: { input: Input; firstRow: number; firstEntry: number }[] = [];
  private indices = new Int32Array(1 << 12);
  private values = new Float32Array(1 << 12);
  private count = 0;
  private largestIndex = -1;
  private zeroIndexAt: string | undefined;

  /** Where the first row with a cost other than 1 is. SVMlight weighs a row by its cost. */
  private costAt: string | undefined;

  private readonly keepsDigits: boolean;

  private readonly spill: Spill | undefined;
  private readonly writer: NonZeroWriter | undefined;
  /** The entries that have gone to the writer. They come before those that are held. */
  private written = 0;

  constructor(edition: number, spill?: Spill) {
    this.keepsDigits = edition >= 2;
    this.spill = spill;
    this.writer = spill?.nonZeros();
  }

  get rowCount(): number {
    return this.labels.length;
  }

  async add(
    input: Input,
    { encoding, skipRows = 0 }: { encoding?: string; skipRows?: number },
  ): Promise<void> {
    const firstRow = this.rowCount;
    this.files.push({ input, firstRow, firstEntry: this.count });
    let line = 0;
    for await (const chunk of lineChunks(input, encoding)) {
      for (const text of chunk.split('\n')) {
        const comment = text.indexOf('#');
        if (++line > skipRows) this.addLine(comment < 0 ? text : text.slice(0, comment), line);
      }
      this.writer?.append(this.indices.subarray(0, this.count), this.values.subarray(0, this.count));
      if (this.writer) [this.written, this.count] = [this.written + this.count, 0];
      this.spill?.report(this.rowCount, firstRow + (this.rowCount - firstRow) / input.progress());
    }
  }

  finish(name: string, warn: Warn): Examples {
    if (this.costAt)
      warn('DATA', `${this.costAt} gives its row a cost, which is not used: all rows count alike.`);
    const starts = Float64Array.from(this.starts);
    const { count, labels, largestIndex, zeroIndexAt } = this;
    return {
      name,
      rowCount: labels.length,
      features: {
        kind: 'sparse',
        matrix:
          this.writer?.finish(starts) ??
          new SparseMatrix(starts, this.indices.subarray(0, count), this.values.subarray(0, count)),
        largestIndex,
        zeroIndexAt,
      },
      targets: [{ name: 'label', cells: labels, declared: 'label' }],
      placeOf: (row) => this.placeOf(row),
    };
  }

  private placeOf(row: number): string {
    return `${this.files.findLast(({ firstRow }) => firstRow <= row)?.input.path}, line ${this.lines[row]}`;
  }

  private refuse(problem: string): never {
    return refuseData(`${this.placeOf(this.lines.length - 1)}: ${problem}`);
  }

  private labelOf(word: string): Label {
    if (word.includes(',')) this.refuse(`${show(word)} is several labels, and a row can have only one.`);
    if (this.keepsDigits && isLongInteger(word)) return normalLabel(word);
    const value = decimalAt(word, 0, word.length);
    return !Number.isNaN(value) || isMissing(word) ? value : normalWord(word);
  }

  private addLine(text: string, line: number): void {
    let at = skipSpaces(text, 0);
    if (at === text.length) return;
    this.lines.push(line);
    const first = text.slice(at, wordEnd(text, at));
    const hasLabel = !first.includes(':');
    this.labels.push(hasLabel ? this.labelOf(first) : Number.NaN);
    if (hasLabel) at = skipSpaces(text, at + first.length);

    const start = this.count;
    let isSorted = true;
    for (let end = at; at < text.length; at = skipSpaces(text, end)) {
      end = wordEnd(text, at);
      if (text.charCodeAt(at) > NINE && this.skipsNote(text.slice(at, end))) continue;
      const colon = text.indexOf(':', at);
      const index = colon > at && colon < end ? decimalAt(text, at, colon) : Number.NaN;
      const value = Number.isInteger(index) && index >= 0 ? decimalAt(text, colon + 1, end) : Number.NaN;
      if (!(Math.abs(value) <= LARGEST_NUMBER)) {
        this.refuse(
          `${show(text.slice(at, end))} must be INDEX:VALUE, with a whole index and a number within float32's range.`,
        );
      }
      if (index >= MOST_ENTRIES)
        refuseSize(
          `${this.placeOf(this.lines.length - 1)}: the index ${index} is above the limit of ${grouped(MOST_ENTRIES - 1)}.`,
        );
      if (index === 0) this.zeroIndexAt ??= this.placeOf(this.lines.length - 1);
      if (index > this.largestIndex) this.largestIndex = index;
      if (this.count === this.indices.length) this.grow();
      isSorted &&= this.count === start || index > this.indices[this.count - 1];
      this.indices[this.count] = index;
      this.values[this.count++] = value;
    }
    if (!isSorted) this.sortFrom(start);
    this.dropZerosFrom(start);
    this.starts.push(this.written + this.count);
  }

  /** Whether the word is SVMlight's query id, slack id or cost, none of which is a feature. */
  private skipsNote(word: string): boolean {
    if (word.startsWith('cost:') && Number(word.slice(5)) !== 1)
      this.costAt ??= this.placeOf(this.lines.length - 1);
    return /^(qid|sid|cost):/.test(word);
  }

  private sortFrom(start: number): void {
    const [indices, values] = [this.indices.slice(start, this.count), this.values.slice(start, this.count)];
    const order = [...indices.keys()].sort((a, b) => indices[a] - indices[b]);
    for (const [to, from] of order.entries()) {
      if (to > 0 && indices[from] === indices[order[to - 1]])
        this.refuse(`the index ${indices[from]} is given twice. Keep one.`);
      this.indices[start + to] = indices[from];
      this.values[start + to] = values[from];
    }
  }

  private dropZerosFrom(start: number): void {
    const { indices, values, count } = this;
    this.count = start;
    for (let at = start; at < count; at++) {
      if (values[at] === 0) continue;
      indices[this.count] = indices[at];
      values[this.count++] = values[at];
    }
  }

  private grow(): void {
    const { input, firstEntry } = this.files[this.files.length - 1];
    const expected = this.writer ? this.count : firstEntry + (this.count - firstEntry) / input.progress();
    const what = `About ${grouped(expected)} non-zeros of ${input.path}`;
    requireRoomForRows(expected * ENTRY_BYTES, what, 'Use fewer rows.');
    if (this.count === MOST_ENTRIES)
      refuseSize(`${what} are more than the limit of ${grouped(MOST_ENTRIES)}.`);
    const length = Math.min(2 * this.count, MOST_ENTRIES);
    const [indices, values] = [new Int32Array(length), new Float32Array(length)];
    indices.set(this.indices);
    values.set(this.values);
    [this.indices, this.values] = [indices, values];
  }
}
