import type { PlanBuilder } from '../../plan/builder.js';
import type { SlotTable } from './slots.js';
import type { Reduction, Term } from './tree-sum.js';

/** Takes the place of the server's sum, by offering each window of updates to the caller's aggregation. */
export class CustomAggregation implements Reduction {
  readonly total: Term;
  private readonly firstSlot: number;

  constructor(window: number, slots: Pick<SlotTable, 'addScratch'>) {
    this.total = { slot: slots.addScratch(1), coefficient: 1 };
    this.firstSlot = slots.addScratch(window);
  }

  begin(plan: PlanBuilder, count: number): void {
    plan.aggregate(this.total.slot, count);
  }

  take(count: number): number[] {
    return Array.from({ length: count }, (_, i) => this.firstSlot + i);
  }

  add(plan: PlanBuilder, nodes: ArrayLike<number>, termOf: (position: number) => Term): void {
    plan.offer(Array.from(nodes, (node, position) => ({ node, ...termOf(position) })));
  }
}
