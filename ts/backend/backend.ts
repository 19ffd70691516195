import type { Plan } from '../plan/plan.js';
import type { RandomKey } from '../random/generator.js';
import { sum } from '../support/numbers.js';

/** In the order of `Loss` in native/kernels/kernels.h. */
export const LOSSES = ['squared', 'logistic', 'softmax'] as const;
export type Loss = (typeof LOSSES)[number];

/** In the order of `Activation` there. */
export const ACTIVATIONS = ['linear', 'tanh', 'relu', 'sigmoid'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

/** How training treats a layer's weights, or its biases. */
export interface Segment {
  /** Multiplies the learning rate; 0 is frozen. */
  readonly rate: number;
  /** In place of the optimizer's weight decay. */
  readonly decay?: number;
}

export interface LayerShape {
  readonly inputs: number;
  readonly outputs: number;
  readonly bias: boolean;
  /** The last layer's is always linear. */
  readonly activation: Activation;
  readonly weights: Segment;
  readonly biases: Segment;
}

/** A stack of dense layers. Its flat vector holds each one's weight `[outputs, inputs]`, then its bias. */
export interface ModelShape {
  readonly layers: readonly LayerShape[];
  readonly loss: Loss;
}

/** For a vector whose layers are not ours to know. */
export function flatShape(length: number): ModelShape {
  const alike = { rate: 1 };
  return {
    layers: [
      { inputs: length, outputs: 1, bias: false, activation: 'linear', weights: alike, biases: alike },
    ],
    loss: 'squared',
  };
}

export function parameterCount({ layers }: ModelShape): number {
  return sum(layers.map(({ inputs, outputs, bias }) => outputs * (inputs + Number(bias))));
}

export function trainableCount({ layers }: ModelShape): number {
  const perOutput = ({ inputs, bias, weights, biases }: LayerShape): number =>
    (weights.rate === 0 ? 0 : inputs) + Number(bias && biases.rate !== 0);
  return sum(layers.map((layer) => layer.outputs * perOutput(layer)));
}

export function outputCount({ layers }: ModelShape): number {
  return layers[layers.length - 1].outputs;
}

/** A value for each output of a regression, else one class index. */
export function targetsPerRow(shape: ModelShape): number {
  return shape.loss === 'squared' ? outputCount(shape) : 1;
}

/** Row r holds `values` at the ascending `indices`, both from `starts[r]` up to `starts[r + 1]`. */
export interface SparseRows {
  /** One more than there are rows; the first is 0. */
  readonly starts: Int32Array;
  readonly indices: Int32Array;
  readonly values: Float32Array;
}

/** Dense rows end to end, or sparse ones. */
export type Features = Float32Array | SparseRows;

export interface BackendSpec {
  readonly shape: ModelShape;
  /** Per output: the factor that takes a squared error back to the target's own units. */
  readonly errorScales: Float64Array;
  readonly rowCount: number;
  /** Over all rows; present when they are sparse. */
  readonly nonZeros?: number;
  /** The dense rows are so full of zeros that the cpu backend keeps only the rest. */
  readonly skipsZeros?: boolean;
  readonly slotCount: number;
  /** For each node, its first row and its row count. */
  readonly shards: Int32Array;
  readonly shuffleKey: RandomKey;
  readonly compressionKey: RandomKey;
}

/** Whether the cpu backend keeps the rows as their non-zeros. */
export function keepsSparse({ nonZeros, skipsZeros = false }: BackendSpec): boolean {
  return nonZeros !== undefined || skipsZeros;
}

/** The `faultyNode` of a step stage. */
export const NO_NODE = -1;

/** What a score stage gives for a custom model that reports none. */
export const NO_ACCURACY = -1;

export function counterCount(spec: BackendSpec): number {
  return spec.shards.length + 1;
}

export interface Outcome {
  /** Rounds that were run to their end. */
  readonly rounds: number;
  /** The lowest node whose weights stopped being finite, in the round after those. */
  readonly faultyNode?: number;
  /** What the plan's stages gave, in order. */
  readonly results: Float64Array;
}

/**
 * Holds the rows, the shards and the slots: float32 vectors of the model's size, zero at first. It
 * runs plans and knows no algorithm. Reading and writing are for when no plan is under way.
 */
export interface Backend {
  readonly name: 'cpu' | 'cuda' | 'js';
  readonly instructionSet?: string;
  readonly threads: number;
  writeRows(firstRow: number, features: Features, targets: Float32Array): void;
  /** The same for rows of bytes, each of which stands for one of 256 `values`. */
  writeImages?(firstRow: number, shades: Uint8Array, values: Float32Array, targets: Float32Array): void;
  /** Flat vectors, end to end. */
  readSlots(first: number, count: number): Float32Array;
  writeSlots(first: number, vectors: Float32Array): void;
  /** The rows that each node has read; then each one's optimizer steps; then those of step stages. */
  readCounters(): Float64Array;
  writeCounters(counters: Float64Array): void;
  /** Plans run in the order given. After a fault, every later one reports it and runs nothing. */
  run(plan: Plan): Promise<Outcome>;
  /** Every plan given so far stops before its next round. */
  pause(): void;
  /** Stops at once. Plans under way are rejected. */
  close(): void;
}

/** A slot as it is stored, padding and all, takes a single copy. Only a backend of the same name can use it. */
export interface StoringBackend extends Backend {
  /** In floats. */
  readonly storedSize: number;
  readStored(slot: number, into: Float32Array): void;
  writeStored(slot: number, from: Float32Array): void;
}
