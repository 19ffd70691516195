// How a network ends: the range that its outputs can lie in, and the logits that a classifier's loss takes.
import { product } from '../../../data/rows/image.js';
import { MAPPINGS, type MapFunction } from '../../mappings.js';
import { map, subtract } from './algebra/arithmetic.js';
import type { Draft } from './draft.js';
import type { Layer } from './layer.js';
import { layersUpTo } from './listing.js';
import type { Rows } from './values.js';

export type Range = readonly [least: number, most: number];

const ANY: Range = [-Infinity, Infinity];
const OF_ACTIVATION: Readonly<Record<string, Range>> = {
  relu: [0, Infinity],
  gelu: [-0.17, Infinity],
  tanh: [-1, 1],
  sigmoid: [0, 1],
};
/** A sum of shares may pass 1 by rounding. */
const NEARLY_ONE = 1.001;

/** NaN is 0 · ∞ here, which is taken as 0. */
function spanning(numbers: readonly number[]): Range {
  return numbers.reduce<Range>(
    ([least, most], each) => [Math.min(least, each || 0), Math.max(most, each || 0)],
    [Infinity, -Infinity],
  );
}

function afterMap({ settings }: Layer, [least, most]: Range): Range {
  const [name, a, b] = [settings.function as MapFunction, settings.a as number, settings.b as number];
  if (name === 'power' && a < 0 && least < 0) return a % 2 === 0 ? [0, Infinity] : ANY;
  if (name === 'erf') return [-1, 1];
  // Each function goes one way on each side of zero.
  const points = [least, most, Math.min(Math.max(0, least), most)].map((x) =>
    name === 'log' || (name === 'power' && a % 1) ? Math.max(x, 0) : x,
  );
  return spanning(points.map((x) => MAPPINGS[name].value(x, a, b)));
}

function rangeOfLayer(layer: Layer, [own, other]: readonly Range[]): Range {
  const { type, settings, from, tensors, fact } = layer;
  if (fact?.is === 'probabilities') return [0, 1];
  if (type === 'tensor')
    return tensors.weight?.source?.tensor.trains ? ANY : spanning(Array.from(tensors.weight?.values ?? []));
  if (tensors.weight || type === 'matmul') return ANY;
  if (type === 'activation') return OF_ACTIVATION[layer.activation] ?? ANY;
  if (type === 'map') return afterMap(layer, own);
  if (type === 'add') return [own[0] + other[0], own[1] + other[1]];
  if (type === 'concat') return spanning([...own, ...other]);
  if (type === 'reduce' && settings.to === 'sum')
    return spanning(own.map((end) => end * (settings.length as number)));
  if (type !== 'multiply') return own;
  const [least, most] = spanning(own.flatMap((x) => other.map((y) => x * y)));
  return [from[0] === from[1] ? Math.max(least, 0) : least, most];
}

/** Bounds on the outputs that hold for any weights and any rows. They need not be tight. */
export function rangeOf(output: Layer, input: Layer): Range {
  const ranges = new Map<Layer, Range>();
  for (const layer of layersUpTo(output, input))
    ranges.set(
      layer,
      rangeOfLayer(
        layer,
        layer.from.map((source) => ranges.get(source) ?? ANY),
      ),
    );
  return ranges.get(output) ?? ANY;
}

export function areProbabilities([least, most]: Range): boolean {
  return least >= 0 && most <= NEARLY_ONE;
}

/** The loss applies a softmax or a sigmoid itself. So a final one is left out, and other probabilities are undone. */
export function logitsOf(draft: Draft, output: Layer, range: Range): Layer {
  const { fact } = output;
  if (fact && 'by' in fact && fact.by !== 'part') return fact.of;
  if (!areProbabilities(range)) return output;
  const size = product(output.shape);
  const chances: Rows = { layer: output, dims: [size] };
  const logOf = (value: Rows): Rows => map(draft, map(draft, value, 'clip', 1e-30, 2), 'log') as Rows;
  if (size > 1) return logOf(chances).layer;
  return (subtract(draft, logOf(chances), logOf(map(draft, chances, 'affine', -1, 1) as Rows)) as Rows).layer;
}
