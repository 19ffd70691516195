import type { Kernel, Pass, Wired } from '../graph/pass.js';

/** The product of two values, place by place. */
export function multiply({ inputs: [first, second], output }: Wired): Kernel {
  return {
    forward({ rows }: Pass): void {
      for (let at = 0; at < rows * output.size; at++)
        output.values[at] = first.values[at] * second.values[at];
    },
    backward({ rows }: Pass): void {
      for (let at = 0; at < rows * output.size; at++) {
        first.errors[at] += output.errors[at] * second.values[at];
        second.errors[at] += output.errors[at] * first.values[at];
      }
    },
  };
}
