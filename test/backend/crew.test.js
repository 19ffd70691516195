// Threads that have no node of their own share the steps of another. No result may depend on how many do.
import test from 'ava';
import { addon, trainOn } from '../support/engines.js';
import { indices, randomFloats, randomSource } from '../support/numbers.js';

const conv = (channels, rest) => ({ type: 'conv2d', channels, kernel: 3, padding: 1, act: 'relu', ...rest });
const MOMENTUM = { momentum: 0.9, weightDecay: 0.01 };

function rowsOf(columns, classes, filled = 1, shape) {
  const next = randomSource(columns);
  const x = randomFloats(next, 140 * columns, 0.5).map((value) => (Math.abs(next()) < filled ? value : 0));
  return { train: { x, y: indices(140).map((row) => row % classes), columns }, testFraction: 0, shape };
}

const image = rowsOf(3 * 16 * 16, 4, 1, [3, 16, 16]);
const relu = (hidden) => ({ hidden, activation: 'relu' });

const CASES = {
  'a stack': { data: rowsOf(150, 10), model: relu([201, 193]) },
  'a deep stack, with momentum': { data: rowsOf(150, 3), model: relu([130, 260, 97]), local: MOMENTUM },
  'a stack with many classes, on batches of two blocks': {
    data: rowsOf(150, 140),
    model: { hidden: [170], activation: 'tanh' },
    local: { batchSize: 70 },
  },
  'a batch of one row': { data: rowsOf(700, 3), model: relu([530, 300]), local: { batchSize: 1 } },
  'sparse rows': { data: rowsOf(400, 10, 0.2), model: relu([200, 200]) },
  'sparse rows, with AdamW': {
    data: rowsOf(400, 10, 0.2),
    model: relu([300]),
    local: { optimizer: 'adamw' },
  },
  'sparse rows under a narrow layer': { data: rowsOf(400, 10, 0.2), model: relu([100, 300, 200]) },
  cnn: { data: image, model: { type: 'cnn' } },
  'cnn, with momentum': { data: image, model: { type: 'cnn' }, local: MOMENTUM },
  resnet20: { data: { ...image, augment: 'crop:2,flip' }, model: { type: 'resnet20' } },
  'resnet20 with batch norm': { data: image, model: { type: 'resnet20', norm: 'batch' } },
  'small images with many channels': {
    data: image,
    model: { hidden: [conv(64, { stride: 4 }), conv(96, { stride: 2 }), conv(96, { groups: 96 }), conv(50)] },
  },
  'the other operations': {
    data: image,
    model: {
      hidden: [
        conv(16, { act: 'gelu' }),
        conv(16, { groups: 16 }),
        { type: 'dropout' },
        { type: 'concat', from: [-1, -3] },
        conv(18, { groups: 2, stride: 2 }),
        { type: 'layerNorm' },
        { type: 'avgPool2d', kernel: 2 },
        { size: 100, act: 'relu' },
      ],
    },
  },
};

for (const engine of addon.instructionSets) {
  test.serial(
    `${engine}: a node's weights have the same bits however many threads share its steps`,
    async (t) => {
      for (const [name, { local, ...options }] of Object.entries(CASES)) {
        const run = (threads) =>
          trainOn(engine, {
            ...{ algorithm: 'fedavg', nodes: 1, rounds: 2, seed: 1, threads, eval: { every: 0 }, ...options },
            local: { steps: 3, batchSize: 11, learningRate: 0.01, ...local },
          });
        const { weights } = (await run(1)).model;
        for (const threads of [2, 5]) {
          const shared = (await run(threads)).model.weights;
          t.is(
            shared.findIndex((weight, at) => !Object.is(weight, weights[at])),
            -1,
            `${name}, ${threads}`,
          );
        }
      }
    },
  );
}
