import { totalmem } from 'node:os';
import { LocalSgdError } from '../errors.js';
import { byteSize } from '../wording.js';
import { readMemoryLimit } from './cgroup.js';

let known: { readonly constrainedMemory: unknown; readonly bytes: number } | undefined;

/**
 * The machine's memory in bytes, or the container's limit if that is less. It is cached until a test replaces
 * `process.constrainedMemory`.
 */
export function memoryLimit(): number {
  const constrainedMemory = process.constrainedMemory;
  if (!known || known.constrainedMemory !== constrainedMemory)
    known = {
      constrainedMemory,
      bytes: Math.min(totalmem(), constrainedMemory?.() || Infinity, readMemoryLimit()),
    };
  return known.bytes;
}

/** Refuses before allocating, since the system would grant the memory and then kill the process when it is used. */
export function requireMemory(bytes: number, what: string, cure: string): void {
  const available = memoryLimit();
  if (bytes <= available) return;
  throw new LocalSgdError(
    'TOO_LARGE',
    `${what} would need ${byteSize(bytes)} of memory, and this machine has ${byteSize(available)}. ${cure}`,
  );
}
