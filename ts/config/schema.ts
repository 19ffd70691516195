import { closest } from 'fastest-levenshtein';
import { refuseArgument } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { isRecord } from '../support/numbers.js';
import { listed, show } from '../support/wording.js';
import { Config } from './config.js';
import { type Entry, lastName, Priority, type Setting } from './layer.js';
import { parseLiterals } from './literal.js';
import type { Inputs, Option, Options } from './option.js';

const NAME = /^[A-Za-z][\w-]*(\.[A-Za-z][\w-]*)*$/;

/** A set of declared options. It never changes: `declare` and `include` return a larger one. */
export class Schema<Table extends Options = Options> {
  /** @internal */
  readonly options: ReadonlyMap<string, Option>;
  /** @internal The options whose values imply defaults for others. */
  readonly implying: readonly (readonly [string, Option])[];
  private readonly sections = new Set<string>();

  /** @internal */
  constructor(declarations: Iterable<readonly [string, Option]>) {
    const options = new Map<string, Option>();
    for (const [key, option] of declarations) {
      if (!NAME.test(key)) refuseArgument(`${show(key)} cannot name an option; use words joined by dots.`);
      if (typeof option?.type?.parse !== 'function' || typeof option.help !== 'string') {
        refuseArgument(`The option ${key} needs a type and a help text; make it with option().`);
      }
      if (options.has(key)) refuseArgument(`The option ${key} is declared twice.`);
      if (this.sections.has(key))
        refuseArgument(`${key} cannot be an option, because it is a section of other options.`);
      for (let dot = key.indexOf('.'); dot > 0; dot = key.indexOf('.', dot + 1)) {
        const section = key.slice(0, dot);
        if (options.has(section))
          refuseArgument(`${key} cannot be declared, because ${section} is an option and no section.`);
        this.sections.add(section);
      }
      options.set(key, option);
    }
    this.options = options;
    this.implying = [...options].filter(([, option]) => option.implies);
  }

  /** Returns a schema with these options added. No key may be declared twice. */
  declare<More extends Options>(options: More): Schema<Table & More> {
    return new Schema([...this.options, ...Object.entries(options)]);
  }

  /** Returns a schema with the options of both, such as your own and `trainOptions`. */
  include<More extends Options>(other: Schema<More>): Schema<Table & More> {
    return new Schema([...this.options, ...other.options]);
  }

  /** @internal Returns a schema with these options added, or in place of those that have their keys. */
  extended(options: Options): Schema<Table> {
    return new Schema(new Map([...this.options, ...Object.entries(options)]));
  }

  /** @internal Returns the schema with the options that a value brings, once its code is loaded. */
  async loading(key: string, { value, source }: Pick<Setting, 'value' | 'source'>): Promise<Schema<Table>> {
    const brought = await this.options.get(key)?.load?.(value, source);
    return brought ? this.extended(brought) : this;
  }

  /** Returns a config of the given values, with defaults for the rest. It reads no file or environment variable. */
  resolve(values: Inputs<Table> = {}): Config<Table> {
    return new Config(this, [
      { priority: Priority.program, entries: this.entriesOf(values, { source: 'code' }) },
    ]);
  }

  /** @internal One entry for each option in a nested object. */
  entriesOf(tree: unknown, origin: Omit<Entry, 'key' | 'raw'>, prefix: string = ''): Entry[] {
    if (!isRecord(tree)) {
      throw new LocalSgdError(
        'INVALID_OPTION',
        `The options from ${origin.source} must be an object of names and values; got ${show(tree)}.`,
      );
    }
    return Object.entries(tree).flatMap(([name, raw]) => {
      const key = prefix + name;
      if (this.sections.has(key) && isRecord(raw)) return this.entriesOf(raw, origin, `${key}.`);
      if ((raw === undefined || raw === null) && (this.options.has(key) || this.sections.has(key))) return [];
      return [{ ...origin, key, raw }];
    });
  }

  /** @internal Returns the option that an entry names, or throws an error that suggests the nearest. */
  optionFor({ key, source, raw }: Entry): Option {
    const option = this.options.get(key);
    if (option) return option;
    const keys = [...this.options.keys()];
    if (this.sections.has(key)) {
      const members = keys.filter((known) => known.startsWith(`${key}.`));
      throw new LocalSgdError(
        'UNKNOWN_OPTION',
        `${key} (from ${source}) is a section and takes no value of its own; got ${show(raw)}. Set ${listed(members, 'or')}.`,
      );
    }
    // A misspelt section is best matched through one of the keys in it.
    const [inner] = isRecord(raw) ? Object.keys(raw) : [];
    const written = inner === undefined ? key : `${key}.${inner}`;
    const bare = (name: string): string => lastName(name).replace(/[-_]/g, '').toLowerCase();
    const hasFlag = (known: string): boolean =>
      this.options.get(known)?.flags?.some((flag) => bare(flag) === bare(written)) ?? false;
    const namesakes = keys.filter((known) => bare(known) === bare(written) || hasFlag(known));
    const nearest = keys.length > 0 && closest(written, namesakes.length > 0 ? namesakes : keys);
    throw new LocalSgdError(
      'UNKNOWN_OPTION',
      `Unknown option ${show(written)} (from ${source}).${nearest ? ` The nearest known one is ${nearest}.` : ''}`,
    );
  }

  /** @internal Checks an entry's value against its option. A list is added to that of `earlier`. */
  settingFor(entry: Entry, priority: Priority, earlier?: Setting): Setting {
    const option = this.optionFor(entry);
    let value = entry.hasLiterals
      ? parseLiterals(option.type, entry.raw, entry.directory)
      : option.type.parse(entry.raw, entry.directory);
    if (earlier && value !== undefined && option.type.join) {
      const joined = option.type.join(earlier.value, value);
      if (joined === undefined) {
        throw new LocalSgdError(
          'INVALID_OPTION',
          `${entry.key} (from ${entry.source}) is given twice, and ${show(entry.raw)} cannot be added to ${show(earlier.value)}. Leave one out.`,
        );
      }
      value = joined;
    }
    const verdict: unknown = value === undefined ? `must be ${option.type.expects}` : option.check?.(value);
    // A check may return just false, with no reason.
    const problem = verdict === false ? 'fails its check' : verdict;
    if (typeof problem === 'string') {
      throw new LocalSgdError(
        'INVALID_OPTION',
        `${entry.key} (from ${entry.source}) ${problem}; got ${show(entry.raw)}.`,
      );
    }
    return { value, source: entry.source, priority };
  }
}

/**
 * Declares options by dotted name.
 *
 * @example
 * const schema = defineOptions({ 'log.every': option(types.integer(), { help: 'Steps between lines', default: 10 }) });
 * schema.resolve({ log: { every: 5 } }).values.log.every; // 5, typed as a number
 */
export function defineOptions<Table extends Options>(options: Table): Schema<Table> {
  return new Schema(Object.entries(options));
}
