// Federated training through a server (McMahan et al., 2017; with a server optimizer, Reddi et al.,
// 2021). A cohort trains from the server's model x, and then
//
//   u_i = x − w_i;   q_i = Q(u_i + e_i);   e_i = u_i + e_i − q_i        (e only with error feedback)
//   x = one step of the server's optimizer on the gradient Σ a_i q_i
//
// `planUpdates` is the first line, and `WeightedMean` is the sum. The cluster's Synchronizer runs them too.

import type { PlanBuilder } from '../plan/builder.js';
import { byNode, listed, same } from '../plan/operands.js';
import type { Compressor } from '../plan/plan.js';
import { momentCount } from '../plan/plan.js';
import { ControlVariates } from './control-variates.js';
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
import type { SyncSettings } from './round/settings.js';
import type { SlotTable } from './round/slots.js';
import { type Reduction, TreeSum } from './round/tree-sum.js';

/** What turns a node's weights into the update that it sends. */
export interface UpdateRule {
  /** The slot of x. */
  readonly model: number;
  /** With error feedback, node i's e is in slot `errors + i`. */
  readonly errors: number | undefined;
  readonly compressor: Compressor | undefined;
}

/** Turns each node's trained weights, in its slot of `work`, into what it sends. */
export function planUpdates(
  plan: PlanBuilder,
  { model, errors, compressor }: UpdateRule,
  round: number,
  nodes: Int32Array,
  work: readonly number[],
): void {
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

/** Averages a cohort's vectors, a window of nodes at a time. A node's a_i is its part of the cohort's shares. */
export class WeightedMean {
  private readonly shares: Float64Array;
  private readonly reduction: Reduction;
  private cohortShare = 0;

  constructor(shares: Float64Array, reduction: Reduction) {
    this.shares = shares;
    this.reduction = reduction;
  }

  begin(plan: PlanBuilder, cohort: Int32Array): void {
    this.cohortShare = cohort.reduce((total, node) => total + this.shares[node], 0);
    this.reduction.begin(plan, cohort.length);
  }

  /** Lends a slot for each vector of a window, until `add` takes them back. */
  take(count: number): number[] {
    return this.reduction.take(count);
  }

  add(plan: PlanBuilder, nodes: Int32Array, work: readonly number[], nextNode: number | undefined): void {
    const { shares, cohortShare } = this;
    this.reduction.add(
      plan,
      nodes,
      (i) => ({ slot: work[i], coefficient: shares[nodes[i]] / cohortShare }),
      nextNode,
    );
  }

  /** The slot of the mean, once the last window is added. It needs no factor, since a lone node's a_i is 1. */
  get slot(): number {
    return this.reduction.total.slot;
  }
}

export class Server implements Protocol {
  private readonly sync: SyncSettings;
  private readonly window: number;
  private readonly model: number;
  private readonly moments: number[];
  private readonly updateRule: UpdateRule;
  private readonly training: LocalTraining;
  private readonly participation: Participation;
  private readonly mean: WeightedMean;
  private readonly variates: ControlVariates | undefined;
  /** True if the new model is just the mean of the nodes' weights, so no update need be formed. */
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
    const errors =
      sync.errorFeedback && encoding.compressor ? slots.addState('nodes.error', nodes, 'node') : undefined;
    this.updateRule = { model: this.model, errors, compressor: encoding.compressor };
    this.training = new LocalTraining(
      local,
      { name: 'nodes', firstNode: 0, shardSizes, mostAtOnce: this.window },
      slots,
    );
    this.participation = new Participation(seed, nodes, sync.dropout);
    const reduction = sync.hasOwnAggregate
      ? new CustomAggregation(this.window, slots)
      : new TreeSum(nodes, participants, this.window, slots);
    this.mean = new WeightedMean(sync.shares, reduction);
    this.variates = sync.controlVariates ? new ControlVariates(settings, this.window, slots) : undefined;
    const isUnitStep =
      this.moments.length === 0 && optimizer.learningRate === 1 && optimizer.weightDecay === 0;
    // Rounded partial sums of the weights would nudge frozen parameters, while their updates sum to exactly 0.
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
    const { participants, optimizer, encoding } = this.sync;
    const cohort = this.participation.cohort(round, participants);
    const bytesSent = cohort.length * (encoding.bytes + (this.variates?.bytes ?? 0));
    const report = { trained: cohort, bytesSent, busiestBytes: bytesSent };
    if (cohort.length === 0) return report;

    this.mean.begin(plan, cohort);
    this.variates?.begin();
    for (let first = 0; first < cohort.length; first += this.window) {
      const nodes = cohort.subarray(first, first + this.window);
      const nextNode = cohort.at(first + this.window);
      const work = this.mean.take(nodes.length);
      const correction = this.variates?.planCorrections(plan, nodes);
      this.training.planPhase(context, round, nodes, {
        from: same(this.model),
        weights: listed(work),
        correction,
      });
      this.variates?.planChanges(plan, round, nodes, this.model, work, nextNode);
      if (!this.isPlainMean) planUpdates(plan, this.updateRule, round, nodes, work);
      this.mean.add(plan, nodes, work, nextNode);
      context.endPhase('averaging');
    }
    if (this.isPlainMean) planCopy(plan, this.mean.slot, [this.model]);
    else plan.step(this.model, this.mean.slot, this.moments, optimizer);
    this.variates?.planEnd(plan);
    context.endPhase('averaging');
    return report;
  }
}
