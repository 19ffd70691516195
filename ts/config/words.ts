// Shell-like splitting into words, for files of flags and for environment variables.
import { LocalSgdError } from '../support/errors.js';
import { show } from '../support/wording.js';

export interface Word {
  readonly text: string;
  readonly line: number;
  /** Whether the word ends in a quoted part, as `key=""` does. */
  readonly endsInQuote: boolean;
  /** The `#` comment that ended the word, if any. */
  readonly comment?: string;
}

export interface Syntax {
  readonly separator: RegExp;
  /**
   * Whether an unquoted backslash escapes the first character of `rest`. It is ignored in a word that looks like
   * a Windows path.
   */
  escapes?(rest: string): boolean;
}

export const FLAG_FILE: Syntax = { separator: /\s/ };

/**
 * Splits text as a shell does: single or double quotes keep separators, and are removed, and `#` at the
 * start of a word or after a space hides the rest of its line. A backslash is an ordinary character,
 * for the sake of Windows paths, except before a line break, which it joins, before a double quote in
 * the middle of a double-quoted word, and where the syntax says so.
 */
export function splitWords(text: string, syntax: Syntax, source: string): Word[] {
  const words: Word[] = [];
  const isSeparator = (at: number): boolean => at >= text.length || syntax.separator.test(text[at]);
  let line = 1;
  let word: string | undefined;
  // Unquoted spaces count only between two parts of a word.
  let spaces = '';
  let endsInQuote = false;
  let hasBackslash = false;
  const append = (part: string): void => {
    word = word === undefined ? part : word + spaces + part;
    spaces = '';
    endsInQuote = false;
  };
  const endWord = (comment?: string): void => {
    if (word !== undefined) words.push({ text: word, line, endsInQuote, comment });
    word = undefined;
    hasBackslash = false;
  };
  const isWindowsPath = (): boolean => hasBackslash || /\b[A-Za-z]:$/.test(word?.slice(-3) ?? '');

  for (let at = 0; at <= text.length; at++) {
    const character = text[at];
    if (isSeparator(at)) endWord();
    else if (character === '"' || character === "'") {
      const start = at;
      append('');
      for (at++; text[at] !== character; at++) {
        if (at >= text.length) {
          const rest = show(text.slice(start).split('\n')[0].trim());
          throw new LocalSgdError('INVALID_OPTION', `A quote in ${source} is never closed: ${rest}.`);
        }
        if (character === '"' && text.startsWith('\\"', at) && escapesQuote(text, at, isSeparator)) at++;
        if (text[at] === '\n') line++;
        append(text[at]);
      }
      endsInQuote = true;
    } else if (character === '#' && (word === undefined || (spaces && !isWindowsPath()))) {
      const start = at;
      while (at + 1 < text.length && text[at + 1] !== '\n') at++;
      endWord(text.slice(start, at + 1));
    } else if (character === '\\' && word === undefined && text[at + 1] === '\n') {
      // A line continuation needs no action, since the line break after it separates words anyway.
    } else if (character === '\\' && syntax.escapes?.(text.slice(at + 1)) && !isWindowsPath()) {
      append(text[++at]);
    } else if (/\s/.test(character)) spaces += character;
    else {
      append(character);
      hasBackslash ||= character === '\\';
    }
    if (character === '\n') line++;
  }
  return words;
}

/**
 * Whether `\"` inside double quotes is an escaped quote. In `"C:\data\"` it is not, and ends the word. In `"say
 * \"a\" now"` it is, since an unmatched quote follows.
 */
function escapesQuote(text: string, backslash: number, isSeparator: (at: number) => boolean): boolean {
  return !isSeparator(backslash + 2) || hasOddQuote(text.slice(backslash + 2), '"');
}

/** Whether the first line of `text` has an odd number of `quote`, not counting those after a backslash. */
export function hasOddQuote(text: string, quote: string): boolean {
  return text.split('\n', 1)[0].replaceAll(`\\${quote}`, '').split(quote).length % 2 === 0;
}

export function withPlainLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}
