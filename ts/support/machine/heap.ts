import { LocalSgdError } from '../errors.js';
import { requireBuiltIn } from '../package.js';
import { byteSize } from '../wording.js';

/**
 * Refuses when JavaScript's heap is nearly full, since a full one ends the process. `fractionRead` is how much
 * of the input is in memory so far, from which the error estimates the whole need.
 */
export function requireHeap(what: string, fractionRead: number): void {
  const { getHeapStatistics } = requireBuiltIn<typeof import('node:v8')>('node:v8');
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  // The limit includes the young generation, in which nothing can stay.
  if (used < 0.8 * (limit - 50e6)) return;
  throw new LocalSgdError(
    'TOO_LARGE',
    `${what} would need about ${byteSize(used / fractionRead)} of JavaScript's heap, which holds ${byteSize(limit)}. Raise that with node --max-old-space-size.`,
  );
}
