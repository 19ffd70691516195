// A mesh's mixing matrix W, off its diagonal. The diagonal is whatever makes a row sum to 1.
import type { Graph } from './graph.js';

/** W_ij, for node i and its neighbour number `index`. */
export type Mixing = (node: number, index: number) => number;

/** Metropolis weights for nodes of unequal shares; they conserve Σ π_i w_i. */
export function metropolis(graph: Graph, shares: Float64Array): Mixing {
  const offer = (node: number): number => shares[node] / (graph.degree(node) + 1);
  return (node, index) => Math.min(offer(node), offer(graph.neighbour(node, index))) / shares[node];
}

/** Beyond this many nodes, squaring the matrix would delay the start. */
const MOST_GAP_NODES = 100;
const SQUARINGS = 14;

function squared(matrix: Float64Array, size: number): Float64Array {
  const result = new Float64Array(size * size);
  for (let i = 0; i < size; i++) {
    for (let k = 0; k < size; k++) {
      const factor = matrix[i * size + k];
      for (let j = 0; j < size; j++) result[i * size + j] += factor * matrix[k * size + j];
    }
  }
  return result;
}

/** 1 − |λ₂| of W: the least fraction by which one averaging shrinks the nodes' distance from their mean. */
export function spectralGap(graph: Graph, mixing: Mixing): number | undefined {
  const size = graph.nodes;
  if (graph.isComplete) return 1;
  if (size > MOST_GAP_NODES) return undefined;
  // Taking 1/n off every cell turns the eigenvalue 1 into 0, and leaves the others.
  let power: Float64Array = new Float64Array(size * size).fill(-1 / size);
  for (let node = 0; node < size; node++) {
    power[node * size + node] += 1;
    for (let index = 0; index < graph.degree(node); index++) {
      power[node * size + graph.neighbour(node, index)] += mixing(node, index);
      power[node * size + node] -= mixing(node, index);
    }
  }
  // The norm of the t-th power tends to C · |λ₂|^t. Comparing two powers cancels the C.
  let logNorm = 0;
  let logRadius = 0;
  for (let squaring = 0; squaring <= SQUARINGS; squaring++) {
    const norm = Math.sqrt(power.reduce((total, value) => total + value * value, 0));
    if (norm < 1e-12) return 1;
    const next = 2 * logNorm + Math.log(norm);
    logRadius = (next - logNorm) / 2 ** (squaring - 1);
    logNorm = next;
    if (squaring < SQUARINGS)
      power = squared(
        power.map((value) => value / norm),
        size,
      );
  }
  return Math.max(Number((-Math.expm1(logRadius)).toFixed(9)), 0);
}
