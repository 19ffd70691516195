// Moves a model from one scaling of its rows to another, with no change to what it computes.

import type { Preprocessing } from '../../data/preprocess/preprocessing.js';
import { type Scaling, uniformScaling } from '../../data/preprocess/scaling.js';
import { refuseData } from '../../data/rows/errors.js';
import { product } from '../../data/rows/image.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import type { Architecture, LayerInfo, TensorInfo } from '../architecture.js';
import type { ModelContents } from '../files/model-file.js';
import { kindOf } from '../layers/kinds.js';
import { windowOf } from '../operations.js';
import { type Parameter, viewOf } from '../parameters.js';
import { shapeOf } from '../shape.js';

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

function readsInput({ type, from }: LayerInfo): boolean {
  return type !== 'tensor' && from.includes(0);
}

/** An imported layer cannot be given a bias, which its module would lack. Nor may its tensors be constants, or shared. */
function canAbsorb(layer: LayerInfo, layers: readonly LayerInfo[]): boolean {
  const namesIn = ({ tensors = {} }: LayerInfo): string[] => Object.values(tensors).map(({ name }) => name);
  const others = new Set(layers.filter((other) => other !== layer).flatMap(namesIn));
  const isOwn = ({ name, isConstant }: TensorInfo): boolean => !isConstant && !others.has(name);
  const { type, bias, tensors } = layer;
  return kindOf(type).weight === 'random' && (!tensors || (bias && Object.values(tensors).every(isOwn)));
}

function differs(all: readonly Scalings[], to: Scalings, key: keyof Scalings, part: keyof Scaling): boolean {
  const usual = part === 'mean' ? 0 : 1;
  return all.some((own) => to[key]?.[part].some((value, c) => value !== (own[key]?.[part][c] ?? usual)));
}

/** Only a layer that multiplies its input by weights can take up a change of scaling, and its padding cannot. */
export function checkRescaling(
  architecture: Architecture,
  all: readonly Scalings[],
  to: Scalings,
  warn: Warn,
): void {
  const shifts = differs(all, to, 'featureScaling', 'mean');
  const rescales = (key: keyof Scalings): boolean =>
    differs(all, to, key, 'mean') || differs(all, to, key, 'scale');
  const [ofRows, ofTargets] = [rescales('featureScaling'), rescales('targetScaling')];
  const { operations, layerEnds } = shapeOf(architecture);
  const { layers } = architecture;
  const cure = 'Train them from one model with --init.';
  for (const [index, layer] of layers.entries()) {
    const [isFirst, isLast] = [ofRows && readsInput(layer), ofTargets && index === layers.length - 1];
    if (!isFirst && !isLast) continue;
    const finding = `The models scale their rows differently, and the ${layer.type} ${show(layer.name)}`;
    if (!canAbsorb(layer, layers) || (isLast && layer.activation !== 'linear'))
      refuseData(`${finding} cannot make up for that. ${cure}`);
    const { kind, settings } = operations[layerEnds[index]];
    if (
      isFirst &&
      shifts &&
      kind === 'conv' &&
      Object.values(windowOf(settings)).some(({ padding }) => padding > 0)
    )
      warn(
        'DATA',
        `${finding} now pads with the mean of all their rows, and not with each model's own. To avoid that: ${cure}`,
      );
  }
}

/** Adds a bias to the layers that read the input or to the last one, where that is needed to absorb a change of means. */
export function withNeededBiases(
  architecture: Architecture,
  all: readonly Scalings[],
  to: Scalings,
): Architecture {
  const shifts = (key: keyof Scalings): boolean => differs(all, to, key, 'mean');
  const { layers } = architecture;
  const needsBias = (index: number): boolean =>
    (readsInput(layers[index]) && shifts('featureScaling')) ||
    (index === layers.length - 1 && shifts('targetScaling'));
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
    const {
      kind,
      settings,
      tensors,
      shape: [outputs],
    } = shape.operations[shape.layerEnds.at(index) as number];
    const [weight, bias] = [tensors.weight as Parameter, tensors.bias];
    const inputs = weight.length / outputs;
    const biases = bias ? viewOf(bias, weights) : new Float64Array(outputs);
    return {
      inputs,
      outputs,
      groups: kind === 'conv' ? settings[8] : 1,
      weight: viewOf(weight, weights),
      bias: biases,
    };
  };
  const both = (key: keyof Scalings, width: number): Scaling[] =>
    [model.preprocessing, to].map((each) => each[key] ?? uniformScaling(width, 1));

  // An old input is (new · newScale + newMean − oldMean) / oldScale.
  const [oldIn, newIn] = both('featureScaling', shape.inputs);
  const [channels] = shape.input;
  // An image is scaled by channel, so each channel's first value stands for all of them.
  const perChannel = model.preprocessing.image?.channelsLast ? 1 : product(shape.input.slice(1));
  for (const [index, layer] of architecture.layers.entries()) {
    if (!readsInput(layer) || kindOf(layer.type).weight !== 'random') continue;
    const { inputs, outputs, groups, weight, bias } = layerAt(index);
    for (let o = 0, at = 0; o < outputs; o++) {
      const group = Math.floor((o * groups) / outputs);
      for (let i = 0; i < inputs; i++, at++) {
        const c = perChannel * Math.floor(((group * inputs + i) * channels) / (groups * inputs));
        bias[o] += (weight[at] * (newIn.mean[c] - oldIn.mean[c])) / oldIn.scale[c];
        weight[at] *= newIn.scale[c] / oldIn.scale[c];
      }
    }
  }
  if (
    !to.targetScaling ||
    kindOf(architecture.layers[architecture.layers.length - 1].type).weight !== 'random'
  )
    return weights;
  // A new output is (old · oldScale + oldMean − newMean) / newScale.
  const [last, [oldOut, newOut]] = [layerAt(-1), both('targetScaling', shape.outputs)];
  for (let o = 0, at = 0; o < last.outputs; o++) {
    const factor = oldOut.scale[o] / newOut.scale[o];
    last.bias[o] = last.bias[o] * factor + (oldOut.mean[o] - newOut.mean[o]) / newOut.scale[o];
    for (let i = 0; i < last.inputs; i++, at++) last.weight[at] *= factor;
  }
  return weights;
}
