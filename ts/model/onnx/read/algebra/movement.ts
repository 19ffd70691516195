// The operations that only move values. On a constant they are done at once, and on anything else they add layers.
import { product } from '../../../../data/rows/image.js';
import { sum } from '../../../../support/numbers.js';
import type { Shape } from '../../../architecture.js';
import { LayerProblem } from '../../../layers/kind.js';
import { NOWHERE, slicedPlaces, transposedPlaces } from '../../../operations.js';
import { transposeOf } from '../../../parameters.js';
import { type Dims, onesOf, requireDims, withoutOnes } from '../dims.js';
import type { Draft } from '../draft.js';
import { Known } from '../known.js';
import type { Layer } from '../layer.js';
import { type BatchAxis, batchOf, isConstant, isKnown, mixesRows, type Rows, type Value } from '../values.js';

/** A known value as a layer's output. */
export function asRows(draft: Draft, value: Value): Rows {
  if (!isKnown(value)) return value;
  const { dims, source } = value;
  const layerOf = (weight: Known): Layer =>
    draft.add('tensor', [draft.input], { size: product(dims) }, { weight });
  if (!source?.isTransposed) return { layer: layerOf(value), dims };
  const { tensor } = source;
  const stored = layerOf(new Known(tensor.dims, false, tensor.values, { tensor, isTransposed: false }));
  return { layer: transposeLayer(draft, stored, tensor.dims, [1, 0]), dims };
}

/** @param dims The new shape, with the batch. */
export function reshape(draft: Draft, value: Value, dims: Dims): Value {
  if (product(requireDims(dims)) !== product(draft.dimsOf(value)))
    throw new LayerProblem(`cannot give [${draft.dimsOf(value)}] the shape [${dims}]`);
  if (isKnown(value)) return value.withDims(dims);
  const { layer, batch } = value;
  if (!batch) return { layer, dims };
  // The batch keeps its place in the flat order, and must still lie within one axis.
  const outer = product(value.dims.slice(0, batch.axis)) * batch.lead;
  for (let axis = 0, lead = outer; Number.isInteger(lead); lead /= dims[axis++])
    if (dims[axis] % (lead * draft.batchSize) === 0)
      return { layer, dims: dims.with(axis, dims[axis] / draft.batchSize), batch: { axis, lead } };
  throw mixesRows();
}

export function withRank(draft: Draft, value: Value, rank: number): Value {
  return reshape(draft, value, [...onesOf(rank - value.dims.length), ...draft.dimsOf(value)]);
}

/** The same transposition with the fewest axes: without those of size 1, and with neighbours that stay so merged. */
function simplified(dims: Dims, order: Dims): { sizes: number[]; order: number[] } {
  const kept = order.filter((axis) => dims[axis] !== 1);
  const sorted = kept.toSorted((a, b) => a - b);
  const firsts = kept.filter((axis, at) => at === 0 || sorted[sorted.indexOf(axis) - 1] !== kept[at - 1]);
  const starts = firsts.toSorted((a, b) => a - b);
  return {
    sizes: starts.map((start, at) => product(dims.slice(start, starts[at + 1]))),
    order: firsts.map((axis) => starts.indexOf(axis)),
  };
}

export function transposeLayer(draft: Draft, layer: Layer, dims: Dims, given: Dims): Layer {
  const { sizes, order } = simplified(dims, given);
  if (sizes.length < 2) return layer;
  const flat = draft.flat(layer);
  const undoes =
    flat.type === 'transpose' &&
    sizes.length === 2 &&
    String(flat.settings.sizes) === String(sizes.toReversed());
  return undoes ? flat.from[0] : draft.add('transpose', [flat], { sizes, order });
}

/** Axis i of the result is axis `order[i]` of the value. */
export function transpose(draft: Draft, value: Value, order: Dims): Value {
  if (order.length !== value.dims.length || value.dims.some((_, axis) => !order.includes(axis)))
    throw new LayerProblem(`cannot put the axes of [${draft.dimsOf(value)}] in the order ${order}`);
  const dims = order.map((axis) => value.dims[axis]);
  if (isKnown(value)) {
    const [{ sizes }, { source }] = [simplified(value.dims, order), value];
    if (sizes.length < 2) return value.withDims(dims);
    if (
      source &&
      sizes.length === 2 &&
      String(source.isTransposed ? sizes.toReversed() : sizes) === String(source.tensor.dims)
    )
      return new Known(dims, false, () => transposeOf(value.values, sizes[0]), {
        ...source,
        isTransposed: !source.isTransposed,
      });
    const placeOf = transposedPlaces(value.dims, order);
    if (isConstant(value)) return draft.fold(dims, value.isInteger, (at) => value.values[placeOf(at)]);
  }
  const { layer, batch } = asRows(draft, value);
  return {
    layer: transposeLayer(draft, layer, value.dims, order),
    dims,
    batch: batch && { ...batch, axis: order.indexOf(batch.axis) },
  };
}

