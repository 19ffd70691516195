// The operations that join the values of several nodes: at the server, or within gossip groups.
import type { PlanBuilder } from '../../../plan/builder.js';
import type { ReductionKind } from '../../../plan/plan.js';
import { CustomAggregation } from '../../round/custom-aggregation.js';
import { type Reduction, TreeSum } from '../../round/tree-sum.js';
import type { Known } from '../known.js';
import { Location, nodeIn } from '../location.js';
import type { Roster } from '../roster.js';
import type { Op, Value, ValueType } from '../values.js';

/** How much each node's value counts. */
export interface Weighing {
  readonly coefficient: Known;
  /** For a mean, the shares of all nodes. They are rescaled over the nodes that are joined. */
  readonly shares: Float64Array | undefined;
}

/** The coefficients of the nodes at some positions of a roster. They go into `coefficients`, which must be no longer. */
export function coefficientsOf(
  { coefficient, shares }: Weighing,
  roster: Roster,
  round: number,
  begin: number,
  end: number,
  coefficients: number[] = [],
): number[] {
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
  const reductions: { sources: number[]; coefficients: number[]; target: number }[] = [];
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

/** Each gossip group's own sum. It is kept once for the group, unless the members store it. */
export function groupSumOp(kind: ReductionKind, input: Value, weighing: Weighing, output: Value): Op {
  const roster = output.roster as Roster;
  let [sources, coefficients]: number[][] = [[], []];
  return {
    kind: 'groupSum',
    roster,
    inputs: [input],
    outputs: [output],
    inPlace: [input],
    plan({ plan }, round, window) {
      const { location } = output;
      const { groupEnds } = roster;
      const sums = beginSums(plan, output.type, kind);
      for (let group = 0, begin = 0; group < groupEnds.length; begin = groupEnds[group++]) {
        const end = groupEnds[group];
        // A sum of vectors is written at once, so its arrays can serve for the next.
        if (end - begin !== sources.length || output.type === 'scalar') [sources, coefficients] = [[], []];
        for (let at = begin; at < end; at++) sources[at - begin] = input.location.at(window, at);
        const targets =
          location.indexing === 'group'
            ? [location.first + group]
            : location === input.location
              ? sources
              : sources.map((_, i) => location.first + nodeIn(window, begin + i));
        sums.add(sources, coefficientsOf(weighing, roster, round, begin, end, coefficients), targets);
      }
      sums.end();
    },
  };
}
