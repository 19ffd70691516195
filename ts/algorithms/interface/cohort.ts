import type { CompressorName } from '../../plan/compressors.js';
import type { AggregatorName, ForgeryName, PremixName } from '../robustness/rules.js';
import type { Scalar, Vector } from './handles.js';

/** How nodes take their local steps. What is left out is as the run's `local` options say. */
export interface LocalSteps {
  /** The weights that each node starts from. */
  readonly from: Vector;
  /** This is added to every gradient. */
  readonly correction?: Vector;
  /** Every gradient gains `proximal · (w − anchor)`. */
  readonly proximal?: number;
  /** What the proximal term pulls towards; by default, `from`. */
  readonly anchor?: Vector;
  /** A count for all nodes, or a scalar for each that does not depend on the data. */
  readonly steps?: number | Scalar;
  readonly learningRate?: number | Scalar;
  readonly batchSize?: number | 'full';
  /** One of the algorithm's `learners`, which has its own batches and optimizer state. */
  readonly learner?: string;
}

export interface Batch {
  /** By default, that of the local steps. */
  readonly batchSize?: number | 'full';
  /** One of the algorithm's `learners`, whose batches are taken. */
  readonly learner?: string;
}

export interface Sending {
  /** True for the run's `sync.compress` and `sync.errorFeedback`, or a compressor of the algorithm's own. */
  readonly compress?: boolean | CompressorName;
  /** What the message costs, for a vector that the algorithm has compressed by itself. */
  readonly bytes?: number;
}

/** How a server joins updates. What is left out is as the run's options say. */
export interface Aggregating {
  /** Giving either of these two replaces both of the run's. */
  readonly aggregator?: AggregatorName;
  readonly premix?: PremixName;
  /** Where an `aggregator` of `cclip` starts, such as its last result; by default, at 0. */
  readonly from?: Vector;
  /** How the run's `attackers` highest-numbered nodes forge their updates. Give both or neither. */
  readonly attack?: ForgeryName;
  readonly attackers?: number;
}

export interface Mixing<Value> {
  /** How far a node moves; by default, `sync.rate`. */
  readonly rate?: number;
  /** What the move is added to; by default, the mixed value itself. */
  readonly onto?: Value;
}

/** Some nodes, which all do the same. What a method returns is a value on each of them, unless it says otherwise. */
export interface CohortMethods<State> {
  /** The nodes' numbers. */
  readonly members: readonly number[];
  /** How many nodes there are. */
  readonly size: Scalar;
  /** Each node's share of the run's model. The shares of all the run's nodes sum to 1. */
  readonly share: Scalar;
  /** Each node's count of training rows. */
  readonly rows: Scalar;
  /** Each node's count of local steps in this round, as the `local` options give it. */
  readonly steps: Scalar;
  /** The local learning rate in this round, after its schedule. */
  readonly learningRate: Scalar;

  /** Takes local steps, and gives the weights after them. */
  train(steps: LocalSteps): Vector;
  /** As `train`, and also gives the mean loss of the batches, each before its step. */
  trainWithLoss(steps: LocalSteps): { readonly weights: Vector; readonly loss: Scalar };
  /** The mean loss of these weights on the node's whole shard or, given `batch`, on its next batch. */
  loss(weights: Vector, batch?: Batch): Scalar;
  /** The gradient of the loss on the node's next batch. Several weights share one batch. */
  gradient(weights: Vector, batch?: Batch): Vector;
  gradient(weights: readonly Vector[], batch?: Batch): Vector[];

  /** Sends a value to the server, the neighbours or the rest of the group, and gives what arrives. */
  send(value: Vector, how?: Sending): Vector;
  send(value: Scalar): Scalar;
  /** The sum of what was sent. The server has it or, under gossip, each member has its group's. */
  sum<Value extends Vector | Scalar>(sent: Value): Value;
  /** As `sum`, but the mean, weighted by the nodes' shares. */
  mean<Value extends Vector | Scalar>(sent: Value): Value;
  /** Joins the nodes' updates: by their `mean`, or by the run's aggregator, attack and privacy. */
  aggregate(sent: Vector, how?: Aggregating): Vector;
  /** The least of the scalars that were sent. */
  min(sent: Scalar): Scalar;
  max(sent: Scalar): Scalar;
  /** On a mesh: `onto + rate · (W · sent − sent)`, which by default is `W · sent`. */
  mix<Value extends Vector | Scalar>(sent: Value, how?: Mixing<Value>): Value;

  /** Some of these nodes. They can use the values that this cohort has computed. */
  pick(nodes: Iterable<number>): Cohort<State>;
  /** A scalar with a value of your own on each node. */
  each(valueAt: (node: number) => number): Scalar;
  /** A seeded draw from [0, 1) on each node. */
  random(): Scalar;
  /** A vector of seeded draws on each node: standard normal ones, or uniform ones from [0, 1). */
  noise(kind?: 'normal' | 'uniform'): Vector;
}

/** A cohort, whose properties are also the state of its nodes: read them, and assign to them. */
export type Cohort<State = unknown> = CohortMethods<State> & State & { weights: Vector };
