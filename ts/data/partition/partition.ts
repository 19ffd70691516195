// The rules that partition the training rows among the nodes.
import { Draws, keyFor, Purpose } from '../../random/generator.js';
import { shuffledRange } from '../../random/shuffle.js';
import { range, sum } from '../../support/numbers.js';
import { counted, grouped } from '../../support/wording.js';
import type { Categories } from '../rows/labels.js';

/** Each training row is in exactly one shard, and no shard is empty. */
export interface Partition {
  /** Node 0's rows, then node 1's … */
  readonly rows: Int32Array;
  readonly sizes: Int32Array;
}

/** How the training rows are divided among the nodes. */
export type PartitionRule =
  | 'iid'
  | 'modulo'
  | 'sorted'
  | `dirichlet:${number}`
  | `dirichlet:${number},${number}`
  | `labels:${number}`
  | `sizes:${number}`;

export interface PartitionInput {
  readonly rows: Int32Array;
  readonly nodes: number;
  readonly seed: number;
  /** A row's class index or, with no `classCount`, its target. */
  readonly keyOf: (row: number) => number;
  readonly classCount?: number;
}

/** A Dirichlet partition treats the deciles of a regression's target as its classes. */
const TARGET_BANDS = 10;
/** The gamma sampler accepts over 95% of its tries, so this bound is never met. */
const MOST_TRIES = 100;

function shuffled({ rows, seed }: PartitionInput): Int32Array {
  const order = shuffledRange(keyFor(seed, Purpose.partition), rows.length);
  for (let at = 0; at < order.length; at++) order[at] = rows[order[at]];
  return order;
}

/** The random stream for one class, or for the sizes. Stream 0 is taken by the shuffle. */
function drawsFor({ seed }: PartitionInput, occasion: number): Draws {
  return new Draws(keyFor(seed, Purpose.partition), 1 + occasion);
}

function evenSizes(total: number, parts: number): Int32Array {
  const size = Math.floor(total / parts);
  return new Int32Array(parts).fill(size).fill(size + 1, 0, total % parts);
}

/** The sort is stable: rows with equal keys keep their order. */
function sortedByKey(rows: Int32Array, { keyOf, classCount }: PartitionInput): Int32Array {
  if (classCount) return collect(rows, rows.map(keyOf), classCount).rows;
  return Int32Array.from(Array.from(rows).sort((a, b) => keyOf(a) - keyOf(b)));
}

/** The partition in which node `owners[i]` gets `rows[i]`. */
export function collect(rows: Int32Array, owners: Int32Array, nodes: number): Partition {
  const sizes = new Int32Array(nodes);
  for (let i = 0; i < owners.length; i++) sizes[owners[i]]++;
  const next = new Int32Array(nodes);
  for (let node = 1; node < nodes; node++) next[node] = next[node - 1] + sizes[node - 1];
  const ordered = new Int32Array(rows.length);
  for (let i = 0; i < rows.length; i++) ordered[next[owners[i]]++] = rows[i];
  return { rows: ordered, sizes };
}

/** Repeats `owners[i]` `sizes[i]` times, as numpy.repeat does. */
export function runsOf(sizes: Int32Array, owners: ArrayLike<number> = range(sizes.length)): Int32Array {
  const runs = new Int32Array(sum(sizes));
  for (let part = 0, at = 0; part < sizes.length; at += sizes[part++])
    runs.fill(owners[part], at, at + sizes[part]);
  return runs;
}

/**
 * Divides `total` into whole parts by weight, each within 1 of its exact part. Weights are logarithms, since
 * they may be tiny.
 */
function apportion(total: number, logWeights: Float64Array, draws: Draws): Int32Array {
  const largest = logWeights.reduce((a, b) => Math.max(a, b));
  const weights = logWeights.map((value) => (value === largest ? 1 : Math.exp(value - largest)));
  const [all, offset] = [sum(weights), draws.uniform()];
  let [passed, given] = [0, 0];
  return Int32Array.from(weights, (weight, part) => {
    passed += weight;
    const before = given;
    given =
      part === weights.length - 1 ? total : Math.min(Math.floor((passed / all) * total + offset), total);
    return given - before;
  });
}

/**
 * The logarithm of a Gamma(shape) draw, by Marsaglia and Tsang (2000). It draws Gamma(shape + 1) and corrects
 * that in the logarithm, so that a small shape cannot underflow.
 */
