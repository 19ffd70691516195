import { totalmem } from 'node:os';
import { LocalSgdError } from '../errors.js';
import { byteSize } from '../wording.js';
import { readMemoryLimit } from './cgroup.js';

let known: { readonly constrainedMemory: unknown; readonly bytes: number } | undefined;

/** The machine's, or the container's if that is less. It is read once, unless a test replaces Node's answer. */
export function memoryLimit(): number {
  const constrainedMemory = process.constrainedMemory;
  if (!known || known.constrainedMemory !== constrainedMemory)
    known = {
      constrainedMemory,
      bytes: Math.min(totalmem(), constrainedMemory?.() || Infinity, readMemoryLimit()),
    };
  return known.bytes;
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
