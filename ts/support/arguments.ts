// Checks on the arguments of the package's public functions.
import { refuse } from './errors.js';
import { isRecord } from './numbers.js';
import { didYouMean, show } from './wording.js';

export function refuseArgument(message: string): never {
  refuse('INVALID_ARGUMENT', message);
}

/** A misspelt option would otherwise be ignored. */
export function requireKnownKeys(caller: string, options: unknown, keys: readonly string[]): void {
  if (!isRecord(options)) refuseArgument(`${caller}'s options must be an object; got ${show(options)}.`);
  const unknown = Object.keys(options).find((key) => !keys.includes(key));
  if (unknown !== undefined)
    refuseArgument(`${caller} has no option ${show(unknown)}.${didYouMean(unknown, keys)}`);
}

export function requireWhole(name: string, value: unknown, min: number, max: number = Infinity): void {
  if (Number.isSafeInteger(value) && (value as number) >= min && (value as number) <= max) return;
  refuseArgument(
    `${name} must be a whole number ${max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`}; got ${show(value)}.`,
  );
}

export function requireFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') refuseArgument(`${name} needs a function; got ${show(value)}.`);
}

export function requirePath(name: string, value: unknown): void {
  if (typeof value !== 'string' || value === '')
    refuseArgument(`${name} must be a string; got ${show(value)}.`);
}
