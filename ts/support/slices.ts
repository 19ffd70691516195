// Long work that can give the event loop a turn. Short work is done at once, with no generator made for it.
import { setImmediate as nextTurn } from 'node:timers/promises';

/** What is left of some work, or nothing if it is done. Each step of it does a slice. */
export type Rest = Iterable<undefined> | undefined;

/** How long slices run between two turns of the event loop. */
const TURN_MS = 2;

function* remainingSteps(
  rest: Iterable<undefined>,
  next: number,
  count: number,
  step: (index: number) => Rest,
): Generator<undefined> {
  yield* rest;
  for (let index = next; index < count; index++) {
    yield;
    yield* step(index) ?? [];
  }
}

/** Calls `step` for each index, each time once all of the step before is done. */
export function inTurn(count: number, step: (index: number) => Rest): Rest {
  for (let index = 0; index < count; index++) {
    const rest = step(index);
    if (rest) return remainingSteps(rest, index + 1, count, step);
  }
  return undefined;
}

/** Calls `next` once `rest` is done. */
export function after(rest: Rest, next: () => Rest): Rest {
  return rest ? remainingSteps(rest, 0, 1, next) : next();
}

/** Calls `step` on consecutive stretches that cover `total`, each a slice of its own. */
export function inStretches(total: number, size: number, step: (begin: number, end: number) => Rest): Rest {
  if (total <= size) return total > 0 ? step(0, total) : undefined;
  return remainingSteps([], 0, Math.ceil(total / size), (index) =>
    step(index * size, Math.min((index + 1) * size, total)),
  );
}

export function finishNow(rest: Rest): void {
  for (const _ of rest ?? []);
}

/** It stops early, and leaves the work undone, if the signal aborts. */
export async function finishInTurns(rest: Iterable<undefined>, signal?: AbortSignal): Promise<void> {
  let due = 0;
  for (const _ of rest) {
    if (performance.now() < due) continue;
    await nextTurn();
    if (signal?.aborted) return;
    due = performance.now() + TURN_MS;
  }
}
