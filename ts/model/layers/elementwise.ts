// The layers that keep a row's values, and have no weights.
import { types } from '../../config/types.js';
import { product } from '../../data/rows/image.js';
import type { CommonArguments, LayerKind, LayerObject } from './kind.js';
import { layerObject } from './read.js';

export interface ActivationArguments extends CommonArguments {
  /** The slope of `leakyRelu` below zero; 0.01 by default. */
  readonly slope?: number | null;
}

export interface DropoutArguments extends CommonArguments {
  /** The chance that a value is zeroed; 0.5 by default. */
  readonly rate?: number | null;
}

export const LEAKY_SLOPE = 0.01;

export const FLATTEN: LayerKind<object> = {
  fields: {},
  infer: (_, shape) => ({ operation: 'flatten', shape: [product(shape)] }),
};

export const DROPOUT: LayerKind<{ rate: number }> = {
  fields: { rate: types.float({ min: 0, below: 1 }) },
  defaults: () => ({ rate: 0.5 }),
  infer: ({ rate }, shape) => ({ operation: 'dropout', shape, settings: [rate] }),
};

/** Every operation ends in an activation, so this is one that changes nothing: a sum of a single value. */
export const ACTIVATION: LayerKind<{ slope: number }> = {
  fields: { slope: types.float({ min: 0, max: 1 }) },
  defaults: () => ({ slope: LEAKY_SLOPE }),
  act: 'model',
  infer: (_, shape) => ({ operation: 'add', shape }),
};

/** An image as a flat row, channels first. `fc` does this by itself. */
export function flatten(args?: CommonArguments): LayerObject {
  return layerObject('flatten', FLATTEN, args);
}

/** Zeroes values at random while training, and scales the rest up, as PyTorch's `Dropout`. */
export function dropout(args?: DropoutArguments): LayerObject {
  return layerObject('dropout', DROPOUT, args);
}

/**
 * An activation as a layer of its own.
 *
 * @example activation({ act: 'leakyRelu', slope: 0.2 })
 */
export function activation(args?: ActivationArguments): LayerObject {
  return layerObject('activation', ACTIVATION, args);
}
