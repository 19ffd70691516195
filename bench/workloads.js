import { mnist } from './support.js';

export const WORKLOADS = {
  tiny: () => ({
    data: { train: 'diabetes' },
    nodes: 5,
    local: { steps: 10, batchSize: 12, learningRate: 0.01 },
    sync: { topology: 'ring' },
  }),
  logistic: () => ({
    data: { train: mnist('train', { rows: 10_000, keep: (digit) => digit % 2 }) },
    algorithm: 'fedavg',
    nodes: 50,
    local: { steps: 5, batchSize: 10, learningRate: 0.05 },
  }),
  softmax: () => ({
    data: { train: mnist('train') },
    algorithm: 'dpsgd',
    nodes: 100,
    local: { steps: 20, batchSize: 32, learningRate: 0.1 },
  }),
  mlp: () => ({
    data: { train: mnist('train') },
    algorithm: 'fedavg',
    nodes: 100,
    model: { hidden: [200, 200], activation: 'relu' },
    local: { epochs: 1, batchSize: 10, learningRate: 0.1 },
    sync: { participants: 10 },
  }),
};
