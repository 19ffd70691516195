// Whole processes, as a person at a terminal waits for them. Ours write their folder and their report.
import { beside, commandIn, execute, runCommand, TRIALS, times } from '../contest.js';
import { JOBS } from '../jobs.js';
import { median, printTable } from '../support.js';
import { peers } from './index.js';

/** The trials of each, taken in turn after one that warms the caches. */
function inTurn(count, works) {
  const trials = Array.from({ length: 1 + count }, () => works.map((work) => work())).slice(1);
  return works.map((_, index) => trials.map((trial) => trial[index]));
}

const secondsOf = (trials) => median(trials.map(({ seconds }) => seconds));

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
  const results = inTurn(
    TRIALS,
    entries.map(
      ({ time }) =>
        () =>
          time(job),
    ),
  );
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
