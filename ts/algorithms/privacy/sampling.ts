import { keyOfRound, SecretDraws } from '../../random/secret.js';
import { IntList } from '../../support/int-list.js';

/** Takes each node with chance `rate`, whatever the others do. It draws the gaps between them, and so only once for each. */
export function sampleIndependently(key: Uint8Array, round: number, nodes: number, rate: number): Int32Array {
  const draws = new SecretDraws(keyOfRound(key, 'cohort', round), rate * nodes);
  const gap = (): number => Math.floor(Math.log(draws.fraction()) / Math.log1p(-rate));
  const chosen = new IntList();
  for (let node = gap(); node < nodes; node += 1 + gap()) chosen.push(node);
  return chosen.view();
}
