import { NOWHERE } from '../../../model/operations.js';
import type { Kernel, Pass, Wired } from './pass.js';

/** An operation that only moves values. `sourceOf` gives the place in a row's input of each place in its output. */
export function gathering({ inputs: [input], output }: Wired, sourceOf: (at: number) => number): Kernel {
  const { size } = output;
  const sources = Int32Array.from({ length: size }, (_, at) => sourceOf(at));
  const forEachPair = (rows: number, visit: (from: number, to: number) => void): void => {
    for (let row = 0; row < rows; row++)
      for (let at = 0; at < size; at++)
        if (sources[at] !== NOWHERE) visit(row * input.size + sources[at], row * size + at);
  };
  return {
    forward({ rows }: Pass): void {
      output.values.fill(0);
      forEachPair(rows, (from, to) => {
        output.values[to] = input.values[from];
      });
    },
    backward({ rows }: Pass): void {
      forEachPair(rows, (from, to) => {
        input.errors[from] += output.errors[to];
      });
    },
  };
}
