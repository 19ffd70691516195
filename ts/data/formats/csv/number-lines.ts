// The fast path of a CSV table: the addon reads lines of plain numbers straight into the table's rows, on
// several threads. Without the addon every line goes through the parser, with the same result.
import { nativeIfAny, streamingThreads } from '../../../support/native.js';
import type { Values } from '../../rows/row-matrix.js';
import type { TableBuilder } from '../../rows/table.js';
import type { TakenLines } from '../text.js';

/** native/rows/number_lines.h describes these. */
interface LineAddon {
  countLines(text: Uint8Array): number;
  takeNumberLines(
    text: Uint8Array,
    delimiter: number,
    allowsPoints: boolean,
    isDecoded: boolean,
    offsets: Int32Array,
    limits: Float64Array,
    blocks: readonly Values[],
    firstRow: number,
    threads: number,
  ): TakenLines;
}

const NO_LINES: TakenLines = { lines: 0, bytes: 0 };

export class NumberLines {
  private readonly table: TableBuilder;
  private readonly delimiter: number;
  private readonly offsets: Int32Array;
  private readonly limits: Float64Array;

  /** Gives nothing if no line of the table can take the fast path. Of its `width` columns, `columns` are stored. */
  static for(
    table: TableBuilder,
    delimiter: string,
    width: number,
    columns: readonly number[],
  ): NumberLines | undefined {
    const isPlainDelimiter = /^[^\d.e+\-\r\n\u0080-\uffff]$/i.test(delimiter);
    return isPlainDelimiter && table.takesPlainNumbers && columns.length > 0
      ? new NumberLines(table, delimiter, width, columns)
      : undefined;
  }

  private constructor(table: TableBuilder, delimiter: string, width: number, columns: readonly number[]) {
    this.table = table;
    this.delimiter = delimiter.charCodeAt(0);
    this.offsets = new Int32Array(width).fill(-1);
    for (const [offset, column] of columns.entries()) this.offsets[column] = offset;
    this.limits = table.plainLimits();
  }

  /** Takes lines from the start of `text`, which ends in a line break, for as long as they are plain. */
  take(text: Uint8Array, firstLine: number, allowsPoints: boolean, isDecoded: boolean): TakenLines {
    const addon = nativeIfAny<LineAddon>();
    if (!addon) return NO_LINES;
    const { table, delimiter, offsets, limits } = this;
    // A plain line has a delimiter or a line break for each column. Text with more lines would get room that it
    // never fills.
    const lines = addon.countLines(text);
    if (lines * offsets.length > text.length) return NO_LINES;
    const { blocks, firstRow } = table.roomFor(lines);
    const threads = streamingThreads();
    const taken = addon.takeNumberLines(
      text,
      delimiter,
      allowsPoints,
      isDecoded,
      offsets,
      limits,
      blocks,
      firstRow,
      threads,
    );
    table.addWrittenRows(taken.lines, firstLine);
    return taken;
  }
}
