import type { PlanBuilder } from '../../plan/builder.js';
import { byPosition, NONE, type Operand, same } from '../../plan/operands.js';
import { momentNames, rateIn, stepsIn, trainingOf } from './local.js';
import { planCopy, type RoundContext } from './protocol.js';
import type { LocalSettings } from './settings.js';
import type { SlotTable } from './slots.js';

/** The centralized baseline: one extra node, which trains on all training rows and never averages. */
export class Baseline {
  readonly node: number;
  readonly slot: number;
  private readonly rows: number;
  private readonly repeat: number;
  private readonly local: LocalSettings;
  private readonly moments: Operand[];

  constructor(node: number, rows: number, repeat: number, local: LocalSettings, slots: SlotTable) {
    this.node = node;
    this.rows = rows;
    this.repeat = repeat;
    this.local = local;
    this.slot = slots.addState('baseline.weights', 1, 'baseline');
    this.moments = momentNames(local.optimizer).map((name) =>
      same(local.keepsState ? slots.addState(`baseline.${name}`, 1, 'baseline') : slots.addScratch(1)),
    );
  }

  planStart(plan: PlanBuilder, slot: number): void {
    planCopy(plan, slot, [this.slot]);
  }

  planRound(context: RoundContext, round: number): void {
    const { local, moments } = this;
    const training = trainingOf(local, rateIn(local, round), {
      steps: same(Math.max(stepsIn(local, this.rows, round), 0)),
      from: NONE,
      weights: same(this.slot),
      firstMoment: moments[0] ?? NONE,
      secondMoment: moments[1] ?? NONE,
      correction: NONE,
      anchor: NONE,
      loss: NONE,
      undone: NONE,
    });
    for (let i = 0; i < this.repeat; i++)
      context.plan.train({ count: 1, nodes: byPosition(this.node) }, training);
    context.endPhase('baseline');
  }
}
