import { requireKnownKeys } from '../support/arguments.js';
import type { OptionType } from './types.js';

/** Reads another option by its dotted name. */
export type Lookup = <Value = unknown>(key: string) => Value;

export interface OptionDetails<Value> {
  readonly help: string;
  /** How help describes a default that is computed, or what leaving the option out means. */
  readonly defaultText?: string;
  /** Returns what is wrong with a value, such as "must be even", or just false; else nothing or true. */
  check?(value: Value): string | boolean | undefined;
  /** Once it has been read, it cannot be changed. */
  readonly fixed?: boolean;
  /** Whether it counts towards the hash, as options do by default. */
  readonly affectsResults?: boolean | ((get: Lookup) => boolean);
  /** Flags that take a value, such as `--nodes` and `-n`. The first is the one that help shows. */
  readonly flags?: readonly string[];
  /** What help calls the flags' value, such as `count`. */
  readonly valueName?: string;
  /** Flags that take no value, each with the value that it stands for. */
  readonly switches?: Readonly<Record<string, unknown>>;
  /** Defaults of other options that follow from this one's value. */
  implies?(value: Value): Readonly<Record<string, unknown>>;
  /** @internal Its value in a run that was stored before it came, where that need not be its default. */
  readonly formerly?: (saved: (key: string) => unknown) => Value;
}

export interface Option<Value = unknown, Input = unknown> extends OptionDetails<Value> {
  readonly type: OptionType<Value, Input>;
  readonly default?: unknown;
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

/** Options by dotted name. */
export type Options = Readonly<Record<string, Option>>;

export type ValueOf<O> = O extends Option<infer Value, unknown> ? Value : never;
export type InputOf<O> = O extends Option<unknown, infer Input> ? Input : never;

type Head<Key> = Key extends `${infer First}.${string}` ? First : Key;
type Section<Table, Name> = {
  [Key in keyof Table as Key extends `${Name & string}.${infer Rest}` ? Rest : never]: Table[Key];
};

/** The values in force, nested by section. */
export type Values<Table> = {
  readonly [Name in Head<keyof Table> & string]: Name extends keyof Table
    ? ValueOf<Table[Name]>
    : Values<Section<Table, Name>>;
};

/** Values to set, nested by section or under their dotted names. */
export type Inputs<Table> = {
  readonly [Name in (Head<keyof Table> | keyof Table) & string]?: Name extends keyof Table
    ? InputOf<Table[Name]> | undefined
    : Inputs<Section<Table, Name>> | undefined;
};
