import type { Activation } from '../../../model/architecture.js';

interface ActivationFunction {
  readonly apply: (input: number) => number;
  /** The derivative is found from the output, so that the input need not be kept. */
  readonly slope: (output: number) => number;
}

export function sigmoid(logit: number): number {
  const odds = Math.exp(-Math.abs(logit));
  return (logit > 0 ? 1 : odds) / (1 + odds);
}

export const ACTIVATION_FUNCTIONS: Readonly<Record<Activation, ActivationFunction>> = {
  linear: { apply: (x) => x, slope: () => 1 },
  tanh: { apply: Math.tanh, slope: (y) => 1 - y * y },
  relu: { apply: (x) => Math.max(x, 0), slope: (y) => Number(y > 0) },
  sigmoid: { apply: sigmoid, slope: (y) => y * (1 - y) },
};
