// DiLoCo around a training loop of your own: each rank takes AdamW steps on its own rows, and every 25
// steps the ranks send each other 4-bit updates, on which a Nesterov optimizer takes one step.
//
//   node examples/diloco.js                  alone, with no MPI
//   mpiexec -n 4 node examples/diloco.js     as four ranks
import { Optimizer } from 'localsgd';
import { joinCluster } from 'localsgd/cluster';

const [FEATURES, ROWS, BATCH, STEPS] = [32, 4096, 16, 1000];

const cluster = await joinCluster();

// A logistic regression, on rows that only this rank sees.
const score = (weights, x) => x.reduce((total, value, i) => total + value * weights[i], 0);
const truth = Float32Array.from({ length: FEATURES }, (_, i) => Math.cos(i));
const rows = [];
for (let row = cluster.rank; row < ROWS; row += cluster.size) {
  const x = Float32Array.from({ length: FEATURES }, (_, i) => Math.sin((row * FEATURES + i) ** 2));
  rows.push({ x, y: Number(score(truth, x) > 0) });
}

const weights = new Float32Array(FEATURES);
const gradient = new Float32Array(FEATURES);
const adamw = new Optimizer(FEATURES, { optimizer: 'adamw', learningRate: 0.02 });
const sync = await cluster.synchronizer(weights, {
  every: 25,
  weight: rows.length,
  compress: 'qsgd:7',
  server: { learningRate: 0.7, momentum: 0.9, nesterov: true },
});

for (let step = 0; step < STEPS; step++) {
  gradient.fill(0);
  for (let place = step * BATCH; place < (step + 1) * BATCH; place++) {
    const { x, y } = rows[place % rows.length];
    const error = 1 / (1 + Math.exp(-score(weights, x))) - y;
    for (let i = 0; i < FEATURES; i++) gradient[i] += (error * x[i]) / BATCH;
  }
  adamw.step(weights, gradient);
  await sync.step();
}

const right = rows.filter(({ x, y }) => Number(score(weights, x) > 0) === y).length;
const [accuracy] = await cluster.average(Float32Array.of(right / rows.length), rows.length);
if (cluster.rank === 0)
  console.log(
    `ranks: ${cluster.size}, averagings: ${sync.rounds}, accuracy: ${(100 * accuracy).toFixed(1)}%`,
  );
