// Compares a saved model's layers with the `model` options, for a run that continues from that model.

import { show } from '../support/wording.js';
import type { Architecture, LayerInfo } from './architecture.js';
import { COUNT_MARK } from './layers/defaults.js';
import type { FcArguments } from './layers/fc.js';
import type { ModelKey, ModelSpec } from './spec.js';

/** How the saved layer differs from the one that the user describes. A default name or activation matches any. */
function differenceOf(
  { size, name, act, biasAttr }: Partial<FcArguments>,
  own: LayerInfo,
): string | undefined {
  if (size !== undefined && Number(size) !== own.outputs) return `${own.outputs} outputs`;
  if (name && !String(name).includes(COUNT_MARK) && String(name) !== own.name)
    return `the name ${show(own.name)}`;
  if (act && act !== 'model' && act !== own.activation) return `the activation ${own.activation}`;
  if (biasAttr !== undefined && biasAttr !== null && Boolean(biasAttr) !== own.bias)
    return own.bias ? 'a bias' : 'no bias';
  return undefined;
}

/** For each option that the saved layers decide, the words that complete "but the model …" if they contradict it. */
export function layerConflicts(
  spec: ModelSpec,
  { type, layers }: Architecture,
): Partial<Record<ModelKey, string>> {
  const [hidden, output] = [layers.slice(0, -1), layers[layers.length - 1]];
  const given = spec.hidden?.map(
    (layer): Partial<FcArguments> => (typeof layer === 'number' ? { size: layer } : layer),
  );
  const inLayer = (layer: LayerInfo, described: Partial<FcArguments>): string | undefined => {
    const difference = differenceOf(described, layer);
    return difference && `has ${difference} in its layer ${show(layer.name)}`;
  };
  const inHidden = (describedAt: (index: number) => Partial<FcArguments>): string | undefined =>
    hidden.map((layer, index) => inLayer(layer, describedAt(index))).find(Boolean);
  const { bias: biasAttr, activation } = spec;
  return {
    'model.type': spec.type === 'auto' || spec.type === type ? undefined : `is ${type}`,
    'model.hidden':
      given && given.length !== hidden.length
        ? `has ${hidden.length > 0 ? `the hidden layers ${hidden.map(({ outputs }) => outputs)}` : 'no hidden layers'}`
        : inHidden((index) => given?.[index] ?? {}),
    'model.activation': inHidden((index) =>
      (given?.[index]?.act ?? 'model') === 'model' ? { act: activation } : {},
    ),
    'model.bias':
      inHidden((index) => (given?.[index]?.biasAttr === undefined ? { biasAttr } : {})) ??
      inLayer(output, spec.origins.isSet('model.output.biasAttr') ? {} : { biasAttr }),
    'model.output.name': inLayer(output, { name: spec.output.name }),
    'model.output.biasAttr': inLayer(output, { biasAttr: spec.output.biasAttr }),
  };
}

/** The saved layers as values of the options, as far as options can describe them. */
export function layersAsOptions(
  spec: ModelSpec,
  { layers }: Architecture,
): Partial<Record<ModelKey, unknown>> {
  const hidden = layers.slice(0, -1);
  return {
    'model.hidden': spec.hidden ?? (hidden.length > 0 ? hidden.map(({ outputs }) => outputs) : undefined),
    'model.activation': hidden.at(0)?.activation,
    'model.bias': layers[0].bias,
  };
}
