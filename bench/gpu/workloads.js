import { LOGISTIC, MLP, SOFTMAX } from '../jobs.js';

/** The CPU's workloads at a GPU's scale, each with the ratio to the faster peer that it aims for. */
export const WORKLOADS = {
  logistic: { ...LOGISTIC, nodes: 1000, target: 3 },
  softmax: { ...SOFTMAX, nodes: 1000, target: 3 },
  mlp: { ...MLP, target: 1 },
};

export function labelOf({ layers }) {
  return (digit) => (layers.at(-1) === 1 ? digit % 2 : digit);
}
