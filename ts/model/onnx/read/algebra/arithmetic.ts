// Functions of each value, broadcast arithmetic, reductions and softmax.
import { product } from '../../../../data/rows/image.js';
import { range } from '../../../../support/numbers.js';
import type { Activation } from '../../../architecture.js';
import { LEAKY_SLOPE } from '../../../layers/elementwise.js';
import { MAPPINGS, type MapFunction } from '../../../mappings.js';
import { broadcastDims, type Dims, spanOf } from '../dims.js';
import type { Draft } from '../draft.js';
import type { Known } from '../known.js';
import type { Fact, Layer } from '../layer.js';
import { isConstant, isKnown, mixesRows, numberIn, type Rows, type Value } from '../values.js';
import { aligned, asRows, broadcastPlaces, reshape, stretch } from './movement.js';
import { normalized } from './norms.js';
import {
  afterMap,
  afterMean,
  afterProduct,
  afterSubtraction,
  asMultiple,
  geluIn,
  normIn,
} from './patterns.js';

/** Works out a function of constants, with broadcasting. */
export function foldAll(
  draft: Draft,
  parts: readonly Known[],
  isInteger: boolean,
  of: (...numbers: number[]) => number,
): Known {
  const dims = broadcastDims(parts.map((part) => part.dims));
  const readers = parts.map((part) => broadcastPlaces(part.dims, dims));
  return draft.fold(dims, isInteger, (at) =>
    of(...parts.map(({ values }, index) => values[readers[index](at)])),
  );
}

/** Notes a fact of a value's layer, unless that is one of `older`, and so was not made for it. */
function noting(value: Value, fact: Fact | undefined, ...older: Value[]): Value {
  if (fact && !isKnown(value) && older.every((each) => isKnown(each) || each.layer.id < value.layer.id))
    value.layer.fact = fact;
  return value;
}

export function map(draft: Draft, value: Value, name: MapFunction, a: number = 0, b: number = 0): Value {
  if ((name === 'affine' || name === 'power') && a === 1 && b === 0) return value;
  if (isConstant(value))
    return foldAll(draft, [value], value.isInteger, (x) => MAPPINGS[name].value(x, a, b));
  const rows = asRows(draft, value);
  // Factors are multiplied out, which is how the halves of a GELU cancel.
  const { factor, of } = name === 'affine' ? asMultiple(rows.layer) : { factor: 1, of: rows.layer };
  const cancels = name === 'affine' && a * factor === 1 && b === 0;
  const layer = cancels ? of : draft.add('map', [of], { function: name, a: a * factor, b });
  return noting({ ...rows, layer }, afterMap(rows.layer, name, a, b), rows);
}

export function activate(
  draft: Draft,
  value: Value,
  activation: Activation,
  slope: number = LEAKY_SLOPE,
): Rows {
  const rows = asRows(draft, value);
  const layer = Object.assign(draft.add('activation', [rows.layer], { slope }), { activation });
  if (activation === 'sigmoid') layer.fact = { is: 'probabilities', of: rows.layer, by: 'sigmoid' };
  return { ...rows, layer };
}

/** What a sum or a product can be without a layer of its own, if the first operand has the result's shape. */
function shortcut(draft: Draft, type: 'add' | 'multiply', whole: Value, other: Value): Value | undefined {
  const number = numberIn(other);
  if (number !== undefined)
    return type === 'add' ? map(draft, whole, 'affine', 1, number) : map(draft, whole, 'affine', number);
  if (isKnown(whole)) return undefined;
  const layer =
    draft.isFusable(other) &&
    whole.layer.absorb?.(type === 'add' ? 'bias' : 'weight', other, spanOf(other.dims, whole.dims));
  if (layer) return { ...whole, layer };
  if (type === 'add') return undefined;
  const gelu = geluIn(whole, other);
  if (gelu) return map(draft, activate(draft, { ...whole, layer: gelu.of }, 'gelu'), 'affine', gelu.factor);
  const norm = normIn(whole, other);
  if (!norm) return undefined;
  const rows = { ...whole, layer: normalized(draft, norm.of, norm.groups, norm.epsilon) };
  return norm.gain ? joined(draft, type, [rows, norm.gain]) : rows;
}

/** @param parts Two values, with as many axes, and with their sizes for one row. */
function joined(draft: Draft, type: 'add' | 'multiply', parts: readonly Value[]): Omit<Rows, 'batch'> {
  const dims = broadcastDims(parts.map((part) => part.dims));
  const orders = [parts, parts.toReversed()].filter(([whole]) => product(whole.dims) === product(dims));
  for (const [whole, other] of orders) {
    const result = shortcut(draft, type, whole, other);
    if (result) return asRows(draft, result);
  }
  const shapes = orders.flatMap(([whole]) => (isKnown(whole) ? [] : [whole.layer.shape]));
  const shape = shapes.find(({ length }) => length > 1);
  const layer = draft.add(
    type,
    parts.map((part) => stretch(draft, part, dims, shape)),
  );
  if (type === 'multiply')
    layer.fact = orders.map(([whole, other]) => afterProduct(whole, other)).find(Boolean);
  return { layer, dims };
}

