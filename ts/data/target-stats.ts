// What reports and baselines need to know of a run's targets.

import { sum } from '../support/numbers.js';
import type { Subset } from './encoded-rows.js';
import { binByClass, binByRange, type LabelBins } from './partition/label-bins.js';
import type { Partition } from './partition/partition.js';
import type { Scaling } from './preprocess/scaling.js';
import type { Targets } from './preprocess/targets.js';
import type { Label } from './rows/examples.js';

export interface TargetStats {
  /** The rows of each class, whatever their use, in the order of the classes. */
  readonly classCounts?: readonly number[];
  readonly trainCounts?: readonly number[];
  /** The best constant prediction for the training rows: each class's share, or each target's mean. */
  readonly constantAnswer: readonly number[];
  readonly commonest?: Commonest;
  readonly labelBins?: LabelBins;
  /** The training loss of the best constant prediction. */
  readonly constantLoss: number;
}

/** The commonest training class, and the accuracy of always predicting it: on the test rows, if there are any. */
interface Commonest {
  readonly index: number;
  readonly accuracy: number;
}

function countClasses({ targets, rows }: Subset, classes: number): number[] {
  const counts = new Array<number>(classes).fill(0);
  for (let at = 0; at < rows.length; at++) counts[targets[rows[at]]]++;
  return counts;
}

function commonestOf(train: readonly number[], test: readonly number[], unseen: number): Commonest {
  const index = train.reduce((best, count, at) => (count > train[best] ? at : best), 0);
  const tested = sum(test) + unseen;
  return { index, accuracy: tested > 0 ? test[index] / tested : train[index] / sum(train) };
}

function entropy(counts: readonly number[], total: number): number {
  return counts.reduce(
    (sum, count) => (count > 0 ? sum - (count / total) * Math.log(count / total) : sum),
    0,
  );
}

/**
 * @param subsets The training rows, the test rows, and any others.
 * @param trainRows The first's rows in the order of the file, which is faster to visit.
 * @param unseenRows Test rows that are in no subset, since training never saw their class.
 */
export function classStats(
  subsets: readonly Subset[],
  trainRows: Int32Array,
  classes: readonly Label[],
  unseenRows: number,
): TargetStats {
  const [train] = subsets;
  const counts = subsets
    .with(0, { ...train, rows: trainRows })
    .map((subset) => countClasses(subset, classes.length));
  const [trainCounts, testCounts] = counts;
  return {
    classCounts: classes.map((_, label) => sum(counts.map((each) => each[label]))),
    trainCounts,
    constantAnswer: trainCounts.map((count) => count / train.rows.length),
    commonest: commonestOf(trainCounts, testCounts, unseenRows),
    labelBins: binByClass(train.rows, train.targets, classes, trainCounts),
    // With a single class the entropy is 0, beside which every loss would look like divergence.
    constantLoss: entropy(trainCounts, train.rows.length) || Math.LN2,
  };
}

/** @param moments The mean and deviation of each target over the training rows. */
export function regressionStats({ rows, targets }: Subset, moments: Scaling): TargetStats {
  const width = moments.scale.length;
  return {
    constantAnswer: [...moments.mean],
    labelBins: binByRange(rows, (row) => targets[row * width]),
    constantLoss: sum(moments.scale.map((scale) => scale * scale)),
  };
}

function commonestIn(labels: Float64Array): number {
  labels.sort();
  let [best, most] = [labels[0], 0];
  for (let first = 0, end = 0; first < labels.length; first = end) {
    while (labels[end] === labels[first]) end++;
    if (end - first > most) [best, most] = [labels[first], end - first];
  }
  return best;
}

/** Each node's accuracy or loss on its held-out rows, if it always gave its own shard's commonest class or mean. */
export function ownConstantScores(
  { names, classes, values }: Targets,
  shards: Partition,
  heldOut: Partition,
): Float64Array {
  const scores = new Float64Array(shards.sizes.length);
  for (let node = 0, first = 0, firstHeld = 0; node < scores.length; node++) {
    const trained = shards.rows.subarray(first, first + shards.sizes[node]);
    const held = heldOut.rows.subarray(firstHeld, firstHeld + heldOut.sizes[node]);
    for (let target = 0; target < names.length; target++) {
      const own = new Float64Array(trained.length).map(
        (_, at) => values[trained[at] * names.length + target],
      );
      const answer = classes ? commonestIn(own) : sum(own) / own.length;
      for (const row of held) {
        const value = values[row * names.length + target];
        scores[node] += classes ? Number(value === answer) : (value - answer) ** 2;
      }
    }
    scores[node] /= held.length;
    first += trained.length;
    firstHeld += held.length;
  }
  return scores;
}
