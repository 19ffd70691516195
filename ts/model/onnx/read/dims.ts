// Arithmetic on shapes.
import { product } from '../../../data/rows/image.js';
import { grouped } from '../../../support/wording.js';
import { LayerProblem } from '../../layers/kind.js';
import { MOST_AXES, MOST_VALUES } from '../../operations.js';

export type Dims = readonly number[];

export function requireDims(dims: Dims): Dims {
  if (dims.length > MOST_AXES)
    throw new LayerProblem(`has ${dims.length} axes, and the limit is ${MOST_AXES}`);
  if (!dims.every((size) => Number.isInteger(size) && size >= 0))
    throw new LayerProblem(`has the impossible shape [${dims}]`);
  if (product(dims.map((size) => size || 1)) > 8 * MOST_VALUES)
    throw new LayerProblem(`has the shape [${dims}], and the limit is ${grouped(8 * MOST_VALUES)} values`);
  return dims;
}

/** Resolves an axis that may be counted from the end. */
export function axisIn(rank: number, axis: number): number {
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank)
    throw new LayerProblem(`names the axis ${axis} of a value with ${rank}`);
  return axis < 0 ? axis + rank : axis;
}

export function onesOf(count: number): number[] {
  return new Array(count).fill(1);
}

export function withoutOnes(dims: Dims): Dims {
  return dims.filter((size) => size !== 1);
}

/** The shape to which NumPy's rules stretch them all. */
export function broadcastDims(all: readonly Dims[]): number[] {
  const rank = all.reduce((most, { length }) => Math.max(most, length), 0);
  return onesOf(rank).map((_, axis) => {
    const sizes = new Set(withoutOnes(all.map((dims) => dims[axis - rank + dims.length] ?? 1)));
    if (sizes.size > 1)
      throw new LayerProblem(
        `got ${all.map((dims) => `[${dims}]`).join(' and ')}, which do not fit each other`,
      );
    return [...sizes][0] ?? 1;
  });
}

/** Neighbouring axes as one: its length, and the count of values in the axes after it. */
export interface Span {
  readonly length: number;
  readonly inner: number;
}

/** The axes of `dims` along which a value of the shape `small` varies, if they are neighbours. */
export function spanOf(small: Dims, dims: Dims): Span | undefined {
  const own = [...onesOf(dims.length - small.length), ...small];
  const [first, last] = [own.findIndex((size) => size > 1), own.findLastIndex((size) => size > 1)];
  const length = product(own);
  return length === product(dims.slice(Math.max(first, 0), last + 1))
    ? { length, inner: product(dims.slice(last + 1)) }
    : undefined;
}

export function isSpan(span: Span | undefined, length: number, inner: number): boolean {
  return span?.length === length && (length === 1 || span.inner === inner);
}
