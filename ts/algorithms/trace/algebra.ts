// Arithmetic on expressions.
import type { Parameter } from '../../model/parameters.js';
import type { FunctionName } from '../../plan/functions.js';
import { applyKnown, constantOf, type Known, productOf } from '../program/known.js';
import { dotOp, fillOp, functionOp, type Term } from '../program/ops/arithmetic.js';
import {
  constant,
  type Expression,
  expressionOf,
  knownOn,
  type Place,
  placeOf,
  publicTo,
  storedValue,
} from './expression.js';
import type { Tracer } from './tracer.js';

/** A longer sum is stored, or a loop that adds a term each time would do ever more work. */
const MOST_TERMS = 32;
/** A deeper number goes to the backend, long before the planner's stack would overflow. */
const MOST_DEPTH = 500;
const MINUS_ONE = constantOf(-1);
const KEEP_ZERO: readonly FunctionName[] = ['abs', 'sign', 'sqrt', 'tanh', 'floor', 'round'];

type Support = Expression['support'];

function union(a: Support, b: Support): Support {
  return a && b && [...new Set([...a, ...b])];
}

function intersection(a: Support, b: Support): Support {
  return a && b ? a.filter((tensor) => b.includes(tensor)) : (a ?? b);
}

function supportOf(name: FunctionName, [a, b, c]: readonly Expression[]): Support {
  if (name === 'multiply') return intersection(a.support, b.support);
  if (name === 'select') return union(b.support, c.support);
  return KEEP_ZERO.includes(name) || (name === 'divide' && b.type === 'scalar') ? a.support : undefined;
}

/** The server makes its own sum once, and sends that, not its terms. */
function termsAt(tracer: Tracer, vector: Expression, { roster }: Place, factor?: Known): readonly Term[] {
  const isDeep = vector.terms.some(({ coefficient }) => coefficient.depth > MOST_DEPTH);
  if (isDeep || vector.terms.length > MOST_TERMS || (roster && !vector.roster && vector.terms.length > 0))
    storedValue(tracer, vector);
  if (!factor) return vector.terms;
  return vector.terms.map(({ value, coefficient }) => ({
    value,
    coefficient: productOf(coefficient, factor),
  }));
}

/** The result as a list of terms, if it can be one. */
function linear(
  tracer: Tracer,
  name: FunctionName,
  [a, b]: readonly Expression[],
  place: Place,
): Expression | undefined {
  const result = (terms: readonly Term[], support: Support): Expression => ({
    ...place,
    type: 'vector',
    terms,
    support,
  });
  if ((name === 'add' || name === 'subtract') && a.type === 'vector' && b.type === 'vector') {
    const second = termsAt(tracer, b, place, name === 'add' ? undefined : MINUS_ONE);
    return result([...termsAt(tracer, a, place), ...second], union(a.support, b.support));
  }
  const [vector, { known }] = name === 'multiply' && a.known ? [b, a] : [a, b ?? a];
  if (!known || (name !== 'multiply' && name !== 'divide')) return undefined;
  const factor = name === 'multiply' ? known : applyKnown('divide', [constantOf(1), known]);
  return result(termsAt(tracer, vector, place, factor), vector.support);
}

/** A function of scalars, or of each element if any operand is a vector. */
export function apply(
  tracer: Tracer,
  name: FunctionName,
  operands: readonly Expression[],
  type: Expression['type'] = operands.some((each) => each.type === 'vector') ? 'vector' : 'scalar',
): Expression {
  const place = placeOf(operands);
  const knowns = operands.flatMap(({ known }) => known ?? []);
  if (
    type === 'scalar' &&
    knowns.length === operands.length &&
    knowns.every(({ depth }) => depth < MOST_DEPTH)
  )
    return knownOn(place.roster, applyKnown(name, knowns));
  const asTerms = type === 'vector' && linear(tracer, name, operands, place);
  if (asTerms) return asTerms;
  const inputs = operands.map((each) => storedValue(tracer, each));
  const value = tracer.add(type, place.roster, (output) => functionOp(name, inputs, output));
  return expressionOf(value, place, type === 'vector' ? supportOf(name, operands) : undefined);
}

export function dot(tracer: Tracer, a: Expression, b: Expression): Expression {
  const place = placeOf([a, b]);
  const [first, second] = [storedValue(tracer, a), storedValue(tracer, b)];
  return expressionOf(
    tracer.add('scalar', place.roster, (output) => dotOp(first, second, output)),
    place,
  );
}

/** Takes some tensors from `inside`, and the rest from `outside`. */
export function splice(
  tracer: Tracer,
  tensors: readonly Parameter[],
  inside: Expression,
  outside: Expression,
): Expression {
  const values = tracer.settings.shape.parameters.tensors.map((tensor) => Number(tensors.includes(tensor)));
  const mask = tracer.add('vector', undefined, (output) => fillOp(values, output));
  return apply(tracer, 'select', [expressionOf(mask, publicTo(undefined)), inside, outside]);
}

/** The vector with zeros outside some tensors. */
export function restrict(tracer: Tracer, vector: Expression, tensors: readonly Parameter[]): Expression {
  const { support: before = tracer.settings.shape.parameters.tensors } = vector;
  const support = before.filter((tensor) => tensors.includes(tensor));
  if (support.length === before.length) return vector;
  if (support.length === 0) return { ...publicTo(undefined), type: 'vector', terms: [], support };
  return { ...splice(tracer, support, vector, constant(0)), support };
}

/** The vector with zeros in some tensors. */
export function exclude(tracer: Tracer, vector: Expression, tensors: readonly Parameter[]): Expression {
  const rest = tracer.settings.shape.parameters.tensors.filter((tensor) => !tensors.includes(tensor));
  return restrict(tracer, vector, rest);
}
