// Looks for cliffs: other shapes and optimizers, a narrower instruction set, and a busy core.
import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { contest, ours, scratch, short, times } from '../contest.js';
import { JOBS, writeTable } from '../jobs.js';
import { hasWiderThanAvx2, printTable } from '../support.js';
import { peers } from './index.js';

const ROWS = 6000;
const ADAMW = { optimizer: 'adamw', learningRate: 0.001 };
const MOMENTUM = { momentum: 0.9, learningRate: 0.002 };
/** Features, the widths after them, the batch, and other settings. */
const SHAPES = [
  [3, [1], 1],
  [3, [3], 256],
  [33, [100], 32],
  [5000, [1], 32],
  [5000, [2], 1],
  [5000, [100], 256],
  [513, [10], 8, MOMENTUM],
  [513, [100], 64, ADAMW],
  [33, [33, 3], 1],
  [100, [513, 10], 32],
  [100, [513, 513, 100], 256],
  [784, [200, 200, 10], 1, ADAMW],
  [784, [513, 33, 10], 16, MOMENTUM],
];

/** Values with no zeros. A row leans towards its class, so that there is something to learn. */
function randomTable(columns, classes) {
  const y = Array.from({ length: ROWS }, (_, row) => row % classes);
  const x = new Float32Array(ROWS * columns).map((_, i) => {
    const leans = (i % columns) % classes === y[Math.floor(i / columns)];
    return (Math.random() - 0.5 + (leans ? 0.3 : 0)) * Math.min(1, 10 / Math.sqrt(columns));
  });
  return writeTable(join(scratch, 'shape.npy'), { x, y, columns });
}

export function timeShapes() {
  if (peers('batched').length === 0) return;
  const hasWider = hasWiderThanAvx2();
  const narrower = hasWider
    ? [{ ...ours('forced to AVX2', { instructionSet: 'avx2' }), key: 'ownAvx2' }, ...peers('batchedAvx2')]
    : [];
  const contenders = [{ ...ours('localsgd'), key: 'own' }, ...peers('batched'), ...narrower];
  const rows = SHAPES.map(([features, layers, batchSize, settings]) => {
    const job = {
      ...{ protocol: 'mesh', nodes: 20, steps: 10, learningRate: 0.02, checkRounds: 2, seconds: 1 },
      ...{ layers, batchSize, loss: layers.at(-1) === 1 ? 'logistic' : 'softmax', ...settings },
      ...randomTable(features, Math.max(layers.at(-1), 2)),
    };
    const entries = contest(job, contenders);
    const bestOf = (kind) => Math.max(...entries.filter(({ key }) => key === kind).map(({ rate }) => rate));
    const [own, theirs, ownAvx2, theirsAvx2] = ['own', 'batched', 'ownAvx2', 'batchedAvx2'].map(bestOf);
    const rule = settings === ADAMW ? ', AdamW' : settings ? ', momentum' : '';
    return [
      `${[features, ...layers].join('-')}, batch ${batchSize}${rule}`,
      short(theirs),
      times(own / theirs),
      ...(hasWider ? [times(ownAvx2 / theirsAvx2), times(ownAvx2 / theirs)] : []),
    ];
  });
  const more = hasWider ? ['both forced to AVX2', 'only localsgd forced'] : [];
  printTable([['shape', 'batched PyTorch at its best, rows/s', 'localsgd is', ...more], ...rows]);
}

/** Runs a contender while another process spins on one core. */
function crowded({ name, time }) {
  const timeBesideSpinner = (job) => {
    const spinner = spawn(process.execPath, [
      '-e',
      `const end = Date.now() + 120_000; while (Date.now() < end);`,
    ]);
    try {
      return time(job);
    } finally {
      spinner.kill();
    }
  };
  return { name, time: timeBesideSpinner };
}

export function timeThreads() {
  const cores = availableParallelism();
  const rows = Object.entries(JOBS)
    .filter(([name]) => name !== 'mlp-fashion')
    .map(([name, make]) => {
      const contenders = [ours('one', { threads: 1 }), ours('all'), crowded(ours('crowded'))];
      const [one, all, busy] = contest({ ...make(scratch), seconds: 2 }, contenders).map(({ rate }) => rate);
      return [name, short(one), times(all / one), times(busy / one)];
    });
  printTable([
    ['workload', 'one thread, rows/s', `${cores} threads`, 'the same, with a core held by another process'],
    ...rows,
  ]);
}
