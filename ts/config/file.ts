import { dirname } from 'node:path';
import { isRecord } from '../support/numbers.js';
import { type Format, formatOf, parseTree, syntaxFailure } from './formats.js';
import { formerEntries } from './former.js';
import type { Environment } from './ini.js';
import type { Entry } from './layer.js';
import type { Schema } from './schema.js';
import { withPlainLineEnds } from './words.js';

/** A run's config.json lists every value in force under this key, for people; loading skips it. */
export const RESOLVED_KEY = 'resolved';

/** For a file whose name does not tell, such as a pipe. */
function guessFormat(text: string): Format {
  if (text.trimStart().startsWith('{')) return 'json';
  if (!/^\s*(\[|[\w.-]+\s*=)/m.test(text)) return 'yaml';
  return /^\s*\[global\]|=\s*(?!true|false)[A-Za-z%~/.]/m.test(text) ? 'ini' : 'toml';
}

export async function entriesOfFile(
  schema: Schema,
  path: string,
  written: string,
  env: Environment,
  known: Format | undefined = formatOf(path),
): Promise<Entry[]> {
  const text = withPlainLineEnds(written);
  const format = known ?? guessFormat(text);
  const origin = { source: path, directory: dirname(path) };
  let tree: unknown;
  try {
    if (format === 'ini') {
      const { parseIni, expandIni } = await import('./ini.js');
      const values = parseIni(text);
      return [...values.keys()].map((key) => ({ ...origin, key, raw: expandIni(key, values, env) }));
    }
    tree = await parseTree(text, format);
  } catch (cause) {
    throw syntaxFailure(path, format, cause);
  }
  const isDeclared = [...schema.options.keys()].some((key) => key.split('.')[0] === RESOLVED_KEY);
  if (!isRecord(tree) || isDeclared) return schema.entriesOf(tree, origin);
  const { [RESOLVED_KEY]: resolved, ...given } = tree;
  return [...formerEntries(schema, resolved, origin), ...schema.entriesOf(given, origin)];
}
