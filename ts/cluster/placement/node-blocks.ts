import { nodeOfLearner } from '../../algorithms/round/local.js';
import { sum } from '../../support/numbers.js';

/** A neighbouring rank may take over this fraction of a block. */
const MARGIN = 0.4;

/** Consecutive nodes or rows, from `first` up to but not including `end`. */
export interface IndexRange {
  readonly first: number;
  readonly end: number;
}

/** Returns where each rank's block starts, and then the node count. The blocks' work is as equal as can be. */
function boundsFor(work: Float64Array, ranks: number): number[] {
  const total = sum(work);
  const bounds = [0];
  for (let node = 0, done = 0; node < work.length; done += work[node++]) {
    while (bounds.length < ranks && (done + work[node] / 2) * ranks > total * bounds.length)
      bounds.push(node);
  }
  while (bounds.length <= ranks) bounds.push(work.length);
  return bounds;
}

/**
 * Gives each rank a block of consecutive nodes; the baseline, one past them, goes to rank 0.
 *
 * A cohort drawn at random falls unevenly on blocks, and a round lasts as long as its busiest rank. So
 * where nodes keep no vectors, each rank also holds the rows of a margin on either side of its block,
 * and the bounds move within those margins from round to round.
 */
export class NodeBlocks {
  readonly nodes: number;
  readonly ranks: number;
  private readonly bounds: readonly number[];
  private readonly margins: readonly number[];
  private readonly cohortIn: ((round: number) => Int32Array) | undefined;
  private boundsNow: readonly number[];

  /** Without `cohortIn`, the bounds never move. */
  constructor(work: Float64Array, ranks: number, cohortIn?: (round: number) => Int32Array) {
    const bounds = boundsFor(work, ranks);
    this.nodes = work.length;
    this.ranks = ranks;
    this.bounds = bounds;
    this.boundsNow = bounds;
    this.cohortIn = cohortIn;
    this.margins = bounds.map((bound, rank) =>
      cohortIn && rank > 0 && rank < ranks
        ? Math.floor(MARGIN * Math.min(bound - bounds[rank - 1], bounds[rank + 1] - bound))
        : 0,
    );
  }

  ownedBy(rank: number): IndexRange {
    return { first: this.bounds[rank], end: this.bounds[rank + 1] };
  }

  /** Returns the nodes that a rank may have to train: its block and the margins around it. */
  heldBy(rank: number): IndexRange {
    const { first, end } = this.ownedBy(rank);
    return { first: first - this.margins[rank], end: end + this.margins[rank + 1] };
  }

  beginRound(round: number): void {
    const cohort = this.cohortIn?.(round);
    if (!cohort) return;
    this.boundsNow = this.bounds.map((bound, rank) => {
      const even = cohort[Math.round((rank * cohort.length) / this.ranks)] ?? this.nodes;
      return Math.max(bound - this.margins[rank], Math.min(even, bound + this.margins[rank]));
    });
  }

  /** Returns the rank that trains a node, or one of its learners, in the round under way. */
  rankOf(learner: number): number {
    const node = nodeOfLearner(this.nodes, learner);
    if (node === this.nodes) return 0;
    let [low, high] = [0, this.ranks - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.boundsNow[middle] <= node) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