function combine(draft: Draft, type: 'add' | 'multiply', a: Value, b: Value): Value {
  if (isConstant(a) && isConstant(b))
    return foldAll(draft, [a, b], a.isInteger, (x, y) => (type === 'add' ? x + y : x * y));
  // This refuses shapes that would fit only for a batch of one row.
  broadcastDims([a, b].map((value) => draft.dimsOf(value)));
  const { parts, batch } = aligned(draft, [a, b]);
  return { ...joined(draft, type, parts), batch };
}

export function add(draft: Draft, a: Value, b: Value): Value {
  return combine(draft, 'add', a, b);
}

export function multiply(draft: Draft, a: Value, b: Value): Value {
  return combine(draft, 'multiply', a, b);
}

/** A buffer must reach a layer as it is, or the trained model would lack its name. */
function keepingName(draft: Draft, value: Value, other: Value): Value {
  return isKnown(value) && value.source && !isConstant(other) ? asRows(draft, value) : value;
}

export function subtract(draft: Draft, a: Value, b: Value): Value {
  const negated = map(draft, keepingName(draft, b, a), 'affine', -1);
  return noting(add(draft, a, negated), afterSubtraction(a, b), a, b);
}

export function divide(draft: Draft, a: Value, b: Value): Value {
  if (isConstant(a) && isConstant(b))
    return foldAll(draft, [a, b], a.isInteger, (x, y) => (a.isInteger ? Math.trunc(x / y) : x / y));
  return multiply(draft, a, map(draft, keepingName(draft, b, a), 'power', -1));
}

export type Reduction = 'sum' | 'mean' | 'max';

function reduceLayer(draft: Draft, layer: Layer, dims: Dims, axes: Dims, to: Reduction): Layer {
  const kept = dims.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const [groups, count] = [product(kept), product(dims) / product(kept)];
  if (count === 1) return layer;
  const span = spanOf(kept, dims);
  const isTrailing = groups === 1 || span?.inner === count;
  let result = layer;
  if (to !== 'sum' && isTrailing && layer.shape.length > 1 && layer.shape[0] === groups) {
    result = draft.add(to === 'max' ? 'globalMaxPool' : 'globalAvgPool', [layer]);
  } else {
    for (let start = 0; start < dims.length; start++) {
      const end = kept.findIndex((size, axis) => axis >= start && size > 1);
      const [length, inner] = [
        product(dims.slice(start, end < 0 ? undefined : end)),
        end < 0 ? 1 : product(dims.slice(end)),
      ];
      if (length > 1)
        result = draft.add('reduce', [draft.flat(result)], { length, inner, to: to === 'max' ? to : 'sum' });
      start = end < 0 ? dims.length : end;
    }
    if (to === 'mean') result = draft.add('map', [result], { function: 'affine', a: 1 / count, b: 0 });
  }
  if (to === 'mean' && isTrailing) result.fact = afterMean(layer, groups);
  return result;
}

export function reduce(
  draft: Draft,
  value: Value,
  axes: Dims,
  to: Reduction,
  keepsAxes: boolean = true,
): Value {
  const { layer, dims, batch } = asRows(draft, value);
  if (batch && axes.includes(batch.axis)) throw mixesRows();
  const kept = dims.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const result = { layer: reduceLayer(draft, layer, dims, axes, to), dims: kept, batch };
  return keepsAxes
    ? result
    : reshape(
        draft,
        result,
        draft.dimsOf(result).filter((_, axis) => !axes.includes(axis)),
      );
}

export function axesFrom(first: number, { dims }: Value): number[] {
  return [...range(dims.length - first, first)];
}

export function softmax(draft: Draft, value: Value, axes: Dims, isLog: boolean): Value {
  const logits = asRows(draft, value);
  const shifted = subtract(draft, logits, reduce(draft, logits, axes, 'max'));
  const odds = map(draft, shifted, 'exp');
  const total = reduce(draft, odds, axes, 'sum');
  const result = isLog ? subtract(draft, shifted, map(draft, total, 'log')) : divide(draft, odds, total);
  const fact = {
    is: isLog ? 'logProbabilities' : 'probabilities',
    of: logits.layer,
    by: product(total.dims) === 1 ? 'softmax' : 'part',
  } as const;
  return noting(result, fact, logits);
}
