import type { Warn } from '../support/warnings.js';
import { show } from '../support/wording.js';
import type { Entry } from './layer.js';
import { hasOddQuote, type Syntax, splitWords } from './words.js';

const ESCAPED_OR_QUOTED = /\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs;

/** That of THEANO_FLAGS, which is Python's shlex, wherever a backslash cannot be part of a Windows path. */
const VARIABLE_SYNTAX: Syntax = {
  separator: /,/,
  escapes(rest: string): boolean {
    const [next, after] = [rest[0], rest.slice(1)];
    // `runs\,nodes=3` is a folder and then an entry.
    if (next === ',') return !/^[\s,]*($|[\w.-]+\s*=)/.test(after);
    if (next === ' ') return !/^\s*($|,)/.test(after);
    if (next !== '"' && next !== "'") return false;
    // In `runs\"my first"` the quote opens a part.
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
