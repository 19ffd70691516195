// Compares a saved model's layers with the `model` options, for a run that continues from that model.

import { counted, show } from '../support/wording.js';
import { type Architecture, isDenseChain, isOnnxPath, type LayerInfo } from './architecture.js';
import { COUNT_MARK } from './layers/defaults.js';
import type { FcArguments } from './layers/fc.js';
import { kindOf, readLayer } from './layers/kinds.js';
import { presetOf } from './presets.js';
import type { ModelKey, ModelSpec } from './spec.js';
import { wireLayers } from './wiring.js';

type Described = Partial<Pick<FcArguments, 'name' | 'act' | 'biasAttr'>>;

/** How the saved layer differs from the one that the user describes. A default name or activation matches any. */
function differenceOf({ name, act, biasAttr }: Described, own: LayerInfo): string | undefined {
  if (name && !String(name).includes(COUNT_MARK) && String(name) !== own.name)
    return `the name ${show(own.name)}`;
  if (act && act !== 'model' && act !== own.activation) return `the activation ${own.activation}`;
  if (
    biasAttr !== undefined &&
    biasAttr !== null &&
    kindOf(own.type).weight &&
    Boolean(biasAttr) !== own.bias
  )
    return own.bias ? 'a bias' : 'no bias';
  return undefined;
}

/** As `differenceOf`, for what a layer computes and what it reads. */
function structuralDifference({ type, settings, from }: LayerInfo, own: LayerInfo): string | undefined {
  if (type !== own.type) return `the type ${own.type}`;
  const key = Object.keys(settings).find((each) => String(settings[each]) !== String(own.settings[each]));
  if (key) return key === 'size' ? `${own.settings.size} outputs` : `${key} ${own.settings[key]}`;
  return String(from) === String(own.from) ? undefined : 'other inputs';
}

function describeHidden(hidden: readonly LayerInfo[]): string {
  if (hidden.length === 0) return 'no hidden layers';
  return isDenseChain(hidden)
    ? `the hidden layers ${hidden.map(({ settings }) => settings.size)}`
    : counted(hidden.length, 'hidden layer');
}

function normOf(layers: readonly LayerInfo[]): string {
  return layers.find(({ type }) => type.endsWith('Norm'))?.type.replace('Norm', '') ?? 'none';
}

/** For each option that the saved layers decide, the words that complete "but the model …" if they contradict it. */
export function layerConflicts(
  spec: ModelSpec,
  { type, layers }: Architecture,
): Partial<Record<ModelKey, string>> {
  // An ONNX file's layers are compared once they have been fitted to the data.
  const ofType =
    spec.type === 'auto' || (isOnnxPath(spec.type) ? 'onnx' : spec.type) === type ? undefined : `is ${type}`;
  if (type === 'onnx') {
    const keys = [
      'hidden',
      'norm',
      'activation',
      'bias',
      'output.name',
      'output.paramAttr',
      'output.biasAttr',
    ];
    const own = keys.map((key) => [`model.${key}`, 'has the layers of an ONNX file']);
    return { ...Object.fromEntries(own), 'model.type': ofType };
  }
  const [hidden, output] = [layers.slice(0, -1), layers[layers.length - 1]];
  const given = spec.hidden?.map((layer) => (typeof layer === 'number' ? { size: layer } : layer));
  const wired = given && wireLayers(spec, given.map(readLayer));
  const inLayer = (layer: LayerInfo, difference: string | undefined): string | undefined =>
    difference && `has ${difference} in its layer ${show(layer.name)}`;
  const inHidden = (
    differs: (layer: LayerInfo, described: Described, index: number) => string | undefined,
  ): string | undefined =>
    hidden
      .map((layer, index) => inLayer(layer, differs(layer, (given?.[index] ?? {}) as Described, index)))
      .find(Boolean);
  const inOutput = (described: Described): string | undefined =>
    inLayer(output, differenceOf(described, output));
  const { bias: biasAttr, activation } = spec;
  // A built-in network chooses its own activations.
  const follows = (layer: LayerInfo): boolean => !presetOf(type) && kindOf(layer.type).act === 'model';
  return {
    'model.type': ofType,
    'model.hidden':
      wired && wired.length !== hidden.length
        ? `has ${describeHidden(hidden)}`
        : inHidden(
            (layer, described, index) =>
              (wired && structuralDifference(wired[index], layer)) ?? differenceOf(described, layer),
          ),
    'model.norm':
      (spec.norm ?? normOf(layers)) === normOf(layers) ? undefined : `has the norm ${normOf(layers)}`,
    'model.activation': inHidden((layer, { act }) =>
      follows(layer) && (act ?? 'model') === 'model' ? differenceOf({ act: activation }, layer) : undefined,
    ),
    'model.bias':
      inHidden((layer, described) =>
        layer.type === 'fc' && described.biasAttr === undefined
          ? differenceOf({ biasAttr }, layer)
          : undefined,
      ) ?? inOutput(spec.origins.isSet('model.output.biasAttr') ? {} : { biasAttr }),
    'model.output.name': inOutput({ name: spec.output.name }),
    'model.output.biasAttr': inOutput({ biasAttr: spec.output.biasAttr }),
  };
}

/** The saved layers as values of the options, as far as options can describe them. */
export function layersAsOptions(
  spec: ModelSpec,
  { type, layers }: Architecture,
): Partial<Record<ModelKey, unknown>> {
  if (type === 'onnx' || !isDenseChain(layers)) return {};
  const hidden = layers.slice(0, -1);
  return {
    'model.hidden':
      spec.hidden ?? (hidden.length > 0 ? hidden.map(({ settings }) => settings.size) : undefined),
    'model.activation': hidden.at(0)?.activation,
    'model.bias': layers[0].bias,
  };
}
