// A run's options as a report shows them: those that differ from the defaults, and the command.

import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Config } from '../config/config.js';
import { defaultTextOf } from '../config/flags.js';
import { Priority } from '../config/layer.js';
import type { Schema } from '../config/schema.js';
import { IN_CODE } from '../options/code-options.js';
import { isRecord } from '../support/numbers.js';
import { commandLine, shortened } from '../support/wording.js';
import type { Table } from './content.js';
import type { RunRecord } from './saved.js';
import { schemaOfRun } from './saved-algorithm.js';

/** These options say how a run is executed and change no result, so reports leave them out. */
const EXECUTION_KEYS = ['threads', 'nprocs', 'profiler', 'checkpoint.seconds'];
export const LONGEST_COMMAND = 4000;

export function optionText(value: unknown): string {
  if (isRecord(value) || (Array.isArray(value) && value.some(isRecord))) return JSON.stringify(value);
  return String(value);
}

/** Drops repeats, comparing values by their text. */
export function distinctValues(values: readonly unknown[]): unknown[] {
  return [...new Map(values.map((value) => [optionText(value), value])).values()];
}

export function flagText(key: string, value: unknown): string {
  const pairs = key === 'data.labelMap' && isRecord(value) && Object.entries(value);
  return pairs ? pairs.map((pair) => pair.join('=')).join() : optionText(value);
}

/**
 * The flag and value that set an option. Undefined if the value cannot be written as text, such as a list item
 * with a comma.
 */
function wordsFor(schema: Schema, key: string, value: unknown): string[] | undefined {
  const option = schema.options.get(key);
  const [toggle] = Object.entries(option?.switches ?? {}).find(([, meant]) => meant === value) ?? [];
  if (toggle) return [toggle];
  const text = flagText(key, value);
  if (!option || !isDeepStrictEqual(option.type.parse(text), value)) return undefined;
  const name = option.flags?.[0] ?? key;
  const words = text.startsWith('-') ? [`${name}=${text}`] : [name, text];
  return option.flags ? words : ['--opts', ...words];
}

export function flagsFor(
  schema: Schema,
  options: Iterable<readonly [string, unknown]>,
): string[] | undefined {
  const words = [...options].map(([key, value]) => wordsFor(schema, key, value));
  return words.includes(undefined) ? undefined : (words as string[][]).flat();
}

export interface NonDefaultOption {
  readonly key: string;
  readonly value: unknown;
  readonly defaultText: string;
}

/** The given options whose values differ from the default that they would have, given the other options. */
export function nonDefaultOptions(run: RunRecord): NonDefaultOption[] {
  const { given, resolved, summary, definition } = run;
  const schema = schemaOfRun(run);
  const options = Object.entries(given).filter(([key]) => !EXECUTION_KEYS.includes(key));
  const entries = options
    .filter(([key, raw]) => {
      const option = schema.options.get(key);
      return option && !option.check && option.type.parse(raw) !== undefined;
    })
    .map(([key, raw]) => ({ key, raw, source: 'config.json' }));
  const config = new Config(schema, [{ priority: Priority.configFile, entries }]);
  return options.flatMap(([key, value]) => {
    // A run with its own test data saves a fraction of 0 that the user never gave.
    if (key === 'data.testFraction' && value === 0 && summary?.testRows) return [];
    const option = schema.options.get(key);
    const byDefault = option && (config.without(key).get(key) ?? definition?.defaults[key]);
    if (isDeepStrictEqual(value, byDefault)) return [];
    return {
      key,
      value: key === 'algorithm' && definition ? resolved.algorithm : value,
      defaultText: byDefault === undefined ? (option && defaultTextOf(option)) || '–' : optionText(byDefault),
    };
  });
}

export function optionsTable(nonDefaults: readonly NonDefaultOption[]): Table {
  return {
    head: ['option', 'value', 'default'],
    rows: nonDefaults.map(({ key, value, defaultText }) => [
      shortened(key),
      shortened(optionText(value), 400),
      defaultText,
    ]),
    firstNumeric: 3,
  };
}

/** The command that repeats a run. Undefined if its rows, its model or its algorithm were passed in memory by a program. */
export function repeatCommand(run: RunRecord, nonDefaults = nonDefaultOptions(run)): string | undefined {
  const options = Object.entries(run.given);
  if (options.some(([, value]) => /^<.* in memory>$/.test(optionText(value)))) return undefined;
  if (run.given.algorithm === IN_CODE.toJSON()) return undefined;
  const nonDefaultKeys = nonDefaults.map(({ key }) => key);
  // Giving an option can matter even at its default: a test fraction then replaces a data set's own test rows.
  const isNeeded = ([key, value]: [string, unknown]): boolean =>
    nonDefaultKeys.includes(key) ||
    !(
      EXECUTION_KEYS.includes(key) ||
      key === 'baseline.enabled' ||
      (key === 'data.testFraction' && value === 0)
    );
  const flags = flagsFor(schemaOfRun(run), options.filter(isNeeded));
  const command = flags && commandLine(['localsgd', ...flags]);
  return command && command.length <= LONGEST_COMMAND
    ? command
    : commandLine(['localsgd', '--config', join(run.folder, 'config.json')]);
}
