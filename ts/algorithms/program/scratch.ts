import type { PlacedBlock, Placement, SlotTable } from '../round/slots.js';

/** Lends blocks of slots, or of scalars, within a round. It adds to the table only when no free block fits. */
export class Pool {
  private readonly table: SlotTable;
  private readonly blocks: PlacedBlock[] = [];
  private readonly taken = new Set<number>();

  constructor(table: SlotTable) {
    this.table = table;
  }

  /** Returns the block's first slot. */
  addScratch(count: number, placement: Placement = 'writer'): number {
    const free = this.blocks.filter((block) => block.placement === placement && !this.taken.has(block.first));
    let [block] = free.filter((each) => each.count >= count).sort((a, b) => a.count - b.count);
    if (!block) {
      // A cohort that grows from round to round would otherwise leave a block of every size behind.
      const outgrown = free.reduce((most, each) => Math.max(most, each.count), 0);
      const size = Math.max(count, Math.ceil(1.5 * outgrown), 1);
      block = { first: this.table.addScratch(size, placement), count: size, placement };
      this.blocks.push(block);
    }
    this.taken.add(block.first);
    return block.first;
  }

  giveBack(first: number): void {
    this.taken.delete(first);
  }

  giveAllBack(): void {
    this.taken.clear();
  }
}

export interface Scratch {
  readonly vector: Pool;
  readonly scalar: Pool;
}
