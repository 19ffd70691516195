import type { Parameter } from '../../model/parameters.js';
import { type CompressorName, type Encoding, encodingOf } from '../../plan/compressors.js';
import { sum } from '../../support/numbers.js';

/** How some tensors travel. Frozen weights are never sent, and buffers are not compressed. */
export function encodingOfTensors(
  tensors: readonly Parameter[],
  name: CompressorName,
  feedsErrorBack: boolean,
): Encoding {
  const countOf = (isCounted: (tensor: Parameter) => boolean): number =>
    sum(tensors.filter(isCounted).map(({ length }) => length));
  const trainable = countOf(({ rate }) => rate !== 0);
  const encoding =
    trainable > 0 ? encodingOf(name, trainable, feedsErrorBack) : { name, bytes: 0, safeRate: 1 };
  return { ...encoding, bytes: encoding.bytes + 4 * countOf(({ role }) => role === 'buffer') };
}
