// Where a value lies among the backend's slots or scalars.
import { byNode, byPosition, type Cohort, listed, type Operand, SERVER, same } from '../../plan/operands.js';
import type { Nodes } from '../graphs/nodes.js';
import type { Roster } from './roster.js';

/** The nodes that an operation is planned for at once: a window of a roster, or else the server. */
export interface Window {
  readonly roster: Roster | undefined;
  readonly nodes: Nodes;
  /** The position, in the roster, of the window's first node. */
  readonly offset: number;
  readonly cohort: Cohort;
}

export const ON_SERVER: Window = { roster: undefined, nodes: undefined, offset: 0, cohort: SERVER };

export function nodeIn({ nodes }: Window, position: number): number {
  return nodes ? nodes[position] : position;
}

/**
 * What is added to a location's `first`.
 *
 * - `one`: nothing.
 * - `node`: the node's number.
 * - `window`: its position in the window. The next window overwrites the value.
 * - `roster`: its position in the roster.
 * - `group`: the number of its gossip group.
 * - `lent`: there is no `first`. A sum lends the slots for each window.
 */
export type Indexing = 'one' | 'node' | 'window' | 'roster' | 'group' | 'lent';

export class Location {
  readonly indexing: Indexing;
  first: number;
  /** The value is the slot times this. It is other than 1 only for the result of a sum. */
  factor = 1;
  lent: readonly number[] = [];
  private readonly roster: Roster | undefined;

  constructor(indexing: Indexing, first: number = 0, roster?: Roster) {
    this.indexing = indexing;
    this.first = first;
    this.roster = roster;
  }

  at(window: Window, position: number): number {
    const { first } = this;
    const roster = this.roster as Roster;
    switch (this.indexing) {
      case 'one':
        return first;
      case 'node':
        return first + nodeIn(window, position);
      case 'window':
        return first + position;
      case 'lent':
        return this.lent[position];
      case 'group':
        return first + roster.groupAt(position);
      case 'roster':
        return (
          first +
          (window.roster === roster ? window.offset + position : roster.positionOf(nodeIn(window, position)))
        );
    }
  }

  /** Writes the places of `count` positions, from `start` on, to the start of `into`. */
  fill(window: Window, start: number, count: number, into: Int32Array): void {
    const { first } = this;
    const nodes = this.indexing === 'node' ? window.nodes : undefined;
    if (nodes) for (let i = 0; i < count; i++) into[i] = first + nodes[start + i];
    else for (let i = 0; i < count; i++) into[i] = this.at(window, start + i);
  }

  operand(window: Window): Operand {
    const { indexing, first } = this;
    if (indexing === 'node') return byNode(first);
    if (indexing === 'one') return same(first);
    if (indexing === 'lent') return listed(this.lent);
    if (indexing === 'window') return byPosition(first);
    return indexing === 'roster' && window.roster === this.roster
      ? byPosition(first + window.offset)
      : this.listed(window);
  }

  listed(window: Window): Operand {
    const list: number[] = [];
    for (let position = 0; position < window.cohort.count; position++) list.push(this.at(window, position));
    return listed(list);
  }
}
