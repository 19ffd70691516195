// Keeps a saved config meaning what it did when it was saved, although options have been added since.
import { isRecord } from '../support/numbers.js';
import type { Entry } from './layer.js';
import type { Schema } from './schema.js';

/**
 * A config that was saved before an option existed has no value for it. Returns the `formerly` value of each
 * such option, which keeps the behaviour of that time.
 *
 * @param saved Reads a value that was in force when the config was saved.
 */
export function formerValues(schema: Schema, saved: (key: string) => unknown): Record<string, unknown> {
  const entries = [...schema.options].flatMap(([key, { formerly }]) =>
    formerly && saved(key) === undefined ? [[key, formerly(saved)]] : [],
  );
  return Object.fromEntries(entries);
}

/**
 * The former values that a file's `resolved` section calls for, as entries. Those that equal the default are
 * left out.
 */
export function formerEntries(
  schema: Schema,
  resolved: unknown,
  origin: Omit<Entry, 'key' | 'raw'>,
): Entry[] {
  if (!isRecord(resolved)) return [];
  const saved = (key: string): unknown =>
    key.split('.').reduce((tree: unknown, name) => (isRecord(tree) ? tree[name] : undefined), resolved);
  return Object.entries(formerValues(schema, saved))
    .filter(([key, raw]) => raw !== schema.options.get(key)?.default)
    .map(([key, raw]) => ({ ...origin, key, raw }));
}
