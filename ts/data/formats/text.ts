// Bytes as text, a chunk at a time.
import { isAscii } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { detectEncoding, ENCODING_SAMPLE_BYTES } from '../../support/encoding.js';
import { errnoOf } from '../../support/files.js';
import { byteSize } from '../../support/wording.js';
import { refuseData, refuseSize } from '../store/errors.js';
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

async function* decoded({ path, bytes }: Input, given: string | undefined): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  try {
    for await (const chunk of bytes.chunks()) {
      // ASCII is the same in each encoding that is detected, so the choice waits for other bytes.
      if (!decoder && (given || !isAscii(chunk))) {
        const sample = Buffer.concat([chunk, await bytes.peek(ENCODING_SAMPLE_BYTES)]);
        decoder = new TextDecoder(encodingOf(sample, given), { fatal: true });
      }
      yield decoder?.decode(chunk, { stream: true }) ?? chunk.toString('latin1');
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
export async function* textChunks(input: Input, encoding: string | undefined): AsyncGenerator<string> {
  let endedInReturn = false;
  for await (const chunk of decoded(input, encoding)) {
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
export async function* lineChunks(input: Input, encoding: string | undefined): AsyncGenerator<string> {
  let rest = '';
  for await (const text of textChunks(input, encoding)) {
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
