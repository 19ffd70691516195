import type { Features } from '../../data/store/features.js';
import type { Loss } from '../../model/architecture.js';
import { targetsPerRow } from '../../model/shape.js';
import type { BackendSpec } from '../backend.js';
import type { Layout } from '../layout.js';
import type { Block } from './dense.js';
import { crossEntropy, leadingClass, sigmoid, softmax } from './loss.js';
import type { StoredRows } from './network.js';

export interface Score {
  loss: number;
  correct: number;
}

/** The rows and their targets. Dense ones are doubles, which V8 runs much faster than floats. */
export class RowStore {
  readonly features: StoredRows;
  private readonly layout: Layout;
  private readonly loss: Loss;
  private readonly errorScales: Float64Array;
  private readonly targets: Float64Array;

  constructor({ shape, rowCount, nonZeros, errorScales }: BackendSpec, layout: Layout) {
    this.layout = layout;
    this.loss = shape.loss;
    this.errorScales = errorScales;
    this.targets = new Float64Array(rowCount * targetsPerRow(shape));
    this.features =
      nonZeros === undefined
        ? new Float64Array(rowCount * layout.layers[0].stride)
        : {
            starts: new Int32Array(rowCount + 1),
            indices: new Int32Array(nonZeros),
            values: new Float32Array(nonZeros),
          };
  }

  /** Sparse rows must come in order. */
  write(firstRow: number, features: Features, targets: Float32Array): void {
    const stored = this.features;
    this.targets.set(targets, firstRow * targetsPerRow(this.layout.shape));
    if (stored instanceof Float64Array) {
      this.layout.packRows(
        features as Float32Array,
        stored.subarray(firstRow * this.layout.layers[0].stride),
      );
    } else if (!(features instanceof Float32Array)) {
      const first = stored.starts[firstRow];
      const count = features.starts[features.starts.length - 1];
      stored.starts.set(
        features.starts.map((start) => first + start),
        firstRow,
      );
      stored.indices.set(features.indices.subarray(0, count), first);
      stored.values.set(features.values.subarray(0, count), first);
    }
  }

  /** Replaces each output by `scale` times the derivative of its row's loss. */
  outputsToErrors({ outputs, outputCount, count }: Block, rows: Int32Array, scale: number): void {
    const { targets, loss } = this;
    for (let r = 0, at = 0; r < count; r++, at += outputCount) {
      if (loss === 'squared') {
        for (let o = 0; o < outputCount; o++) {
          outputs[at + o] = 2 * scale * (outputs[at + o] - targets[rows[r] * outputCount + o]);
        }
      } else if (loss === 'logistic') {
        outputs[at] = scale * (sigmoid(outputs[at]) - targets[rows[r]]);
      } else {
        softmax(outputs, at, outputCount);
        outputs[at + targets[rows[r]]] -= 1;
        for (let o = 0; o < outputCount; o++) outputs[at + o] *= scale;
      }
    }
  }

  addScores({ outputs, outputCount, count }: Block, rows: Int32Array, total: Score): void {
    for (let r = 0, at = 0; r < count; r++, at += outputCount) {
      const row = rows[r];
      if (this.loss === 'squared') {
        for (let o = 0; o < outputCount; o++) {
          const error = outputs[at + o] - this.targets[row * outputCount + o];
          total.loss += error * error * this.errorScales[o];
        }
      } else {
        total.loss += crossEntropy(outputs, at, outputCount, this.targets[row]);
        total.correct += Number(leadingClass(outputs, at, outputCount) === this.targets[row]);
      }
    }
  }
}
