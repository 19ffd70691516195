// Reads the entries of one config file, in any format.
import { dirname } from 'node:path';
import { isRecord } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { formerEntries } from '../former.js';
import { type Entry, Priority } from '../layer.js';
import type { Schema } from '../schema.js';
import { withPlainLineEnds } from '../words.js';
import { type Format, formatOf, parseTree, syntaxFailure } from './formats.js';
import type { Environment } from './ini-references.js';

/**
 * A config that a program saved may list every value that was in force under this key. That section sets no
 * options; it only shows which options were added after the file was saved (see former.ts).
 */
export const RESOLVED_KEY = 'resolved';

/** Guesses from the text, for a file whose name has no known extension, such as a pipe. */
function guessFormat(text: string): Format {
  if (text.trimStart().startsWith('{')) return 'json';
  if (!/^\s*(\[|[\w.-]+\s*=)/m.test(text)) return 'yaml';
  return /^\s*\[(global|DEFAULT)\]|=\s*(?!true|false)[A-Za-z%~/.]/m.test(text) ? 'ini' : 'toml';
}

export interface ConfigFile {
  readonly path: string;
  readonly text: string;
  /** By default it goes by the file's name, or else by its text. */
  readonly format?: Format;
}

/** @param wanted If given, only these keys need be read, and the schema need not know the others. */
export async function entriesOfFile(
  schema: Schema,
  { path, text: written, format: known = formatOf(path) }: ConfigFile,
  env: Environment,
  warn: Warn,
  wanted?: readonly string[],
): Promise<Entry[]> {
  const text = withPlainLineEnds(written);
  const format = known ?? guessFormat(text);
  const origin = { source: path, directory: dirname(path), hasLiterals: format !== 'ini' };
  if (format === 'ini') {
    const { entriesOfIni } = await import('./ini-entries.js');
    return entriesOfIni(schema, path, text, env, warn, wanted).map((entry) => ({ ...origin, ...entry }));
  }
  let tree: unknown;
  try {
    tree = await parseTree(text, format);
  } catch (cause) {
    throw syntaxFailure(path, text, format, cause);
  }
  const isDeclared = [...schema.options.keys()].some((key) => key.split('.')[0] === RESOLVED_KEY);
  if (!isRecord(tree) || isDeclared) return schema.entriesOf(tree, origin);
  const { [RESOLVED_KEY]: resolved, ...given } = tree;
  const entries = schema.entriesOf(given, origin);
  for (const entry of entries) {
    const change = schema.options
      .get(entry.key)
      ?.changedSince?.(schema.settingFor(entry, Priority.configFile).value, resolved);
    if (change) warn('OPTION', `${path} will not repeat its run: ${change}.`);
  }
  return [...formerEntries(schema, resolved, origin), ...entries];
}
