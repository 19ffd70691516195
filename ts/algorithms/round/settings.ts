// How the nodes train and average, with every default and `auto` settled.

import type { Parameter } from '../../model/parameters.js';
import type { Encoding } from '../../plan/compressors.js';
import type { Optimizer } from '../../plan/plan.js';
import type { Graph } from '../graphs/graph.js';
import type { Mesh } from '../graphs/mesh.js';
import type { Mixing } from '../graphs/mixing.js';
import type { Algorithm, ProtocolName } from '../interface/definition.js';
import type { RunSettings } from '../interface/round.js';
import type { Spending } from '../privacy/accountant.js';
import type { Aggregation, Forgery } from '../robustness/rules.js';

export interface NetworkSettings {
  /** The speed of a link, in bytes per second. */
  readonly bandwidth: number;
  /** The mean time that a node takes to train on one row. */
  readonly rowSeconds: number;
}

export interface GraphSettings {
  /** Each round's graph under `mesh`, in turn. If there are several, `graph` and `mixing` are their mean. */
  readonly meshes: readonly Mesh[];
  readonly graph: Graph;
  /** The mixing weights. Only a mesh uses them. */
  readonly mixing: Mixing;
  /**
   * The file that the graph came from, if any, with its contents for the run's fingerprint. For an edge list,
   * a row is −1 followed by a node's neighbours.
   */
  readonly matrix?: { readonly path: string; readonly rows: readonly Float64Array[] };
}

/** What a trial of the algorithm's first rounds has shown. */
export interface Habits {
  /**
   * - `once`: every round is traced alike, so one trace serves for all.
   * - `each round`: a round goes by its number, its memory or a draw in JavaScript.
   * - `with pauses`: it also waits for the backend.
   */
  readonly traced: 'once' | 'each round' | 'with pauses';
  /** The run's options that would have no effect on its rounds. */
  readonly ignored: readonly string[];
  /** Whether it draws `sync.participants` nodes. */
  readonly samples: boolean;
  /** A hash of what those rounds compute. Only a user's algorithm has it. */
  readonly traceFingerprint?: string;
  /** Likewise for the first so many rounds, if they are not all alike. */
  readonly hashRounds?: (rounds: number) => Promise<string>;
  /** Whether it spells out its neighbours or its groups, and never uses the run's graph. */
  readonly hasOwnGraph?: boolean;
}

export interface Robustness {
  /** It is absent under the plain weighted mean. */
  readonly aggregation?: Aggregation;
  /** The nodes from this one on attack. Without attackers it is the count of all. */
  readonly honestNodes: number;
  /** The attackers either forge their updates or train on flipped labels. */
  readonly forgery?: Forgery;
  readonly flipsLabels: boolean;
}

/** DP-FedAvg (McMahan et al., 2018). */
export interface Privacy {
  readonly clip: number;
  /** The noise's deviation, in units of `clip`. */
  readonly noise: number;
  /** Each node's chance of taking part in a round. */
  readonly rate: number;
  readonly delta: number;
  /** It decides the noise and the cohorts. */
  readonly key: Uint8Array;
  /** Whether the key follows from the seed, and so is no secret. */
  readonly hasPublicKey: boolean;
  /** Whether that is so of this run, or of one that led to its starting weights. Then ε protects nobody. */
  readonly isSimulated: boolean;
  /** The private runs that led to the starting weights, and then this one, after so many rounds. */
  runsAfter(rounds: number): readonly Spending[];
  /** The ε that is spent after so many rounds, with that of the starting weights. Without noise there is none. */
  epsilonAfter(rounds: number): number | undefined;
  /** Refuses a count of rounds that would pass `privacy.epsilon`. */
  requireAffordable(rounds: number): void;
  /** Refuses what the bound does not cover. `problem` follows "cannot go with". */
  refuse(problem: string): never;
}

export interface SyncSettings extends GraphSettings, Habits, Robustness {
  readonly privacy?: Privacy;
  /** The algorithm whose round runs. */
  readonly rule: Algorithm;
  /** Whether the options alone describe that round: it is gossip, a mesh or a server's average. */
  readonly isStandardRule: boolean;
  readonly isBuiltIn: boolean;
  /** The values of the algorithm's own options, and of the run's that it may read. */
  readonly options: Readonly<Record<string, unknown>>;
  readonly settings: RunSettings;
  /** Names an option and the place that set it. */
  readonly placeOf: (key: string) => string;
  readonly protocol: ProtocolName;
  readonly participants: number;
  /** The gossip groups in a round; Infinity goes on until every node has had its turn. */
  readonly groups: number;
  /** Each node's share of the run's model; they sum to 1. */
  readonly shares: Float64Array;
  readonly encoding: Encoding;
  /** γ, which is how far a node moves towards the average under gossip or mesh. */
  readonly rate: number;
  readonly dropout: number;
  readonly errorFeedback: boolean;
  readonly controlVariates: boolean;
  /** Whether `sync.aggregate` replaces the server's weighted sum. */
  readonly hasOwnAggregate: boolean;
  /** The server's optimizer. */
  readonly optimizer: Optimizer;
  /** The number of parameters that are not frozen. */
  readonly trainable: number;
  /** The values of buffers, which go uncompressed with each model or update. */
  readonly buffers: number;
  readonly hasFrozen: boolean;
  /** The state of the nodes that is their own model, such as `weights`, if they have one. */
  readonly scored?: string;
  /** The tensors that stay on their node. Each node has its own in the state `localLayers`. */
  readonly localTensors: readonly Parameter[];
  /** Only a mesh has it, and only if its graph is complete or small. */
  readonly spectralGap?: number;
}

export interface LocalSettings {
  readonly steps: number;
  /** If set, it decides each node's steps in place of `steps`. */
  readonly epochs?: number;
  /** No node takes more steps than this in all rounds together. */
  readonly maxSteps: number;
  readonly batchSize: number;
  readonly optimizer: Optimizer;
  /** The factor on the learning rate in a round. */
  readonly schedule: (round: number) => number;
  readonly proximal: number;
  /** Whether a node's optimizer state lasts from round to round. */
  readonly keepsState: boolean;
  /** Whether a node's round is undone when its weights stop being finite, rather than ending the run. */
  readonly undoesFaults: boolean;
}
