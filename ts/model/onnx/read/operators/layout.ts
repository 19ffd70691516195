// The operators that move values, or change only their shape or their type.
import { product } from '../../../../data/rows/image.js';
import { range, sum } from '../../../../support/numbers.js';
import { LayerProblem } from '../../../layers/kind.js';
import { DataType, entryOf, isFloatType, TORCH_CALL } from '../../messages.js';
import { axesFrom, foldAll, map } from '../algebra/arithmetic.js';
import { concat, expand, pad, reshape, slice, transpose } from '../algebra/movement.js';
import { axisIn, broadcastDims, requireDims } from '../dims.js';
import { isConstant, isKnown, type Value } from '../values.js';
import type { Call, Operators } from './call.js';

/** Each stretch of evenly spaced indices takes a layer. */
const MOST_STRETCHES = 256;

function cast({ draft, x }: Call, type: number): Value {
  const isInteger = !isFloatType(type);
  if (!isConstant(x) && isInteger)
    throw new LayerProblem('casts to whole numbers, through which no gradient passes');
  if (!isConstant(x) || (x.isInteger === isInteger && type !== DataType.bool)) return x;
  return foldAll(draft, [x], isInteger, (value) =>
    type === DataType.bool ? Number(value !== 0) : Math.trunc(value),
  );
}

/** Cuts an axis into parts of one size, of which the last may be shorter, or of the sizes in a list. */
function split(call: Call, given: number | readonly number[]): Value[] {
  const axis = call.axis(0);
  const length = call.dims[axis];
  const count = typeof given === 'number' ? Math.ceil(length / given) : given.length;
  if (!(count >= 1 && count <= 10 * MOST_STRETCHES)) throw new LayerProblem(`cannot make ${count} parts`);
  const sizes =
    typeof given === 'number'
      ? Array.from(range(count), (at) => Math.min(given, length - at * given))
      : given;
  if (sum(sizes) !== length || sizes.some((size) => size < 0))
    throw new LayerProblem(`cannot cut ${length} into ${sizes}`);
  return sizes.map((size, at) => slice(call.draft, call.x, axis, sum(sizes.slice(0, at)), size));
}

function gather(call: Call): Value {
  const [{ draft, x, dims }, axis] = [call, call.axis(0)];
  if (!isConstant(call.input(1)))
    throw new LayerProblem('looks up rows by the data, as an embedding does, which localsgd lacks');
  const indices = call.required('indices', 1).map((index) => {
    if (index < -dims[axis] || index >= dims[axis])
      throw new LayerProblem(`has the index ${index} into ${dims[axis]}`);
    return index < 0 ? index + dims[axis] : index;
  });
  const parts: Value[] = [];
  for (let first = 0, end = 1; first < indices.length; first = end++) {
    const step = indices[end] - indices[first] || 1;
    while (indices[end] === indices[end - 1] + step) end++;
    if (
      parts.push(slice(draft, x, axis, indices[first], end - first, step)) > MOST_STRETCHES &&
      !isConstant(x)
    )
      throw new LayerProblem(`has more than ${MOST_STRETCHES} scattered indices`);
  }
  const joined = parts.length > 0 ? concat(draft, parts, axis) : slice(draft, x, axis, 0, 0);
  return reshape(draft, joined, dims.toSpliced(axis, 1, ...call.input(1).dims));
}

