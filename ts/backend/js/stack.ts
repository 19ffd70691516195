import type { SparseRows } from '../../data/rows/features.js';
import type { JsLayout } from './layout.js';
import { ACTIVATION_FUNCTIONS } from './ops/activation.js';
import { addSparseProducts, sparseForward } from './ops/sparse.js';
import { addProducts, type Block, blockOf, forward, passErrorsDown } from './products.js';

/** Packed dense rows, or sparse ones. */
export type StoredRows = Float64Array | SparseRows;

/** A stack of dense layers, run forward and backward over a block of at most `capacity` rows. */
export class StackNetwork {
  /** The last layer's block, which holds the model's outputs and later their errors. */
  readonly top: Block;
  readonly capacity: number;
  private readonly layout: JsLayout;
  private readonly sparse: SparseRows | undefined;
  private readonly blocks: Block[];

  constructor(layout: JsLayout, rows: StoredRows, capacity: number) {
    this.layout = layout;
    this.capacity = capacity;
    this.sparse = rows instanceof Float64Array ? undefined : rows;
    const first = rows instanceof Float64Array ? rows : new Float64Array();
    this.blocks = layout.layers.map(({ stride, outputs }, index) => {
      // Hidden rows start as ones, and no activation overwrites the last, which is the bias's constant input.
      const features = index === 0 ? first : new Float64Array(capacity * stride).fill(1);
      return blockOf(features, stride, new Float64Array(capacity * outputs), outputs, capacity);
    });
    this.top = this.blocks[this.blocks.length - 1];
  }

  /** Runs the model on the stored rows whose indices are the first `count` of `rows`. */
  forward(rows: Int32Array, count: number, weights: readonly Float64Array[]): void {
    const { blocks, sparse } = this;
    const { layers } = this.layout;
    this.select(rows, count);
    for (let index = 0; index < blocks.length; index++) {
      const block = blocks[index];
      block.count = count;
      if (index === 0 && sparse) sparseForward(layers[0], sparse, block, weights[0]);
      else forward(block, weights[index]);
      if (block === this.top) return;
      const { features, stride } = blocks[index + 1];
      const activate = ACTIVATION_FUNCTIONS[layers[index].activation].apply;
      for (let r = 0, at = 0; r < count; r++) {
        for (let o = 0; o < block.outputCount; o++)
          features[r * stride + o] = activate(block.outputs[at++], 0);
      }
    }
  }

  /** From the errors in `top`, adds each layer's gradient to `sums`, which may be the weights. */
  backward(weights: readonly Float64Array[], sums: readonly Float64Array[]): void {
    const { blocks, sparse } = this;
    const { layers } = this.layout;
    for (let index = blocks.length - 1; index > 0; index--) {
      const block = blocks[index];
      const { outputs: errors, outputCount: inputs } = blocks[index - 1];
      passErrorsDown(block, weights[index], inputs, errors);
      const { slope } = ACTIVATION_FUNCTIONS[layers[index - 1].activation];
      for (let r = 0, at = 0; r < block.count; r++) {
        for (let k = 0; k < inputs; k++) errors[at++] *= slope(block.features[r * block.stride + k], 0);
      }
      addProducts(block, sums[index]);
    }
    if (sparse) addSparseProducts(layers[0], sparse, blocks[0], sums[0]);
    else addProducts(blocks[0], sums[0]);
  }

  /** `forward` for a linear model on sparse rows, which reads the weights in their slot. */
  forwardSparse(rows: Int32Array, count: number, slot: Float32Array): void {
    this.select(rows, count);
    sparseForward(this.layout.layers[0], this.sparseRows(), this.top, slot);
  }

  /** `backward` for the same model, which adds to the slot itself. Returns whether all that it wrote is finite. */
  backwardSparse(slot: Float32Array): boolean {
    return addSparseProducts(this.layout.layers[0], this.sparseRows(), this.top, slot);
  }

  private sparseRows(): SparseRows {
    if (!this.sparse) throw new TypeError('The rows are not sparse.');
    return this.sparse;
  }

  /** Points the first block at the rows. */
  private select(rows: Int32Array, count: number): void {
    const [block] = this.blocks;
    const step = this.sparse ? 1 : block.stride;
    for (let r = 0; r < count; r++) block.starts[r] = rows[r] * step;
    block.count = count;
  }
}
