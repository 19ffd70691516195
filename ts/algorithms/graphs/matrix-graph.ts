// Turns a user's n×n matrix into a graph, and warns if the nodes cannot reach consensus on their weighted mean.
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { listed } from '../../support/wording.js';
import { components, type Graph, graphOfLists } from './graph.js';

/** This is loose enough for thirds that are written to three decimals. */
const TOLERANCE = 2e-3;

type Matrix = readonly Float64Array[];
type WeightedGraph = Required<Omit<Graph, 'isComplete'>>;

function nodesNamed(nodes: readonly number[]): string {
  return `${nodes.length === 1 ? 'node' : 'nodes'} ${listed(nodes)}`;
}

/** Returns false, after a warning, if some nodes are cut off from the rest. */
export function checkConnected(graph: Graph, path: string, warn: Warn): boolean {
  const parts = components(graph);
  if (parts.length === 1) return true;
  const named = listed(parts.map((part) => `[${nodesNamed(part)}]`));
  warn(
    'GRAPH',
    `${path} leaves nodes out of reach of each other, so they can never agree. The disconnected parts, counting from node 0, are: ${named}.`,
  );
  return false;
}

/** A node's neighbours are the other nodes with a positive cell in its row, which is rescaled to sum to 1. */
export function graphOfMatrix(matrix: Matrix, path: string, warn: Warn): WeightedGraph {
  const neighbours = matrix.map((row, node) =>
    Int32Array.from(row.keys()).filter((other) => other !== node && row[other] > 0),
  );
  const weights = matrix.map((row, node) => {
    // Cells are divided by the largest first, so that their sum cannot overflow.
    const largest = row.reduce((most, cell) => Math.max(most, cell));
    const total = sum(row.map((cell) => cell / largest));
    return Float64Array.from(neighbours[node], (other) => row[other] / largest / total);
  });
  const rescaled = [...matrix.keys()].filter(
    (node) => neighbours[node].length > 0 && Math.abs(sum(matrix[node]) - 1) > TOLERANCE,
  );
  if (rescaled.length > 0) {
    const [rows, verb] =
      rescaled.length === 1
        ? ['Row', 'does not sum to 1, so it is']
        : ['Rows', 'do not sum to 1, so they are'];
    warn('GRAPH', `${rows} ${listed(rescaled.map((node) => node + 1))} of ${path} ${verb} rescaled.`);
  }
  return {
    ...graphOfLists(neighbours),
    weight: (node, index) => weights[node][index],
  };
}

/**
 * Fills in the distance from `start` of each node that `isStep` leads to. Nodes that have a distance are not
 * entered.
 */
function breadthFirst(
  start: number,
  distances: Int32Array,
  isStep: (from: number, to: number) => boolean,
): void {
  distances[start] = 0;
  for (const queue = [start]; queue.length > 0; ) {
    const from = queue.shift() ?? 0;
    for (let to = 0; to < distances.length; to++) {
      if (distances[to] >= 0 || !isStep(from, to)) continue;
      distances[to] = distances[from] + 1;
      queue.push(to);
    }
  }
}

function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b);
}

/**
 * Consensus needs a node whose value reaches all others, and a matrix that is aperiodic.
 *
 * @param keepsOwnWeight Whether `sync.rate` is below 1, which makes any matrix aperiodic.
 */
function whyNoConsensus(matrix: Matrix, keepsOwnWeight: boolean): string | undefined {
  const unreached = (): Int32Array => new Int32Array(matrix.length).fill(-1);
  const isHeardBy = (from: number, to: number): boolean => matrix[to][from] > 0;
  // If any node reaches all others, the node from which this loop starts its last search is one.
  let root = 0;
  const covered = unreached();
  for (let node = 0; node < matrix.length; node++) {
    if (covered[node] >= 0) continue;
    root = node;
    breadthFirst(node, covered, isHeardBy);
  }
  const fromRoot = unreached();
  breadthFirst(root, fromRoot, isHeardBy);
  const cutOff = [...fromRoot.keys()].filter((node) => fromRoot[node] < 0);
  if (cutOff.length > 0)
    return `${nodesNamed(cutOff)} never hear${cutOff.length === 1 ? 's' : ''} from node ${root}, nor it from them`;

  const depths = unreached();
  breadthFirst(root, depths, (from, to) => matrix[from][to] > 0);
  let period = 0;
  for (const [from, row] of matrix.entries()) {
    for (let to = 0; depths[from] >= 0 && to < row.length; to++) {
      if (row[to] > 0) period = greatestCommonDivisor(period, Math.abs(depths[from] + 1 - depths[to]));
    }
  }
  return period > 1 && !keepsOwnWeight
    ? `values circle round with period ${period}; put some weight on the diagonal`
    : undefined;
}

/** Warns if pushing by the matrix would drain some nodes, which happens unless each node reaches every other. */
export function checkPushing(matrix: Matrix, graph: Graph, path: string, warn: Warn): void {
  if (!checkConnected(graph, path, warn)) return;
  const [from, to] = [0, 1].map(() => new Int32Array(matrix.length).fill(-1));
  breadthFirst(0, from, (a, b) => matrix[a][b] > 0);
  breadthFirst(0, to, (a, b) => matrix[b][a] > 0);
  const node = from.findIndex((distance, each) => distance < 0 || to[each] < 0);
  if (node < 0) return;
  const [source, target] = from[node] < 0 ? [0, node] : [node, 0];
  warn(
    'GRAPH',
    `In ${path} no path leads from node ${source} to node ${target}, so some nodes will be left with no mass.`,
  );
}

/** Warns if the matrix, as a mesh's W, prevents consensus or does not conserve the nodes' weighted mean. */
export function checkMixing(
  matrix: Matrix,
  graph: WeightedGraph,
  shares: Float64Array,
  rate: number,
  path: string,
  warn: Warn,
): void {
  const problem = checkConnected(graph, path, warn) ? whyNoConsensus(matrix, rate < 1) : undefined;
  if (problem) warn('GRAPH', `With the weights in ${path} the nodes cannot reach consensus: ${problem}.`);
  const gain = new Float64Array(graph.nodes);
  for (let node = 0; node < graph.nodes; node++) {
    for (let index = 0; index < graph.degree(node); index++) {
      gain[graph.neighbour(node, index)] += shares[node] * graph.weight(node, index);
      gain[node] -= shares[node] * graph.weight(node, index);
    }
  }
  const favoured = [...gain.keys()].filter((node) => gain[node] > TOLERANCE * shares[node]);
  if (favoured.length > 0) {
    warn(
      'GRAPH',
      `The weights in ${path} do not conserve the weighted mean of the nodes: ${nodesNamed(favoured)} will count for more than the share that sync.weighting gives.`,
    );
  }
}
