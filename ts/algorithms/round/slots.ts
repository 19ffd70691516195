/** Consecutive slots whose values last between rounds, and so are saved in a checkpoint. */
export interface SlotBlock {
  /** The name of the block's tensor in a checkpoint. */
  readonly name: string;
  readonly first: number;
  readonly count: number;
}

/**
 * Which ranks hold a block of slots under MPI. Reading a slot on any other rank takes a message.
 *
 * - `everywhere`: on every rank.
 * - `node`: slot i is on the rank of node i.
 * - `neighbours`: as `node`, and the ranks of its neighbours keep copies, to which only the changes are sent.
 * - `baseline`: on the rank that trains the baseline.
 * - `writer`: for one round, on the rank of the node that wrote it, or of the first term of its sum.
 * - `sources`: for a round, on each rank that has a term of its sum, and it is read only there.
 */
export type Placement = 'everywhere' | 'node' | 'neighbours' | 'baseline' | 'writer' | 'sources';

export interface PlacedBlock extends Omit<SlotBlock, 'name'> {
  readonly placement: Placement;
}

/** Hands out a backend's slots, and remembers which of them a checkpoint must hold. */
export class SlotTable {
  readonly state: SlotBlock[] = [];
  readonly blocks: PlacedBlock[] = [];
  count = 0;

  /** Adds slots whose values last from round to round, and returns the first. */
  addState(name: string, count: number, placement: Placement): number {
    this.state.push({ name, first: this.count, count });
    return this.addScratch(count, placement);
  }

  addScratch(count: number, placement: Placement = 'writer'): number {
    this.blocks.push({ first: this.count, count, placement });
    this.count += count;
    return this.count - count;
  }
}
