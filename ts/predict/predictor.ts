import { JsLayout } from '../backend/js/layout.js';
import { Network, type StoredRows } from '../backend/js/network.js';
import type { Features } from '../data/store/features.js';
import type { ModelShape } from '../model/shape.js';
import { range } from '../support/numbers.js';

/** A model's forward pass, in double, on rows that are already encoded and scaled. */
export class Predictor {
  private readonly layout: JsLayout;
  private readonly weights: Float64Array[];

  constructor(shape: ModelShape, weights: Float32Array) {
    this.layout = new JsLayout(shape);
    this.weights = this.layout.viewsOf(Float64Array.from(this.layout.packSlots(weights)));
  }

  /**
   * Gives the outputs, which are scaled values or logits, row after row. Give it a few hundred rows at a
   * time.
   */
  run(features: Features): Float64Array {
    const count =
      features instanceof Float32Array
        ? features.length / this.layout.shape.inputs
        : features.starts.length - 1;
    const network = new Network(this.layout, this.stored(features, count), count);
    network.forward(range(count), count, this.weights);
    return network.top.outputs;
  }

  private stored(features: Features, count: number): StoredRows {
    if (!(features instanceof Float32Array)) return features;
    const packed = new Float64Array(count * this.layout.inputStride);
    this.layout.packRows(features, packed);
    return packed;
  }
}
