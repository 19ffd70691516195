export interface SlotBlock {
  /** Its tensor's name in a checkpoint. */
  readonly name: string;
  readonly first: number;
  readonly count: number;
}

/**
 * Where a block lives when a run spans ranks; what is read elsewhere becomes a message.
 *
 * - `everywhere`: on every rank.
 * - `node`: slot i is with node i.
 * - `neighbours`: so too, and its neighbours' ranks keep copies, to which only the changes travel.
 * - `baseline`: with the baseline.
 * - `writer`: for a round, with the node that wrote it, or with the first term of its sum.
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

  /** Slots whose values last from round to round. Returns the first. */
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
