// From options and data to a model: its layers, how they train and how they start.

import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped, show } from '../support/wording.js';
import { type Architecture, isDenseChain, isOnnxPath, type Loss, type ModelType } from './architecture.js';
import { type ModelContents, modelFileOf } from './files/model-file.js';
import { readStartingWeights } from './files/weights.js';
import type { ParamAttr } from './layers/defaults.js';
import { kindOf, readLayer } from './layers/kinds.js';
import type { ReadLayer } from './layers/read.js';
import type { ImportedNetwork } from './onnx/read/network.js';
import { asImage } from './operations.js';
import type { ParameterGroup } from './parameters.js';
import { tensorsNamed } from './parts.js';
import { presetOf } from './presets.js';
import { type Feed, type ModelShape, ShapeProblem, shapeOf } from './shape.js';
import type { ModelData, ModelSpec } from './spec.js';
import { drawWeights } from './starting-weights.js';
import { wireLayers } from './wiring.js';

export interface BuiltModel {
  readonly architecture: Architecture;
  readonly shape: ModelShape;
  /** The weights are drawn at the first call, so that a job which does not fit in memory is refused before then. */
  readonly startingWeights: () => Float32Array;
}

type LayerOptions = Pick<ModelSpec, 'type' | 'hidden' | 'norm' | 'bias'>;

function hiddenLayersOf({ type, hidden, norm, bias: biasAttr }: LayerOptions): ReadLayer[] {
  const preset = presetOf(type);
  return (hidden ?? preset?.hidden(norm ?? preset.norm, biasAttr) ?? []).map((layer) =>
    readLayer(typeof layer === 'number' ? { size: layer, biasAttr } : layer),
  );
}

/** Whether the model needs rows with a shape. */
export function takesImages(options: LayerOptions): boolean {
  return hiddenLayersOf(options).some(({ type }) => kindOf(type).takesImages);
}

function outputLayerOf({ type, output, bias }: ModelSpec, size: number): ReadLayer {
  return readLayer({
    size,
    name: output.name ?? presetOf(type)?.outputName,
    act: 'linear',
    paramAttr: output.paramAttr,
    biasAttr: output.biasAttr ?? bias,
  });
}

function checkHidden({ type, hidden, origins }: ModelSpec): void {
  const isDeep = (hidden?.length ?? 0) > 0;
  const takesHidden = type === 'mlp' || type === 'network';
  if (takesHidden && !isDeep)
    throw origins.error('model.type', `is ${type}, which needs hidden layers, such as --hidden 64.`);
  if (isDeep && !takesHidden && type !== 'auto') {
    throw origins.error(
      'model.type',
      `is ${type}, a single layer, but ${origins.place('model.hidden')} asks for more. Leave one out.`,
    );
  }
}

function chooseType(spec: ModelSpec, data: ModelData, isDeep: boolean): { type: ModelType; loss: Loss } {
  const { classes, targetNames } = data.preprocessing;
  const { type: chosen, origins } = spec;
  if (chosen === 'logistic' && classes?.length !== 2) {
    const count = grouped(classes?.length ?? 0);
    throw origins.error(
      'model.type',
      `is logistic, which needs two classes, but ${show(targetNames[0])} has ${count}. Use softmax for classes, or linear for values.`,
    );
  }
  const deepType = chosen !== 'auto' && !isOnnxPath(chosen) ? chosen : takesImages(spec) ? 'network' : 'mlp';
  // The field's networks have an output for each of two classes too.
  const hasOneLogit = classes?.length === 2 && (isDeep ? deepType === 'mlp' : chosen !== 'softmax');
  const loss = !classes ? 'squared' : hasOneLogit ? 'logistic' : 'softmax';
  return { type: isDeep ? deepType : loss === 'squared' ? 'linear' : loss, loss };
}

/** The architecture, and for each of its layers the settings that say how it starts and trains. */
interface ResolvedLayers {
  readonly architecture: Architecture;
  readonly layers: readonly ReadLayer[];
  /** The weights that come with an imported model. */
  readonly weightsFor?: (shape: ModelShape) => Float32Array;
}

