// Reads a Parquet file's columns, one row group at a time. hyparquet's own entry point plans the whole file
// for each column that is asked for, which takes time quadratic in their number.
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import {
  type ColumnMetaData,
  type FileMetaData,
  parquetSchema,
  type SchemaElement,
  type SchemaTree,
} from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { readColumn } from 'hyparquet/src/column.js';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { isFlatColumn } from 'hyparquet/src/schema.js';
import { sum } from '../../../support/numbers.js';
import { show } from '../../../support/wording.js';
import { requireNoBomb } from '../../rows/limits.js';
import { ColumnChunk, cursorOver } from './pages.js';

/**
 * This is far above deflate's ratio, since a column that hardly changes takes a few bytes however many rows it has.
 */
const MOST_RATIO = 10_000;
const VALUE_BYTES = 8;

export interface RandomAccess {
  readonly byteLength: number;
  slice(start: number, end?: number): ArrayBuffer;
}

type Pages = ReturnType<typeof readColumn>;

/**
 * Older writers keep text in plain binary columns. Other bytes become hexadecimal, or a hash if they are
 * long, so that distinct values stay distinct.
 */
function wordOfBytes(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const text = isUtf8(buffer) ? buffer.toString() : undefined;
  if (text !== undefined && !/\p{Cc}|^\s|\s$/u.test(text)) return text;
  return `0x${buffer.length <= 32 ? buffer.toString('hex') : createHash('sha256').update(buffer).digest('hex')}`;
}

/** The decimal digits of a big-endian integer in two's complement. */
function digitsOfBytes(bytes: Uint8Array): string {
  return String(BigInt.asIntN(8 * bytes.length, BigInt(`0x0${Buffer.from(bytes).toString('hex')}`)));
}

/** How a leaf is to be decoded, where hyparquet's way would merge different values. */
function exactDecoding(element: SchemaElement): {
  element: SchemaElement;
  stringFromBytes?: typeof wordOfBytes;
} {
  const { type, converted_type: converted, logical_type: logical, scale, precision = 0 } = element;
  const isBytes = type === 'BYTE_ARRAY' || type === 'FIXED_LEN_BYTE_ARRAY';
  const bare = { ...element, converted_type: undefined, logical_type: undefined };
  const asText = { ...bare, converted_type: 'UTF8' } as const;
  if (converted === 'DECIMAL' && !scale && precision > 15)
    return isBytes ? { element: asText, stringFromBytes: digitsOfBytes } : { element: bare };
  if (!isBytes || converted || logical) return { element };
  return { element: type === 'BYTE_ARRAY' ? element : asText, stringFromBytes: wordOfBytes };
}

function leavesOf(path: SchemaTree[]): SchemaTree[][] {
  const { children } = path[path.length - 1];
  return children.length === 0 ? [path] : children.flatMap((child) => leavesOf([...path, child]));
}

export class ParquetColumns {
  readonly columns: readonly SchemaTree[];
  private readonly path: string;
  private readonly file: RandomAccess;
  private readonly metadata: FileMetaData;
  private readonly edition: number;
  private readonly root: SchemaTree;
  /** The column chunks' metadata, by row group and then by a leaf's path. */
  private readonly chunks: ReadonlyMap<string, ColumnMetaData | undefined>[];
  private unpacked = 0;

  constructor(path: string, file: RandomAccess, metadata: FileMetaData, edition: number) {
    this.path = path;
    this.file = file;
    this.metadata = metadata;
    this.edition = edition;
    this.root = parquetSchema(metadata);
    this.columns = this.root.children;
    this.chunks = metadata.row_groups.map(
      ({ columns }) =>
        new Map(columns.map(({ meta_data: meta }) => [JSON.stringify(meta?.path_in_schema), meta])),
    );
    const counts = this.chunks.flatMap((group) =>
      Array.from(group.values(), (meta) => Math.abs(Number(meta?.num_values ?? 0))),
    );
    this.countUnpacked(VALUE_BYTES * Math.max(sum(counts), Number(metadata.num_rows)));
  }

  /**
   * The column's values in the first `count` rows of a row group, in pieces.
   *
   * @param binary The name of a nested field whose values stay bytes.
   */
  read(column: SchemaTree, group: number, count: number, binary?: string): ArrayLike<unknown>[] {
    try {
      const path = [this.root, column];
      if (isFlatColumn(path)) return this.flat(this.readLeaf(path, group).data, count);
      const leaves = leavesOf(path).map(
        (leaf) => [leaf[leaf.length - 1].path.join('.'), this.readLeaf(leaf, group, binary)] as const,
      );
      if (leaves.some(([, { numRows = 0 }]) => numRows < count))
        throw new Error('it lacks rows that the file claims');
      return [assembleColumn(column, new Map(leaves), DEFAULT_PARSERS, 0, count)];
    } catch (error) {
      if (error instanceof Error && !('code' in error && error.code === 'TOO_LARGE'))
        throw new Error(`in the column ${show(column.element.name)}, ${error.message}`, { cause: error });
      throw error;
    }
  }

  private readonly countUnpacked = (bytes: number): void => {
    this.unpacked += bytes;
    requireNoBomb(this.path, this.file.byteLength, this.unpacked, MOST_RATIO, 'save it as CSV or .npy');
  };

  private flat(pieces: Pages['data'], count: number): Pages['data'] {
    if (sum(pieces.map(({ length }) => length)) !== count)
      throw new Error('it lacks rows that the file claims');
    return pieces;
  }

  private readLeaf(schemaPath: SchemaTree[], group: number, binary?: string): Pages {
    const leaf = schemaPath[schemaPath.length - 1];
    const meta = this.chunks[group].get(JSON.stringify(leaf.path));
    if (!meta) throw new Error('a row group has no values');
    const start = Number(meta.dictionary_page_offset || meta.data_page_offset);
    const bytes = new Uint8Array(this.file.slice(start, start + Number(meta.total_compressed_size)));
    const chunk = new ColumnChunk(bytes, meta, schemaPath, this.countUnpacked);
    const isBinary = leaf.element.name === binary;
    const { element, ...parsers } =
      this.edition >= 2 && !isBinary ? exactDecoding(leaf.element) : { element: leaf.element };
    const pages = readColumn(
      cursorOver(chunk.pages),
      {
        groupStart: 0,
        selectStart: 0,
        selectEnd: Number(this.metadata.row_groups[group].num_rows),
      } as Parameters<typeof readColumn>[1],
      {
        ...meta,
        pathInSchema: leaf.path,
        element,
        schemaPath,
        ...(isBinary && { utf8: false }),
        parsers: { ...DEFAULT_PARSERS, ...parsers },
        compressors: chunk.compressors,
      },
    );
    for (const values of pages.data) if (Array.isArray(values)) this.inspect(values);
    return pages;
  }

  /**
   * Counts decoded text towards the limit, since a dictionary can repeat a long string at almost no cost in
   * the file. Also catches a damaged dictionary index, which decodes as undefined.
   */
  private inspect(values: readonly unknown[]): void {
    let characters = 0;
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      if (typeof value === 'string') characters += value.length;
      else if (value === undefined) throw new Error('a page points past its dictionary');
    }
    this.countUnpacked(characters);
  }
}
