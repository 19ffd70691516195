// A run's options as a report shows them: those that differ from the defaults, and the command.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Config } from '../config/config.js';
import { defaultTextOf } from '../config/flags.js';
import { Rank } from '../config/layer.js';
import type { Schema } from '../config/schema.js';
import { commandOptions } from '../options/train-options.js';
import { isRecord } from '../support/numbers.js';
import { shortened } from '../support/wording.js';
import type { Table } from './content.js';
import type { RunRecord } from './saved.js';

const schema = commandOptions as Schema;

/** They are about the machine or the moment, and change no number. */
const INCIDENTAL = ['threads', 'nprocs', 'profiler', 'checkpoint.seconds'];
export const LONGEST_COMMAND = 4000;

export function optionText(value: unknown): string {
  if (isRecord(value) || (Array.isArray(value) && value.some(isRecord))) return JSON.stringify(value);
  return String(value);
}

/** For a POSIX shell. */
export function commandLine(words: readonly string[]): string {
  const quoted = (word: string): string =>
    /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return words.map(quoted).join(' ');
}

export function flagText(key: string, value: unknown): string {
  const pairs = key === 'data.labelMap' && isRecord(value) && Object.entries(value);
  return pairs ? pairs.map((pair) => pair.join('=')).join() : optionText(value);
}

/** Undefined for a value that cannot be written as text, such as a column's name with a comma in a list. */
function wordsFor(key: string, value: unknown): string[] | undefined {
  const option = schema.options.get(key);
  const [toggle] = Object.entries(option?.switches ?? {}).find(([, meant]) => meant === value) ?? [];
  if (toggle) return [toggle];
  const text = flagText(key, value);
  if (!option || !isDeepStrictEqual(option.type.parse(text), value)) return undefined;
  const name = option.flags?.[0] ?? key;
  const words = text.startsWith('-') ? [`${name}=${text}`] : [name, text];
  return option.flags ? words : ['--opts', ...words];
}

export function flagsFor(options: Iterable<readonly [string, unknown]>): string[] | undefined {
  const words = [...options].map(([key, value]) => wordsFor(key, value));
  return words.includes(undefined) ? undefined : (words as string[][]).flat();
}

export interface Departure {
  readonly key: string;
  readonly value: unknown;
  readonly usual: string;
}

/** Each given option that is not what it would be anyway, beside the others. */
export function departuresOf({ given, summary }: RunRecord): Departure[] {
  const options = Object.entries(given).filter(([key]) => !INCIDENTAL.includes(key));
  const entries = options
    .filter(([key, raw]) => {
      const option = schema.options.get(key);
      return option && !option.check && option.type.parse(raw) !== undefined;
    })
    .map(([key, raw]) => ({ key, raw, source: 'config.json' }));
  const config = new Config(schema, [{ rank: Rank.configFile, entries }]);
  return options.flatMap(([key, value]) => {
    // Where there is test data, a run saves a fraction of 0 that nobody gave.
    if (key === 'data.testFraction' && value === 0 && summary?.testRows) return [];
    const option = schema.options.get(key);
    const usual = option && config.without(key).get(key);
    if (isDeepStrictEqual(value, usual)) return [];
    return {
      key,
      value,
      usual: usual === undefined ? (option && defaultTextOf(option)) || '–' : optionText(usual),
    };
  });
}

export function optionsTable(departures: readonly Departure[]): Table {
  return {
    head: ['option', 'value', 'default'],
    rows: departures.map(({ key, value, usual }) => [
      shortened(key),
      shortened(optionText(value), 400),
      usual,
    ]),
    firstNumeric: 3,
  };
}

/** None for a run on rows or a model that only its own program had. */
export function repeatCommand(run: RunRecord, departures = departuresOf(run)): string | undefined {
  const options = Object.entries(run.given);
  if (options.some(([, value]) => /^<.* in memory>$/.test(optionText(value)))) return undefined;
  const departing = departures.map(({ key }) => key);
  // Giving an option can matter even at its default: a test fraction then replaces a data set's own test rows.
  const isNeeded = ([key, value]: [string, unknown]): boolean =>
    departing.includes(key) ||
    !(INCIDENTAL.includes(key) || key === 'baseline.enabled' || (key === 'data.testFraction' && value === 0));
  const flags = flagsFor(options.filter(isNeeded));
  const command = flags && commandLine(['localsgd', ...flags]);
  return command && command.length <= LONGEST_COMMAND
    ? command
    : commandLine(['localsgd', '--config', join(run.folder, 'config.json')]);
}
