// Hands a model to an addon, and reads back where that placed the tensors. The other side of both is
// native/binding/model.cc, and native/engine/layout.cc works the places out.
import { ACTIVATIONS } from '../model/architecture.js';
import type { Parameter } from '../model/parameters.js';
import type { ModelShape } from '../model/shape.js';
import type { EngineAddon, NativeModel } from './addon.js';
import { Layout } from './layout.js';

/** Stands for a decay or a bias that is absent. */
const ABSENT = -1;
/** The numbers for each tensor of a `NativeLayout`. */
const PLACED_FIELDS = 5;

export function nativeModelOf({ parameters, layers }: ModelShape, isSparse: boolean): NativeModel {
  const indices = new Map(parameters.tensors.map((tensor, index) => [tensor, index]));
  const indexOf = (tensor: Parameter | undefined): number => (tensor && indices.get(tensor)) ?? ABSENT;
  return {
    tensors: Float64Array.from(
      parameters.tensors.flatMap(({ length, rate, decay }) => [length, rate, decay ?? ABSENT]),
    ),
    layers: Float64Array.from(
      layers.flatMap(({ inputs, outputs, activation, weight, bias }) => [
        inputs,
        outputs,
        ACTIVATIONS.indexOf(activation),
        indexOf(weight),
        indexOf(bias),
      ]),
    ),
    isSparse,
  };
}

/** It allocates nothing of the model's size, so it also serves to find out whether a model fits. */
export function nativeLayoutOf(addon: EngineAddon, shape: ModelShape, isSparse: boolean): Layout {
  const placed = addon.layOut(nativeModelOf(shape, isSparse));
  const tensors = shape.parameters.tensors.map((parameter, index) => {
    const [offset, rows, columns, rowStride, columnStride] = placed.tensors.subarray(PLACED_FIELDS * index);
    return { parameter, offset, rows, columns, rowStride, columnStride };
  });
  return new Layout(shape, { ...placed, tensors });
}
