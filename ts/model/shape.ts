// A model as a backend trains it: its layers, its loss and its parameter table.
import type { Architecture, LayerInfo, Loss } from './architecture.js';
import { type DeclaredParameter, type Parameter, type ParameterGroup, ParameterTable } from './parameters.js';

/** A dense layer, with its rows of the parameter table. */
export interface LayerShape extends Pick<LayerInfo, 'inputs' | 'outputs' | 'activation'> {
  readonly weight: Parameter;
  readonly bias?: Parameter;
}

export interface ModelShape {
  /** Only ts/model and the backends' kernels read these. All else goes by the other fields. */
  readonly layers: readonly LayerShape[];
  readonly parameters: ParameterTable;
  readonly inputs: number;
  readonly outputs: number;
  readonly loss: Loss;
}

/** How a layer's tensors train. One that is left out trains at the optimizer's own rate and decay. */
type LayerGroups = Readonly<Partial<Record<'weight' | 'bias', ParameterGroup>>>;

function tensorsOf(
  { name, inputs, outputs, bias }: LayerInfo,
  groups: LayerGroups = {},
): DeclaredParameter[] {
  const weight = { name: `${name}.weight`, shape: [outputs, inputs], rate: 1, ...groups.weight };
  return bias ? [weight, { name: `${name}.bias`, shape: [outputs], rate: 1, ...groups.bias }] : [weight];
}

/** @param groups How the tensors of each layer train, in the order of the layers. */
export function shapeOf(
  { layers, loss }: Pick<Architecture, 'layers' | 'loss'>,
  groups: readonly LayerGroups[] = [],
): ModelShape {
  const parameters = new ParameterTable(layers.flatMap((layer, index) => tensorsOf(layer, groups[index])));
  let next = 0;
  return {
    layers: layers.map(({ inputs, outputs, activation, bias }) => ({
      inputs,
      outputs,
      activation,
      weight: parameters.tensors[next++],
      bias: bias ? parameters.tensors[next++] : undefined,
    })),
    parameters,
    inputs: layers[0].inputs,
    outputs: layers[layers.length - 1].outputs,
    loss,
  };
}

/** Describes an opaque vector, such as a custom model's weights, as a model with the one tensor `custom.weight`. */
export function flatArchitecture(length: number): Architecture {
  const layer = { name: 'custom', inputs: length, outputs: 1, bias: false, activation: 'linear' } as const;
  return { type: 'linear', loss: 'squared', layers: [layer] };
}

export function flatShape(length: number): ModelShape {
  return shapeOf(flatArchitecture(length));
}

/** A regression has a target for each output, and a classifier one class index. */
export function targetsPerRow({ loss, outputs }: ModelShape): number {
  return loss === 'squared' ? outputs : 1;
}
