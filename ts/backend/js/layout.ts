// Where the js backend keeps a model's tensors. Only this file and the kernels (network.ts and ops/) read layers.
import type { LayerShape, ModelShape } from '../../model/shape.js';
import { sum } from '../../support/numbers.js';
import { Layout, type PlacedTensor } from '../layout.js';

/**
 * A dense layer is a row of weights for each output. The bias ends that row, as the weight of a constant 1
 * that follows the inputs, so the products have no case for it.
 */
export interface PlacedLayer extends LayerShape {
  /** The length of one row of weights. */
  readonly stride: number;
  /** Where its first row starts in a slot. */
  readonly offset: number;
}

function tensorsOf({ inputs, outputs, weight, bias, stride, offset }: PlacedLayer): PlacedTensor[] {
  const weights = {
    parameter: weight,
    offset,
    rows: outputs,
    columns: inputs,
    rowStride: stride,
    columnStride: 1,
  };
  if (!bias) return [weights];
  return [
    weights,
    {
      parameter: bias,
      offset: offset + inputs,
      rows: 1,
      columns: outputs,
      rowStride: 0,
      columnStride: stride,
    },
  ];
}

export class JsLayout extends Layout {
  readonly layers: readonly PlacedLayer[];

  constructor(shape: ModelShape) {
    let slotSize = 0;
    const layers = shape.layers.map((layer) => {
      const [stride, offset] = [layer.inputs + (layer.bias ? 1 : 0), slotSize];
      slotSize += stride * layer.outputs;
      return { ...layer, stride, offset };
    });
    super(shape, {
      tensors: layers.flatMap(tensorsOf),
      slotSize,
      inputStride: layers[0].stride,
      hasConstantInput: layers[0].bias !== undefined,
      activationsPerRow: sum(layers.slice(1).map(({ stride }) => stride + 1)) + shape.outputs,
    });
    this.layers = layers;
  }

  /** Whether the model has no hidden units, so that a sparse row touches only the weights of its own entries. */
  get isLinear(): boolean {
    return this.layers.length === 1;
  }

  /** The multiply-adds of one row's forward pass. For sparse rows, `entries` is their mean count of non-zeros. */
  workPerRow(entries: number = this.inputStride): number {
    return this.slotSize - this.layers[0].outputs * (this.inputStride - entries);
  }

  /** Cuts a slot-sized vector into the views that `Network` takes, one for each layer. */
  viewsOf(vector: Float64Array): Float64Array[] {
    return this.layers.map(({ offset, outputs, stride }) =>
      vector.subarray(offset, offset + outputs * stride),
    );
  }
}
