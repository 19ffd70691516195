import { createHash, type Hash } from 'node:crypto';
import type { Features } from '../backend/backend.js';
import type { PreparedData } from '../data/prepare.js';

const OF_SHADES = 'shades:';

/** Row by row, so that the result does not depend on the chunks. */
function addFeatures(hash: Hash, features: Features): void {
  if (features instanceof Float32Array) {
    hash.update(features);
    return;
  }
  const { starts, indices, values } = features;
  for (let r = 0; r + 1 < starts.length; r++) {
    const [begin, end] = [starts[r], starts[r + 1]];
    hash
      .update(Int32Array.of(end - begin))
      .update(indices.subarray(begin, end))
      .update(values.subarray(begin, end));
  }
}

/**
 * The fingerprint of a run's rows. It covers what training sees, so a file may move or be saved another
 * way. Checkpoints hold it: neither of its two forms may change.
 */
export class RowPrint {
  private readonly data: PreparedData;
  /** Images are hashed as bytes, which is a quarter of the work. */
  private readonly isOfShades: boolean;
  private readonly hashes = [createHash('sha256'), createHash('sha256')];

  constructor(data: PreparedData, isOfShades: boolean) {
    this.data = data;
    this.isOfShades = isOfShades;
  }

  add(firstRow: number, features: Features, targets: Float32Array): void {
    const { shadesOf, featureCount } = this.data;
    if (this.isOfShades && shadesOf && features instanceof Float32Array) {
      const shades = Buffer.allocUnsafe(features.length);
      for (let r = 0; r * featureCount < shades.length; r++)
        shades.set(shadesOf(firstRow + r), r * featureCount);
      this.hashes[0].update(shades);
    } else addFeatures(this.hashes[0], features);
    this.hashes[1].update(targets);
  }

  finish(): string {
    const { featureScaling, targetScaling, classes } = this.data.preprocessing;
    const parts = [this.hashes.map((hash) => hash.digest('hex')), featureScaling, targetScaling, classes];
    const digest = createHash('sha256')
      .update(JSON.stringify(parts))
      .update(this.data.shardSizes)
      .digest('hex');
    return this.isOfShades ? OF_SHADES + digest : digest;
  }
}

/** First the one to save; then the other form, if one of the `saved` fingerprints has that. */
export function printsFor(data: PreparedData, saved: readonly string[]): RowPrint[] {
  const own = new RowPrint(data, data.shadesOf !== undefined);
  const needsFloats = data.shadesOf && saved.some((print) => !print.startsWith(OF_SHADES));
  return needsFloats ? [own, new RowPrint(data, false)] : [own];
}
