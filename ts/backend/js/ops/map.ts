import { MAP_FUNCTIONS, MAPPINGS } from '../../../model/mappings.js';
import type { Kernel, Pass, Wired } from '../graph/pass.js';

/** A function of each value by itself. */
export function map({ inputs: [input], output, settings: [index, a, b] }: Wired): Kernel {
  const { value, slope } = MAPPINGS[MAP_FUNCTIONS[index]];
  return {
    forward({ rows }: Pass): void {
      for (let at = 0; at < rows * output.size; at++) output.values[at] = value(input.values[at], a, b);
    },
    backward({ rows }: Pass): void {
      for (let at = 0; at < rows * output.size; at++)
        input.errors[at] += output.errors[at] * slope(input.values[at], a, b);
    },
  };
}
