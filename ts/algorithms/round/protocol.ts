import type { ModelShape } from '../../model/shape.js';
import type { PlanBuilder } from '../../plan/builder.js';
import type { IntList } from '../../support/int-list.js';
import type { LocalSettings, NetworkSettings, SyncSettings } from './settings.js';

export type Phase = 'local steps' | 'averaging' | 'baseline';

export interface ProtocolSettings {
  readonly seed: number;
  readonly shardSizes: Int32Array;
  readonly local: LocalSettings;
  readonly sync: SyncSettings;
  readonly shape: ModelShape;
  /** Present when the clock is simulated. */
  readonly network?: NetworkSettings;
  /** How many of a server's cohort train at once. It bounds the memory, and results do not depend on it. */
  readonly window: number;
}

/** What rounds are written into. Their counts add up. */
export interface RoundContext {
  readonly plan: PlanBuilder;
  /** Whether the plan is for several ranks. */
  readonly isSharded: boolean;
  samples: number;
  bytesSent: number;
  /** The bytes that a server sent to the nodes. */
  bytesReceived: number;
  /** The rounds that had too few updates for their aggregator. */
  shortRounds: number;
  /** These are kept for each round, so that their sum does not depend on how rounds are grouped into plans. */
  readonly simulatedSeconds: number[];
  /** The algorithm's memory as JSON, after the rounds so far. It is absent until a round has used it. */
  memory: string | undefined;
  /** The indices of results that count nodes whose round was undone. */
  readonly skipResults: number[];
  /** Whether the phases are timed, which puts stages of their own between them. */
  readonly timesAll: boolean;
  /** The gossip contacts: an initiator and then its partner, one pair after another. */
  readonly contacts: IntList;
  /** Has the backend grow, if it has fewer slots or scalars than this. */
  makeRoom(slots: number, scalars: number): void;
  /** Labels the stages that were added since the last call, so that the phase can be timed. */
  endPhase(phase: Phase): void;
}

/** A stage that copies one slot into others. */
export function planCopy(plan: PlanBuilder, from: number, targets: ArrayLike<number>): void {
  plan.combineStage();
  plan.combine([from], [1], targets);
}
