// Adds a schema's options to a commander program as flags, and records the values that they are given.
import { readFileSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Command, ParseOptionsResult } from 'commander';
import { LocalSgdError, refuse } from '../support/errors.js';
import { absolutePath, decodeText, readFailure } from '../support/files.js';
import { didYouMean, show } from '../support/wording.js';
import { completionsOf, flagsOf } from './flag-prefixes.js';
import type { Entry } from './layer.js';
import type { Option } from './option.js';
import type { Schema } from './schema.js';
import { FLAG_FILE, splitWords, withPlainLineEnds } from './words.js';

/**
 * The options given on a command line. It fills in as the command parses its arguments; then pass it to
 * `loadConfig`.
 */
export class Flags {
  /** @internal */
  readonly entries: Entry[] = [];
  /** @internal */
  readonly opts: Entry[] = [];
  /** @internal */
  readonly configFiles: string[] = [];
  /** @internal The files named by `--conf`, whose flags have been read already. */
  readonly flagFiles: string[] = [];
}

/**
 * Commander accepts only `-x` and `--word`, so a flag like `-abc` is registered under a long name that no one
 * would type.
 */
function registeredName(flag: string): string {
  return /^-[^-].+/.test(flag) ? `--single-dash${flag}` : flag;
}

export function defaultTextOf(option: Option): string | undefined {
  if (option.defaultText !== undefined || typeof option.default === 'function') return option.defaultText;
  return option.default === undefined ? undefined : String(option.default);
}

class FlagReader {
  readonly flags = new Flags();
  private readonly command: Command;
  private readonly omitted: readonly string[];
  /** The command's flags while ours are added, since searching its list for each of them would slow the start. */
  private readonly takenNames: Set<string | undefined>;
  private readonly valueFlags: string[] = [];
  /** The `--conf` files being read, outermost first. */
  private readonly files: { path: string; identity: string }[] = [];

  constructor(command: Command, omitted: readonly string[]) {
    this.command = command;
    this.omitted = omitted;
    this.takenNames = new Set(command.options.flatMap(({ long, short }) => [long, short]));
    const parseOptions = command.parseOptions.bind(command);
    command.parseOptions = (words: string[]): ParseOptionsResult => parseOptions(this.normalize(words));
  }

  addOption(key: string, option: Option): void {
    const [first, ...aliases] = (option.flags ?? []).filter((flag) => !this.omitted.includes(flag));
    const record = (flag: string, raw: unknown): void => {
      this.flags.entries.push({ key, raw, ...this.origin(flag) });
    };
    const defaultText = defaultTextOf(option);
    const notes = [
      aliases.length > 0 && `also ${aliases.join(', ')}`,
      defaultText && `default: ${defaultText}`,
    ];
    const note = notes.some(Boolean) ? ` (${notes.filter(Boolean).join('; ')})` : '';
    const section = key.includes('.') ? key.slice(0, key.indexOf('.')) : 'run';
    const heading = `${section[0].toUpperCase()}${section.slice(1)} options:`;
    for (const flag of first ? [first, ...aliases] : []) {
      const help = flag === first ? option.help + note : undefined;
      this.add(flag, `<${option.valueName ?? 'value'}>`, heading, help, (raw) => record(flag, raw));
    }
    for (const [flag, value] of Object.entries(option.switches ?? {})) {
      const help = first || value === false ? `Sets ${key} to ${value}` : option.help + note;
      this.add(flag, '', heading, help, () => record(flag, value));
    }
  }

  addLayerFlags(): void {
    const heading = 'Configuration options:';
    this.add('--config', '<file>', heading, 'Options from a JSON, YAML, TOML or INI file', (path) => {
      this.flags.configFiles.push(absolutePath(path, this.origin('--config').directory));
    });
    this.add('--conf', '<file>', heading, 'Flags from a file, as if they were written here', (path) =>
      this.readFile(absolutePath(path, this.origin('--conf').directory)),
    );
    this.add('--opts', '<key value>', heading, 'Sets any option by its key; wins over all else', (pair) => {
      const equals = pair.indexOf('=');
      if (equals < 0) refuse('INVALID_OPTION', `--opts ${show(pair)} needs a value: write --opts KEY VALUE.`);
      this.flags.opts.push({
        key: pair.slice(0, equals),
        raw: pair.slice(equals + 1),
        ...this.origin('--opts'),
      });
    });
  }

  private add(
    flag: string,
    value: string,
    heading: string,
    help: string | undefined,
    take: (raw: string) => void,
  ): void {
    if (this.omitted.includes(flag)) return;
    const name = registeredName(flag);
    if (this.takenNames.has(name)) {
      throw new LocalSgdError(
        'INVALID_ARGUMENT',
        `The command already has the flag ${flag}; list it under \`omit\` to keep yours.`,
      );
    }
    const option = this.command.createOption(`${name} ${value}`.trim(), help);
    // Help and commander's own messages print this text.
    option.flags = `${flag} ${value}`.trim();
    // If commander took `--no-x` for a negation, it would add a default for `x` to the host program's own values.
    option.negate = false;
    option.helpGroup?.(heading);
    this.command.addOption(option.hideHelp(help === undefined));
    this.takenNames.add(name);
    this.command.on(`option:${option.name()}`, take);
    if (value) this.valueFlags.push(flag);
  }

