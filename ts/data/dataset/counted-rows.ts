// The rows of a custom model. The model holds the data itself, so only their number and labels are known here.

import { counted, show } from '../../support/wording.js';
import { isList } from '../formats/records.js';
import { refuseData } from '../rows/errors.js';
import type { Label } from '../rows/examples.js';
import type { ArrayData } from './arrays.js';

/** Stands in for the data of a custom model that holds its own rows. */
export interface RowCount {
  /** How many rows there are. By default, as many as there are labels. */
  readonly rows?: number;
  /** Each row's label, for the partitions that go by label. */
  readonly labels?: ArrayLike<Label | boolean>;
}

/** float32 holds whole numbers only up to 2^24, so an index takes two features. */
const HALF = 2 ** 15;

/** Rows whose features are their own index, so that they are split and partitioned like any others. */
export class CountedRows implements ArrayData {
  readonly columns = 2;
  readonly count: number;
  readonly labels: readonly (Label | boolean)[] | undefined;

  constructor(count: number, labels: RowCount['labels']) {
    if (labels && labels.length !== count)
      refuseData(
        `There are ${counted(labels.length, 'label')} for ${counted(count, 'row')}; each row needs one.`,
      );
    this.count = count;
    this.labels = labels && Array.from(labels);
  }

  /** One row for each entry of `y`. The entries are kept as labels, unless they are arrays. */
  static of({ x, y }: ArrayData): CountedRows {
    if (!isList(y) || y.length === 0)
      refuseData(`y must be an array with an entry for each row; got ${show(y)}.`);
    if (Array.isArray(x) && x.length !== y.length)
      refuseData(`x has ${counted(x.length, 'row')} but y has ${y.length}; they must be equal.`);
    return new CountedRows(y.length, isList(y[0]) ? undefined : (y as RowCount['labels']));
  }

  get x(): Float32Array {
    const features = new Float32Array(2 * this.count);
    for (let row = 0; row < this.count; row++) {
      features[2 * row] = Math.floor(row / HALF);
      features[2 * row + 1] = row % HALF;
    }
    return features;
  }

  get y(): ArrayData['y'] {
    return this.labels ?? new Float32Array(this.count);
  }

  static indicesIn(features: Float32Array): Int32Array {
    return new Int32Array(features.length / 2).map(
      (_, row) => features[2 * row] * HALF + features[2 * row + 1],
    );
  }

  toJSON(): string {
    return '{ rows, labels }';
  }
}
