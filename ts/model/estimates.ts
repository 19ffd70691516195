// What the rest of a run needs to know of a model's operations, as plain numbers.

import { product } from '../data/rows/image.js';
import { sum } from '../support/numbers.js';
import type { Loss } from './architecture.js';
import { asImage, type Operation, windowOf } from './operations.js';
import type { ModelShape } from './shape.js';

/** The largest second derivative of each loss in one output. */
export const LOSS_CURVATURE: Readonly<Record<Loss, number>> = { squared: 2, logistic: 0.25, softmax: 0.5 };
/** How many multiply-adds in a product cost as much as one value of any other operation. */
const VALUE_WORK = 16;

/** How many weights read each input. That is the work which an input of zero can save, and only a stack saves it. */
export function inputFanOut({ operations, isStack }: ModelShape): number {
  return isStack ? operations[0].shape[0] : 0;
}

/** A bias on the first layer acts as one more input, which is always 1. */
export function hasConstantInput({ operations }: ModelShape): boolean {
  return operations[0].tensors.bias !== undefined;
}

/** The number of values that one row's forward pass computes. */
export function activationCount({ operations }: ModelShape): number {
  return sum(operations.map(({ shape }) => product(shape)));
}

function workOf({ kind, shape, settings, tensors }: Operation): number {
  const values = product(shape);
  if (kind === 'dense' || kind === 'conv') return (values / shape[0]) * (tensors.weight?.length ?? 0);
  if (kind === 'matmul' || kind === 'reduce') return values * settings[kind === 'matmul' ? 1 : 0];
  if (kind !== 'maxPool' && kind !== 'avgPool') return VALUE_WORK * values;
  const { down, across } = windowOf(settings);
  return values * down.size * across.size;
}

/** The multiply-adds of one row's forward pass. */
export function forwardWork({ operations, isStack, parameters }: ModelShape): number {
  return isStack ? parameters.count : sum(operations.map(workOf));
}

/** The fewest values that one row gives a batch norm's channel, or undefined if there is no batch norm. */
export function batchNormValues({ operations }: ModelShape): number | undefined {
  const counts = operations
    .filter(({ kind }) => kind === 'batchNorm')
    .map(({ shape }) => asImage(shape).height * asImage(shape).width);
  return counts.length > 0 ? Math.min(...counts) : undefined;
}

export function hasConvolutions({ operations }: ModelShape): boolean {
  return operations.some(({ kind }) => kind === 'conv');
}

/** The loss's curvature in the weights, roughly, for inputs whose second moment has this largest eigenvalue. */
export function curvatureOf({ operations, loss }: ModelShape, inputEigenvalue: number): number {
  // A hidden layer is the next one's input. Sigmoids all lie near ½, so they add more than centred activations.
  const hidden = sum(
    operations
      .slice(0, -1)
      .filter(({ kind }) => kind === 'dense')
      .map(({ shape, activation }) => shape[0] / (activation === 'sigmoid' ? 4 : 16)),
  );
  return LOSS_CURVATURE[loss] * (inputEigenvalue + hidden);
}
