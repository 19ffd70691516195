import { allFinite } from '../js/vectors.js';
import type { Aggregate, NodeUpdate } from './callbacks.js';
import { refuseAnswer } from './custom-learner.js';

function refuseAggregate(problem: string): never {
  refuseAnswer('sync.aggregate', problem);
}

/** Calls the caller's function on a round's updates, and catches the slips that would leave `out` wrong in silence. */
export async function runAggregate(
  aggregate: Aggregate,
  updates: AsyncIterator<NodeUpdate>,
  out: Float32Array,
  round: number,
): Promise<void> {
  // The caller may catch a failure of ours, which must end the run all the same.
  const failures: unknown[] = [];
  let [passes, asked] = [0, 0];
  let hasReturned = false;
  const next = async (): Promise<IteratorResult<NodeUpdate>> => {
    asked++;
    try {
      return hasReturned ? { done: true, value: undefined } : await updates.next();
    } catch (problem) {
      failures.push(problem);
      throw problem;
    } finally {
      if (!hasReturned) asked--;
    }
  };
  const iterate = (): AsyncIterator<NodeUpdate> => {
    passes++;
    // The iterator has no `return`, so that the nodes still train when the caller breaks out of its loop.
    return { next };
  };

  let answer: unknown;
  try {
    answer = await aggregate({ [Symbol.asyncIterator]: iterate }, out, { round });
  } catch (problem) {
    failures.push(problem);
  }
  hasReturned = true;
  if (failures.length > 0) throw failures[0];
  while (!(await updates.next()).done);
  if (asked > 0) refuseAggregate('was still reading updates after it returned. Await all that reads them');
  if (passes > 1)
    refuseAggregate('went through the updates twice, but they come only once. Keep them in an array');
  if (answer !== out && (ArrayBuffer.isView(answer) || Array.isArray(answer)))
    refuseAggregate('returned an array, which is not used. Write the result into out');
  if (out.length === 0) refuseAggregate('transferred out, which was only lent to it');
  if (!allFinite(out)) refuseAggregate('left a value in out that is not finite');
}
