// The types of the functions with which a caller can replace the model or the aggregation.

/** Means over the rows that were given. */
export interface CustomScores {
  readonly loss: number;
  /** From 0 to 1. */
  readonly accuracy?: number;
}

/** Whose step it is, and in which round, counted from 0. Both are absent while scoring. */
export interface StepContext {
  readonly node?: number;
  readonly round?: number;
}

/** A model of your own, as one flat vector. Its functions are called one at a time. */
export interface CustomModel {
  /** Its length is the parameter count. */
  readonly initialWeights: ArrayLike<number>;
  /**
   * Writes the gradient of the mean loss over the rows into `out`, which starts as zeros, and gives
   * that loss. `weights` and `out` are only lent until then.
   */
  gradient(
    weights: Float32Array,
    rowIndices: Int32Array,
    out: Float32Array,
    context: StepContext,
  ): number | PromiseLike<number>;
  /** Scores up to 1,024 rows at a time. Without it, the losses come from `gradient`. */
  evaluate?(
    weights: Float32Array,
    rowIndices: Int32Array,
  ): number | CustomScores | PromiseLike<number | CustomScores>;
}

export interface NodeUpdate {
  readonly node: number;
  /** Its weight among the nodes that report in this round; they sum to 1. */
  readonly share: number;
  /** The server's weights minus the node's, after compression. Yours to keep. */
  readonly update: Float32Array;
}

/**
 * Turns a round's updates into the gradient of the server's optimizer. The usual one adds
 * `share · update` to `out`, which starts as zeros. Nodes train as the updates are asked for.
 */
export type Aggregate = (
  updates: AsyncIterable<NodeUpdate>,
  out: Float32Array,
  context: { readonly round: number },
) => void | PromiseLike<void>;

export interface HostCalls {
  readonly model?: {
    readonly custom: CustomModel;
    /** The caller's index of each of the backend's rows. */
    readonly rowIndices: Int32Array;
    /** `gradient` is known to cope with this many rows at a time. */
    readonly batchSize: number;
    /** The node that the caller is told of for a shard, where a node has several learners. By default, its index. */
    nodeOf?(learner: number): number;
  };
  readonly aggregate?: Aggregate;
}
