// The values of an ONNX graph while it is read: those that are known, and those that a layer computes for each row.
import { LayerProblem } from '../../layers/kind.js';
import type { Dims } from './dims.js';
import { Known } from './known.js';
import type { Layer } from './layer.js';

/** The axis that counts the rows of a batch. A reshape may have merged it with others, `lead` places of which vary slower. */
export interface BatchAxis {
  readonly axis: number;
  readonly lead: number;
}

export interface Rows {
  /** It gives one row's values in the order of `dims`, though in a shape of its own. So a reshape needs no layer. */
  readonly layer: Layer;
  /** The sizes for a batch of one row. */
  readonly dims: Dims;
  /** Absent if the value is computed from weights alone, or if the graph is for a single row. */
  readonly batch?: BatchAxis;
}

export type Value = Known | Rows;

/** What a test narrows to if it holds for some known values only, so that the others are not ruled out where it fails. */
export type SomeKnown = Known & { readonly isSome?: true };

export function isKnown(value: Value): value is Known {
  return value instanceof Known;
}

/** Whether it can be worked with at once, since no training changes it. */
export function isConstant(value: Value): value is SomeKnown {
  return isKnown(value) && !value.source?.tensor.trains;
}

/** The one number that a constant without a name is filled with, if it is. */
export function numberIn(value: Value): number | undefined {
  if (!isKnown(value) || value.source) return undefined;
  const { values } = value;
  return Array.prototype.every.call(values, (each) => each === values[0]) ? values[0] : undefined;
}

export function batchOf(value: Value): BatchAxis | undefined {
  return isKnown(value) ? undefined : value.batch;
}

export function mixesRows(): LayerProblem {
  return new LayerProblem(
    'mixes the rows of a batch, which only a batch norm with running statistics may do. The first axis of the input must be the batch',
  );
}
