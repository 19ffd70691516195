// What the rest of a run needs to know of a model's layers, as plain numbers.
import { sum } from '../support/numbers.js';
import type { Loss } from './architecture.js';
import type { ModelShape } from './shape.js';

/** The largest second derivative of each loss in one output. */
const LOSS_CURVATURE: Readonly<Record<Loss, number>> = { squared: 2, logistic: 0.25, softmax: 0.5 };

/** How many weights read each input. That is the work which an input of zero can save. */
export function inputFanOut({ layers }: ModelShape): number {
  return layers[0].outputs;
}

/** A bias on the first layer acts as one more input, which is always 1. */
export function hasConstantInput({ layers }: ModelShape): boolean {
  return layers[0].bias !== undefined;
}

/** The number of values that one row's forward pass computes. */
export function activationCount({ layers }: ModelShape): number {
  return sum(layers.map(({ outputs }) => outputs));
}

/** The loss's curvature in the weights, roughly, for inputs whose second moment has this largest eigenvalue. */
export function curvatureOf({ layers, loss }: ModelShape, inputEigenvalue: number): number {
  // A hidden layer is the next one's input. Sigmoids all lie near ½, so they add more than centred activations.
  const hidden = sum(
    layers.slice(0, -1).map(({ outputs, activation }) => outputs / (activation === 'sigmoid' ? 4 : 16)),
  );
  return LOSS_CURVATURE[loss] * (inputEigenvalue + hidden);
}
