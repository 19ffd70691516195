import { TextDecoder } from 'node:util';
import { refuseData } from '../rows/errors.js';
import type { Input } from './input.js';
import { FORMAT_TABLE, type Format } from './registry.js';
import { encodingOf } from './text.js';

const PREFIX_BYTES = 1 << 16;

/** Formats that are known but not read: their first bytes in hexadecimal, and what to tell the user. */
const UNREADABLE: readonly (readonly [RegExp, string])[] = [
  [/^425a683.314159/, 'is packed with bzip2. Unpack it first, or use gzip'],
  [/^fd377a585a00/, 'is packed with xz. Unpack it first, or use gzip'],
  [/^28b52ffd/, 'is packed with zstd. Unpack it first, or use gzip'],
  [/^d0cf11e0/, "is a spreadsheet's workbook. Save the sheet as CSV"],
  [/^4152524f573100/, 'is an Arrow file. Save it as Parquet'],
  [/^89484446/, 'is an HDF5 file. Save it as Parquet or .npz'],
];

const DETECTION_ORDER = Object.keys(FORMAT_TABLE) as Format[];

/** Detects the format from the first bytes and, for text, the file's name. `prefix` is the start of a text file. */
export async function detectFormat(
  input: Input,
  given: Format | undefined,
  encoding: string | undefined,
): Promise<{ format: Format; prefix: string }> {
  const bytes = await input.bytes.peek(PREFIX_BYTES);
  const binary = DETECTION_ORDER.find((format) => FORMAT_TABLE[format].matchesBytes?.(bytes, input));
  // A binary file skips the detection of an encoding, which takes longer than reading a small file does.
  if (binary) return { format: given ?? binary, prefix: '' };
  const prefix = new TextDecoder(encodingOf(bytes, encoding)).decode(bytes);
  if (given) return { format: given, prefix };
  if (bytes.length === 0) refuseData(`${input.path} is empty.`);

  const extension = /\.(\w+)(?:\.gz)?$/i.exec(input.path)?.[1].toLowerCase() ?? '';
  const unreadable = UNREADABLE.find(([pattern]) => pattern.test(bytes.toString('hex', 0, 8)));
  if (unreadable) refuseData(`${input.path} ${unreadable[1]}.`);
  if (prefix.startsWith('version https://git-lfs'))
    refuseData(`${input.path} is only a Git LFS pointer. Fetch the file with git lfs pull.`);

  const sample = { prefix, isWhole: bytes.length < PREFIX_BYTES, extension };
  const format = DETECTION_ORDER.find((each) => FORMAT_TABLE[each].matchesText?.(sample));
  return { format: format ?? 'csv', prefix };
}
