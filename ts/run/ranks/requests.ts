// Rank 0 drives a run as a single process would, and sends the other ranks a request for each collective step.

import type { PlacedBlock } from '../../algorithms/round/slots.js';
import type { Failure } from '../../cluster/mpi/world.js';
import type { Plan } from '../../plan/plan.js';
import type { TrainResult } from '../run.js';
import type { PlanRequest } from '../session/driver.js';
import type { Preparation } from '../setup/process-group.js';
import type { WindowRoom } from '../setup/window.js';

/** A TrainResult in a form that can be sent to other ranks. */
type SerializedResult = Omit<TrainResult, 'model'> & { readonly weights: Float32Array };

/** A plan that only rank 0 can write, with the slots that it has laid out so far. */
export interface Shipment {
  readonly plan: Plan;
  readonly blocks: readonly PlacedBlock[];
}

export type RankRequest =
  | (PlanRequest & { readonly shipment?: Shipment })
  /** `windowRoom` is rank 0's, since all ranks must write the same plans. */
  | (Preparation & { readonly kind: 'prepare'; readonly windowRoom: WindowRoom })
  /** A turn of a pass over the rows, while the ranks prepare. */
  | { readonly kind: 'relay' }
  | { readonly kind: 'compare' | 'readCounters' | 'writeCounters' }
  | { readonly kind: 'readSlots' | 'writeSlots'; readonly first: number; readonly count: number }
  /** A dry run that succeeds has neither a result nor a failure. */
  | { readonly kind: 'end'; readonly result?: SerializedResult; readonly failure?: Failure };

/** Each rank's entry in the gather that carries a request. Only rank 0's entry holds the request. */
export interface Envelope {
  /** Ranks of different releases must get as far as comparing their versions, so this key must not change. */
  readonly order?: RankRequest;
  /** The bytes that this rank has sent since the run began. */
  readonly bytesSent: number;
  /** What the rank whose turn it was has left of a pass. */
  readonly relayed?: { readonly topic: string; readonly state: unknown };
}

export function relayedIn<State>({ relayed }: Envelope, topic: string): State | undefined {
  return relayed?.topic === topic ? (relayed.state as State) : undefined;
}
