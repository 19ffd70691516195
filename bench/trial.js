// One timing of one workload, in a process of its own. Prints { rate, loss }.
import { combine } from '../dist/backend/js/vectors.js';
import { train, weightedAverage } from '../dist/index.js';
import { WORKLOADS } from './workloads.js';

/** Rows a second. Shorter runs come first, to warm up and to find a length that lasts `seconds`. */
async function timeTraining({ workload, backend, threads, seconds }) {
  const options = { ...WORKLOADS[workload](), backend, threads, seed: 1, eval: { every: 0, nodes: 0 } };
  for (let rounds = 1; ; ) {
    const { summary } = await train({ ...options, rounds });
    if (summary.trainSeconds >= seconds)
      return { rate: summary.samples / summary.trainSeconds, loss: summary.trainLoss };
    rounds = Math.ceil(rounds * Math.min((1.2 * seconds) / summary.trainSeconds, 300));
  }
}

/** Bytes read and written a second, over 16 vectors of 4M floats. */
function timeAveraging({ backend, seconds }) {
  const vectors = Array.from({ length: 16 }, (_, s) => new Float32Array(4_000_000).fill(s + 0.5));
  const weights = vectors.map((_, s) => (s + 1) / 136);
  const out = new Float32Array(4_000_000);
  const average =
    backend === 'js' ? () => combine(vectors, weights, [out]) : () => weightedAverage(vectors, weights, out);
  average();
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < 1000 * seconds; calls++) average();
  return { rate: (calls * 17 * out.byteLength) / ((performance.now() - start) / 1000) };
}

const request = JSON.parse(process.argv[2]);
console.log(
  JSON.stringify(request.workload === 'average' ? timeAveraging(request) : await timeTraining(request)),
);
