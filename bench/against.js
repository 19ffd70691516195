// `npm run bench:against -- FOLDER [NAME …]`: this checkout's time as a multiple of that of another, built one.
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beside, commandIn, execute, TRIALS, wanted } from './contest.js';
import { median, printMachine, printTable } from './support.js';
import { jobOf, oursFor, USUAL_WORKLOADS, WORKLOADS } from './workloads.js';

const [other] = process.argv.splice(2, 1);
if (!other) {
  console.error('Name the folder of a built checkout: npm run bench:against -- FOLDER');
  process.exit(2);
}
const ROOTS = [beside('..'), resolve(other)];
/** A start is short and varies much, so it takes this many pairs for each of a workload's. */
const STARTS_PER_TRIAL = 20;

const SMALL_RUN = { data: { train: 'diabetes' }, nodes: 5, seed: 1 };
const command =
  (...flags) =>
  (root) => [commandIn(root), ...flags];
const STARTS = {
  command: command('-n', '5', '--seed', '1'),
  'no-output': command('-n', '5', '--seed', '1', '--no-output'),
  library(root) {
    const entry = pathToFileURL(createRequire(join(root, 'package.json')).resolve('localsgd'));
    const program = `await (await import(${JSON.stringify(entry)})).train(${JSON.stringify(SMALL_RUN)})`;
    return ['--input-type=module', '--eval', program];
  },
};

/** Each function gives a time. They alternate at going first, so that a drift of the machine favours neither. */
function ratiosOf([ours, theirs], pairs) {
  return Array.from({ length: pairs }, (_, pair) => {
    const earlier = pair % 2 ? theirs() : undefined;
    return ours() / (earlier ?? theirs());
  });
}

function startRatios(name) {
  const timers = ROOTS.map(STARTS[name]).map((words) => () => execute(process.execPath, words).seconds);
  return ratiosOf(timers, STARTS_PER_TRIAL * TRIALS);
}

function workloadRatios(name, backend) {
  const job = jobOf(name);
  const contenders = ROOTS.map((root) => oursFor(name, root, { root, backend }));
  return ratiosOf(
    contenders.map(
      ({ time }) =>
        () =>
          1 / time(job).rate,
    ),
    TRIALS,
  );
}

function rowOf(label, ratios) {
  const sorted = ratios.toSorted((a, b) => a - b);
  const quarter = Math.floor(ratios.length / 4);
  const middle = `${sorted[quarter].toFixed(3)}–${sorted.at(-1 - quarter).toFixed(3)}`;
  return [label, median(ratios).toFixed(3), middle, String(ratios.length)];
}

const starts = Object.keys(STARTS);
const names = wanted([...starts, ...WORKLOADS], [...starts, ...USUAL_WORKLOADS]);
printMachine();
const rows = names.flatMap((name) =>
  name in STARTS
    ? [rowOf(`start, ${name}`, startRatios(name))]
    : ['cpu', 'js'].map((backend) => rowOf(`${name}, ${backend}`, workloadRatios(name, backend))),
);
printTable([['', 'time ÷ theirs, median', 'middle half', 'pairs'], ...rows]);
