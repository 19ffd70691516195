import { requireKnownKeys } from '../support/arguments.js';
import type { OptionType } from './types.js';

/** Reads another option by its dotted key. */
export type Lookup = <Value = unknown>(key: string) => Value;

export interface OptionDetails<Value> {
  /** What the option does, as `--help` shows it. */
  readonly help: string;
  /** How help describes a default that is computed, or what leaving the option out means. */
  readonly defaultText?: string;
  /**
   * Rejects a value by returning what is wrong with it, such as "must be even", or false. Undefined or true
   * accepts it.
   */
  check?(value: Value): string | boolean | undefined;
  /** If true, the option cannot be changed once it has been read. */
  readonly fixed?: boolean;
  /** Whether the option is part of `Config.hash()`. The default is true. */
  readonly affectsResults?: boolean | ((get: Lookup) => boolean);
  /** Flags that take a value, such as `--nodes` and `-n`. The first is the one that help shows. */
  readonly flags?: readonly string[];
  /** What help calls the flags' value, such as `count`. */
  readonly valueName?: string;
  /** Flags that take no value, each with the value that it stands for. */
  readonly switches?: Readonly<Record<string, unknown>>;
  /** Returns the defaults of other options, by dotted key, that follow from this option's value. */
  implies?(value: Value): Readonly<Record<string, unknown>>;
  /**
   * @internal The value to assume for a config that was saved before this option existed, if that may differ
   * from its default.
   */
  readonly formerly?: (saved: (key: string) => unknown) => Value;
}

export interface Option<Value = unknown, Input = unknown> extends OptionDetails<Value> {
  readonly type: OptionType<Value, Input>;
  readonly default?: unknown;
  /**
   * @internal For an option whose value can name code with options of its own. It loads that code, and returns
   * the options to add or to replace.
   */
  load?(value: Value, source: string): Promise<Options | undefined>;
  /** @internal A warning, if a saved config's `resolved` section shows that the value meant something else then. */
  changedSince?(value: Value, resolved: unknown): string | undefined;
  /** @internal What stands for a value in `Config.hash()`, if not the value itself. */
  hashed?(value: Value): unknown;
}

const DETAILS = [
  'help',
  'default',
  'defaultText',
  'check',
  'fixed',
  'affectsResults',
  'flags',
  'valueName',
  'switches',
  'implies',
  'formerly',
];

type Default<Value> = NoInfer<Value> | ((get: Lookup) => NoInfer<Value>);

/**
 * Describes one option. A default may be a function, which runs when the option is first read.
 *
 * @example option(types.integer({ min: 1 }), { help: 'Rows in a batch', default: 32, flags: ['--batch'] })
 */
export function option<Value, Input>(
  type: OptionType<Value, Input>,
  details: OptionDetails<NoInfer<Value>> & { readonly default: Default<Value> },
): Option<Value, Input>;
export function option<Value, Input>(
  type: OptionType<Value, Input>,
  details: OptionDetails<NoInfer<Value>>,
): Option<Value | undefined, Input>;
export function option(type: OptionType<unknown>, details: OptionDetails<unknown>): Option {
  requireKnownKeys('option', details, DETAILS);
  return { ...details, type };
}

/** Options by dotted key. */
export type Options = Readonly<Record<string, Option>>;

export type ValueOf<O> = O extends Option<infer Value, unknown> ? Value : never;
export type InputOf<O> = O extends Option<unknown, infer Input> ? Input : never;

type Head<Key> = Key extends `${infer First}.${string}` ? First : Key;
type Section<Table, Name> = {
  [Key in keyof Table as Key extends `${Name & string}.${infer Rest}` ? Rest : never]: Table[Key];
};

/** The values of all options, nested by section. */
export type Values<Table> = {
  readonly [Name in Head<keyof Table> & string]: Name extends keyof Table
    ? ValueOf<Table[Name]>
    : Values<Section<Table, Name>>;
};

/** Values to set, nested by section or under their dotted keys. */
export type Inputs<Table> = {
  readonly [Name in (Head<keyof Table> | keyof Table) & string]?: Name extends keyof Table
    ? InputOf<Table[Name]> | undefined
    : Inputs<Section<Table, Name>> | undefined;
};