export const LAYOUT_OPERATORS: Operators = {
  Identity({ draft, node, x }) {
    // ONNX has no gradients, but PyTorch's newer exporter notes the call.
    const isDetached = /target=torch\.ops\.aten\.detach/.test(entryOf(node.metadata, TORCH_CALL) ?? '');
    return isDetached && !isConstant(x) ? map(draft, x, 'detach') : x;
  },
  Cast: (call) => cast(call, call.required('to')[0]),
  CastLike(call) {
    const like = call.input(1);
    return cast(call, isKnown(like) && like.isInteger ? DataType.int64 : DataType.float);
  },
  Reshape(call) {
    const keepsZeros = call.number('allowzero', 0);
    const sizes = call
      .required('shape', 1)
      .map((size, axis) => (size === 0 && !keepsZeros ? call.dims[axis] : size));
    const rest = product(call.dims) / product(sizes.filter((size) => size !== -1));
    if (sizes.includes(-1) && !Number.isInteger(rest))
      throw new LayerProblem(`cannot give [${call.dims}] the shape [${sizes}]`);
    return reshape(
      call.draft,
      call.x,
      sizes.map((size) => (size === -1 ? rest : size)),
    );
  },
  Flatten(call) {
    const [{ dims }, axis] = [call, call.number('axis', 1)];
    return reshape(call.draft, call.x, [product(dims.slice(0, axis)), product(dims.slice(axis))]);
  },
  Squeeze(call) {
    const axes = call.axes(1);
    return reshape(
      call.draft,
      call.x,
      call.dims.filter((size, axis) => !(axes?.includes(axis) ?? size === 1)),
    );
  },
  Unsqueeze(call) {
    const rank = call.dims.length + call.required('axes', 1).length;
    const [axes, sizes] = [new Set(call.axes(1, rank)), call.dims.values()];
    return reshape(
      call.draft,
      call.x,
      Array.from(range(rank), (axis) => (axes.has(axis) ? 1 : (sizes.next().value as number))),
    );
  },
  Transpose: (call) => transpose(call.draft, call.x, call.numbers('perm') ?? axesFrom(0, call.x).reverse()),
  Expand: (call) =>
    expand(
      call.draft,
      call.x,
      requireDims(broadcastDims([call.dims, requireDims(call.required('shape', 1))])),
    ),
  Concat: (call) => concat(call.draft, call.inputs, call.axis(Number.NaN)),
  Tile(call) {
    const [{ draft, x }, repeats] = [call, call.required('repeats', 1)];
    if (repeats.length !== x.dims.length || repeats.some((count) => count < 1))
      throw new LayerProblem(`cannot repeat [${call.dims}] by [${repeats}]`);
    return repeats.reduce((value: Value, count, axis) => {
      const dims = draft.dimsOf(value);
      const [outer, inner] = [dims.slice(0, axis), product(dims.slice(axis))];
      const copies = expand(
        draft,
        reshape(draft, value, [...outer, 1, inner]),
        requireDims([...outer, count, inner]),
      );
      return reshape(draft, copies, dims.with(axis, dims[axis] * count));
    }, x);
  },
  Gather: gather,
  Slice(call) {
    const [starts, ends, steps] = [
      call.required('starts', 1),
      call.required('ends', 2),
      call.numbers('steps', 4),
    ];
    const axes = call.axes(3) ?? starts.map((_, axis) => axisIn(call.dims.length, axis));
    return axes.reduce((value, axis, at) => {
      const [length, step] = [call.dims[axis], steps?.[at] ?? 1];
      const clamped = (index: number, least: number): number =>
        Math.min(Math.max(index < 0 ? index + length : index, least), step > 0 ? length : length - 1);
      const [start, end] = [clamped(starts[at], 0), clamped(ends[at], step > 0 ? 0 : -1)];
      return slice(call.draft, value, axis, start, Math.max(Math.ceil((end - start) / step), 0), step);
    }, call.x);
  },
  Split(call) {
    const count = call.number('num_outputs', call.node.output.length);
    return { outputs: split(call, call.numbers('split', 1) ?? Math.ceil(call.dims[call.axis(0)] / count)) };
  },
  SplitToSequence(call) {
    const sizes = call.numbers('split', 1);
    const parts = split(call, sizes && call.input(1).dims.length > 0 ? sizes : (sizes?.[0] ?? 1));
    const squeezed = (part: Value): Value => reshape(call.draft, part, call.dims.toSpliced(call.axis(0), 1));
    return { outputs: [sizes || call.number('keepdims', 1) ? parts : parts.map(squeezed)] };
  },
  SequenceAt(call) {
    const [sequence] = call.operands;
    const item = Array.isArray(sequence) && sequence.at(call.required('position', 1)[0]);
    if (!item) throw new LayerProblem('needs a sequence with that item');
    return item;
  },
  Pad(call) {
    const [{ draft }, pads, axes] = [call, call.required('pads', 1), call.axes(3) ?? axesFrom(0, call.x)];
    if (pads.length !== 2 * axes.length)
      throw new LayerProblem(`has the pads ${pads} for ${axes.length} axes`);
    const mode = call.text('mode', 'constant', 'edge', 'reflect', 'wrap');
    if (mode === 'constant' && call.number('value', 0, 2) !== 0)
      throw new LayerProblem('pads with another number than zero');
    return axes.reduce(
      (value, axis, at) => pad(draft, value, axis, pads[at], pads[at + axes.length], mode),
      call.x,
    );
  },
};
