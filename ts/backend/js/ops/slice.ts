import { slicedPlaces } from '../../../model/operations.js';
import { gathering } from '../graph/gather.js';
import type { Kernel, Wired } from '../graph/pass.js';

/** Evenly spaced places along one axis. Those that lie outside it are zeros. */
export function slice(op: Wired): Kernel {
  const [length, inner, count, start, step] = op.settings;
  return gathering(op, slicedPlaces(length, inner, count, start, step));
}
