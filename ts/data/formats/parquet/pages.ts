// Checks and unpacks the pages of a column chunk. hyparquet believes every count that it reads, and a
// damaged one can keep it busy for minutes.
import { brotliDecompressSync, unzipSync } from 'node:zlib';
import type { ColumnMetaData, Compressors, SchemaTree } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { deltaBinaryUnpack } from 'hyparquet/src/delta.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { compressors, decompressZstd } from 'hyparquet-compressors';
import { crc32 } from '../../../support/crc.js';
import { sum } from '../../../support/numbers.js';

interface Cursor {
  readonly view: DataView;
  offset: number;
}

type PageHeader = ReturnType<typeof parquetHeader>;

/** Writers pad their last run, some by hundreds of values. */
const RUN_PADDING = 4096;

export function cursorOver(bytes: Uint8Array): Cursor {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength), offset: 0 };
}

function insist(holds: boolean, problem: string): void {
  if (!holds) throw new Error(`a page ${problem}`);
}

/** Decompressors whose output cannot exceed the size that they are given. */
const BOUNDED: Compressors = {
  ...compressors,
  GZIP: (input, size) => unzipSync(input, { maxOutputLength: size }),
  BROTLI: (input, size) => brotliDecompressSync(input, { maxOutputLength: size }),
  ZSTD: (input, size) => decompressZstd(input, new Uint8Array(size)),
  SNAPPY(input: Uint8Array, size: number): Uint8Array {
    insist(readVarInt(cursorOver(input)) === size, 'has two sizes');
    return (compressors.SNAPPY as NonNullable<Compressors['SNAPPY']>)(input, size);
  },
};

/** Walks the runs of the RLE and bit-packing hybrid, and gives how many values they hold. */
function countRuns(bytes: Uint8Array, bits: number, most: number): number {
  const cursor = cursorOver(bytes);
  let seen = 0;
  while (seen < most && cursor.offset < bytes.length) {
    const header = readVarInt(cursor) >>> 0;
    const [count, isPacked] = [header >>> 1, header % 2 === 1];
    seen += isPacked ? 8 * count : count;
    cursor.offset += isPacked ? count * bits : Math.ceil(bits / 8);
  }
  insist(bits <= 32 && seen <= most + RUN_PADDING, 'holds more values than it claims');
  return seen;
}

function checkLevels(bytes: Uint8Array, maxLevel: number, count: number): void {
  if (maxLevel > 0)
    insist(countRuns(bytes, 32 - Math.clz32(maxLevel), count) >= count, 'lacks values that it claims');
}

/** Checks the header of a delta-encoded list, and returns its count of values. */
function checkDeltas({ ...cursor }: Cursor, most: number): number {
  const [block, miniblocks, count] = [readVarInt(cursor), readVarInt(cursor), readVarInt(cursor)];
  insist(
    block > 0 && miniblocks > 0 && block % miniblocks === 0 && count >= 0 && count <= most,
    'has damaged deltas',
  );
  return count;
}

/** Checks a page's values, and returns how many bytes their shared prefixes will expand to. */
function checkValues(bytes: Uint8Array, encoding: string, type: string, count: number): number {
  if (bytes.length === 0) return 0;
  if (encoding === 'RLE' && type === 'BOOLEAN') countRuns(bytes.subarray(4), 1, count);
  else if (/RLE|DICTIONARY/.test(encoding)) countRuns(bytes.subarray(1), bytes[0], count);
  if (!encoding.startsWith('DELTA')) return 0;
  const cursor = cursorOver(bytes);
  const present = checkDeltas(cursor, count);
  if (encoding !== 'DELTA_BYTE_ARRAY') return 0;
  const prefixes = new Int32Array(present);
  deltaBinaryUnpack(cursor, present, prefixes);
  checkDeltas(cursor, count);
  return sum(prefixes.map(Math.abs));
}

export class ColumnChunk {
  /** The unpacked pages, by where their packed bytes start. */
  private readonly unpacked = new Map<number, Uint8Array>();
  private readonly meta: ColumnMetaData;
  /** The highest repetition level and definition level, in the order in which a page has them. */
  private readonly maxLevels: readonly number[];
  private readonly countUnpacked: (bytes: number) => void;
  private valuesLeft: number;
  /** The chunk's bytes, up to the end of its last page. */
  readonly pages: Uint8Array;

