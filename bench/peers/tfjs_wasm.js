// TensorFlow.js on WebAssembly with SIMD, all nodes in one batch, and gradients worked out by hand.
// Under Node it has one thread. It takes the job and prints the result as peer.py does.
import * as tf from '@tensorflow/tfjs';
import '@tensorflow/tfjs-backend-wasm';
import { readTable } from '../jobs.js';
import { mnist } from '../support.js';

const job = JSON.parse(process.argv[2]);
const { nodes, batchSize, layers, protocol } = job;
const cohort = job.participants ?? nodes;
const shardRows = Math.floor(job.rows / nodes);
tf.enableProdMode();
await tf.setBackend('wasm');

function readRows() {
  if (!job.table) {
    const { x, y, columns } = mnist('train');
    return [tf.tensor(x, [y.length, columns]), tf.tensor(y, [y.length, 1], 'float32')];
  }
  const values = readTable(job);
  return tf.split(tf.tensor(values).reshape([job.rows, -1]), [values.length / job.rows - 1, 1], 1);
}

const [features, targets] = tf.tidy(() => {
  const [x, y] = readRows();
  return [x, job.loss === 'softmax' ? tf.oneHot(y.flatten().toInt(), layers.at(-1)).toFloat() : y];
});
let local = layers.flatMap((outputs, index) => {
  const inputs = layers[index - 1] ?? features.shape[1];
  const limit = layers.length > 1 ? Math.sqrt(6 / (inputs + outputs)) : 0;
  const weights = tf.randomUniform([1, inputs, outputs], -1, 1, 'float32', 1 + index).mul(limit);
  return [weights.tile([cohort, 1, 1]), tf.zeros([cohort, 1, outputs])];
});

/** Each layer's inputs, and last the outputs. */
function forward(tensors, rows) {
  const values = [rows];
  for (let at = 0; at < tensors.length; at += 2) {
    const sums = values
      .at(-1)
      .matMul(tensors[at])
      .add(tensors[at + 1]);
    values.push(at + 2 < tensors.length ? sums.relu() : sums);
  }
  return values;
}

function step(drawn) {
  const pick = (_, i) => drawn[Math.floor(i / batchSize)] * shardRows + Math.floor(Math.random() * shardRows);
  const rows = tf.tensor(new Int32Array(cohort * batchSize).map(pick), [cohort, batchSize]);
  const values = forward(local, features.gather(rows));
  const answers = { squared: tf.clone, logistic: tf.sigmoid, softmax: tf.softmax }[job.loss](values.pop());
  const factor = (job.learningRate * (job.loss === 'squared' ? 2 : 1)) / batchSize;
  let errors = answers.sub(targets.gather(rows)).mul(factor);
  const next = [];
  for (let layer = layers.length - 1; layer >= 0; layer--) {
    const [weights, bias] = local.slice(2 * layer);
    next.unshift(weights.sub(values[layer].matMul(errors, true)), bias.sub(errors.sum(1, true)));
    if (layer > 0) errors = errors.matMul(weights, false, true).mul(values[layer].step());
  }
  return next;
}

function average() {
  if (protocol === 'server') return local.map((own) => own.mean(0, true).tile([cohort, 1, 1]));
  const shifted = (own, by) => own.gather(Int32Array.from({ length: nodes }, (_, node) => by(node) % nodes));
  if (protocol === 'mesh')
    return local.map((own) =>
      tf.addN([own, shifted(own, (node) => node + 1), shifted(own, (node) => node + nodes - 1)]).div(3),
    );
  const first = Math.floor(Math.random() * nodes);
  const partner = (node) => (node === first ? first + 1 : node === (first + 1) % nodes ? first : node);
  return local.map((own) => own.add(shifted(own, partner)).div(2));
}

function replaceBy(make) {
  const next = tf.tidy(make);
  tf.dispose(local);
  local = next;
}

function runRounds(count) {
  for (let round = 0; round < count; round++) {
    const drawn = Array.from({ length: nodes }, (_, node) => node);
    if (cohort < nodes) tf.util.shuffle(drawn);
    for (let i = 0; i < job.steps; i++) replaceBy(() => step(drawn));
    replaceBy(average);
  }
}

runRounds(job.checkRounds);
const loss = tf.tidy(() => {
  const outputs = forward(
    local.map((own) => own.mean(0)),
    features,
  ).pop();
  const lossOf = {
    squared: 'meanSquaredError',
    logistic: 'sigmoidCrossEntropy',
    softmax: 'softmaxCrossEntropy',
  };
  return tf.losses[lossOf[job.loss]](targets, outputs).arraySync() * (job.lossScale ?? 1);
});
const start = performance.now();
let rounds = 0;
for (; performance.now() - start < 1000 * job.seconds; rounds++) runRounds(1);
const rate = (1000 * rounds * cohort * job.steps * batchSize) / (performance.now() - start);
console.log(JSON.stringify({ rate, loss, memory: 1024 * process.resourceUsage().maxRSS }));
