import type { ParameterGroup } from '../model/parameters.js';
import type { LayerShape, ModelShape } from '../model/shape.js';

type Floats = Float32Array | Float64Array;

export interface PlacedLayer extends LayerShape {
  readonly stride: number;
  /** Where its rows start in a slot. */
  readonly offset: number;
  /** The padded outputs of a layer that lies input after input; else 0. */
  readonly pitch: number;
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
 * For the native engine's sparse rows, the first layer lies the other way, input after input.
 */
export class Layout {
  readonly shape: ModelShape;
  readonly layers: readonly PlacedLayer[];
  readonly slotSize: number;
  private readonly parameters: number;

  constructor(shape: ModelShape, padding: number, isFirstByInput: boolean = false) {
    const padded = (length: number): number => Math.ceil(length / padding) * padding;
    let end = 0;
    this.shape = shape;
    this.layers = shape.layers.map((layer, index) => {
      const [stride, offset] = [padded(layer.inputs + (layer.bias ? 1 : 0)), end];
      const pitch =
        isFirstByInput && index === 0
          ? ([1, 4, 8].find((size) => size >= layer.outputs) ?? padded(layer.outputs))
          : 0;
      end += stride * (pitch || layer.outputs);
      return { ...layer, stride, offset, pitch };
    });
    this.slotSize = end;
    this.parameters = shape.parameters.count;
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
      this.forEachRun((at, length, _, step) => {
        if (step === 1) copy(vectors, flat, slots, slot + at, length);
        else for (let i = 0; i < length; i++) slots[slot + at + i * step] = vectors[flat + i];
        flat += length;
      });
    }
    return slots;
  }

  unpackSlots(slots: Float32Array): Float32Array {
    const vectors = new Float32Array((slots.length / this.slotSize) * this.parameters);
    for (let flat = 0, slot = 0; flat < vectors.length; slot += this.slotSize) {
      this.forEachRun((at, length, _, step) => {
        if (step === 1) copy(slots, slot + at, vectors, flat, length);
        else for (let i = 0; i < length; i++) vectors[flat + i] = slots[slot + at + i * step];
        flat += length;
      });
    }
    return vectors;
  }

  /** Visits the stretches of a slot that hold parameters, in the flat vector's order. Only a pitch makes `step` more than 1. */
  forEachRun(visit: (at: number, length: number, group: ParameterGroup, step: number) => void): void {
    for (const { inputs, outputs, stride, offset, pitch, weight, bias: biases } of this.layers) {
      const [perOutput, perInput] = pitch ? [1, pitch] : [stride, 1];
      for (let o = 0; o < outputs; o++) visit(offset + o * perOutput, inputs, weight, perInput);
      for (let o = 0; biases && o < outputs; o++)
        visit(offset + o * perOutput + inputs * perInput, 1, biases, 1);
    }
  }
}
