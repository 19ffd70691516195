// In a config file, 1.10 may be the number 1.1 or the text "1.10", and only the option's type knows which. So the
// parsers keep each number's spelling until the type has seen it.
import { inspect } from 'node:util';
import { isRecord } from '../support/numbers.js';
import type { OptionType } from './types.js';

/** A number or a boolean with its spelling, such as 007, 1.10 or True. */
class Literal {
  readonly value: number | boolean;
  readonly text: string;
  /** Makes `isRecord` false for it, so that it is not taken for a section. */
  readonly [Symbol.toStringTag] = 'Literal';

  constructor(value: number | boolean, text: string) {
    this.value = value;
    this.text = text;
  }

  [inspect.custom](): string {
    return this.text;
  }
}

/**
 * Wraps a parsed number or boolean with its spelling. Digits or a word that `String` would give back need no
 * wrapping.
 */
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
 * Parses `raw` first with plain values in place of its literals. Those that the type did not keep as they are,
 * it gets again as their spelling. So no option type, not even a caller's own, has to know of literals.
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
    // A boolean that the type refused is not retried as text: `folder: True` is a mistake, not a folder's name.
    if (typeof value === 'boolean') return kept.has(value) || byValue === undefined;
    // A type may keep an object whole and turn its `name` field into text only later, so that field keeps its
    // spelling.
    return kept.has(value) && (field !== 'name' || String(value) === text);
  };
  const byText = type.parse(
    mapLiterals(raw, (found, field) => (staysTyped(found, field) ? found.value : found.text)),
    directory,
  );
  const isRespelt = literals.some(({ value }) => kept.has(String(value)));
  return byText ?? (isRespelt ? undefined : byValue);
}
