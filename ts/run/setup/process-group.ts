// What rank 0 needs of the other ranks to set a run up. ../ranks provides it, and is loaded only under MPI.

import type { Relay } from '../../data/scan/row-passes.js';
import type { Identity } from '../persistence/checkpoint/identity.js';
import type { RankDriver } from '../session/driver.js';
import type { Job } from '../session/job.js';
import type { Continuation } from './continuation.js';
import type { SavedDefaults } from './saved-defaults.js';

/** What rank 0 has settled, from its options and a checkpoint. */
export interface Preparation {
  readonly seed: number;
  readonly savedDefaults?: SavedDefaults;
  readonly continuation?: Continuation;
  /** As for `DataFingerprint`. */
  readonly readsRows: boolean;
}

export interface ProcessGroup extends RankDriver, Relay {
  /** This rank's share of its machine's cores. */
  readonly cores: number;
  /** Tells the other ranks to read the data. */
  prepare(preparation: Preparation): Promise<void>;
  /** Waits for the other ranks, and refuses any that failed or that came to another run. */
  requireSame(job: Job, identity: Identity): Promise<void>;
}
