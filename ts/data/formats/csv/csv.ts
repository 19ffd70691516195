// Delimited text as rows of cells. What the cells mean is up to the caller.
import type * as PapaParse from 'papaparse';
import { requireDependency } from '../../../support/package.js';
import { EDITION } from '../../rows/edition.js';
import { refuseData } from '../../rows/errors.js';
import { Numerals } from '../../rows/numerals.js';
import type { Input } from '../input.js';
import { countBreaks, LONGEST_LINE, lineChunks, type Shortcut, type TakenLines } from '../text.js';
import { BLANKS, detectDelimiter, requireFewCells, SAMPLE_ROWS } from './delimiters.js';

// Papa Parse is required, since importing it would have Node scan its source for exports on every start.
const papa = (): typeof PapaParse => requireDependency('papaparse');

const SAMPLE_CHARACTERS = 1 << 21;
const HEAD_LINES = 10;

export interface CsvOptions {
  /** The character between cells, where ' ' means any run of spaces and tabs. It is detected by default. */
  readonly delimiter?: string;
  /** The encoding of text files. By default UTF-8, UTF-16 or Windows-1252 is detected. */
  readonly encoding?: string;
  /** How many lines to skip at the start of each CSV or LIBSVM file. */
  readonly skipRows?: number;
  readonly edition?: number;
}

export interface CsvRow {
  readonly cells: readonly string[];
  readonly line: number;
}

interface RowVisitor {
  /** Gets the trimmed cells of each row; a blank line has one empty cell. */
  row(cells: string[], line: number): void;
  /**
   * A fast path, which is offered whole lines and takes some from the start. They are UTF-8 if `isDecoded`, and else
   * the file's own bytes, of which it may take only ASCII.
   */
  plainLines?(text: Buffer, line: number, isDecoded: boolean): TakenLines;
}

async function* afterLines(chunks: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  let left = count;
  for await (const chunk of chunks) {
    const lines = left > 0 ? chunk.split('\n') : [chunk];
    if (lines.length > left) yield lines.slice(left).join('\n');
    left = Math.max(left - lines.length, 0);
  }
}

/**
 * The fast path starts only at the start of a piece, and only after the header and a first decimal have been read.
 * So the first lines become a piece of their own, unless a quoted cell could run past them.
 */
function withHeadApart(text: string): string[] {
  const head = text.split('\n', HEAD_LINES).join('\n');
  return head.length === text.length || text.includes('"') ? [text] : [head, text.slice(head.length + 1)];
}

export class CsvFile {
  readonly path: string;
  readonly delimiter: string;
  readonly numerals: Numerals;
  /** The first rows that are not empty. */
  readonly sample: CsvRow[] = [];
  /** Whether runs of spaces and tabs separate the cells. Each run is turned into `delimiter` before parsing. */
  readonly isSpaced: boolean;
  private readonly firstLine: number;
  private readonly prefix: string;
  private readonly rest: AsyncIterable<string>;
  private readonly shortcut: Shortcut;

  static async open(input: Input, options: CsvOptions = {}): Promise<CsvFile> {
    const shortcut: Shortcut = {};
    const chunks = afterLines(lineChunks(input, options.encoding, shortcut), options.skipRows ?? 0);
    const prefix: string[] = [];
    for (let lines = 0, length = 0; lines < SAMPLE_ROWS && (lines < 5 || length < SAMPLE_CHARACTERS); ) {
      const { done, value } = await chunks.next();
      if (done) break;
      requireFewCells(value, options.delimiter, input.path);
      prefix.push(value);
      lines += countBreaks(value) + 1;
      length += value.length;
    }
    return new CsvFile(input.path, prefix.join('\n'), chunks, shortcut, options);
  }

  private constructor(
    path: string,
    prefix: string,
    rest: AsyncIterable<string>,
    shortcut: Shortcut,
    options: CsvOptions,
  ) {
    this.path = path;
    this.rest = rest;
    this.shortcut = shortcut;
    this.firstLine = 1 + (options.skipRows ?? 0);
    // Excel's first line, "sep=;", becomes an empty one, which keeps the line numbers.
    const declared = /^sep=(.)\n/i.exec(prefix)?.[1];
    this.prefix = declared ? prefix.slice(5) : prefix;
    const preview = (delimiter: string): string[][] =>
      papa().parse<string[]>(this.prefix, { delimiter, newline: '\n', preview: SAMPLE_ROWS }).data;
    const found =
      options.delimiter ?? declared ?? detectDelimiter(this.prefix, preview, options.edition ?? EDITION);
    this.isSpaced = found === BLANKS;
    this.delimiter = this.isSpaced ? '\t' : found;
    this.parse(this.prefix, this.firstLine, (cells, line) => {
      if (cells.some((cell) => cell !== '')) this.sample.push({ cells, line });
      return this.sample.length < SAMPLE_ROWS;
    });
    const cells = this.sample.flatMap((row) => row.cells.slice(0, 50));
    this.numerals = new Numerals(path, this.delimiter, cells);
  }

