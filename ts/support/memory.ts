import { totalmem } from 'node:os';
import { LocalSgdError } from './errors.js';
import { byteSize } from './wording.js';

/** The machine's, or the container's if that is less. */
export function memoryLimit(): number {
  return Math.min(totalmem(), process.constrainedMemory?.() || Infinity);
}

/** Refuses up front, since the system would hand out the memory and kill the process on using it. */
export function requireMemory(bytes: number, what: string, cure: string): void {
  const available = memoryLimit();
  if (bytes <= available) return;
  throw new LocalSgdError(
    'TOO_LARGE',
    `${what} would need ${byteSize(bytes)} of memory, and this machine has ${byteSize(available)}. ${cure}`,
  );
}
