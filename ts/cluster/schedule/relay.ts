// A sum that every rank keeps, such as the mean of all nodes. One process adds its terms in order, in
// double, and rounds once. So here the unrounded sum passes from rank to rank, each adding its own
// terms, and the last rounds it and broadcasts it.
//
// Slots hold floats, so a double travels as limbs: its nearest float, then the nearest float to what
// is left, and so on. Each limb is scaled up by a power of two, which is exact, so that it does not
// underflow. Three hold any double above 2^-143; the fourth serves sums of subnormal weights.

import { AT_HAND } from '../placement/slot-map.js';
import { type Script, scriptBroadcast, scriptExchange } from './rank-schedule.js';
import type { Combination } from './sums.js';
import type { Parcel } from './transport.js';

const LIMB_SCALES = [1, 2 ** 23, 2 ** 46, 2 ** 69];

/** For the limbs that come, and those that go. */
export const RELAY_GUESTS: number = 2 * LIMB_SCALES.length;

/** Consecutive terms on one rank. */
interface Leg {
  readonly rank: number;
  readonly first: number;
}

function legsOf({ slots }: Script, sources: readonly number[]): Leg[] {
  const legs: Leg[] = [];
  for (const [index, slot] of sources.entries()) {
    const rank = slots.homeOf(slot);
    if (rank !== AT_HAND && rank !== legs.at(-1)?.rank)
      legs.push({ rank, first: legs.length === 0 ? 0 : index });
  }
  return legs;
}

function scriptSum({ steps }: Script, { sources, coefficients, targets }: Combination): void {
  steps.push(({ plan }) => {
    plan.combineStage();
    plan.combine(sources, coefficients, targets);
  });
}

function scriptReceiving(script: Script, peer: number): number[] {
  const { guests, courier, steps } = script;
  const limbs = guests.slice(0, LIMB_SCALES.length);
  const parcels = limbs.map((): Parcel => ({}));
  scriptExchange(script, new Map(), new Map([[peer, parcels]]));
  steps.push(() => {
    for (const [index, limb] of limbs.entries()) courier.unwrap(parcels[index], limb);
  });
  return limbs;
}

function scriptPassingOn(script: Script, sources: number[], coefficients: number[], peer: number): void {
  const limbs = script.guests.slice(LIMB_SCALES.length, RELAY_GUESTS);
  for (const [index, scale] of LIMB_SCALES.entries()) {
    const taken = LIMB_SCALES.slice(0, index).map((earlier) => -1 / earlier);
    scriptSum(script, {
      sources: sources.concat(limbs.slice(0, index)),
      coefficients: coefficients.concat(taken).map((coefficient) => coefficient * scale),
      targets: [limbs[index]],
    });
  }
  const parcels = limbs.map((local): Parcel => ({ local }));
  scriptExchange(script, new Map([[peer, parcels]]), new Map());
}

export function scriptRelay(script: Script, combination: Combination): void {
  const { rank, slots } = script;
  const targets = combination.targets.map((slot) => slots.localOf(slot));
  const found = legsOf(script, combination.sources);
  const legs = found.length > 0 ? found : [{ rank, first: 0 }];
  for (const [index, leg] of legs.entries()) {
    if (leg.rank !== rank) continue;
    const next: Leg | undefined = legs[index + 1];
    const limbs = index > 0 ? scriptReceiving(script, legs[index - 1].rank) : [];
    const sources = limbs.concat(
      combination.sources.slice(leg.first, next?.first).map((slot) => slots.localOf(slot)),
    );
    const coefficients = limbs
      .map((_, limb) => 1 / LIMB_SCALES[limb])
      .concat(combination.coefficients.slice(leg.first, next?.first));
    if (next) scriptPassingOn(script, sources, coefficients, next.rank);
    else scriptSum(script, { sources, coefficients, targets });
  }
  const last = found.at(-1);
  if (last) scriptBroadcast(script, last.rank, targets);
}
