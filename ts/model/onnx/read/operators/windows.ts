// Convolutions and poolings. Our layers pad both sides alike, so any other padding is added before them.
import { product } from '../../../../data/rows/image.js';
import type { Shape } from '../../../architecture.js';
import { LayerProblem } from '../../../layers/kind.js';
import { add, axesFrom, multiply, reduce } from '../algebra/arithmetic.js';
import { asRows, type PadMode, pad, reshape } from '../algebra/movement.js';
import { openToBias } from '../algebra/products.js';
import { type Dims, onesOf } from '../dims.js';
import type { Draft } from '../draft.js';
import type { Layer } from '../layer.js';
import { isKnown, mixesRows, type Rows, type Value } from '../values.js';
import type { Call, Operators } from './call.js';

interface Axis {
  readonly length: number;
  readonly kernel: number;
  readonly stride: number;
  readonly dilation: number;
  readonly before: number;
  readonly after: number;
  /** What a last window needs beyond `after`, where the output's size is rounded up. */
  readonly overhang: number;
}

/** The value as one image for each row. */
export function imageOf(draft: Draft, { layer, dims, batch }: Rows, shape: Shape = dims.slice(1)): Layer {
  if (batch && batch.axis !== 0) throw mixesRows();
  if (dims.length < 2 || dims[0] !== 1)
    throw new LayerProblem(
      `got [${dims}] for a single row, and needs one image or sequence with its channels`,
    );
  return draft.shaped(layer, shape);
}

function windowOf(call: Call, kernels: Dims): Axis[] {
  const lengths = call.dims.slice(2);
  if (![1, 2].includes(lengths.length) || kernels.length !== lengths.length)
    throw new LayerProblem(
      `has a kernel of [${kernels}] on [${call.dims}], and localsgd has windows of one and two axes`,
    );
  const [strides, dilations, pads] = ['strides', 'dilations', 'pads'].map((name) => call.numbers(name) ?? []);
  const rule = call.text('auto_pad', 'NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER');
  return lengths.map((length, axis) => {
    const [kernel, stride, dilation] = [kernels[axis], strides[axis] ?? 1, dilations[axis] ?? 1];
    const reach = dilation * (kernel - 1) + 1;
    const half = Math.max((Math.ceil(length / stride) - 1) * stride + reach - length, 0) / 2;
    const [before, after] = {
      NOTSET: [pads[axis] ?? 0, pads[axis + lengths.length] ?? 0],
      VALID: [0, 0],
      SAME_UPPER: [Math.floor(half), Math.ceil(half)],
      SAME_LOWER: [Math.ceil(half), Math.floor(half)],
    }[rule];
    if (Math.min(kernel, stride, dilation) < 1 || Math.min(before, after) < 0)
      throw new LayerProblem('has a window with a size below 1, or a padding below 0');
    const last = Math.ceil((before + length + after - reach) / stride) * stride;
    // A window that would start in the padding is left out.
    const roundsUp = call.number('ceil_mode', 0) && last < before + length;
    return {
      length,
      kernel,
      stride,
      dilation,
      before,
      after,
      overhang: roundsUp ? last + reach - before - length - after : 0,
    };
  });
}

/** The input with the padding that the layer cannot add, and the layer's settings. */
function padded(
  call: Call,
  window: readonly Axis[],
  mode: PadMode,
  isPool: boolean,
): { input: Layer; settings: Record<string, number[]> } {
  const { draft } = call;
  const padding = window.map(({ before, after, kernel }) =>
    Math.min(before, after, isPool ? Math.floor(kernel / 2) : Infinity),
  );
  const value = window.reduce(
    (own, { before, after, overhang }, axis) =>
      pad(draft, own, axis + 2, before - padding[axis], after + overhang - padding[axis], mode),
    call.x,
  );
  const [kernel, stride] = [window.map((axis) => axis.kernel), window.map((axis) => axis.stride)];
  return { input: imageOf(draft, asRows(draft, value)), settings: { kernel, stride, padding } };
}

function asBatch({ draft, x }: Call, layer: Layer): Rows {
  return { layer, dims: [1, ...layer.shape], batch: asRows(draft, x).batch };
}

function pool(call: Call, type: 'maxPool' | 'avgPool', window: readonly Axis[]): Rows {
  if (
    window.some(({ dilation, kernel, before, after }) => dilation !== 1 || Math.max(before, after) >= kernel)
  )
    throw new LayerProblem('has a dilation, or a padding as large as its kernel, which a pooling may not');
  // Copies of the edge change no maximum.
  const { input, settings } = padded(call, window, type === 'maxPool' ? 'edge' : 'constant', true);
  const isPoint = window.every(({ kernel, stride }) => kernel * stride === 1);
  return asBatch(call, isPoint ? input : call.draft.add(`${type}${window.length}d`, [input], settings));
}

function averagePool(call: Call): Value {
  const window = windowOf(call, call.required('kernel_shape'));
  const means = pool(call, 'avgPool', window);
  // Our layer divides by the kernel's size. ONNX never counts the overhang, and may not count the padding.
  const countsPadding = call.number('count_include_pad', 0);
  return window.reduce((value: Value, { length, kernel, stride, before, after }, axis) => {
    const [first, end] = countsPadding ? [0, before + length + after] : [before, before + length];
    const dims = [means.dims[axis + 2], ...onesOf(window.length - axis - 1)];
    const factors = call.draft.fold(
      dims,
      false,
      (at) => kernel / (Math.min(at * stride + kernel, end) - Math.max(at * stride, first)),
    );
    return multiply(call.draft, value, factors);
  }, means);
}

function convolve(call: Call): Value {
  const [{ draft }, weight] = [call, call.input(1)];
  if (!isKnown(weight))
    throw new LayerProblem('computes its weight, as under weight_norm, and needs it as an initializer');
  const [channels, , ...kernels] = weight.dims;
  const window = windowOf(call, kernels);
  const { input, settings } = padded(call, window, 'constant', false);
  const own = {
    ...settings,
    channels,
    dilation: window.map(({ dilation }) => dilation),
    groups: call.number('group', 1),
  };
  const layer = openToBias(
    (bias) => draft.add(`conv${window.length}d`, [input], own, { weight, ...bias }),
    channels,
    ({ shape }) => product(shape.slice(1)),
  );
  const sums = asBatch(call, layer);
  return call.has(2)
    ? add(draft, sums, reshape(draft, call.input(2), [channels, ...onesOf(window.length)]))
    : sums;
}

export const WINDOW_OPERATORS: Operators = {
  Conv: convolve,
  MaxPool: (call) => pool(call, 'maxPool', windowOf(call, call.required('kernel_shape'))),
  AveragePool: averagePool,
  GlobalMaxPool: ({ draft, x }) => reduce(draft, x, axesFrom(0, x).slice(2), 'max'),
  GlobalAveragePool: ({ draft, x }) => reduce(draft, x, axesFrom(0, x).slice(2), 'mean'),
};
