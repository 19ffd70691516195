// Chooses the partition from a run's options and its data, and checks that it can be made.

import { isAbsolute } from 'node:path';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped, show } from '../support/wording.js';
import {
  type Partition,
  type PartitionInput,
  type PartitionRule,
  partitionByGroup,
  partitionByRule,
  shortage,
} from './partition/partition.js';
import type { DataSpec } from './spec.js';
import { partitionColumn } from './spec.js';
import type { Examples } from './store/examples.js';
import { type Categories, categorize } from './store/labels.js';

function refuseWithoutNodes(): never {
  throw new LocalSgdError('INVALID_OPTION', 'nodes is required: say how many nodes train, as in -n 5.');
}

/**
 * Refuses a missing `nodes` before anything is downloaded. Only a file or a partition column can supply the nodes.
 */
export function requireNodeCount(spec: DataSpec): void {
  const [source] = [spec.train].flat();
  const isFile = typeof source === 'string' && isAbsolute(source);
  if (spec.nodes === undefined && !partitionColumn(spec) && !isFile) refuseWithoutNodes();
}

interface ResolvedRule {
  readonly rule: string;
  /** Each row's node, if the data decides that. */
  readonly groups?: Categories;
}

export function resolveRule(spec: DataSpec, { groups }: Examples): ResolvedRule {
  const rule = groups && !spec.origins.isGiven('data.partition') ? 'natural' : spec.partition;
  if (rule === 'natural' && !groups)
    throw spec.origins.error(
      'data.partition',
      'is natural, which only synthetic and LEAF data have. For a table, use column:NAME.',
    );
  if (groups && (rule === 'natural' || partitionColumn(spec)))
    return { rule, groups: categorize(groups.cells) };
  return spec.nodes === undefined ? refuseWithoutNodes() : { rule };
}

function warnOfTinyNodes({ sizes }: Partition, rule: string, warn: Warn): void {
  const tiny = sizes.filter((size) => size === 1).length;
  // If all nodes are about this small, the user asked for it.
  if (tiny === 0 || sizes.every((size) => size <= 2)) return;
  const cure = rule.startsWith('dirichlet') ? ' Fewer nodes or a larger A even that out.' : '';
  warn(
    'DATA',
    `Under the partition ${rule}, ${grouped(tiny)} of ${counted(sizes.length, 'node')} ${tiny === 1 ? 'has' : 'have'} only one row.${cure}`,
  );
}

export function partitionRows(
  spec: DataSpec,
  examples: Examples,
  input: Omit<PartitionInput, 'nodes'>,
  { rule, groups }: ResolvedRule,
  warn: Warn,
): Partition {
  const { rows } = input;
  const nodes = spec.nodes ?? groups?.labels.length ?? 1;
  if (groups && nodes !== groups.labels.length) {
    const count = groups.labels.length;
    const problem =
      rule !== 'natural'
        ? `the column ${show(examples.groups?.name)} has ${counted(count, 'value')}, each of which is a node. Leave nodes out`
        : `${examples.name} has ${counted(count, 'user')}, each of whom is a node. Leave nodes out, or deal the rows anew with --partition iid`;
    throw spec.origins.error('nodes', `is ${grouped(nodes)}, but ${problem}.`);
  }
  if (nodes > rows.length) {
    const held = examples.rowCount - rows.length;
    throw spec.origins.error(
      'nodes',
      `is ${grouped(nodes)}, but ${examples.name} has only ${counted(rows.length, 'training row')}${held > 0 ? ` (and ${grouped(held)} for testing)` : ''}. Every node needs a row, so use at most ${grouped(rows.length)}.`,
    );
  }
  const problem = !groups && shortage(rule as PartitionRule, nodes, rows.length);
  if (problem)
    throw spec.origins.error('data.partition', `cannot be followed: ${problem}. Use fewer pieces or nodes.`);
  const partition = groups
    ? partitionByGroup(rows, groups)
    : partitionByRule(rule as PartitionRule, { ...input, nodes });
  warnOfTinyNodes(partition, rule, warn);
  return partition;
}
