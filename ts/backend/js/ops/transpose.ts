import { MOST_AXES, transposedPlaces } from '../../../model/operations.js';
import { gathering } from '../graph/gather.js';
import type { Kernel, Wired } from '../graph/pass.js';

/** A value with its axes in another order. */
export function transpose(op: Wired): Kernel {
  return gathering(op, transposedPlaces(op.settings.slice(0, MOST_AXES), op.settings.slice(MOST_AXES)));
}
