// An array of records, or records one after another as in JSON Lines. One record is parsed at a time.

import { requireHeap } from '../../support/machine/heap.js';
import { isRecord } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { refuseData } from '../rows/errors.js';
import { MOST_COLUMNS, requireFewColumns } from '../rows/limits.js';
import type { TableSource } from '../rows/table.js';
import { BracketScanner, isOpeningBracket } from './brackets.js';
import type { Input } from './input.js';
import { isNested, type PlacedRecord, recordTable, SAMPLE_RECORDS, sampleOf } from './records.js';
import { requireShortLine, textChunks } from './text.js';

const [NEWLINE, SPACE, COMMA, OPEN_LIST, CLOSE_LIST] = [10, 32, 44, 91, 93];

/** Replaces each match of `pattern` that is outside JSON's strings. */
function outsideStrings(text: string, pattern: RegExp, replace: (found: string) => string): string {
  let isInString = false;
  return text.replace(new RegExp(`\\\\.|"|${pattern.source}`, 'g'), (found) => {
    if (found === '"') isInString = !isInString;
    return isInString || found === '"' || found[0] === '\\' ? found : replace(found);
  });
}

const LONG_INTEGER = /(?<![\w.+-])-?\d{16,39}(?![\w.])/;

/**
 * Parses JSON, also as Python writes it.
 *
 * @param keepsDigits Whole numbers that a double might round become strings.
 */
export function parseJson(
  text: string,
  keepsDigits: boolean,
  otherwise: (error: unknown) => unknown,
): unknown {
  const exact =
    keepsDigits && /[:,[\s]-?\d{16}/.test(text)
      ? outsideStrings(text, LONG_INTEGER, (found) => `"${found}"`)
      : text;
  try {
    return JSON.parse(exact);
  } catch (error) {
    try {
      // Python writes NaN and Infinity, though JSON has no such words.
      return JSON.parse(
        outsideStrings(exact, /NaN|-?Infinity/, (found) => (found === 'NaN' ? 'null' : `"${found}"`)),
      );
    } catch {
      return otherwise(error);
    }
  }
}

/**
 * The keys in their written order, if parsing lost it. A JavaScript object lists keys such as "2024" first,
 * which would change which column is the last.
 */
function writtenKeys(value: unknown, text: string): string[] | undefined {
  const keys = isRecord(value) ? Object.keys(value) : [];
  if (!/^\d+$/.test(keys[0] ?? '')) return undefined;
  const written = new Map<string, number>();
  for (const { 1: key, 2: colon, index } of text.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?/g)) {
    if (colon && !written.has(JSON.parse(key))) written.set(JSON.parse(key), index);
  }
  return keys.sort((a, b) => (written.get(a) ?? 0) - (written.get(b) ?? 0));
}

/** Cuts the text into records by their brackets, and parses each. */
class RecordSplitter {
  private readonly path: string;
  private readonly scanner = new BracketScanner(true);
  private recordLine = 1;
  private count = 0;
  private readonly keepsDigits: boolean;
  /**
   * Whether the text so far is `before` or `inside` the array around all records; `none` if there is no such array.
   */
  private outer: 'before' | 'inside' | 'none';
  /** The start of a record that goes on in the next chunk. */
  private pending = '';

  constructor(path: string, isWrapped: boolean, keepsDigits: boolean) {
    this.path = path;
    this.keepsDigits = keepsDigits;
    this.outer = isWrapped ? 'before' : 'none';
  }

  take(text: string): PlacedRecord[] {
    const records: PlacedRecord[] = [];
    const { scanner } = this;
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      if (scanner.depth === 0) {
        if (this.startsRecord(text, at)) start = at;
        continue;
      }
      at = scanner.next(text, at);
      if (scanner.depth === 0) {
        records.push(this.record(this.pending + text.slice(start, at + 1)));
        this.pending = '';
      }
    }
    if (scanner.depth > 0) this.pending += text.slice(start);
    this.requireFewValues();
    requireShortLine(this.pending.length, this.place());
    return records;
  }

  end(): void {
    if (this.scanner.depth > 0) refuseData(`${this.place()}: the record that starts here is never closed.`);
    if (this.outer === 'inside')
      refuseData(`${this.path} is cut short: its array of records is never closed.`);
  }

  private readonly place = (): string => `${this.path}, line ${this.recordLine}`;

  private requireFewValues(): void {
    const { commas } = this.scanner;
    if (commas >= MOST_COLUMNS) requireFewColumns(commas + 1, `${this.place()}: the record`);
  }

  /** Takes one character that lies between records. The brackets around all records do not count as depth. */
  private startsRecord(text: string, at: number): boolean {
    const code = text.charCodeAt(at);
    if (code === NEWLINE) this.scanner.line++;
    if (code <= SPACE || code === COMMA) return false;
    this.recordLine = this.scanner.line;
    if (code === OPEN_LIST && this.outer === 'before') this.outer = 'inside';
    else if (code === CLOSE_LIST && this.outer === 'inside') this.outer = 'before';
    else if (isOpeningBracket(code)) this.scanner.depth = 1;
    else
      refuseData(`${this.place()}: a record must start with { or [; got ${show(text.slice(at, at + 20))}.`);
    return this.scanner.depth > 0;
  }

  private record(text: string): PlacedRecord {
    this.requireFewValues();
    this.scanner.commas = 0;
    if (text.length > MOST_COLUMNS) requireHeap(`The records of ${this.path}`, 1);
    const value = parseJson(text, this.keepsDigits, (error) =>
      refuseData(`${this.place()}: the record that starts here is not valid JSON: ${show(text)}.`, error),
    );
    const keys = this.count++ < SAMPLE_RECORDS ? writtenKeys(value, text) : undefined;
    // Records within an array may all be on one line, so messages give their numbers instead.
    return { value, keys, place: this.outer === 'none' ? this.recordLine : this.count };
  }
}

export async function jsonTable(
  input: Input,
  { prefix, encoding, edition, warn }: { prefix: string; encoding?: string; edition: number; warn: Warn },
): Promise<TableSource> {
  const isWrapped = /^\s*\[\s*[[\]{]/.test(prefix) && !/^\s*\[ *\[.*[^\],\s] *\]\r?\n\s*\[/.test(prefix);
  async function* batches(): AsyncGenerator<PlacedRecord[]> {
    const splitter = new RecordSplitter(input.path, isWrapped, edition >= 2);
    for await (const text of textChunks(input, encoding)) yield splitter.take(text);
    splitter.end();
  }
  const stream = {
    name: input.path,
    unit: isWrapped ? 'record' : 'line',
    batches: batches(),
    progress: input.progress,
  } as const;
  const sample = await sampleOf(stream);
  const values = sample.length === 1 && !isWrapped ? Object.values(sample[0].value as object) : [];
  const holdsRows = (value: unknown): boolean => Array.isArray(value) && value.some(isNested);
  if (values.some(holdsRows) || (values.length > 1 && values.every(isNested))) {
    refuseData(
      `${input.path} holds one object, and not a record for each row. Save an array of records; in pandas, with orient="records".`,
    );
  }
  return recordTable(stream, sample, warn);
}
