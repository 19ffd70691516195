// `npm run bench:embed`: what a host program feels while the native engine trains.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Trainer } from 'localsgd';
import { scratch } from './contest.js';
import { JOBS, optionsOf } from './jobs.js';
import { printMachine, printTable } from './support.js';

const SECONDS = 3;
const STOPS = 10;

function crowd(nodes) {
  const x = Float32Array.from({ length: 20 * nodes }, (_, i) => Math.sin(i));
  const y = Float32Array.from({ length: nodes }, (_, row) => x[20 * row]);
  return { nodes, data: { train: { x, y, columns: 20 } }, sync: { groups: 'all' } };
}

const CASES = [
  ...Object.entries(JOBS).map(([name, make]) => [name, () => optionsOf(make(scratch))]),
  ['10,000 nodes', () => crowd(10_000)],
  ['100,000 nodes', () => crowd(100_000)],
  ['100,000 on a mesh', () => ({ ...crowd(100_000), algorithm: 'dpsgd', sync: { dropout: 0.1 } })],
  ['100,000 with a server', () => ({ ...crowd(100_000), algorithm: 'fedavg', sync: { dropout: 0.1 } })],
];

async function millisecondsOf(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function delayWhileTraining(trainer) {
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await trainer.step(1e9, { signal: AbortSignal.timeout(1000 * SECONDS) }).catch(() => {});
  delay.disable();
  return [delay.percentile(99) / 1e6, delay.max / 1e6];
}

/** The longest time from an abort to the trainer's rest, over aborts at scattered moments. */
async function slowestAbort(trainer) {
  const times = [];
  for (let stop = 0; stop < STOPS; stop++) {
    const controller = new AbortController();
    const stepping = trainer.step(1e9, { signal: controller.signal }).catch(() => {});
    await sleep(100 + 13 * stop);
    times.push(
      await millisecondsOf(() => {
        controller.abort();
        return stepping;
      }),
    );
  }
  return Math.max(...times);
}

/** In a round that would last for days, of the longest steps that the job can have. */
async function slowestClose(options) {
  const times = [];
  for (const batchSize of [1, 'full', 1, 'full']) {
    const local = { steps: 2e9, batchSize, learningRate: 1e-4 };
    const trainer = await Trainer.create({ ...options, local });
    const stepping = trainer.step().catch(() => {});
    await sleep(200);
    times.push(await millisecondsOf(() => trainer.close()));
    await stepping;
  }
  return Math.max(...times);
}

printMachine();
const rows = [];
for (const [name, make] of CASES) {
  const options = { ...make(), backend: 'cpu', seed: 1 };
  const trainer = await Trainer.create(options);
  const delays = await delayWhileTraining(trainer);
  const round = (1000 * SECONDS) / trainer.round;
  const abort = await slowestAbort(trainer);
  await trainer.close();
  rows.push([
    name,
    ...[...delays, round, abort, await slowestClose(options)].map((time) => Number(time.toPrecision(2))),
  ]);
}
printTable([['milliseconds', 'delay, 99%', 'delay, most', 'a round', 'abort, most', 'close, most'], ...rows]);