function logGamma(shape: number, draws: Draws): number {
  const d = shape + 2 / 3;
  let cube = 1;
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const x = draws.normal();
    const v = (1 + x / Math.sqrt(9 * d)) ** 3;
    if (v <= 0 || Math.log(1 - draws.uniform()) >= (x * x) / 2 + d * (1 - v + Math.log(v))) continue;
    cube = v;
    break;
  }
  return Math.log(d * cube) + Math.log(1 - draws.uniform()) / shape;
}

/** Each class is divided among the nodes by its own draw from a Dirichlet distribution. */
function byDirichlet(input: PartitionInput, concentration: number, fewest: number = 1): Partition {
  const { nodes, classCount, keyOf } = input;
  const rows = sortedByKey(shuffled(input), input);
  const classSizes = classCount ? new Int32Array(classCount) : evenSizes(rows.length, TARGET_BANDS);
  if (classCount) for (let at = 0; at < rows.length; at++) classSizes[keyOf(input.rows[at])]++;
  const owners = new Int32Array(rows.length);
  for (let label = 0, at = 0; label < classSizes.length; at += classSizes[label++]) {
    const draws = drawsFor(input, label);
    const logWeights = Float64Array.from({ length: nodes }, () => logGamma(concentration, draws));
    owners.set(runsOf(apportion(classSizes[label], logWeights, draws)), at);
  }
  // Each node that drew too few takes the rest, at random, from the nodes that can spare them.
  const { sizes } = collect(rows, owners, nodes);
  const takers = runsOf(sizes.map((size) => Math.max(fewest - size, 0)));
  let wanted = takers.length;
  for (const i of shuffledRange(keyFor(input.seed, Purpose.partition), wanted > 0 ? rows.length : 0)) {
    if (wanted === 0) break;
    if (sizes[owners[i]] <= fewest) continue;
    sizes[owners[i]]--;
    owners[i] = takers[--wanted];
  }
  return collect(rows, owners, nodes);
}

/** Sorts the rows by label, cuts them into pieces, and assigns `each` pieces to each node (McMahan et al., 2017). */
function byLabelPieces(input: PartitionInput, each: number): Partition {
  const { nodes, seed } = input;
  const rows = sortedByKey(shuffled(input), input);
  const pieceOwners = shuffledRange(keyFor(seed, Purpose.partition), nodes * each).map(
    (place) => place % nodes,
  );
  return collect(rows, runsOf(evenSizes(rows.length, nodes * each), pieceOwners), nodes);
}

function byLogNormalSizes(input: PartitionInput, sigma: number): Partition {
  const { rows, nodes } = input;
  const draws = drawsFor(input, 0);
  const logWeights = Float64Array.from({ length: nodes }, () => sigma * draws.normal());
  return {
    rows: shuffled(input),
    sizes: apportion(rows.length - nodes, logWeights, draws).map((size) => size + 1),
  };
}

function partsOf(rule: PartitionRule): [name: string, ...settings: number[]] {
  const [name, ...settings] = rule.split(/[:,]/);
  return [name, ...settings.map(Number)];
}

/** Why `rule` cannot be followed with so few rows, and what to do, if it cannot. */
export function shortage(rule: PartitionRule, nodes: number, rowCount: number): string | undefined {
  const [name, first, fewest = 1] = partsOf(rule);
  const needed = nodes * (name === 'labels' ? first : fewest);
  if (needed <= rowCount) return undefined;
  const among = `for ${counted(nodes, 'node')}, out of only ${counted(rowCount, 'row')}`;
  return fewest > 1
    ? `${rule} needs ${grouped(needed)} rows ${among}. Use fewer nodes or a lower least size`
    : `${rule} cuts ${grouped(needed)} pieces ${among}. Use fewer pieces or nodes`;
}

export function partitionByRule(rule: PartitionRule, input: PartitionInput): Partition {
  const { rows, nodes } = input;
  const [name, first, second] = partsOf(rule);
  if (name === 'dirichlet') return byDirichlet(input, first, second);
  if (name === 'labels') return byLabelPieces(input, first);
  if (name === 'sizes') return byLogNormalSizes(input, first);
  if (name === 'modulo')
    return collect(
      rows,
      rows.map((_, index) => index % nodes),
      nodes,
    );
  return {
    rows: name === 'sorted' ? sortedByKey(rows, input) : shuffled(input),
    sizes: evenSizes(rows.length, nodes),
  };
}

/** A node for each group, in the order of the labels. Each keeps its rows in the order given. */
export function partitionByGroup(rows: Int32Array, { labels, indices }: Categories): Partition {
  return collect(
    rows,
    rows.map((row) => indices[row]),
    labels.length,
  );
}
