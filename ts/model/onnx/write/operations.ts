// A model's operations as ONNX nodes. Each value has the batch as its first axis, and then the operation's own shape.
import { product } from '../../../data/rows/image.js';
import type { Activation, Shape, TensorKind } from '../../architecture.js';
import { MAP_FUNCTIONS, type MapFunction } from '../../mappings.js';
import { MOST_AXES, type Operation, type OperationKind, windowOf } from '../../operations.js';
import { type Parameter, storedValuesOf } from '../../parameters.js';
import { type ModelShape, valueShape } from '../../shape.js';
import { DataType } from '../messages.js';
import type { Attributes, GraphWriter } from './graph.js';

interface Step extends Omit<Operation, 'inputs'> {
  readonly inputs: readonly string[];
  readonly x: string;
  /** That of its first input. */
  readonly inputShape: Shape;
  /** One of its tensors in this shape, in a list that is empty if it has none. */
  tensor(kind: TensorKind, dims: Shape): string[];
}

type Writer = (g: GraphWriter, step: Step) => string;

function windowAttributes({ settings, inputShape }: Step): Attributes & { kernel_shape: number[] } {
  const { down, across } = windowOf(settings);
  const axes = inputShape.length === 3 ? [down, across] : [across];
  return {
    kernel_shape: axes.map(({ size }) => size),
    strides: axes.map(({ stride }) => stride),
    pads: [...axes, ...axes].map(({ padding }) => padding),
    ...(axes.some(({ dilation }) => dilation > 1) && { dilations: axes.map(({ dilation }) => dilation) }),
  };
}

function pooling(opType: string, more: Attributes = {}): Writer {
  return (g, step) =>
    step.shape.length === 1
      ? g.node('Flatten', [g.node(`Global${opType}`, [step.x])])
      : g.node(opType, [step.x], { ...windowAttributes(step), ...more });
}

const reshaping: Writer = (g, { x, shape }) => g.reshape(x, shape);

/** It works on the first input as outer × length × inner. */
function alongAxis(
  g: GraphWriter,
  { x, inputShape, shape }: Step,
  length: number,
  inner: number,
  of: (array: string) => string,
): string {
  return g.reshape(of(g.reshape(x, [inputShape[0] / (length * inner), length, inner])), shape);
}

const MAPS: Readonly<Record<MapFunction, (g: GraphWriter, x: string, a: number, b: number) => string>> = {
  affine: (g, x, a, b) => g.node('Add', [g.node('Mul', [x, g.float(a)]), g.float(b)]),
  clip: (g, x, a, b) => g.node('Clip', [x, g.float(a), g.float(b)]),
  power: (g, x, a) => g.node('Pow', [x, g.float(a)]),
  exp: (g, x) => g.node('Exp', [x]),
  log: (g, x) => g.node('Log', [x]),
  erf: (g, x) => g.node('Erf', [x]),
  abs: (g, x) => g.node('Abs', [x]),
  elu: (g, x, a) => g.node('Elu', [x], { alpha: { f: a } }),
  step: (g, x) => g.node('Cast', [g.node('Greater', [x, g.float(0)])], { to: DataType.float }),
  detach: (_, x) => x,
  softplus: (g, x) => g.node('Softplus', [x]),
};

const ACTIVATIONS: Readonly<Record<Activation, (g: GraphWriter, x: string, slope: number) => string>> = {
  linear: (_, x) => x,
  tanh: (g, x) => g.node('Tanh', [x]),
  relu: (g, x) => g.node('Relu', [x]),
  sigmoid: (g, x) => g.node('Sigmoid', [x]),
  leakyRelu: (g, x, slope) => g.node('LeakyRelu', [x], { alpha: { f: slope } }),
  gelu: (g, x) =>
    g.node('Mul', [
      x,
      MAPS.affine(g, MAPS.erf(g, g.node('Mul', [x, g.float(Math.SQRT1_2)]), 0, 0), 0.5, 0.5),
    ]),
};