  private origin(flag: string): Omit<Entry, 'key' | 'raw'> {
    const path = this.files.at(-1)?.path;
    return path ? { source: `${flag} in ${path}`, directory: dirname(path) } : { source: flag };
  }

  /**
   * Rewrites the arguments for commander: each of our flags under its registered name, followed by its value as
   * one word.
   */
  private normalize(words: readonly string[]): string[] {
    const result: string[] = [];
    for (let at = 0; at < words.length; at++) {
      const word = words[at];
      if (word === '--') return [...result, ...words.slice(at)];
      const flag = word.split('=')[0];
      if (!this.valueFlags.includes(flag)) {
        const isHostValueFlag = this.command.options.some(
          (own) => own.required && (own.long === word || own.short === word),
        );
        this.refuseMisspelling(word);
        result.push(this.isRegistered(registeredName(word)) ? registeredName(word) : word);
        if (isHostValueFlag && at + 1 < words.length) result.push(words[++at]);
        continue;
      }
      const next = (): string => {
        if (at + 1 === words.length || this.isRegistered(registeredName(words[at + 1]))) {
          refuse(
            'INVALID_OPTION',
            `${this.origin(flag).source} needs ${flag === '--opts' ? 'a key and a value' : 'a value'}.`,
          );
        }
        const shortened = words[at + 1].startsWith('--') && completionsOf(words[at + 1], this.command);
        if (shortened)
          refuse(
            'INVALID_OPTION',
            `${this.origin(flag).source} needs a value, and ${words[at + 1]} looks like a flag.${shortened}`,
          );
        return words[++at];
      };
      let value = word.length > flag.length ? word.slice(flag.length + 1) : next();
      if (flag === '--opts') {
        if (!value.includes('=')) value += `=${next()}`;
        // Further pairs may follow without the flag.
        if (at + 1 < words.length && !words[at + 1].startsWith('-') && this.takesNoOperands()) {
          return [...result, flag, value, ...this.normalize([flag, ...words.slice(at + 1)])];
        }
      }
      result.push(registeredName(flag), value);
    }
    return result;
  }

  private takesNoOperands(): boolean {
    return this.command.registeredArguments.length === 0 && this.command.commands.length === 0;
  }

  private isRegistered(name: string): boolean {
    return this.command.options.some((option) => option.long === name || option.short === name);
  }

  /** Commander would read `-n-ext-av` as `-n` with the value "-ext-av". */
  private refuseMisspelling(word: string): void {
    const flag = word.split('=')[0];
    if (!/^-[A-Za-z][A-Za-z-]+$/.test(flag) || this.isRegistered(registeredName(flag))) return;
    const suggestion =
      completionsOf(flag, this.command) || (flag === word && didYouMean(flag, this.valueFlags));
    if (suggestion && !this.isHostShortFlag(flag.slice(0, 2))) {
      throw new LocalSgdError('UNKNOWN_OPTION', `Unknown flag ${this.origin(flag).source}.${suggestion}`);
    }
  }

  private isHostShortFlag(flag: string): boolean {
    return this.isRegistered(flag) && !this.valueFlags.includes(flag);
  }

  private readFile(path: string): void {
    let text: string;
    let identity = path;
    try {
      text = withPlainLineEnds(decodeText(readFileSync(path)));
      // A pipe has no real path.
      if (!path.startsWith('/dev/')) identity = realpathSync(path);
    } catch (cause) {
      throw readFailure(path, cause);
    }
    if (this.files.some((file) => file.identity === identity)) {
      refuse(
        'INVALID_OPTION',
        `--conf files include each other in a cycle: ${[...this.files.map((file) => file.path), path].join(' → ')}.`,
      );
    }
    const words = splitWords(text, FLAG_FILE, path);
    this.flags.flagFiles.push(path);
    this.files.push({ path, identity });
    try {
      const { operands, unknown } = this.command.parseOptions(words.map((word) => word.text));
      const stray = operands[0] ?? unknown[0];
      if (stray !== undefined) {
        const line = words.find((word) => word.text === stray)?.line;
        const others = flagsOf(this.command).filter((flag) => flag !== stray);
        const suggestion = completionsOf(stray, this.command) || didYouMean(stray, others);
        refuse('INVALID_OPTION', `${path}, line ${line}: ${show(stray)} is not a known flag.${suggestion}`);
      }
    } finally {
      this.files.pop();
    }
  }
}

export function addSchemaFlags(command: Command, schema: Schema, omit: readonly string[]): Flags {
  const reader = new FlagReader(command, omit);
  for (const [key, option] of schema.options) reader.addOption(key, option);
  reader.addLayerFlags();
  return reader.flags;
}
