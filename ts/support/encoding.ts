import { isAscii } from 'node:buffer';
import { requireDependency } from './package.js';

/** How many bytes are examined, from the first that is not ASCII. More would take longer and tell no more. */
export const ENCODING_SAMPLE_BYTES = 4096;
const UNICODE = ['UTF-8', 'UTF-16LE', 'UTF-16BE'];
/**
 * The least confidence that chardet gives to valid UTF-8. Its guesses among other encodings are unreliable on
 * tables, so they are not used.
 */
const MIN_CONFIDENCE = 80;

/** UTF-8, UTF-16 with a byte order mark, or else Windows-1252. */
export function detectEncoding(bytes: Uint8Array): string {
  if (isAscii(bytes)) return 'UTF-8';
  // With the byte before it, so that only the file's own start can pass for a byte order mark.
  const first = Math.max(bytes.findIndex((byte) => byte > 0x7f) - 1, 0);
  const { analyse } = requireDependency<typeof import('chardet')>('chardet');
  const matches = analyse(bytes.subarray(first, first + ENCODING_SAMPLE_BYTES));
  return (
    matches.find(({ name, confidence }) => UNICODE.includes(name) && confidence >= MIN_CONFIDENCE)?.name ??
    'windows-1252'
  );
}
