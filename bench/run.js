// `npm run bench [-- WORKLOAD …]`: the native engine, by instruction set and thread count, beside the js backend.
import { availableParallelism } from 'node:os';
import { loadAddon } from '../dist/backend/addon.js';
import { wanted } from './contest.js';
import { printMachine } from './support.js';
import { oursFor, timeWorkload, USUAL_WORKLOADS, WORKLOADS } from './workloads.js';

const { addon, problem } = loadAddon();
if (!addon) throw new Error(problem);
const cores = availableParallelism();
const fewer = Array.from({ length: Math.ceil(Math.log2(cores)) }, (_, power) => 2 ** power).reverse();

const names = wanted(WORKLOADS, USUAL_WORKLOADS);
printMachine();
for (const workload of names) {
  const native = addon.instructionSets.flatMap((instructionSet) => [
    oursFor(workload, instructionSet, { instructionSet }),
    // weightedAverage chooses its threads itself.
    ...(workload === 'average' ? [] : fewer).map((threads) =>
      oursFor(workload, `${instructionSet}, ${threads} of ${cores} threads`, { instructionSet, threads }),
    ),
  ]);
  timeWorkload(workload, [...native, oursFor(workload, 'pure JS', { backend: 'js' })]);
}
