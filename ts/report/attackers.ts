// Which of a run's nodes attack.
import type { SavedOptions } from '../options/stored.js';
import { grouped } from '../support/wording.js';

/** The nodes from this one on attack. Without attackers it is the count of all. */
export function firstAttackerOf({ resolved }: SavedOptions): number {
  return Number(resolved.nodes) - (Number(resolved['attack.nodes']) || 0);
}

export function attackersText(first: number, nodes: number): string {
  const last = grouped(nodes - 1);
  return first === nodes - 1
    ? `node ${last}`
    : `nodes ${grouped(first)} ${first === nodes - 2 ? 'and' : 'to'} ${last}`;
}
