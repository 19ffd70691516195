// Operation counts, in multiply-adds of the native engine (about 30 to a nanosecond). They size plans
// and space evaluations, and never read a clock, so a run does the same on every machine.

import type { SyncSettings } from '../../algorithms/round/settings.js';
import type { PreparedData } from '../../data/prepare.js';
import { inputFanOut } from '../../model/estimates.js';
import type { ModelShape } from '../../model/shape.js';

const ROW_OVERHEAD = 100;
const STEP_OVERHEAD = 1000;
/** What a scattered multiply-add costs in vector ones. */
const SCATTER_COST = 50;
/** Of planning one node's part in an average. */
const ENTRY_WORK = 10_000;
const SMALL_JOB_WORK = 5e9;
const EVALUATION_SHARE = 0.25;
const FEWEST_EVALUATIONS = 10;
const MOST_EVALUATIONS = 1000;

/** Of one row's forward pass. */
export function rowWork(shape: ModelShape, { nonZeros, trainRows, testRows }: PreparedData): number {
  const sparseSaving =
    nonZeros === undefined
      ? 0
      : inputFanOut(shape) * (shape.inputs - (SCATTER_COST * nonZeros) / (trainRows + testRows));
  return shape.parameters.count - sparseSaving + ROW_OVERHEAD;
}

export function trainingWork(steps: number, batchSize: number, workPerRow: number): number {
  return steps * (2 * batchSize * workPerRow + STEP_OVERHEAD);
}

/** Of writing a round and of a mesh's edges. It keeps a plan small where steps are cheap and many nodes meet. */
export function planningWork(
  { protocol, graph, groups, participants }: SyncSettings,
  parameters: number,
): number {
  if (protocol === 'server') return participants * ENTRY_WORK;
  let edges = 0;
  for (let node = 0; !graph.isComplete && node < graph.nodes; node++) edges += graph.degree(node);
  if (protocol === 'mesh') return (graph.nodes + edges) * (ENTRY_WORK / 4 + parameters);
  return Math.min(groups * participants, graph.nodes) * ENTRY_WORK * (1 + edges / graph.nodes / 20);
}

/** Every round for a small job; else a round number of rounds that keeps evaluation cheap. */
export function evaluationSpacing(rounds: number, roundWork: number, evaluationWork: number): number {
  const affordable = Math.max(SMALL_JOB_WORK, EVALUATION_SHARE * rounds * roundWork) / evaluationWork;
  const least = rounds / Math.min(Math.max(affordable, FEWEST_EVALUATIONS), MOST_EVALUATIONS);
  const decade = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}
