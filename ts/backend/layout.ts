import { type LayerShape, type ModelShape, parameterCount, type Segment } from './backend.js';

type Floats = Float32Array | Float64Array;

export interface PlacedLayer extends LayerShape {
  readonly stride: number;
  /** Where its rows start in a slot. */
  readonly offset: number;
}

/** Below this, making a view costs more than a loop does. */
const LONG_RUN = 64;

function copy(from: Floats, start: number, to: Floats, at: number, length: number): void {
  if (length >= LONG_RUN) to.set(from.subarray(start, start + length), at);
  else for (let i = 0; i < length; i++) to[at + i] = from[start + i];
}

/**
 * How a backend stores rows and slots. Each row gains a constant 1, whose weight is the bias, and is
 * padded with zeros to the stride; a slot is one such row of weights for each output of each layer.
 */
export class Layout {
  readonly shape: ModelShape;
  readonly layers: readonly PlacedLayer[];
  readonly slotSize: number;
  private readonly parameters: number;

  constructor(shape: ModelShape, padding: number) {
    let end = 0;
    this.shape = shape;
    this.layers = shape.layers.map((layer) => {
      const stride = Math.ceil((layer.inputs + Number(layer.bias)) / padding) * padding;
      end += stride * layer.outputs;
      return { ...layer, stride, offset: end - stride * layer.outputs };
    });
    this.slotSize = end;
    this.parameters = parameterCount(shape);
  }

  /** `into` must hold zeros where the padding goes. */
  packRows(features: Floats, into: Floats): void {
    const [{ inputs, bias, stride }] = this.layers;
    for (let from = 0, to = 0; from < features.length; from += inputs, to += stride) {
      copy(features, from, into, to, inputs);
      if (bias) into[to + inputs] = 1;
    }
  }

  packSlots(vectors: Float32Array): Float32Array {
    const slots = new Float32Array((vectors.length / this.parameters) * this.slotSize);
    for (let flat = 0, slot = 0; flat < vectors.length; slot += this.slotSize) {
      this.forEachRun((at, length) => {
        copy(vectors, flat, slots, slot + at, length);
        flat += length;
      });
    }
    return slots;
  }

  unpackSlots(slots: Float32Array): Float32Array {
    const vectors = new Float32Array((slots.length / this.slotSize) * this.parameters);
    for (let flat = 0, slot = 0; flat < vectors.length; slot += this.slotSize) {
      this.forEachRun((at, length) => {
        copy(slots, slot + at, vectors, flat, length);
        flat += length;
      });
    }
    return vectors;
  }

  /** Visits the stretches of a slot that hold parameters, in the flat vector's order. */
  forEachRun(visit: (at: number, length: number, segment: Segment) => void): void {
    for (const { inputs, outputs, bias, stride, offset, weights, biases } of this.layers) {
      for (let o = 0; o < outputs; o++) visit(offset + o * stride, inputs, weights);
      for (let o = 0; bias && o < outputs; o++) visit(offset + o * stride + inputs, 1, biases);
    }
  }
}
