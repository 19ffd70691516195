// All that ts/algorithms knows of a run's options. ts/options/algorithm-options.ts declares them, with their help.
import type { CompressorName } from '../plan/compressors.js';
import type { Optimizer } from '../plan/plan.js';
import type { KeysOf, Origins } from '../support/origins.js';
import type { Topology } from './graphs/topology.js';
import type { Algorithm, ProtocolName } from './interface/definition.js';

import type { AggregatorName, AttackName, PremixName } from './robustness/rules.js';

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
  readonly aggregator: AggregatorName;
  readonly premix: PremixName;
  /** The user's aggregation function. Only the backend calls it. */
  readonly aggregate?: unknown;
}

interface AttackOptions {
  readonly kind: AttackName;
  readonly nodes?: number;
}

/** What the option `algorithm` stands for. */
export interface ChosenAlgorithm {
  readonly definition: Algorithm;
  /** The values of its own options, by their names within its section. */
  readonly options: Readonly<Record<string, unknown>>;
  readonly isBuiltIn: boolean;
  /** A hash of the source of a user's algorithm. */
  readonly fingerprint?: string;
}

export interface AlgorithmSpec {
  readonly chosen: ChosenAlgorithm;
  readonly model: { readonly localLayers?: readonly string[] };
  /** Whether the user has changed an option from the value that it would have anyway. */
  changed(key: string): boolean;
  readonly local: OptimizerOptions & {
    readonly steps: number;
    readonly proximal: number;
    readonly keepState: boolean;
  };
  readonly server: OptimizerOptions & { readonly learningRate: number };
  readonly sync: SyncOptions;
  readonly attack: AttackOptions;
  readonly origins: Origins<
    | KeysOf<'local', OptimizerOptions>
    | KeysOf<'sync', SyncOptions>
    | KeysOf<'attack', AttackOptions>
    | 'model.localLayers'
  >;
}

export function optimizerOf(options: OptimizerOptions, learningRate: number): Optimizer {
  const { optimizer: kind, momentum, nesterov, weightDecay, beta1, beta2, epsilon } = options;
  return { kind, learningRate, momentum, nesterov, weightDecay, beta1, beta2, epsilon };
}
