import { AsyncLocalStorage } from 'node:async_hooks';
import { createHash } from 'node:crypto';
import { LocalSgdError } from '../support/errors.js';
import { isRecord } from '../support/numbers.js';
import { type Entry, type Layer, lastName, Priority, type Setting, sectionOf } from './layer.js';
import type { InputOf, Inputs, Lookup, Option, Options, ValueOf, Values } from './option.js';

/** What a config needs of its schema. */
export interface Declarations {
  readonly options: ReadonlyMap<string, Option>;
  readonly implying: readonly (readonly [string, Option])[];
  entriesOf(tree: unknown, origin: Omit<Entry, 'key' | 'raw'>): Entry[];
  optionFor(entry: Entry): Option;
  settingFor(entry: Entry, priority: Priority, earlier?: Setting): Setting;
}

type Settings = ReadonlyMap<string, Setting>;

/** A cached default, with the values of the options that its function read. */
interface Computed {
  readonly setting: Setting;
  readonly inputs: readonly (readonly [string, unknown])[];
}

/** The active overrides, by config. All configs share one store, since Node keeps every store that was ever used. */
const scopes = new AsyncLocalStorage<ReadonlyMap<object, Settings>>();

/** An override wins over every layer and every `set`. */
const OVERRIDE_PRECEDENCE = 2 ** 40;

const UNSET: Setting = { value: undefined, source: 'default', priority: Priority.declared };

function sortedKeys(_: string, value: unknown): unknown {
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;
}

function freezeSections(tree: Record<string, unknown>, key: string): void {
  let section = Object.freeze(tree);
  for (const name of key.split('.').slice(0, -1)) section = Object.freeze(section[name] as typeof tree);
}

/** The value of each option of a schema, and where it came from. */
export class Config<Table extends Options = Options> {
  /** @internal */
  readonly schema: Declarations;
  /** @internal The files that it was read from. */
  readonly files: string[];
  private readonly settings = new Map<string, Setting>();
  private readonly computed = new Map<string, Computed[]>();
  private readonly computing = new Set<string>();
  private readonly read = new Set<string>();
  private layerCount = 0;
  private tree: Values<Table> | undefined;

  /** @internal Checks every entry, even one that a higher layer hides. */
  constructor(schema: Declarations, layers: readonly Layer[]) {
    this.schema = schema;
    this.files = layers.flatMap(({ files = [] }) => files);
    for (const { priority, entries } of layers.toSorted((a, b) => a.priority - b.priority)) {
      const precedence = ++this.layerCount;
      for (const entry of entries) {
        const earlier = this.settings.get(entry.key);
        const isRepeat =
          earlier?.precedence === precedence && (priority === Priority.flag || priority === Priority.opts);
        const setting = schema.settingFor(entry, priority, isRepeat ? earlier : undefined);
        this.settings.set(entry.key, { ...setting, precedence });
      }
    }
  }

  /** The current values, nested by section. The object is live: it follows `set` and `override`. */
  get values(): Values<Table> {
    if (this.tree) return this.tree;
    const { schema } = this;
    const tree: Record<string, unknown> = {};
    for (const key of schema.options.keys()) {
      Object.defineProperty(sectionOf(tree, key), lastName(key), {
        enumerable: true,
        get: () => this.get(key),
      });
    }
    for (const key of schema.options.keys()) freezeSections(tree, key);
    this.tree = tree as Values<Table>;
    return this.tree;
  }

  /** The current value of one option, by its dotted key. */
  get<Key extends keyof Table & string>(key: Key): ValueOf<Table[Key]> {
    const { value } = this.setting(key);
    this.read.add(key);
    return value as ValueOf<Table[Key]>;
  }

  /** Where the value came from: `default`, a file's path, a variable, a flag … */
  source(key: keyof Table & string): string {
    return this.setting(key).source;
  }

  /** Whether any source set the option. Defaults do not count, nor do the `defaults` given to `loadConfig`. */
  isSet(key: keyof Table & string): boolean {
    this.option(key);
    return (this.given(key)?.priority ?? Priority.default) > Priority.implied;
  }

  /** Changes a value permanently. Inside an `override` of the same option, the change shows once the override ends. */
  set<Key extends keyof Table & string>(key: Key, value: InputOf<Table[Key]>): void {
    const setting = this.schema.settingFor({ key, raw: value, source: 'code' }, Priority.program);
    if (this.option(key).fixed && this.read.has(key) && setting.value !== this.get(key)) {
      throw new LocalSgdError('INVALID_OPTION', `${key} is fixed once it has been read, and it has been.`);
    }
    this.settings.set(key, { ...setting, precedence: ++this.layerCount });
  }

  /**
   * Runs `body`, which may be async, with other values. Only `body` and what it starts see them. If
   * one value is invalid, none applies and `body` does not run.
   */
  override<Result>(values: Inputs<Table>, body: () => Result): Result {
    const outer = scopes.getStore();
    const settings = new Map([...(outer?.get(this) ?? []), ...this.overridesFrom(values)]);
    return scopes.run(new Map(outer).set(this, settings), body);
  }

