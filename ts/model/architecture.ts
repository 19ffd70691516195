// What a model is, as its file describes it.
import { listed } from '../support/wording.js';

/** The order must match `Loss` in native/kernels/kernels.h. */
export const LOSSES = ['squared', 'logistic', 'softmax'] as const;
export type Loss = (typeof LOSSES)[number];

/** The order must match `Activation` in native/kernels/kernels.h. */
export const ACTIVATIONS = ['linear', 'tanh', 'relu', 'sigmoid'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

export const MODEL_TYPES = ['linear', 'logistic', 'softmax', 'mlp'] as const;
export type ModelType = (typeof MODEL_TYPES)[number];

export interface LayerInfo {
  readonly name: string;
  readonly inputs: number;
  readonly outputs: number;
  readonly bias: boolean;
  /** The last layer's activation is always linear. */
  readonly activation: Activation;
}

/** What it takes to run a model. A model file holds it as JSON. */
export interface Architecture {
  readonly type: ModelType;
  readonly loss: Loss;
  readonly layers: readonly LayerInfo[];
}

export function hasHiddenLayers({ layers }: Architecture): boolean {
  return layers.length > 1;
}

/** A short description for messages, such as "mlp 64-32-10 with tanh". */
export function describeArchitecture({ type, layers }: Architecture): string {
  const widths = [layers[0].inputs, ...layers.map(({ outputs }) => outputs)].join('-');
  const activations = [...new Set(layers.slice(0, -1).map(({ activation }) => activation))];
  return type === 'mlp' ? `mlp ${widths} with ${listed(activations)}` : type;
}

/** Validates an architecture that was read from a file. */
export function isWellFormed({ type, loss, layers }: Architecture): boolean {
  const isSize = (size: number): boolean => Number.isSafeInteger(size) && size > 0;
  const fits = ({ inputs, outputs, bias, activation }: LayerInfo, index: number): boolean =>
    isSize(inputs) &&
    isSize(outputs) &&
    typeof bias === 'boolean' &&
    (index === layers.length - 1 ? activation === 'linear' : ACTIVATIONS.includes(activation)) &&
    (index === 0 || inputs === layers[index - 1].outputs);
  const hasOwnNames = new Set(layers.map(({ name }) => name)).size === layers.length;
  return (
    MODEL_TYPES.includes(type) &&
    LOSSES.includes(loss) &&
    layers.length > 0 &&
    hasOwnNames &&
    layers.every(fits)
  );
}
