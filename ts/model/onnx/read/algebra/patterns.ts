// Follows a layer norm, a GELU or a final softmax through the small operations that spell it out. Each layer may carry
// a fact, which says what it computes of an earlier one. A step that fits adds to it, and any other step loses it.
import { product } from '../../../../data/rows/image.js';
import type { MapFunction } from '../../../mappings.js';
import { isSpan, spanOf } from '../dims.js';
import type { Known } from '../known.js';
import type { Fact, Layer } from '../layer.js';
import { isKnown, type Value } from '../values.js';

/** Exporters write their constants in float32. */
function isNear(a: number, b: number): boolean {
  return Math.abs(a - b) <= 2e-7 * Math.abs(b);
}

function factOf(value: Value): Fact | undefined {
  return isKnown(value) ? undefined : value.layer.fact;
}

/** The layer as a multiple of another. */
export function asMultiple(layer: Layer): { readonly factor: number; readonly of: Layer } {
  const { function: name, a, b } = layer.settings;
  return name === 'affine' && b === 0 ? { factor: a as number, of: layer.from[0] } : { factor: 1, of: layer };
}

/** Whether `small` has one value for each of so many stretches of `whole`. */
function coversGroups(small: Value, whole: Value, groups: number): boolean {
  return (
    small.dims.length <= whole.dims.length &&
    isSpan(spanOf(small.dims, whole.dims), groups, product(whole.dims) / groups)
  );
}

export function afterMap(input: Layer, name: MapFunction, a: number, b: number): Fact | undefined {
  const { fact } = input;
  const { factor, of } = asMultiple(input);
  if (name === 'erf') return isNear(factor, Math.SQRT1_2) ? { is: 'erf', of, factor: 1 } : undefined;
  const power = name === 'power' ? a : 1;
  switch (fact?.is) {
    case 'erf':
      return name === 'affine' && a === b ? { ...fact, is: 'gate', factor: 2 * a } : undefined;
    case 'gate':
      return name === 'affine' && b === 0 ? { ...fact, factor: a * fact.factor } : undefined;
    case 'centred':
      return power === 2 && !fact.gain ? { ...fact, is: 'squares' } : undefined;
    case 'variance':
      if (name === 'affine' && a === 1) return { ...fact, epsilon: (fact.epsilon ?? 0) + b };
      return Math.abs(power) === 0.5
        ? { ...fact, is: power > 0 ? 'deviation' : 'inverseDeviation' }
        : undefined;
    case 'deviation':
      return power === -1 ? { ...fact, is: 'inverseDeviation' } : undefined;
    case 'probabilities':
      return name === 'log' ? { ...fact, is: 'logProbabilities' } : undefined;
    case 'logProbabilities':
      return name === 'exp' ? { ...fact, is: 'probabilities' } : undefined;
    default:
      return undefined;
  }
}

/** After the mean of each of `groups` stretches. */
export function afterMean(input: Layer, groups: number): Fact {
  const { fact } = input;
  return fact?.is === 'squares' && fact.groups === groups
    ? { ...fact, is: 'variance' }
    : { is: 'mean', of: input, groups };
}

export function afterSubtraction(a: Value, b: Value): Fact | undefined {
  const fact = factOf(b);
  const isOwnMean =
    fact?.is === 'mean' && !isKnown(a) && fact.of === a.layer && coversGroups(b, a, fact.groups);
  return isOwnMean ? { ...fact, is: 'centred' } : undefined;
}

/** `a` has the shape of the product. */
export function afterProduct(a: Value, b: Value): Fact | undefined {
  const [own, other] = [factOf(a), factOf(b)];
  if (own?.is !== 'centred' || own.gain) return undefined;
  if (isKnown(b)) return { ...own, gain: { weight: b, dims: String(a.dims) } };
  const isSquare =
    other?.is === 'centred' && other.of === own.of && other.groups === own.groups && !other.gain;
  return isSquare ? { ...own, is: 'squares' } : undefined;
}

/** The norm that the product of the two is, if it is one. `a` has the product's shape. */
export function normIn(
  a: Value,
  b: Value,
): { of: Layer; groups: number; epsilon: number; gain?: Known } | undefined {
  const [own, other] = [factOf(a), factOf(b)];
  if (own?.is !== 'centred' || other?.is !== 'inverseDeviation') return undefined;
  const { of, groups, epsilon = 0 } = other;
  const fits = own.of === of && own.groups === groups && epsilon >= 1e-30 && coversGroups(b, a, groups);
  return fits && (own.gain?.dims ?? String(a.dims)) === String(a.dims)
    ? { of, groups, epsilon, gain: own.gain?.weight }
    : undefined;
}

/** The multiple of a GELU that the product of the two is, if it is one. `a` has the product's shape. */
export function geluIn(a: Value, b: Value): { of: Layer; factor: number } | undefined {
  const gate = factOf(b);
  if (gate?.is !== 'gate' || isKnown(a)) return undefined;
  const { factor, of } = asMultiple(a.layer);
  return of === gate.of ? { of, factor: factor * gate.factor } : undefined;
}