  /** Visits every row. The file is streamed, so this can be called only once. */
  async forEachRow(visitor: RowVisitor): Promise<void> {
    let line = this.firstLine;
    /** A row whose quoted cell runs on into the next chunk, and its length when it was last parsed. */
    let open = '';
    let parsedLength = 0;
    const takePlain = (text: Buffer, isDecoded: boolean): number => {
      const taken = open === '' ? visitor.plainLines?.(text, line, isDecoded) : undefined;
      line += taken?.lines ?? 0;
      return taken?.bytes ?? 0;
    };
    const hasFastPath = visitor.plainLines && !this.isSpaced;
    const take = (chunk: string): void => {
      let text = chunk;
      if (hasFastPath) {
        const bytes = Buffer.from(`${text}\n`);
        const taken = takePlain(bytes, true);
        if (taken === bytes.length) return;
        if (taken > 0) text = bytes.toString('utf8', taken, bytes.length - 1);
      }
      const start = line;
      const end = this.parse(text, line, (cells, at) => visitor.row(cells, at) === undefined);
      line = end.line;
      open = end.isOpen
        ? text
            .split('\n')
            .slice(line - start)
            .join('\n')
        : '';
      parsedLength = open.length;
    };
    for (const piece of withHeadApart(this.prefix)) take(piece);
    if (hasFastPath) this.shortcut.take = (bytes) => takePlain(bytes, false);
    for await (const chunk of this.rest) {
      requireFewCells(chunk, this.isSpaced ? BLANKS : this.delimiter, this.path);
      if (open === '') take(chunk);
      else {
        open += `\n${chunk}`;
        if (open.length > 2 * parsedLength) take(open);
        if (open.length > LONGEST_LINE) break;
      }
    }
    if (open !== '') take(open);
    if (open !== '') this.refuseQuote(line);
  }

  private refuseQuote(line: number): never {
    return refuseData(
      `${this.path}, line ${line}: a quoted cell is not closed properly. A quote within one must be doubled.`,
    );
  }

  /**
   * Removes padding, since the parser knows only one delimiter, and sees a quote only at the very start of a cell.
   */
  private unpadded(padded: string): string {
    if (this.isSpaced)
      return padded.replace(
        /("[^"]*")|^[ \t]+|([ \t]+)(\n|$)?/gm,
        (_, quoted, blanks, end) => quoted ?? end ?? (blanks ? '\t' : ''),
      );
    // The parser also refuses padding after the text's last quote.
    const text =
      padded.endsWith(' ') && padded.trimEnd().endsWith('"') ? padded.replace(/(?<! ) +$/, '') : padded;
    if (!text.includes(' "')) return text;
    const startsCell = (at: number): boolean =>
      at === 0 || text[at - 1] === this.delimiter || text[at - 1] === '\n';
    return text.replace(/"[^"]*"| +/g, (found, at) =>
      found[0] === ' ' && text[at + found.length] === '"' && startsCell(at) ? '' : found,
    );
  }

  /** Visits rows until `visit` returns false or a quoted cell is left open, and gives the line after them. */
  private parse(
    text: string,
    firstLine: number,
    visit: (cells: string[], line: number) => boolean,
  ): { line: number; isOpen: boolean } {
    const { data, errors } = papa().parse<string[]>(this.unpadded(text), {
      delimiter: this.delimiter,
      newline: '\n',
    });
    if (data.length === 0) data.push(['']);
    const hasQuotes = text.includes('"');
    let line = firstLine;
    for (let row = 0; row < data.length; row++) {
      if (row === errors[0]?.row)
        return errors[0].code === 'MissingQuotes' ? { line, isOpen: true } : this.refuseQuote(line);
      const cells = data[row];
      let lines = 1;
      for (let i = 0; i < cells.length; i++) {
        if (hasQuotes) lines += countBreaks(cells[i]);
        cells[i] = cells[i].trim();
      }
      if (!visit(cells, line)) break;
      line += lines;
    }
    return { line, isOpen: false };
  }
}
