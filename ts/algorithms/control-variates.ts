// SCAFFOLD's control variates (Karimireddy et al., 2020; their option II). A node's gradients gain
// c − c_i, and after its steps
//
//   c_i' = c_i − c + (x − w_i) / (steps_i · lr);   c += Σ π_i (c_i' − c_i)

import type { PlanBuilder } from '../plan/builder.js';
import type { Operand } from '../plan/operands.js';
import { listed } from '../plan/operands.js';
import { rateIn, stepsIn } from './round/local.js';
import type { ProtocolSettings } from './round/protocol.js';
import type { SlotTable } from './round/slots.js';
import { TreeSum } from './round/tree-sum.js';

export class ControlVariates {
  /** The bytes that a node sends for the change to its c_i, which is never compressed. */
  readonly bytes: number;
  private readonly settings: ProtocolSettings;
  /** The slot of c. */
  private readonly shared: number;
  /** Node i's c_i is in slot `own + i`. */
  private readonly own: number;
  private readonly changes: TreeSum;
  /** The window's slots hold the corrections while its nodes train, and then the changes to each c_i. */
  private work: number[] = [];

  constructor(settings: ProtocolSettings, window: number, slots: SlotTable) {
    const nodes = settings.shardSizes.length;
    this.settings = settings;
    this.bytes = 4 * settings.sync.trainable;
    this.shared = slots.addState('server.variate', 1, 'everywhere');
    this.own = slots.addState('nodes.variate', nodes, 'node');
    this.changes = new TreeSum(nodes, settings.sync.participants, window, slots);
  }

  begin(): void {
    this.changes.begin();
  }

  planCorrections(plan: PlanBuilder, nodes: Int32Array): Operand {
    this.work = this.changes.take(nodes.length);
    plan.combineStage();
    for (const [i, node] of nodes.entries())
      plan.combine([this.shared, this.own + node], [1, -1], [this.work[i]]);
    return listed(this.work);
  }

  planChanges(
    plan: PlanBuilder,
    round: number,
    nodes: Int32Array,
    model: number,
    trained: readonly number[],
    nextNode: number | undefined,
  ): void {
    const { local, shardSizes, sync } = this.settings;
    const { work, own } = this;
    const rate = rateIn(local, round);
    plan.combineStage();
    for (const [i, node] of nodes.entries()) {
      // A schedule can take the rate to 0, and then the node has not moved either.
      const perStep = Math.fround(rate) === 0 ? 0 : 1 / (stepsIn(local, shardSizes[node], round) * rate);
      plan.combine([model, trained[i], this.shared], [perStep, -perStep, -1], [work[i]]);
    }
    plan.combineStage();
    for (const [i, node] of nodes.entries()) plan.combine([own + node, work[i]], [1, 1], [own + node]);
    this.changes.add(plan, nodes, (i) => ({ slot: work[i], coefficient: sync.shares[nodes[i]] }), nextNode);
  }

  planEnd(plan: PlanBuilder): void {
    const { slot, coefficient } = this.changes.total;
    plan.combineStage();
    plan.combine([this.shared, slot], [1, coefficient], [this.shared]);
  }
}
