// What a run on rank 0 needs of the other ranks. ranks/ provides it, and loads only then.
import type { Backend, Outcome } from '../../backend/backend.js';
import type { Plan } from '../../plan/plan.js';
import type { Warn } from '../../support/warnings.js';
import type { Identity } from '../persistence/identity.js';
import type { Kept } from '../setup/kept-options.js';
import type { Job } from '../setup/prepare-job.js';
import type { Planner } from './planner.js';

/** All that another rank needs to write the same plan. */
export type PlanRequest =
  | { readonly kind: 'start' | 'model' | 'evaluation' | 'goal' }
  | { readonly kind: 'rounds'; readonly first: number; readonly count: number; readonly timesAll: boolean };

/** A backend as a session uses it. Its state may lie on other ranks, and so take time to reach. */
export interface Driver extends Pick<Backend, 'pause' | 'close'> {
  run(plan: Plan, request: PlanRequest): Promise<Outcome>;
  readSlots(first: number, count: number): Float32Array | Promise<Float32Array>;
  writeSlots(first: number, vectors: Float32Array): void | Promise<void>;
  readCounters(): Float64Array | Promise<Float64Array>;
  writeCounters(counters: Float64Array): void | Promise<void>;
}

export interface ProcessGroup extends Driver {
  readonly ranks: number;
  readonly machines: number;
  /** This rank's share of its machine's. */
  readonly cores: number;
  /** The others start to read the data, with what a checkpoint has settled. */
  prepare(seed: number, kept: Kept | undefined): Promise<void>;
  /** This rank's part, which takes all rows and keeps its own. */
  open(job: Job, planner: Planner, warn: Warn): Backend;
  /** Waits for the others, and refuses any that failed or that has another run. */
  requireSame(job: Job, identity: Identity): Promise<void>;
}
