// From options and data to a model: its layers' names and sizes, how they train and how they start.

import type { PreparedData } from '../data/prepare.js';
import { Draws, keyFor, Purpose } from '../random/generator.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import { counted, grouped, show } from '../support/wording.js';
import type { Architecture, Loss, ModelType } from './architecture.js';
import { type ModelContents, modelFileOf } from './files/model-file.js';
import { readStartingWeights } from './files/weights.js';
import { COUNT_MARK, type ParamAttr } from './layers/defaults.js';
import { type FcArguments, type Layer, readLayer } from './layers/fc.js';
import { type Parameter, type ParameterGroup, viewOf } from './parameters.js';
import { type ModelShape, shapeOf } from './shape.js';
import type { ModelSpec } from './spec.js';

/** The facts about the data that decide a model's size and loss. */
type ModelData = Pick<PreparedData, 'featureCount' | 'preprocessing'>;

export interface BuiltModel {
  readonly architecture: Architecture;
  readonly shape: ModelShape;
  /** The weights are drawn at the first call, so that a job which does not fit in memory is refused before then. */
  readonly startingWeights: () => Float32Array;
}

function chooseType(
  { type: chosen, hidden, origins }: ModelSpec,
  data: ModelData,
): { type: ModelType; loss: Loss } {
  const { classes, targetNames } = data.preprocessing;
  const isDeep = (hidden?.length ?? 0) > 0;
  if (chosen === 'mlp' && !isDeep)
    throw origins.error('model.type', 'is mlp, which needs hidden layers, such as --hidden 64.');
  if (isDeep && chosen !== 'auto' && chosen !== 'mlp') {
    throw origins.error(
      'model.type',
      `is ${chosen}, a single layer, but ${origins.place('model.hidden')} asks for more. Leave one out.`,
    );
  }
  if (chosen === 'logistic' && classes?.length !== 2) {
    const count = grouped(classes?.length ?? 0);
    throw origins.error(
      'model.type',
      `is logistic, which needs two classes, but ${show(targetNames[0])} has ${count}. Use softmax for classes, or linear for values.`,
    );
  }
  const loss = !classes ? 'squared' : classes.length === 2 && chosen !== 'softmax' ? 'logistic' : 'softmax';
  return { type: isDeep ? 'mlp' : loss === 'squared' ? 'linear' : loss, loss };
}

/** Numbers the default names, from 0 for each prefix. */
function settleNames({ origins }: ModelSpec, layers: readonly Layer[]): string[] {
  const counts = new Map<string, number>();
  const names = layers.map(({ name }) => {
    const count = counts.get(name) ?? 0;
    counts.set(name, count + 1);
    return name.replaceAll(COUNT_MARK, String(count));
  });
  // The message names the earliest layer that has a namesake. `firstRepeat` would name another in a, b, b, a.
  const lastPlaces = new Map(names.map((name, index) => [name, index]));
  const repeated = names.find((name, index) => lastPlaces.get(name) !== index);
  if (repeated !== undefined)
    throw origins.error('model.hidden', `gives two layers the name ${show(repeated)}. Each needs its own.`);
  return names;
}

function groupOf(attributes: ParamAttr | false): ParameterGroup {
  const { frozen, learningRate, weightDecay } = attributes || {};
  // The rate is rounded to float32, so that every backend agrees on which rates are 0.
  return { rate: frozen ? 0 : Math.fround(learningRate ?? 1), decay: weightDecay ?? undefined };
}

