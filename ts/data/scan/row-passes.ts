// Passes over many rows, whose result may depend on the rows' order.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { refuse } from '../../support/errors.js';

const ROWS_AT_ONCE = 1 << 16;
const MILLISECONDS_A_TURN = 20;

/** Lets the ranks of a run take turns at a pass, so that each reads only its share of the rows. */
export interface Relay {
  readonly rank: number;
  readonly ranks: number;
  /**
   * Every rank calls it once for each turn. It gives the `state` of the rank whose turn it is, or nothing if that
   * rank has failed or is on another `topic`.
   */
  pass<State>(topic: string, turn: number, state: State | undefined): Promise<State | undefined>;
}

export interface PassHooks {
  readonly signal?: AbortSignal;
  readonly relay?: Relay;
}

export interface RowPass<State> {
  /** Tells it from other passes. */
  readonly topic: string;
  readonly isOnDisk: boolean;
  readonly rows: Int32Array;
  /** It must survive a structured clone. */
  readonly state: State;
  add(rows: Int32Array, state: State): void;
}

/** Hands all rows to `add`, in their order, and returns the state that it leaves. */
export async function passOver<State>(
  pass: RowPass<State>,
  { signal, relay }: PassHooks = {},
): Promise<State> {
  const { rows, isOnDisk } = pass;
  let { state } = pass;
  let lastTurn = performance.now();
  const addShare = async (share: number, shares: number): Promise<void> => {
    const [first, end] = [share, share + 1].map((each) => Math.floor((each * rows.length) / shares));
    for (let at = first; at < end; at += ROWS_AT_ONCE) {
      pass.add(rows.subarray(at, Math.min(at + ROWS_AT_ONCE, end)), state);
      if (!isOnDisk || performance.now() - lastTurn < MILLISECONDS_A_TURN) continue;
      await nextTurn();
      lastTurn = performance.now();
      if (signal?.aborted) refuse('ABORTED', 'Stopped while reading the rows.', signal.reason);
    }
  };
  if (!isOnDisk || !relay) {
    await addShare(0, 1);
    return state;
  }
  for (let turn = 0; turn < relay.ranks; turn++) {
    const isOwn = turn === relay.rank;
    if (isOwn) await addShare(turn, relay.ranks);
    const passed = await relay.pass(`${pass.topic} of ${rows.length}`, turn, isOwn ? state : undefined);
    if (passed) state = passed;
    else if (!isOwn) await addShare(turn, relay.ranks);
  }
  return state;
}
