// Norms of a row's own values. They start with no weight and no bias, and take up those that later nodes apply.
import { product } from '../../../../data/rows/image.js';
import { isSpan } from '../dims.js';
import type { Draft } from '../draft.js';
import { Known } from '../known.js';
import type { Layer, Tensors } from '../layer.js';

/** The weight of a norm that has none. */
export function unitWeight(length: number): Known {
  return new Known([length], false, () => new Float32Array(length).fill(1));
}

/** Normalizes each of `groups` equal stretches of a row. */
export function normalized(draft: Draft, given: Layer, groups: number, epsilon: number): Layer {
  const input = given.shape[0] % groups === 0 ? given : draft.flat(given);
  const [size, [channels]] = [product(input.shape), input.shape];
  // Only a single group can have a weight for each value. On a flat row, the two norms are then the same.
  const lengths = groups === 1 ? [size, channels] : [channels];
  const made = (length: number, tensors: Tensors): Layer => {
    const own = { weight: unitWeight(length), ...tensors };
    const layer =
      groups === 1 && length === size
        ? draft.add('layerNorm', [input], { epsilon }, own)
        : draft.add('groupNorm', [input], { groups, epsilon }, own);
    layer.absorb = (kind, tensor, span) => {
      const fitting = (tensors.weight ? [length] : lengths).find((each) => isSpan(span, each, size / each));
      return fitting && !tensors.bias && !tensors[kind]
        ? made(fitting, { ...tensors, [kind]: tensor })
        : undefined;
    };
    return layer;
  };
  return made(channels, {});
}
