import type { Graph } from '../../algorithms/graphs/graph.js';
import type { PlacedBlock } from '../../algorithms/round/slots.js';
import type { NodeBlocks } from './node-blocks.js';

/** A slot has no owner if every rank that reads it has computed it too, so that it is never sent. */
export const NO_OWNER = -1;

const NO_RANKS: readonly number[] = [];

/** Returns, for each node, the other ranks that own one of the nodes which read from it. */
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

interface LocalBlock extends PlacedBlock {
  /** The local slot at which this rank's part of the block starts. */
  readonly localFirst: number;
}

/**
 * Knows which rank owns each slot of the run's plans, and which local slot stands for it on this rank.
 * Every rank notes every write, so all agree without exchanging anything.
 */
export class SlotMap {
  /** The number of local slots so far. It grows if a plan needs more than was foreseen. */
  count = 0;
  private readonly table: readonly PlacedBlock[];
  private tabled = 0;
  private readonly rank: number;
  private readonly blocks: NodeBlocks;
  private readonly firstNode: number;
  private readonly localBlocks: LocalBlock[] = [];
  private readonly readers: ReadonlyMap<number, readonly number[]>;
  /** For each remote node that this rank keeps a replica of, the replica's index within a block. */
  private readonly replicas = new Map<number, number>();
  /** These local slots are handed out anew in each round, to slots with no fixed owner. */
  private readonly spare: number[] = [];
  /** The rank that last wrote each `writer` slot in the round under way. */
  private readonly writers = new Map<number, number>();
  private readonly temporaries = new Map<number, number>();

  constructor(table: readonly PlacedBlock[], graph: Graph, blocks: NodeBlocks, rank: number) {
    const owned = blocks.ownedBy(rank);
    const own = owned.end - owned.first;
    this.table = table;
    this.rank = rank;
    this.blocks = blocks;
    this.firstNode = owned.first;
    this.readers = table.some(({ placement }) => placement === 'neighbours')
      ? readersOf(graph, blocks)
      : new Map();
    for (const [node, ranks] of this.readers)
      if (ranks.includes(rank)) this.replicas.set(node, own + this.replicas.size);
    this.follow();
  }

  /** Takes in the blocks that have been added to the table. */
  follow(): void {
    const { rank, blocks, table } = this;
    const [owned, held] = [blocks.ownedBy(rank), blocks.heldBy(rank)];
    const own = owned.end - owned.first;
    for (const block of table.slice(this.tabled).filter(({ count }) => count > 0)) {
      const { placement, count } = block;
      this.localBlocks.push({ ...block, localFirst: this.count });
      if (placement === 'everywhere' || (placement === 'baseline' && rank === 0)) this.count += count;
      else if (placement === 'node') this.count += own;
      else if (placement === 'neighbours') this.count += own + this.replicas.size;
      // In a round, this rank usually writes at most one slot of such a block for each node that it holds.
      else if (placement !== 'baseline')
        for (let left = Math.min(count, held.end - held.first + 1); left > 0; left--)
          this.spare.push(this.add());
    }
    this.tabled = table.length;
  }

  /** Returns a new local slot, which stands for none of the run's. */
  add(): number {
    return this.count++;
  }

  beginRound(): void {
    this.writers.clear();
    this.temporaries.clear();
  }

  placementOf(slot: number): PlacedBlock['placement'] {
    return this.blockOf(slot).placement;
  }

  /** Returns the rank that sends a slot to those that lack it. */
  ownerOf(slot: number): number {
    const { placement, first } = this.blockOf(slot);
    if (placement === 'node' || placement === 'neighbours') return this.blocks.rankOf(slot - first);
    if (placement === 'baseline') return 0;
    return placement === 'writer' ? (this.writers.get(slot) as number) : NO_OWNER;
  }

  /** Returns the ranks other than its owner that keep a slot, by repeating every write to it. */
  replicasOf(slot: number): readonly number[] {
    const { placement, first } = this.blockOf(slot);
    return (placement === 'neighbours' && this.readers.get(slot - first)) || NO_RANKS;
  }

  isOn(rank: number, slot: number): boolean {
    const owner = this.ownerOf(slot);
    return owner === rank || owner === NO_OWNER || this.replicasOf(slot).includes(rank);
  }

  noteWrite(slot: number, rank: number): void {
    if (this.placementOf(slot) === 'writer') this.writers.set(slot, rank);
  }

  /** Returns the local slot for one that is on this rank, or is about to be written here. */
  localOf(slot: number): number {
    const { placement, first, localFirst } = this.blockOf(slot);
    if (placement === 'everywhere' || placement === 'baseline') return localFirst + slot - first;
    if (placement === 'node' || placement === 'neighbours') {
      const node = slot - first;
      return (
        localFirst +
        (this.blocks.rankOf(node) === this.rank ? node - this.firstNode : (this.replicas.get(node) as number))
      );
    }
    const { temporaries, spare } = this;
    if (!temporaries.has(slot)) {
      spare[temporaries.size] ??= this.add();
      temporaries.set(slot, spare[temporaries.size]);
    }
    return temporaries.get(slot) as number;
  }

  private blockOf(slot: number): LocalBlock {
    let index = this.localBlocks.length - 1;
    while (this.localBlocks[index].first > slot) index--;
    return this.localBlocks[index];
  }
}
