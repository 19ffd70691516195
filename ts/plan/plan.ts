// What a plan is, and the settings that its stages carry. The stages themselves are in stages.ts.

/** A series of stages. Each is an opcode and its integers in `words`, and its real values in `numbers`. */
export interface Plan {
  readonly words: Int32Array;
  readonly numbers: Float64Array;
}

/** The largest count that a plan can hold. As a batch size, it takes every shard whole. */
export const MAX_COUNT = 2 ** 31 - 1;

// A plan names each of these choices by its index in these lists.
export const OPTIMIZERS = ['sgd', 'adamw'] as const;
export const COMPRESSORS = ['fp16', 'qsgd', 'topk'] as const;
export const REDUCTIONS = ['sum', 'min', 'max'] as const;
export const AGGREGATORS = ['mean', 'median', 'trimmed', 'krum', 'multikrum', 'geomedian', 'cclip'] as const;
export const PREMIXES = ['none', 'nnm', 'buckets'] as const;
export const DISTRIBUTIONS = ['normal', 'uniform'] as const;

export type ReductionKind = (typeof REDUCTIONS)[number];
export type Distribution = (typeof DISTRIBUTIONS)[number];

export interface Optimizer {
  readonly kind: (typeof OPTIMIZERS)[number];
  readonly learningRate: number;
  readonly momentum: number;
  readonly nesterov: boolean;
  readonly weightDecay: number;
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;
}

/** Counts the vectors of state that an optimizer keeps: none, a velocity, or AdamW's two moments. */
export function momentCount({ kind, momentum }: Optimizer): number {
  return kind === 'adamw' ? 2 : Number(momentum > 0);
}

export interface Compressor {
  readonly kind: (typeof COMPRESSORS)[number];
  /** The number of levels for qsgd, the number of values to keep for topk, and otherwise 1. */
  readonly amount: number;
  /** qsgd divides its result by this. */
  readonly divisor: number;
}
