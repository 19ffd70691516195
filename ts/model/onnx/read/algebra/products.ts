// Matrix products. One with a stored matrix becomes a dense layer, which takes up a bias that is added later.
import { product } from '../../../../data/rows/image.js';
import { range } from '../../../../support/numbers.js';
import { LayerProblem } from '../../../layers/kind.js';
import { broadcastDims, isSpan } from '../dims.js';
import type { Draft } from '../draft.js';
import type { Known } from '../known.js';
import type { Layer } from '../layer.js';
import { batchOf, mixesRows, type Rows, type Value } from '../values.js';
import { asRows, reshape, stretch, transpose, transposeLayer, withRank } from './movement.js';

/** The layer that `make` gives with no bias, ready to be made again with one that has this length and this stride. */
export function openToBias(
  make: (bias?: { bias: Known }) => Layer,
  length: number,
  inner: (layer: Layer) => number,
): Layer {
  const layer = make();
  layer.absorb = (kind, bias, span) =>
    kind === 'bias' && isSpan(span, length, inner(layer)) ? make({ bias }) : undefined;
  return layer;
}

export function swapLastAxes(draft: Draft, value: Value): Value {
  const rank = value.dims.length;
  if (rank < 2) throw new LayerProblem(`got [${value.dims}], and needs a matrix`);
  return transpose(draft, value, [...range(rank - 2), rank - 1, rank - 2]);
}

/** @param weight It has a row for each output, as in PyTorch. */
function linear(draft: Draft, { layer: input, dims, batch }: Rows, weight: Known): Rows {
  const [size, depth] = weight.dims;
  const lines = product(dims) / depth;
  // With several lines it is a convolution along them, whose channels come first.
  const from =
    lines === 1
      ? draft.flat(input)
      : draft.shaped(transposeLayer(draft, input, [lines, depth], [1, 0]), [depth, lines]);
  const make = (bias?: { bias: Known }): Layer => {
    if (lines === 1) return draft.add('fc', [from], { size }, { weight, ...bias });
    const sums = draft.add('conv1d', [from], { channels: size, kernel: 1 }, { weight, ...bias });
    return transposeLayer(draft, sums, [size, lines], [1, 0]);
  };
  return { layer: openToBias(make, size, () => 1), dims: dims.with(-1, size), batch };
}

function stacked(draft: Draft, a: Value, b: Value): Rows {
  const rank = Math.max(a.dims.length, b.dims.length);
  const parts = [a, b].map((value) => withRank(draft, value, rank));
  broadcastDims(parts.map((part) => draft.dimsOf(part).slice(0, -2)));
  const [own, other] = parts.map(batchOf);
  if (own && other && (own.axis !== other.axis || own.lead !== other.lead)) throw mixesRows();
  const stack = broadcastDims(parts.map(({ dims }) => dims.slice(0, -2)));
  const [[lines, depth], [, columns]] = parts.map(({ dims }) => dims.slice(-2));
  const batch = own ?? other;
  if (batch && batch.axis < rank - 2 && parts.some((part) => !batchOf(part) && part.dims[batch.axis] > 1))
    throw mixesRows();
  const from = parts.map((part) => stretch(draft, part, [...stack, ...part.dims.slice(-2)]));
  return {
    layer: draft.add('matmul', from, { lines, depth, columns }),
    dims: [...stack, lines, columns],
    batch,
  };
}

/** As NumPy's `matmul`. */
export function matmul(draft: Draft, a: Value, b: Value): Value {
  const [left, right] = [a, b].map((value) => draft.dimsOf(value));
  if (left.length === 0 || right.length === 0 || left.at(-1) !== (right.at(-2) ?? right[0]))
    throw new LayerProblem(`cannot multiply [${left}] by [${right}]`);
  if (left.length === 1 || right.length === 1) {
    const result =
      left.length === 1
        ? matmul(draft, withRank(draft, a, 2), b)
        : matmul(draft, a, reshape(draft, b, [...right, 1]));
    return reshape(
      draft,
      result,
      draft.dimsOf(result).toSpliced(left.length === 1 && right.length > 1 ? -2 : -1, 1),
    );
  }
  if (batchOf(a)?.axis === left.length - 1 || batchOf(b)?.axis === right.length - 2) throw mixesRows();
  if (right.length === 2 && draft.isFusable(b))
    return linear(draft, asRows(draft, a), swapLastAxes(draft, b) as Known);
  if (left.length === 2 && draft.isFusable(a))
    return swapLastAxes(draft, linear(draft, asRows(draft, swapLastAxes(draft, b)), a));
  return stacked(draft, a, b);
}
