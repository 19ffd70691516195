import { shapeText } from '../../data/rows/image.js';
import {
  type CommonArguments,
  type Inferred,
  type LayerKind,
  type LayerObject,
  LayerProblem,
} from './kind.js';
import { layerObject } from './read.js';
import { type Axes, type Pair, perAxis, slideWindow, type WindowSettings } from './window.js';

export interface PoolArguments<Size = Pair> extends CommonArguments {
  readonly kernel: Size;
  /** By default, the kernel's size. */
  readonly stride?: Size | null;
  readonly padding?: Size | null;
}

type Pooling = 'maxPool' | 'avgPool';

function poolKind(operation: Pooling, axes: Axes): LayerKind<WindowSettings> {
  return {
    fields: { kernel: perAxis(axes, 1), stride: perAxis(axes, 1), padding: perAxis(axes, 0) },
    defaults: ({ kernel }) => ({ stride: kernel, padding: 0 }),
    takesImages: true,
    infer(own, input): Inferred {
      const { window, sizes, settings } = slideWindow(own, input, axes);
      if (window.some(({ size, padding }) => 2 * padding > size))
        throw new LayerProblem(
          `has the padding ${own.padding}, and needs at most half of its kernel ${own.kernel}`,
        );
      return { operation, shape: [input[0], ...sizes], settings };
    },
  };
}

function globalKind(operation: Pooling): LayerKind<object> {
  return {
    fields: {},
    takesImages: true,
    infer(_, input): Inferred {
      if (input.length === 1)
        throw new LayerProblem(`got ${shapeText(input)} flat values, and needs an image or a sequence`);
      const kernel: Pair = input.length === 2 ? input[1] : [input[1], input[2]];
      const { settings } = slideWindow({ kernel, stride: 1, padding: 0 }, input, (input.length - 1) as Axes);
      return { operation, shape: [input[0]], settings };
    },
  };
}

export const POOLS = {
  maxPool1d: poolKind('maxPool', 1),
  maxPool2d: poolKind('maxPool', 2),
  avgPool1d: poolKind('avgPool', 1),
  avgPool2d: poolKind('avgPool', 2),
  globalMaxPool: globalKind('maxPool'),
  globalAvgPool: globalKind('avgPool'),
};

function pool(type: keyof typeof POOLS, args: CommonArguments | undefined): LayerObject {
  return layerObject(type, POOLS[type], args);
}

/** The largest value in each window of a sequence, as PyTorch's `MaxPool1d`. */
export function maxPool1d(args: PoolArguments<number>): LayerObject {
  return pool('maxPool1d', args);
}

/**
 * The largest value in each window of an image, as PyTorch's `MaxPool2d`.
 *
 * @example maxPool2d({ kernel: 2 })
 */
export function maxPool2d(args: PoolArguments): LayerObject {
  return pool('maxPool2d', args);
}

/** The mean of each window of a sequence, as PyTorch's `AvgPool1d`. Padding counts as zeros. */
export function avgPool1d(args: PoolArguments<number>): LayerObject {
  return pool('avgPool1d', args);
}

/** The mean of each window of an image, as PyTorch's `AvgPool2d`. Padding counts as zeros. */
export function avgPool2d(args: PoolArguments): LayerObject {
  return pool('avgPool2d', args);
}

/** Each channel's largest value, as a flat row. */
export function globalMaxPool(args?: CommonArguments): LayerObject {
  return pool('globalMaxPool', args);
}

/** Each channel's mean, as a flat row. */
export function globalAvgPool(args?: CommonArguments): LayerObject {
  return pool('globalAvgPool', args);
}
