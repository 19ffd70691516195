// Randomized gossip (Boyd, Ghosh, Prabhakar and Shah, 2006) between phases of local SGD. Every node
// trains; then, in each group drawn for the round,
//
//   q_j = Q(w_j);   w_i += γ · (Σ_j a_j q_j − q_i)

import type { PlanBuilder } from '../plan/builder.js';
import { byNode, byPosition, listed } from '../plan/operands.js';
import { keyFor, Purpose } from '../random/generator.js';
import { DecentralizedProtocol } from './decentralized.js';
import { GroupSampler } from './groups.js';
import type { Protocol, ProtocolSettings, RoundContext, RoundReport } from './round/protocol.js';
import type { SlotTable } from './round/slots.js';

export class Gossip extends DecentralizedProtocol implements Protocol {
  private readonly sampler: GroupSampler;
  /** Slots for each group's mean and each member's q. With γ = 1 and no compressor, none are needed. */
  private readonly scratch?: { readonly means: number; readonly sent: number };

  constructor(settings: ProtocolSettings, slots: SlotTable) {
    super(settings, slots);
    const { graph, participants, groups, rate, encoding } = settings.sync;
    this.sampler = new GroupSampler(graph, keyFor(settings.seed, Purpose.gossip), participants, groups);
    if (rate === 1 && !encoding.compressor) return;
    const members = Math.min(groups * participants, graph.nodes);
    this.scratch = {
      means: slots.addScratch(Math.floor(members / 2), 'sources'),
      sent: slots.addScratch(encoding.compressor ? members : 0),
    };
  }

  planRound(context: RoundContext, round: number): RoundReport {
    const { plan, contacts } = context;
    const present = this.participation.present(round);
    this.training.planPhase(context, round, present, { weights: byNode(this.weights) });

    const groups: number[][] = [];
    let messages = 0;
    let mostPartners = 0;
    if (!this.scratch) plan.combineStage();
    this.sampler.forEachGroup(round, present, (members) => {
      if (this.scratch) groups.push(members);
      else this.planPlainAverage(plan, members);
      // Each member sends its model to each other one.
      messages += members.length * (members.length - 1);
      mostPartners = Math.max(mostPartners, members.length - 1);
      for (let i = 1; i < members.length; i++) contacts.push(members[0], members[i]);
    });
    if (this.scratch) this.planPartialMoves(plan, groups, round, this.scratch);
    context.endPhase('averaging');
    const { bytes } = this.sync.encoding;
    return { trained: present, bytesSent: messages * bytes, busiestBytes: mostPartners * bytes };
  }

  private coefficients(members: readonly number[]): number[] {
    const { shares } = this.sync;
    let total = 0;
    for (const node of members) total += shares[node];
    // `map` is avoided, since V8 would convert its array from integers to doubles on every call.
    const coefficients: number[] = [];
    for (const node of members) coefficients.push(shares[node] / total);
    return coefficients;
  }

  private planPlainAverage(plan: PlanBuilder, members: readonly number[]): void {
    const slots = members.map((node) => this.weights + node);
    plan.combine(slots, this.coefficients(members), slots);
  }

  /** The general rule at the head of this file, for γ < 1 or a compressor. */
  private planPartialMoves(
    plan: PlanBuilder,
    groups: number[][],
    round: number,
    scratch: { means: number; sent: number },
  ): void {
    const { rate, encoding } = this.sync;
    const everyone = groups.flat();
    if (encoding.compressor) {
      const cohort = { count: everyone.length, nodes: listed(everyone) };
      plan.compress(cohort, byNode(this.weights), byPosition(scratch.sent), encoding.compressor, round);
    }
    let position = 0;
    const sent = groups.map((members) =>
      members.map((node) => (encoding.compressor ? scratch.sent + position++ : this.weights + node)),
    );
    plan.combineStage();
    for (const [group, members] of groups.entries())
      plan.combine(sent[group], this.coefficients(members), [scratch.means + group]);
    plan.combineStage();
    for (const [group, members] of groups.entries()) {
      for (const [index, node] of members.entries()) {
        const own = this.weights + node;
        plan.combine([scratch.means + group, sent[group][index], own], [rate, -rate, 1], [own]);
      }
    }
  }
}