  /** @param countUnpacked Is called with a size before it is unpacked, and throws if the file is a bomb. */
  constructor(
    bytes: Uint8Array,
    meta: ColumnMetaData,
    path: SchemaTree[],
    countUnpacked: (bytes: number) => void,
  ) {
    this.meta = meta;
    this.maxLevels = [getMaxRepetitionLevel(path), getMaxDefinitionLevel(path)];
    this.countUnpacked = countUnpacked;
    this.valuesLeft = Number(meta.num_values);
    const cursor = cursorOver(bytes);
    while (this.valuesLeft > 0) {
      const header = parquetHeader(cursor);
      const { compressed_page_size: size, uncompressed_page_size: fullSize, crc } = header;
      insist(size >= 0 && fullSize >= 0 && cursor.offset + size <= bytes.length, 'is cut short');
      const page = bytes.subarray(cursor.offset, cursor.offset + size);
      cursor.offset += size;
      if (crc !== undefined) insist((crc32(page) ?? crc >>> 0) === crc >>> 0, 'has a wrong checksum');
      this.check(header, page);
    }
    this.pages = bytes.subarray(0, cursor.offset);
  }

  /** Decompressors for hyparquet, which return the pages that were already unpacked for the check. */
  get compressors(): Compressors {
    return { [this.meta.codec]: (input: Uint8Array) => this.unpacked.get(input.byteOffset) };
  }

  private unpack(packed: Uint8Array, size: number): Uint8Array {
    this.countUnpacked(size);
    // The LZ4 decoder fails on the empty dictionary of a column of nulls.
    const bytes = size === 0 ? new Uint8Array() : decompressPage(packed, size, this.meta.codec, BOUNDED);
    // A Buffer may lie within a pool, where a damaged length could reach other bytes.
    this.unpacked.set(packed.byteOffset, Buffer.isBuffer(bytes) ? new Uint8Array(bytes) : bytes);
    return bytes;
  }

  private check(header: PageHeader, page: Uint8Array): void {
    const { type, uncompressed_page_size: size, data_page_header: v1, data_page_header_v2: v2 } = header;
    if (type === 'DICTIONARY_PAGE') {
      const count = header.dictionary_page_header?.num_values ?? -1;
      insist(count >= 0 && count <= this.unpack(page, size).length + 2, 'claims more values than it holds');
      return;
    }
    const own = type === 'DATA_PAGE' ? v1 : type === 'DATA_PAGE_V2' ? v2 : undefined;
    if (!own) throw new Error('a page is of no known kind');
    const count = own.num_values;
    insist(count >= 0 && count <= this.valuesLeft, 'claims more values than its column');
    this.valuesLeft -= count;
    const values =
      'num_nulls' in own ? this.valuesOfV2(own, page, size) : this.valuesOfV1(this.unpack(page, size), count);
    this.countUnpacked(checkValues(values, String(own.encoding), this.meta.type, count));
  }

  /** The values of a version 1 page, in which each list of levels comes after its length. */
  private valuesOfV1(page: Uint8Array, count: number): Uint8Array {
    let rest = page;
    for (const maxLevel of this.maxLevels.filter((each) => each > 0)) {
      const end = 4 + cursorOver(rest).view.getUint32(0, true);
      checkLevels(rest.subarray(4, end), maxLevel, count);
      rest = rest.subarray(end);
    }
    return rest;
  }

  /** The values of a version 2 page, whose header has the levels' lengths. Only the values are compressed. */
  private valuesOfV2(
    own: NonNullable<PageHeader['data_page_header_v2']>,
    page: Uint8Array,
    size: number,
  ): Uint8Array {
    const { num_values: count, num_nulls: nulls } = own;
    const lengths = [own.repetition_levels_byte_length, own.definition_levels_byte_length];
    const start = sum(lengths);
    const areInRange = lengths.every((length) => length >= 0);
    insist(
      areInRange && start <= Math.min(size, page.length) && nulls >= 0 && nulls <= count,
      'has a damaged header',
    );
    checkLevels(page.subarray(0, lengths[0]), this.maxLevels[0], count);
    checkLevels(page.subarray(lengths[0], start), this.maxLevels[1], count);
    const values = page.subarray(start);
    return own.is_compressed === false || size === start ? values : this.unpack(values, size - start);
  }
}
