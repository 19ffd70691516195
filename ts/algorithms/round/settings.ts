// How the nodes train and average, with every default and `auto` settled.

import type { Parameter } from '../../model/parameters.js';
import type { Encoding } from '../../plan/compressors.js';
import type { Optimizer } from '../../plan/plan.js';
import type { Graph } from '../graphs/graph.js';
import type { Mesh } from '../graphs/mesh.js';
import type { Mixing } from '../graphs/mixing.js';
import type { Algorithm, ProtocolName } from '../interface/definition.js';
import type { RunSettings } from '../interface/round.js';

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

export interface SyncSettings extends GraphSettings, Habits {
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
