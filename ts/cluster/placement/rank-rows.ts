import type { BackendSpec, WrittenRows } from '../../backend/backend.js';
import { targetsPerRow } from '../../model/shape.js';
import { SCORE_PIECE_ROWS } from '../../plan/stages.js';
import { sum } from '../../support/numbers.js';
import type { IndexRange, NodeBlocks } from './node-blocks.js';

function sliceOf(features: WrittenRows, width: number, first: number, end: number): WrittenRows {
  if (features instanceof Int32Array) return features.subarray(first, end);
  if (ArrayBuffer.isView(features)) return features.subarray(first * width, end * width);
  const { starts, indices, values } = features;
  return {
    starts: starts.subarray(first, end + 1).map((start) => start - starts[first]),
    indices: indices.subarray(starts[first], starts[end]),
    values: values.subarray(starts[first], starts[end]),
  };
}

/** Consecutive rows, and the rank that scores them. */
export interface RowPart extends IndexRange {
  readonly rank: number;
}

/**
 * A stretch of the rows that follow the shards. A number counts rows that belong to no node. A list has the count of
 * each node's rows, which lie in the order of the nodes.
 */
export type RowSection = number | Int32Array;

/** Gives every row to one rank: a node's to the rank that owns it, and the others in equal shares. */
function divide(sections: readonly RowSection[], blocks: NodeBlocks): RowPart[] {
  const parts: RowPart[] = [];
  let first = 0;
  for (const section of sections) {
    for (let rank = 0; rank < blocks.ranks; rank++) {
      const owned = blocks.ownedBy(rank);
      const count =
        typeof section === 'number'
          ? Math.floor((section + rank) / blocks.ranks)
          : sum(section.subarray(owned.first, owned.end));
      if (count > 0) parts.push({ rank, first, end: first + count });
      first += count;
    }
  }
  return parts;
}

/** Joins the ranges that touch, and leaves out the empty ones. */
function joined(ranges: readonly IndexRange[]): IndexRange[] {
  const all: { first: number; end: number }[] = [];
  for (const { first, end } of ranges.toSorted((a, b) => a.first - b.first)) {
    const last = all.at(-1);
    if (last && first <= last.end) last.end = Math.max(last.end, end);
    else if (first < end) all.push({ first, end });
  }
  return all;
}

/**
 * The rows that one rank keeps: its nodes' shards, and its share of those that follow. The engine sums a score in
 * pieces of a fixed size, from the first row of its range. Each piece is scored whole by the rank that owns its first
 * row, so that the sums are those of one process. For that, a rank keeps a few rows past each stretch that it owns.
 */
export class RankRows {
  /** These are in order, and none touches another. */
  readonly kept: readonly IndexRange[];
  private readonly spec: BackendSpec;
  private readonly owned: readonly RowPart[];

  /** Any rows that the `sections` leave over at the end belong to no node. */
  constructor(spec: BackendSpec, blocks: NodeBlocks, rank: number, sections: readonly RowSection[] = []) {
    const shardSizes = Int32Array.from({ length: blocks.nodes }, (_, node) => spec.shards[2 * node + 1]);
    const trainRows = sum(shardSizes);
    const firstRowOf = (node: number): number => (node < blocks.nodes ? spec.shards[2 * node] : trainRows);
    const listedRows = sum(sections.map((each) => (typeof each === 'number' ? each : sum(each))));
    this.spec = spec;
    this.owned = divide([shardSizes, ...sections, spec.rowCount - trainRows - listedRows], blocks);
    const held = blocks.heldBy(rank);
    const hasBaseline = rank === 0 && spec.shards[2 * blocks.nodes + 1] === trainRows;
    this.kept = joined([
      { first: firstRowOf(held.first), end: hasBaseline ? trainRows : firstRowOf(held.end) },
      ...this.owned
        .filter((part) => part.rank === rank)
        .map(({ first, end }) => ({ first, end: Math.min(end + SCORE_PIECE_ROWS - 1, spec.rowCount) })),
    ]);
  }

  /** Cuts any range of rows into the parts that ranks score, in order. Each starts a piece. */
  partsOf(firstRow: number, rowCount: number): RowPart[] {
    const parts: RowPart[] = [];
    const endRow = firstRow + rowCount;
    for (let first = firstRow; first < endRow; ) {
      const { rank, end: ownedEnd } = this.ownerOf(first);
      const end = Math.min(
        first + Math.ceil((ownedEnd - first) / SCORE_PIECE_ROWS) * SCORE_PIECE_ROWS,
        endRow,
      );
      parts.push({ rank, first, end });
      first = end;
    }
    return parts;
  }

  /** The row must be one that this rank keeps. */
  localOf(row: number): number {
    let before = 0;
    for (const { first, end } of this.kept) before += Math.max(Math.min(row, end) - first, 0);
    return before;
  }

  /** Nodes keep their indices, since their draws depend on them. Other ranks' nodes get one row, never read. */
  localSpec(): Pick<BackendSpec, 'rowCount' | 'shards'> {
    const shards = this.spec.shards.slice();
    for (let at = 0; at < shards.length; at += 2) {
      const isKept = this.kept.some(
        ({ first, end }) => shards[at] >= first && shards[at] + shards[at + 1] <= end,
      );
      shards[at] = isKept ? this.localOf(shards[at]) : 0;
      if (!isKept) shards[at + 1] = 1;
    }
    return { rowCount: Math.max(this.localOf(this.spec.rowCount), 1), shards };
  }

  /** Yields the ranges of the given rows that this rank keeps, each with its first local row. */
  *select(
    firstRow: number,
    features: WrittenRows,
    targets: Float32Array,
  ): Generator<[number, WrittenRows, Float32Array]> {
    const { shape } = this.spec;
    const width = targetsPerRow(shape);
    for (const kept of this.kept) {
      const first = Math.max(kept.first - firstRow, 0);
      const end = Math.min(kept.end - firstRow, targets.length / width);
      if (first >= end) continue;
      yield [
        this.localOf(firstRow + first),
        sliceOf(features, shape.inputs, first, end),
        targets.subarray(first * width, end * width),
      ];
    }
  }

  private ownerOf(row: number): RowPart {
    const { owned } = this;
    let [low, high] = [0, owned.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (owned[middle].end <= row) low = middle + 1;
      else high = middle;
    }
    if (low === owned.length) throw new TypeError(`A plan has the row ${row}, which the run lacks.`);
    return owned[low];
  }
}
