// A Parquet file as a table, with a column for each scalar of a nested value.
import { closeSync, openSync, readSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type FileMetaData, parquetMetadataAsync, type SchemaElement, type SchemaTree } from 'hyparquet';
import { requireMemory } from '../../../support/machine/memory.js';
import { sum } from '../../../support/numbers.js';
import type { Warn } from '../../../support/warnings.js';
import { show } from '../../../support/wording.js';
import type { DeclaredType } from '../../rows/examples.js';
import { requireFewColumns } from '../../rows/limits.js';
import type { TableBuilder, TableSource } from '../../rows/table.js';
import type { ImageOptions, ImageSource } from '../images/builder.js';
import { allBytes, type Input, refuseUnreadable } from '../input.js';
import { leafCount, type Path, pathsOf, SAMPLE_RECORDS, valueAt } from '../records.js';
import { ParquetColumns, type RandomAccess } from './columns.js';
import { type ParquetFile, parquetImages } from './images.js';

/** One column of the table: a flat Parquet column, or one scalar within a nested one. */
interface Field {
  readonly column: SchemaTree;
  /** Empty for a flat column. */
  readonly path: Path;
  /** How many fields the column has. */
  readonly width: number;
}

function readRange(path: string, start: number, end: number): ArrayBuffer {
  const bytes = new Uint8Array(end - start);
  const file = openSync(path, 'r');
  try {
    if (readSync(file, bytes, 0, bytes.length, start) < bytes.length) throw new Error('it is cut short');
    return bytes.buffer;
  } finally {
    closeSync(file);
  }
}

async function accessTo(input: Input): Promise<RandomAccess> {
  const held = input.size === undefined ? await allBytes(input) : undefined;
  const byteLength = held?.length ?? input.size ?? 0;
  return {
    byteLength,
    slice(start: number, end: number = byteLength): ArrayBuffer {
      if (!(start >= 0 && start <= end && end <= byteLength)) throw new Error('it points past its own end');
      if (end - start >= 2 ** 31) throw new Error('a column of one row group is over the limit of 2 GB');
      return held ? new Uint8Array(held.subarray(start, end)).buffer : readRange(input.path, start, end);
    },
  };
}

function pandasIndex({ key_value_metadata: pairs }: FileMetaData): unknown[] {
  return JSON.parse(pairs?.find(({ key }) => key === 'pandas')?.value ?? '{}').index_columns ?? [];
}

/** A time of day is stored as a count of some unit, and would pass for a number. */
function declaredBy({
  type,
  converted_type: converted,
  logical_type: logical,
}: SchemaElement): DeclaredType | undefined {
  const kind = logical?.type ?? converted ?? 'INTEGER';
  if (/^TIME($|_)/.test(kind)) return 'time';
  return (type === 'INT32' || type === 'INT64') && /^U?INT/.test(kind) ? 'integer' : undefined;
}

function fieldsOf({ path: name, metadata, reader, groupSizes }: ParquetFile): Field[] {
  const fields: Field[] = [];
  for (const column of reader.columns) {
    const sample: { value: unknown }[] = [];
    for (let group = 0; column.children.length > 0 && group < groupSizes.length; group++) {
      const count = Math.min(groupSizes[group], SAMPLE_RECORDS - sample.length);
      if (count > 0) sample.push(...Array.from(reader.read(column, group, count)[0], (value) => ({ value })));
    }
    const paths = pathsOf(sample, name);
    for (const path of paths) requireFewColumns(fields.push({ column, path, width: paths.length }), name);
  }
  // pandas saves a named index last, where it would be taken for the target.
  const index = pandasIndex(metadata);
  const isIndex = ({ column }: Field): number => Number(index.includes(column.element.name));
  return fields.sort((a, b) => isIndex(b) - isIndex(a));
}

async function open(input: Input, edition: number): Promise<ParquetFile> {
  const file = await accessTo(input);
  const metadata = await parquetMetadataAsync(file);
  const groupSizes = metadata.row_groups.map((group) => Number(group.num_rows));
  if (sum(groupSizes) !== Number(metadata.num_rows) || groupSizes.some((size) => size < 0))
    throw new Error('its row counts disagree');
  if (!metadata.schema.every(({ name }) => typeof name === 'string')) throw new Error('a column has no name');
  const reader = new ParquetColumns(input.path, file, metadata, edition);
  for (const { total_byte_size: size = 0 } of metadata.row_groups)
    requireMemory(Number(size) || 0, `A row group of ${input.path}`, 'Save it with smaller row groups.');
  return { path: input.path, metadata, reader, groupSizes };
}

function parquetTable(file: ParquetFile, warn: Warn): TableSource {
  const { path: name, reader, groupSizes } = file;
  const damaged = (error: unknown): never => refuseUnreadable(name, 'Parquet', error);
  const fields = fieldsOf(file);

  // One column of one row group is read at a time, since its values are boxed until they are in the table.
  const readInto = async (table: TableBuilder, columns: readonly number[]): Promise<void> => {
    table.expectRows(sum(groupSizes));
    const offsetsOf = new Map<SchemaTree, number[]>();
    for (const [offset, index] of columns.entries())
      if (!offsetsOf.get(fields[index].column)?.push(offset)) offsetsOf.set(fields[index].column, [offset]);
    const uneven = new Set<SchemaTree>();
    const firstRow = table.rowCount;
    for (const [group, size] of groupSizes.entries()) {
      const start = table.rowCount;
      table.holdNextRows();
      for (const [column, offsets] of size > 0 ? offsetsOf : []) {
        const pieces = reader.read(column, group, size);
        while (table.rowCount < start + size) table.addRow(table.rowCount - firstRow + 1);
        const own = offsets.map((offset) => fields[columns[offset]]);
        let row = start;
        for (const values of pieces) {
          for (let at = 0; at < values.length; at++) {
            table.moveTo(row++);
            for (let i = 0; i < offsets.length; i++) table.put(offsets[i], valueAt(values[at], own[i].path));
            if (leafCount(values[at]) > own[0].width) uneven.add(column);
          }
        }
      }
      await nextTurn();
    }
    for (const { element } of uneven)
      warn(
        'DATA',
        `Later rows of ${name} hold more values in ${show(element.name)} than the first do. Those are left out.`,
      );
  };
  return {
    name,
    names: fields.map(({ column, path }) => [column.element.name, ...path].join('.')),
    declared: fields.map(({ column }) => declaredBy(column.element)),
    hasHeader: true,
    hasNulls: true,
    unit: 'record',
    progress: () => 1,
    read: (table, columns) => readInto(table, columns).catch(damaged),
  };
}

export async function openParquet(
  input: Input,
  options: ImageOptions & { readonly edition: number },
): Promise<TableSource | ImageSource> {
  try {
    const file = await open(input, options.edition);
    return parquetImages(file, options) ?? parquetTable(file, options.warn);
  } catch (error) {
    return refuseUnreadable(input.path, 'Parquet', error);
  }
}
