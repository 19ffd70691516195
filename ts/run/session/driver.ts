// How a session reaches its backend, which may span several ranks.
import type { Backend, Outcome } from '../../backend/backend.js';
import type { Plan } from '../../plan/plan.js';
import type { Warn } from '../../support/warnings.js';
import type { Job } from './job.js';
import type { Planner } from './planner.js';

/** All that another rank needs to write the same plan. */
export type PlanRequest =
  | { readonly kind: 'start' | 'model' | 'evaluation' | 'goal' }
  /** This plan is not one that another rank can write, so it is sent along. */
  | { readonly kind: 'given' }
  | { readonly kind: 'rounds'; readonly first: number; readonly count: number; readonly timesAll: boolean };

/** A backend as a session uses it. Its state may be on other ranks, so reads and writes may be asynchronous. */
export interface Driver extends Pick<Backend, 'pause' | 'close'> {
  run(plan: Plan, request: PlanRequest): Promise<Outcome>;
  readSlots(first: number, count: number): Float32Array | Promise<Float32Array>;
  writeSlots(first: number, vectors: Float32Array): void | Promise<void>;
  readCounters(): Float64Array | Promise<Float64Array>;
  writeCounters(counters: Float64Array): void | Promise<void>;
}

/** Rank 0's driver for a backend that spans all ranks. */
export interface RankDriver extends Driver {
  readonly ranks: number;
  readonly machines: number;
  /** Opens this rank's own part of the backend, which is given all rows and keeps its share. */
  open(job: Job, planner: Planner, warn: Warn): Backend;
}