function layersFromOptions(spec: ModelSpec, data: ModelData): ResolvedLayers {
  checkHidden(spec);
  const hidden = hiddenLayersOf(spec);
  const { type, loss } = chooseType(spec, data, hidden.length > 0);
  const { classes, targetNames } = data.preprocessing;
  const layers = [...hidden, outputLayerOf(spec, loss === 'logistic' ? 1 : (classes ?? targetNames).length)];
  const wired = wireLayers(spec, layers);
  if (!data.image && takesImages(spec)) {
    throw spec.origins.error(
      presetOf(type) ? 'model.type' : 'model.hidden',
      `${presetOf(type) ? `is ${type}, which needs` : 'has layers that need'} images, but each row is ${counted(data.featureCount, 'flat value')}. Say how they are laid out with --shape C,H,W or C,L.`,
    );
  }
  // Dense layers alone take an image as it is stored.
  const input = data.image && !isDenseChain(wired) ? data.image.shape : [data.featureCount];
  return { architecture: { type, loss, input, layers: wired }, layers };
}

/** The architecture is the saved model's, and the options add only how its layers train. */
function layersFromSaved(spec: ModelSpec, { architecture }: ModelContents): ResolvedLayers {
  if (architecture.type === 'onnx') return { architecture, layers: [] };
  const hidden = spec.hidden
    ? hiddenLayersOf(spec)
    : architecture.layers
        .slice(0, -1)
        .map(({ type, name, settings }) => ({ type, name, settings, act: 'linear' as const }));
  return { architecture, layers: [...hidden, outputLayerOf(spec, 1)] };
}

function layersFromNetwork(
  spec: ModelSpec,
  network: ImportedNetwork,
  data: ModelData,
  warn: Warn,
  saved?: ModelContents,
): ResolvedLayers {
  const fitted = network.fitTo(data, warn);
  if (saved && JSON.stringify(saved.architecture) !== JSON.stringify(fitted.architecture))
    throw spec.origins.error(
      'model.type',
      `is ${network.path}, but the model of ${spec.origins.place('model.init')} has other layers. Leave one out.`,
    );
  return { ...fitted, layers: [] };
}

function groupOf(attributes: ParamAttr | false | undefined): ParameterGroup {
  const { frozen, learningRate, weightDecay } = attributes || {};
  // The rate is rounded to float32, so that every backend agrees on which rates are 0.
  return { rate: frozen ? 0 : Math.fround(learningRate ?? 1), decay: weightDecay ?? undefined };
}

function feedOf({ image, augment, preprocessing: { featureScaling: scaling } }: ModelData): Feed {
  if (!image || !augment) return { image };
  const { channels, height, width } = asImage(image.shape);
  // A crop pads the raw image with zeros, before it is scaled.
  const blank = Array.from({ length: channels }, (_, channel) => {
    const at = image.channelsLast ? channel : channel * height * width;
    return scaling ? Math.fround((0 - scaling.mean[at]) / scaling.scale[at]) : 0;
  });
  return { image, augment: { ...augment, blank } };
}

function inferShape(
  { frozen, origins }: ModelSpec,
  { architecture, layers }: ResolvedLayers,
  data: ModelData,
): ModelShape {
  const groups = layers.map(({ paramAttr, biasAttr }) => ({
    weight: groupOf(paramAttr),
    bias: groupOf(biasAttr),
  }));
  try {
    const shape = shapeOf(architecture, groups, feedOf(data));
    if (!frozen?.length) return shape;
    const tensors = tensorsNamed(shape, frozen, (problem) => {
      throw origins.error('model.frozen', problem);
    });
    return shapeOf(architecture, groups, shape.feed, new Set(tensors.map(({ name }) => name)));
  } catch (problem) {
    throw problem instanceof ShapeProblem ? new LocalSgdError('INVALID_OPTION', problem.message) : problem;
  }
}

/**
 * @param saved The model to continue from. The caller has already checked the options against it.
 * @param network What `model.type` names, if that is an ONNX file.
 */
export async function buildModel(
  spec: ModelSpec,
  data: ModelData,
  seed: number,
  warn: Warn,
  saved?: ModelContents,
  network?: ImportedNetwork,
): Promise<BuiltModel> {
  const resolved = network
    ? layersFromNetwork(spec, network, data, warn, saved)
    : saved
      ? layersFromSaved(spec, saved)
      : layersFromOptions(spec, data);
  const shape = inferShape(spec, resolved, data);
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
    (init === undefined ? undefined : await readStartingWeights(shape, await modelFileOf(init), warn));
  const startingWeights = (): Float32Array =>
    (weights ??= resolved.weightsFor?.(shape) ?? drawWeights(shape, resolved.layers, seed));
  return { architecture: resolved.architecture, shape, startingWeights };
}
