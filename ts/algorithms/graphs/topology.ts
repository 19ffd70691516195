// Simple undirected graphs, computed on demand. The order of a node's neighbours decides which one a
// draw picks, so saved runs depend on it.
import type { RandomKey } from '../../random/generator.js';
import { counted, grouped } from '../../support/wording.js';
import type { Graph } from './graph.js';
import { randomGraph, regularGraph } from './random-graphs.js';

function complete(nodes: number): Graph {
  return {
    nodes,
    isComplete: true,
    degree: () => nodes - 1,
    neighbour: (node, index) => (index < node ? index : index + 1),
  };
}

/** Joins each node to those at the given distances around a circle. */
function circulant(nodes: number, distances: readonly number[]): Graph {
  // On a small circle, two offsets can be one neighbour, or the node itself.
  const both = distances.flatMap((distance) => [distance % nodes, (nodes - (distance % nodes)) % nodes]);
  const offsets = [...new Set(both)].filter((offset) => offset !== 0);
  const wrapped = (place: number): number => (place < nodes ? place : place - nodes);
  return { nodes, degree: () => offsets.length, neighbour: (node, index) => wrapped(node + offsets[index]) };
}

function ring(nodes: number): Graph {
  return circulant(nodes, [1]);
}

function line(nodes: number): Graph {
  return {
    nodes,
    degree: (node) => Number(node > 0) + Number(node < nodes - 1),
    neighbour: (node, index) => (index === 0 && node > 0 ? node - 1 : node + 1),
  };
}

function star(nodes: number): Graph {
  return {
    nodes,
    degree: (node) => (node === 0 ? nodes - 1 : 1),
    neighbour: (node, index) => (node === 0 ? index + 1 : 0),
  };
}

/** The squarest grid, wrapped both ways; a ring when the count is prime. */
function torus(nodes: number): Graph {
  let height = Math.floor(Math.sqrt(nodes));
  while (nodes % height !== 0) height--;
  const width = nodes / height;
  const [across, down] = [ring(width), ring(height)];
  return {
    nodes,
    degree: () => across.degree(0) + down.degree(0),
    neighbour(node: number, index: number): number {
      const [row, column] = [Math.floor(node / width), node % width];
      if (index < across.degree(0)) return row * width + across.neighbour(column, index);
      return down.neighbour(row, index - across.degree(0)) * width + column;
    },
  };
}

function exponential(nodes: number): Graph {
  const distances: number[] = [];
  for (let distance = 1; distance < nodes; distance *= 2) distances.push(distance);
  return circulant(nodes, distances);
}

const BUILDERS = { complete, ring, line, star, torus, exponential };

/** `one-peer` changes by round, and is in one-peer.ts. */
type NamedTopology = keyof typeof BUILDERS | 'one-peer';
export const FIXED_TOPOLOGIES = [...Object.keys(BUILDERS), 'one-peer'] as NamedTopology[];
export type Topology = NamedTopology | `regular:${number}` | `random:${number}`;

/** The limit for regular and random graphs, whose edges are stored. */
const MOST_EDGES = 20_000_000;

/** Completes "is regular:3, but …" if no such graph can be made. */
export function whyImpossible(topology: Topology, nodes: number): string | undefined {
  const [name, written] = topology.split(':');
  const degree = name === 'random' ? Number(written) * (nodes - 1) : Number(written ?? 0);
  if (name === 'regular') {
    if (degree >= nodes) return `a node has only ${counted(nodes - 1, 'other')} to meet`;
    if ((degree * nodes) % 2 === 1)
      return `an odd degree needs an even number of nodes, not ${grouped(nodes)}`;
    if (degree < Math.min(2, nodes - 1)) return `that degree cannot connect ${grouped(nodes)} nodes`;
  }
  const edges = (degree * nodes) / 2;
  return edges > MOST_EDGES
    ? `that is ${grouped(edges)} edges, and the limit is ${grouped(MOST_EDGES)}`
    : undefined;
}

export function buildTopology(topology: Topology, nodes: number, key: RandomKey): Graph {
  const [name, written] = topology.split(':');
  if (name === 'regular') return regularGraph(nodes, Number(written), key);
  if (name === 'random') return randomGraph(nodes, Number(written), key);
  return BUILDERS[name as keyof typeof BUILDERS](nodes);
}
