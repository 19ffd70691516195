// The form of nodes.json, which a report's page reads too.

export interface Shard {
  readonly node: number;
  /** The node's value in the partition column. */
  readonly name?: string;
  readonly rows: number;
  /** The number of rows with each of the file's `labels`. */
  readonly counts?: readonly number[];
}

export type Arc = readonly [from: number, to: number, value: number];

/** nodes.json, as docs/reference/formats.md describes it. */
export interface NodesFile {
  readonly version: 1;
  readonly nodes: number;
  readonly labels?: readonly string[];
  readonly shards: readonly Shard[];
  /** Each vertex is a block of consecutive nodes. The server is vertex `blocks`. */
  readonly graph: {
    readonly blocks: number;
    readonly arcs: readonly Arc[];
    /** On a mesh: `from` sends that part of what it holds to `to`. Otherwise it gives that weight to what it hears. */
    readonly pushes?: true;
    /** The graph changes by round. The arcs are those of all rounds, with their mean values. */
    readonly changes?: true;
  };
}

export const MOST_VERTICES = 200;
export const MOST_ARCS = 2500;
/** A graph that passes either limit is summarized in this many blocks of nodes. */
export const BLOCKS = 40;

export function blockOf(node: number, nodes: number, blocks: number): number {
  return Math.floor((node * blocks) / nodes);
}

export function firstNodeOf(block: number, nodes: number, blocks: number): number {
  return Math.ceil((block * nodes) / blocks);
}

/** The cells of a square matrix that are not 0. */
export function arcsOf(matrix: Float64Array, size: number): Arc[] {
  const arcs: Arc[] = [];
  for (let at = 0; at < matrix.length; at++)
    if (matrix[at] > 0) arcs.push([Math.floor(at / size), at % size, matrix[at]]);
  return arcs;
}
