// The stages that work node by node. Each node's part runs on its rank, which has all that it reads.

import { nodeAt, valueAt } from '../../plan/operands.js';
import {
  mapSlots,
  type NodeStage,
  selectNodes,
  writtenOperands,
  writtenScalars,
} from '../../plan/rewrite.js';
import type { Stage } from '../../plan/stages.js';
import { range, sum } from '../../support/numbers.js';
import { noteWrite, type RankSchedule, scheduleStage } from './rank-schedule.js';
import { scheduleSharing } from './scalars.js';
import type { CompressedVector } from './transport.js';

/**
 * Notes what each node of a stage writes, and tells `visit` on which rank it runs. Returns this rank's
 * part of the stage in local slots, if any of the nodes is here.
 */
function assignNodes<Given extends NodeStage>(
  schedule: RankSchedule,
  stage: Given,
  visit: (position: number, node: number, rank: number) => void,
): Given | undefined {
  const { blocks, slots } = schedule;
  const { cohort } = stage;
  const written = writtenOperands(stage);
  const ownPositions: number[] = [];
  for (let position = 0; position < cohort.count; position++) {
    const node = nodeAt(cohort, position);
    const rank = blocks.rankOf(node);
    for (const operand of written) noteWrite(schedule, valueAt(operand, position, node), rank);
    if (rank === schedule.rank) ownPositions.push(position);
    visit(position, node, rank);
  }
  if (ownPositions.length === 0) return undefined;
  return mapSlots(selectNodes(stage, ownPositions), (slot) => slots.localOf(slot));
}

/** A node that has trained on other ranks meanwhile must go on from the row where it stopped there. */
function scheduleCounterUpdate(
  { rowsReadElsewhere, backend, tasks }: RankSchedule,
  nodes: readonly number[],
): void {
  const missed = nodes.map((node) => [node, rowsReadElsewhere.get(node) as number]);
  for (const node of nodes) rowsReadElsewhere.delete(node);
  tasks.push(async (runner) => {
    await runner.flush();
    const counters = backend.readCounters();
    for (const [node, rows] of missed) counters[node] += rows;
    backend.writeCounters(counters);
  });
}

/** How many rows the node at a position reads from its stream. */
function rowsRead({ spec }: RankSchedule, stage: NodeStage, position: number, node: number): number {
  if (stage.kind !== 'train' && stage.kind !== 'gradient') return 0;
  const batches = stage.kind === 'train' ? valueAt(stage.steps, position, node) : Number(stage.advances);
  return batches * Math.min(stage.batchSize, spec.shards[2 * node + 1]);
}

export function scheduleOnNodes(schedule: RankSchedule, stage: NodeStage): void {
  const { blocks, rowsReadElsewhere } = schedule;
  const held = blocks.heldBy(schedule.rank);
  const isBusy = new Uint8Array(blocks.ranks);
  const returningNodes: number[] = [];
  const measures = writtenScalars(stage);
  const measured = Array.from({ length: measures.length > 0 ? blocks.ranks : 0 }, (): number[] => []);
  const own = assignNodes(schedule, stage, (position, node, rank) => {
    isBusy[rank] = 1;
    for (const operand of measures) measured[rank].push(valueAt(operand, position, node));
    if (rank === schedule.rank) {
      if (rowsReadElsewhere.has(node)) returningNodes.push(node);
    } else if (node >= held.first && node < held.end)
      rowsReadElsewhere.set(
        node,
        (rowsReadElsewhere.get(node) ?? 0) + rowsRead(schedule, stage, position, node),
      );
  });
  if (stage.kind === 'train' && stage.undoesFaults)
    schedule.resultMergers.push((nextResultOf) => [
      sum(range(blocks.ranks).map((rank) => (isBusy[rank] ? nextResultOf(rank) : 0))),
    ]);
  if (returningNodes.length > 0) scheduleCounterUpdate(schedule, returningNodes);
  if (own && stage.kind !== 'claim') scheduleStage(schedule, own);
  if (measures.length > 0) scheduleSharing(schedule, measured);
}

/** The backend compresses the vectors that stay on this rank. Those that are sent are packed here instead. */
export function scheduleCompress(schedule: RankSchedule, stage: Stage<'compress'>): void {
  const { packer } = schedule.transport;
  const { compressor, round } = stage;
  const ownVectors: CompressedVector[] = [];
  const own = assignNodes(schedule, stage, (position, node, rank) => {
    const vector = { compressor, isSent: false };
    schedule.compressed.set(valueAt(stage.targets, position, node), vector);
    if (rank === schedule.rank) ownVectors.push(vector);
  });
  if (!own) return;
  schedule.tasks.push(async (runner) => {
    const staying = [...ownVectors.keys()].filter((position) => !ownVectors[position].isSent);
    if (staying.length > 0) runner.plan.add(selectNodes(own, staying));
    if (staying.length === ownVectors.length) return;
    await runner.flush();
    for (const [position, vector] of ownVectors.entries()) {
      if (!vector.isSent || runner.fault) continue;
      const node = nodeAt(own.cohort, position);
      vector.bytes = packer.pack(valueAt(own.sources, position, node), compressor, node, round);
      // The sender decodes its own bytes, so that it holds just what the receivers do.
      packer.unpack(vector.bytes, compressor, valueAt(own.targets, position, node));
    }
  });
}
