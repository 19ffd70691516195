// The weights that a model starts with, unless it is given others.

import { product } from '../data/rows/image.js';
import { Draws, keyFor, Purpose } from '../random/generator.js';
import type { ParamAttr } from './layers/defaults.js';
import { kindOf } from './layers/kinds.js';
import type { ReadLayer } from './layers/read.js';
import { type Parameter, viewOf } from './parameters.js';
import type { ModelShape } from './shape.js';

/** Glorot and Bengio, 2010. Each channel of a convolution counts once for each place in its kernel. */
function glorotLimit({ shape: [outputs, inputs, ...kernel] }: Parameter): number {
  return Math.sqrt(6 / ((inputs + outputs) * product(kernel)));
}

export function drawWeights(shape: ModelShape, layers: readonly ReadLayer[], seed: number): Float32Array {
  const weights = new Float32Array(shape.parameters.count);
  const key = keyFor(seed, Purpose.init);
  const fill = (
    tensor: Parameter,
    { initialMean, initialStd }: ParamAttr,
    { mean = 0, limit = 0 }: { mean?: number; limit?: number },
    stream: number,
  ): void => {
    const draws = new Draws(key, stream);
    const spread = initialStd ?? limit;
    const draw =
      typeof initialStd === 'number' ? (): number => draws.normal() : (): number => 2 * draws.uniform() - 1;
    const values = viewOf(tensor, weights);
    for (let i = 0; i < values.length; i++)
      values[i] = (initialMean ?? mean) + (spread > 0 ? spread * draw() : 0);
  };
  for (const [index, { type, paramAttr = {}, biasAttr }] of layers.entries()) {
    const { weight, bias, running_var: variance } = shape.operations[shape.layerEnds[index]].tensors;
    if (!weight) continue;
    // A single layer is convex, and has no symmetry to break.
    const start =
      kindOf(type).weight === 'ones' ? { mean: 1 } : { limit: layers.length > 1 ? glorotLimit(weight) : 0 };
    fill(weight, paramAttr, start, 2 * index);
    if (bias && biasAttr) fill(bias, biasAttr, {}, 2 * index + 1);
    if (variance) viewOf(variance, weights).fill(1);
  }
  return weights;
}
