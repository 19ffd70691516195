// A sum that every rank keeps, such as the mean of all nodes. One process adds its terms in order, in
// double, and rounds once. So here the unrounded sum passes from rank to rank, each adding its own
// terms, and the last rounds it and broadcasts it.
//
// Slots hold floats, so a double travels as several, called limbs: its nearest float, then the nearest
// float to what is left, and so on. Each limb is scaled up by a power of two, which is exact, so that it
// does not underflow. Three hold any double above 2^-143; the fourth serves sums of subnormal weights.

import type { Combination } from '../../plan/stages.js';
import { NO_OWNER } from '../placement/slot-map.js';
import { type RankSchedule, scheduleBroadcast, scheduleExchange, scheduleStage } from './rank-schedule.js';
import type { Message } from './transport.js';

const LIMB_SCALES = [1, 2 ** 23, 2 ** 46, 2 ** 69];

/** A relay needs receive buffers for the limbs that come in, and borrows as many for those that go out. */
export const RELAY_BUFFERS: number = 2 * LIMB_SCALES.length;

/** One rank's turn in the relay. It adds the terms from `firstTerm` up to those of the next hop. */
interface Hop {
  readonly rank: number;
  readonly firstTerm: number;
}

function hopsOf({ slots }: RankSchedule, sources: readonly number[]): Hop[] {
  const hops: Hop[] = [];
  for (const [index, slot] of sources.entries()) {
    const rank = slots.ownerOf(slot);
    if (rank !== NO_OWNER && rank !== hops.at(-1)?.rank)
      hops.push({ rank, firstTerm: hops.length === 0 ? 0 : index });
  }
  return hops;
}

function scheduleSum(schedule: RankSchedule, combination: Combination): void {
  scheduleStage(schedule, { kind: 'combine', combinations: [combination] });
}

function scheduleReceiveLimbs(schedule: RankSchedule, peer: number): number[] {
  const { receiveBuffers, transport, tasks } = schedule;
  const limbs = receiveBuffers.slice(0, LIMB_SCALES.length);
  const messages = limbs.map((): Message => ({}));
  scheduleExchange(schedule, new Map(), new Map([[peer, messages]]));
  tasks.push(() => {
    for (const [index, limb] of limbs.entries()) transport.deliver(messages[index], limb);
  });
  return limbs;
}

function scheduleSendLimbs(
  schedule: RankSchedule,
  sources: number[],
  coefficients: number[],
  peer: number,
): void {
  const limbs = schedule.receiveBuffers.slice(LIMB_SCALES.length, RELAY_BUFFERS);
  for (const [index, scale] of LIMB_SCALES.entries()) {
    const lessEarlierLimbs = LIMB_SCALES.slice(0, index).map((earlier) => -1 / earlier);
    scheduleSum(schedule, {
      sources: sources.concat(limbs.slice(0, index)),
      coefficients: coefficients.concat(lessEarlierLimbs).map((coefficient) => coefficient * scale),
      targets: [limbs[index]],
    });
  }
  const messages = limbs.map((source): Message => ({ source }));
  scheduleExchange(schedule, new Map([[peer, messages]]), new Map());
}

export function scheduleRelay(schedule: RankSchedule, combination: Combination): void {
  const { rank, slots } = schedule;
  const targets = combination.targets.map((slot) => slots.localOf(slot));
  const found = hopsOf(schedule, combination.sources);
  // If no term has an owner, every rank has them all, and makes the sum by itself.
  const hops = found.length > 0 ? found : [{ rank, firstTerm: 0 }];
  for (const [index, hop] of hops.entries()) {
    if (hop.rank !== rank) continue;
    const next: Hop | undefined = hops[index + 1];
    const limbs = index > 0 ? scheduleReceiveLimbs(schedule, hops[index - 1].rank) : [];
    const sources = limbs.concat(
      combination.sources.slice(hop.firstTerm, next?.firstTerm).map((slot) => slots.localOf(slot)),
    );
    const coefficients = limbs
      .map((_, limb) => 1 / LIMB_SCALES[limb])
      .concat(combination.coefficients.slice(hop.firstTerm, next?.firstTerm));
    if (next) scheduleSendLimbs(schedule, sources, coefficients, next.rank);
    else scheduleSum(schedule, { sources, coefficients, targets });
  }
  const last = found.at(-1);
  if (last) scheduleBroadcast(schedule, last.rank, targets);
}
