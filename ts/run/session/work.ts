// Operation counts, in multiply-adds of the native engine (about 30 to a nanosecond). They size plans
// and space evaluations, and never read a clock, so a run does the same on every machine.

import { measuresPairs } from '../../algorithms/robustness/rules.js';
import { stepsFor } from '../../algorithms/round/local.js';
import type { SyncSettings } from '../../algorithms/round/settings.js';
import type { PreparedData } from '../../data/prepare.js';
import { forwardWork, inputFanOut } from '../../model/estimates.js';
import type { ModelShape } from '../../model/shape.js';
import { hasNodeModels, type Job } from './job.js';

const ROW_OVERHEAD = 100;
const STEP_OVERHEAD = 1000;
/** How many vectorized multiply-adds cost as much as one on a sparse row. */
const SCATTER_COST = 50;
/** The work of planning one node's part in an average. */
const ENTRY_WORK = 10_000;
/** The work of tracing and compiling a round, where one trace does not serve for all. */
const TRACING_WORK = 3e6;
/** The work of streaming one parameter through an average, and through a compressor. */
const AVERAGING_WORK = 12;
const COMPRESSION_WORK = 100;
/** The work of a robust rule on one value of one update, beside that on pairs of them. */
const ROBUST_WORK = 100;
/** A guess at how many times more a custom model spends on a parameter than a built-in one. */
const CUSTOM_WORK = 100;
/** How many nodes get curves under `eval.nodes: auto`. */
export const AUTO_CURVES = 8;
const SMALL_JOB_WORK = 5e9;
const EVALUATION_SHARE = 0.25;
const FEWEST_EVALUATIONS = 10;
const MOST_EVALUATIONS = 1000;

/** The work of one row's forward pass. */
function rowWork(shape: ModelShape, { nonZeros, rowCount }: PreparedData): number {
  const sparseSaving =
    nonZeros === undefined ? 0 : inputFanOut(shape) * (shape.inputs - (SCATTER_COST * nonZeros) / rowCount);
  return forwardWork(shape) - sparseSaving + ROW_OVERHEAD;
}

function trainingWork(steps: number, batchSize: number, workPerRow: number): number {
  return steps * (2 * batchSize * workPerRow + STEP_OVERHEAD);
}

/**
 * The work of planning a round, and of mixing along a mesh's edges. It keeps plans short where steps are
 * cheap and many nodes meet.
 */
export function planningWork(sync: SyncSettings, parameters: number): number {
  return (sync.traced === 'once' ? 0 : TRACING_WORK) + averagingWork(sync, parameters);
}

function averagingWork({ protocol, graph, groups, participants }: SyncSettings, parameters: number): number {
  if (protocol === 'none') return 0;
  if (protocol === 'server') return participants * ENTRY_WORK;
  let edges = 0;
  for (let node = 0; !graph.isComplete && node < graph.nodes; node++) edges += graph.degree(node);
  if (protocol === 'mesh') return (graph.nodes + edges) * (ENTRY_WORK / 4 + parameters);
  return Math.min(groups * participants, graph.nodes) * ENTRY_WORK * (1 + edges / graph.nodes / 20);
}

function robustWork({ aggregation, participants }: SyncSettings, parameters: number): number {
  if (!aggregation) return 0;
  return participants * parameters * (ROBUST_WORK + (measuresPairs(aggregation) ? participants : 0));
}

interface WorkEstimates {
  /** The nodes' local steps and averaging in one round. */
  readonly nodes: number;
  /** A whole round, which adds the planning and the baseline. */
  readonly round: number;
  readonly evaluation: number;
}

/** These decide the `auto` evaluation cadence, so a change to the arithmetic changes which rounds a run reports. */
export function estimateWork(
  {
    shape,
    data,
    local,
    sync,
    baselineRepeat,
  }: Pick<Job, 'shape' | 'data' | 'local' | 'sync' | 'baselineRepeat'>,
  isCustomModel: boolean,
): WorkEstimates {
  const nodes = data.shardSizes.length;
  const parameters = shape.parameters.count;
  const hasServer = sync.protocol === 'server';
  const workPerRow = rowWork(shape, data) * (isCustomModel ? CUSTOM_WORK : 1);
  const workOf = (rows: number): number =>
    trainingWork(stepsFor(local, rows), Math.min(local.batchSize, rows), workPerRow);
  const senders = Math.min(
    sync.protocol === 'gossip' ? sync.groups * sync.participants : sync.participants,
    nodes,
  );
  const nodesWork =
    (hasServer ? sync.participants : nodes) * workOf(data.trainRows / nodes) +
    senders * parameters * (sync.encoding.compressor ? COMPRESSION_WORK : AVERAGING_WORK);
  const scoringWork = data.rowCount * workPerRow;
  return {
    nodes: nodesWork,
    round:
      nodesWork +
      planningWork(sync, parameters) +
      robustWork(sync, parameters) +
      baselineRepeat * workOf(data.trainRows),
    // This assumes the default `eval.nodes`, so that runs which differ only in it evaluate at the same rounds.
    evaluation: !hasNodeModels(sync)
      ? scoringWork
      : (1 + Math.min(nodes, AUTO_CURVES)) * scoringWork + nodes * parameters * AVERAGING_WORK,
  };
}

/** The rounds between evaluations: 1, 2 or 5 times a power of ten, chosen so that evaluating stays cheap. */
export function evaluationSpacing(
  rounds: number,
  roundWork: number,
  evaluationWork: number,
  { isStack }: ModelShape,
): number {
  const affordable = Math.max(SMALL_JOB_WORK, EVALUATION_SHARE * rounds * roundWork) / evaluationWork;
  // Ten evaluations of a larger network can take far longer than its training.
  const fewest = isStack
    ? FEWEST_EVALUATIONS
    : Math.min(Math.floor((rounds * roundWork) / evaluationWork) - 1, FEWEST_EVALUATIONS);
  const least = rounds / Math.min(Math.max(affordable, fewest, 1), MOST_EVALUATIONS);
  const decade = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
}
