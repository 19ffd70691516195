import type { BackendSpec, WrittenRows } from '../../backend/backend.js';
import { targetsPerRow } from '../../model/shape.js';
import { SCORE_PIECE_ROWS } from '../../plan/stages.js';
import type { IndexRange, NodeBlocks } from './node-blocks.js';

function sliceOf(features: WrittenRows, width: number, first: number, end: number): WrittenRows {
  if (ArrayBuffer.isView(features)) return features.subarray(first * width, end * width);
  const { starts, indices, values } = features;
  return {
    starts: starts.subarray(first, end + 1).map((start) => start - starts[first]),
    indices: indices.subarray(starts[first], starts[end]),
    values: values.subarray(starts[first], starts[end]),
  };
}

/**
 * The rows that one rank keeps: its nodes' shards, then its part of the test rows. The engine sums scores
 * in pieces of a fixed size. Ranks score whole pieces, so that the sums are those of one process, and
 * may keep a few rows past their shards for that.
 */
export class RankRows {
  /** The first range is of training rows, and the second of test rows. */
  readonly kept: readonly IndexRange[];
  private readonly spec: BackendSpec;
  private readonly blocks: NodeBlocks;
  private readonly trainRows: number;

  constructor(spec: BackendSpec, blocks: NodeBlocks, rank: number) {
    const last = 2 * (blocks.nodes - 1);
    this.spec = spec;
    this.blocks = blocks;
    this.trainRows = spec.shards[last] + spec.shards[last + 1];
    const held = blocks.heldBy(rank);
    const hasBaseline = rank === 0 && spec.shards[2 * blocks.nodes + 1] === this.trainRows;
    const end = Math.max(this.firstRowOf(held.end), this.scoredBy(rank, 0).end);
    this.kept = [
      { first: this.firstRowOf(held.first), end: hasBaseline ? this.trainRows : end },
      this.scoredBy(rank, this.trainRows),
    ];
  }

  /** Returns the rows that a rank scores: training rows if `firstRow` is 0, and otherwise test rows. */
  scoredBy(rank: number, firstRow: number): IndexRange {
    const { blocks, trainRows } = this;
    const rowCount = firstRow === 0 ? trainRows : this.spec.rowCount - trainRows;
    const aligned = (row: number): number =>
      firstRow + Math.min(Math.ceil(row / SCORE_PIECE_ROWS) * SCORE_PIECE_ROWS, rowCount);
    const { first, end } = blocks.ownedBy(rank);
    return firstRow === 0
      ? { first: aligned(this.firstRowOf(first)), end: aligned(this.firstRowOf(end)) }
      : {
          first: aligned((rowCount * rank) / blocks.ranks),
          end: aligned((rowCount * (rank + 1)) / blocks.ranks),
        };
  }

  localOf(row: number): number {
    const [train, test] = this.kept;
    return row < this.trainRows ? row - train.first : train.end - train.first + row - test.first;
  }

  /** Nodes keep their indices, since their draws depend on them. Other ranks' nodes get one row, never read. */
  localSpec(): Pick<BackendSpec, 'rowCount' | 'shards'> {
    const [train, test] = this.kept;
    const shards = this.spec.shards.slice();
    for (let at = 0; at < shards.length; at += 2) {
      const isKept = shards[at] >= train.first && shards[at] + shards[at + 1] <= train.end;
      shards[at] = isKept ? shards[at] - train.first : 0;
      if (!isKept) shards[at + 1] = 1;
    }
    return { rowCount: Math.max(train.end - train.first + test.end - test.first, 1), shards };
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

  private firstRowOf(node: number): number {
    return node < this.blocks.nodes ? this.spec.shards[2 * node] : this.trainRows;
  }
}
