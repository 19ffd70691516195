/** Some nodes, or undefined for all, which keeps the plan short. */
export type Nodes = Int32Array | number[] | undefined;

/** A mask with 1 for each of `nodes` and 0 for the rest, or undefined if `nodes` stands for all. */
export function maskOf(nodes: Nodes, total: number): Uint8Array | undefined {
  if (!nodes) return undefined;
  const mask = new Uint8Array(total);
  for (let i = 0; i < nodes.length; i++) mask[nodes[i]] = 1;
  return mask;
}
