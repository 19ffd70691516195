// What backends compute: a list of operations over numbered values. Each kind has a file of its name in
// ts/backend/js/ops and in native/kernels/ops.
import { product } from '../data/rows/image.js';
import type { Activation, Shape, TensorKind } from './architecture.js';
import type { Parameter } from './parameters.js';

/** The order must match `Operations` in native/kernels/graph/operations.h. */
export const OPERATION_KINDS = [
  'dense',
  'conv',
  'maxPool',
  'avgPool',
  'flatten',
  'add',
  'concat',
  'dropout',
  'batchNorm',
  'groupNorm',
  'layerNorm',
  'unflatten',
  'tensor',
  'slice',
  'transpose',
  'reduce',
  'expand',
  'multiply',
  'matmul',
  'map',
] as const;
export type OperationKind = (typeof OPERATION_KINDS)[number];

export interface Operation {
  readonly kind: OperationKind;
  /** One or two values. Value 0 is the model's input, and value i + 1 is the output of operation i. */
  readonly inputs: readonly number[];
  /** The shape of its output. */
  readonly shape: Shape;
  /** What they mean depends on the kind. */
  readonly settings: readonly number[];
  readonly tensors: Readonly<Partial<Record<TensorKind, Parameter>>>;
  /** It is applied to the output. */
  readonly activation: Activation;
  /** The slope of `leakyRelu` below zero. */
  readonly slope: number;
}

/** Any value as an image. A flat one is a single pixel, and a sequence is a single line. */
export function asImage(shape: Shape): { channels: number; height: number; width: number } {
  return {
    channels: shape[0],
    height: shape.length === 3 ? shape[1] : 1,
    width: shape.length > 1 ? shape[shape.length - 1] : 1,
  };
}

/** The most values that a layer gives for one row. The engine indexes them with 32 bits, after it has padded the channels. */
export const MOST_VALUES = 2 ** 28;
/** It is kMostAxes in native/kernels/shared/axes.h. */
export const MOST_AXES = 8;

/** For each place in an array whose axes were put in this order, gives its place in the array of these sizes. */
export function transposedPlaces(sizes: readonly number[], order: readonly number[]): (at: number) => number {
  const strides = sizes.map((_, axis) => product(sizes.slice(axis + 1)));
  return (at) => {
    let from = 0;
    for (let axis = order.length - 1, rest = at; axis >= 0; axis--) {
      const size = sizes[order[axis]];
      from += (rest % size) * strides[order[axis]];
      rest = Math.floor(rest / size);
    }
    return from;
  };
}

/** Stands for a place that no input fills, and is zero. */
export const NOWHERE = -1;

/** For each place in a slice, gives its place in the whole array, or NOWHERE if it lies outside the axis. */
export function slicedPlaces(
  length: number,
  inner: number,
  count: number,
  start: number,
  step: number,
): (at: number) => number {
  return (at) => {
    const line = Math.floor(at / inner);
    const from = start + (line % count) * step;
    return from < 0 || from >= length
      ? NOWHERE
      : (Math.floor(line / count) * length + from) * inner + (at % inner);
  };
}

/** The window of a convolution or a pooling, along one axis. */
export interface WindowAxis {
  readonly size: number;
  readonly stride: number;
  readonly padding: number;
  readonly dilation: number;
}

/** The settings of `conv`, `maxPool` and `avgPool` start with these eight numbers. */
export function windowSettings(down: WindowAxis, across: WindowAxis): number[] {
  return [down, across].flatMap(({ size, stride, padding, dilation }) => [size, stride, padding, dilation]);
}

export function windowOf(settings: readonly number[]): { down: WindowAxis; across: WindowAxis } {
  const [down, across] = [0, 4].map((at) => {
    const [size, stride, padding, dilation] = settings.slice(at);
    return { size, stride, padding, dilation };
  });
  return { down, across };
}
