// How large a graph's values are at its starting weights, estimated from its shapes alone.

import { sum } from '../support/numbers.js';
import type { Activation } from './architecture.js';
import type { Operation } from './operations.js';
import { type ModelShape, outputOperation, valueShape } from './shape.js';

/** The mean square of an activation's outputs, from that of its inputs. */
const AFTER_ACTIVATION: Readonly<Record<Activation, (square: number) => number>> = {
  linear: (square) => square,
  tanh: (square) => square / (1 + square),
  sigmoid: (square) => 0.25 + square / (16 + 4 * square),
  relu: (square) => square / 2,
  leakyRelu: (square) => square / 2,
  gelu: (square) => square / 2,
};

function isNorm({ kind }: Operation): boolean {
  return kind.endsWith('Norm');
}

function meanSquareOf(operation: Operation, inputs: readonly number[], channels: number): number {
  const {
    kind,
    shape: [outputs],
    tensors,
    settings,
  } = operation;
  if (isNorm(operation) || kind === 'tensor') return 1;
  if (tensors.weight) {
    // This is what Glorot's weights make of independent inputs.
    const fanIn = channels / (kind === 'conv' ? settings[8] : 1);
    return (inputs[0] * 2 * fanIn) / (fanIn + outputs);
  }
  if (kind === 'add') return sum(inputs);
  if (kind === 'dropout') return inputs[0] / (1 - settings[0]);
  return Math.max(...inputs) * (kind === 'maxPool' ? 2 : 1);
}

/** The squared length of the row that the output layer reads, for inputs with this mean square. */
export function outputLayerEnergy(shape: ModelShape, inputSquare: number): number {
  const squares = [inputSquare];
  for (const operation of shape.operations) {
    const inputs = operation.inputs.map((value) => squares[value]);
    const [channels] = valueShape(shape, operation.inputs[0]);
    squares.push(AFTER_ACTIVATION[operation.activation](meanSquareOf(operation, inputs, channels)));
  }
  const last = outputOperation(shape);
  return last?.tensors.weight ? (last.tensors.weight.length / last.shape[0]) * squares[last.inputs[0]] : 0;
}

/** Whether a norm takes out the scale of the rows. */
export function hasNorms({ operations }: ModelShape): boolean {
  return operations.some(isNorm);
}