function drawWeights(shape: ModelShape, layers: readonly Layer[], seed: number): Float32Array {
  const weights = new Float32Array(shape.parameters.count);
  const key = keyFor(seed, Purpose.init);
  const fill = (
    tensor: Parameter,
    { initialMean, initialStd }: ParamAttr,
    limit: number,
    stream: number,
  ): void => {
    const draws = new Draws(key, stream);
    const spread = initialStd ?? limit;
    const draw =
      typeof initialStd === 'number' ? (): number => draws.normal() : (): number => 2 * draws.uniform() - 1;
    const values = viewOf(tensor, weights);
    for (let i = 0; i < values.length; i++)
      values[i] = (initialMean ?? 0) + (spread > 0 ? spread * draw() : 0);
  };
  for (const [index, { inputs, outputs, weight, bias }] of shape.layers.entries()) {
    const { paramAttr, biasAttr } = layers[index];
    // Glorot and Bengio, 2010. A single layer is convex, and has no symmetry to break.
    fill(weight, paramAttr, layers.length > 1 ? Math.sqrt(6 / (inputs + outputs)) : 0, 2 * index);
    if (bias && biasAttr) fill(bias, biasAttr, 0, 2 * index + 1);
  }
  return weights;
}

function layersOf(spec: ModelSpec, hidden: readonly (number | FcArguments)[], outputs: number): Layer[] {
  const { bias: biasAttr, output } = spec;
  return [
    ...hidden.map((layer) => readLayer(typeof layer === 'number' ? { size: layer, biasAttr } : layer)),
    readLayer({
      size: outputs,
      name: output.name,
      act: 'linear',
      paramAttr: output.paramAttr,
      biasAttr: output.biasAttr ?? biasAttr,
    }),
  ];
}

/** The architecture, and for each of its layers the settings that say how it starts and trains. */
interface ResolvedLayers {
  readonly architecture: Architecture;
  readonly layers: readonly Layer[];
}

function layersFromOptions(spec: ModelSpec, data: ModelData): ResolvedLayers {
  const { type, loss } = chooseType(spec, data);
  const { classes, targetNames } = data.preprocessing;
  const outputs = loss === 'logistic' ? 1 : (classes ?? targetNames).length;
  const layers = layersOf(spec, spec.hidden ?? [], outputs);
  const names = settleNames(spec, layers);
  const described = layers.map((layer, index) => ({
    name: names[index],
    inputs: layers[index - 1]?.size ?? data.featureCount,
    outputs: layer.size,
    bias: layer.biasAttr !== false,
    activation: layer.act === 'model' ? spec.activation : layer.act,
  }));
  return { architecture: { type, loss, layers: described }, layers };
}

/** The architecture is the saved model's, and the options add only how its layers train. */
function layersFromSaved(spec: ModelSpec, { architecture }: ModelContents): ResolvedLayers {
  const widths = architecture.layers.map(({ outputs }) => outputs);
  const layers = layersOf(spec, spec.hidden ?? widths.slice(0, -1), widths[widths.length - 1]);
  return { architecture, layers };
}

/** @param saved The model to continue from. The caller has already checked the options against it. */
export async function buildModel(
  spec: ModelSpec,
  data: ModelData,
  seed: number,
  saved?: ModelContents,
): Promise<BuiltModel> {
  const { architecture, layers } = saved ? layersFromSaved(spec, saved) : layersFromOptions(spec, data);
  const shape = shapeOf(
    architecture,
    layers.map(({ paramAttr, biasAttr }) => ({ weight: groupOf(paramAttr), bias: groupOf(biasAttr) })),
  );
  if (shape.parameters.trainableCount === 0) {
    throw new LocalSgdError(
      'INVALID_OPTION',
      'Every parameter of the model is frozen, so there is nothing to train.',
    );
  }
  // A run holds at least three float32 vectors: the starting weights, the run's model and one node's weights.
  requireMemory(
    12 * shape.parameters.count,
    `A model of ${counted(shape.parameters.count, 'parameter')}`,
    'Use narrower layers.',
  );
  const { init } = spec;
  let weights =
    saved?.weights ??
    (init === undefined ? undefined : await readStartingWeights(shape.parameters, await modelFileOf(init)));
  const startingWeights = (): Float32Array => (weights ??= drawWeights(shape, layers, seed));
  return { architecture, shape, startingWeights };
}
