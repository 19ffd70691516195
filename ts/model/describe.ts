// A model in words.

import { shapeText } from '../data/rows/image.js';
import { sum } from '../support/numbers.js';
import { counted, listed } from '../support/wording.js';
import { type Architecture, isDenseChain, type LayerInfo } from './architecture.js';
import type { ModelShape } from './shape.js';

/** A short description for messages, such as "mlp 64-32-10 with tanh". */
export function describeArchitecture({ type, input, layers }: Architecture): string {
  if (layers.length === 1) return type;
  if (!isDenseChain(layers)) return `${type} of ${counted(layers.length, 'layer')} on ${shapeText(input)}`;
  const widths = [input[0], ...layers.map(({ settings }) => settings.size)].join('-');
  const activations = [...new Set(layers.slice(0, -1).map(({ activation }) => activation))];
  return `${type} ${widths} with ${listed(activations)}`;
}

export interface LayerSummary {
  readonly name: string;
  /** Its type, with its activation and any source other than the layer before it. */
  readonly does: string;
  readonly shape: string;
  readonly weights: number;
}

export function summarizeLayers(
  { layers }: Architecture,
  { operations, layerEnds }: ModelShape,
): LayerSummary[] {
  const sourcesOf = ({ type, from }: LayerInfo, index: number): string =>
    (from.length === 1 && from[0] === index) || type === 'tensor'
      ? ''
      : ` of ${listed(from.map((value) => layers[value - 1]?.name ?? 'input'))}`;
  return layers.map((layer, index) => {
    const { shape, tensors } = operations[layerEnds[index]];
    const activation = layer.activation === 'linear' ? '' : `, ${layer.activation}`;
    return {
      name: layer.name,
      does: `${layer.settings.function ?? layer.type}${sourcesOf(layer, index)}${activation}`,
      shape: shapeText(shape),
      weights: sum(
        [tensors.weight, tensors.bias].map((tensor) => (tensor && !tensor.isConstant ? tensor.length : 0)),
      ),
    };
  });
}
