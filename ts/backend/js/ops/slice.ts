import { gathering, NOWHERE } from '../graph/gather.js';
import type { Kernel, Wired } from '../graph/pass.js';

/** Evenly spaced places along one axis. Those that lie outside it are zeros. */
export function slice(op: Wired): Kernel {
  const [length, inner, count, start, step] = op.settings;
  return gathering(op, (at) => {
    const line = Math.floor(at / inner);
    const from = start + (line % count) * step;
    return from < 0 || from >= length
      ? NOWHERE
      : (Math.floor(line / count) * length + from) * inner + (at % inner);
  });
}
