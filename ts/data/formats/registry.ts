// Every file format: its name, how it is detected and how it is read. To add one, write its reader, and
// give it a name in `FORMATS` and an entry in `FORMAT_TABLE`. The compiler refuses one without the other.
import type { Warn } from '../../support/warnings.js';
import type { Examples, Splits, TableLayout } from '../rows/examples.js';
import type { TableSource } from '../rows/table.js';
import type { CsvOptions } from './csv/csv.js';
import type { HeaderOptions } from './csv/header.js';
import type { ImageOptions, ImageSource } from './images/builder.js';
import { isPickledBatch, isTar, looksLikeBatch } from './images/cifar-names.js';
import { imageKindOf, isReadImageName } from './images/kinds.js';
import type { Input } from './input.js';

/** The values of `data.format`, in the order that the help lists them. */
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
  'image',
  'cifar',
] as const;
export type Format = (typeof FORMATS)[number];

/** What a reader is told beside its file. */
interface ReaderOptions extends CsvOptions, ImageOptions, Pick<HeaderOptions, 'header' | 'missingValues'> {
  readonly edition: number;
  /** The start of the file, if it is text. */
  readonly prefix: string;
  /** The layout of an earlier table, whose columns this file should have. */
  readonly expected?: TableLayout;
}

/** What detection knows of a file that is not binary. */
interface TextSample {
  readonly prefix: string;
  /** Whether `prefix` is the whole file. */
  readonly isWhole: boolean;
  /** In lower case, without the dot and without a final .gz. */
  readonly extension: string;
}

/** Collects the rows of one or more files of one format. */
export interface ExamplesBuilder {
  readonly rowCount: number;
  add(input: Input, options: ReaderOptions): Promise<void>;
  finish(name: string, warn: Warn): Examples;
}

/**
 * A file is a table, which can be joined with tables of any format; or images, which can be joined with images of
 * any format; or a whole data set, which cannot be joined.
 */
interface FileReader {
  open(input: Input, options: ReaderOptions): Promise<TableSource | ImageSource | Splits>;
}

/** A file can be joined only with files of the same format. */
interface RowsReader {
  /** What messages call several such files. */
  readonly plural: string;
  createBuilder(options: ReaderOptions): Promise<ExamplesBuilder>;
}

/** A format with neither test is used only when `data.format` names it. */
interface Detection {
  matchesBytes?(bytes: Buffer, input: Input): boolean;
  matchesText?(sample: TextSample): boolean;
}

type FormatEntry = Detection & (FileReader | RowsReader);

function hasMagic(bytes: Buffer, magic: string): boolean {
  return bytes.toString('latin1', 0, magic.length) === magic;
}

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

/**
 * LEAF's list of users may be longer than the prefix. A JSON record with the same first key would have ended by then.
 */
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

async function openCsv(input: Input, options: ReaderOptions): Promise<TableSource> {
  const { csvTable } = await import('./csv/csv-table.js');
  return csvTable(input, { ...options, keepsEmptyRows: !options.needsTargets }, options.warn);
}

async function openJson(input: Input, options: ReaderOptions): Promise<TableSource> {
  return (await import('./json.js')).jsonTable(input, options);
}

/**
 * Detection takes the first entry that matches, so their order matters. A reader is imported only when a
 * file needs it, to keep start-up short.
 */
export const FORMAT_TABLE: Readonly<Record<Format, FormatEntry>> = {
  npy: {
    matchesBytes: (bytes) => hasMagic(bytes, '\x93NUMPY'),
    open: async (input, options) => (await import('./arrays/npy-table.js')).openNpyRows(input, options),
  },
  npz: {
    matchesBytes: (bytes) => hasMagic(bytes, 'PK\x03\x04'),
    open: async (input, options) => (await import('./arrays/npz.js')).readNpz(input, options),
  },
  parquet: {
    // A text file may start with PAR1 too, but holds no zero byte.
    matchesBytes: (bytes) => hasMagic(bytes, 'PAR1') && bytes.includes(0),
    open: async (input, options) => (await import('./parquet/parquet.js')).openParquet(input, options),
  },
  image: {
    // Other kinds of image, and damaged ones, come here too, to be refused as such.
    matchesBytes: (bytes, { path }) => imageKindOf(bytes) !== undefined || isReadImageName(path),
    open: async (input, { needsTargets }) =>
      (await import('./images/files.js')).imageFile(input, needsTargets),
  },
  cifar: {
    matchesBytes: (bytes, { path, size }) =>
      isTar(bytes) || looksLikeBatch(bytes, path, size) || (bytes[0] === 0x80 && isPickledBatch(path)),
    open: async (input, options) => (await import('./images/cifar.js')).openCifar(input, options),
  },
  idx: {
    matchesBytes: (bytes) => /^00000[89b-e]0[1-9]/.test(bytes.toString('hex', 0, 4)),
    open: async (input, options) => (await import('./arrays/idx.js')).readIdxFile(input, options),
  },
  arff: {
    matchesText: ({ extension, prefix }) => extension === 'arff' || looksLikeArff(prefix),
    open: async (input, { encoding, warn }) => (await import('./arff.js')).arffTable(input, encoding, warn),
  },
  leaf: {
    matchesText: ({ prefix, isWhole }) => looksLikeLeaf(prefix, isWhole),
    plural: 'LEAF files',
    createBuilder: async ({ spill }) => new (await import('./leaf.js')).LeafBuilder(spill),
  },
  csv: {
    // The delimiter of a .tsv file is detected like any other.
    matchesText: ({ extension }) => ['csv', 'tsv'].includes(extension),
    open: openCsv,
  },
  tsv: {
    open: (input, options) => openCsv(input, { ...options, delimiter: options.delimiter ?? '\t' }),
  },
  json: {
    matchesText: ({ extension, prefix }) =>
      ['json', 'jsonl', 'ndjson'].includes(extension) || /^\s*(\[\s*)?\{\s*"/.test(prefix),
    open: openJson,
  },
  jsonl: { open: openJson },
  libsvm: {
    matchesText: ({ extension, prefix }) =>
      ['libsvm', 'svm', 'svmlight'].includes(extension) || looksLikeLibsvm(prefix),
    plural: 'LIBSVM files',
    createBuilder: async ({ edition, spill }) =>
      new (await import('./libsvm.js')).SparseBuilder(edition, spill),
  },
};
