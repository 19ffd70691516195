// A few models that lie differently in a slot, for the tests of stages that know no layer.
import { readLayer } from '../../dist/model/layers/kinds.js';
import { shapeOf } from '../../dist/model/shape.js';
import { wireLayers } from '../../dist/model/wiring.js';
import { layer, modelShape } from './plans.js';

const FROZEN = { rate: 0 };

function graphShape() {
  const written = [
    { type: 'conv2d', channels: 5, kernel: 3, act: 'tanh' },
    { type: 'batchNorm' },
    { size: 3, act: 'linear' },
  ].map(readLayer);
  const groups = written.map((_, index) => ({
    weight: { rate: 1 },
    bias: index === 0 ? FROZEN : { rate: 1 },
  }));
  return shapeOf({ input: [2, 5, 4], loss: 'softmax', layers: wireLayers({}, written) }, groups);
}

const stack = (inputs, hidden) =>
  modelShape({
    layers: [layer(inputs, hidden, { activation: 'tanh', biases: FROZEN }), layer(hidden, 2)],
    loss: 'squared',
  });

/** Each is part of a backend's spec. */
export const MODELS = {
  'a stack with frozen tensors': { shape: stack(7, 5) },
  'a stack on sparse rows': { shape: stack(21, 3), nonZeros: 0 },
  'a graph with batch norm': { shape: graphShape() },
};

/** Its slot is several strips long, and worth sharing among threads. */
export const LONG_MODEL = { shape: stack(1001, 123) };
