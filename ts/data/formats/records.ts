// Objects and arrays as the rows of a table. Nested values become columns such as "size.width".
import type { Warn } from '../../support/warnings.js';
import { grouped, show } from '../../support/wording.js';
import { indexNames } from '../rows/column-names.js';
import { refuseData } from '../rows/errors.js';
import { requireFewColumns } from '../rows/limits.js';
import type { TableBuilder, TableSource } from '../rows/table.js';

/** The columns are inferred from this many records. */
export const SAMPLE_RECORDS = 1000;
const DEEPEST = 8;

/** The keys that lead to a value within a record. */
export type Path = readonly string[];

export interface PlacedRecord {
  readonly value: unknown;
  /** The record's line or number, for messages. */
  readonly place: number;
  /** Its own keys in their written order, where an object would not keep that. */
  readonly keys?: readonly string[];
}

export function isNested(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !(value instanceof Date);
}

export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
}

export function valueAt(record: unknown, path: Path): unknown {
  let value = record;
  for (const key of path) value = isNested(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

/**
 * The keys of all records, nested as their values are. A key that first comes in a later record is placed
 * after the key that precedes it there.
 */
class KeyTree {
  private readonly inner = new Map<string, KeyTree>();
  /** The keys' order as a linked list: each key maps to the next, and undefined to the first. */
  private readonly after = new Map<string | undefined, string | undefined>();

  /** Merges a value's keys in, and returns how many columns that adds. */
  add(value: unknown, depth: number, keys?: readonly string[]): number {
    if (!isNested(value) || depth === DEEPEST) return 0;
    let previous: string | undefined;
    let added = 0;
    for (const key of keys ?? Object.keys(value)) {
      if (!this.inner.has(key)) {
        if (this.inner.size > 0) added++;
        this.inner.set(key, new KeyTree());
        this.after.set(key, this.after.get(previous)).set(previous, key);
      }
      added += this.inner.get(key)?.add(value[key], depth + 1) ?? 0;
      previous = key;
    }
    return added;
  }

  paths(prefix: Path, into: Path[] = []): Path[] {
    if (this.inner.size === 0) into.push(prefix);
    for (let key = this.after.get(undefined); key !== undefined; key = this.after.get(key))
      this.inner.get(key)?.paths([...prefix, key], into);
    return into;
  }
}

/** The path to each scalar of these records. Records that are scalars themselves give one empty path. */
export function pathsOf(records: readonly Omit<PlacedRecord, 'place'>[], name: string): Path[] {
  const tree = new KeyTree();
  let count = 1;
  for (const { value, keys } of records) {
    if (isList(value)) requireFewColumns(value.length, name);
    count += tree.add(value, 0, keys);
    requireFewColumns(count, name);
  }
  return tree.paths([]);
}

export function leafCount(value: unknown, depth: number = 0): number {
  if (!isNested(value) || depth === DEEPEST) return value === null || value === undefined ? 0 : 1;
  let count = 0;
  for (const inner of isList(value) ? Array.from(value) : Object.values(value))
    count += leafCount(inner, depth + 1);
  return count;
}

interface RecordStream {
  readonly name: string;
  readonly unit: TableSource['unit'];
  readonly batches: AsyncIterator<readonly PlacedRecord[]> | Iterator<readonly PlacedRecord[]>;
  progress(): number;
}

export async function sampleOf({ batches }: RecordStream): Promise<PlacedRecord[]> {
  const sample: PlacedRecord[] = [];
  while (sample.length < SAMPLE_RECORDS) {
    const { done, value } = await batches.next();
    if (done) break;
    for (const record of value) sample.push(record);
  }
  return sample;
}

/** A table's columns as `sample` shows them, and a way to add records to it. */
export class RecordColumns {
  readonly names: readonly string[];
  readonly hasHeader: boolean;
  private readonly paths: readonly Path[];
  private readonly width: number;
  private readonly placeOf: (record: PlacedRecord) => string;
  /** Where the first record is that has a value for which the sample had no column. */
  private firstWithMore: string | undefined;

  constructor(sample: readonly PlacedRecord[], name: string, unit: TableSource['unit']) {
    this.placeOf = ({ place }) => `${name}, ${unit} ${place}`;
    this.hasHeader = !isList(sample[0].value);
    this.width = isList(sample[0].value) ? sample[0].value.length : 0;
    for (const record of sample) this.check(record);
    this.paths = pathsOf(sample, name).filter((path) => path.length > 0);
    this.names = this.hasHeader ? this.paths.map((path) => path.join('.')) : indexNames(this.paths.length);
  }

  addTo(table: TableBuilder, columns: readonly number[], records: readonly PlacedRecord[]): void {
    const paths = columns.map((column) => this.paths[column]);
    for (const record of records) {
      this.check(record);
      table.addRow(record.place);
      for (let offset = 0; offset < paths.length; offset++) {
        const value = valueAt(record.value, paths[offset]);
        table.put(offset, isNested(value) && leafCount(value) === 0 ? undefined : value);
      }
      if (this.firstWithMore === undefined && this.hasMore(record.value))
        this.firstWithMore = this.placeOf(record);
    }
  }

  warnOfMore(warn: Warn): void {
    if (this.firstWithMore === undefined) return;
    warn(
      'DATA',
      `${this.firstWithMore} has a value for which the first ${grouped(SAMPLE_RECORDS)} records have no column, or have nested ones. Such values are left out.`,
    );
  }

  private hasMore(record: unknown): boolean {
    let known = 0;
    for (const path of this.paths) known += leafCount(valueAt(record, path));
    return leafCount(record) > known;
  }

  private check(record: PlacedRecord): void {
    const { value } = record;
    const fits = this.hasHeader
      ? isNested(value) && !isList(value)
      : isList(value) && value.length === this.width;
    if (fits) return;
    const expected = this.hasHeader
      ? 'an object of named values'
      : `an array of ${this.width} values, as the first is`;
    refuseData(`${this.placeOf(record)} must be ${expected}; got ${show(value)}.`);
  }
}

export function recordTable(stream: RecordStream, sample: readonly PlacedRecord[], warn: Warn): TableSource {
  const { name, unit, batches } = stream;
  if (sample.length === 0) refuseData(`${name} has no records.`);
  const found = new RecordColumns(sample, name, unit);
  return {
    name,
    names: found.names,
    hasHeader: found.hasHeader,
    unit,
    isArray: !found.hasHeader,
    hasNulls: true,
    progress: stream.progress,
    async read(table: TableBuilder, columns: readonly number[]): Promise<void> {
      found.addTo(table, columns, sample);
      for (let next = await batches.next(); !next.done; next = await batches.next())
        found.addTo(table, columns, next.value);
      found.warnOfMore(warn);
    },
  };
}
