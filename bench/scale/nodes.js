// Time against the node count, and peak memory against the round count.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { train } from 'localsgd';
import { writeTable } from '../jobs.js';
import { inFreshProcess, MNIST_FOLDER, printTable } from '../support.js';

const FEATURES = 20;

/** From a noisy linear rule. */
function linearRows(count) {
  const x = new Float32Array(count * FEATURES);
  for (let i = 0; i < x.length; i++) x[i] = Math.random() * 2 - 1;
  const y = Float32Array.from(
    { length: count },
    (_, row) => x[row * FEATURES] - 2 * x[row * FEATURES + 7] + Math.random() / 10,
  );
  return { x, y, columns: FEATURES };
}

/** At their largest, both have one row for each node. */
const JOBS = {
  gossip: (nodes, table) => ({
    nodes,
    data: { train: table },
    local: { learningRate: 0.01 },
    sync: { groups: 'all', topology: 'ring' },
  }),
  fedavg: (nodes) => ({
    algorithm: 'fedavg',
    nodes,
    data: { train: MNIST_FOLDER },
    model: { hidden: [200, 200], activation: 'relu' },
    local: { epochs: 1, batchSize: 10, learningRate: 0.1 },
    sync: { participants: nodes / 60 },
  }),
};

/**
 * [job, nodes, rounds]; each job's last two differ only in their rounds. The largest tables come last, since a
 * child's peak memory starts at its parent's.
 */
const RUNS = [
  ['fedavg', 6000, 20],
  ['fedavg', 30_000, 10],
  ['fedavg', 60_000, 10],
  ['fedavg', 60_000, 40],
  ['gossip', 10_000, 400],
  ['gossip', 100_000, 40],
  ['gossip', 1_000_000, 8],
  ['gossip', 10_000_000, 3],
  ['gossip', 10_000_000, 8],
];

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [job, nodes, rounds, table] = JSON.parse(process.argv[2]);
  const { summary } = await train({
    ...JOBS[job](nodes, table),
    rounds,
    seed: 1,
    backend: 'cpu',
    eval: { every: 0 },
  });
  console.log(JSON.stringify({ ...summary, megabytes: (process.resourceUsage().maxRSS * 1024) / 1e6 }));
}

export function manyNodes(folder) {
  const rows = RUNS.map(([job, nodes, rounds]) => {
    const table = job === 'gossip' && writeTable(join(folder, 'rows.npy'), linearRows(nodes)).table;
    const { trainSeconds, megabytes, trainLoss } = inFreshProcess(fileURLToPath(import.meta.url), [
      job,
      nodes,
      rounds,
      table,
    ]);
    const trained = job === 'gossip' ? nodes : nodes / 60;
    return [
      job,
      nodes,
      trained,
      rounds,
      ((1e6 * trainSeconds) / rounds / trained).toPrecision(3),
      megabytes.toFixed(0),
      trainLoss.toPrecision(3),
    ];
  });
  printTable([
    ['job', 'nodes', 'a round', 'rounds', 'µs a node and round', 'peak MB', 'final loss'],
    ...rows,
  ]);
}
