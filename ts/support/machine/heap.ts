import { LocalSgdError } from '../errors.js';
import { requireBuiltIn } from '../package.js';
import { byteSize } from '../wording.js';

/** Refuses while there is still room, since a full heap ends the process. `share` is how much has been read. */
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
