// Runs that must come out the same on any number of ranks, and what is compared of them.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { train } from 'localsgd';
import { fc } from 'localsgd/layers';
import { arbitraryAlgorithm, HABITS, KINDS } from '../algorithms/arbitrary.js';
import everything from '../fixtures/algorithms/everything.js';
import { pictureRun } from '../support/pictures.js';
import { ALGORITHMS } from '../support/sites.js';

/** Three classes, which the first feature nearly gives away. */
function rows(count, columns) {
  const x = Float32Array.from({ length: count * columns }, (_, i) => Math.sin(i * i));
  const y = Array.from({ length: count }, (_, row) =>
    Math.round(x[row * columns] + x[row * columns + 1] / 4),
  );
  return { x, y, columns };
}

/** Enough rows for several pieces of scoring, and enough nodes for three levels of the server's tree. */
const CLASSES = {
  data: { train: rows(1200, 5), testFraction: 0.3 },
  nodes: 70,
  rounds: 6,
  seed: 7,
  eval: { every: 3 },
};
const MLP = { ...CLASSES, model: { hidden: [6] }, local: { steps: 3, batchSize: 4, learningRate: 0.05 } };
const HELD_OUT = { validationFraction: 0.35, nodeTestFraction: 0.25 };
const DIABETES = { data: { train: 'diabetes' }, nodes: 7, rounds: 30, seed: 3, eval: { every: 10 } };

const mlp = (algorithm, { local, ...rest } = {}) => ({
  ...MLP,
  algorithm,
  ...rest,
  local: { ...MLP.local, ...local },
});
const byEpochs = { steps: undefined, epochs: 1 };
const frozen = () => ({ hidden: [fc({ size: 5, paramAttr: { frozen: true } }), fc({ size: 4 })] });

/** A directed ring, with one long contact, and a node that listens to nobody. */
function matrixIn(folder) {
  const cells = Array.from({ length: 7 }, (_, i) =>
    Array.from({ length: 7 }, (_, j) => Number(j === i || (i !== 3 && (j === (i + 1) % 7 || i + j === 6)))),
  );
  return fileIn(folder, 'matrix.csv', cells.map((row) => row.join()).join('\n'));
}

function sparseIn(folder) {
  const lines = Array.from(
    { length: 900 },
    (_, i) => `${i % 2} ${1 + (i % 2) + 2 * (i % 7)}:1 ${20 + (i % 31)}:0.5`,
  );
  return fileIn(folder, 'rows.libsvm', lines.join('\n'));
}

function fileIn(folder, name, text) {
  const path = join(folder, `${process.pid}-${name}`);
  writeFileSync(path, `${text}\n`);
  return path;
}

/** Only node 4 holds rows that overflow. */
function poisoned() {
  const x = Array.from({ length: 24 }, (_, row) => [row % 6 === 4 ? 1e12 : row / 24]);
  return { data: { train: { x, y: x.map(() => 0.5) }, partition: 'modulo' }, nodes: 6, rounds: 5, seed: 1 };
}

