// A first layer on sparse rows, at a cost in proportion to their non-zeros.
import type { SparseRows } from '../../../data/rows/features.js';
import type { PlacedLayer } from '../layout.js';
import type { Block } from '../products.js';

type Weights = Float32Array | Float64Array;

/** On sparse rows, `block.starts` holds the rows' indices and not their offsets. */
export function sparseForward(layer: PlacedLayer, rows: SparseRows, block: Block, weights: Weights): void {
  const { starts, indices, values } = rows;
  for (let r = 0, at = 0; r < block.count; r++) {
    const row = block.starts[r];
    for (let o = 0, first = 0; o < layer.outputs; o++, first += layer.stride) {
      let sum = layer.bias ? weights[first + layer.inputs] : 0;
      for (let i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * weights[first + indices[i]];
      block.outputs[at++] = sum;
    }
  }
}

/** Adds errors × rows to `sums`. Returns whether all that it wrote is finite. */
export function addSparseProducts(
  layer: PlacedLayer,
  rows: SparseRows,
  block: Block,
  sums: Weights,
): boolean {
  const { starts, indices, values } = rows;
  // Turns NaN on meeting anything that is not finite.
  let probe = 0;
  for (let r = 0, at = 0; r < block.count; r++) {
    const row = block.starts[r];
    for (let o = 0, first = 0; o < layer.outputs; o++, first += layer.stride) {
      const error = block.outputs[at++];
      for (let i = starts[row]; i < starts[row + 1]; i++) {
        sums[first + indices[i]] += error * values[i];
        probe += 0 * sums[first + indices[i]];
      }
      if (!layer.bias) continue;
      sums[first + layer.inputs] += error;
      probe += 0 * sums[first + layer.inputs];
    }
  }
  return probe === 0;
}
