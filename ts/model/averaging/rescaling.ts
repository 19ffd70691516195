// Moves a model from one scaling of its rows to another, with no change to what it computes.

import type { Preprocessing } from '../../data/preprocess/preprocessing.js';
import { type Scaling, uniformScaling } from '../../data/preprocess/scaling.js';
import { sum } from '../../support/numbers.js';
import type { Architecture } from '../architecture.js';
import type { ModelContents } from '../files/model-file.js';
import { viewOf } from '../parameters.js';
import { type LayerShape, shapeOf } from '../shape.js';

type Scalings = Pick<Preprocessing, 'featureScaling' | 'targetScaling'>;

/** The mean and standard deviation of all the models' rows pooled, with each model's rows weighted by its share. */
export function pooledScaling(
  scalings: readonly (Scaling | undefined)[],
  shares: readonly number[],
): Scaling | undefined {
  const width = scalings.find(Boolean)?.mean.length;
  if (width === undefined) return undefined;
  const all = scalings.map((scaling) => scaling ?? uniformScaling(width, 1));
  const [first] = all;
  // The mean is summed as offsets from the first model's, so that it stays exact in a column where all agree.
  const mean = first.mean.map(
    (own, c) => own + sum(all.map((each, at) => shares[at] * (each.mean[c] - own))),
  );
  const scale = first.scale.map((own, c) =>
    all.every((each) => each.scale[c] === own && each.mean[c] === mean[c])
      ? own
      : Math.sqrt(
          sum(all.map((each, at) => shares[at] * (each.scale[c] ** 2 + (each.mean[c] - mean[c]) ** 2))),
        ),
  );
  return { mean, scale };
}

/** Adds a bias to the first or the last layer, where one is needed to absorb a change of means. */
export function withNeededBiases(
  architecture: Architecture,
  all: readonly Scalings[],
  to: Scalings,
): Architecture {
  const shifts = (key: keyof Scalings): boolean =>
    all.some((own) => to[key]?.mean.some((mean, c) => mean !== (own[key]?.mean[c] ?? 0)));
  const { layers } = architecture;
  const needsBias = (index: number): boolean =>
    (index === 0 && shifts('featureScaling')) || (index === layers.length - 1 && shifts('targetScaling'));
  return {
    ...architecture,
    layers: layers.map((layer, index) => ({ ...layer, bias: layer.bias || needsBias(index) })),
  };
}

/** The weights, laid out for `architecture`, that give the same predictions under the scalings `to`. */
export function rescaled(model: ModelContents, architecture: Architecture, to: Scalings): Float64Array {
  const shape = shapeOf(architecture);
  const weights = new Float64Array(shape.parameters.count);
  const offsets = new Map(shape.parameters.tensors.map(({ name, offset }) => [name, offset]));
  for (const tensor of shapeOf(model.architecture).parameters.tensors)
    weights.set(viewOf(tensor, model.weights), offsets.get(tensor.name));
  const layerAt = (index: number) => {
    const { inputs, outputs, weight, bias } = shape.layers.at(index) as LayerShape;
    const biases = bias ? viewOf(bias, weights) : new Float64Array(outputs);
    return { inputs, outputs, weight: viewOf(weight, weights), bias: biases };
  };
  const both = (key: keyof Scalings, width: number): Scaling[] =>
    [model.preprocessing, to].map((each) => each[key] ?? uniformScaling(width, 1));

  // An old input is (new · newScale + newMean − oldMean) / oldScale.
  const [first, [oldIn, newIn]] = [layerAt(0), both('featureScaling', shape.inputs)];
  for (let o = 0, at = 0; o < first.outputs; o++) {
    for (let i = 0; i < first.inputs; i++, at++) {
      first.bias[o] += (first.weight[at] * (newIn.mean[i] - oldIn.mean[i])) / oldIn.scale[i];
      first.weight[at] *= newIn.scale[i] / oldIn.scale[i];
    }
  }
  // A new output is (old · oldScale + oldMean − newMean) / newScale.
  const [last, [oldOut, newOut]] = [layerAt(-1), both('targetScaling', shape.outputs)];
  for (let o = 0, at = 0; o < last.outputs; o++) {
    const factor = oldOut.scale[o] / newOut.scale[o];
    last.bias[o] = last.bias[o] * factor + (oldOut.mean[o] - newOut.mean[o]) / newOut.scale[o];
    for (let i = 0; i < last.inputs; i++, at++) last.weight[at] *= factor;
  }
  return weights;
}
