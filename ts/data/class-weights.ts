// How much each class's rows count in the loss that training descends.
import { sum } from '../support/numbers.js';
import { listed, show } from '../support/wording.js';
import type { Label } from './rows/examples.js';
import { labelFinder } from './rows/labels.js';
import type { DataSpec } from './spec.js';

const KEY = 'data.classWeights';

/**
 * A weight for each class, or undefined for none.
 *
 * @param counts The training rows of each class, on all nodes together.
 */
export function classWeightsFor(
  { classWeights: given = 'none', origins, isPrivate }: DataSpec,
  classes: readonly Label[] | undefined,
  counts: readonly number[],
): Float32Array | undefined {
  if (given === 'none') return undefined;
  if (!classes)
    throw origins.error(
      KEY,
      'needs classes, but this is a regression. Leave it out, or pass --task classification.',
    );
  if (given === 'balanced') {
    if (isPrivate)
      throw origins.error(
        KEY,
        "is balanced, which would count the private rows. Give each class's weight, as in yes=5,no=1.",
      );
    const each = sum(counts) / counts.filter((count) => count > 0).length;
    return Float32Array.from(counts, (count) => (count > 0 ? each / count : 1));
  }
  const find = labelFinder(classes);
  const weights = new Float32Array(classes.length).fill(1);
  const named = new Set<number>();
  for (const [label, weight] of Object.entries(given)) {
    const index = find(label);
    if (index === undefined)
      throw origins.error(KEY, `names ${show(label)}, but the classes are ${listed(classes.map(show))}.`);
    if (named.has(index)) throw origins.error(KEY, `names the class ${show(classes[index])} twice.`);
    named.add(index);
    weights[index] = weight;
  }
  if (counts.every((count, index) => count * weights[index] === 0))
    throw origins.error(KEY, 'gives every training row the weight 0, so nothing would be learned.');
  return weights;
}
