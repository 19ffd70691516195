/** Who can contact whom. No node is its own neighbour. */
export interface Graph {
  readonly nodes: number;
  /** Every node neighbours every other with equal odds, so callers need not walk the neighbour lists. */
  readonly isComplete?: boolean;
  degree(node: number): number;
  neighbour(node: number, index: number): number;
  /** A neighbour's odds of being contacted. Where this is absent, all neighbours have equal odds. */
  weight?(node: number, index: number): number;
}

export function graphOfLists(neighbours: readonly ArrayLike<number>[]): Graph {
  return {
    nodes: neighbours.length,
    degree: (node) => neighbours[node].length,
    neighbour: (node, index) => neighbours[node][index],
  };
}

/** The connected components, largest first. Edges are taken as undirected. */
export function components(graph: Graph): number[][] {
  const parent = Int32Array.from({ length: graph.nodes }, (_, node) => node);
  const rootOf = (start: number): number => {
    let node = start;
    while (parent[node] !== node) {
      parent[node] = parent[parent[node]];
      node = parent[node];
    }
    return node;
  };
  for (let node = 0; node < graph.nodes; node++) {
    for (let index = 0; index < graph.degree(node); index++)
      parent[rootOf(graph.neighbour(node, index))] = rootOf(node);
  }
  const members = new Map<number, number[]>();
  for (let node = 0; node < graph.nodes; node++) {
    const known = members.get(rootOf(node));
    if (known) known.push(node);
    else members.set(rootOf(node), [node]);
  }
  return [...members.values()].sort((a, b) => b.length - a.length);
}
