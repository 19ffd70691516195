import { shapeText } from '../../data/rows/image.js';
import {
  type CommonArguments,
  type Inferred,
  type LayerKind,
  type LayerObject,
  LayerProblem,
  type LayerSource,
} from './kind.js';
import { layerObject } from './read.js';

export interface MergeArguments extends Omit<CommonArguments, 'from'> {
  /** Two or more earlier layers. */
  readonly from: readonly LayerSource[];
}

export const ADD: LayerKind<object> = {
  fields: {},
  merges: true,
  infer(_, shape, other): Inferred {
    if (String(shape) !== String(other))
      throw new LayerProblem(`got ${shapeText(shape)} and ${shapeText(other)}, and needs equal shapes`);
    return { operation: 'add', shape };
  },
};

export const CONCAT: LayerKind<object> = {
  fields: {},
  merges: true,
  infer(_, shape, other): Inferred {
    if (String(shape.slice(1)) !== String(other.slice(1))) {
      throw new LayerProblem(
        `got ${shapeText(shape)} and ${shapeText(other)}, and needs shapes that differ only in their channels`,
      );
    }
    return { operation: 'concat', shape: shape.with(0, shape[0] + other[0]) };
  },
};

/**
 * The sum of earlier layers' outputs.
 *
 * @example add({ from: [-1, -3], act: 'relu' }) // a shortcut around the last two layers
 */
export function add(args: MergeArguments): LayerObject {
  return layerObject('add', ADD, args);
}

/** Earlier layers' outputs, joined along their channels. */
export function concat(args: MergeArguments): LayerObject {
  return layerObject('concat', CONCAT, args);
}
