// Formats values, counts and lists for messages.
import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';

/** A user's value as it goes into a message: quoted, short and free of control characters. */
export function show(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 80 ? `${value.slice(0, 77)}…` : value);
  return inspect(value, {
    depth: 1,
    compact: true,
    breakLength: Infinity,
    maxArrayLength: 6,
    maxStringLength: 40,
  });
}

/** Groups thousands. `toLocaleString` would load the locale data, which slows every start. */
export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string, plural: string = `${noun}s`): string {
  return `${grouped(count)} ${count === 1 ? noun : plural}`;
}

/** "a, b and c", cut short after `most` items. */
export function listed(items: readonly unknown[], conjunction: string = 'and', most: number = 12): string {
  const words = items.slice(0, most).map(String);
  if (items.length > most) words.push(`${grouped(items.length - most)} more`);
  const last = words.pop() ?? '';
  return words.length === 0 ? last : `${words.join(', ')} ${conjunction} ${last}`;
}

export function byteSize(bytes: number): string {
  const units = ['bytes', 'kB', 'MB', 'GB', 'TB', 'PB'];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

export function rounded(value: number, digits: number = 4): string {
  const short = Number(value.toPrecision(digits));
  return Math.abs(short) >= 1e9 ? short.toExponential() : String(short);
}

/** " Did you mean …?" if a candidate is close to `word`, else nothing. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return '';
  const lowered = candidates.map((candidate) => candidate.toLowerCase());
  const best = closest(word.toLowerCase(), lowered);
  const isClose = distance(word.toLowerCase(), best) <= Math.max(word.length > 4 ? 2 : 1, word.length / 3);
  return isClose ? ` Did you mean ${show(candidates[lowered.indexOf(best)])}?` : '';
}

/** Cuts out the middle of a long text, so that long names in a user's data cannot bloat a file. */
export function shortened(text: string, most: number = 120): string {
  return text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text;
}

/** Joins words into a command, quoted for a POSIX shell. */
export function commandLine(words: readonly string[]): string {
  const quoted = (word: string): string =>
    /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return words.map(quoted).join(' ');
}
