import { inStretches, type Rest } from '../../support/slices.js';

/** How many times `initiator` drew `partner` into its gossip group. */
export interface Contact {
  readonly initiator: number;
  readonly partner: number;
  readonly count: number;
}

/** Past this many distinct pairs, new ones go uncounted, so that memory stays flat over rounds. */
export const MOST_PAIRS = 250_000;
const PAIRS_AT_ONCE = 1 << 10;
const LAST_CELLS = 2 ** Math.ceil(Math.log2(4 * MOST_PAIRS));

/** An open hash table, since a Map takes several times as long over the millions of contacts in a large round. */
export class ContactCounts {
  private readonly nodes: number;
  private size = 0;
  /** Pairs of a key and its count. A key is 1 + initiator · nodes + partner, which is exact for any allowed node count. */
  private cells = new Float64Array(2 * 64);
  /** No pair has an initiator whose bit is clear. Unlike the cells, these stay in cache. */
  private readonly initiators: Int32Array;

  constructor(nodes: number) {
    this.nodes = nodes;
    this.initiators = new Int32Array((nodes >> 5) + 1);
  }

  get isFull(): boolean {
    return this.size === MOST_PAIRS;
  }

  add(initiator: number, partner: number, count: number = 1): void {
    const { cells, initiators } = this;
    if (this.isFull && (initiators[initiator >> 5] & (1 << initiator)) === 0) return;
    const key = 1 + initiator * this.nodes + partner;
    const mask = cells.length - 1;
    // The high bits of this product are the well mixed ones.
    let at = (Math.imul(Math.imul(initiator, 0x2c1b3c6d) + partner, 0x9e3779b1) >>> Math.clz32(mask)) & ~1;
    while (cells[at] !== key && cells[at] !== 0) at = (at + 2) & mask;
    if (cells[at] === key) cells[at + 1] += count;
    else if (!this.isFull) {
      cells[at] = key;
      cells[at + 1] = count;
      initiators[initiator >> 5] |= 1 << initiator;
      if (4 * ++this.size > cells.length) this.enlarge();
    }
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
    const contacts: Contact[] = [];
    this.visitAll((initiator, partner, count) => contacts.push({ initiator, partner, count }));
    return contacts.sort((a, b) => a.initiator - b.initiator || a.partner - b.partner);
  }

  private visitAll(
    visit: (initiator: number, partner: number, count: number) => void,
    cells: Float64Array = this.cells,
  ): void {
    for (let at = 0; at < cells.length; at += 2) {
      if (cells[at] === 0) continue;
      const initiator = Math.floor((cells[at] - 1) / this.nodes);
      visit(initiator, cells[at] - 1 - initiator * this.nodes, cells[at + 1]);
    }
  }

  /** A table of thousands goes straight to its last size, since moving its pairs would hold up the event loop. */
  private enlarge(): void {
    const { cells } = this;
    this.cells = new Float64Array(cells.length < 1 << 14 ? 2 * cells.length : LAST_CELLS);
    this.size = 0;
    this.visitAll((initiator, partner, count) => this.add(initiator, partner, count), cells);
  }
}
