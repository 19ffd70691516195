import { type Kernel, type Pass, tensorIn, type Wired } from '../graph/pass.js';

/** A tensor as a flat value, the same in each row. */
export function tensor(op: Wired): Kernel {
  const { values, errors, size } = op.output;
  return {
    forward({ rows, weights }: Pass): void {
      for (let row = 0; row < rows; row++) values.set(tensorIn(weights, op, 'weight', size), row * size);
    },
    backward({ rows }: Pass, gradient: Float64Array): void {
      const own = tensorIn(gradient, op, 'weight', size);
      for (let at = 0; at < rows * size; at++) own[at % size] += errors[at];
    },
  };
}
