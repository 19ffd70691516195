// Chooses the partition from a run's options and its data, and checks that it can be made.

import { isAbsolute } from 'node:path';
import { LocalSgdError } from '../support/errors.js';
import { range } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped, show } from '../support/wording.js';
import { isBundledSites, isSynthetic } from './dataset/bundled.js';
import {
  type Partition,
  type PartitionInput,
  type PartitionRule,
  partitionByGroup,
  partitionByRule,
  runsOf,
  shortage,
} from './partition/partition.js';
import { refuseData } from './rows/errors.js';
import type { Examples, GroupColumn, Label } from './rows/examples.js';
import { type Categories, categorize } from './rows/labels.js';
import { type DataSpec, partitionColumn, partitionFile } from './spec.js';

/** The group of a row that a partition file leaves out. */
export const NO_GROUP = -1;

function refuseWithoutNodes(): never {
  throw new LocalSgdError('INVALID_OPTION', 'nodes is required: say how many nodes train, as in -n 5.');
}

/** Refuses a missing `nodes` before anything is downloaded, unless the data or the partition may supply them. */
export function requireNodeCount(spec: DataSpec): void {
  const [source] = [spec.train].flat();
  const isFile = isBundledSites(source) || (typeof source === 'string' && isAbsolute(source));
  if (spec.nodes === undefined && !/^(column:|file)/.test(spec.partition) && !isFile) refuseWithoutNodes();
}

export interface ResolvedRule {
  readonly rule: string;
  /** Each row's node, if the data or a file decides that. */
  readonly groups?: Categories;
  readonly names?: readonly Label[];
  /** The rows of a partition file, in its order. */
  readonly listed?: Int32Array;
}

function categoriesOf({ cells, order }: GroupColumn): Categories {
  if (!order) return categorize(cells);
  const indexOf = new Map(order.map((name, index) => [name, index]));
  return { labels: order, indices: Int32Array.from(cells, (name) => indexOf.get(name) as number) };
}

async function listedIn(
  path: string,
  examples: Examples,
  signal?: AbortSignal,
): Promise<Omit<ResolvedRule, 'rule'>> {
  const { name, rowCount, kept = { rows: range(rowCount), of: rowCount } } = examples;
  const { readPartitionFile } = await import('./partition/partition-file.js');
  const { rows, sizes, names } = await readPartitionFile(path, { name, rowCount: kept.of }, signal);
  const rowInUse = new Int32Array(kept.of).fill(-1);
  for (let row = 0; row < rowCount; row++) rowInUse[kept.rows[row]] = row;
  const [listed, owners] = [rows.map((row) => rowInUse[row]), runsOf(sizes)];
  const indices = new Int32Array(rowCount).fill(NO_GROUP);
  for (let at = 0; at < listed.length; at++) if (listed[at] >= 0) indices[listed[at]] = owners[at];
  return {
    groups: { labels: names ?? [...range(sizes.length)], indices },
    names,
    listed: listed.filter((row) => row >= 0),
  };
}

export async function resolveRule(
  spec: DataSpec,
  examples: Examples,
  signal?: AbortSignal,
): Promise<ResolvedRule> {
  const { groups: column } = examples;
  const rule = column && !spec.origins.isGiven('data.partition') ? 'natural' : spec.partition;
  const path = partitionFile(rule);
  if (path !== undefined) return { rule, ...(await listedIn(path, examples, signal)) };
  if (rule === 'natural' && !column)
    throw spec.origins.error(
      'data.partition',
      'is natural, which only heart, synthetic and LEAF data have. For a table, use column:NAME or files.',
    );
  if (rule === 'files' && !column?.order)
    throw spec.origins.error(
      'data.partition',
      `is files, but ${examples.name} is one data set, and not a file for each node. Give a list or a folder of tables, LIBSVM files or LEAF files.`,
    );
  if (column && (rule === 'natural' || rule === 'files' || partitionColumn(spec))) {
    const groups = categoriesOf(column);
    return { rule, groups, names: isSynthetic(spec.train) ? undefined : groups.labels };
  }
  return spec.nodes === undefined ? refuseWithoutNodes() : { rule };
}

