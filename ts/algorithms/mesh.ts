// Decentralized SGD over a mesh (Lian et al., 2017), and its compressed form (Koloskova et al.,
// 2019). Every node trains, then mixes with all its neighbours, who hold p_i as their copy of it:
//
//   p_i += Q(w_i − p_i);   w_i += γ · (Σ_j W_ij p_j − p_i)
//
// With no compressor p_i is just w_i after training, and no copy lasts between rounds.

import type { PlanBuilder } from '../plan/builder.js';
import { byNode } from '../plan/operands.js';
import type { Compressor } from '../plan/plan.js';
import { range, sum } from '../support/numbers.js';
import { DecentralizedProtocol } from './decentralized.js';
import { maskOf } from './round/participation.js';
import {
  cohortOf,
  type Nodes,
  type Protocol,
  type ProtocolSettings,
  type RoundContext,
  type RoundReport,
} from './round/protocol.js';
import type { SlotTable } from './round/slots.js';

export class Mesh extends DecentralizedProtocol implements Protocol {
  private readonly everyone: Int32Array;
  /** Node i's p is in slot `published + i`. */
  private readonly published: number;
  /** The first of the slots that nodes train in. Mixing must not overwrite the vectors that neighbours still read. */
  private readonly trained: number;
  private readonly differences: number;
  private readonly mean: number;

  constructor(settings: ProtocolSettings, slots: SlotTable) {
    super(settings, slots);
    const { graph, encoding } = settings.sync;
    const isCompressed = encoding.compressor !== undefined;
    this.everyone = range(graph.nodes);
    this.trained = isCompressed || graph.isComplete ? this.weights : slots.addScratch(graph.nodes, 'node');
    this.published = isCompressed
      ? slots.addState('nodes.published', graph.nodes, graph.isComplete ? 'node' : 'neighbours')
      : this.trained;
    this.differences = slots.addScratch(isCompressed ? graph.nodes : 0, 'node');
    this.mean = slots.addScratch(graph.isComplete ? 1 : 0, 'everywhere');
  }

  override get startSlots(): Int32Array {
    const { nodeSlots, published } = this;
    if (!this.sync.encoding.compressor) return nodeSlots;
    const slots = range(2 * nodeSlots.length, published - nodeSlots.length);
    slots.set(nodeSlots);
    return slots;
  }

  planRound(context: RoundContext, round: number): RoundReport {
    const { graph, encoding } = this.sync;
    const present = this.participation.present(round);
    this.training.planPhase(context, round, present, {
      from: byNode(this.weights),
      weights: byNode(this.trained),
    });
    if (encoding.compressor) this.planPublishing(context.plan, encoding.compressor, round);
    const sends = graph.isComplete
      ? this.planOneMean(context.plan, present)
      : this.planMixing(context.plan, present);
    context.endPhase('averaging');
    return {
      trained: present,
      bytesSent: sends.total * encoding.bytes,
      busiestBytes: sends.most * encoding.bytes,
    };
  }

  private planPublishing(plan: PlanBuilder, compressor: Compressor, round: number): void {
    const { weights, published, differences, everyone } = this;
    plan.combineStage();
    for (const node of everyone)
      plan.combine([weights + node, published + node], [1, -1], [differences + node]);
    plan.compress(
      cohortOf(undefined, everyone.length),
      byNode(differences),
      byNode(differences),
      compressor,
      round,
    );
    plan.combineStage();
    for (const node of everyone)
      plan.combine([published + node, differences + node], [1, 1], [published + node]);
  }

  /**
   * Moves a node by γ · Σ_j coefficient_j · (source_j − p), where p is its own published vector. It modifies
   * both arrays.
   */
  private planMove(plan: PlanBuilder, node: number, sources: number[], coefficients: number[]): void {
    const { rate } = this.sync;
    const total = rate * sum(coefficients);
    for (let i = 0; i < coefficients.length; i++) coefficients[i] *= rate;
    sources.push(this.published + node);
    if (this.published === this.trained) {
      coefficients.push(1 - total);
    } else {
      sources.push(this.trained + node);
      coefficients.push(-total, 1);
    }
    plan.combine(sources, coefficients, [this.weights + node]);
  }

  /** An absent neighbour's weight is left on the diagonal. */
  private planMixing(plan: PlanBuilder, present: Nodes): { total: number; most: number } {
    const { graph, mixing } = this.sync;
    const isPresent = maskOf(present, graph.nodes);
    const sends = new Int32Array(graph.nodes);
    plan.combineStage();
    for (const node of present ?? this.everyone) {
      const sources: number[] = [];
      const coefficients: number[] = [];
      for (let index = 0, degree = graph.degree(node); index < degree; index++) {
        const neighbour = graph.neighbour(node, index);
        if (isPresent?.[neighbour] === 0) continue;
        sources.push(this.published + neighbour);
        coefficients.push(mixing(node, index));
        sends[neighbour]++;
      }
      this.planMove(plan, node, sources, coefficients);
    }
    return { total: sum(sends), most: sends.reduce((most, count) => Math.max(most, count)) };
  }

  /** On a complete graph W_ij = π_j, so one mean serves all. */
  private planOneMean(plan: PlanBuilder, present: Nodes): { total: number; most: number } {
    const { shares } = this.sync;
    const nodes = present ?? this.everyone;
    if (nodes.length < 2) return { total: 0, most: 0 };
    const own = Float64Array.from(nodes, (node) => shares[node]);
    const total = present ? sum(own) : 1;
    plan.combineStage();
    plan.combine(
      nodes.map((node) => this.published + node),
      own.map((share) => share / total),
      [this.mean],
    );
    plan.combineStage();
    for (const node of nodes) this.planMove(plan, node, [this.mean], [total]);
    return { total: nodes.length * (nodes.length - 1), most: nodes.length - 1 };
  }
}
