// What a handle stands for, and who can know it. A sum of multiples of vectors stays a list of terms until something
// needs it stored, so that it is one pass over memory and is rounded once.
import type { Parameter } from '../../model/parameters.js';
import type { CompressorName, Encoding } from '../../plan/compressors.js';
import { mistake } from '../interface/mistakes.js';
import type { Download } from '../program/downloads.js';
import { constantOf, type Known, ONE } from '../program/known.js';
import { assignOp, combineOp, functionOp, type Term } from '../program/ops/arithmetic.js';
import type { Roster } from '../program/roster.js';
import type { Value, ValueType } from '../program/values.js';
import { encodingOfTensors } from '../round/encoding.js';
import type { Tracer } from './tracer.js';

export const SCALAR_BYTES = 8;

/** Where an expression is, and what it took to get there. */
export interface Place {
  /** The nodes that each have one. Without them it is the server's. */
  readonly roster: Roster | undefined;
  /** Whether those who hear its nodes know it too. */
  readonly isSent: boolean;
  /** Whether all can work it out for themselves, so that it need never be sent. */
  readonly isPublic: boolean;
  /**
   * The server's values that it is made from. On the nodes, these are the ones that it uses directly. On the server,
   * they are its origins: the states, sums and draws, which themselves have none.
   */
  readonly downloads: readonly Expression[];
}

export interface Expression extends Place {
  readonly type: ValueType;
  /** A vector is the sum of these. A scalar that depends on the data has one, with the coefficient 1. */
  terms: readonly Term[];
  /** A scalar that the planner knows has this in their place. */
  readonly known?: Known;
  /** The tensors outside which a vector is 0. Without it, that may be all. */
  readonly support?: readonly Parameter[];
  /** It marks a server's mean of stored vectors, which an optimizer can read where it lies. */
  readonly isPlainMean?: boolean;
}

export function privateTo(roster: Roster | undefined): Place {
  return { roster, isSent: false, isPublic: false, downloads: [] };
}

export function publicTo(roster: Roster | undefined): Place {
  return { roster, isSent: true, isPublic: true, downloads: [] };
}

function termsOf(value: Value): Term[] {
  value.isHeld = true;
  return [{ value, coefficient: ONE }];
}

export function expressionOf(value: Value, place: Place, support?: readonly Parameter[]): Expression {
  const { roster, isSent, isPublic, downloads } = place;
  return { roster, isSent, isPublic, downloads, type: value.type, terms: termsOf(value), support };
}

export function knownOn(roster: Roster | undefined, known: Known): Expression {
  return { roster, isSent: true, isPublic: true, downloads: [], type: 'scalar', terms: [], known };
}

export function constant(value: number): Expression {
  return knownOn(undefined, constantOf(value));
}

/** The one of two cohorts that lies within the other. */
function narrower(a: Roster | undefined, b: Roster | undefined): Roster | undefined {
  if (!b || a?.isWithin(b)) return a;
  if (!a || b.isWithin(a)) return b;
  throw mistake(
    'These values are on the nodes of two cohorts. Use one cohort, take one from the other by pick, or go through state.',
  );
}

function originsOf(expression: Expression): readonly Expression[] {
  return expression.downloads.length > 0 ? expression.downloads : [expression];
}

/** Where something that is computed from these expressions is. `within` is a cohort that must hold it. */
export function placeOf(operands: readonly Expression[], within?: Roster): Place {
  const roster = operands.reduce((found, each) => narrower(found, each.roster), within);
  if (within && roster !== within)
    throw mistake('This value is on only some of the nodes of this cohort. Use the cohort that was picked.');
  const needs = (each: Expression): readonly Expression[] =>
    each.roster ? each.downloads : each.isPublic ? [] : roster ? [each] : originsOf(each);
  return {
    roster,
    isSent: operands.every((each) => !each.roster || each.isSent),
    isPublic: operands.every(({ isPublic }) => isPublic),
    downloads: [...new Set(operands.flatMap(needs))],
  };
}

/** Whether the terms are just one value, which any stage can read. The result of a server's sum is not that. */
function isStored([first, ...rest]: readonly Term[]): boolean {
  if (!first || rest.length > 0 || first.coefficient.constant !== 1) return false;
  const { roster, source } = first.value.current;
  return roster !== undefined || source.roster === undefined;
}

/** The value that holds an expression. From now on the expression is that value, rounded as it is. */
export function storedValue(tracer: Tracer, expression: Expression): Value {
  const { type, roster, known, terms } = expression;
  if (known) return tracer.add('scalar', roster, (output) => assignOp(known, output));
  if (isStored(terms)) return terms[0].value.current;
  const current = terms.map(({ value, coefficient }) => ({ value: value.current, coefficient }));
  const zero = terms.length === 0 && storedValue(tracer, constant(0));
  const value = tracer.add(type, roster, (output) =>
    zero ? functionOp('copy', [zero], output) : combineOp(current, output),
  );
  expression.terms = termsOf(value);
  return value;
}

/** As `storedValue`, but each node of the roster has its own. */
export function ownValueOf(tracer: Tracer, expression: Expression, roster: Roster): Value {
  const value = storedValue(tracer, expression);
  return value.roster && roster.isWithin(value.roster) && value.source.kind !== 'groupSum'
    ? value
    : tracer.copy(value, roster);
}

/** How a vector travels. Local layers are never sent. */
export function encodingFor(
  { settings: { shape, sync } }: Tracer,
  { support = shape.parameters.tensors }: Expression,
  name: CompressorName = 'none',
  feedsErrorBack: boolean = false,
): Encoding {
  const shared = support.filter((tensor) => !sync.localTensors.includes(tensor));
  return encodingOfTensors(shared, name, feedsErrorBack);
}

/** Notes that a roster's nodes need these expressions themselves, and so what the server must send them. */
export function bringTo(tracer: Tracer, roster: Roster, expressions: readonly Expression[]): void {
  const { downloads } = placeOf(expressions, roster);
  if (tracer.settings.sync.protocol !== 'server') return;
  const sized = (item: Expression): Download => ({
    item,
    bytes: item.type === 'scalar' ? SCALAR_BYTES : encodingFor(tracer, item).bytes,
  });
  for (const item of downloads) tracer.ledger.downloads.add(sized(item), originsOf(item).map(sized), roster);
}
