import { gathering } from '../graph/gather.js';
import type { Kernel, Wired } from '../graph/pass.js';

/** A flat value, repeated along a new axis. */
export function expand(op: Wired): Kernel {
  const [length, inner] = op.settings;
  return gathering(op, (at) => Math.floor(at / (length * inner)) * inner + (at % inner));
}