  /** Wraps `body` so that every call runs under `override`. The values are checked now. */
  withOverrides<This, Arguments extends unknown[], Result>(
    values: Inputs<Table>,
    body: (this: This, ...rest: Arguments) => Result,
  ): (this: This, ...rest: Arguments) => Result {
    this.overridesFrom(values);
    const run = (call: () => Result): Result => this.override(values, call);
    return function (this: This, ...rest: Arguments): Result {
      return run(() => body.apply(this, rest));
    };
  }

  /** A SHA-256, in hex, of the options that affect results. */
  hash(): string {
    const values = this.resultKeys().map((key) => [
      key,
      this.option(key).hashed?.(this.get(key)) ?? this.get(key),
    ]);
    return createHash('sha256')
      .update(JSON.stringify(Object.fromEntries(values), sortedKeys))
      .digest('hex');
  }

  /** @internal Whether the value in force was given: by the user, or as a caller's default. */
  isGiven(key: keyof Table & string): boolean {
    return this.given(key) !== undefined && this.setting(key).precedence !== undefined;
  }

  /** @internal A copy, as if `omitted` had never been given. */
  without(omitted: string): Config<Table> {
    const copy = this.snapshot();
    copy.settings.delete(omitted);
    return copy;
  }

  /** @internal A copy of the values given so far for the options of `schema`. Later changes do not affect it. */
  snapshot<Part extends Options = Table>(schema: Declarations = this.schema): Config<Part> {
    const copy = new Config<Part>(schema, []);
    copy.files.push(...this.files);
    for (const key of schema.options.keys()) {
      this.option(key);
      const given = this.given(key);
      if (given) copy.settings.set(key, given);
    }
    return copy;
  }

  /**
   * @internal A copy under a schema that extends this one's, with `layers` for its further options. A value whose
   * option is declared anew is checked again.
   */
  extended(schema: Declarations, layers: readonly Layer[] = []): Config<Table> {
    const copy = new Config<Table>(schema, layers);
    copy.files.push(...this.files);
    for (const [key, option] of this.schema.options) {
      const given = this.given(key);
      if (!given) continue;
      const entry = { key, raw: given.value, source: given.source };
      const checked = schema.options.get(key) === option ? given : schema.settingFor(entry, given.priority);
      copy.settings.set(key, { ...given, value: checked.value });
    }
    return copy;
  }

  /** @internal */
  resultKeys(): (keyof Table & string)[] {
    const affects = ({ affectsResults = true }: Option): boolean =>
      typeof affectsResults === 'function'
        ? affectsResults(((key) => this.get(key)) as Lookup)
        : affectsResults;
    return [...this.schema.options].filter(([, option]) => affects(option)).map(([key]) => key);
  }

  /** @internal */
  setting(key: string): Setting {
    const option = this.option(key);
    const given = this.given(key);
    if (given && given.priority > Priority.implied) return given;
    return this.implied(key, given !== undefined) ?? given ?? this.defaultOf(key, option);
  }

  private option(key: string): Option {
    return this.schema.optionFor({ key, raw: undefined, source: 'code' });
  }

  private given(key: string): Setting | undefined {
    return scopes.getStore()?.get(this)?.get(key) ?? this.settings.get(key);
  }

  /**
   * The default that another option's value implies for `key`. It replaces a caller's default only if the user
   * set that other option.
   */
  private implied(key: string, hasCallersDefault: boolean): Setting | undefined {
    for (const [owner, option] of this.schema.implying) {
      if (!option.implies || owner === key || (hasCallersDefault && !this.isSet(owner))) continue;
      const { value } = this.given(owner) ?? this.defaultOf(owner, option);
      const defaults = value === undefined ? {} : option.implies(value);
      if (!Object.hasOwn(defaults, key)) continue;
      return this.schema.settingFor(
        { key, raw: defaults[key], source: `${owner} ${value}` },
        Priority.implied,
      );
    }
    return undefined;
  }

  /** A default's function runs once, and again only when an option that it read has another value. */
  private defaultOf(key: string, option: Option): Setting {
    const known = this.computed.get(key) ?? [];
    const current = known.find(({ inputs }) => inputs.every(([input, value]) => this.get(input) === value));
    if (current) return current.setting;
    if (this.computing.has(key))
      throw new LocalSgdError('INVALID_OPTION', `The default of ${key} depends on itself.`);

    const inputs: [string, unknown][] = [];
    const lookup = (input: string): unknown => {
      const value = this.get(input);
      inputs.push([input, value]);
      return value;
    };
    this.computing.add(key);
    try {
      const raw = typeof option.default === 'function' ? option.default(lookup) : option.default;
      const setting =
        raw === undefined
          ? UNSET
          : this.schema.settingFor({ key, raw, source: 'default' }, Priority.declared);
      this.computed.set(key, [...known, { setting, inputs }]);
      return setting;
    } finally {
      this.computing.delete(key);
    }
  }

  private overridesFrom(values: Inputs<Table>): [string, Setting][] {
    const precedence = OVERRIDE_PRECEDENCE + ++this.layerCount;
    return this.schema.entriesOf(values, { source: 'an override' }).map((entry) => {
      if (this.schema.optionFor(entry).fixed) {
        throw new LocalSgdError(
          'INVALID_OPTION',
          `${entry.key} is fixed once read, so it cannot be overridden for a while.`,
        );
      }
      return [entry.key, { ...this.schema.settingFor(entry, Priority.program), precedence }];
    });
  }
}
