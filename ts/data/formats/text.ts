// Bytes as text, a chunk at a time.
import { isAscii } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { detectEncoding, ENCODING_SAMPLE_BYTES } from '../../support/encoding.js';
import { errnoOf } from '../../support/files.js';
import { byteSize } from '../../support/wording.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import { type ByteStream, CHUNK_BYTES, LARGE_CHUNK_BYTES } from './byte-stream.js';
import type { Input } from './input.js';

/** The most characters that one line or record may have. */
export const LONGEST_LINE = 1 << 25;

/** The encoding's standard name, if Node knows it. Python's spellings work too. */
export function encodingNamed(label: string): string | undefined {
  for (const spelling of [label, label.replace(/-sig$|(?<=^latin)-/i, '').replace('_', '-')]) {
    try {
      return new TextDecoder(spelling).encoding;
    } catch {
      // Not known by this spelling.
    }
  }
  return undefined;
}

/** The encoding to decode with. Detected UTF-16 overrides `given`, since the file itself shows its byte order. */
export function encodingOf(bytes: Uint8Array, given: string | undefined): string {
  const found = detectEncoding(bytes);
  return given === undefined || found.startsWith('UTF-16') ? found : given;
}

export interface TakenLines {
  readonly lines: number;
  readonly bytes: number;
}

/** A way for lines of ASCII to reach their reader as bytes. It is tried between chunks of text, once `take` is set. */
export interface Shortcut {
  /** Gets whole lines, and returns how many bytes of them it took from the start. */
  take?: (lines: Buffer) => number;
}

const NEWLINE = 10;

/** Gives lines to `take` until it leaves one. The stream must be at the start of a line. */
async function takeShortcut(bytes: ByteStream, take: (lines: Buffer) => number): Promise<void> {
  const takesAll = (lines: Buffer): boolean => {
    const taken = lines.length > 0 ? take(lines) : 0;
    if (taken < lines.length) left.push(lines.subarray(taken));
    return taken === lines.length;
  };
  /** What has been read and not taken. While all goes well, that is the start of one line. */
  let left: Buffer[] = [];
  for (let chunk = await bytes.next(), length = 0; chunk; chunk = await bytes.next()) {
    const [first, last] = [chunk.indexOf(NEWLINE) + 1, chunk.lastIndexOf(NEWLINE) + 1];
    if (first === 0) {
      left.push(chunk);
      length += chunk.length;
      if (length > LONGEST_LINE / 4) break;
      continue;
    }
    const head = Buffer.concat([...left, chunk.subarray(0, first)]);
    [left, length] = [[], 0];
    if (!takesAll(head)) {
      left.push(chunk.subarray(first));
      break;
    }
    const goesOn = takesAll(chunk.subarray(first, last));
    left.push(chunk.subarray(last));
    if (!goesOn) break;
    bytes.chunkBytes = Math.min(2 * bytes.chunkBytes, LARGE_CHUNK_BYTES);
  }
  bytes.chunkBytes = CHUNK_BYTES;
  // As one chunk, so that the text goes on in pieces of the usual size.
  const rest = Buffer.concat([...left, await bytes.take(CHUNK_BYTES)]);
  if (rest.length > 0) bytes.putBack(rest);
}

async function* decoded(
  { path, bytes }: Input,
  given: string | undefined,
  shortcut?: Shortcut,
): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  try {
    for await (const chunk of bytes.chunks()) {
      // ASCII is the same in each encoding that is detected, so the choice waits for other bytes.
      if (!decoder && (given || !isAscii(chunk))) {
        const sample = Buffer.concat([chunk, await bytes.peek(ENCODING_SAMPLE_BYTES)]);
        decoder = new TextDecoder(encodingOf(sample, given), { fatal: true });
      }
      const textOf = (part: Buffer): string =>
        decoder?.decode(part, { stream: true }) ?? part.toString('latin1');
      // In these encodings a line break is one byte, after which the decoder holds nothing back.
      const take = !decoder || /^(utf-8|windows-1252)$/.test(decoder.encoding) ? shortcut?.take : undefined;
      const end = take ? chunk.lastIndexOf(NEWLINE) + 1 : 0;
      if (!take || end === 0) {
        yield textOf(chunk);
        continue;
      }
      if (end < chunk.length) bytes.putBack(chunk.subarray(end));
      yield textOf(chunk.subarray(0, end));
      await takeShortcut(bytes, take);
    }
    yield decoder?.decode() ?? '';
  } catch (error) {
    if (errnoOf(error) !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    refuseData(
      `${path} is not all valid ${decoder?.encoding.toUpperCase()}. Save it as UTF-8, or name its encoding (data.encoding).`,
      error,
    );
  }
}

/** The file's text in chunks, with every line break as "\n". */
export async function* textChunks(
  input: Input,
  encoding: string | undefined,
  shortcut?: Shortcut,
): AsyncGenerator<string> {
  let endedInReturn = false;
  for await (const chunk of decoded(input, encoding, shortcut)) {
    if (chunk === '') continue;
    if (chunk.includes('\0')) {
      refuseData(
        `${input.path} is not a text file. Save it as CSV in UTF-8 or, if it is UTF-16, set data.encoding to that.`,
      );
    }
    const text: string = endedInReturn && chunk[0] === '\n' ? chunk.slice(1) : chunk;
    endedInReturn = text.endsWith('\r');
    yield text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
  }
}

export function requireShortLine(length: number, place: string): void {
  if (length > LONGEST_LINE)
    refuseSize(`${place} has a row of more than ${byteSize(LONGEST_LINE)}, which is the limit.`);
}

/** The file's text in chunks of whole lines, each without its last line break. */
export async function* lineChunks(
  input: Input,
  encoding: string | undefined,
  shortcut?: Shortcut,
): AsyncGenerator<string> {
  let rest = '';
  for await (const text of textChunks(input, encoding, shortcut)) {
    const end = text.lastIndexOf('\n');
    // `join` gives a flat string, which is faster to scan than what `+` gives.
    if (end >= 0) yield [rest, text.slice(0, end)].join('');
    rest = end >= 0 ? text.slice(end + 1) : rest + text;
    requireShortLine(rest.length, input.path);
  }
  if (rest !== '') yield rest;
}

export function countBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}
