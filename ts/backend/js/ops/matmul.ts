import type { Kernel, Pass, Wired } from '../graph/pass.js';

/** The matrix products of two flat values, each of which is a stack of matrices. */
export function matmul({ inputs: [left, right], output, settings: [lines, depth, columns] }: Wired): Kernel {
  const forEachTerm = (rows: number, visit: (inLeft: number, inRight: number, to: number) => void): void => {
    for (let to = 0; to < rows * output.size; to++) {
      const line = Math.floor(to / columns);
      const corner = Math.floor(line / lines) * depth * columns + (to % columns);
      for (let k = 0; k < depth; k++) visit(line * depth + k, corner + k * columns, to);
    }
  };
  return {
    forward({ rows }: Pass): void {
      output.values.fill(0);
      forEachTerm(rows, (inLeft, inRight, to) => {
        output.values[to] += left.values[inLeft] * right.values[inRight];
      });
    },
    backward({ rows }: Pass): void {
      forEachTerm(rows, (inLeft, inRight, to) => {
        left.errors[inLeft] += output.errors[to] * right.values[inRight];
        right.errors[inRight] += output.errors[to] * left.values[inLeft];
      });
    },
  };
}
