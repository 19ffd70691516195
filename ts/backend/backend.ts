import type { ListedRows } from '../data/listed-rows.js';
import type { Features } from '../data/rows/features.js';
import type { ModelShape } from '../model/shape.js';
import type { Plan } from '../plan/plan.js';
import type { RandomKey } from '../random/generator.js';

export interface BackendSpec {
  readonly shape: ModelShape;
  /** Each output has a factor that takes its squared error back to the target's own units. */
  readonly errorScales: Float64Array;
  /**
   * Training multiplies a row's loss by the weight of its class, of which a model with one logit has two. A
   * batch's loss is still divided by its row count. Scores are not weighted.
   */
  readonly classWeights?: Float32Array;
  readonly rowCount: number;
  /** The count of non-zeros in all rows. It is present only if the rows are sparse. */
  readonly nonZeros?: number;
  /** Whether the dense rows are so full of zeros that the cpu backend keeps only the other values. */
  readonly skipsZeros?: boolean;
  /** If this is present, rows are written and kept as bytes. Each channel has the 256 values that they stand for. */
  readonly pixelValues?: Float32Array;
  /**
   * If this is present, the cpu backend takes its rows as their numbers in these sources. It is a function, so that
   * the spec does not keep their cells alive.
   */
  readonly listed?: () => Pick<ListedRows, 'sources' | 'files'>;
  /** The most rows in a batch, if that is known. It only serves to refuse a job that would not fit in memory. */
  readonly batchSize?: number;
  readonly slotCount: number;
  /** The scalars at first, by default none. A `reserve` stage can add slots and scalars. */
  readonly scalarCount?: number;
  /** For each node, its first row and its row count. Several may have the same rows. */
  readonly shards: Int32Array;
  readonly shuffleKey: RandomKey;
  readonly compressionKey: RandomKey;
  /** The key of dropout layers and of augmentation. */
  readonly noiseKey: RandomKey;
}

/** Rows as a backend takes them: bytes if its spec has `pixelValues`, and numbers if they are `listed`. */
export type WrittenRows = Features | Uint8Array | Int32Array;

/** Whether the cpu backend keeps the rows as their non-zeros. */
export function keepsSparse({ nonZeros, skipsZeros = false }: BackendSpec): boolean {
  return nonZeros !== undefined || skipsZeros;
}

/** A fault in a step stage belongs to no node, and reports this as its `faultyNode`. */
export const NO_NODE = -1;

/** What a score stage gives for a custom model that reports none. */
export const NO_ACCURACY = -1;

export function counterCount(spec: BackendSpec): number {
  return spec.shards.length + 1;
}

export interface Outcome {
  /** Rounds that were run to their end. */
  readonly rounds: number;
  /**
   * The lowest node whose weights stopped being finite, which happened in the round after the finished ones.
   */
  readonly faultyNode?: number;
  /** What the plan's stages gave, in order. */
  readonly results: Float64Array;
}

/**
 * Holds the rows, the shards, the slots (float32 vectors of the model's size) and the scalars (doubles), both
 * zero at first. It runs plans and knows no algorithm. Reading and writing are for when no plan is under way.
 */
export interface Backend {
  readonly name: 'cpu' | 'cuda' | 'js';
  readonly instructionSet?: string;
  readonly threads: number;
  writeRows(firstRow: number, features: WrittenRows, targets: Float32Array): void;
  /** A faster `writeRows` for floats that are each one of 256 `values`, and are given as indices into those. */
  writeImages?(firstRow: number, pixels: Uint8Array, values: Float32Array, targets: Float32Array): void;
  /** Slots are read and written as flat vectors, end to end, in the order of the parameter table. */
  readSlots(first: number, count: number): Float32Array;
  writeSlots(first: number, vectors: Float32Array): void;
  readScalars(first: number, count: number): Float64Array;
  /**
   * The counters are the rows that each node has read, then each node's optimizer steps, and last the count
   * of step stages.
   */
  readCounters(): Float64Array;
  writeCounters(counters: Float64Array): void;
  /** Plans run in the order given. After a fault, every later one reports it and runs nothing. */
  run(plan: Plan): Promise<Outcome>;
  /** The rows that training has read since the backend was opened. It grows within a round, or else stays 0. */
  rowsTrained(): number;
  /** Every plan given so far stops before its next round. */
  pause(): void;
  /** Stops at once. Plans under way are rejected. */
  close(): void;
}

/**
 * A backend that can hand out a slot as it is stored, padding and all, which takes a single copy. Only a
 * backend of the same name can read that form.
 */
export interface StoringBackend extends Backend {
  /** The length of a stored slot, in floats. */
  readonly storedSize: number;
  readStored(slot: number, into: Float32Array): void;
  writeStored(slot: number, from: Float32Array): void;
}
