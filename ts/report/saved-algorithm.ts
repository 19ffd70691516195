// A saved run's algorithm, from what its files record. A user's module is never imported, and may be gone.
import { basename, isAbsolute, sep } from 'node:path';
import { builtInNamed, DEFAULT_ALGORITHM, impliedBy } from '../algorithms/choice.js';
import type { Algorithm } from '../algorithms/interface/definition.js';
import type { Option } from '../config/option.js';
import type { Schema } from '../config/schema.js';
import { type OptionType, types } from '../config/types.js';
import type { FlatOptions, SavedOptions } from '../options/stored.js';
import { commandOptions, TRAIN_KEYS } from '../options/train-options.js';

const COMMON_KEYS: ReadonlySet<string> = new Set(TRAIN_KEYS);

/** The defaults that the run's algorithm sets. */
export function defaultsOf({ given, definition }: Omit<SavedOptions, 'resolved'>): FlatOptions {
  if (definition) return definition.defaults;
  return impliedBy((builtInNamed(given.algorithm) ?? builtInNamed(DEFAULT_ALGORITHM)) as Algorithm);
}

/** The keys among `options` that are the own options of the algorithm with this name. */
export function ownKeysIn(options: FlatOptions, name: unknown): string[] {
  return Object.keys(options).filter((key) => key.startsWith(`${name}.`) && !COMMON_KEYS.has(key));
}

/** A type that reads the value back from its text, where a command line can hold it. */
function typeLike(value: unknown): OptionType<unknown, unknown> {
  if (Array.isArray(value)) return types.list(typeLike(value[0]));
  if (typeof value === 'boolean') return types.boolean();
  return typeof value === 'number' ? types.float() : types.string();
}

/** The command's options, with the defaults and the own options of the run's algorithm. */
export function schemaOfRun({ resolved, definition }: SavedOptions): Schema {
  const schema = commandOptions as Schema;
  if (!definition) return schema;
  const own = ownKeysIn(resolved, resolved.algorithm)
    .filter((key) => /^[A-Za-z][\w-]*\.[A-Za-z]\w*$/.test(key) && !schema.options.has(key.split('.')[0]))
    .map((key): [string, Option] => [key, { type: typeLike(resolved[key]), help: '' }]);
  const options = new Map([...schema.options, ...own]);
  const defaults = Object.entries(definition.defaults).filter(([key, raw]) => {
    const option = options.get(key);
    return option && !option.check && option.type.parse(raw) !== undefined;
  });
  const algorithm = {
    ...(options.get('algorithm') as Option),
    type: types.string(),
    implies: () => Object.fromEntries(defaults),
  };
  return schema.extended({ algorithm, ...Object.fromEntries(own) });
}

interface NamedAlgorithm {
  readonly name: string;
  readonly path: string;
  /** Undefined for a built-in one. */
  readonly fingerprint?: string;
}

/** A file's name if no rival has it, or else its path from the folder that holds them all. */
function distinctPath(path: string, rivals: readonly string[]): string {
  if (rivals.every((rival) => basename(rival) !== basename(path))) return basename(path);
  const parts = path.split(sep);
  const shared = parts.findIndex((part, at) => rivals.some((rival) => rival.split(sep)[at] !== part));
  return parts.slice(shared).join('/');
}

/**
 * Labels algorithms by their names. Different ones that share a name also get their files, as in `mine:v2.js`, or
 * else the start of their fingerprints.
 */
export function labelsOf(algorithms: readonly NamedAlgorithm[]): string[] {
  return algorithms.map(({ name, path, fingerprint }) => {
    if (fingerprint === undefined) return name;
    const rivals = algorithms
      .filter((other) => other.name === name && other.fingerprint !== fingerprint)
      .map((other) => other.path);
    if (rivals.length === 0) return name;
    const hasOwnFile = isAbsolute(path) && !rivals.includes(path);
    return `${name}:${hasOwnFile ? distinctPath(path, rivals) : fingerprint.slice(0, 8)}`;
  });
}

export function labelsOfRuns(runs: readonly SavedOptions[]): string[] {
  return labelsOf(
    runs.map(({ given, resolved, definition }) => ({
      name: String(resolved.algorithm),
      path: String(given.algorithm),
      fingerprint: definition?.fingerprint,
    })),
  );
}