/** `count` evenly spaced places of an axis. Those outside it are zeros. */
export function slice(
  draft: Draft,
  value: Value,
  axis: number,
  start: number,
  count: number,
  step: number = 1,
): Value {
  if (start === 0 && step === 1 && count === draft.dimsOf(value)[axis]) return value;
  if (batchOf(value)?.axis === axis) throw mixesRows();
  const [length, inner, dims] = [
    value.dims[axis],
    product(value.dims.slice(axis + 1)),
    value.dims.with(axis, count),
  ];
  if (isConstant(value) || count === 0) {
    const placeOf = slicedPlaces(length, inner, count, start, step);
    return draft.fold(dims, isKnown(value) && value.isInteger, (at) => {
      const from = placeOf(at);
      return from === NOWHERE ? 0 : (value as Known).values[from];
    });
  }
  const { layer, batch } = asRows(draft, value);
  const settings = { length, inner, count, start, step: count > 1 ? step : 1 };
  return { layer: draft.add('slice', [draft.flat(layer)], settings), dims, batch };
}

/** Where a place of a broadcast array lies in the array of the shape `small`. */
export function broadcastPlaces(small: Dims, dims: Dims): (at: number) => number {
  return (at) => {
    let from = 0;
    for (let back = 1, rest = at, stride = 1; back <= small.length; stride *= small[small.length - back++]) {
      const size = dims[dims.length - back];
      if (small[small.length - back] > 1) from += (rest % size) * stride;
      rest = Math.floor(rest / size);
    }
    return from;
  };
}

/** A value that is broadcast to `dims`, which has as many axes, as a layer of this shape. */
export function stretch(draft: Draft, value: Value, dims: Dims, shape: Shape = [product(dims)]): Layer {
  let { layer } = asRows(draft, value);
  const own = value.dims;
  if (product(own) === product(dims)) return draft.shaped(layer, shape);
  const pixelAxis = dims.findIndex((_, axis) => product(dims.slice(0, axis)) === shape[0]);
  const isByChannel = shape.length > 1 && pixelAxis >= 0 && product(own.slice(pixelAxis)) === 1;
  const last = isByChannel ? pixelAxis : dims.length;
  for (let end = last; end > 0; ) {
    const start = own.findLastIndex((size, axis) => axis < end && size > 1) + 1;
    const [length, inner] = [product(dims.slice(start, end)), product(dims.slice(end, last))];
    if (length > 1)
      layer = draft.add('expand', [draft.flat(layer)], {
        length,
        inner,
        shape: [product(layer.shape) * length],
      });
    end = start - 1;
  }
  const length = product(shape.slice(1));
  return isByChannel
    ? draft.add('expand', [draft.flat(layer)], { length, inner: 1, shape })
    : draft.shaped(layer, shape);
}

/** One row's part of a value that was made for the whole batch, such as zeros of the input's shape. */
function oneRowOf(draft: Draft, value: Value, { axis, lead }: BatchAxis): Value {
  const [{ dims }, { batchSize }] = [value, draft];
  if (isKnown(value) && !isConstant(value))
    throw new LayerProblem(
      `has a weight of [${value.dims}], with a part for each row of a batch. Export it with a batch of one row, or with optimize=False`,
    );
  if (!isConstant(value) || dims[axis] % (lead * batchSize) !== 0) throw mixesRows();
  const inner = product(dims.slice(axis)) / (lead * batchSize);
  const placeOf = (at: number): number => Math.floor(at / inner) * inner * batchSize + (at % inner);
  const own = draft.fold(
    dims.with(axis, dims[axis] / batchSize),
    value.isInteger,
    (at) => value.values[placeOf(at)],
  );
  for (let at = 0; at < product(own.dims); at++)
    for (let row = 1; row < batchSize; row++)
      if (value.values[placeOf(at) + row * inner] !== own.values[at]) throw mixesRows();
  return own;
}

/** Gives values the same number of axes, and each its sizes for one row. Their batches must lie alike. */
export function aligned(draft: Draft, values: readonly Value[]): { parts: Value[]; batch?: BatchAxis } {
  const rank = values.reduce((most, { dims }) => Math.max(most, dims.length), 0);
  const all = values.map((value) => withRank(draft, value, rank));
  const batch = all.map(batchOf).find(Boolean);
  const parts = all.map((value) => {
    const own = batchOf(value);
    if (own && (own.axis !== batch?.axis || own.lead !== batch.lead)) throw mixesRows();
    return own || !batch || value.dims[batch.axis] === 1 ? value : oneRowOf(draft, value, batch);
  });
  return { parts, batch };
}

