// Combine stages. A sum is made on each rank that keeps its target, from the very terms of one
// process in their order, so it has the same bits.

import { AT_HAND } from '../placement/slot-map.js';
import { noteWrite, type Script, scriptExchange } from './rank-schedule.js';
import { scriptRelay } from './relay.js';
import type { Parcel } from './transport.js';

export interface Combination {
  readonly sources: readonly number[];
  readonly coefficients: readonly number[];
  readonly targets: readonly number[];
}

/** Parcels by rank, and then by slot, so that each vector goes to a rank once. */
type Parcels = Map<number, Map<number, Parcel>>;

function addParcel(parcels: Parcels, peer: number, slot: number, parcel: Parcel): void {
  const known = parcels.get(peer) ?? new Map<number, Parcel>();
  if (!known.has(slot)) parcels.set(peer, known.set(slot, parcel));
}

function manifestOf(parcels: Parcels): Map<number, Parcel[]> {
  return new Map([...parcels].map(([peer, bySlot]) => [peer, [...bySlot.values()]]));
}

function makersOf({ slots }: Script, { sources, targets }: Combination): number[] {
  const makers: number[] = [];
  const add = (rank: number): void => {
    if (rank !== AT_HAND && !makers.includes(rank)) makers.push(rank);
  };
  const kind = slots.kindOf(targets[0]);
  if (kind === 'writer' || kind === 'sources') {
    for (const source of sources) add(slots.homeOf(source));
    // The server's terms ascend, so sums flow to lower ranks, and none waits before its own nodes have trained.
    return kind === 'writer' ? makers.slice(0, 1) : makers;
  }
  for (const target of targets) {
    add(slots.homeOf(target));
    for (const rank of slots.copiesOf(target)) add(rank);
  }
  return makers;
}

/** As many at a time as there are guests for their terms from other ranks. */
function scriptOwnSums(script: Script, own: readonly Combination[], incoming: Parcels): void {
  const { rank, slots, guests, courier } = script;
  for (let next = 0; next < own.length; ) {
    const seats = new Map<number, number>();
    const batch: Combination[] = [];
    for (; next < own.length; next++) {
      const { sources, coefficients, targets } = own[next];
      const arriving = sources.filter((slot) => !slots.isOn(rank, slot) && !seats.has(slot));
      if (seats.size + arriving.length > guests.length) break;
      for (const slot of arriving) seats.set(slot, guests[seats.size]);
      batch.push({
        sources: sources.map((slot) => seats.get(slot) ?? slots.localOf(slot)),
        coefficients,
        targets: targets.map((slot) => slots.localOf(slot)),
      });
    }
    if (batch.length === 0) throw new RangeError('A sum has more terms than a rank has room for.');
    const arrivals = [...seats].map(([slot, guest]) => ({
      parcel: incoming.get(slots.homeOf(slot))?.get(slot) as Parcel,
      guest,
    }));
    if (arrivals.length > 0) {
      script.steps.push(async (runner) => {
        await runner.settle();
        for (const { parcel, guest } of arrivals) courier.unwrap(parcel, guest);
      });
    }
    script.steps.push(({ plan }) => {
      plan.combineStage();
      for (const { sources, coefficients, targets } of batch) plan.combine(sources, coefficients, targets);
    });
  }
}

export function scriptSums(script: Script, stage: readonly Combination[]): void {
  const { rank, slots, packings } = script;
  const outgoing: Parcels = new Map();
  const incoming: Parcels = new Map();
  const own: Combination[] = [];
  const writes: number[] = [];
  for (const combination of stage) {
    const { sources, coefficients, targets } = combination;
    if (slots.kindOf(targets[0]) === 'everywhere') {
      scriptRelay(script, combination);
      continue;
    }
    const makers = makersOf(script, combination);
    for (const slot of sources) {
      const home = slots.homeOf(slot);
      for (const maker of makers) {
        if ((maker !== rank && home !== rank) || slots.isOn(maker, slot)) continue;
        const packing = packings.get(slot);
        if (packing) packing.leaves = true;
        if (maker === rank) addParcel(incoming, home, slot, { packing });
        else addParcel(outgoing, maker, slot, { packing, local: slots.localOf(slot) });
      }
    }
    if (makers.includes(rank)) {
      const isKept = (slot: number): boolean => slots.kindOf(slot) === 'writer' || slots.isOn(rank, slot);
      own.push({ sources, coefficients, targets: targets.filter(isKept) });
    }
    for (const target of targets) writes.push(target, makers[0]);
  }
  if (outgoing.size + incoming.size > 0) scriptExchange(script, manifestOf(outgoing), manifestOf(incoming));
  scriptOwnSums(script, own, incoming);
  for (let at = 0; at < writes.length; at += 2) noteWrite(script, writes[at], writes[at + 1]);
}
