import { checksumOf } from '../../data/partition/checksums.js';
import { shapeOf } from '../shape.js';
import type { ModelDescription } from './model-file.js';

/**
 * Ties a checkpoint to the model file that says what its weights mean. It covers only what a resumed run cannot
 * change, since either file may be the newer. Checkpoints store it, so its form must not change.
 */
export function modelChecksumOf({ architecture, preprocessing, lineage }: ModelDescription): string {
  const { featureScaling, targetScaling, classes } = preprocessing;
  return checksumOf(
    JSON.stringify([
      architecture.layers.map(({ type, from, activation }) => [type, from, activation]),
      shapeOf(architecture).parameters.tensors.map(({ name, shape }) => [name, shape]),
      [featureScaling, targetScaling].map((scaling) => [scaling?.mean, scaling?.scale]),
      classes,
      lineage?.start,
    ]),
  );
}
