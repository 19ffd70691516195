import { absolutePath } from '../support/files.js';
import { parseDecimal } from '../support/numbers.js';
import { grouped, listed } from '../support/wording.js';

/**
 * What an option accepts. Every type also takes its value as text, since flags and INI files hold
 * nothing else. `Input` is what a program may pass, and `Value` what it reads back.
 */
export interface OptionType<Value, Input = Value> {
  /** Describes the valid values in an error, after the words "must be". */
  readonly expects: string;
  /** Returns the value, or undefined if `raw` is not of this type. Relative paths start from `directory`. */
  parse(raw: unknown, directory?: string): Value | undefined;
  /** @internal For a list type: joins the values of a repeated flag, or returns undefined if they cannot be joined. */
  join?(earlier: Value, later: Value): Value | undefined;
  /** Never set. It exists only so that TypeScript can infer `Input`. */
  readonly input?: Input;
}

/** Limits on a number. `min` and `max` are inclusive, and `above` and `below` are exclusive. */
export interface Bounds {
  readonly min?: number;
  readonly max?: number;
  readonly above?: number;
  readonly below?: number;
}

function numeric(noun: string, isOfKind: (value: number) => boolean, bounds: Bounds): OptionType<number> {
  const { min = -Infinity, max = Infinity, above = -Infinity, below = Infinity } = bounds;
  const written = (bound: number): string => (Number.isSafeInteger(bound) ? grouped(bound) : String(bound));
  const limits = [
    bounds.min !== undefined && `of at least ${written(min)}`,
    bounds.above !== undefined && `above ${written(above)}`,
    bounds.max !== undefined && `at most ${written(max)}`,
    bounds.below !== undefined && `below ${written(below)}`,
  ].filter(Boolean);
  const isClosed = bounds.min !== undefined && bounds.max !== undefined;
  return {
    expects: `${noun} ${isClosed ? `from ${written(min)} to ${written(max)}` : limits.join(' and ')}`.trim(),
    parse(raw: unknown): number | undefined {
      const value = typeof raw === 'string' ? parseDecimal(raw.trim()) : raw;
      if (typeof value !== 'number' || !isOfKind(value)) return undefined;
      // Adding 0 turns −0 into 0.
      return value >= min && value <= max && value > above && value < below ? value + 0 : undefined;
    },
  };
}

/** A whole number within the bounds. */
function integer(bounds: Bounds = {}): OptionType<number> {
  return numeric('a whole number', Number.isSafeInteger, bounds);
}

/** A finite number within the bounds. */
function float(bounds: Bounds = {}): OptionType<number> {
  return numeric('a number', Number.isFinite, bounds);
}

/** Text. A number is accepted too and becomes text, for an index or a name such as 2024. */
function string(): OptionType<string> {
  return {
    expects: 'text',
    parse: (raw) => (typeof raw === 'string' || Number.isFinite(raw) ? String(raw) : undefined),
  };
}

/**
 * A path, which is made absolute. A relative one starts from its config file's folder, or else the working
 * directory.
 */
function path(): OptionType<string> {
  return {
    expects: 'a path',
    parse(raw: unknown, directory?: string): string | undefined {
      // The number 0.1 may have been the name 0.10, which is another folder.
      const text = typeof raw === 'number' && !Number.isInteger(raw) ? undefined : string().parse(raw);
      return text && !text.includes('\0') ? absolutePath(text, directory) : undefined;
    },
  };
}

/** True or false, which may also be written 1/0, y/n, yes/no or on/off. */
function boolean(): OptionType<boolean> {
  return {
    expects: 'true or false (or 1/0, y/n, yes/no, on/off)',
    parse(raw: unknown): boolean | undefined {
      if (typeof raw === 'object') return undefined;
      const word = String(raw).trim();
      if (/^(true|1|y|yes|on)$/i.test(word)) return true;
      return /^(false|0|n|no|off)$/i.test(word) ? false : undefined;
    },
  };
}

/** One of the given words. */
function choice<const Word extends string>(...words: readonly Word[]): OptionType<Word> {
  return {
    expects: listed(words, 'or', Infinity),
    parse(raw: unknown): Word | undefined {
      const text = string().parse(raw)?.trim();
      return words.find((word) => word === text) ?? words.find((word) => word === text?.toLowerCase());
    },
  };
}

/** A list, given as an array, as a single item, or as text with commas between the items. */
function list<Value, Input>(
  item: OptionType<Value, Input>,
): OptionType<readonly Value[], Input | readonly Input[]> {
  return {
    expects: `a list in which each item is ${item.expects}`,
    parse(raw: unknown, directory?: string): readonly Value[] | undefined {
      const fromText = (text: string): string[] =>
        text.trim() ? text.split(',').map((part) => part.trim()) : [];
      const items: unknown[] = Array.isArray(raw) ? raw : typeof raw === 'string' ? fromText(raw) : [raw];
      const values = Array.from(items, (each) => item.parse(each, directory));
      return values.includes(undefined) ? undefined : Object.freeze(values as Value[]);
    },
    join: (earlier, later) => Object.freeze([...earlier, ...later]),
  };
}

/** A value of either type. The first type that accepts it is used. */
function either<A, AInput, B, BInput>(
  first: OptionType<A, AInput>,
  second: OptionType<B, BInput>,
): OptionType<A | B, AInput | BInput> {
  return {
    expects: `${first.expects}, or ${second.expects}`,
    parse: (raw, directory) => first.parse(raw, directory) ?? second.parse(raw, directory),
  };
}

/** The types that an option can have. */
export const types = { string, integer, float, boolean, choice, list, path, either } as const;
