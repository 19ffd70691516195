// `npm run bench:algorithms`: a user's FedAvg beside the built-in one.
// `npm run bench:algorithms -- FOLDER`: each algorithm of another built checkout, beside this one's.
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Trainer } from 'localsgd';
import { defineAlgorithm } from 'localsgd/algorithms';
import { BUILT_IN } from '../dist/algorithms/built-in/index.js';
import { scratch, TRIALS } from './contest.js';
import { JOBS, optionsOf } from './jobs.js';
import { median, printMachine, printTable } from './support.js';

const BURST_MS = 100;
const BURSTS = 10 * TRIALS;

function average({ server, sample }) {
  const cohort = sample();
  server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights })));
}

/** All three compute the same. */
const COPIES = {
  "a user's copy": average,
  'traced each round': (round) => round.number >= 0 && average(round),
  'with a pause': async (round) => {
    await round.read(round.server.weights.norm());
    average(round);
  },
};

async function millisecondsOf(trainer, rounds) {
  const start = performance.now();
  await trainer.step(rounds, { evaluate: false });
  return performance.now() - start;
}

/** Times two trainers in short bursts, in turn, so that the machine's drift falls on both alike. */
async function compare(ours, theirs) {
  const sides = [ours, theirs].map((trainer) => ({ trainer, rounds: 1, times: [] }));
  for (const side of sides)
    while ((await millisecondsOf(side.trainer, side.rounds)) < BURST_MS) side.rounds *= 2;
  for (let burst = 0; burst < BURSTS; burst++)
    for (const { trainer, rounds, times } of burst % 2 ? sides : sides.toReversed())
      times.push((await millisecondsOf(trainer, rounds)) / rounds);
  await Promise.all([ours.close(), theirs.close()]);
  const [own, other] = sides.map(({ times }) => times);
  return { ratio: median(own.map((time, burst) => time / other[burst])), round: median(other) };
}

/** A workload's data, model and local steps, under another algorithm. */
function optionsFor(workload, algorithm) {
  const { sync, ...options } = optionsOf(JOBS[workload](scratch));
  const drawn = workload === 'mlp' && { sync };
  // No algorithm diverges at this rate.
  return {
    ...options,
    ...drawn,
    local: { ...options.local, learningRate: 1e-4 },
    algorithm,
    backend: 'cpu',
    seed: 1,
  };
}

async function copiesTable() {
  const rows = [];
  for (const workload of ['tiny', 'logistic', 'softmax', 'mlp']) {
    const results = [];
    for (const round of Object.values(COPIES)) {
      const algorithms = [defineAlgorithm({ name: 'mine', round }), 'fedavg'];
      const trainers = await Promise.all(
        algorithms.map((each) => Trainer.create(optionsFor(workload, each))),
      );
      results.push(await compare(...trainers));
    }
    rows.push([workload, results[0].round.toPrecision(2), ...results.map(({ ratio }) => ratio.toFixed(2))]);
  }
  return [['time ÷ fedavg', 'its round, ms', ...Object.keys(COPIES)], ...rows];
}

async function checkoutsTable(folder) {
  const entry = createRequire(join(resolve(folder), 'package.json')).resolve('localsgd');
  const other = await import(pathToFileURL(entry));
  const workloads = ['tiny', 'logistic'];
  const rows = [];
  for (const algorithm of Object.keys(BUILT_IN)) {
    const row = [algorithm];
    for (const workload of workloads) {
      const options = optionsFor(workload, algorithm);
      const theirs = await other.Trainer.create(options).catch((problem) => {
        if (problem.code !== 'INVALID_OPTION' || !problem.message.startsWith('algorithm')) throw problem;
      });
      if (theirs) row.push((await compare(await Trainer.create(options), theirs)).ratio.toFixed(2));
    }
    if (row.length > 1) rows.push(row);
  }
  return [['time ÷ theirs', ...workloads], ...rows];
}

printMachine();
printTable(await (process.argv[2] ? checkoutsTable(process.argv[2]) : copiesTable()));