/** @param dims The shape to broadcast to, with the batch. It has at least as many axes as the value. */
export function expand(draft: Draft, given: Value, dims: Dims): Value {
  const value = withRank(draft, given, dims.length);
  if (product(dims) === product(draft.dimsOf(value))) return value;
  const placeOf = broadcastPlaces(value.dims, dims);
  if (isConstant(value)) return draft.fold(dims, value.isInteger, (at) => value.values[placeOf(at)]);
  // A weight that is repeated for each row of the batch is simply that weight.
  const repeats = value.dims[0] === 1 && dims[0] === draft.batchSize && dims[0] > 1;
  const batch = batchOf(value) ?? (repeats ? { axis: 0, lead: 1 } : undefined);
  const own = batch ? dims.with(batch.axis, value.dims[batch.axis]) : dims;
  return { layer: stretch(draft, value, own), dims: own, batch };
}

function concatConstants(draft: Draft, parts: readonly Known[], axis: number, dims: Dims): Known {
  const outer = product(dims.slice(0, axis));
  let [block, part, within] = [0, 0, 0];
  const runOf = (): number => parts[part].values.length / outer;
  return draft.fold(dims, parts[0].isInteger, () => {
    while (within === runOf())
      [block, part, within] = part + 1 < parts.length ? [block, part + 1, 0] : [block + 1, 0, 0];
    return parts[part].values[block * runOf() + within++];
  });
}

export function concat(draft: Draft, values: readonly Value[], axis: number): Value {
  const filled = values.filter(({ dims }) => product(dims) > 0);
  if (filled.length < 2) return filled[0] ?? values[0];
  const { parts, batch } = aligned(draft, filled);
  if (batch?.axis === axis) throw mixesRows();
  if (new Set(parts.map(({ dims }) => String(dims.with(axis, 0)))).size > 1)
    throw new LayerProblem(
      `cannot join [${draft.dimsOf(values[0])}] and its other inputs along the axis ${axis}`,
    );
  const dims = parts[0].dims.with(axis, sum(parts.map((part) => part.dims[axis])));
  if (parts.every(isConstant)) return concatConstants(draft, parts, axis, dims);
  const rows = parts.map((part) => asRows(draft, part));
  if (product(dims.slice(0, axis)) === 1) {
    const pixels = dims.slice(axis + 1);
    const areImages =
      withoutOnes(pixels).length > 0 &&
      pixels.length <= 2 &&
      rows.some(({ layer }) => layer.shape.length > 1);
    const from = rows.map((part) =>
      areImages ? draft.shaped(part.layer, part.dims.slice(axis)) : draft.flat(part.layer),
    );
    return { layer: draft.merge('concat', from), dims, batch };
  }
  // Along a later axis, it is the sum of the parts, each padded with zeros to the whole length.
  let start = 0;
  const padded = rows.map((part) => {
    start -= part.dims[axis];
    return (slice(draft, part, axis, start + part.dims[axis], dims[axis]) as Rows).layer;
  });
  return { layer: draft.merge('add', padded), dims, batch };
}

export type PadMode = 'constant' | 'edge' | 'reflect' | 'wrap';

/** Pads one axis, with zeros or with its own values. A negative count cuts. */
export function pad(
  draft: Draft,
  value: Value,
  axis: number,
  before: number,
  after: number,
  mode: PadMode,
): Value {
  const length = draft.dimsOf(value)[axis];
  if (mode === 'constant' || (before <= 0 && after <= 0))
    return slice(draft, value, axis, -before, before + length + after);
  if (
    Math.min(before, after) < 0 ||
    (mode !== 'edge' && Math.max(before, after) > length - Number(mode === 'reflect'))
  )
    throw new LayerProblem(`cannot pad an axis of ${length} by ${before} and ${after} in the mode ${mode}`);
  const [head, tail] = [before, after].map((count, isEnd) => {
    if (mode === 'wrap') return slice(draft, value, axis, isEnd ? 0 : length - count, count);
    if (mode === 'reflect') return slice(draft, value, axis, isEnd ? length - 2 : count, count, -1);
    const edge = slice(draft, value, axis, isEnd * (length - 1), Math.min(count, 1));
    return count > 1 ? expand(draft, edge, draft.dimsOf(edge).with(axis, count)) : edge;
  });
  return concat(draft, [head, value, tail], axis);
}
