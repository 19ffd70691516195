// Small runs that reach every kernel, and every branch that decides how one is launched.
import { fileURLToPath } from 'node:url';
import { defineAlgorithm } from 'localsgd/algorithms';
import { concat, conv2d, fc, groupNorm, layerNorm } from 'localsgd/layers';
import { indices, randomFloats, randomSource } from '../support/numbers.js';
import { pictureRun, pictures } from '../support/pictures.js';
import { ALGORITHMS } from '../support/sites.js';

function classes(rows, columns, count) {
  const x = randomFloats(randomSource(7), rows * columns);
  const y = indices(rows).map((row) => row % count);
  for (const [row, label] of y.entries()) x[row * columns + label] += 1;
  return { train: { x, y, columns } };
}

const data = classes(203, 21, 3);
const local = { steps: 3, batchSize: 6, learningRate: 0.05 };

const fewPictures = (rest) =>
  pictureRun({
    nodes: 3,
    rounds: 2,
    ...rest,
    data: { train: pictures(40), ...rest.data },
    local: { steps: 2, batchSize: 4, ...rest.local },
  });

/** It waits for a norm in the middle of each round, and takes a noisy step of its own. */
const waiting = defineAlgorithm({
  name: 'waiting',
  async round({ server, sample, read, noise }) {
    const cohort = sample();
    const trained = cohort.train({ from: server.weights });
    const gradient = cohort.mean(cohort.send(cohort.gradient(trained)));
    const size = await read(gradient.norm());
    const mean = cohort.mean(cohort.send(trained));
    server.weights = mean.minus(gradient.times(0.1 / (1 + size))).plus(noise().abs().times(1e-3));
  },
});
const example = (name) => fileURLToPath(new URL(`../../examples/${name}.js`, import.meta.url));

const DIFFERENCES = {
  ...Object.fromEntries(ALGORITHMS.map((algorithm) => [algorithm, { algorithm, model: { hidden: [18] } }])),
  'fp16 gossip, with the baseline': { sync: { compress: 'fp16' }, baseline: { enabled: true } },
  'dropout, momentum and undo copies': {
    algorithm: 'dpsgd',
    local: { ...local, momentum: 0.8 },
    sync: { dropout: 0.3, onNonFinite: 'skip' },
  },
  'epochs on unequal shards, in batches of several blocks': {
    algorithm: 'fedavg',
    data: { ...classes(900, 21, 2), partition: 'sizes:1' },
    local: { epochs: 2, batchSize: 70, learningRate: 0.05 },
  },
  'one mean of many nodes': { algorithm: 'dpsgd', nodes: 70, sync: { topology: 'complete' } },
  'a model too wide for shared memory, compressed': {
    algorithm: 'fedavg',
    nodes: 2,
    data: classes(40, 300, 3),
    model: { hidden: [120] },
    sync: { compress: 'topk:0.9' },
  },
  'an example that picks nodes by their losses': {
    algorithm: example('power-of-choice'),
    sync: { participants: 2 },
  },
  'a trimmed mean of neighbours, under attack': {
    algorithm: 'fedavg',
    sync: { aggregator: 'trimmed:1', premix: 'nnm:1' },
    attack: { kind: 'alie', nodes: 1 },
  },
  'the geometric median of buckets': {
    algorithm: 'fedavg',
    sync: { aggregator: 'geomedian', premix: 'buckets:2' },
  },
  'clipping and noise': {
    algorithm: 'fedavg',
    sync: { participants: 3 },
    privacy: { noise: 0.5, clip: 0.1 },
  },
  'pictures, with weighted classes': fewPictures({ data: { classWeights: '0=3,1=1,2=0.5' } }),
  'pictures, scaffold': fewPictures({ algorithm: 'scaffold' }),
  'pictures, epochs on unequal shards': fewPictures({
    data: { partition: 'sizes:1' },
    local: { steps: undefined, epochs: 1 },
  }),
  'pictures, ditto': fewPictures({ algorithm: 'ditto', data: { nodeTestFraction: 0.2 } }),
  'pictures, local norms and a server with momentum': fewPictures({
    model: { ...pictureRun().model, localLayers: ['norms'] },
    server: { momentum: 0.5 },
  }),
  'pictures, an algorithm that waits': fewPictures({ algorithm: waiting }),
  'pictures, the other layers and adamw': fewPictures({
    nodes: 4,
    algorithm: 'dpsgd',
    local: { optimizer: 'adamw', learningRate: 0.01, epsilon: 1e-2 },
    model: {
      hidden: [
        conv2d({ channels: 20, kernel: 3, padding: 1, groups: 2, act: 'gelu' }),
        groupNorm({ groups: 4 }),
        concat({ from: [-1, -2] }),
        conv2d({ channels: 5, kernel: 3, stride: 2, act: 'tanh' }),
        layerNorm(),
        fc({ size: 7, act: 'leakyRelu' }),
      ],
    },
  }),
  'a model past 48 KB of shared memory': { nodes: 2, data: classes(40, 1400, 10) },
};

export const JOBS = Object.entries(DIFFERENCES).map(([name, options]) => [
  name,
  { nodes: 5, rounds: 4, seed: 3, data, local, eval: { every: 0, nodes: 1 }, ...options },
]);
