// The stages that work node by node. Each node's part runs on its rank, which has all that it reads.

import { type Cohort, type Compressor, listed, Mode, type Operand, type Training } from '../../plan/plan.js';
import { valueAt } from '../../plan/reader.js';
import { range, sum } from '../../support/numbers.js';
import { noteWrite, type Script } from './rank-schedule.js';
import type { Packing } from './transport.js';

/** A node's place in its stream is a counter, which the rank that trains it next must bring up to date. */
function scriptCatchingUp({ readElsewhere, backend, steps }: Script, nodes: readonly number[]): void {
  const missed = nodes
    .filter((node) => readElsewhere.has(node))
    .map((node) => [node, readElsewhere.get(node) as number]);
  if (missed.length === 0) return;
  for (const [node] of missed) readElsewhere.delete(node);
  steps.push(async (runner) => {
    await runner.settle();
    const counters = backend.readCounters();
    for (const [node, rows] of missed) counters[node] += rows;
    backend.writeCounters(counters);
  });
}

export function scriptTraining(script: Script, cohort: Cohort, training: Training): void {
  const { rank, spec, blocks, slots, readElsewhere } = script;
  const held = blocks.heldBy(rank);
  const isBusy = new Uint8Array(blocks.ranks);
  const positions: number[] = [];
  const nodes: number[] = [];
  for (let position = 0; position < cohort.count; position++) {
    const node = valueAt(cohort.nodes, position, 0);
    const trainer = blocks.rankOf(node);
    isBusy[trainer] = 1;
    noteWrite(script, valueAt(training.weights, position, node), trainer);
    if (trainer === rank) {
      positions.push(position);
      nodes.push(node);
    } else if (node >= held.first && node < held.end) {
      const rows =
        valueAt(training.steps, position, node) * Math.min(training.batchSize, spec.shards[2 * node + 1]);
      readElsewhere.set(node, (readElsewhere.get(node) ?? 0) + rows);
    }
  }
  if (training.undoesFaults)
    script.tallies.push((take) => [sum(range(blocks.ranks).map((each) => (isBusy[each] ? take(each) : 0)))]);
  if (nodes.length === 0) return;

  const valuesOf = (operand: Operand): number[] =>
    nodes.map((node, i) => valueAt(operand, positions[i], node));
  const slotsOf = (operand: Operand): Operand =>
    operand.mode === Mode.none ? operand : listed(valuesOf(operand).map((slot) => slots.localOf(slot)));
  const own: Training = {
    ...training,
    steps: listed(valuesOf(training.steps)),
    from: slotsOf(training.from),
    weights: slotsOf(training.weights),
    firstMoment: slotsOf(training.firstMoment),
    secondMoment: slotsOf(training.secondMoment),
    correction: slotsOf(training.correction),
  };
  scriptCatchingUp(script, nodes);
  script.steps.push(({ plan }) => {
    plan.train({ count: nodes.length, nodes: listed(nodes) }, own);
  });
}

export interface Compressing {
  readonly cohort: Cohort;
  readonly sources: Operand;
  readonly targets: Operand;
  readonly compressor: Compressor;
  readonly round: number;
}

/** The backend compresses the vectors that stay. Those that leave are packed here, and unpacked on both sides. */
export function scriptCompressing(script: Script, stage: Compressing): void {
  const { rank, blocks, slots, courier } = script;
  const { cohort, compressor, round } = stage;
  const own: { node: number; source: number; target: number; packing: Packing }[] = [];
  for (let position = 0; position < cohort.count; position++) {
    const node = valueAt(cohort.nodes, position, 0);
    const [source, target] = [valueAt(stage.sources, position, node), valueAt(stage.targets, position, node)];
    const packing = { compressor, leaves: false };
    noteWrite(script, target, blocks.rankOf(node));
    script.packings.set(target, packing);
    if (blocks.rankOf(node) === rank)
      own.push({ node, source: slots.localOf(source), target: slots.localOf(target), packing });
  }
  if (own.length === 0) return;
  script.steps.push(async (runner) => {
    const staying = own.filter(({ packing }) => !packing.leaves);
    if (staying.length > 0) {
      const [nodes, sources, targets] = (['node', 'source', 'target'] as const).map((field) =>
        listed(staying.map((each) => each[field])),
      );
      runner.plan.compress({ count: staying.length, nodes }, sources, targets, compressor, round);
    }
    if (staying.length === own.length) return;
    await runner.settle();
    for (const { node, source, target, packing } of own) {
      if (!packing.leaves || runner.fault) continue;
      packing.bytes = courier.packer.pack(source, compressor, node, round);
      courier.packer.unpack(packing.bytes, compressor, target);
    }
  });
}
