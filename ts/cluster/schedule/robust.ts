// The stage `robust`, which needs all updates at once. They go to rank 0, as they would to a server, and its result
// goes to all.
import { NO_SLOT } from '../../plan/operands.js';
import type { Stage } from '../../plan/stages.js';
import { type RankSchedule, scheduleBroadcast, scheduleExchange, scheduleStage } from './rank-schedule.js';
import { scheduleSharing } from './scalars.js';
import type { Message } from './transport.js';

const ROOT = 0;

/** Returns where the sources are on the root. On any other rank that has no meaning. */
function scheduleGather(schedule: RankSchedule, sources: readonly number[]): number[] {
  const { rank, slots, compressed, receiveBuffers, transport } = schedule;
  const outgoing: Message[] = [];
  const incoming = new Map<number, Message[]>();
  const arrivals: Message[] = [];
  const locals = sources.map((slot) => {
    const owner = slots.ownerOf(slot);
    if (slots.isOn(ROOT, slot)) return rank === ROOT ? slots.localOf(slot) : NO_SLOT;
    if (rank !== ROOT && rank !== owner) return NO_SLOT;
    const message = { compressed: compressed.get(slot) };
    if (message.compressed) message.compressed.isSent = true;
    if (rank === owner) {
      outgoing.push({ ...message, source: slots.localOf(slot) });
      return NO_SLOT;
    }
    if (!incoming.get(owner)?.push(message)) incoming.set(owner, [message]);
    if (arrivals.push(message) > receiveBuffers.length) receiveBuffers.push(slots.add());
    return receiveBuffers[arrivals.length - 1];
  });
  if (outgoing.length + arrivals.length === 0) return locals;
  scheduleExchange(schedule, new Map(outgoing.length > 0 ? [[ROOT, outgoing]] : []), incoming);
  schedule.tasks.push(() => {
    for (const [index, message] of arrivals.entries()) transport.deliver(message, receiveBuffers[index]);
  });
  return locals;
}

/** Every rank must keep the target and the start. */
export function scheduleRobust(schedule: RankSchedule, stage: Stage<'robust'>): void {
  const { rank, slots, blocks } = schedule;
  const sources = scheduleGather(schedule, stage.sources);
  const target = slots.localOf(stage.target);
  const start = stage.start === NO_SLOT ? NO_SLOT : slots.localOf(stage.start);
  if (rank === ROOT) scheduleStage(schedule, { ...stage, sources, target, start });
  scheduleBroadcast(schedule, ROOT, [target]);
  if (stage.tallies.length === 0) return;
  scheduleSharing(
    schedule,
    Array.from({ length: blocks.ranks }, (_, each) => (each === ROOT ? [...stage.tallies] : [])),
  );
}
