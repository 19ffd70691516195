// Scenes that need a process of their own; see host.test.js.
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapCodeStatistics } from 'node:v8';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { encode, Optimizer, Trainer, train, weightedAverage } from 'localsgd';
import { optionsFor } from './support.js';

const LONG_ROUND = optionsFor({
  threads: 2,
  model: { hidden: [64] },
  local: { steps: 2e9, learningRate: 1e-4 },
});
const inWorker = (name) => new Worker(new URL(import.meta.url), { workerData: name });

async function usage() {
  for (let i = 0; i < 3; i++) {
    globalThis.gc();
    await sleep(20);
  }
  const { rss, heapUsed } = process.memoryUsage();
  return {
    bytes: rss,
    // V8 goes on optimizing for thousands of cycles, and that code is no leak.
    heap: heapUsed - getHeapCodeStatistics().code_and_metadata_size,
    threads: existsSync('/proc/self/task') ? readdirSync('/proc/self/task').length : 0,
  };
}

async function growthOver(warmUp, count, cycle) {
  for (let i = 0; i < warmUp; i++) await cycle();
  const before = await usage();
  for (let i = 0; i < count; i++) await cycle();
  const after = await usage();
  return Object.fromEntries(Object.keys(after).map((key) => [key, after[key] - before[key]]));
}

const scenes = {
  async trainInWorker() {
    const { model } = await train(optionsFor({ rounds: 2000, eval: { every: 0 }, threads: 2 }));
    parentPort.postMessage([...model.weights]);
  },
  workers: () =>
    Promise.all([0, 1, 2, 3].map(async () => (await once(inWorker('trainInWorker'), 'message'))[0])),

  async oneLongRound() {
    const trainer = await Trainer.create(LONG_ROUND);
    parentPort.postMessage('ready');
    await trainer.step();
  },
  async manyTrainers() {
    parentPort.postMessage('ready');
    while (true) await train(optionsFor({ rounds: 300 }));
  },
  async terminate() {
    const stop = async (name, delay) => {
      const worker = inWorker(name);
      await once(worker, 'message');
      await sleep(delay);
      return worker.terminate();
    };
    const exitCodes = [];
    for (const delay of [0, 1, 3, 10, 30, 60])
      exitCodes.push(...(await Promise.all([stop('oneLongRound', delay), stop('manyTrainers', delay)])));
    return { exitCodes, round: (await train(optionsFor())).summary.round };
  },

  async exitInMidRound(code = 5) {
    const trainer = await Trainer.create(LONG_ROUND);
    setTimeout(() => process.exit(code), 50);
    await trainer.step();
  },
  async exit() {
    console.log(String((await once(inWorker('exitInMidRound'), 'exit'))[0]));
    await once(inWorker('oneLongRound'), 'message');
    await scenes.exitInMidRound(7);
  },

  async exitCleanly() {
    const threads = () => readdirSync('/proc/self/task').length;
    // Node starts its own pool at the first read of a file, which this has behind it.
    const before = threads();
    const trainer = await Trainer.create(LONG_ROUND);
    trainer.step();
    await sleep(50);
    const atWork = threads() - before;
    process.on('exit', () => {
      // A thread that has been joined stays listed for a moment.
      for (const end = Date.now() + 2000; threads() > before && Date.now() < end; );
      console.log(JSON.stringify({ atWork, atExit: threads() - before }));
    });
    process.exit();
  },

  async drop() {
    const dropped = [];
    const growth = await growthOver(20, 20, async () => {
      const trainer = await Trainer.create(
        optionsFor({
          nodes: 50,
          threads: 2,
          model: { hidden: [4000] },
          local: { learningRate: 1e-4, steps: 1 },
          eval: { nodes: 0 },
        }),
      );
      await trainer.step();
      dropped.push(new WeakRef(trainer));
    });
    // This one is still held at the end.
    globalThis.kept = await Trainer.create(optionsFor());
    await globalThis.kept.step();
    return { collected: dropped.filter((each) => !each.deref()).length, growth };
  },

  cycles: () =>
    growthOver(300, 1000, async () => {
      const trainer = await Trainer.create(
        optionsFor({
          nodes: 20,
          threads: 2,
          model: { hidden: [700] },
          local: { learningRate: 1e-4, steps: 1 },
          eval: { nodes: 0 },
        }),
      );
      await trainer.step();
      await trainer.close();
    }),

  async untouched() {
    const listeners = () => process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
    const before = listeners();
    const vector = () => new Float32Array(100).fill(1);
    await train(optionsFor());
    new Optimizer(100, { learningRate: 1 }).step(vector(), vector());
    weightedAverage([vector()]);
    encode(vector(), 'qsgd:3');
    const [double, single] = JSON.parse('[1e-320, 1e-40]');
    return {
      double: double * 2,
      single: Float32Array.of(single)[0] * 2,
      listeners: listeners() - before,
    };
  },
};

if (isMainThread) console.log(JSON.stringify(await scenes[process.argv[2]]()));
else await scenes[workerData]();
