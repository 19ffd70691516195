// Federated training through a server (McMahan et al., 2017; with a server optimizer, Reddi et al.,
// 2021). A cohort trains from the server's model x, and then
//
//   u_i = x − w_i;   q_i = Q(u_i + e_i);   e_i = u_i + e_i − q_i        (e only with error feedback)
//   x = one step of the server's optimizer on the gradient Σ a_i q_i

import type { PlanBuilder } from '../plan/builder.js';
import { byNode, listed, same } from '../plan/operands.js';
import { momentCount } from '../plan/plan.js';
import { ControlVariates } from './control-variates.js';
import type { SyncSettings } from './resolve-sync.js';
import { CustomAggregation } from './round/custom-aggregation.js';
import { LocalTraining } from './round/local.js';
import { Participation } from './round/participation.js';
import {
  cohortOf,
  type Protocol,
  type ProtocolSettings,
  planCopy,
  type RoundContext,
  type RoundReport,
} from './round/protocol.js';
import type { SlotTable } from './round/slots.js';
import { type Reduction, TreeSum } from './round/tree-sum.js';

export class Server implements Protocol {
  private readonly sync: SyncSettings;
  private readonly window: number;
  private readonly model: number;
  private readonly moments: number[];
  private readonly errors: number | undefined;
  private readonly training: LocalTraining;
  private readonly participation: Participation;
  private readonly updates: Reduction;
  private readonly variates: ControlVariates | undefined;
  /** The new model is just the mean of the nodes' weights, so no update need be formed. */
  private readonly isPlainMean: boolean;

  constructor(settings: ProtocolSettings, slots: SlotTable) {
    const { seed, shardSizes, local, sync } = settings;
    const { optimizer, encoding, participants } = sync;
    const nodes = shardSizes.length;
    this.sync = sync;
    this.window = Math.min(settings.window, participants);
    this.model = slots.addState('server.weights', 1, 'everywhere');
    this.moments = ['server.firstMoment', 'server.secondMoment']
      .slice(0, momentCount(optimizer))
      .map((name) => slots.addState(name, 1, 'everywhere'));
    this.errors =
      sync.errorFeedback && encoding.compressor ? slots.addState('nodes.error', nodes, 'node') : undefined;
    this.training = new LocalTraining(
      local,
      { name: 'nodes', firstNode: 0, shardSizes, mostAtOnce: this.window },
      slots,
    );
    this.participation = new Participation(seed, nodes, sync.dropout);
    this.updates = sync.hasOwnAggregate
      ? new CustomAggregation(this.window, slots)
      : new TreeSum(nodes, participants, this.window, slots);
    this.variates = sync.controlVariates ? new ControlVariates(settings, this.window, slots) : undefined;
    const isUnitStep =
      this.moments.length === 0 && optimizer.learningRate === 1 && optimizer.weightDecay === 0;
    // A mean by way of rounded partial sums would nudge frozen parameters; a sum of zeros cannot.
    this.isPlainMean = isUnitStep && !encoding.compressor && !sync.hasFrozen && !sync.hasOwnAggregate;
  }

  get startSlots(): Int32Array {
    return Int32Array.of(this.model);
  }

  planModel(plan: PlanBuilder, slot: number): void {
    planCopy(plan, this.model, [slot]);
  }

  planRound(context: RoundContext, round: number): RoundReport {
    const { plan } = context;
    const { shares, participants, optimizer, encoding } = this.sync;
    const cohort = this.participation.cohort(round, participants);
    const bytesSent = cohort.length * (encoding.bytes + (this.variates?.bytes ?? 0));
    const report = { trained: cohort, bytesSent, busiestBytes: bytesSent };
    if (cohort.length === 0) return report;

    const cohortShare = cohort.reduce((total, node) => total + shares[node], 0);
    this.updates.begin(plan, cohort.length);
    this.variates?.begin();
    for (let first = 0; first < cohort.length; first += this.window) {
      const nodes = cohort.subarray(first, first + this.window);
      const nextNode = cohort.at(first + this.window);
      const work = this.updates.take(nodes.length);
      const correction = this.variates?.planCorrections(plan, nodes);
      this.training.planPhase(context, round, nodes, {
        from: same(this.model),
        weights: listed(work),
        correction,
      });
      this.variates?.planChanges(plan, round, nodes, this.model, work, nextNode);
      if (!this.isPlainMean) this.planUpdates(plan, round, nodes, work);
      this.updates.add(
        plan,
        nodes,
        (i) => ({ slot: work[i], coefficient: shares[nodes[i]] / cohortShare }),
        nextNode,
      );
      context.endPhase('averaging');
    }
    // The coefficients sum to 1, so the total's own is 1 also when one node is all there is.
    const { slot } = this.updates.total;
    if (this.isPlainMean) planCopy(plan, slot, [this.model]);
    else plan.step(this.model, slot, this.moments, optimizer);
    this.variates?.planEnd(plan);
    context.endPhase('averaging');
    return report;
  }

  /** Turns each node's weights, in `work`, into what it sends. */
  private planUpdates(plan: PlanBuilder, round: number, nodes: Int32Array, work: readonly number[]): void {
    const { model, errors } = this;
    const { compressor } = this.sync.encoding;
    plan.combineStage();
    for (const [i, node] of nodes.entries()) {
      if (errors === undefined) plan.combine([model, work[i]], [1, -1], [work[i]]);
      else plan.combine([model, work[i], errors + node], [1, -1, 1], [errors + node]);
    }
    if (!compressor) return;
    plan.compress(
      cohortOf(nodes, 0),
      errors === undefined ? listed(work) : byNode(errors),
      listed(work),
      compressor,
      round,
    );
    if (errors === undefined) return;
    plan.combineStage();
    for (const [i, node] of nodes.entries()) plan.combine([errors + node, work[i]], [1, -1], [errors + node]);
  }
}
