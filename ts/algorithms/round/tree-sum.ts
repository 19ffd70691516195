import type { PlanBuilder } from '../../plan/builder.js';
import type { SlotTable } from './slots.js';

/** Each branch joins the nodes whose indices agree but for their last three bits. Saved runs depend on it. */
const RADIX_BITS = 3;

export interface Term {
  readonly slot: number;
  readonly coefficient: number;
}

/** Reduces a cohort's vectors to one. They arrive by ascending node, a window of nodes at a time. */
export interface Reduction {
  begin(plan: PlanBuilder, count: number): void;
  /** Lends a slot for each vector of a window, until `add` takes them back. */
  take(count: number): number[];
  /** `nextNode` is the first node of the next window, if there is one. */
  add(
    plan: PlanBuilder,
    nodes: ArrayLike<number>,
    termOf: (position: number) => Term,
    nextNode: number | undefined,
  ): void;
  /** Once the last window is added, the result is this term's coefficient times its slot. */
  readonly total: Term;
}

interface Branch extends Term {
  readonly index: number;
}

/**
 * A sum that follows a fixed tree over node indices, so that its rounding does not depend on the
 * windows, and only a few partial sums wait between them.
 */
export class TreeSum implements Reduction {
  private readonly firstSlot: number;
  private readonly slotCount: number;
  private readonly depth: number;
  private free: number[] = [];
  /** For each level, the terms whose siblings may be yet to come. The last level is the root. */
  private waiting: Branch[][] = [];

  constructor(nodes: number, cohortSize: number, window: number, slots: Pick<SlotTable, 'addScratch'>) {
    this.depth = Math.ceil((32 - Math.clz32(nodes - 1)) / RADIX_BITS);
    this.slotCount = Math.min(window + (2 ** RADIX_BITS - 1) * this.depth, cohortSize);
    this.firstSlot = slots.addScratch(this.slotCount);
  }

  begin(): void {
    // Every round does this, and `Array.from` would take a large part of a small one's planning.
    this.free = [];
    for (let i = this.slotCount - 1; i >= 0; i--) this.free.push(this.firstSlot + i);
    this.waiting = [];
    for (let level = 0; level <= this.depth; level++) this.waiting.push([]);
  }

  take(count: number): number[] {
    return this.free.splice(-count).reverse();
  }

  add(
    plan: PlanBuilder,
    nodes: ArrayLike<number>,
    termOf: (position: number) => Term,
    nextNode: number | undefined,
  ): void {
    for (let position = 0; position < nodes.length; position++) {
      const { slot, coefficient } = termOf(position);
      this.waiting[0].push({ index: nodes[position], slot, coefficient });
    }
    for (let level = 0; level < this.depth; level++) {
      const terms = this.waiting[level];
      const stillOpen = nextNode === undefined ? -1 : Math.floor(nextNode / 2 ** (RADIX_BITS * (level + 1)));
      plan.combineStage();
      let first = 0;
      while (first < terms.length && terms[first].index >> RADIX_BITS !== stillOpen) {
        const parent = terms[first].index >> RADIX_BITS;
        let end = first + 1;
        while (end < terms.length && terms[end].index >> RADIX_BITS === parent) end++;
        this.waiting[level + 1].push(this.join(plan, terms.slice(first, end), parent));
        first = end;
      }
      terms.splice(0, first);
    }
  }

  get total(): Term {
    return this.waiting[this.depth][0];
  }

  private join(plan: PlanBuilder, siblings: readonly Branch[], index: number): Branch {
    const [{ slot, coefficient }] = siblings;
    if (siblings.length === 1) return { index, slot, coefficient };
    plan.combine(
      siblings.map((term) => term.slot),
      siblings.map((term) => term.coefficient),
      [slot],
    );
    for (let i = 1; i < siblings.length; i++) this.free.push(siblings[i].slot);
    return { index, slot, coefficient: 1 };
  }
}
