// Reads options from an environment variable.
import type { Warn } from '../support/warnings.js';
import { show } from '../support/wording.js';
import type { Entry } from './layer.js';
import { hasOddQuote, type Syntax, splitWords } from './words.js';

const ESCAPED_OR_QUOTED = /\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs;

/**
 * The syntax of THEANO_FLAGS, which is Python's shlex, except that a backslash which may be part of a Windows
 * path is kept.
 */
const VARIABLE_SYNTAX: Syntax = {
  separator: /,/,
  escapes(rest: string): boolean {
    const [next, after] = [rest[0], rest.slice(1)];
    // `out\,size=3` is a Windows folder and then another entry, not an escaped comma.
    if (next === ',') return !/^[\s,]*($|[\w.-]+\s*=)/.test(after);
    if (next === ' ') return !/^\s*($|,)/.test(after);
    if (next !== '"' && next !== "'") return false;
    // In `out\"my first"` the backslash ends a folder's name, and the quote opens a quoted part.
    return !hasOddQuote(after, next) || !after.replace(ESCAPED_OR_QUOTED, '').includes(next);
  },
};

/** Reads `key=value,key=value`, with shell quoting. */
export function entriesOfVariable(name: string, text: string, warn: Warn): Entry[] {
  const entries: Entry[] = [];
  for (const { text: pair, endsInQuote, comment } of splitWords(text, VARIABLE_SYNTAX, name)) {
    if (pair.trim() === '') continue;
    if (comment !== undefined)
      warn('OPTION', `In ${name}, ${show(comment)} is taken as a comment. Quote a value that holds " #".`);
    const equals = pair.indexOf('=');
    if (equals < 0 || (equals === pair.length - 1 && !endsInQuote)) {
      warn(
        'OPTION',
        `${name} has an entry with no value, ${show(pair)}, which is ignored. Write key=value, and quote a value that holds commas.`,
      );
    } else {
      const key = pair.slice(0, equals);
      // "key = value" is spaced on both sides, and neither space belongs to the value.
      const raw = key.endsWith(' ') ? pair.slice(equals + 1).trimStart() : pair.slice(equals + 1);
      entries.push({ key: key.trim(), raw, source: name });
    }
  }
  return entries;
}
