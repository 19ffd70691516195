// The jobs that benchmarks time, described once for our command, our API and the peers.
// `layers` are the widths after the inputs. Gossip and mesh are on a ring.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { firstImages, randomImages } from './images.js';
import { MNIST_FOLDER, mnist } from './support.js';

/** A float32 .npy file whose last column is the target. */
export function writeTable(path, { x, y, columns }) {
  const table = new Float32Array(y.length * (columns + 1));
  for (const [row, target] of y.entries()) {
    table.set(x.subarray(row * columns, (row + 1) * columns), row * (columns + 1));
    table[row * (columns + 1) + columns] = target;
  }
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${y.length}, ${columns + 1}), }`;
  const head = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, 'latin1');
  writeFileSync(path, Buffer.concat([head, new Uint8Array(table.buffer)]));
  return { table: path, rows: y.length };
}

/** The values of a job's table, with each row's target after its features. */
export function readTable({ table }) {
  const file = readFileSync(table);
  return new Float32Array(new Uint8Array(file.subarray(10 + file.readUInt16LE(8))).buffer);
}

/** Peers get it standardized, as we make it for ourselves. */
function diabetes(folder) {
  const lines = readFileSync(new URL('../data/diabetes.csv', import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const rows = lines.slice(1).map((line) => line.split(',').map(Number));
  const meanOf = (value) => rows.reduce((sum, row) => sum + value(row), 0) / rows.length;
  const means = rows[0].map((_, c) => meanOf((row) => row[c]));
  const variances = means.map((mean, c) => meanOf((row) => (row[c] - mean) ** 2));
  const scaled = rows.map((row) => row.map((value, c) => (value - means[c]) / Math.sqrt(variances[c])));
  const y = scaled.map((row) => row.pop());
  const table = writeTable(join(folder, 'diabetes.npy'), {
    x: Float32Array.from(scaled.flat()),
    y,
    columns: 10,
  });
  return { ...table, builtIn: 'diabetes', lossScale: variances.at(-1) };
}

/** MNIST less each pixel's mean, as many pipelines leave it: no value is zero, so none can be skipped. */
function centred({ x, y, columns }) {
  const means = new Float64Array(columns);
  for (let i = 0; i < x.length; i++) means[i % columns] += x[i] / y.length;
  return { x: x.map((value, i) => value - means[i % columns] - 1e-3), y, columns };
}

const oddAgainstEven = () => mnist('train', { rows: 10_000, keep: (digit) => digit % 2 });
const ALL_MNIST = { folder: MNIST_FOLDER, rows: 60_000 };

const TINY = {
  protocol: 'gossip',
  loss: 'squared',
  layers: [1],
  nodes: 5,
  steps: 10,
  batchSize: 12,
  learningRate: 0.01,
  checkRounds: 200,
};
export const LOGISTIC = {
  protocol: 'server',
  loss: 'logistic',
  layers: [1],
  nodes: 50,
  steps: 5,
  batchSize: 10,
  learningRate: 0.05,
  checkRounds: 20,
};
export const SOFTMAX = {
  protocol: 'mesh',
  loss: 'softmax',
  layers: [10],
  nodes: 100,
  steps: 20,
  batchSize: 32,
  learningRate: 0.1,
  checkRounds: 2,
};
export const MLP = {
  protocol: 'server',
  loss: 'softmax',
  layers: [200, 200, 10],
  nodes: 100,
  participants: 10,
  steps: 60,
  batchSize: 10,
  learningRate: 0.1,
  checkRounds: 2,
};

/** Each writes what files it needs into a folder. */
export const JOBS = {
  tiny: (folder) => ({ ...TINY, ...diabetes(folder) }),
  logistic: (folder) => ({ ...LOGISTIC, ...writeTable(join(folder, 'logistic.npy'), oddAgainstEven()) }),
  softmax: () => ({ ...SOFTMAX, ...ALL_MNIST }),
  mlp: () => ({ ...MLP, ...ALL_MNIST }),
  'mlp-fashion': (folder) => ({ ...MLP, ...firstImages(folder, 60_000) }),
};

/** The same on rows with no zeros. */
export const DENSE_JOBS = {
  'logistic-dense': (folder) => ({
    ...LOGISTIC,
    ...writeTable(join(folder, 'dense.npy'), centred(oddAgainstEven())),
  }),
  'softmax-dense': (folder) => ({
    ...SOFTMAX,
    ...writeTable(join(folder, 'dense.npy'), centred(mnist('train'))),
  }),
  'mlp-dense': (folder) => ({ ...MLP, ...writeTable(join(folder, 'dense.npy'), centred(mnist('train'))) }),
};

/** Early losses vary too much with the draws to be compared, so each must only fall well below ln 10. */
const NETWORK = { protocol: 'server', loss: 'softmax', layers: [10], nodes: 4, lossBelow: 2 };
export const LENET = {
  ...NETWORK,
  network: 'lenet',
  steps: 20,
  batchSize: 64,
  learningRate: 0.05,
  checkRounds: 4,
};
export const CNN = {
  ...NETWORK,
  network: 'cnn',
  steps: 20,
  batchSize: 10,
  learningRate: 0.03,
  checkRounds: 2,
};
export const RESNET20 = {
  ...NETWORK,
  network: 'resnet20',
  norm: 'group',
  steps: 5,
  batchSize: 20,
  learningRate: 0.02,
  checkRounds: 2,
};

/** The built-in networks. The larger ones get fewer rows, since our command also scores them all, untimed. */
export const NETWORK_JOBS = {
  lenet: (folder, rows = 60_000) => ({ ...LENET, ...firstImages(folder, rows) }),
  cnn: (folder, rows = 2000) => ({ ...CNN, ...firstImages(folder, rows) }),
  resnet20: (folder, rows = 400) => ({ ...RESNET20, ...randomImages(folder, rows) }),
};

function modelOf({ onnx, network, norm, layers, loss }) {
  if (onnx) return { type: onnx };
  if (network) return { type: network, norm };
  if (layers.length > 1) return { hidden: layers.slice(0, -1), activation: 'relu' };
  return { type: loss === 'squared' ? 'linear' : loss };
}

export function optionsOf(job) {
  const { protocol, loss, nodes, participants, steps, batchSize, learningRate, optimizer, momentum } = job;
  return {
    algorithm: { gossip: 'distfedpaq', server: 'fedavg', mesh: 'dpsgd' }[protocol],
    nodes,
    seed: 1,
    data: {
      train: job.builtIn ?? job.table ?? job.folder,
      testFraction: 0,
      ...(job.network && { standardize: false }),
      task: loss === 'squared' ? 'regression' : 'classification',
    },
    model: modelOf(job),
    local: { steps, batchSize, learningRate, optimizer, momentum },
    sync: protocol === 'server' ? { participants } : { topology: 'ring' },
    baseline: { enabled: false },
  };
}
