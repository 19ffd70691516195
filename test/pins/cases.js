// Small runs that between them use every algorithm, optimizer, compressor, loss and way of storing rows.
import { createHash } from 'node:crypto';
import { indices, randomSource } from '../support/numbers.js';

const ALGORITHMS = 'distfedpaq fedavg fedpaq fedprox scaffold fedadam diloco dpsgd choco'.split(' ');

const OPTIMIZERS = {
  sgd: {},
  momentum: { momentum: 0.9, weightDecay: 0.01 },
  nesterov: { momentum: 0.5, nesterov: true },
  adamw: { optimizer: 'adamw', weightDecay: 0.1 },
};

/** `filled` is the share of the features that are not zero. */
function rowsOf(rows, width, classes, filled = 1) {
  const random = randomSource(width);
  const x = indices(rows).map(() => indices(width).map(() => (Math.abs(random()) < filled ? random() : 0)));
  const y = x.map((row, r) => (classes ? (r + Number(row[0] > 0)) % classes : row[0] - 2 * row[1] + 0.5));
  return { train: { x, y }, testFraction: 0.2, standardize: false, partition: 'sizes:0.5' };
}

const LOSSES = { squared: 0, logistic: 2, softmax: 5 };
const MLP = { data: rowsOf(240, 21, 3), model: { hidden: [19, 7] } };
const FROZEN = {
  hidden: [
    { size: 9, act: 'relu', paramAttr: { frozen: true } },
    { size: 17, act: 'sigmoid', biasAttr: { learningRate: 2, weightDecay: 0.1 } },
    { size: 4, biasAttr: false },
  ],
};

function* namedOptions() {
  for (const [loss, classes] of Object.entries(LOSSES)) {
    for (const algorithm of ALGORITHMS)
      yield [`${algorithm}, ${loss}`, { algorithm, data: rowsOf(240, 21, classes) }];
    for (const hidden of [[], [40]]) {
      const model = { hidden };
      yield [`${loss}, hidden [${hidden}], wide`, { model, data: rowsOf(240, 150, classes) }];
      yield [`${loss}, hidden [${hidden}], mostly zeros`, { model, data: rowsOf(240, 150, classes, 0.03) }];
    }
  }
  for (const algorithm of ALGORITHMS) yield [`${algorithm}, mlp`, { ...MLP, algorithm }];
  for (const [name, optimizer] of Object.entries(OPTIMIZERS)) {
    for (const algorithm of ['fedavg', 'dpsgd'])
      yield [`${algorithm}, local ${name}`, { ...MLP, algorithm, local: optimizer }];
    yield [`server ${name}`, { ...MLP, server: { ...optimizer, learningRate: 0.1 } }];
    yield [`frozen, local ${name}`, { ...MLP, model: FROZEN, local: optimizer }];
  }
  for (const compress of ['fp16', 'qsgd:7', 'topk:0.2']) {
    const sparse = { data: rowsOf(240, 150, 3, 0.03), model: FROZEN };
    yield [`server, ${compress}`, { ...MLP, sync: { compress } }];
    yield [`server, ${compress}, error feedback`, { ...MLP, sync: { compress, errorFeedback: true } }];
    yield [`mesh, ${compress}`, { ...MLP, algorithm: 'choco', sync: { compress } }];
    yield [`frozen, ${compress}`, { ...MLP, model: FROZEN, sync: { compress } }];
    yield [`frozen, ${compress}, mostly zeros`, { ...sparse, sync: { compress } }];
  }
  const gossip = { compress: 'fp16', rate: 0.5, participants: 3, groups: 'all', dropout: 0.2 };
  yield ['gossip in groups', { ...MLP, algorithm: 'distfedpaq', sync: gossip, baseline: { enabled: true } }];
  yield ['complete mesh', { ...MLP, algorithm: 'dpsgd', sync: { topology: 'complete', dropout: 0.2 } }];
  yield ['sampled cohort', { ...MLP, nodes: 70, sync: { participants: 20, dropout: 0.1 } }];
  yield ['full batches', { ...MLP, nodes: 2, local: { batchSize: 'full', schedule: 'cosine' } }];
  yield ['epochs', { ...MLP, local: { epochs: 1.5, batchSize: 4, schedule: 'exp:0.9' } }];
}

export const CASES = Object.fromEntries(
  Array.from(namedOptions(), ([name, options]) => [
    name,
    { algorithm: 'fedavg', nodes: 11, rounds: 4, seed: 3, ...options },
  ]),
);

/** Of a finished run's weights, and of the numbers that it reports. */
export function hashOf({ model, summary: { trainLoss, testLoss, disagreement, samples, bytesSent } }) {
  return createHash('sha256')
    .update(model.weights)
    .update(Float64Array.of(trainLoss, testLoss, disagreement, samples, bytesSent))
    .digest('hex')
    .slice(0, 16);
}
