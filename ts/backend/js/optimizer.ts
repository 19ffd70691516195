// SGD and AdamW, as PyTorch defines them.

import type { ParameterGroup } from '../../model/parameters.js';
import type { Optimizer } from '../../plan/plan.js';
import type { Layout, PlacedTensor } from '../layout.js';

/** Vectors of a slot's size. An optimizer uses only the moments that it needs. */
export interface OptimizerState<Floats = Float64Array> {
  readonly weights: Floats;
  readonly firstMoment: Floats;
  readonly secondMoment: Floats;
}

/** A tensor that trains at the optimizer's own rate and decay. */
export const DEFAULT_GROUP: ParameterGroup = { rate: 1 };

/** Takes step `number`, counted from 1, on the values of one tensor. */
export function stepTensor(
  { offset, rows, columns, rowStride, columnStride }: Omit<PlacedTensor, 'parameter'>,
  group: ParameterGroup,
  optimizer: Optimizer,
  { weights, firstMoment, secondMoment }: OptimizerState<Float32Array | Float64Array>,
  gradient: Float64Array,
  number: number,
): void {
  const { momentum, nesterov, beta1, beta2, epsilon } = optimizer;
  const rate = optimizer.learningRate * group.rate;
  const decay = group.decay ?? optimizer.weightDecay;
  const isAdam = optimizer.kind === 'adamw';
  const firstCorrection = isAdam ? 1 / (1 - beta1 ** number) : 1;
  const secondCorrection = isAdam ? 1 / (1 - beta2 ** number) : 1;
  for (let row = 0; row < rows; row++) {
    const start = offset + row * rowStride;
    const end = start + columns * columnStride;
    if (isAdam) {
      for (let i = start; i < end; i += columnStride) {
        firstMoment[i] = beta1 * firstMoment[i] + (1 - beta1) * gradient[i];
        secondMoment[i] = beta2 * secondMoment[i] + (1 - beta2) * gradient[i] * gradient[i];
        const change =
          (firstMoment[i] * firstCorrection) / (Math.sqrt(secondMoment[i] * secondCorrection) + epsilon);
        weights[i] -= rate * (decay * weights[i] + change);
      }
    } else {
      for (let i = start; i < end; i += columnStride) {
        const change = gradient[i] + decay * weights[i];
        firstMoment[i] = momentum * firstMoment[i] + change;
        weights[i] -= rate * (nesterov ? change + momentum * firstMoment[i] : firstMoment[i]);
      }
    }
  }
}

/**
 * Takes step `number` on all tensors that are not frozen. With `usesGroups` each has its own rate and decay, as
 * in local training. Without, all have the optimizer's, as in a step stage.
 */
export function applyStep(
  layout: Layout,
  optimizer: Optimizer,
  state: OptimizerState,
  gradient: Float64Array,
  number: number,
  usesGroups: boolean,
): void {
  for (const tensor of layout.trainable)
    stepTensor(tensor, usesGroups ? tensor.parameter : DEFAULT_GROUP, optimizer, state, gradient, number);
}
