import type { Nodes } from '../graphs/nodes.js';

type Draw = (round: number) => Nodes;

export interface Grouping {
  /** The position at which each group of the last draw ends. */
  ends(): Int32Array;
  /** Does a few milliseconds of a round's draw ahead of time, and returns whether that is complete. */
  drawSome?(round: number): boolean;
}

interface RosterDetails {
  /** The most nodes that a round can have. */
  readonly capacity: number;
  /** A roster that holds all of this one's nodes, so that its values can be used here. */
  readonly parent?: Roster;
  /** Whether every round has the same nodes. */
  readonly isFixed?: boolean;
  /** It is present if the nodes come in gossip groups. Otherwise they ascend. */
  readonly grouping?: Grouping;
}

/** The nodes of a cohort in any round. One traced round serves for all, so they are drawn only as it is planned. */
export class Roster {
  readonly capacity: number;
  readonly parent: Roster | undefined;
  readonly isFixed: boolean;
  readonly hasGroups: boolean;
  /** These three are those of the round that `in` was last called for. The next round may write over them. */
  nodes: Nodes;
  count = 0;
  groupEnds: Int32Array = new Int32Array();
  private readonly grouping: Grouping | undefined;
  private readonly draw: Draw;
  private round = -1;

  constructor(draw: Draw, { capacity, parent, isFixed = false, grouping }: RosterDetails) {
    this.draw = draw;
    this.capacity = capacity;
    this.parent = parent;
    this.isFixed = isFixed;
    this.grouping = grouping;
    this.hasGroups = grouping !== undefined;
  }

  in(round: number): this {
    if (round === this.round || (this.isFixed && this.round >= 0)) return this;
    this.round = round;
    this.nodes = this.draw(round);
    if (this.grouping) this.groupEnds = this.grouping.ends();
    this.count = this.nodes?.length ?? this.capacity;
    return this;
  }

  /** Does the work of `in`, a slice at a time. */
  *drawAhead(round: number): Generator<undefined> {
    if (round === this.round || this.isFixed) return;
    yield* this.parent?.drawAhead(round) ?? [];
    // The draw writes over the nodes of the last round.
    this.round = -1;
    while (this.grouping?.drawSome?.(round) === false) yield;
    this.in(round);
    yield;
  }

  nodeAt(position: number): number {
    return this.nodes ? this.nodes[position] : position;
  }

  list(): number[] {
    return Array.from({ length: this.count }, (_, position) => this.nodeAt(position));
  }

  /** It is −1 for a node that is not there. The nodes must ascend. */
  positionOf(node: number): number {
    let [low, high] = [0, this.count - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.nodeAt(middle) < node) low = middle + 1;
      else high = middle;
    }
    return this.count > 0 && this.nodeAt(low) === node ? low : -1;
  }

  /** The number of the group that holds a position. */
  groupAt(position: number): number {
    let [low, high] = [0, this.groupEnds.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.groupEnds[middle] <= position) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  isWithin(other: Roster): boolean {
    return this === other || (this.parent?.isWithin(other) ?? false);
  }
}
