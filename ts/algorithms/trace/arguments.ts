// Checks on the plain arguments of an algorithm's calls.
import { isRecord } from '../../support/numbers.js';
import { didYouMean, grouped, listed, show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import { Handle } from './handle.js';
import type { Tracer } from './tracer.js';

export function fieldsOf(call: string, given: unknown, known: readonly string[]): Record<string, unknown> {
  if (!isRecord(given) || given instanceof Handle)
    throw mistake(`${call} needs an object such as { ${known[0]}: … }.`);
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw mistake(
      `${call} has no field ${show(unknown)}.${didYouMean(unknown, known) || ` It has ${listed(known, 'and', Infinity)}.`}`,
    );
  return given;
}

export function wholeOf(what: string, given: unknown, min: number, max: number): number {
  if (Number.isInteger(given) && (given as number) >= min && (given as number) <= max) return given as number;
  throw mistake(`${what} must be a whole number from ${min} to ${grouped(max)}; got ${show(given)}.`);
}

export function finiteOf(what: string, given: unknown, min: number = -Infinity): number {
  if (Number.isFinite(given) && (given as number) >= min) return given as number;
  throw mistake(
    `${what} must be a finite number${min > -Infinity ? ` of at least ${min}` : ''}; got ${show(given)}.`,
  );
}

export function nodeOf({ settings }: Tracer, given: unknown): number {
  return wholeOf('A node', given, 0, settings.shardSizes.length - 1);
}

export function listOf(call: string, given: unknown): unknown[] {
  if (typeof given === 'object' && given !== null && Symbol.iterator in given)
    return [...(given as unknown[])];
  throw mistake(`${call} needs a list; got ${show(given)}.`);
}

/** Different nodes, in the order given. */
export function nodesOf(tracer: Tracer, call: string, given: unknown): number[] {
  const nodes = listOf(call, given).map((each) => nodeOf(tracer, each));
  const seen = new Set<number>();
  const repeated = nodes.find((node) => seen.size === seen.add(node).size);
  if (repeated !== undefined) throw mistake(`${call} was given node ${repeated} twice.`);
  tracer.calls?.push(nodes);
  return nodes;
}