/** Each takes a folder for files of its own. */
export const CASES = {
  ...Object.fromEntries(ALGORITHMS.map((algorithm) => [algorithm, () => mlp(algorithm)])),
  ...Object.fromEntries(
    ['fedavg', 'fedpaq', 'scaffold', 'diloco', 'fednova', 'feddyn', 'fedper', 'ditto'].map((algorithm) => [
      `${algorithm}, with a few nodes drawn`,
      () => mlp(algorithm, { rounds: 12, sync: { participants: 9, dropout: 0.2 } }),
    ]),
  ),
  ...Object.fromEntries(
    KINDS.flatMap((kind) =>
      Array.from({ length: Number(process.env.LOCALSGD_ALGORITHM_CASES ?? 3) }, (_, seed) => [
        `an arbitrary ${kind} algorithm, number ${seed}`,
        () => ({
          ...DIABETES,
          ...{ nodes: 11, rounds: 3, model: { hidden: [3] }, eval: { every: 1 } },
          algorithm: arbitraryAlgorithm(seed, kind, {
            ...HABITS[seed % 3],
            compress: seed % 2 > 0 && 'fp16',
          }),
        }),
      ]),
    ),
  ),
  'every kind of state, and a pause': () => mlp(everything, { sync: { participants: 9, dropout: 0.2 } }),
  'push-sum with dropout': () => mlp('sgp', { sync: { dropout: 0.3 } }),
  'local norms on a mesh': () =>
    pictureRun({ algorithm: 'kgt', nodes: 7, model: { ...pictureRun().model, localLayers: ['norms'] } }),
  'an imported model': () =>
    pictureRun({
      nodes: 7,
      model: { type: fileURLToPath(new URL('../fixtures/model-4/net.onnx', import.meta.url)) },
    }),
  'buffers beside a rule of its own': () => pictureRun({ algorithm: 'fedyogi', nodes: 7 }),
  'batch norm, dropout and crops': () => pictureRun({ nodes: 7, baseline: { enabled: true } }),
  'buffers beside compressed updates': () =>
    pictureRun({ algorithm: 'fedadam', nodes: 7, sync: { compress: 'topk:0.2' } }),
  'buffers on a compressed mesh': () => pictureRun({ algorithm: 'choco', nodes: 7 }),
  'buffers in compressed gossip': () =>
    pictureRun({ algorithm: 'distfedpaq', nodes: 7, sync: { compress: 'fp16', groups: 'all' } }),
  'krum on compressed updates, in rounds that may be short': () =>
    mlp('fedavg', {
      sync: { aggregator: 'multikrum:3', participants: 8, dropout: 0.25, compress: 'qsgd:7' },
      attack: { kind: 'ipm:2', nodes: 20 },
    }),
  'centred clipping of buckets': () =>
    mlp('fedadam', {
      sync: { aggregator: 'cclip:0.05', premix: 'buckets:3' },
      attack: { kind: 'alie', nodes: 9 },
    }),
  'a median beside buffers and flipped labels': () =>
    pictureRun({
      nodes: 7,
      sync: { aggregator: 'median', premix: 'nnm:2' },
      attack: { kind: 'labelflip', nodes: 2 },
    }),
  'a median without the node that diverges': () => ({
    ...poisoned(),
    algorithm: 'fedavg',
    local: { learningRate: 0.1 },
    sync: { aggregator: 'median' },
  }),
  'a private run, with rounds that nobody joins': () =>
    mlp('fedavg', { rounds: 9, sync: { participants: 2 }, privacy: { noise: 0.8, clip: 0.1 } }),
  'a cohort of one': () => mlp('fedadam', { sync: { participants: 1 } }),
  'uneven shards by epochs': () =>
    mlp('fedavg', {
      data: { ...MLP.data, partition: 'sizes:1' },
      local: { ...byEpochs, momentum: 0.5 },
      sync: { participants: 20 },
    }),
  'error feedback past frozen weights': () =>
    mlp('fedavg', { model: frozen(), sync: { compress: 'topk:0.2', errorFeedback: true } }),
  'a cohort in several windows': () => ({
    ...mlp('fedavg', { model: { hidden: [2000] }, local: { steps: 1 } }),
    data: { train: rows(40, 128) },
    nodes: 40,
    rounds: 1,
  }),
  'gossip in all groups, with the baseline': () =>
    mlp('distfedpaq', {
      baseline: { repeat: 2 },
      local: { momentum: 0.9 },
      sync: { groups: 'all', participants: 3, dropout: 0.1 },
      eval: { every: 3, nodes: 'all' },
    }),
  'gossip in one wide group': () => mlp('distfedpaq', { sync: { participants: 40 } }),
  'gossip in halves, at half rate': () =>
    mlp('distfedpaq', {
      local: { momentum: 0.9, keepState: false },
      sync: { groups: 9, compress: 'fp16', rate: 0.5 },
    }),
  'a complete mesh with dropout': () => mlp('dpsgd', { sync: { topology: 'complete', dropout: 0.3 } }),
  'a compressed complete mesh': () => mlp('choco', { sync: { topology: 'complete', compress: 'qsgd:3' } }),
  'a star': () => mlp('dpsgd', { sync: { topology: 'star' } }),
  'qsgd on an exponential graph': () =>
    mlp('choco', { model: frozen(), sync: { topology: 'exponential', compress: 'qsgd:5' } }),
  'more neighbours than fit at once': () => ({
    ...mlp('dpsgd', { model: { hidden: [700] }, local: { steps: 1 }, sync: { topology: 'exponential' } }),
    data: { train: rows(24, 128) },
    nodes: 24,
    rounds: 1,
    eval: { nodes: 0 },
  }),
  'a directed matrix': (folder) => ({ ...DIABETES, algorithm: 'choco', sync: { matrix: matrixIn(folder) } }),
  'sparse rows': (folder) => ({
    ...CLASSES,
    algorithm: 'dpsgd',
    data: { train: sparseIn(folder), testFraction: 0.4 },
  }),
  // A rank has fewer rows than the run, and must store them in the same way nonetheless.
  'many rows that are mostly zeros': () => {
    const x = Float32Array.from({ length: 1300 * 800 }, (_, i) => (i % 7 === 0 ? (i % 13) / 13 : 0));
    const y = Array.from({ length: 1300 }, (_, row) => row % 2);
    return { ...DIABETES, algorithm: 'dpsgd', rounds: 2, data: { train: { x, y, columns: 800 } } };
  },
  'fewer nodes than ranks': () => ({ ...DIABETES, nodes: 1, baseline: { enabled: true } }),
  'many rounds in a plan': () => ({
    ...DIABETES,
    rounds: 100,
    eval: { every: 0 },
    network: { bandwidth: 1e6 },
  }),
  'a goal that is reached': () => mlp('fedavg', { rounds: 200, eval: { every: 2, stopAt: 0.7 } }),
  'rounds that are undone': () => ({
    ...poisoned(),
    local: { learningRate: 0.1 },
    sync: { onNonFinite: 'skip', groups: 'all' },
  }),
  'a node that diverges': () => ({
    ...poisoned(),
    algorithm: 'dpsgd',
    local: { learningRate: 0.1 },
    eval: { every: 0 },
  }),
  'divergence after many rounds': () => ({
    ...DIABETES,
    rounds: 200,
    local: { learningRate: 0.15 },
    eval: { every: 0 },
  }),
  'validation and held-out rows, with class weights and the baseline': () =>
    mlp('dpsgd', {
      data: { ...MLP.data, ...HELD_OUT, classWeights: 'balanced' },
      baseline: { enabled: true },
    }),
  "each hospital's own rows and layers": () => ({
    ...mlp('fedper', { nodes: 4 }),
    data: { train: 'heart', ...HELD_OUT, testFraction: 0 },
  }),
  'held-out sparse rows, with a few nodes drawn': (folder) =>
    mlp('fedavg', { data: { train: sparseIn(folder), ...HELD_OUT }, sync: { participants: 9 } }),
  'a server that diverges': () => ({ ...DIABETES, algorithm: 'fedavg', server: { learningRate: 1e39 } }),
  ...Object.fromEntries(
    ['distfedpaq', 'fedpaq', 'choco'].map((algorithm) => [
      `js: ${algorithm}`,
      () => mlp(algorithm, { backend: 'js' }),
    ]),
  ),
};

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** The state's tensors; the header and the checksum cover the time that training took. */
export function checkpointDigests(folder) {
  const bytes = readFileSync(join(folder, 'checkpoint.safetensors'));
  const start = 8 + Number(bytes.readBigUInt64LE(0));
  const { __metadata__, checksum, metrics, ...tensors } = JSON.parse(bytes.toString('utf8', 8, start));
  return Object.fromEntries(
    Object.entries(tensors).map(([name, { data_offsets: span }]) => [
      name,
      digest(bytes.subarray(start + span[0], start + span[1])),
    ]),
  );
}

/** As JSON can hold it. */
export async function outcomeOf(options, callbacks) {
  try {
    const { summary, history, model, contacts } = await train(options, callbacks);
    // Warnings name a process's own paths, and idle ranks.
    const { trainSeconds, output, warnings, ...rest } = summary;
    const isSaved = options.output && existsSync(options.output);
    return {
      weights: digest(model.weights),
      summary: rest,
      history,
      contacts,
      ...(isSaved && { checkpoint: checkpointDigests(options.output) }),
    };
  } catch (problem) {
    if (!problem.code) throw problem;
    return { code: problem.code, message: problem.message };
  }
}

/** Between them they have every kind of state. */
export const RESUMED = [
  'fedavg, with a few nodes drawn',
  'scaffold',
  'diloco',
  'fedbuff',
  'sgp',
  'every kind of state, and a pause',
  'qsgd on an exponential graph',
  'gossip in all groups, with the baseline',
  'krum on compressed updates, in rounds that may be short',
  'centred clipping of buckets',
  'a private run, with rounds that nobody joins',
];
