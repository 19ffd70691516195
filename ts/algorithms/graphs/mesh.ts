import { type Graph, graphOfLists } from './graph.js';
import type { Mixing } from './mixing.js';
import { maskOf, type Nodes } from './nodes.js';

export interface WeightedGraph {
  readonly graph: Graph;
  readonly mixing: Mixing;
}

/** The count of messages when every node sends one vector: in all, and of the node that sends the most. */
export interface Messages {
  readonly total: number;
  readonly most: number;
}

export function graphOfRows(neighbours: readonly number[][], weights: readonly number[][]): WeightedGraph {
  return { graph: graphOfLists(neighbours), mixing: (node, index) => weights[node][index] };
}

function transposed({ graph, mixing }: WeightedGraph): WeightedGraph {
  const [neighbours, weights] = [0, 1].map(() => Array.from({ length: graph.nodes }, (): number[] => []));
  for (let node = 0; node < graph.nodes; node++) {
    for (let index = 0; index < graph.degree(node); index++) {
      neighbours[graph.neighbour(node, index)].push(node);
      weights[graph.neighbour(node, index)].push(mixing(node, index));
    }
  }
  return graphOfRows(neighbours, weights);
}

/** One round's graph on a mesh. */
export class Mesh {
  /** Whom each node hears, and with what weight. */
  readonly heard: WeightedGraph;
  readonly pushes: boolean;
  private readonly given: WeightedGraph;
  private ofAll: Messages | undefined;

  /**
   * @param pushes Whether a node's neighbours in `given` are those that it sends to, and not those that it hears.
   * @param reversed The same edges from their other ends, if that is at hand. It saves storing them.
   */
  constructor(given: WeightedGraph, pushes: boolean, reversed?: WeightedGraph) {
    this.given = given;
    this.pushes = pushes;
    this.heard = pushes && !given.graph.isComplete ? (reversed ?? transposed(given)) : given;
  }

  /** The part of its value that a node pushes to those that are present. */
  pushedBy(node: number, isPresent: Uint8Array | undefined): number {
    const { graph, mixing } = this.given;
    let total = 0;
    for (let index = 0, degree = graph.degree(node); index < degree; index++)
      if (isPresent?.[graph.neighbour(node, index)] !== 0) total += mixing(node, index);
    return total;
  }

  messagesAmong(present: Nodes): Messages {
    if (present) return this.count(present);
    this.ofAll ??= this.count(undefined);
    return this.ofAll;
  }

  private count(present: Nodes): Messages {
    const { graph } = this.heard;
    const count = present?.length ?? graph.nodes;
    if (graph.isComplete) return { total: count * Math.max(count - 1, 0), most: Math.max(count - 1, 0) };
    const isPresent = maskOf(present, graph.nodes);
    const sends = new Int32Array(graph.nodes);
    let [total, most] = [0, 0];
    for (let position = 0; position < count; position++) {
      const node = present ? present[position] : position;
      for (let index = 0, degree = graph.degree(node); index < degree; index++) {
        const neighbour = graph.neighbour(node, index);
        if (isPresent?.[neighbour] === 0) continue;
        total++;
        most = Math.max(most, ++sends[neighbour]);
      }
    }
    return { total, most };
  }
}
