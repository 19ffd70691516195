// A traced round: operations over values, each of which is written once.
import type { Rest } from '../../support/slices.js';
import type { RoundContext } from '../round/protocol.js';
import type { Known } from './known.js';
import type { Location, Window } from './location.js';
import type { Roster } from './roster.js';
import type { Scratch } from './scratch.js';

/** So many nodes are planned in a millisecond or two. */
export const NODES_AT_ONCE: number = 1 << 11;

export type ValueType = 'vector' | 'scalar';

/** A place that is settled before any scratch is: a state, or the slots that a sum lends. */
export interface Home {
  readonly location: Location;
  /** Whether other ranks keep it too, by repeating the sums that write it. Nothing else may write there. */
  readonly hasReplicas?: boolean;
}

export class Value {
  readonly type: ValueType;
  /** The nodes that each have one. The server's value has none. */
  readonly roster: Roster | undefined;
  home: Home | undefined;
  /** The allocator sets it, unless the value has a home or its operation has set it. */
  location!: Location;
  /** Where the same numbers are to be found from now on, since a state has been written. */
  successor: Value | undefined;
  /** Whether a handle stands for it, so that code after a pause may still use it. */
  isHeld = false;
  /** The operation that writes it. */
  source!: Op;
  /** Its first and last operation, by their places in the program under way. It is −1 if an earlier one wrote it. */
  bornAt = -1;
  diesAt = -1;

  constructor(type: ValueType, roster: Roster | undefined, home?: Home) {
    this.type = type;
    this.roster = roster;
    if (home) this.settleIn(home);
  }

  get current(): Value {
    return this.successor?.current ?? this;
  }

  settleIn(home: Home): void {
    this.home = home;
    this.location = home.location;
  }
}

/** The `variantIn` of an operation whose stages depend on the round only through these. */
export function steadyWith(...knowns: readonly Known[]): Op['variantIn'] {
  return knowns.every(({ isSteady }) => isSteady) ? () => 0 : undefined;
}

export interface Op {
  /** The nodes that do it. The server's operation has none. */
  readonly roster: Roster | undefined;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  /** The inputs that the first output may overwrite. */
  readonly inPlace?: readonly Value[];
  /** Whether it must run even if nothing reads its outputs. */
  readonly hasEffect?: boolean;
  /** A `copy` is dropped if its input can be written where its output goes. A `combine` has only sums as stages. */
  readonly kind?: 'copy' | 'combine' | 'groupSum';
  /** Takes what scratch it needs beside its outputs. */
  prepare?(scratch: Scratch, windowSize: number): void;
  /**
   * Two rounds for which this gives the same number get the same stages from it, if their nodes are the same. It is
   * absent if they never do.
   */
  readonly variantIn?: (round: number) => number;
  /** These are called before the roster's first window, and before the first operation of each window. */
  begin?(context: RoundContext, round: number): void;
  beginWindow?(window: Window): void;
  /** With more than NODES_AT_ONCE nodes, it may leave some of the work for later. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most operations return nothing
  plan?(context: RoundContext, round: number, window: Window): Rest | void;
}
