// All that ts/algorithms knows of a run's options. ts/options/algorithm-options.ts declares them, with their help.
import type { CompressorName } from '../plan/compressors.js';
import type { Optimizer } from '../plan/plan.js';
import type { KeysOf, Origins } from '../support/origins.js';
import type { Topology } from './graphs/topology.js';
import type { ProtocolName } from './round/settings.js';

/** The options that the `local` and the `server` sections share. */
interface OptimizerOptions extends Omit<Optimizer, 'kind' | 'learningRate'> {
  readonly optimizer: Optimizer['kind'];
}

/** The `sync` section. */
interface SyncOptions {
  readonly protocol: ProtocolName;
  readonly participants?: number;
  readonly groups: number | 'all';
  readonly topology: Topology;
  readonly matrix?: string;
  readonly compress: CompressorName;
  readonly weighting: 'size' | 'uniform';
  readonly rate?: number;
  readonly errorFeedback: boolean;
  readonly controlVariates: boolean;
  readonly dropout: number;
  /** The user's aggregation function. Only the backend calls it. */
  readonly aggregate?: unknown;
}

export interface AlgorithmSpec {
  readonly local: OptimizerOptions;
  readonly server: OptimizerOptions & { readonly learningRate: number };
  readonly sync: SyncOptions;
  readonly origins: Origins<KeysOf<'local', OptimizerOptions> | KeysOf<'sync', SyncOptions>>;
}

export function optimizerOf(options: OptimizerOptions, learningRate: number): Optimizer {
  const { optimizer: kind, momentum, nesterov, weightDecay, beta1, beta2, epsilon } = options;
  return { kind, learningRate, momentum, nesterov, weightDecay, beta1, beta2, epsilon };
}
