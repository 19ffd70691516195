// Every rank keeps all scalars, and does all arithmetic on them. Only those that a node measures must be shared.
import type { RankSchedule } from './rank-schedule.js';

/** @param byRank The scalars that each rank has just written. */
export function scheduleSharing(
  { rank, world, backend, tasks }: RankSchedule,
  byRank: readonly number[][],
): void {
  tasks.push(async (runner) => {
    await runner.flush();
    const own = Float64Array.from(byRank[rank], (scalar) => backend.readScalars(scalar, 1)[0]);
    for (const [other, values] of (await world.gather<Float64Array>('train', own)).entries())
      for (let at = 0; other !== rank && at < values.length; at++)
        runner.plan.assign(byRank[other][at], [values[at]]);
  });
}
