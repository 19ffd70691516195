import { TextDecoder } from 'node:util';
import { refuseData } from '../store/errors.js';
import type { Input } from './input.js';
import { encodingOf } from './text.js';

export const FORMATS = [
  'csv',
  'tsv',
  'json',
  'jsonl',
  'parquet',
  'arff',
  'leaf',
  'libsvm',
  'npy',
  'npz',
  'idx',
] as const;
export type Format = (typeof FORMATS)[number];

const PREFIX_BYTES = 1 << 16;

const UNREADABLE: readonly (readonly [RegExp, string])[] = [
  [/^425a683.314159/, 'is packed with bzip2. Unpack it first, or use gzip'],
  [/^fd377a585a00/, 'is packed with xz. Unpack it first, or use gzip'],
  [/^28b52ffd/, 'is packed with zstd. Unpack it first, or use gzip'],
  [/^d0cf11e0/, "is a spreadsheet's workbook. Save the sheet as CSV"],
  [/^4152524f573100/, 'is an Arrow file. Save it as Parquet'],
  [/^89484446/, 'is an HDF5 file. Save it as Parquet or .npz'],
];

/** Whether text starts as LIBSVM does. A table's times of day, such as 12:30, do not. */
function looksLikeLibsvm(prefix: string): boolean {
  const lines = prefix.split(/[\r\n]+/, 200).map((line) => line.replace(/#.*/, '').trim());
  const words = lines
    .filter(Boolean)
    .slice(0, 5)
    .map((line) => line.split(/\s+/, 3));
  const isPair = (word: string): boolean => /^(qid|sid|cost|\d+):[^,;:|]*$/.test(word);
  const fits = ([first, ...rest]: string[]): boolean =>
    rest.every(isPair) && (rest.length > 0 || /^[\d+-]/.test(first));
  return (
    words.length > 0 && fits(words[0]) && words.some((line) => fits(line) && isPair(line[line.length - 1]))
  );
}

/** Its list of users may be longer than the head. A record that starts alike would have ended by then. */
function looksLikeLeaf(prefix: string, isWhole: boolean): boolean {
  if (!/^\s*\{\s*"/.test(prefix)) return false;
  if (/"user_data"\s*:\s*\{\s*"(?:[^"\\]|\\.){0,200}"\s*:\s*\{\s*"[xy]"\s*:\s*\[/.test(prefix)) return true;
  return (
    !isWhole && /^\s*\{\s*"(users|num_samples|hierarchies)"\s*:\s*\[/.test(prefix) && !/\}\s*\{/.test(prefix)
  );
}

function looksLikeArff(prefix: string): boolean {
  return /^\s*@relation\s+\S/i.test(prefix.split(/[\r\n]+/).find((line) => /^\s*[^\s%]/.test(line)) ?? '');
}

function binaryFormatOf(bytes: Buffer): Format | undefined {
  const magic = bytes.toString('latin1', 0, 8);
  if (magic.startsWith('\x93NUMPY')) return 'npy';
  if (magic.startsWith('PK\x03\x04')) return 'npz';
  if (magic.startsWith('PAR1') && bytes.includes(0)) return 'parquet';
  return /^00000[89b-e]0[1-9]/.test(bytes.toString('hex', 0, 4)) ? 'idx' : undefined;
}

/** By the first bytes, and for text by the name too. `prefix` is the start of a text file. */
export async function detectFormat(
  input: Input,
  given: Format | undefined,
  encoding: string | undefined,
): Promise<{ format: Format; prefix: string }> {
  const bytes = await input.bytes.peek(PREFIX_BYTES);
  const binary = binaryFormatOf(bytes);
  // Looking for an encoding would take longer than reading a small file does.
  if (binary) return { format: given ?? binary, prefix: '' };
  const prefix = new TextDecoder(encodingOf(bytes, encoding)).decode(bytes);
  const found = (format: Format): { format: Format; prefix: string } => ({ format, prefix });
  if (given) return found(given);
  if (bytes.length === 0) refuseData(`${input.path} is empty.`);

  const extension = /\.(\w+)(?:\.gz)?$/i.exec(input.path)?.[1].toLowerCase() ?? '';
  const unreadable = UNREADABLE.find(([pattern]) => pattern.test(bytes.toString('hex', 0, 8)));
  if (unreadable) refuseData(`${input.path} ${unreadable[1]}.`);
  if (prefix.startsWith('version https://git-lfs'))
    refuseData(`${input.path} is only a Git LFS pointer. Fetch the file with git lfs pull.`);

  if (extension === 'arff' || looksLikeArff(prefix)) return found('arff');
  if (looksLikeLeaf(prefix, bytes.length < PREFIX_BYTES)) return found('leaf');
  if (['csv', 'tsv'].includes(extension)) return found('csv');
  if (['json', 'jsonl', 'ndjson'].includes(extension) || /^\s*(\[\s*)?\{\s*"/.test(prefix))
    return found('json');
  if (['libsvm', 'svm', 'svmlight'].includes(extension) || looksLikeLibsvm(prefix)) return found('libsvm');
  return found('csv');
}
