import type { PlanBuilder } from '../plan/builder.js';
import { same } from '../plan/operands.js';
import { LocalTraining } from './round/local.js';
import { planCopy, type RoundContext } from './round/protocol.js';
import type { LocalSettings } from './round/settings.js';
import type { SlotTable } from './round/slots.js';

/** The centralized baseline: one extra node, which trains on all training rows and never averages. */
export class Baseline {
  readonly node: number;
  readonly slot: number;
  private readonly training: LocalTraining;
  private readonly repeat: number;

  constructor(node: number, rows: number, repeat: number, local: LocalSettings, slots: SlotTable) {
    this.node = node;
    this.repeat = repeat;
    this.slot = slots.addState('baseline.weights', 1, 'baseline');
    this.training = new LocalTraining(
      local,
      { name: 'baseline', firstNode: node, shardSizes: Int32Array.of(rows), mostAtOnce: 1 },
      slots,
    );
  }

  planStart(plan: PlanBuilder, slot: number): void {
    planCopy(plan, slot, [this.slot]);
  }

  planRound(context: RoundContext, round: number): void {
    for (let i = 0; i < this.repeat; i++)
      this.training.plan(context, round, undefined, { weights: same(this.slot) });
    context.endPhase('baseline');
  }
}
