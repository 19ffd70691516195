import { indices, randomSource } from '../support/numbers.js';

import { ALGORITHMS } from '../support/sites.js';

export { ALGORITHMS };
/** Those that a custom model can have. */
export const WITHOUT_LAYERS = ALGORITHMS.filter((name) => name !== 'fedper');

const next = randomSource(9);
export const x = indices(60).map(() => Float32Array.from([0, 1, 2], next));
export const y = x.map(([a, b, c]) => Math.fround(2 * a - b + 0.5 * c + 0.3 + 0.1 * next()));

export function optionsFor(rest = {}) {
  return {
    nodes: 5,
    rounds: 8,
    seed: 3,
    data: { train: { x, y } },
    ...rest,
    local: { steps: 3, batchSize: 4, learningRate: 0.05, ...rest.local },
  };
}

/** The built-in linear model, written out: three weights, then the bias. */
export const linear = {
  initialWeights: [0, 0, 0, 0],
  gradient(weights, rows, out) {
    let loss = 0;
    for (const row of rows) {
      const inputs = [...x[row], 1];
      const error = inputs.reduce((sum, input, i) => sum + input * weights[i], 0) - y[row];
      for (const [i, input] of inputs.entries()) out[i] += (2 * error * input) / rows.length;
      loss += error ** 2 / rows.length;
    }
    return loss;
  },
};

export async function weightedMean(updates, out) {
  for await (const { share, update } of updates)
    for (const [i, value] of update.entries()) out[i] += share * value;
}
