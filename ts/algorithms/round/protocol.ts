import type { PlanBuilder } from '../../plan/builder.js';
import { byPosition, type Cohort, listed } from '../../plan/operands.js';
import type { SyncSettings } from '../resolve-sync.js';
import type { LocalSettings } from './local.js';

export type Phase = 'local steps' | 'averaging' | 'baseline';

/** All that a protocol is made from. */
export interface ProtocolSettings {
  readonly seed: number;
  readonly shardSizes: Int32Array;
  readonly local: LocalSettings;
  readonly sync: SyncSettings;
  /** How many nodes may be in flight at once. Results do not depend on it. */
  readonly window: number;
}

/** What a protocol writes its rounds into. */
export interface RoundContext {
  readonly plan: PlanBuilder;
  /** The indices of results that count nodes whose round was undone. */
  readonly skipResults: number[];
  /** Pairs of an initiator and a partner, end to end. */
  readonly contacts: number[];
  /** Says what the stages since the last call were for. */
  endPhase(phase: Phase): void;
}

/** Some nodes in ascending order, or undefined for all, which keeps the plan short. */
export type Nodes = Int32Array | undefined;

export interface RoundReport {
  readonly trained: Nodes;
  /** By nodes, once for each receiver. */
  readonly bytesSent: number;
  /** Those that share one link, and so take the longest. */
  readonly busiestBytes: number;
}

/** Turns rounds into stages. A round's stages are a pure function of the seed and its number. */
export interface Protocol {
  /** Each node's slot of weights, where nodes keep their own. */
  readonly nodeSlots?: Int32Array;
  /** Those that hold the starting weights before the first round. */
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
