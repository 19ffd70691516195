// How the nodes train and average, with every default and `auto` settled.

import type { Encoding } from '../../plan/compressors.js';
import type { Optimizer } from '../../plan/plan.js';
import type { Graph } from '../graphs/graph.js';
import type { Mixing } from '../graphs/mixing.js';

export const PROTOCOLS = ['gossip', 'server', 'mesh'] as const;
export type ProtocolName = (typeof PROTOCOLS)[number];

export interface GraphSettings {
  readonly graph: Graph;
  /** For a mesh. */
  readonly mixing: Mixing;
  /** Present when the graph came from a file. The rows of an edge list are −1 and then a node's neighbours. */
  readonly matrix?: { readonly path: string; readonly rows: readonly Float64Array[] };
}

export interface SyncSettings extends GraphSettings {
  readonly protocol: ProtocolName;
  readonly participants: number;
  /** Infinity for all. */
  readonly groups: number;
  /** Each node's share of the run's model; they sum to 1. */
  readonly shares: Float64Array;
  readonly encoding: Encoding;
  readonly rate: number;
  readonly dropout: number;
  readonly errorFeedback: boolean;
  readonly controlVariates: boolean;
  /** The caller's function stands in for the server's sum. */
  readonly hasOwnAggregate: boolean;
  /** The server's. */
  readonly optimizer: Optimizer;
  readonly trainable: number;
  readonly hasFrozen: boolean;
  /** Of a mesh, where it is cheap to find. */
  readonly spectralGap?: number;
}

export interface LocalSettings {
  readonly steps: number;
  /** In place of `steps`. */
  readonly epochs?: number;
  /** No node takes more steps than this in all rounds together. */
  readonly maxSteps: number;
  readonly batchSize: number;
  readonly optimizer: Optimizer;
  /** The factor on the learning rate in a round. */
  readonly schedule: (round: number) => number;
  readonly proximal: number;
  readonly keepsState: boolean;
  readonly undoesFaults: boolean;
}
