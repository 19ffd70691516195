import type { Label } from '../../data/rows/examples.js';

export interface Confusion {
  readonly classes: readonly Label[];
  /** `counts[i][j]` rows of class `i` were predicted as class `j`. */
  readonly counts: readonly (readonly number[])[];
}

/** A model's scores on some rows, as scikit-learn defines them. A score that is undefined on those rows is absent. */
export interface Evaluation {
  readonly rows: number;
  /** The mean cross-entropy, or the mean squared error in the targets' own units, summed over the targets. */
  readonly loss: number;
  readonly accuracy?: number;
  /** The area under the ROC curve. With more than two classes, the mean over each class against the rest. */
  readonly auc?: number;
  /** The mean F1 of the classes that occur or are predicted, even if there are only two. */
  readonly f1?: number;
  /** The mean recall of the classes that occur. */
  readonly balancedAccuracy?: number;
  /** A regression's coefficient of determination, averaged over its targets. */
  readonly r2?: number;
  /** Present for at most 100 classes. */
  readonly confusion?: Confusion;
}

/** What a `Scorer` keeps of the rows of one task. `rows` counts those that were added, and never the unseen. */
export interface Tally {
  readonly targetsPerRow: number;
  add(outputs: Float64Array, targets: ArrayLike<number>, firstRow: number, count: number): void;
  addUnseen?(outputs: Float64Array): void;
  finish(rows: number, unseen: readonly number[]): Evaluation;
  constant(answer: readonly number[], rows: number, unseen: readonly number[]): Evaluation;
  bestConstant(rows: number): number[];
}
