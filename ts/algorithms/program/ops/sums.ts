// The operations that join the values of several nodes: at the server, or within gossip groups.

import type { PlanBuilder } from '../../../plan/builder.js';
import type { ReductionKind } from '../../../plan/plan.js';
import type { Reduction as ScalarReduction } from '../../../plan/stages.js';
import { after, inStretches } from '../../../support/slices.js';
import { CustomAggregation } from '../../round/custom-aggregation.js';
import { type Reduction, TreeSum } from '../../round/tree-sum.js';
import type { Known } from '../known.js';
import { Location, type Window } from '../location.js';
import type { Roster } from '../roster.js';
import { NODES_AT_ONCE, type Op, steadyWith, type Value, type ValueType } from '../values.js';

/** How much each node's value counts. */
export interface Weighing {
  readonly coefficient: Known;
  /** For a mean, the shares of all nodes. They are rescaled over the nodes that are joined. */
  readonly shares: Float64Array | undefined;
}

/** The coefficients of the nodes at some positions of a roster. */
export function coefficientsOf(
  { coefficient, shares }: Weighing,
  roster: Roster,
  round: number,
  begin: number,
  end: number,
): number[] {
  const coefficients: number[] = [];
  let total = 0;
  for (let at = begin; shares && at < end; at++) total += shares[roster.nodeAt(at)];
  for (let at = begin; at < end; at++) {
    const node = roster.nodeAt(at);
    coefficients[at - begin] =
      (shares ? shares[node] / total : 1) * (coefficient.constant ?? coefficient.at(round, node));
  }
  return coefficients;
}

/** Writes one stage of independent sums, of vectors or of scalars alike. */
export interface Sums {
  add(sources: number[], coefficients: number[], targets: number[]): void;
  end(): void;
}

class VectorSums implements Sums {
  private readonly plan: PlanBuilder;

  constructor(plan: PlanBuilder) {
    this.plan = plan;
    plan.combineStage();
  }

  add(sources: number[], coefficients: number[], targets: number[]): void {
    this.plan.combine(sources, coefficients, targets);
  }

  end(): void {}
}

export function beginSums(plan: PlanBuilder, type: ValueType, kind: ReductionKind = 'sum'): Sums {
  if (type === 'vector') return new VectorSums(plan);
  const reductions: ScalarReduction[] = [];
  return {
    add: (sources, coefficients, [target]) => reductions.push({ sources, coefficients, target }),
    end: () => plan.reduce(kind, reductions),
  };
}

/**
 * The server's sum of vectors, which uses up `terms`. That must lie in the slots that the sum lends. Only a combination
 * can read the result, unless it is a plain mean, whose factor is 1.
 */
export function serverSumOp(
  terms: Value,
  weighing: Weighing,
  { nodes, isCustom }: { readonly nodes: number; readonly isCustom: boolean },
  output: Value,
): Op {
  const roster = terms.roster as Roster;
  let reduction: Reduction;
  let coefficients: number[];
  output.location = new Location('one');
  return {
    roster,
    inputs: [terms],
    outputs: [output],
    variantIn: steadyWith(weighing.coefficient),
    prepare({ vector }, windowSize) {
      reduction = isCustom
        ? new CustomAggregation(windowSize, vector)
        : new TreeSum(nodes, roster.capacity, windowSize, vector);
    },
    begin({ plan }, round) {
      coefficients = coefficientsOf(weighing, roster, round, 0, roster.count);
      reduction.begin(plan, roster.count);
    },
    beginWindow({ cohort }) {
      terms.location.lent = reduction.take(cohort.count);
    },
    plan({ plan }, _, { nodes: members = [], offset }) {
      const { lent } = terms.location;
      const next = roster.nodes?.[offset + members.length];
      reduction.add(plan, members, (i) => ({ slot: lent[i], coefficient: coefficients[offset + i] }), next);
      if (next !== undefined) return;
      output.location.first = reduction.total.slot;
      output.location.factor = reduction.total.coefficient;
    },
  };
}

/** The server's sum, least or greatest of a roster's scalars. */
export function serverReduceOp(kind: ReductionKind, input: Value, weighing: Weighing, output: Value): Op {
  const roster = input.roster as Roster;
  return {
    roster: undefined,
    inputs: [input],
    outputs: [output],
    plan({ plan }, round) {
      const { count } = roster.in(round);
      const sources = Array.from({ length: count }, (_, position) => input.location.first + position);
      const coefficients = coefficientsOf(weighing, roster, round, 0, count);
      plan.reduce(kind, [{ sources, coefficients, target: output.location.first }]);
    },
  };
}

/** The groups whose sums are worked out together. */
const GROUPS_AT_ONCE = NODES_AT_ONCE / 4;

/** Each gossip group's own sum. It is kept once for the group, unless the members store it. */
export function groupSumOp(kind: ReductionKind, input: Value, weighing: Weighing, output: Value): Op {
  const roster = output.roster as Roster;
  const { coefficient, shares } = weighing;
  /** For each position of a stretch of whole groups. */
  let [sources, coefficients, targets] = [new Int32Array(), new Float64Array(), new Int32Array()];

  /** Each loop is short, so that the misses of the cache overlap where there are millions of nodes. */
  const fill = (round: number, window: Window, firstGroup: number, endGroup: number): void => {
    const { groupEnds } = roster;
    const start = firstGroup > 0 ? groupEnds[firstGroup - 1] : 0;
    const count = groupEnds[endGroup - 1] - start;
    if (sources.length < count)
      [sources, coefficients, targets] = [
        new Int32Array(2 * count),
        new Float64Array(2 * count),
        new Int32Array(2 * count),
      ];
    const nodes = roster.nodes as Int32Array;
    input.location.fill(window, start, count, sources);
    if (output.location.indexing !== 'group') output.location.fill(window, start, count, targets);
    for (let i = 0; i < count; i++) coefficients[i] = shares ? shares[nodes[start + i]] : 1;
    for (let group = firstGroup, begin = 0; group < endGroup; begin = groupEnds[group++] - start) {
      const end = groupEnds[group] - start;
      let total = shares ? 0 : 1;
      for (let i = begin; shares && i < end; i++) total += coefficients[i];
      for (let i = begin; i < end; i++)
        coefficients[i] =
          (coefficients[i] / total) * (coefficient.constant ?? coefficient.at(round, nodes[start + i]));
      if (output.location.indexing === 'group') targets[begin] = output.location.first + group;
    }
  };
  return {
    kind: 'groupSum',
    roster,
    inputs: [input],
    outputs: [output],
    inPlace: [input],
    plan({ plan }, round, window) {
      const { groupEnds } = roster;
      const isKeptOnce = output.location.indexing === 'group';
      const reductions: ScalarReduction[] = [];
      if (output.type === 'vector') plan.combineStage();
      const rest = inStretches(groupEnds.length, GROUPS_AT_ONCE, (first, last) => {
        const start = first > 0 ? groupEnds[first - 1] : 0;
        fill(round, window, first, last);
        for (let group = first, begin = 0; group < last; begin = groupEnds[group++] - start) {
          const end = groupEnds[group] - start;
          if (output.type === 'vector')
            plan.combineRange(sources, coefficients, targets, begin, end, isKeptOnce ? begin + 1 : end);
          else
            reductions.push({
              sources: [...sources.subarray(begin, end)],
              coefficients: [...coefficients.subarray(begin, end)],
              target: targets[begin],
            });
        }
        return undefined;
      });
      return output.type === 'vector' ? rest : after(rest, () => void plan.reduce(kind, reductions));
    },
  };
}
