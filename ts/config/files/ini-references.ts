// Expands `%(NAME)s` and `%%` in the values of an INI file.
import { tmpdir, userInfo } from 'node:os';
import { LocalSgdError } from '../../support/errors.js';
import type { Warn } from '../../support/warnings.js';
import { grouped, show } from '../../support/wording.js';
import { lastName } from '../layer.js';
import { type Assignment, dotted } from './ini.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Also matches a reference that lacks its `)s`, so that it can be refused. */
const REFERENCE = /%%|%\(([^)]*)(\)s)?/g;
const BUILT_IN = ['USER', 'PID', 'TMPDIR', 'TEMP', 'TMP', 'LSCRATCH'];
/** Keys that refer to each other can grow a value exponentially. */
const LONGEST_VALUE = 1 << 16;
const LONGEST_CHAIN = 100;

/** An empty variable counts as unset, or `%(TMP)s/x` would become a path at the root. */
function builtIn(name: string, env: Environment): string | undefined {
  if (name === 'PID') return String(process.pid);
  if (name === 'USER') return env.USER || env.USERNAME || accountName();
  if (name === 'LSCRATCH') return env.LSCRATCH || undefined;
  return BUILT_IN.includes(name) ? env[name] || tmpdir() : undefined;
}

function accountName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no account.
    return undefined;
  }
}

/** The names, in lower case, that a value refers to. */
export function namesIn(text: string): string[] {
  return [...text.matchAll(REFERENCE)].flatMap(([, name]) => name?.toLowerCase() ?? []);
}

interface Scope {
  readonly path: string;
  readonly env: Environment;
  readonly warn: Warn;
  /** The file's assignment to a dotted key, in any letter case. */
  assigned(key: string, referrer: Assignment): Assignment | undefined;
  /** The key that a line sets, as it is declared. */
  keyOf(value: Assignment): string;
  /** What `[DEFAULT]` gives for a name, as if it stood in `section`. */
  inherited(section: string, name: string): Assignment | undefined;
}

export class Expander {
  private readonly scope: Scope;
  private readonly expanded = new Map<string, string>();
  private readonly chain: Assignment[] = [];

  constructor(scope: Scope) {
    this.scope = scope;
  }

  expand(value: Assignment): string {
    // A line of [DEFAULT] can expand differently in each section.
    const identity = `${value.line} ${value.section}`;
    const known = this.expanded.get(identity);
    if (known !== undefined) return known;
    const start = this.chain.findIndex(
      ({ line, section }) => line === value.line && section === value.section,
    );
    if (start >= 0) {
      const names = [...this.chain.slice(start), value].map(({ name }) => name);
      this.refuse(value, `refers to itself: ${names.join(' → ')}`);
    }
    if (this.chain.push(value) > LONGEST_CHAIN)
      this.refuse(this.chain[0], `goes through more than ${LONGEST_CHAIN} references`);
    let added = 0;
    const text = value.text.replace(REFERENCE, (written, name?: string, end?: string) => {
      if (name === undefined) return '%';
      if (!end)
        this.refuse(value, `has ${show(written)} with no ")s" after it. For a percent sign, write %%`);
      const part = this.resolve(name, value);
      added += part.length;
      if (added > LONGEST_VALUE) this.refuse(value, `expands to over ${grouped(LONGEST_VALUE)} characters`);
      return part;
    });
    this.chain.pop();
    this.expanded.set(identity, text);
    return text;
  }

  private resolve(name: string, referrer: Assignment): string {
    const { scope } = this;
    const key = dotted(referrer.section, referrer.name);
    const prefixes = ['', ...[...key.matchAll(/\./g)].map(({ index }) => key.slice(0, index))].reverse();
    const within = (sections: string[]): Assignment | undefined =>
      sections.map((section) => scope.assigned(dotted(section, name), referrer)).find(Boolean);
    // The referrer's own section and [DEFAULT] come before the enclosing sections, since ConfigParser knows only
    // those two.
    const own = within(prefixes.filter(({ length }) => length >= referrer.section.length));
    const inherited = scope.inherited(referrer.section, name);
    const other = own ?? inherited ?? within(prefixes);
    const fromOutside = builtIn(name.toUpperCase(), scope.env);
    // A key that refers to its own name gets the built-in value, so `tmp = %(TMP)s/mine` is no cycle.
    if (fromOutside !== undefined && (!other || other.line === referrer.line)) return fromOutside;
    // A key called `user` does not take the place of %(USER)s.
    const isNamesake =
      other && !inherited && BUILT_IN.includes(name) && lastName(scope.keyOf(other)) !== name;
    if (fromOutside !== undefined && isNamesake) {
      scope.warn(
        'OPTION',
        `${scope.path}, line ${referrer.line}: %(${name})s is taken as the built-in name. For the key on line ${other.line}, write %(${name.toLowerCase()})s.`,
      );
      return fromOutside;
    }
    if (other) return this.expand(other);
    const reason = BUILT_IN.includes(name.toUpperCase())
      ? `the variable ${name.toUpperCase()} is not set`
      : `that is neither a key of the file nor one of ${BUILT_IN.join(', ')}. For a percent sign, write %%`;
    return this.refuse(referrer, `needs ${show(`%(${name})s`)}, but ${reason}`);
  }

  private refuse({ name, line }: Assignment, problem: string): never {
    throw new LocalSgdError('INVALID_OPTION', `${this.scope.path}, line ${line}: ${show(name)} ${problem}.`);
  }
}
