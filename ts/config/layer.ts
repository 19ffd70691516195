/**
 * The priority of each kind of source; a higher one wins. `declared` is the schema's defaults, `default` a
 * caller's defaults, and `implied` those that follow from another option's value. All above `implied` count as
 * set by the user.
 */
export const Priority = {
  declared: -1,
  default: 0,
  implied: 1,
  rcFile: 2,
  configFile: 3,
  variable: 4,
  flag: 5,
  opts: 6,
  program: 7,
} as const;
export type Priority = (typeof Priority)[keyof typeof Priority];

/** A value as it was written, not yet checked. */
export interface Entry {
  readonly key: string;
  readonly raw: unknown;
  /** Where it was written, for messages: a file, a variable or a flag. */
  readonly source: string;
  /** Where its relative paths start; the working directory by default. */
  readonly directory?: string;
  /** Whether numbers in `raw` may carry their spelling, as those of a config file do. */
  readonly hasLiterals?: boolean;
}

/** The entries from one source. The last entry for a key wins, except that repeated flags for a list are joined. */
export interface Layer {
  readonly priority: Priority;
  readonly entries: readonly Entry[];
  /** The files that it was read from. */
  readonly files?: readonly string[];
}

/** A checked value, and where it came from. */
export interface Setting {
  readonly value: unknown;
  readonly source: string;
  readonly priority: Priority;
  /**
   * Orders the values that were given: a later layer has a higher one, even at equal priority. Undefined for
   * declared and implied defaults.
   */
  readonly precedence?: number;
}

/** Turns `{ 'a.b': 1 }` into `{ a: { b: 1 } }`. The keys must be declared ones. Undefined values are left out. */
export function nest(values: Iterable<readonly [string, unknown]>): Record<string, unknown> {
  const tree: Record<string, unknown> = {};
  for (const [key, value] of values) {
    if (value !== undefined) sectionOf(tree, key)[lastName(key)] = value;
  }
  return tree;
}

export function lastName(key: string): string {
  return key.slice(key.lastIndexOf('.') + 1);
}

/** The object in `tree` that holds `key`, made if need be. */
export function sectionOf(tree: Record<string, unknown>, key: string): Record<string, unknown> {
  let section = tree;
  for (const name of key.split('.').slice(0, -1)) {
    if (!Object.hasOwn(section, name)) section[name] = {};
    section = section[name] as Record<string, unknown>;
  }
  return section;
}
