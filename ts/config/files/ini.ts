// Splits an INI file into sections and assignments. It accepts both what Python's ConfigParser writes and
// hand-written files.
import { show } from '../../support/wording.js';

/** The section whose keys every other one inherits. */
export const DEFAULT_SECTION = 'DEFAULT';

export interface Assignment {
  /** Empty for `[global]`, and before the first heading. */
  readonly section: string;
  readonly name: string;
  readonly text: string;
  readonly line: number;
}

export interface IniFile {
  /** Always includes the top level, whose name is empty. */
  readonly sections: ReadonlySet<string>;
  readonly assignments: readonly Assignment[];
}

interface OpenValue extends Omit<Assignment, 'text'> {
  readonly indent: number;
  readonly lines: string[];
}

type IsOption = (key: string) => boolean;

const HEADING = /^\[([^\]]*)\]\s*(?:[;#].*)?$/;
const NAMED = /^([\w.-]+)\s*[=:](.*)$/s;
/** Matches the start of an assignment, but not values such as `C:\data`, `https://host` or `name:4`. */
const LIKE_A_KEY = /^[A-Za-z][\w.-]*\s*(=|:\s|:$)/;

export function dotted(section: string, name: string): string {
  return section ? `${section}.${name}` : name;
}

/** Strips a trailing comment. `a;b`, `take#2`, `#id` and a lone `;` hold none. */
function withoutComment(written: string): string {
  return written.replace(/(?:^[;#]+\s|\s[;#]).*$/s, '').trimEnd();
}

function textOf(lines: readonly string[]): string {
  const filled = lines.filter((line) => withoutComment(line));
  const quoted = filled.length === 1 && /^(["'])(.*?)\1\s*(?:[;#].*)?$/.exec(filled[0]);
  return quoted ? quoted[2] : lines.map(withoutComment).join('\n').trim();
}

/**
 * Whether an indented line continues the value above it. To ConfigParser it always does, but people indent keys
 * too.
 */
function continues(value: OpenValue, content: string, line: number, isOption: IsOption): boolean {
  if (/^[A-Za-z][\w.-]*$/.test(HEADING.exec(content)?.[1].trim() ?? '')) return false;
  const first = withoutComment(value.lines[0]);
  const isListOfPairs = first.includes('=') && first.endsWith(',');
  if (value.lines.length > 1 || isListOfPairs) return true;
  const name = NAMED.exec(content)?.[1];
  if (name === undefined) return true;
  if (isOption(dotted(value.section, name))) return false;
  if (first === '' || !LIKE_A_KEY.test(content)) return true;
  // In [DEFAULT] any name can be a key, not only an option's.
  if (value.section === DEFAULT_SECTION) return false;
  throw new Error(
    `line ${line} sets ${show(dotted(value.section, name))}, which is no option. If it goes on with ${value.name}, start that value on the line below its key`,
  );
}

export function parseIni(text: string, isOption: IsOption): IniFile {
  const sections = new Set(['']);
  const values: OpenValue[] = [];
  let section = '';
  let open: OpenValue | undefined;
  let blanks = 0;
  for (const [index, written] of text.split('\n').entries()) {
    const content = written.trim();
    if (content === '') blanks++;
    if (content === '' || /^[;#]/.test(content)) continue;
    const [line, indent] = [index + 1, written.search(/\S/)];
    const heading = HEADING.exec(content)?.[1].trim();
    if (open && indent > open.indent && continues(open, content, line, isOption)) {
      open.lines.push('\n'.repeat(blanks) + content);
    } else if (heading !== undefined) {
      section = heading.toLowerCase() === 'global' ? '' : heading;
      if (section !== DEFAULT_SECTION) sections.add(section);
      open = undefined;
    } else {
      const pair = NAMED.exec(content) ?? /^([^[=][^=]*)=(.*)$/s.exec(content);
      if (!pair) throw new Error(`line ${line} is neither key = value nor a [section]: ${show(content)}`);
      open = { section, name: pair[1].trim(), line, indent, lines: [pair[2].trim()] };
      values.push(open);
    }
    blanks = 0;
  }
  const assignments = values.map(({ indent: _, lines, ...place }) => ({ ...place, text: textOf(lines) }));
  return { sections, assignments };
}
