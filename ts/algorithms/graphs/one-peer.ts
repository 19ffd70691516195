// The one-peer exponential graph (Assran et al., 2019). In round r, node i keeps half and sends half to
// i + 2^(r mod ⌈log2 n⌉), modulo n.
import { Mesh, type WeightedGraph } from './mesh.js';

function shifted(nodes: number, offsets: readonly number[], weight: number): WeightedGraph {
  return {
    graph: {
      nodes,
      degree: () => offsets.length,
      neighbour: (node, index) => (node + nodes + offsets[index]) % nodes,
    },
    mixing: () => weight,
  };
}

/** Gives each round's mesh, and their mean for those who describe the run. */
export function onePeer(
  nodes: number,
  pushes: boolean,
): WeightedGraph & { readonly meshes: readonly Mesh[] } {
  const offsets: number[] = [];
  for (let distance = 1; distance < nodes; distance *= 2) offsets.push(pushes ? distance : -distance);
  const mean = shifted(nodes, offsets, 0.5 / offsets.length);
  const meshes = offsets.map(
    (offset) => new Mesh(shifted(nodes, [offset], 0.5), pushes, shifted(nodes, [-offset], 0.5)),
  );
  return { ...mean, meshes: nodes > 1 ? meshes : [new Mesh(mean, pushes)] };
}
