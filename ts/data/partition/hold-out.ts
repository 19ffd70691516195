// Holds rows out of training, beside the test rows: validation rows, and each node's own.
import { keyFor, Purpose } from '../../random/generator.js';
import { shuffledRange } from '../../random/shuffle.js';
import { range } from '../../support/numbers.js';
import type { Categories } from '../rows/labels.js';
import { collect, type Partition, type PartitionInput, runsOf } from './partition.js';

/** Rows in parts that lie end to end, of which any may be empty. */
export type Parts = Partition;

/** Takes `counts[part]` rows of each part at random. The rows of both results keep their order. */
function takeFromEach(
  { rows, sizes }: Parts,
  counts: Int32Array,
  seed: number,
  purpose: Purpose,
): [Parts, Parts] {
  const partOf = runsOf(sizes);
  const wanted = counts.slice();
  const isTaken = new Uint8Array(rows.length);
  for (const at of shuffledRange(keyFor(seed, purpose), rows.length))
    isTaken[at] = Number(wanted[partOf[at]]-- > 0);
  return [
    { rows: rows.filter((_, at) => !isTaken[at]), sizes: sizes.map((size, part) => size - counts[part]) },
    { rows: rows.filter((_, at) => isTaken[at]), sizes: counts },
  ];
}

/**
 * Takes `fraction` of all the rows, and at least one. Each part gives its share, to within a row, and keeps a row.
 *
 * @returns The rows that are left, and those that are taken.
 */
export function takeValidationRows(parts: Parts, fraction: number, seed: number): [Parts, Parts] {
  const total = parts.rows.length;
  const wanted = Math.max(Math.round(fraction * total), 1);
  let [passed, taken] = [0, 0];
  // What a part cannot give is owed by the next ones.
  const counts = parts.sizes.map((size) => {
    passed += size;
    const share = Math.ceil((wanted * size) / total);
    const count = Math.max(Math.min(Math.round((wanted * passed) / total) - taken, share, size - 1), 0);
    taken += count;
    return count;
  });
  return takeFromEach(parts, counts, seed, Purpose.validation);
}

/** Like `takeValidationRows`, but every node that has two rows gives at least one. */
export function takeNodeTestRows(shards: Partition, fraction: number, seed: number): [Partition, Parts] {
  const counts = shards.sizes.map((size) => Math.min(Math.max(Math.round(fraction * size), 1), size - 1));
  return takeFromEach(shards, counts, seed, Purpose.nodeTest);
}

/**
 * Gives the nodes validation rows that are like their shards. A rule deals rows by their labels alone, so each
 * label's rows are shared out as its training rows are. A label that no shard has goes with the next one, which is
 * also how a regression's targets find their nodes. A row that `groups` gives to a node stays with it.
 */
export function dealLike(
  shards: Partition,
  rows: Int32Array,
  { keyOf, seed, groups }: Pick<PartitionInput, 'keyOf' | 'seed'> & { groups?: Categories },
): Parts {
  const byKey = (list: Int32Array, order: Int32Array): number[] => {
    const keys = new Float64Array(list).map(keyOf);
    return Array.from(order).sort((a, b) => keys[a] - keys[b]);
  };
  const trained = byKey(shards.rows, range(shards.rows.length));
  const dealt = byKey(rows, shuffledRange(keyFor(seed, Purpose.validation), rows.length));
  const [trainedKeys, nodeOf] = [trained.map((at) => keyOf(shards.rows[at])), runsOf(shards.sizes)];
  const owners = new Int32Array(rows.length);
  for (let first = 0, end = 0, low = 0; first < dealt.length; first = end) {
    const key = keyOf(rows[dealt[first]]);
    while (end < dealt.length && keyOf(rows[dealt[end]]) === key) end++;
    while (low < trained.length - 1 && trainedKeys[low] < key) low++;
    let count = 1;
    while (trainedKeys[low + count] === key) count++;
    for (let at = first; at < end; at++) {
      const alike = trained[low + Math.floor(((at - first + 0.5) * count) / (end - first))];
      const given = groups?.indices[rows[dealt[at]]] ?? -1;
      owners[dealt[at]] = given >= 0 ? given : nodeOf[alike];
    }
  }
  return collect(rows, owners, shards.sizes.length);
}
