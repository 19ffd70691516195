// What rank 0 needs of the other ranks to set a run up. ../ranks provides it, and is loaded only under MPI.

import type { Identity } from '../persistence/checkpoint/identity.js';
import type { RankDriver } from '../session/driver.js';
import type { Job } from '../session/job.js';
import type { Continuation } from './continuation.js';
import type { SavedDefaults } from './saved-defaults.js';

export interface ProcessGroup extends RankDriver {
  /** This rank's share of its machine's cores. */
  readonly cores: number;
  /** Tells the other ranks to read the data, with the seed and the options that a checkpoint has settled. */
  prepare(
    seed: number,
    savedDefaults: SavedDefaults | undefined,
    continuation: Continuation | undefined,
  ): Promise<void>;
  /** Waits for the other ranks, and refuses any that failed or that came to another run. */
  requireSame(job: Job, identity: Identity): Promise<void>;
}
