// `node bench/gpu/run.js [--rehearse]`: the cuda backend beside PyTorch, JAX and the cpu backend.
// A rehearsal runs tiny jobs, lets the peers use the CPU, and prints no speeds.
import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { loadCuda } from '../../dist/backend/cuda.js';
import { inFreshProcess, MNIST_FOLDER, median, printMachine, printTable } from '../support.js';
import { WORKLOADS } from './workloads.js';

const PYTHON = process.env.PYTHON ?? 'python3';
const PEERS = [
  ['PyTorch', '../peers/torch_batched.py', 'import torch', 'torch.cuda.is_available()'],
  ['JAX', '../peers/jax_scan.py', 'import jax', 'jax.default_backend() == "gpu"'],
];
const AVERAGING_TARGET = 0.8;
/** Contenders draw other rows, so their losses differ; by more than this, they do other work. */
const LOSS_RATIO = 1.25;

const isRehearsal = process.argv.includes('--rehearse');
const trials = isRehearsal ? 1 : 3;
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const verdict = (ratio, target) =>
  `${ratio.toFixed(2)}×; the target of ${target}× is ${ratio >= target ? 'met' : 'missed'}`;

function findPeers() {
  // A rehearsal on the emulator preloads a sanitizer, which Python's libraries cannot bear.
  const env = isRehearsal ? { ...process.env, LD_PRELOAD: '' } : process.env;
  return PEERS.flatMap(([name, script, load, hasGpu]) => {
    if (spawnSync(PYTHON, ['-c', isRehearsal ? load : `${load}; assert ${hasGpu}`], { env }).status !== 0) {
      console.log(
        `${name} is left out: ${PYTHON} has no build of it that sees a GPU. PYTHON names another.\n`,
      );
      return [];
    }
    const time = (request) =>
      JSON.parse(
        execFileSync(PYTHON, ['-B', beside(script), JSON.stringify({ ...request, device: 'gpu' })], {
          env,
          encoding: 'utf8',
        }),
      );
    return [{ name, time, isPeer: true }];
  });
}

function compare(name, workload, contenders) {
  const size = isRehearsal
    ? { rows: 240, nodes: 4, participants: workload.participants && 2, steps: 3, seconds: 0, checkRounds: 2 }
    : { rows: 60_000, seconds: 2, checkRounds: 5 };
  const entries = contenders.map((contender) => ({ ...contender, runs: [] }));
  // In turn, so that a slow spell of the machine falls on all alike.
  for (let trial = 0; trial < trials; trial++)
    for (const { time, runs } of entries) runs.push(time({ ...workload, ...size, folder: MNIST_FOLDER }));
  const rateOf = ({ runs }) => median(runs.map(({ rate }) => rate));
  const [own] = entries;
  const speeds = (entry) => [
    (rateOf(entry) / 1e6).toPrecision(3),
    `${(rateOf(own) / rateOf(entry)).toFixed(2)}×`,
  ];
  printTable([
    [name, `loss at round ${size.checkRounds}`, ...(isRehearsal ? [] : ['M rows/s', 'cuda is'])],
    ...entries.map((entry) => [
      `  ${entry.name}`,
      entry.runs[0].loss.toPrecision(4),
      ...(isRehearsal ? [] : speeds(entry)),
    ]),
  ]);
  for (const entry of entries) {
    if (!(Math.abs(Math.log(entry.runs[0].loss / own.runs[0].loss)) < Math.log(LOSS_RATIO)))
      throw new Error(`${entry.name} and cuda reach different losses on ${name}.`);
  }
  const peerRates = entries.filter(({ isPeer }) => isPeer).map(rateOf);
  if (!isRehearsal && peerRates.length > 0)
    console.log(
      `Against the faster peer: ${verdict(rateOf(own) / Math.max(...peerRates), workload.target)}.\n`,
    );
}

function compareAveraging() {
  const size = isRehearsal ? { length: 4000, repeats: 2 } : { length: 4_000_000, repeats: 2000 };
  const runs = Array.from({ length: trials }, () => inFreshProcess(beside('trial.js'), size));
  const [rate, copyRate] = ['rate', 'copyRate'].map((key) => median(runs.map((run) => run[key] / 1e9)));
  const figures = `${rate.toFixed(0)} GB/s, against a copy's ${copyRate.toFixed(0)}: ${verdict(rate / copyRate, AVERAGING_TARGET)}`;
  console.log(`average: ${isRehearsal ? 'right' : figures}.`);
}

const { gpu, problem } = loadCuda();
if (!gpu) {
  console.error(`${problem}.`);
  process.exit(1);
}
console.log(gpu.name);
printMachine();
const backends = ['cuda', 'cpu'].map((backend) => ({
  name: backend,
  time: (request) => inFreshProcess(beside('trial.js'), { ...request, backend }),
}));
const contenders = [...backends, ...findPeers()];
for (const [name, workload] of Object.entries(WORKLOADS)) compare(name, workload, contenders);
compareAveraging();