/** Completes "nodes is 3, but …". */
function whoDecidesNodes(spec: DataSpec, { name, groups }: Examples, rule: string, count: number): string {
  const path = partitionFile(spec.partition);
  if (path !== undefined) return `${path} has ${counted(count, 'node')}. Leave nodes out`;
  if (rule === 'files')
    return `the data has ${counted(count, 'file')}, each of which is a node. Leave nodes out`;
  if (rule !== 'natural')
    return `the column ${show(groups?.name)} has ${counted(count, 'value')}, each of which is a node. Leave nodes out`;
  const each = groups?.name === 'user' ? 'whom' : 'which';
  return `${name} has ${counted(count, groups?.name ?? 'user')}, each of ${each} is a node. Leave nodes out, or deal the rows anew with --partition iid`;
}

function warnOfTinyNodes({ sizes }: Partition, rule: string, warn: Warn): void {
  // If all nodes are about this small, the user asked for it.
  if (!sizes.includes(1) || sizes.every((size) => size <= 2)) return;
  const tiny = sizes.reduce((count, size) => count + Number(size === 1), 0);
  const cure = rule.startsWith('dirichlet') ? ` A least size, as in ${rule},10, evens that out.` : '';
  warn(
    'DATA',
    `Under the partition ${rule}, ${grouped(tiny)} of ${counted(sizes.length, 'node')} ${tiny === 1 ? 'has' : 'have'} only one row.${cure}`,
  );
}

/** Those of `rows` that are in some node, in the nodes that `groups` gives them. */
export function partitionAsGiven(rows: Int32Array, groups: Categories, listed?: Int32Array): Partition {
  if (!listed) return partitionByGroup(rows, groups);
  const isWanted = new Uint8Array(groups.indices.length);
  for (const row of rows) isWanted[row] = 1;
  return partitionByGroup(
    listed.filter((row) => isWanted[row]),
    groups,
  );
}

export function partitionRows(
  spec: DataSpec,
  examples: Examples,
  input: Omit<PartitionInput, 'nodes'>,
  { rule, groups, listed }: ResolvedRule,
  warn: Warn,
): Partition {
  const { rows } = input;
  const nodes = spec.nodes ?? groups?.labels.length ?? 1;
  if (groups && nodes !== groups.labels.length)
    throw spec.origins.error(
      'nodes',
      `is ${grouped(nodes)}, but ${whoDecidesNodes(spec, examples, rule, groups.labels.length)}.`,
    );
  if (!groups && nodes > rows.length) {
    const held = examples.rowCount - rows.length;
    const use = spec.validationFraction ? 'held out' : 'for testing';
    throw spec.origins.error(
      'nodes',
      `is ${grouped(nodes)}, but ${examples.name} has only ${counted(rows.length, 'training row')}${held > 0 ? ` (and ${grouped(held)} ${use})` : ''}. Every node needs a row, so use at most ${grouped(rows.length)}.`,
    );
  }
  const problem = !groups && shortage(rule as PartitionRule, nodes, rows.length);
  if (problem) throw spec.origins.error('data.partition', `cannot be followed: ${problem}.`);
  const partition = groups
    ? partitionAsGiven(rows, groups, listed)
    : partitionByRule(rule as PartitionRule, { ...input, nodes });
  const empty = partition.sizes.indexOf(0);
  if (empty >= 0)
    refuseData(
      `Under the partition ${rule}, the node ${show(groups?.labels[empty])} has no row to train on: all of its rows were dropped or held out. Give it more, or leave it out.`,
    );
  const unused = rows.length - partition.rows.length;
  if (unused > 0)
    warn(
      'DATA',
      `${counted(unused, 'training row')} of ${examples.name} ${unused === 1 ? 'is' : 'are'} in no node of ${partitionFile(spec.partition)}, and not used. If that file came from a run, give that run's --seed and fractions.`,
    );
  warnOfTinyNodes(partition, rule, warn);
  return partition;
}
