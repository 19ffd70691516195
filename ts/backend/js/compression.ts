import type { Compressor } from '../../plan/plan.js';
import type { RandomKey } from '../../random/generator.js';
import { CODECS } from '../codec.js';
import type { Layout } from '../layout.js';

/** Leaves in the slot `target` what a receiver would decode from the slot `source`, which may be the same one. */
export function compress(
  layout: Layout,
  compressor: Compressor,
  key: RandomKey,
  source: Float32Array,
  target: Float32Array,
): void {
  const values = new Float32Array(layout.shape.parameters.trainableCount);
  layout.gatherTrainable(source, values);
  const unit = CODECS[compressor.kind].compress(values, compressor, key);
  for (let i = 0; i < values.length; i++) values[i] *= unit;
  // Frozen parameters are never sent, so they arrive as zeros.
  target.fill(0);
  layout.scatterTrainable(values, target);
}
