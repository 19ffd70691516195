// In a config file 1.10 is a number or a name, and only its option knows which.
import { inspect } from 'node:util';
import { isRecord } from '../support/numbers.js';
import type { OptionType } from './types.js';

/** A number or a boolean with its spelling, such as 007, 1.10 or True. */
class Literal {
  readonly value: number | boolean;
  readonly text: string;
  /** Keeps it from passing for a section. */
  readonly [Symbol.toStringTag] = 'Literal';

  constructor(value: number | boolean, text: string) {
    this.value = value;
    this.text = text;
  }

  [inspect.custom](): string {
    return this.text;
  }
}

/** What a parser puts in its tree for a value that was written as `text`. */
export function literal(value: unknown, text: string): unknown {
  if (typeof value !== 'number' && typeof value !== 'boolean') return value;
  return String(value) === text && /^\w+$/.test(text) ? value : new Literal(value, text);
}

function mapLiterals(
  tree: unknown,
  replace: (found: Literal, field?: string) => unknown,
  field?: string,
): unknown {
  if (tree instanceof Literal) return replace(tree, field);
  if (Array.isArray(tree)) return tree.map((item) => mapLiterals(item, replace));
  if (!isRecord(tree)) return tree;
  return Object.fromEntries(
    Object.entries(tree).map(([name, item]) => [name, mapLiterals(item, replace, name)]),
  );
}

function leavesOf(tree: unknown): unknown[] {
  return Array.isArray(tree) || isRecord(tree) ? Object.values(tree).flatMap(leavesOf) : [tree];
}

/**
 * A type gets the values first; those that it does not keep as they are, it gets again as they were
 * written. So no type, not a caller's own either, has to know of literals.
 */
export function parseLiterals<Value>(
  type: OptionType<Value, unknown>,
  raw: unknown,
  directory?: string,
): Value | undefined {
  const literals: Literal[] = [];
  const values = mapLiterals(raw, (found) => {
    literals.push(found);
    return found.value;
  });
  const byValue = type.parse(values, directory);
  if (literals.length === 0) return byValue;
  const kept = new Set(leavesOf(byValue));
  const staysTyped = ({ value, text }: Literal, field?: string): boolean => {
    // `output: True` is a mistake, and no folder's name.
    if (typeof value === 'boolean') return kept.has(value) || byValue === undefined;
    // A layer object is kept whole, and its name is made text only later.
    return kept.has(value) && (field !== 'name' || String(value) === text);
  };
  const byText = type.parse(
    mapLiterals(raw, (found, field) => (staysTyped(found, field) ? found.value : found.text)),
    directory,
  );
  const isRespelt = literals.some(({ value }) => kept.has(String(value)));
  return byText ?? (isRespelt ? undefined : byValue);
}
