import type { BackendSpec, StoringBackend } from '../../backend/backend.js';
import type { NodeBlocks } from '../placement/node-blocks.js';
import type { RowShare } from '../placement/row-share.js';
import type { SlotMap } from '../placement/slot-map.js';
import type { Runner } from './runner.js';
import type { Courier, Manifest, Packing } from './transport.js';

/** What a rank knows of the whole run, and has of its own. */
export interface Site {
  readonly rank: number;
  /** Of the whole run. */
  readonly spec: BackendSpec;
  readonly blocks: NodeBlocks;
  readonly rows: RowShare;
  readonly slots: SlotMap;
  /** Local slots for other ranks' vectors, whose contents last for one stage. */
  readonly guests: readonly number[];
  readonly backend: StoringBackend;
  readonly courier: Courier;
  /** For nodes that this rank holds: the rows that they have read on other ranks since they last trained here. */
  readonly readElsewhere: Map<number, number>;
}

export type Step = (runner: Runner) => void | Promise<void>;

/** Gives some of the plan's results. `take` gives the next of those that a rank's own stages gave. */
export type Tally = (take: (rank: number) => number) => number[];

/** One rank's part in a plan of the whole run, as it is written. */
export interface Script extends Site {
  readonly steps: Step[];
  readonly tallies: Tally[];
  /** The slots whose last write was a compressor's. */
  readonly packings: Map<number, Packing>;
  /** The exchanges that have nothing but sums between them. */
  series?: { readonly incoming: Manifest[]; arrivals?: Promise<unknown>[] };
}

/** A series' messages are all expected at its first exchange, so that later ones arrive while sums are made. */
export function scriptExchange(script: Script, outgoing: Manifest, incoming: Manifest): void {
  script.series ??= { incoming: [] };
  const { courier, series } = script;
  const index = series.incoming.push(incoming) - 1;
  script.steps.push(async (runner) => {
    await runner.settle();
    courier.send(runner, outgoing);
    series.arrivals ??= courier.expect(series.incoming);
    await series.arrivals[index];
  });
}

export function scriptBroadcast(script: Script, root: number, locals: readonly number[]): void {
  // It lands where a series' messages do.
  script.series = undefined;
  script.steps.push((runner) => script.courier.broadcast(runner, root, locals));
}

export function noteWrite({ slots, packings }: Script, slot: number, rank: number): void {
  slots.noteWrite(slot, rank);
  packings.delete(slot);
}

/** Brings slots to every rank, and returns where they are on this one. No more of them than there are guests. */
export function scriptSharing(script: Script, wanted: readonly number[]): number[] {
  const { rank, slots, guests } = script;
  const locals = wanted.map((slot, index) =>
    slots.homeOf(slot) === rank || slots.kindOf(slot) === 'everywhere' ? slots.localOf(slot) : guests[index],
  );
  const homes = wanted.map((slot) => slots.homeOf(slot));
  for (const root of new Set(homes)) {
    const sent = locals.filter((_, index) => homes[index] === root);
    if (root >= 0) scriptBroadcast(script, root, sent);
  }
  return locals;
}
