// `npm run bench:cluster [-- speed memory bytes]`: ranks beside threads, on MNIST's 784-200-200-10 network.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { train } from 'localsgd';
import { OPEN_MPI_DEFAULTS } from '../dist/cli/mpi/launch.js';
import { loadMpi } from '../dist/cluster/mpi/addon.js';
import { joinWorld } from '../dist/library/join.js';
import { sum } from '../dist/support/numbers.js';
import { grouped } from '../dist/support/wording.js';
import { MNIST_FOLDER, median, printMachine, printTable } from './support.js';

/** Ranks go at the pace of the slower core, so on shared machines single trials vary widely. */
const trialsOf = (workload) => (workload === 'mlp' ? 9 : 5);
const BINDINGS = ['core', 'none'];
const MLP = {
  data: { train: MNIST_FOLDER },
  nodes: 100,
  model: { hidden: [200, 200], activation: 'relu' },
  local: { epochs: 1, batchSize: 10, learningRate: 0.1 },
  backend: 'cpu',
  seed: 1,
  eval: { every: 0, nodes: 0 },
};
/** Many small rounds of the same algorithm, so that V8 has compiled the planning before it is timed. */
const WARM_UP = {
  data: { train: 'digits' },
  model: { hidden: [4] },
  local: { steps: 1, learningRate: 0.01 },
};
const WORKLOADS = {
  mlp: { algorithm: 'fedavg', sync: { participants: 10 }, rounds: 400 },
  'mlp, all nodes': { algorithm: 'fedavg', rounds: 15 },
  'mlp, on a ring': { algorithm: 'dpsgd', rounds: 15 },
};

/** On every rank. With `shorter` rounds, it runs twice, and the difference leaves out all but the rounds. */
async function trial({ options, shorter, warmsUp }) {
  const { world } = await joinWorld();
  if (warmsUp)
    await train({ ...MLP, ...options, ...WARM_UP, rounds: 10 * options.rounds, nprocs: world.size });
  const runFor = async (rounds) => {
    const before = world.bytesSent;
    const { summary } = await train({ ...MLP, ...options, rounds, nprocs: world.size });
    return { summary, bytes: world.bytesSent - before };
  };
  const { summary, bytes } = await runFor(options.rounds);
  const megabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
  const bytesPerRound = shorter && (bytes - (await runFor(shorter)).bytes) / (options.rounds - shorter);
  const all = await world.gather('the benchmark', { megabytes, bytesPerRound });
  if (world.rank > 0) return;
  console.log(
    JSON.stringify({
      rate: summary.samples / summary.trainSeconds,
      loss: summary.trainLoss,
      megabytes: Math.max(...all.map((each) => each.megabytes)),
      bytesPerRound: sum(all.map((each) => each.bytesPerRound)),
    }),
  );
}

function measure(ranks, options, manner, launcherFlags = []) {
  const own = [process.execPath, fileURLToPath(import.meta.url), JSON.stringify({ options, ...manner })];
  const [program, ...words] =
    ranks === 1 ? own : [loadMpi().launcher, ...launcherFlags, '-n', String(ranks), ...own];
  return JSON.parse(
    execFileSync(program, words, { env: { ...OPEN_MPI_DEFAULTS, ...process.env }, encoding: 'utf8' }),
  );
}

function speed() {
  const rows = Object.entries(WORKLOADS).map(([name, options]) => {
    // In turns, so that a busy moment of the machine falls on both.
    const turns = Array.from({ length: trialsOf(name) }, () => [
      measure(1, { ...options, threads: 2 }, { warmsUp: true }),
      ...BINDINGS.map((binding) =>
        measure(2, { ...options, threads: 1 }, { warmsUp: true }, ['--bind-to', binding]),
      ),
    ]);
    if (turns.flat().some(({ loss }) => loss !== turns[0][0].loss))
      throw new Error(`${name}: the losses differ.`);
    const rateOf = (side) => median(turns.map((turn) => turn[side].rate));
    const shareOf = (side) => {
      const shares = turns.map((turn) => Math.round((100 * turn[side].rate) / turn[0].rate));
      return `${Math.round((100 * rateOf(side)) / rateOf(0))}% (${Math.min(...shares)}–${Math.max(...shares)})`;
    };
    return [name, grouped(rateOf(0)), ...BINDINGS.map((_, index) => shareOf(index + 1))];
  });
  printTable([
    ['rows a second', '1 process, 2 threads', ...BINDINGS.map((binding) => `2 ranks, --bind-to ${binding}`)],
    ...rows,
  ]);
}

function memory() {
  const counts = [1, 2, 4];
  const rows = ['mlp', 'mlp, on a ring'].map((name) => [
    name,
    ...counts.map((ranks) =>
      measure(ranks, { ...WORKLOADS[name], threads: 1, rounds: 3 }).megabytes.toFixed(0),
    ),
  ]);
  printTable([['peak MB of the largest rank', ...counts.map((ranks) => `ranks: ${ranks}`)], ...rows]);
}

function bytes() {
  const compressors = ['none', 'fp16', 'topk:0.1', 'qsgd:5', 'topk:0.01'];
  const local = { steps: 1, batchSize: 10, learningRate: 0.01 };
  const rows = Object.entries({
    'ring of 100 nodes': { algorithm: 'choco' },
    'server, 2 nodes': { algorithm: 'fedavg', nodes: 2 },
    'server, 10 of 100 nodes': { algorithm: 'fedavg', sync: { participants: 10 } },
  }).map(([name, { sync, ...options }]) => [
    name,
    ...compressors.map((compress) =>
      grouped(
        measure(2, { ...options, local, sync: { ...sync, compress }, rounds: 11 }, { shorter: 1 })
          .bytesPerRound / 1000,
      ),
    ),
  ]);
  printTable([['kB handed to MPI in a round, by 2 ranks', ...compressors], ...rows]);
}

const PARTS = { speed, memory, bytes };
const words = process.argv.slice(2);
if (words[0]?.startsWith('{')) await trial(JSON.parse(words[0]));
else {
  const { library, problem } = loadMpi();
  const unknown = words.find((word) => !Object.hasOwn(PARTS, word));
  if (problem || unknown) {
    console.error(unknown ? `${unknown} is not one of ${Object.keys(PARTS).join(', ')}.` : `${problem}.`);
    process.exit(1);
  }
  console.log(library);
  printMachine();
  for (const name of words.length > 0 ? words : Object.keys(PARTS)) PARTS[name]();
}
