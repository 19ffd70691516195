// Seeded graphs that are connected by construction, with no retry.
import { Draws, type RandomKey } from '../../random/generator.js';
import { shuffledRange } from '../../random/shuffle.js';
import { components, type Graph } from './graph.js';

/** How many passes of edge swaps shuffle a regular graph. */
const SWEEPS = 4;

/** `edges` holds the two ends of each edge, one pair after another. */
function graphOfEdges(nodes: number, edges: ArrayLike<number>): Graph {
  const starts = new Int32Array(nodes + 1);
  for (let i = 0; i < edges.length; i++) starts[edges[i] + 1]++;
  for (let node = 0; node < nodes; node++) starts[node + 1] += starts[node];
  const next = starts.slice();
  const neighbours = new Int32Array(edges.length);
  for (let i = 0; i < edges.length; i++) neighbours[next[edges[i]]++] = edges[i ^ 1];
  return {
    nodes,
    degree: (node) => starts[node + 1] - starts[node],
    neighbour: (node, index) => neighbours[starts[node] + index],
  };
}

/**
 * Starts from a circle on which each node meets its nearest, and swaps the ends of random edges,
 * which keeps every degree. The circle's own edges stay, and so keep the graph connected.
 */
export function regularGraph(nodes: number, degree: number, key: RandomKey): Graph {
  const edges = new Int32Array(nodes * degree);
  let filled = 0;
  for (let distance = 1; 2 * distance <= degree; distance++) {
    for (let node = 0; node < nodes; node++, filled += 2)
      edges.set([node, (node + distance) % nodes], filled);
  }
  for (let node = 0; filled < edges.length; node++, filled += 2) edges.set([node, node + nodes / 2], filled);

  const start = graphOfEdges(nodes, edges);
  const lists = Int32Array.from(edges, (_, i) => start.neighbour(Math.floor(i / degree), i % degree));
  const placeOf = (node: number, other: number): number =>
    lists.subarray(node * degree, (node + 1) * degree).indexOf(other);
  const rewire = (node: number, from: number, to: number): void => {
    lists[node * degree + placeOf(node, from)] = to;
  };
  const draws = new Draws(key, 1);
  const fixed = 2 * nodes;
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (let i = fixed; i < edges.length; i += 2) {
      const j = fixed + draws.below(edges.length - fixed);
      const [a, b, c, d] = [edges[i], edges[i + 1], edges[j], edges[j ^ 1]];
      if (a === c || b === d || placeOf(a, c) >= 0 || placeOf(b, d) >= 0) continue;
      rewire(a, b, c);
      rewire(b, a, d);
      rewire(c, d, a);
      rewire(d, c, b);
      edges[i + 1] = c;
      edges[j] = b;
    }
  }
  const names = shuffledRange(key, nodes);
  return graphOfEdges(
    nodes,
    edges.map((node) => names[node]),
  );
}

/** Each pair is an edge with the given chance; then parts that are cut off get one edge to the rest. */
export function randomGraph(nodes: number, chance: number, key: RandomKey): Graph {
  const draws = new Draws(key, 1);
  const edges: number[] = [];
  // Jumps from edge to edge (Batagelj and Brandes, 2005), so the cost is in edges and not in pairs.
  for (let node = 1, other = -1; node < nodes; ) {
    other += 1 + Math.floor(Math.log(1 - draws.uniform()) / Math.log1p(-chance));
    while (other >= node && node < nodes) other -= node++;
    if (node < nodes) edges.push(node, other);
  }
  const [reached, ...rest] = components(graphOfEdges(nodes, edges));
  for (const part of rest) {
    edges.push(part[draws.below(part.length)], reached[draws.below(reached.length)]);
    for (const node of part) reached.push(node);
  }
  return graphOfEdges(nodes, edges);
}
