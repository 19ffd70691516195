// The layers that only an imported model has. Most take flat values, which they see as arrays of several axes, with the
// last varying fastest. An axis is given by its `length`, and by `inner`, the count of values in the axes after it.
import { types } from '../../config/types.js';
import { LARGEST_NUMBER } from '../../data/rows/cells.js';
import { product, shapeText } from '../../data/rows/image.js';
import { range } from '../../support/numbers.js';
import type { Shape } from '../architecture.js';
import { MAP_FUNCTIONS, type MapFunction } from '../mappings.js';
import { MOST_AXES, MOST_VALUES } from '../operations.js';
import { type Inferred, type LayerKind, LayerProblem } from './kind.js';

interface Axis {
  readonly length: number;
  readonly inner: number;
}

const size = types.integer({ min: 1, max: MOST_VALUES });
const offset = types.integer({ min: -MOST_VALUES, max: MOST_VALUES });
const float = types.float({ min: -LARGEST_NUMBER, max: LARGEST_NUMBER });
const AXIS = { length: size, inner: size };

function requireFit(fits: boolean, ...shapes: Shape[]): void {
  if (!fits)
    throw new LayerProblem(`got ${shapes.map(shapeText).join(' and ')}, which its settings do not fit`);
}

/** How many arrays of these sizes a flat value holds. */
function countIn(shape: Shape, ...sizes: readonly number[]): number {
  const count = shape[0] / product(sizes);
  requireFit(shape.length === 1 && Number.isInteger(count), shape);
  return count;
}

const UNFLATTEN: LayerKind<{ shape: Shape }> = {
  fields: { shape: types.list(size) },
  infer({ shape }, input): Inferred {
    requireFit(countIn(input, ...shape) === 1 && [2, 3].includes(shape.length), input);
    return { operation: 'unflatten', shape };
  },
};

/** Its weight as a value. It is listed as reading the model's input, since every layer reads something. */
const TENSOR: LayerKind<{ size: number }> = {
  fields: { size },
  infer: (own) => ({ operation: 'tensor', shape: [own.size], tensors: { weight: [own.size] } }),
};

/** The places `start`, `start + step`, … of an axis, `count` in all. Those outside it are zeros. */
const SLICE: LayerKind<Axis & { count: number; start: number; step: number }> = {
  fields: { ...AXIS, count: size, start: offset, step: offset },
  infer({ length, inner, count, start, step }, input): Inferred {
    requireFit(step !== 0 && Math.abs(step) * count <= 2 * MOST_VALUES, input);
    const shape = [countIn(input, length, inner) * count * inner];
    return { operation: 'slice', shape, settings: [length, inner, count, start, step] };
  },
};

/** Axis i of the output is axis `order[i]` of the input, which has these `sizes`. */
const TRANSPOSE: LayerKind<{ sizes: Shape; order: readonly number[] }> = {
  fields: { sizes: types.list(size), order: types.list(types.integer({ min: 0 })) },
  infer({ sizes, order }, shape): Inferred {
    const added = MOST_AXES - sizes.length;
    const isOrder = order.length === sizes.length && sizes.every((_, axis) => order.includes(axis));
    requireFit(added >= 0 && isOrder && countIn(shape, ...sizes) === 1, shape);
    const ones = new Array(added).fill(1);
    const settings = [...ones, ...sizes, ...range(added), ...order.map((axis) => axis + added)];
    return { operation: 'transpose', shape, settings };
  },
};

const REDUCE: LayerKind<Axis & { to: 'sum' | 'max' }> = {
  fields: { ...AXIS, to: types.choice('sum', 'max') },
  infer: ({ length, inner, to }, input) => ({
    operation: 'reduce',
    shape: [countIn(input, length, inner) * inner],
    settings: [length, inner, Number(to === 'max')],
  }),
};

/** It repeats its input along a new axis. If `shape` is an image's, that axis is the pixels. */
const EXPAND: LayerKind<Axis & { shape: Shape }> = {
  fields: { ...AXIS, shape: types.list(size) },
  infer({ length, inner, shape }, input): Inferred {
    const isImage = [2, 3].includes(shape.length) && shape[0] === input[0] && inner === 1;
    const values = countIn(input, inner) * length * inner;
    requireFit(values === product(shape) && (isImage || shape.length === 1), input);
    return { operation: 'expand', shape, settings: [length, inner] };
  },
};

const MULTIPLY: LayerKind<object> = {
  fields: {},
  merges: true,
  infer(_, shape, other): Inferred {
    requireFit(String(shape) === String(other), shape, other);
    return { operation: 'multiply', shape };
  },
};

/** A stack of `lines` × `depth` matrices, times as many of `depth` × `columns`. */
const MATMUL: LayerKind<{ lines: number; depth: number; columns: number }> = {
  fields: { lines: size, depth: size, columns: size },
  merges: true,
  infer({ lines, depth, columns }, left, right): Inferred {
    const count = countIn(left, lines, depth);
    requireFit(count === countIn(right, depth, columns), left, right);
    return { operation: 'matmul', shape: [count * lines * columns], settings: [lines, depth, columns] };
  },
};

const MAP: LayerKind<{ function: MapFunction; a: number; b: number }> = {
  fields: { function: types.choice(...MAP_FUNCTIONS), a: float, b: float },
  infer: (own, shape) => ({
    operation: 'map',
    shape,
    settings: [MAP_FUNCTIONS.indexOf(own.function), own.a, own.b],
  }),
};

export const GENERAL_KINDS: Readonly<Record<string, LayerKind>> = {
  unflatten: UNFLATTEN,
  tensor: TENSOR,
  slice: SLICE,
  transpose: TRANSPOSE,
  reduce: REDUCE,
  expand: EXPAND,
  multiply: MULTIPLY,
  matmul: MATMUL,
  map: MAP,
};
