// The parameter table: one row for each tensor of a model. A model's weights are one flat vector with the
// tensors end to end. Optimizers, compressors, byte counts, MPI and files go by this table, and know no layer.
import { sum } from '../support/numbers.js';
import type { TensorInfo } from './architecture.js';

/** How training treats a tensor, as in one of PyTorch's parameter groups. */
export interface ParameterGroup {
  /** Multiplies the learning rate. At 0 a weight is frozen: nothing steps, compresses or sends it. */
  readonly rate: number;
  /** Replaces the optimizer's weight decay. */
  readonly decay?: number;
}

export interface Parameter extends ParameterGroup, TensorInfo {
  /** The tensor's name in a model file, such as `fc1.weight`. */
  readonly name: string;
  /** The shape as in PyTorch, with the last axis varying fastest. */
  readonly shape: readonly number[];
  /**
   * A buffer, such as a running mean, changes in training but not by a gradient, so its rate is 0. It is averaged
   * and sent, and no optimizer or compressor touches it.
   */
  readonly role: 'weight' | 'buffer';
  /** Where the tensor starts in the flat vector. */
  readonly offset: number;
  readonly length: number;
}

export class ParameterTable {
  readonly tensors: readonly Parameter[];
  /** The length of the flat vector. */
  readonly count: number;
  /** The tensors that a model file holds. The others are constants of its architecture. */
  readonly stored: readonly Parameter[];
  /** The weights that are not frozen. */
  readonly trainable: readonly Parameter[];
  readonly trainableCount: number;
  readonly buffers: readonly Parameter[];
  readonly bufferCount: number;
  /** The values of all weights, frozen or not, but for constants. It is what users know as the count of parameters. */
  readonly weightCount: number;

  /** The tensors must lie end to end. */
  constructor(tensors: readonly Parameter[]) {
    this.tensors = tensors;
    this.count = sum(tensors.map(({ length }) => length));
    this.stored = tensors.filter(({ values }) => !values);
    this.trainable = this.tensors.filter(({ rate }) => rate !== 0);
    this.trainableCount = sum(this.trainable.map(({ length }) => length));
    this.buffers = this.tensors.filter(({ role }) => role === 'buffer');
    this.bufferCount = sum(this.buffers.map(({ length }) => length));
    const constants = tensors.filter(({ role, isConstant }) => role === 'weight' && isConstant);
    this.weightCount = this.count - this.bufferCount - sum(constants.map(({ length }) => length));
  }
}

/** Copies some tensors' values out of a flat vector into `values`, end to end. That is the order in which they are sent. */
export function gatherTensors(tensors: readonly Parameter[], flat: Float32Array, values: Float32Array): void {
  let at = 0;
  for (const tensor of tensors) {
    values.set(viewOf(tensor, flat), at);
    at += tensor.length;
  }
}

/** The reverse of `gatherTensors`. The other tensors are left as they are. */
export function scatterTensors(
  tensors: readonly Parameter[],
  values: Float32Array,
  flat: Float32Array,
): void {
  let at = 0;
  for (const { offset, length } of tensors) {
    flat.set(values.subarray(at, at + length), offset);
    at += length;
  }
}

/** The transpose of a matrix with so many rows. */
export function transposeOf(values: ArrayLike<number>, rows: number): Float32Array {
  const [turned, columns] = [new Float32Array(values.length), values.length / rows];
  for (let row = 0, at = 0; row < rows; row++)
    for (let column = 0; column < columns; column++) turned[column * rows + row] = values[at++];
  return turned;
}

/** A tensor's values as files hold them. */
export function storedValuesOf(tensor: Parameter, flat: Float32Array): Float32Array {
  return tensor.isTransposed ? transposeOf(viewOf(tensor, flat), tensor.shape[1]) : viewOf(tensor, flat);
}

/** The reverse of `storedValuesOf`. A single value fills the tensor. */
export function setStoredValues(tensor: Parameter, values: ArrayLike<number>, flat: Float32Array): void {
  if (values.length === 1) viewOf(tensor, flat).fill(values[0]);
  else flat.set(tensor.isTransposed ? transposeOf(values, tensor.shape[0]) : values, tensor.offset);
}

/** A flat vector that holds the architecture's constants, and zeros for all else. */
export function constantsOf({ tensors, count }: ParameterTable): Float32Array {
  const flat = new Float32Array(count);
  for (const tensor of tensors) if (tensor.values) setStoredValues(tensor, tensor.values, flat);
  return flat;
}

/** A tensor's values within a flat vector, with no copy. */
export function viewOf<Floats extends Float32Array | Float64Array>(
  { offset, length }: Parameter,
  flat: Floats,
): Floats {
  return flat.subarray(offset, offset + length) as Floats;
}
