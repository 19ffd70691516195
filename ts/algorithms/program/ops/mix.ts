// Mixing on a mesh: output = onto + rate · (W · sent − sent). An absent neighbour's weight stays on the diagonal.

import type { PlanBuilder } from '../../../plan/builder.js';
import { after, inStretches, type Rest } from '../../../support/slices.js';
import type { Mesh } from '../../graphs/mesh.js';
import { maskOf } from '../../graphs/nodes.js';
import { nodeIn, type Window } from '../location.js';
import { NODES_AT_ONCE, type Op, type Value } from '../values.js';
import { beginSums, type Sums } from './sums.js';

interface Mix {
  /** Round r uses number r modulo their count. */
  readonly meshes: readonly Mesh[];
  readonly shares: Float64Array;
  readonly sent: Value;
  readonly onto: Value;
  readonly rate: number;
}

export function mixOp({ meshes, shares, sent, onto, rate }: Mix, output: Value): Op {
  const isComplete = meshes.every(({ heard }) => heard.graph.isComplete);
  let meanAt = 0;

  /** Adds one node's sum, which gains from `sources` and loses `lost` of what it sent. It modifies both arrays. */
  const move = (sums: Sums, node: number, sources: number[], coefficients: number[], lost: number): void => {
    const total = rate * lost;
    for (let i = 0; i < coefficients.length; i++) coefficients[i] *= rate;
    sources.push(sent.location.first + node);
    if (onto === sent) coefficients.push(1 - total);
    else {
      sources.push(onto.location.first + node);
      coefficients.push(-total, 1);
    }
    sums.add(sources, coefficients, [output.location.first + node]);
  };

  /** Writes one stage, with the sum that `addRow` adds for each node. */
  const planRows = (plan: PlanBuilder, window: Window, addRow: (sums: Sums, node: number) => void): Rest => {
    const sums = beginSums(plan, output.type);
    const rest = inStretches(window.cohort.count, NODES_AT_ONCE, (begin, end) => {
      for (let position = begin; position < end; position++) addRow(sums, nodeIn(window, position));
      return undefined;
    });
    return after(rest, () => void sums.end());
  };

  const planNeighbours = (plan: PlanBuilder, mesh: Mesh, window: Window): Rest => {
    const { graph, mixing } = mesh.heard;
    const isPresent = maskOf(window.nodes, graph.nodes);
    return planRows(plan, window, (sums, node) => {
      const sources: number[] = [];
      const coefficients: number[] = [];
      let gained = 0;
      for (let index = 0, degree = graph.degree(node); index < degree; index++) {
        const neighbour = graph.neighbour(node, index);
        if (isPresent?.[neighbour] === 0) continue;
        const weight = mixing(node, index);
        sources.push(sent.location.first + neighbour);
        coefficients.push(weight);
        gained += weight;
      }
      move(sums, node, sources, coefficients, mesh.pushes ? mesh.pushedBy(node, isPresent) : gained);
    });
  };

  return {
    roster: output.roster,
    inputs: [sent, onto],
    outputs: [output],
    // Neighbours still read what a node sent, unless one sum has been made of it first.
    inPlace: isComplete ? [onto, sent] : onto === sent ? [] : [onto],
    variantIn: (round) => round % meshes.length,
    prepare(scratch) {
      if (isComplete) meanAt = scratch[output.type].addScratch(1, 'everywhere');
    },
    plan({ plan }, round, window) {
      const mesh = meshes[round % meshes.length];
      const { count } = window.cohort;
      if (!isComplete) return planNeighbours(plan, mesh, window);
      // On a complete graph W_ij = π_j, so one sum serves all.
      const [sources, weights]: number[][] = [[], []];
      let present = window.nodes ? 0 : 1;
      for (const node of window.nodes ?? []) present += shares[node];
      for (let position = 0; position < count; position++) {
        const node = nodeIn(window, position);
        sources.push(sent.location.first + node);
        weights.push(mesh.pushes ? 1 : shares[node] / present);
      }
      const mean = beginSums(plan, output.type);
      mean.add(sources, weights, [meanAt]);
      mean.end();
      return planRows(plan, window, (sums, node) => {
        if (count === 1) move(sums, node, [], [], 0);
        else move(sums, node, [meanAt], [mesh.pushes ? shares[node] : present], present);
      });
    },
  };
}
