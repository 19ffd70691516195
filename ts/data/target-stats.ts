// What reports and baselines need to know of a run's targets.

import { sum } from '../support/numbers.js';
import type { Subset } from './encoded-rows.js';
import { binByClass, binByRange, type LabelBins } from './partition/label-bins.js';
import type { Scaling } from './preprocess/scaling.js';
import type { Label } from './store/examples.js';

export interface TargetStats {
  /** The rows of each class, training and test together, in the order of the classes. */
  readonly classCounts?: readonly number[];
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
  for (const row of rows) counts[targets[row]]++;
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

/** @param unseenRows Test rows that are not in `test`, since training never saw their class. */
export function classStats(
  train: Subset,
  test: Subset,
  classes: readonly Label[],
  unseenRows: number,
): TargetStats {
  const [trainCounts, testCounts] = [train, test].map((subset) => countClasses(subset, classes.length));
  return {
    classCounts: testCounts.map((count, label) => count + trainCounts[label]),
    commonest: commonestOf(trainCounts, testCounts, unseenRows),
    labelBins: binByClass(train.rows, (row) => train.targets[row], classes, trainCounts),
    // With a single class the entropy is 0, beside which every loss would look like divergence.
    constantLoss: entropy(trainCounts, train.rows.length) || Math.LN2,
  };
}

/** @param moments The mean and deviation of each target over the training rows. */
export function regressionStats({ rows, targets }: Subset, moments: Scaling): TargetStats {
  const width = moments.scale.length;
  return {
    labelBins: binByRange(rows, (row) => targets[row * width]),
    constantLoss: sum(moments.scale.map((scale) => scale * scale)),
  };
}
