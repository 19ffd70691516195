// `npm run bench:peers [-- PART …]`: the command beside other ways to do the same work.
import { times, wanted } from '../contest.js';
import { printMachine } from '../support.js';
import { oursFor, timeWorkload, WORKLOADS } from '../workloads.js';
import { timeCrews } from './crews.js';
import { peers } from './index.js';
import { NETWORK_PARTS } from './networks.js';
import { timeOnnx } from './onnx.js';
import { timeExperiment, timeProcesses } from './processes.js';
import { timeRobust } from './robust.js';
import { timeShapes, timeThreads } from './shapes.js';

const PARTS = {
  ...NETWORK_PARTS,
  onnx: timeOnnx,
  shapes: timeShapes,
  threads: timeThreads,
  crews: timeCrews,
  processes: timeProcesses,
  experiment: timeExperiment,
  robust: timeRobust,
};

function beside(workload) {
  const rivals =
    workload === 'average'
      ? peers('average')
      : peers('numba', 'jax', 'batched', ...(/dense|fashion/.test(workload) ? [] : ['eager', 'tfjs']));
  const [own, ...others] = timeWorkload(workload, [oursFor(workload, 'localsgd'), ...rivals]);
  const [fastest] = others.sort((a, b) => b.rate - a.rate);
  if (fastest)
    console.log(
      `${workload}: ${times(own.rate / fastest.rate)} the fastest peer that ran (${fastest.name}).\n`,
    );
}

const names = wanted([...WORKLOADS, ...Object.keys(PARTS)]);
printMachine();
for (const name of names) await (PARTS[name] ?? beside)(name);