const WRITERS: Readonly<Record<OperationKind, Writer>> = {
  dense: (g, { x, inputShape: [inputs], shape: [outputs], tensor }) =>
    g.node('Gemm', [x, ...tensor('weight', [outputs, inputs]), ...tensor('bias', [outputs])], { transB: 1 }),
  conv(g, step) {
    const {
      x,
      inputShape,
      shape: [channels],
      settings,
      tensor,
    } = step;
    const [window, group] = [windowAttributes(step), settings[8]];
    const weight = tensor('weight', [channels, inputShape[0] / group, ...window.kernel_shape]);
    return g.node('Conv', [x, ...weight, ...tensor('bias', [channels])], { ...window, group });
  },
  maxPool: pooling('MaxPool'),
  avgPool: pooling('AveragePool', { count_include_pad: 1 }),
  flatten: reshaping,
  unflatten: reshaping,
  add: (g, { x, inputs }) => (inputs.length > 1 ? g.node('Add', inputs) : x),
  multiply: (g, { inputs }) => g.node('Mul', inputs),
  concat: (g, { inputs }) => g.node('Concat', inputs, { axis: 1 }),
  // It does nothing at inference, and tells a trainer of its rate.
  dropout: (g, { x, settings: [rate] }) => g.node('Dropout', [x, g.float(rate)]),
  batchNorm(g, { x, shape: [channels], settings: [epsilon, momentum], tensor }) {
    const kinds = ['weight', 'bias', 'running_mean', 'running_var'] as const;
    const tensors = kinds.map((kind) => tensor(kind, [channels])[0] ?? g.floats(new Float32Array(channels)));
    return g.node('BatchNormalization', [x, ...tensors], {
      epsilon: { f: epsilon },
      momentum: { f: 1 - momentum },
    });
  },
  groupNorm(g, { x, shape, settings: [epsilon, groups], tensor }) {
    const [ones, zeros] = [1, 0].map((value) => g.floats(new Float32Array(groups).fill(value)));
    const grouped = g.reshape(x, [groups, product(shape) / groups]);
    const normalized = g.reshape(
      g.node('InstanceNormalization', [grouped, ones, zeros], { epsilon: { f: epsilon } }),
      shape,
    );
    const dims = shape.map((size, axis) => (axis === 0 ? size : 1));
    const [scaled, [bias]] = [g.node('Mul', [normalized, ...tensor('weight', dims)]), tensor('bias', dims)];
    return bias ? g.node('Add', [scaled, bias]) : scaled;
  },
  layerNorm: (g, { x, shape, settings: [epsilon], tensor }) =>
    g.node('LayerNormalization', [x, ...tensor('weight', shape), ...tensor('bias', shape)], {
      axis: 1,
      epsilon: { f: epsilon },
    }),
  tensor(g, { x, shape, tensor }) {
    const dims = g.node('Concat', [g.node('Shape', [x], { end: 1 }), g.integers(shape)], { axis: 0 });
    return g.node('Expand', [...tensor('weight', shape), dims]);
  },
  slice(g, step) {
    const [length, inner, count, start, stride] = step.settings;
    const last = start + (count - 1) * stride;
    const [before, after] = [Math.max(-start, -last, 0), Math.max(start + 1, last + 1, length) - length];
    // An end below 0 would count from the other side, unless it is before the start even then.
    const end = last + before + Math.sign(stride);
    const bounds = [start + before, end < 0 ? -(before + length + after) - 1 : end, 2, stride];
    return alongAxis(g, step, length, inner, (array) => {
      const padded =
        before + after > 0 ? g.node('Pad', [array, g.integers([0, 0, before, 0, 0, 0, after, 0])]) : array;
      return g.node('Slice', [padded, ...bounds.map((bound) => g.integers([bound]))]);
    });
  },
  transpose(g, { x, shape, settings }) {
    const added = Math.max(
      settings.slice(MOST_AXES).findIndex((axis, at) => axis !== at || settings[at] > 1),
      0,
    );
    const perm = [0, ...settings.slice(MOST_AXES + added).map((axis) => axis - added + 1)];
    return g.reshape(g.node('Transpose', [g.reshape(x, settings.slice(added, MOST_AXES))], { perm }), shape);
  },
  reduce(g, step) {
    const [length, inner, isMaximum] = step.settings;
    return alongAxis(g, step, length, inner, (array) =>
      isMaximum ? g.node('ReduceMax', [array], { axes: [2] }) : g.node('ReduceSum', [array, g.integers([2])]),
    );
  },
  expand(g, step) {
    const [length, inner] = step.settings;
    return alongAxis(g, step, 1, inner, (array) => g.node('Expand', [array, g.integers([length, 1])]));
  },
  matmul(g, { inputs: [left, right], shape, settings: [lines, depth, columns] }) {
    const count = shape[0] / (lines * columns);
    return g.reshape(
      g.node('MatMul', [g.reshape(left, [count, lines, depth]), g.reshape(right, [count, depth, columns])]),
      shape,
    );
  },
  map: (g, { x, settings: [index, a, b] }) => MAPS[MAP_FUNCTIONS[index]](g, x, a, b),
};

/** Writes the model on `input`, which has its input's shape. Gives its outputs. */
export function writeOperations(
  g: GraphWriter,
  model: ModelShape,
  names: readonly string[],
  weights: Float32Array,
  input: string,
): string {
  const written = new Map<Parameter, string>();
  const tensorOf = (tensor: Parameter, dims: Shape): string => {
    const { name, shape, role, isConstant, isTransposed } = tensor;
    if (!written.has(tensor)) {
      const values = storedValuesOf(tensor, weights);
      written.set(
        tensor,
        isConstant && role === 'weight' ? g.floats(values, shape) : g.initializer(name, values, shape),
      );
    }
    const stored = written.get(tensor) as string;
    const [own, sizes] = isTransposed ? [g.node('Transpose', [stored]), shape.toReversed()] : [stored, shape];
    return String(sizes) === String(dims) ? own : g.node('Reshape', [own, g.integers(dims)]);
  };
  const values = [input];
  for (const [index, operation] of model.operations.entries()) {
    g.scope = names[model.layerEnds.findIndex((end) => end >= index)];
    const inputs = operation.inputs.map((value) => values[value]);
    const tensor: Step['tensor'] = (kind, dims) =>
      operation.tensors[kind] ? [tensorOf(operation.tensors[kind], dims)] : [];
    const sums = WRITERS[operation.kind](g, {
      ...operation,
      inputs,
      x: inputs[0],
      inputShape: valueShape(model, operation.inputs[0]),
      tensor,
    });
    values.push(ACTIVATIONS[operation.activation](g, sums, operation.slope));
  }
  return values[values.length - 1];
}
