// What an operation is given: one block of rows on its way through the model.
import type { TensorKind } from '../../../model/architecture.js';
import type { Operation } from '../../../model/operations.js';
import { viewOf } from '../../../model/parameters.js';
import { type RandomKey, threefry } from '../../../random/generator.js';

/** A value of each row of a block. A row lies channel after channel, as in PyTorch. */
export interface Value {
  readonly channels: number;
  readonly height: number;
  readonly width: number;
  readonly pixels: number;
  /** The length of one row. */
  readonly size: number;
  readonly values: Float64Array;
  /** The loss's derivatives by the values. */
  readonly errors: Float64Array;
  /** Whether anything reads its errors. An operation may then skip them, but need not. */
  readonly hasErrors: boolean;
}

/** Where a training block is, which decides its random draws. */
export interface StreamPlace {
  readonly key: RandomKey;
  readonly node: number;
  /** The place of the block's first row in the node's stream. */
  readonly position: number;
}

export interface Pass {
  readonly rows: number;
  /** The flat vector of the parameter table. */
  readonly weights: Float64Array;
  /** Absent while scoring. */
  readonly training?: StreamPlace;
}

/** An operation with its values. */
export interface Wired extends Omit<Operation, 'inputs'> {
  /** It tells this operation's random draws from those of any other. */
  readonly site: number;
  readonly inputs: readonly Value[];
  readonly output: Value;
  /** The most rows in a block. */
  readonly capacity: number;
}

/** The caller applies the activation. */
export interface Kernel {
  /** Writes the output's values. */
  forward(pass: Pass): void;
  /** Adds to the inputs' errors, and to `gradient`, which lies as the weights do. */
  backward(pass: Pass, gradient: Float64Array): void;
}

/** One of an operation's tensors within a flat vector. For one that it lacks, these are zeros that belong to nothing. */
export function tensorIn(
  flat: Float64Array,
  { tensors }: Wired,
  kind: TensorKind,
  length: number,
): Float64Array {
  const tensor = tensors[kind];
  return tensor ? viewOf(tensor, flat) : new Float64Array(length);
}

/** The key for one row's draws. native/kernels/graph/pass.h computes it too, and checkpoints depend on it. */
export function rowKey({ key, node, position }: StreamPlace, site: number, row: number): RandomKey {
  const place = position + row;
  return threefry(threefry(key, node, site), place % 2 ** 32, Math.floor(place / 2 ** 32));
}
