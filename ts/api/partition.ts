import { isList } from '../data/formats/records.js';
import { type PartitionRule, partitionByRule, shortage } from '../data/partition/partition.js';
import type { Label } from '../data/rows/examples.js';
import { categorize } from '../data/rows/labels.js';
import { partitionRule } from '../options/data-options.js';
import { refuseArgument, requireKnownKeys, requireWhole } from '../support/arguments.js';
import { range } from '../support/numbers.js';
import { show } from '../support/wording.js';

/**
 * Returns the row numbers of each node's shard, as a run with this seed and no held-out rows assigns them.
 *
 * @param labels Each row's class.
 * @example partition(labels, 'dirichlet:0.5', { nodes: 10, seed: 1 })
 */
export function partition(
  labels: ArrayLike<Label>,
  rule: PartitionRule,
  options: { readonly nodes: number; readonly seed: number },
): Int32Array[] {
  requireKnownKeys('partition', options, ['nodes', 'seed']);
  const { nodes, seed } = options;
  if (
    !isList(labels) ||
    !Array.from(labels).every((label) => typeof label === 'string' || Number.isFinite(label))
  )
    refuseArgument(`partition needs an array with a number or a string for each row; got ${show(labels)}.`);
  const checked =
    partitionRule.parse(rule) ??
    refuseArgument(`The rule must be ${partitionRule.expects}; got ${show(rule)}.`);
  requireWhole('nodes', nodes, 1);
  requireWhole('seed', seed, 0);
  const problem = shortage(checked, nodes, labels.length);
  if (problem) refuseArgument(`${problem}.`);
  const { labels: classes, indices } = categorize(labels);
  const { rows, sizes } = partitionByRule(checked, {
    rows: range(labels.length),
    nodes,
    seed,
    keyOf: (row) => indices[row],
    classCount: classes.length,
  });
  let end = 0;
  return Array.from(sizes, (size) => {
    end += size;
    return rows.slice(end - size, end);
  });
}
