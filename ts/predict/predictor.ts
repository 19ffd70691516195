import { type Features, outputCount } from '../backend/backend.js';
import { layerViews, Network, type StoredRows } from '../backend/js/network.js';
import { Layout } from '../backend/layout.js';
import { type Architecture, shapeOf } from '../model/architecture.js';
import { range } from '../support/numbers.js';

/** A model's forward pass, in double, on rows that are already encoded and scaled. */
export class Predictor {
  readonly inputs: number;
  readonly outputs: number;
  private readonly layout: Layout;
  private readonly weights: Float64Array[];

  constructor(architecture: Architecture, weights: Float32Array) {
    this.layout = new Layout(shapeOf(architecture), 1);
    this.inputs = this.layout.layers[0].inputs;
    this.outputs = outputCount(this.layout.shape);
    this.weights = layerViews(this.layout, Float64Array.from(this.layout.packSlots(weights)));
  }

  /** The outputs (scaled values, or logits), row after row. Give it a few hundred rows at a time. */
  run(features: Features): Float64Array {
    const count =
      features instanceof Float32Array ? features.length / this.inputs : features.starts.length - 1;
    const network = new Network(this.layout, this.stored(features, count), count);
    network.forward(range(count), count, this.weights);
    return network.top.outputs;
  }

  private stored(features: Features, count: number): StoredRows {
    if (!(features instanceof Float32Array)) return features;
    const packed = new Float64Array(count * this.layout.layers[0].stride);
    this.layout.packRows(features, packed);
    return packed;
  }
}
