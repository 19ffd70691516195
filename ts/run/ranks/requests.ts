// Rank 0 runs the run as one process would, and tells the others each thing that takes them all.
import type { Failure } from '../../cluster/mpi/world.js';
import type { TrainResult } from '../run.js';
import type { PlanRequest } from '../session/driver.js';
import type { SavedDefaults } from '../setup/saved-defaults.js';

/** A TrainResult as it travels. */
type SerializedResult = Omit<TrainResult, 'model'> & { readonly weights: Float32Array };

export type RankRequest =
  | PlanRequest
  /** The server's window, and so its plans, depend on `threads`. */
  | {
      readonly kind: 'prepare';
      readonly seed: number;
      readonly savedDefaults?: SavedDefaults;
      readonly threads: number;
    }
  | { readonly kind: 'compare' | 'readCounters' | 'writeCounters' }
  | { readonly kind: 'readSlots' | 'writeSlots'; readonly first: number; readonly count: number }
  /** A dry run that goes well has neither. */
  | { readonly kind: 'end'; readonly result?: SerializedResult; readonly failure?: Failure };

/** What each rank says in the gather that carries an order. */
export interface Envelope {
  readonly request?: RankRequest;
  /** Since the run began. */
  readonly bytesSent: number;
}
