// One timing of weightedAverage, in bytes read and written a second.

import { weightedAverage } from 'localsgd';
import { combine } from '../dist/backend/js/vectors.js';

const job = JSON.parse(process.argv[2]);
const vectors = Array.from({ length: job.vectors }, (_, s) => new Float32Array(job.length).fill(s + 0.5));
const weights = vectors.map((_, s) => (2 * (s + 1)) / (job.vectors * (job.vectors + 1)));
const out = new Float32Array(job.length);
const average =
  job.backend === 'js'
    ? () => combine(vectors, weights, [out])
    : () => weightedAverage(vectors, weights, out);
average();
const start = performance.now();
let calls = 0;
for (; performance.now() - start < 1000 * job.seconds; calls++) average();
const rate = (1000 * calls * (job.vectors + 1) * out.byteLength) / (performance.now() - start);
console.log(JSON.stringify({ rate, loss: out.at(-1), memory: 1024 * process.resourceUsage().maxRSS }));
