// Combine stages. A sum is made on each rank that keeps its target. It has the same terms in the same
// order as in one process, so it has the same bits.

import { mapSlots } from '../../plan/rewrite.js';
import type { Combination, Stage } from '../../plan/stages.js';
import { NO_OWNER } from '../placement/slot-map.js';
import { noteWrite, type RankSchedule, scheduleExchange, scheduleStage } from './rank-schedule.js';
import { scheduleRelay } from './relay.js';
import type { Message, MessagesByPeer } from './transport.js';

/** Messages are kept by peer and then by slot, so that each vector goes to a rank only once. */
type MessageIndex = Map<number, Map<number, Message>>;

function addMessage(index: MessageIndex, peer: number, slot: number, message: Message): void {
  const known = index.get(peer) ?? new Map<number, Message>();
  if (!known.has(slot)) index.set(peer, known.set(slot, message));
}

function byPeer(index: MessageIndex): MessagesByPeer {
  return new Map([...index].map(([peer, bySlot]) => [peer, [...bySlot.values()]]));
}

/** Returns the ranks that compute a combination. */
function ranksFor({ slots }: RankSchedule, { sources, targets }: Combination): number[] {
  const ranks: number[] = [];
  const add = (rank: number): void => {
    if (rank !== NO_OWNER && !ranks.includes(rank)) ranks.push(rank);
  };
  const placement = slots.placementOf(targets[0]);
  if (placement === 'writer' || placement === 'sources') {
    for (const source of sources) add(slots.ownerOf(source));
    // A sum of no node's vectors is made where its target has been claimed.
    if (ranks.length === 0) add(slots.ownerOf(targets[0]));
    // The server's terms ascend, so sums flow to lower ranks, and none waits before its own nodes have trained.
    return placement === 'writer' ? ranks.slice(0, 1) : ranks;
  }
  for (const target of targets) {
    add(slots.ownerOf(target));
    for (const rank of slots.replicasOf(target)) add(rank);
  }
  return ranks;
}

/** Makes this rank's sums in batches, each as large as the receive buffers allow. */
function scheduleOwnSums(schedule: RankSchedule, own: readonly Combination[], incoming: MessageIndex): void {
  const { rank, slots, receiveBuffers, transport } = schedule;
  for (let first = 0, end = 0; first < own.length; first = end) {
    const bufferOf = new Map<number, number>();
    for (; end < own.length; end++) {
      const arriving = own[end].sources.filter((slot) => !slots.isOn(rank, slot) && !bufferOf.has(slot));
      while (arriving.length > receiveBuffers.length) receiveBuffers.push(slots.add());
      if (bufferOf.size + arriving.length > receiveBuffers.length) break;
      for (const slot of arriving) bufferOf.set(slot, receiveBuffers[bufferOf.size]);
    }
    const arrivals = [...bufferOf].map(([slot, buffer]) => ({
      message: incoming.get(slots.ownerOf(slot))?.get(slot) as Message,
      buffer,
    }));
    if (arrivals.length > 0) {
      schedule.tasks.push(async (runner) => {
        await runner.flush();
        for (const { message, buffer } of arrivals) transport.deliver(message, buffer);
      });
    }
    const batch: Stage<'combine'> = { kind: 'combine', combinations: own.slice(first, end) };
    scheduleStage(
      schedule,
      mapSlots(
        batch,
        (slot, { access }) => (access === 'read' ? bufferOf.get(slot) : undefined) ?? slots.localOf(slot),
      ),
    );
  }
}

export function scheduleCombine(schedule: RankSchedule, { combinations }: Stage<'combine'>): void {
  const { rank, slots, compressed } = schedule;
  const outgoing: MessageIndex = new Map();
  const incoming: MessageIndex = new Map();
  const own: Combination[] = [];
  // Pairs of a slot and its writer. They are noted last, since the sums look for their sources' old owners.
  const writes: number[] = [];
  for (const combination of combinations) {
    const { sources, coefficients, targets } = combination;
    if (slots.placementOf(targets[0]) === 'everywhere') {
      scheduleRelay(schedule, combination);
      continue;
    }
    const ranks = ranksFor(schedule, combination);
    for (const slot of sources) {
      const owner = slots.ownerOf(slot);
      for (const receiver of ranks) {
        if ((receiver !== rank && owner !== rank) || slots.isOn(receiver, slot)) continue;
        const vector = compressed.get(slot);
        if (vector) vector.isSent = true;
        if (receiver === rank) addMessage(incoming, owner, slot, { compressed: vector });
        else addMessage(outgoing, receiver, slot, { compressed: vector, source: slots.localOf(slot) });
      }
    }
    if (ranks.includes(rank)) {
      const isKept = (slot: number): boolean =>
        slots.placementOf(slot) === 'writer' || slots.isOn(rank, slot);
      own.push({ sources, coefficients, targets: targets.filter(isKept) });
    }
    for (const target of targets) writes.push(target, ranks[0]);
  }
  if (outgoing.size + incoming.size > 0) scheduleExchange(schedule, byPeer(outgoing), byPeer(incoming));
  scheduleOwnSums(schedule, own, incoming);
  for (let at = 0; at < writes.length; at += 2) noteWrite(schedule, writes[at], writes[at + 1]);
}
