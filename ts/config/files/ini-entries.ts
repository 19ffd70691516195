// From the lines of an INI file to the options of a schema.
import { isAbsolute } from 'node:path';
import { LocalSgdError } from '../../support/errors.js';
import type { Warn } from '../../support/warnings.js';
import { didYouMean, listed, show } from '../../support/wording.js';
import { type Entry, lastName } from '../layer.js';
import type { Schema } from '../schema.js';
import { syntaxFailure } from './formats.js';
import { type Assignment, DEFAULT_SECTION, dotted, type IniFile, parseIni } from './ini.js';
import { type Environment, Expander, namesIn } from './ini-references.js';

class IniReader {
  private readonly schema: Schema;
  private readonly path: string;
  private readonly warn: Warn;
  /** The declared keys, indexed by their lower case, since Python's ConfigParser writes keys that way. */
  private readonly declared = new Map<string, string[]>();

  constructor(schema: Schema, path: string, warn: Warn) {
    this.schema = schema;
    this.path = path;
    this.warn = warn;
    for (const key of schema.options.keys())
      this.declared.set(key.toLowerCase(), [...this.matches(key), key]);
  }

  read(text: string, env: Environment, wanted?: readonly string[]): Pick<Entry, 'key' | 'raw'>[] {
    const file = this.parse(text);
    const values = new Map<string, Assignment>();
    const defaults = new Map<string, Assignment>();
    for (const value of file.assignments) {
      if (value.section === DEFAULT_SECTION) defaults.set(value.name.toLowerCase(), value);
      else values.set(this.keySetBy(value), value);
    }
    const referred = new Set(file.assignments.flatMap((value) => namesIn(value.text)));
    for (const [name, value] of defaults) {
      const inheritors = [...file.sections].filter(
        (section) => this.matches(dotted(section, name)).length > 0,
      );
      if (inheritors.length === 0 && !referred.has(name) && !wanted) this.refuseUnused(value);
      for (const inherited of inheritors.map((section) => ({ ...value, section }))) {
        const key = this.keySetBy(inherited);
        if (!values.has(key)) values.set(key, inherited);
      }
    }

    const expander = new Expander({
      path: this.path,
      env,
      warn: this.warn,
      assigned: (key, { line }) => values.get(this.declaredAs(key, line)),
      keyOf: ({ section, name, line }) => this.declaredAs(dotted(section, name), line),
      inherited(section, name) {
        const value = defaults.get(name.toLowerCase());
        return value && { ...value, section };
      },
    });
    const read = [...values].filter(([key]) => wanted?.includes(key) ?? true);
    // Keys are checked before references, since a misspelt key is the likelier cause of a broken reference.
    for (const [key, { text: raw }] of read) this.schema.optionFor({ key, raw, source: this.path });
    return read.map(([key, value]) => ({ key, raw: this.joined(key, expander.expand(value), value) }));
  }

  private parse(text: string): IniFile {
    try {
      return parseIni(text, (key) => this.matches(key).length > 0);
    } catch (cause) {
      throw syntaxFailure(this.path, text, 'ini', cause);
    }
  }

  private matches(key: string): readonly string[] {
    return this.declared.get(key.toLowerCase()) ?? [];
  }

  private declaredAs(written: string, line: number): string {
    const matches = this.matches(written);
    if (matches.length === 0 || matches.includes(written)) return written;
    if (matches.length === 1) return matches[0];
    throw new LocalSgdError(
      'INVALID_OPTION',
      `${this.path}, line ${line}: ${show(written)} could be ${listed(matches, 'or')}, which differ only in case. Spell it as one of them.`,
    );
  }

  private keySetBy({ section, name, line }: Assignment): string {
    const key = this.declaredAs(dotted(section, name), line);
    const caseVariants = this.matches(key).filter((other) => other !== key);
    if (caseVariants.length > 0 && name === name.toLowerCase()) {
      this.warn(
        'OPTION',
        `${this.path}, line ${line} sets ${key}, not ${listed(caseVariants, 'or')}. They differ only in case, which Python's ConfigParser does not keep.`,
      );
    }
    return key;
  }

  private refuseUnused({ name, line }: Assignment): never {
    const keys = [...this.schema.options.keys()];
    const sections = keys
      .filter((key) => key.toLowerCase().endsWith(`.${name.toLowerCase()}`))
      .map((key) => `[${key.slice(0, -name.length - 1)}]`);
    const hint =
      sections.length > 0 ? ` Put it under ${listed(sections, 'or')}.` : didYouMean(name, keys.map(lastName));
    throw new LocalSgdError(
      'UNKNOWN_OPTION',
      `${this.path}, line ${line}: ${show(name)} in [DEFAULT] is an option of no section in the file, and no value refers to it.${hint}`,
    );
  }

  /**
   * Handles a value of several lines. For a list each line is an item, text keeps its line breaks, and a path is
   * refused.
   */
  private joined(key: string, text: string, { line }: Assignment): string {
    if (!text.includes('\n')) return text;
    const { type } = this.schema.optionFor({ key, raw: text, source: this.path });
    const items = text.replace(/,?\n+,?/g, ',');
    if (type.join || Array.isArray(type.parse(items))) return items;
    const isPath = isAbsolute(String(type.parse('name')));
    if (!isPath) return text;
    throw new LocalSgdError(
      'INVALID_OPTION',
      `${this.path}, line ${line}: ${key} is a path, but an indented line goes on with it: ${show(text)}.`,
    );
  }
}

export function entriesOfIni(
  schema: Schema,
  path: string,
  text: string,
  env: Environment,
  warn: Warn,
  wanted?: readonly string[],
): Pick<Entry, 'key' | 'raw'>[] {
  return new IniReader(schema, path, warn).read(text, env, wanted);
}
