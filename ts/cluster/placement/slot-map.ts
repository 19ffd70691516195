import type { Graph } from '../../algorithms/graphs/graph.js';
import type { PlacedBlock } from '../../algorithms/round/slots.js';
import type { NodeBlocks } from './node-blocks.js';

/** The home of a slot that is at hand on every rank that reads it. */
export const AT_HAND = -1;

const NO_RANKS: readonly number[] = [];

/** For each node, the other ranks that own a node which reads from it. */
function readersOf(graph: Graph, blocks: NodeBlocks): Map<number, number[]> {
  const readers = new Map<number, number[]>();
  for (let node = 0; node < graph.nodes; node++) {
    const rank = blocks.rankOf(node);
    for (let index = 0, degree = graph.degree(node); index < degree; index++) {
      const neighbour = graph.neighbour(node, index);
      const known = readers.get(neighbour) ?? NO_RANKS;
      if (blocks.rankOf(neighbour) !== rank && !known.includes(rank))
        readers.set(neighbour, [...known, rank]);
    }
  }
  return readers;
}

interface Placed extends PlacedBlock {
  /** Where this rank's slots of it start. */
  readonly localFirst: number;
}

/**
 * Which rank has each slot of the run's plans, and where this rank keeps those that it has. Every
 * rank follows every write, so all agree with no word between them.
 */
export class SlotMap {
  /** Of the local slots; spare ones may follow. */
  readonly count: number;
  private readonly rank: number;
  private readonly blocks: NodeBlocks;
  private readonly firstNode: number;
  private readonly placed: Placed[] = [];
  private readonly readers: ReadonlyMap<number, readonly number[]>;
  /** The place within its block of each other rank's node that this rank keeps a copy of. */
  private readonly copies = new Map<number, number>();
  private readonly firstRoaming: number;
  /** Of the slots that have no fixed home, in the round under way. */
  private readonly writers = new Map<number, number>();
  private readonly roaming = new Map<number, number>();

  constructor(table: readonly PlacedBlock[], graph: Graph, blocks: NodeBlocks, rank: number) {
    const [owned, held] = [blocks.ownedBy(rank), blocks.heldBy(rank)];
    const own = owned.end - owned.first;
    this.rank = rank;
    this.blocks = blocks;
    this.firstNode = owned.first;
    this.readers = table.some(({ placement }) => placement === 'neighbours')
      ? readersOf(graph, blocks)
      : new Map();
    for (const [node, ranks] of this.readers)
      if (ranks.includes(rank)) this.copies.set(node, own + this.copies.size);

    let [fixed, roaming] = [0, 0];
    for (const block of table.filter(({ count }) => count > 0)) {
      const { placement, count } = block;
      this.placed.push({ ...block, localFirst: fixed });
      if (placement === 'everywhere' || (placement === 'baseline' && rank === 0)) fixed += count;
      else if (placement === 'node') fixed += own;
      else if (placement === 'neighbours') fixed += own + this.copies.size;
      // In a round, each of a block's slots that is written here serves another node of this rank.
      else if (placement !== 'baseline') roaming += Math.min(count, held.end - held.first + 1);
    }
    this.firstRoaming = fixed;
    this.count = fixed + roaming;
  }

  beginRound(): void {
    this.writers.clear();
    this.roaming.clear();
  }

  kindOf(slot: number): PlacedBlock['placement'] {
    return this.blockOf(slot).placement;
  }

  /** The rank that sends it to those that lack it. */
  homeOf(slot: number): number {
    const { placement, first } = this.blockOf(slot);
    if (placement === 'node' || placement === 'neighbours') return this.blocks.rankOf(slot - first);
    if (placement === 'baseline') return 0;
    return placement === 'writer' ? (this.writers.get(slot) as number) : AT_HAND;
  }

  /** The ranks beside its home that keep it, by making every write to it themselves. */
  copiesOf(slot: number): readonly number[] {
    const { placement, first } = this.blockOf(slot);
    return (placement === 'neighbours' && this.readers.get(slot - first)) || NO_RANKS;
  }

  isOn(rank: number, slot: number): boolean {
    const placement = this.homeOf(slot);
    return placement === rank || placement === AT_HAND || this.copiesOf(slot).includes(rank);
  }

  noteWrite(slot: number, rank: number): void {
    if (this.kindOf(slot) === 'writer') this.writers.set(slot, rank);
  }

  /** Of a slot that is on this rank, or is about to be written here. */
  localOf(slot: number): number {
    const { placement, first, localFirst } = this.blockOf(slot);
    if (placement === 'everywhere' || placement === 'baseline') return localFirst + slot - first;
    if (placement === 'node' || placement === 'neighbours') {
      const node = slot - first;
      return (
        localFirst +
        (this.blocks.rankOf(node) === this.rank ? node - this.firstNode : (this.copies.get(node) as number))
      );
    }
    const local = this.roaming.get(slot) ?? this.firstRoaming + this.roaming.size;
    if (local >= this.count) throw new RangeError('A rank has run out of slots.');
    this.roaming.set(slot, local);
    return local;
  }

  private blockOf(slot: number): Placed {
    let index = this.placed.length - 1;
    while (this.placed[index].first > slot) index--;
    return this.placed[index];
  }
}
