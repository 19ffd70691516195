// Whole processes, as a person at a terminal waits for them. Ours write their folder and their report.
import { beside, commandIn, execute, runCommand, scratch, TRIALS, times } from '../contest.js';
import { allImages } from '../images.js';
import { JOBS, LENET } from '../jobs.js';
import { median, printTable } from '../support.js';
import { peers } from './index.js';

/** The trials of each, taken in turn after one that warms the caches. */
function inTurn(count, works) {
  const trials = Array.from({ length: 1 + count }, () => works.map((work) => work())).slice(1);
  return works.map((_, index) => trials.map((trial) => trial[index]));
}

const secondsOf = (trials) => median(trials.map(({ seconds }) => seconds));

function trialsOf(entries, job) {
  const runs = entries.map((entry) => () => entry.time(job));
  return inTurn(TRIALS, runs);
}

function timeStart() {
  const starts = [
    ['-e', '0'],
    [commandIn(beside('..')), '-n', '5'],
  ];
  const [bare, own] = inTurn(
    7 * TRIALS,
    starts.map((words) => () => execute(process.execPath, words)),
  ).map(secondsOf);
  console.log(
    `localsgd -n 5 takes ${Math.round(1000 * (own - bare))} ms more than the ${Math.round(1000 * bare)} of node -e 0.\n`,
  );
}

function timeEvaluation(name) {
  const runs = [[], ['--eval-every', 0]].map(
    (flags) => () => runCommand(JOBS[name](), ['--rounds', 100, ...flags]),
  );
  const [usual, bare] = inTurn(TRIALS, runs).map(secondsOf);
  console.log(
    `${name}, 100 rounds: ${usual.toFixed(2)} s, or ${times(usual / bare)} the ${bare.toFixed(2)} s with --eval-every 0.\n`,
  );
}

function timeToGoal() {
  const job = { ...JOBS.mlp(), stopAt: 0.97, evalEvery: 10 };
  const own = () => {
    const { round, seconds, testAccuracy } = runCommand(job, [
      '--rounds',
      1000,
      '--stop-at',
      job.stopAt,
      '--eval-every',
      job.evalEvery,
    ]);
    if (!(testAccuracy >= job.stopAt)) throw new Error('The goal was not reached.');
    return { rounds: round, seconds };
  };
  const entries = [{ name: 'localsgd', time: own }, ...peers('numba', 'batched', 'jax')];
  const results = trialsOf(entries, job);
  printTable([
    ['to 97% on MNIST', 'seconds', 'rounds', 'ours over it'],
    ...results.map((trials, index) => [
      `  ${entries[index].name}`,
      secondsOf(trials).toFixed(2),
      median(trials.map(({ rounds }) => rounds)),
      times(secondsOf(results[0]) / secondsOf(trials)),
    ]),
  ]);
}

export function timeProcesses() {
  timeStart();
  timeEvaluation('softmax');
  timeEvaluation('mlp');
  timeToGoal();
}

/** FedAvg of LeNet on Fashion-MNIST, from the command to the last test accuracy. */
export function timeExperiment() {
  const job = {
    ...{ ...LENET, ...allImages(scratch), nodes: 100, participants: 10, steps: 12, batchSize: 50 },
    ...{ learningRate: 0.1, rounds: 40, evalEvery: 10 },
  };
  const own = () => runCommand(job, ['--rounds', job.rounds, '--eval-every', job.evalEvery]);
  const entries = [{ name: 'localsgd', time: own }, ...peers('experiment')];
  const results = trialsOf(entries, job);
  printTable([
    ['LeNet on Fashion-MNIST, 40 rounds', 'seconds', 'test accuracy', 'localsgd is'],
    ...results.map((trials, index) => [
      `  ${entries[index].name}`,
      secondsOf(trials).toFixed(1),
      `${(100 * trials[0].testAccuracy).toFixed(1)}%`,
      times(secondsOf(trials) / secondsOf(results[0])),
    ]),
  ]);
}
