// A classifier's scores, from counts for each class, and for the AUC each row's probabilities.
import { sigmoid } from '../../backend/js/ops/activation.js';
import { argmax, crossEntropy } from '../../backend/js/ops/loss.js';
import type { Label } from '../../data/rows/examples.js';
import { sum } from '../../support/numbers.js';
import { areaUnderCurve } from './auc.js';
import type { Confusion, Evaluation, Tally } from './evaluation.js';

const MOST_CONFUSION_CLASSES = 100;
/** The AUC needs every probability at once. Past this many, which take 200 MB, it is left out. */
const MOST_AUC_PROBABILITIES = 25_000_000;

/** For each class: its rows, the rows that were predicted as it, and the rows that are both. */
interface Counts {
  readonly actual: Int32Array;
  readonly predicted: Int32Array;
  readonly right: Int32Array;
}

function countScores(
  { actual, predicted, right }: Counts,
  rows: number,
  unseen: readonly number[],
  loss: number,
  auc: number | undefined,
): Evaluation {
  const f1s = unseen.map(() => 0);
  const recalls = f1s.slice();
  for (let label = 0; label < actual.length; label++) {
    const both = actual[label] + predicted[label];
    if (both > 0) f1s.push((2 * right[label]) / both);
    if (actual[label] > 0) recalls.push(right[label] / actual[label]);
  }
  const allRows = rows + sum(unseen);
  return {
    rows: allRows,
    loss: loss / rows,
    accuracy: sum(right) / allRows,
    ...(auc !== undefined && { auc }),
    f1: sum(f1s) / f1s.length,
    balancedAccuracy: sum(recalls) / recalls.length,
  };
}

export class ClassTally implements Tally {
  readonly targetsPerRow = 1;
  private readonly classes: readonly Label[];
  private readonly outputs: number;
  private readonly counts: Counts;
  private readonly confusion: Int32Array | undefined;
  /** The AUC is of this class and the later ones: with two classes, of the second alone. */
  private readonly firstRanked: number;
  /** How many rows are kept for the AUC: all or none. */
  private readonly capacity: number;
  private readonly labels: Int32Array;
  /** Class after class, from `firstRanked`. They are those that `predict` gives, to the bit, and so are their ties. */
  private readonly probabilities: Float64Array;
  private readonly odds: Float64Array;
  private loss = 0;

  constructor(classes: readonly Label[], outputs: number, rowCount: number) {
    const { length } = classes;
    this.classes = classes;
    this.outputs = outputs;
    this.counts = {
      actual: new Int32Array(length),
      predicted: new Int32Array(length),
      right: new Int32Array(length),
    };
    this.confusion = length <= MOST_CONFUSION_CLASSES ? new Int32Array(length * length) : undefined;
    this.firstRanked = length === 2 ? 1 : 0;
    const ranked = length - this.firstRanked;
    this.capacity = rowCount * ranked <= MOST_AUC_PROBABILITIES ? rowCount : 0;
    this.labels = new Int32Array(this.capacity);
    this.probabilities = new Float64Array(this.capacity * ranked);
    this.odds = new Float64Array(outputs);
  }

  add(logits: Float64Array, targets: ArrayLike<number>, firstRow: number, count: number): void {
    const { outputs, confusion, capacity, labels } = this;
    const { actual, predicted, right } = this.counts;
    for (let row = 0, at = 0; row < count; row++, at += outputs) {
      const label = targets[row] | 0;
      const answer = argmax(logits, at, outputs);
      actual[label]++;
      predicted[answer]++;
      right[label] += +(answer === label);
      if (confusion) confusion[label * actual.length + answer]++;
      if (capacity > 0) labels[firstRow + row] = label;
      if (capacity > 0 && outputs > 1) this.addSoftmax(logits, at, answer, label, firstRow + row);
      else {
        if (capacity > 0) this.probabilities[firstRow + row] = sigmoid(logits[at]);
        this.loss += crossEntropy(logits, at, outputs, label);
      }
    }
  }

  addUnseen(logits: Float64Array): void {
    for (let at = 0; at < logits.length; at += this.outputs)
      this.counts.predicted[argmax(logits, at, this.outputs)]++;
  }

  finish(rows: number, unseen: readonly number[]): Evaluation {
    const confusion = this.confusionMatrix();
    return {
      ...countScores(this.counts, rows, unseen, this.loss, this.auc(rows)),
      ...(confusion && { confusion }),
    };
  }

  constant(answer: readonly number[], rows: number, unseen: readonly number[]): Evaluation {
    const { actual } = this.counts;
    const likeliest = argmax(Float64Array.from(answer), 0, answer.length);
    const [predicted, right] = [new Int32Array(actual.length), new Int32Array(actual.length)];
    predicted[likeliest] = rows + sum(unseen);
    right[likeliest] = actual[likeliest];
    const loss = sum(
      answer.map((share, label) => -actual[label] * Math.log(Math.max(share, Number.EPSILON))),
    );
    const auc = actual.includes(rows) ? undefined : 0.5;
    return countScores({ actual, predicted, right }, rows, unseen, loss, auc);
  }

  bestConstant(rows: number): number[] {
    return Array.from(this.counts.actual, (count) => count / rows);
  }

  /** `softmax` and `crossEntropy` in one, since their exponentials take most of the time. */
  private addSoftmax(logits: Float64Array, at: number, top: number, label: number, row: number): void {
    const { odds, probabilities, capacity, firstRanked } = this;
    const largest = logits[at + top];
    let total = 0;
    let rest = 0;
    for (let o = 0; o < odds.length; o++) {
      odds[o] = Math.exp(logits[at + o] - largest);
      total += odds[o];
      if (o !== top) rest += odds[o];
    }
    for (let o = firstRanked, to = row; o < odds.length; o++, to += capacity)
      probabilities[to] = odds[o] / total;
    this.loss += largest - logits[at + label] + Math.log1p(rest);
  }

  /** The mean over the classes that have rows. Undefined if there is only one, or if the outputs are not finite. */
  private auc(rows: number): number | undefined {
    const { capacity, firstRanked, probabilities, labels } = this;
    const { actual } = this.counts;
    if (capacity === 0 || actual.includes(rows) || !Number.isFinite(this.loss)) return undefined;
    const ends = new Int32Array(actual.length);
    for (let label = firstRanked + 1; label < actual.length; label++)
      ends[label] = ends[label - 1] + actual[label - 1];
    const positives = new Float64Array(rows);
    for (let row = 0; row < rows; row++) {
      const label = labels[row];
      if (label >= firstRanked)
        positives[ends[label]++] = probabilities[(label - firstRanked) * capacity + row];
    }
    const areas: number[] = [];
    for (let label = firstRanked, at = 0; label < actual.length; label++, at += capacity) {
      if (actual[label] === 0) continue;
      const own = positives.subarray(ends[label] - actual[label], ends[label]);
      areas.push(areaUnderCurve(own, probabilities.subarray(at, at + rows)));
    }
    return sum(areas) / areas.length;
  }

  private confusionMatrix(): Confusion | undefined {
    const { classes, confusion } = this;
    const { length } = classes;
    return (
      confusion && {
        classes: [...classes],
        counts: classes.map((_, label) => [...confusion.subarray(label * length, (label + 1) * length)]),
      }
    );
  }
}
