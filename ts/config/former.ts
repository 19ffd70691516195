import { isRecord } from '../support/numbers.js';
import type { Entry } from './layer.js';
import type { Schema } from './schema.js';

/**
 * A run that was stored before an option came has no value for it. These are the values that give what
 * that release did.
 *
 * @param saved Reads the values that were in force in the stored run.
 */
export function formerValues(schema: Schema, saved: (key: string) => unknown): Record<string, unknown> {
  const entries = [...schema.options].flatMap(([key, { formerly }]) =>
    formerly && saved(key) === undefined ? [[key, formerly(saved)]] : [],
  );
  return Object.fromEntries(entries);
}

/** What a run's config.json must be given, so that it still repeats that run. */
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
