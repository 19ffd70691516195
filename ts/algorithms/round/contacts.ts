/** How many times `initiator` drew `partner` into its gossip group. */
export interface Contact {
  readonly initiator: number;
  readonly partner: number;
  readonly count: number;
}

/** Past this many distinct pairs, new ones go uncounted, so that memory stays flat over rounds. */
export const MOST_PAIRS = 250_000;

export class ContactCounts {
  private readonly nodes: number;
  /** Keyed by initiator · nodes + partner, which is exact for any allowed node count. */
  private readonly counts = new Map<number, number>();

  constructor(nodes: number) {
    this.nodes = nodes;
  }

  get isFull(): boolean {
    return this.counts.size === MOST_PAIRS;
  }

  add(initiator: number, partner: number, count: number = 1): void {
    const key = initiator * this.nodes + partner;
    const known = this.counts.get(key);
    if (known !== undefined || !this.isFull) this.counts.set(key, (known ?? 0) + count);
  }

  /** The counts, sorted by initiator and then by partner. */
  list(): Contact[] {
    return Array.from(Float64Array.from(this.counts.keys()).sort(), (key) => ({
      initiator: (key - (key % this.nodes)) / this.nodes,
      partner: key % this.nodes,
      count: this.counts.get(key) ?? 0,
    }));
  }
}
