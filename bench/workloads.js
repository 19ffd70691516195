// What `bench` and `bench:peers` share: the workloads, each timed and printed beside the machine's limits.
import { join } from 'node:path';
import { beside, contest, ours, printContest, scratch, script } from './contest.js';
import { DENSE_JOBS, JOBS } from './jobs.js';
import { measureLimits, shareOfLimit } from './limits.js';

const SECONDS = 2;
const ALL = { ...JOBS, average: () => ({ vectors: 16, length: 4_000_000 }), ...DENSE_JOBS };

export const WORKLOADS = Object.keys(ALL);
/** Those that are timed when none is named. */
export const USUAL_WORKLOADS = WORKLOADS.filter((name) => !(name in DENSE_JOBS));

/** Our own contender for a workload. */
export function oursFor(workload, name, settings = {}) {
  if (workload !== 'average') return ours(name, settings);
  const env = { LOCALSGD_ISA: settings.instructionSet ?? '' };
  return script(name, process.execPath, [join(settings.root ?? beside('..'), 'bench/average.js')], {
    backend: settings.backend,
    env,
  });
}

export function jobOf(workload) {
  return { ...ALL[workload](scratch), seconds: SECONDS };
}

let limits;

/** Returns the entries, of which the first must be ours. */
export function timeWorkload(workload, contenders) {
  limits ??= measureLimits() ?? false;
  const job = jobOf(workload);
  const entries = contest(job, contenders);
  if (job.vectors) printContest(workload, entries, 'bytes/s', 'mean');
  else printContest(workload, entries, 'rows/s', `loss at round ${job.checkRounds}`);
  if (limits) console.log(`${entries[0].name} reaches ${shareOfLimit(job, entries[0].rate, limits)}.\n`);
  return entries;
}
