// How far threads speed up a run of few large nodes, which must share each node's steps.
import { availableParallelism } from 'node:os';
import { contest, ours, scratch, short, times } from '../contest.js';
import { JOBS, NETWORK_JOBS } from '../jobs.js';
import { printTable } from '../support.js';

const COHORTS = [1, 3, 10];
const CREW_JOBS = {
  mlp: JOBS.mlp,
  'mlp-fashion': JOBS['mlp-fashion'],
  cnn: (folder) => ({ ...NETWORK_JOBS.cnn(folder, 500), nodes: 10, checkRounds: 1, lossBelow: 2.5 }),
};

export function timeCrews() {
  const rows = Object.entries(CREW_JOBS).map(([name, make]) => {
    const job = { ...make(scratch), seconds: 1.5 };
    const pairs = COHORTS.map((participants) =>
      contest({ ...job, participants }, [ours('one', { threads: 1 }), ours('all')]),
    );
    return [name, short(pairs[0][0].rate), ...pairs.map(([one, all]) => times(all.rate / one.rate))];
  });
  const heads = COHORTS.map((count) => `${availableParallelism()} threads, ${count} a round`);
  printTable([['workload', 'one thread, rows/s', ...heads], ...rows]);
}
