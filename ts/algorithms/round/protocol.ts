import type { PlanBuilder } from '../../plan/builder.js';
import { byPosition, type Cohort, listed } from '../../plan/operands.js';
import type { LocalSettings, SyncSettings } from './settings.js';

export type Phase = 'local steps' | 'averaging' | 'baseline';

export interface ProtocolSettings {
  readonly seed: number;
  readonly shardSizes: Int32Array;
  readonly local: LocalSettings;
  readonly sync: SyncSettings;
  /** How many of a server's cohort train at once. It bounds the memory, and results do not depend on it. */
  readonly window: number;
}

/** What a protocol writes its rounds into. */
export interface RoundContext {
  readonly plan: PlanBuilder;
  /** The indices of results that count nodes whose round was undone. */
  readonly skipResults: number[];
  /** The gossip contacts: an initiator and then its partner, one pair after another. */
  readonly contacts: number[];
  /** Labels the stages that were added since the last call, so that the phase can be timed. */
  endPhase(phase: Phase): void;
}

/** Some nodes in ascending order, or undefined for all, which keeps the plan short. */
export type Nodes = Int32Array | undefined;

export interface RoundReport {
  readonly trained: Nodes;
  /** The bytes that nodes sent, counted once for each receiver. */
  readonly bytesSent: number;
  /** The bytes on the busiest link, which decide the round's simulated transfer time. */
  readonly busiestBytes: number;
}

/** Turns rounds into stages. A round's stages are a pure function of the seed and its number. */
export interface Protocol {
  /** Each node's slot of weights, where nodes keep their own. */
  readonly nodeSlots?: Int32Array;
  /** The slots that must hold the starting weights before the first round. */
  readonly startSlots: Int32Array;
  planRound(context: RoundContext, round: number): RoundReport;
  /** Puts the run's model into `slot`. */
  planModel(plan: PlanBuilder, slot: number): void;
}

export function cohortOf(nodes: Nodes, total: number, firstNode: number = 0): Cohort {
  return nodes
    ? { count: nodes.length, nodes: listed(nodes) }
    : { count: total, nodes: byPosition(firstNode) };
}

/** A stage that copies one slot into others. */
export function planCopy(plan: PlanBuilder, from: number, targets: ArrayLike<number>): void {
  plan.combineStage();
  plan.combine([from], [1], targets);
}
