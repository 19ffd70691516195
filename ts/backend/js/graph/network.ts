import { product } from '../../../data/rows/image.js';
import { asImage } from '../../../model/operations.js';
import type { ModelShape } from '../../../model/shape.js';
import { ACTIVATION_FUNCTIONS } from '../ops/activation.js';
import type { Outputs } from '../ops/loss.js';
import { feedRows, type GraphRows } from './feed.js';
import { KERNELS } from './operations.js';
import type { Kernel, Pass, StreamPlace, Value, Wired } from './pass.js';

interface Step {
  readonly op: Wired;
  readonly kernel: Kernel;
  /** The output before its activation, if that has a slope which needs it. */
  readonly sums?: Float64Array;
}

/** A graph of operations, run forward and backward over a block of at most `capacity` rows. */
export class GraphNetwork {
  /** The model's outputs, and later their errors. */
  readonly top: Outputs;
  readonly capacity: number;
  private readonly shape: ModelShape;
  private readonly rows: GraphRows;
  private readonly values: Value[] = [];
  private readonly steps: Step[];
  private pass: Pass | undefined;

  constructor(shape: ModelShape, rows: GraphRows, capacity: number) {
    const { values } = this;
    const addValue = (own: readonly number[], hasErrors: boolean): Value => {
      const [image, size] = [asImage(own), product(own)];
      const [numbers, errors] = [0, 1].map(() => new Float64Array(capacity * size));
      return values[
        values.push({ ...image, pixels: size / own[0], size, values: numbers, errors, hasErrors }) - 1
      ];
    };
    addValue(shape.input, false);
    this.steps = shape.operations.map((operation, index) => {
      const inputs = operation.inputs.map((value) => values[value]);
      const trains = Object.values(operation.tensors).some(({ rate }) => rate !== 0);
      const output = addValue(operation.shape, trains || inputs.some(({ hasErrors }) => hasErrors));
      const op = { ...operation, site: index + 1, inputs, output, capacity };
      const { needsInput } = ACTIVATION_FUNCTIONS[op.activation];
      return { op, kernel: KERNELS[op.kind](op), sums: needsInput && new Float64Array(output.values.length) };
    });
    this.shape = shape;
    this.rows = rows;
    this.capacity = capacity;
    this.top = { outputs: values[values.length - 1].values, outputCount: shape.outputs, count: 0 };
  }

  /** Runs the model on the stored rows whose indices are the first `count` of `indices`. */
  forward(
    indices: Int32Array,
    count: number,
    [weights]: readonly Float64Array[],
    training?: StreamPlace,
  ): void {
    this.pass = { rows: count, weights, training };
    this.top.count = count;
    feedRows(this.shape, this.rows, indices, count, training, this.values[0].values);
    for (const { op, kernel, sums } of this.steps) {
      const { values, size } = op.output;
      const { apply } = ACTIVATION_FUNCTIONS[op.activation];
      kernel.forward(this.pass);
      sums?.set(values);
      if (op.activation !== 'linear')
        for (let at = 0; at < count * size; at++) values[at] = apply(values[at], op.slope);
    }
  }

  /** From the errors in `top`, adds the gradient of the last `forward` to `gradient`. */
  backward(_weights: readonly Float64Array[], [gradient]: readonly Float64Array[]): void {
    const pass = this.pass as Pass;
    for (const { errors } of this.values) errors.fill(0);
    this.values[this.values.length - 1].errors.set(this.top.outputs);
    for (const { op, kernel, sums } of this.steps.toReversed()) {
      const { values, errors, size, hasErrors } = op.output;
      if (!hasErrors) continue;
      const [{ slope }, kept] = [ACTIVATION_FUNCTIONS[op.activation], sums ?? values];
      if (op.activation !== 'linear')
        for (let at = 0; at < pass.rows * size; at++) errors[at] *= slope(kept[at], op.slope);
      kernel.backward(pass, gradient);
    }
  }
}
