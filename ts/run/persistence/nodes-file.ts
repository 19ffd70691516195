// nodes.json: what the nodes hold and whom they meet, in a size that does not grow with their count.

import type { ProtocolName } from '../../algorithms/interface/definition.js';
import { evenlySpaced, sum } from '../../support/numbers.js';
import { shortened } from '../../support/wording.js';
import type { Job } from '../session/job.js';
import {
  type Arc,
  arcsOf,
  BLOCKS,
  blockOf,
  firstNodeOf,
  MOST_ARCS,
  MOST_VERTICES,
  type NodesFile,
  type Shard,
} from './nodes-format.js';

/**
 * Nodes are sampled rather than grouped, since sums over neighbouring nodes would hide how much their shards
 * differ.
 */
function sampleShards({ nodes, data: { shardSizes, labelBins, nodeNames } }: Job): Shard[] {
  let [smallest, largest] = [0, 0];
  for (let node = 0; node < nodes; node++) {
    if (shardSizes[node] < shardSizes[smallest]) smallest = node;
    if (shardSizes[node] > shardSizes[largest]) largest = node;
  }
  const chosen = [...new Set([...evenlySpaced(nodes, MOST_VERTICES), smallest, largest])];
  let [passed, first] = [0, 0];
  return chosen
    .sort((a, b) => a - b)
    .map((node) => {
      while (passed < node) first += shardSizes[passed++];
      const rows = shardSizes[node];
      const counts = labelBins?.names.map(() => 0);
      if (labelBins && counts) for (let at = first; at < first + rows; at++) counts[labelBins.binOfRow[at]]++;
      return { node, name: nodeNames && shortened(String(nodeNames[node])), rows, counts };
    });
}

function hasPeers(protocol: ProtocolName): boolean {
  return protocol === 'gossip' || protocol === 'mesh';
}

function blockCount({ nodes, sync: { protocol, graph } }: Job): number {
  if (nodes > MOST_VERTICES) return BLOCKS;
  let arcs = 0;
  for (let node = 0; hasPeers(protocol) && node < nodes; node++) arcs += graph.degree(node);
  return arcs > MOST_ARCS ? BLOCKS : nodes;
}

/**
 * For each pair of blocks, a node's total mixing weight or contact probability towards the second block,
 * averaged over the nodes of the first.
 */
function peerArcs({ nodes, sync: { protocol, graph, mixing, shares } }: Job, blocks: number): Arc[] {
  const firstOf = (block: number): number => firstNodeOf(block, nodes, blocks);
  const sizeOf = (block: number): number => firstOf(block + 1) - firstOf(block);
  const matrix = new Float64Array(blocks * blocks);
  for (let to = 0; graph.isComplete && nodes > 1 && to < blocks; to++) {
    const total =
      protocol === 'mesh' ? sum(shares.subarray(firstOf(to), firstOf(to + 1))) : sizeOf(to) / (nodes - 1);
    for (let from = 0; from < blocks; from++)
      matrix[from * blocks + to] = from === to ? total * (1 - 1 / sizeOf(to)) : total;
  }
  const weightOf = protocol === 'mesh' ? mixing : (graph.weight ?? (() => 1));
  for (let node = 0; !graph.isComplete && node < nodes; node++) {
    const [from, degree] = [blockOf(node, nodes, blocks), graph.degree(node)];
    // Gossip ignores a matrix's diagonal, so the odds of the others need not sum to 1.
    let total = protocol === 'mesh' ? 1 : 0;
    for (let index = 0; protocol !== 'mesh' && index < degree; index++) total += weightOf(node, index);
    for (let index = 0; index < degree; index++) {
      const to = blockOf(graph.neighbour(node, index), nodes, blocks);
      matrix[from * blocks + to] += weightOf(node, index) / total / sizeOf(from);
    }
  }
  return arcsOf(matrix, blocks);
}

/** Where an algorithm picks nodes by a rule of its own, their odds are not known. */
function serverArcs({ nodes, sync: { protocol, samples, participants } }: Job, blocks: number): Arc[] {
  if (protocol !== 'server' || !samples) return [];
  return Array.from({ length: blocks }, (_, block) => [blocks, block, participants / nodes]);
}

export function describeNodes(job: Job): NodesFile {
  const { nodes, sync } = job;
  const blocks = blockCount(job);
  const arcs = hasPeers(sync.protocol) && !sync.hasOwnGraph ? peerArcs(job, blocks) : serverArcs(job, blocks);
  return {
    version: 1,
    nodes,
    labels: job.data.labelBins?.names.map((name) => shortened(name)),
    shards: sampleShards(job),
    graph: {
      blocks,
      arcs: arcs.map(([from, to, value]) => [from, to, Number(value.toPrecision(6))]),
      ...(sync.rule.pushes && { pushes: true }),
      ...(sync.meshes.length > 1 && { changes: true }),
    },
  };
}
