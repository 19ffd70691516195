// One optimizer step on flat vectors that live in JavaScript, with no copy.

import type { Optimizer } from '../plan/plan.js';
import { nativeKernels } from './addon.js';
import { DEFAULT_GROUP, stepTensor } from './js/optimizer.js';
import { allFinite } from './js/vectors.js';

/**
 * Weights, with all that a step on them reads and writes, as in native/kernels/kernels.h. All vectors have
 * one length.
 */
export interface TrainState {
  readonly weights: Float32Array;
  readonly firstMoment?: Float32Array;
  readonly secondMoment?: Float32Array;
  readonly stepsTaken: number;
  /** The gradient gains proximal · (weights − anchor) + correction. */
  readonly anchor?: Float32Array;
  readonly proximal?: number;
  readonly correction?: Float32Array;
}

const settings = new Float64Array(10);

function stepInJavaScript(optimizer: Optimizer, state: TrainState, gradient: Float32Array): boolean {
  const { weights, anchor, proximal = 0, correction } = state;
  const { firstMoment = new Float32Array(weights.length), secondMoment = new Float32Array() } = state;
  const total = new Float64Array(gradient);
  for (let i = 0; anchor && i < total.length; i++) total[i] += proximal * (weights[i] - anchor[i]);
  for (let i = 0; correction && i < total.length; i++) total[i] += correction[i];
  const whole = { offset: 0, rows: 1, columns: weights.length, rowStride: 0, columnStride: 1 };
  stepTensor(
    whole,
    DEFAULT_GROUP,
    optimizer,
    { weights, firstMoment, secondMoment },
    total,
    state.stepsTaken + 1,
  );
  return allFinite(weights) && allFinite(secondMoment);
}

/**
 * Returns whether the weights and moments are still finite. With no `threads`, or no addon, it runs in
 * JavaScript.
 */
export function stepFlat(
  optimizer: Optimizer,
  state: TrainState,
  gradient: Float32Array,
  threads: number | undefined,
): boolean {
  const kernels = threads === undefined ? undefined : nativeKernels();
  if (!kernels || !threads) return stepInJavaScript(optimizer, state, gradient);
  const { kind, nesterov, learningRate, momentum, weightDecay, beta1, beta2, epsilon } = optimizer;
  const { weights, firstMoment, secondMoment, stepsTaken, anchor, proximal = 0, correction } = state;
  settings.set([Number(kind === 'adamw'), Number(nesterov), learningRate, momentum, weightDecay]);
  settings.set([beta1, beta2, epsilon, proximal, stepsTaken], 5);
  return kernels.addon.step(
    weights,
    gradient,
    firstMoment,
    secondMoment,
    anchor,
    correction,
    settings,
    kernels.instructionSet,
    threads,
  );
}
