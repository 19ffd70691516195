import { IntList } from '../../support/int-list.js';
import { inStretches, type Rest } from '../../support/slices.js';

/** How many times `initiator` drew `partner` into its gossip group. */
export interface Contact {
  readonly initiator: number;
  readonly partner: number;
  readonly count: number;
}

/** Past this many distinct pairs, new ones go uncounted, so that memory stays flat over rounds. */
export const MOST_PAIRS = 250_000;
const MOST_CELLS = 2 ** Math.ceil(Math.log2(2 * MOST_PAIRS));
const PAIRS_AT_ONCE = 1 << 9;

/** An open hash table, since a Map takes several times as long over the millions of contacts in a large round. */
export class ContactCounts {
  /** Each pair's initiator and partner, in the order in which they first met. */
  private readonly pairs = new IntList();
  private counts = new Float64Array(8);
  /** A cell holds 1 + the number of a pair, or else 0. At most half are filled. */
  private cells = new Int32Array(16);
  /** No pair has an initiator whose bit is clear. Unlike the cells, these stay in cache. */
  private readonly initiators: Int32Array;

  constructor(nodes: number) {
    this.initiators = new Int32Array((nodes >> 5) + 1);
  }

  get isFull(): boolean {
    return this.pairs.length === 2 * MOST_PAIRS;
  }

  add(initiator: number, partner: number, count: number = 1): void {
    const { pairs, initiators } = this;
    if (this.isFull && (initiators[initiator >> 5] & (1 << initiator)) === 0) return;
    const at = this.cellOf(initiator, partner);
    if (this.cells[at] === 0) {
      if (this.isFull) return;
      pairs.push(initiator);
      pairs.push(partner);
      this.cells[at] = pairs.length / 2;
      initiators[initiator >> 5] |= 1 << initiator;
    }
    this.counts[this.cells[at] - 1] += count;
    if (pairs.length === this.cells.length) this.enlarge();
  }

  /** Adds one contact for each initiator and partner that follow each other. */
  addAll(pairs: Int32Array): Rest {
    return inStretches(pairs.length / 2, PAIRS_AT_ONCE, (begin, end) => {
      for (let pair = begin; pair < end; pair++) this.add(pairs[2 * pair], pairs[2 * pair + 1]);
      return undefined;
    });
  }

  /** The counts, sorted by initiator and then by partner. */
  list(): Contact[] {
    const { values, length } = this.pairs;
    return Array.from(this.counts.subarray(0, length / 2), (count, pair) => ({
      initiator: values[2 * pair],
      partner: values[2 * pair + 1],
      count,
    })).sort((a, b) => a.initiator - b.initiator || a.partner - b.partner);
  }

  /** The pair's cell, or else the empty one in which it would go. */
  private cellOf(initiator: number, partner: number): number {
    const { cells } = this;
    const { values } = this.pairs;
    const mask = cells.length - 1;
    // The high bits of this product are the well mixed ones.
    let at = Math.imul(Math.imul(initiator, 0x2c1b3c6d) + partner, 0x9e3779b1) >>> Math.clz32(mask);
    while (
      cells[at] !== 0 &&
      (values[2 * cells[at] - 2] !== initiator || values[2 * cells[at] - 1] !== partner)
    )
      at = (at + 1) & mask;
    return at;
  }

  /** It grows eightfold, so that the last pairs to be moved are few enough not to hold up the event loop. */
  private enlarge(): void {
    const { counts } = this;
    const { values, length } = this.pairs;
    // Writing a page first spares the second fault that reading it would bring.
    this.cells = new Int32Array(Math.min(8 * length, MOST_CELLS)).fill(0);
    this.counts = new Float64Array(this.cells.length / 2);
    this.counts.set(counts);
    for (let at = 0; at < length; at += 2) this.cells[this.cellOf(values[at], values[at + 1])] = at / 2 + 1;
  }
}
