// SGD and AdamW, as PyTorch defines them.

import type { Optimizer } from '../../plan/plan.js';
import type { Layout } from '../layout.js';

/** Slot-sized vectors, of which the moments are used as the optimizer needs them. */
export interface OptimizerState<Floats = Float64Array> {
  readonly weights: Floats;
  readonly firstMoment: Floats;
  readonly secondMoment: Floats;
}

/** Step `number`, counted from 1. Unless `usesGroups`, it heeds only which parameters are frozen. */
export function applyStep(
  layout: Layout,
  optimizer: Optimizer,
  { weights, firstMoment, secondMoment }: OptimizerState<Float32Array | Float64Array>,
  gradient: Float64Array,
  number: number,
  usesGroups: boolean,
): void {
  const { momentum, nesterov, beta1, beta2, epsilon } = optimizer;
  layout.forEachRun((at, length, group) => {
    if (group.rate === 0) return;
    const rate = optimizer.learningRate * (usesGroups ? group.rate : 1);
    const decay = (usesGroups ? group.decay : undefined) ?? optimizer.weightDecay;
    if (optimizer.kind === 'adamw') {
      const firstCorrection = 1 / (1 - beta1 ** number);
      const secondCorrection = 1 / (1 - beta2 ** number);
      for (let i = at; i < at + length; i++) {
        firstMoment[i] = beta1 * firstMoment[i] + (1 - beta1) * gradient[i];
        secondMoment[i] = beta2 * secondMoment[i] + (1 - beta2) * gradient[i] * gradient[i];
        const change =
          (firstMoment[i] * firstCorrection) / (Math.sqrt(secondMoment[i] * secondCorrection) + epsilon);
        weights[i] -= rate * (decay * weights[i] + change);
      }
      return;
    }
    for (let i = at; i < at + length; i++) {
      const change = gradient[i] + decay * weights[i];
      firstMoment[i] = momentum * firstMoment[i] + change;
      weights[i] -= rate * (nesterov ? change + momentum * firstMoment[i] : firstMoment[i]);
    }
  });
}
