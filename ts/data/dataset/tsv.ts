import { constants } from 'node:buffer';
import { refuseArgument, requireKnownKeys, requireWhole } from '../../support/arguments.js';
import { absolutePath } from '../../support/files.js';
import { requireHeap } from '../../support/machine/heap.js';
import { type Warning, warnThrough } from '../../support/warnings.js';
import { byteSize, counted, show } from '../../support/wording.js';
import { type Input, withInput } from '../formats/input.js';
import { encodingNamed, lineChunks, textChunks } from '../formats/text.js';
import { refuseData, refuseSize } from '../rows/errors.js';
import { Dataset } from './dataset.js';

/** A separator or pattern to split text at, or a function that splits it. */
export type Splitter = string | RegExp | ((text: string) => readonly string[]);

export interface TsvOptions {
  /** The encoding of the files. It is detected by default. */
  readonly encoding?: string;
  /** Cuts a file's text into samples; by default into lines. With null, a file is one sample. */
  readonly sampleSplitter?: Splitter | null;
  /** Cuts a sample into fields; by default at tabs. With null, a sample stays one string. */
  readonly fieldSplitter?: Splitter | null;
  /** How many samples to skip at the start of the first file. */
  readonly skipRows?: number;
  /** The 0-based fields to keep, in this order. */
  readonly fields?: readonly number[];
  /** What becomes of a sample that lacks one of `fields`. By default it is an error. */
  readonly shortRows?: 'error' | 'drop';
  readonly onWarning?: (warning: Warning) => void;
}

const KEYS = ['encoding', 'sampleSplitter', 'fieldSplitter', 'skipRows', 'fields', 'shortRows', 'onWarning'];

function cut(text: string, splitter: Splitter): readonly string[] {
  const parts = typeof splitter === 'function' ? splitter(text) : text.split(splitter);
  return Array.isArray(parts)
    ? parts
    : refuseArgument(`A splitter must give an array of strings; got ${show(parts)}.`);
}

function check(paths: readonly unknown[], options: TsvOptions): void {
  requireKnownKeys('readTsv', options, KEYS);
  const { encoding, sampleSplitter, fieldSplitter, skipRows = 0, fields, shortRows = 'error' } = options;
  if (paths.length === 0 || !paths.every((path) => typeof path === 'string' && path !== ''))
    refuseArgument(`readTsv needs a path, or a list of them; got ${show(paths)}.`);
  if (encoding !== undefined && !encodingNamed(String(encoding)))
    refuseArgument(`The encoding ${show(encoding)} is not known.`);
  for (const splitter of [sampleSplitter ?? '\n', fieldSplitter ?? '\t']) {
    if (!(splitter instanceof RegExp || ['string', 'function'].includes(typeof splitter)))
      refuseArgument(`A splitter must be a string, a pattern, a function or null; got ${show(splitter)}.`);
  }
  requireWhole('skipRows', skipRows, 0);
  if (fields !== undefined && (!Array.isArray(fields) || fieldSplitter === null))
    refuseArgument(`fields must be an array of indices, and needs a fieldSplitter; got ${show(fields)}.`);
  for (const field of fields ?? []) requireWhole('Each of fields', field, 0);
  if (shortRows !== 'error' && shortRows !== 'drop')
    refuseArgument(`shortRows must be error or drop; got ${show(shortRows)}.`);
}

async function* samplesOf(
  input: Input,
  encoding: string | undefined,
  splitter: Splitter | null | undefined,
): AsyncGenerator<readonly string[]> {
  if (splitter === undefined) {
    for await (const chunk of lineChunks(input, encoding)) yield chunk.split('\n');
    return;
  }
  let text = '';
  for await (const chunk of textChunks(input, encoding)) {
    if (text.length + chunk.length > constants.MAX_STRING_LENGTH)
      refuseSize(
        `${input.path} is over ${byteSize(constants.MAX_STRING_LENGTH)}, the limit for a sampleSplitter. Split it by lines.`,
      );
    text += chunk;
  }
  yield splitter === null ? [text] : cut(text, splitter);
}

/**
 * Reads the samples of one or more text files, each as an array of fields. Fields are kept as written, and
 * quotes have no special meaning. Blank samples are skipped.
 *
 * @example await readTsv('~/reviews.tsv', { skipRows: 1, fields: [2, 0] })
 */
export function readTsv(
  paths: string | readonly string[],
  options: TsvOptions & { fieldSplitter: null },
): Promise<Dataset<string>>;
export function readTsv(
  paths: string | readonly string[],
  options?: TsvOptions,
): Promise<Dataset<readonly string[]>>;
export async function readTsv(
  paths: string | readonly string[],
  options: TsvOptions = {},
): Promise<Dataset<unknown>> {
  const all = [paths].flat();
  check(all, options);
  const { sampleSplitter, fieldSplitter = '\t', skipRows = 0, fields } = options;
  const needed = Math.max(-1, ...(fields ?? [])) + 1;
  const items: (string | readonly string[])[] = [];
  let dropped = 0;
  let firstDropped: string | undefined;
  for (const [file, path] of all.entries()) {
    await withInput(absolutePath(path), async (input) => {
      let number = 0;
      for await (const samples of samplesOf(
        input,
        options.encoding && encodingNamed(options.encoding),
        sampleSplitter,
      )) {
        requireHeap(`The samples of ${input.path}`, input.progress());
        for (const sample of samples) {
          if ((++number <= skipRows && file === 0) || sample.trim() === '') continue;
          const found = fieldSplitter === null ? sample : cut(sample, fieldSplitter);
          if (found.length >= needed) {
            items.push(fields?.map((field) => found[field]) ?? found);
            continue;
          }
          const place = `${input.path}, ${sampleSplitter === undefined ? 'line' : 'sample'} ${number}`;
          if (options.shortRows !== 'drop')
            refuseData(
              `${place} has ${counted(found.length, 'field')}, and ${needed} are needed. Complete it, or set shortRows to 'drop'.`,
            );
          dropped++;
          firstDropped ??= place;
        }
      }
    });
  }
  if (dropped > 0)
    warnThrough(options.onWarning)(
      'DATA',
      `Dropped ${counted(dropped, 'row')} with fewer than ${needed} fields; the first is at ${firstDropped}.`,
    );
  return new Dataset(items);
}
