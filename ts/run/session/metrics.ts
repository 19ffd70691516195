/** A model's scores. Losses are in the target's own units. Test scores need test rows, and accuracies need classes. */
export interface Scores {
  /** The loss over all training rows, even when the model is a single node's. */
  readonly trainLoss: number;
  readonly testLoss?: number;
  readonly trainAccuracy?: number;
  readonly testAccuracy?: number;
}

export interface NodeScores extends Scores {
  readonly node: number;
}

/** One evaluation. Its own scores are those of the run's model: the server's, or the nodes' weighted average. */
export interface Metrics extends Scores {
  /** The number of finished rounds; 0 is the untrained model. */
  readonly round: number;
  /** The mean test loss of `nodes`, which by default are a sample of eight. */
  readonly nodeTestLoss?: number;
  /** The mean test accuracy of `nodes`. */
  readonly nodeTestAccuracy?: number;
  /** The weighted mean of the nodes' squared distances from the run's model. */
  readonly disagreement: number;
  /** How many rows the nodes have trained on so far, counting each use of a row. */
  readonly samples: number;
  /** The bytes that the nodes have sent so far, counted once for each receiver. */
  readonly bytesSent: number;
  /** `bytesSent` plus the bytes that a server has sent to the nodes. */
  readonly bytesTotal: number;
  /** The time on the simulated clock; present when `network.bandwidth` is set. */
  readonly simulatedSeconds?: number;
  /** How many times a node's round was undone; present when `sync.onNonFinite` is `skip`. */
  readonly skipped?: number;
  /** The scores of the single nodes that `eval.nodes` picks. */
  readonly nodes?: readonly NodeScores[];
  /** The scores of the baseline, which is one node that trains on all rows. */
  readonly baseline?: Scores;
}

/** A finished run's last evaluation, with facts about the run. */
export interface Summary extends Metrics {
  readonly seed: number;
  readonly backend: string;
  /** The instruction set that the cpu backend used, such as `avx2`. */
  readonly instructionSet?: string;
  readonly parameters: number;
  readonly features: number;
  readonly trainRows: number;
  readonly testRows: number;
  /** 1 − |λ₂| of the mixing matrix; present for a mesh that is complete or has at most 100 nodes. */
  readonly spectralGap?: number;
  /** Wall time for planning, sampling, steps and averaging. */
  readonly trainSeconds: number;
  /** The training throughput; present when a `benchmark` option is set. */
  readonly samplesPerSecond?: number;
  /** The run's warnings, including those from before a resume. */
  readonly warnings: readonly string[];
  /** The run's folder, or null if the run was not saved. */
  readonly output: string | null;
}

/** One line of metrics.jsonl. */
export function metricsLine(metrics: Metrics): string {
  return `${JSON.stringify(metrics)}\n`;
}

/** A deep copy, written out because `structuredClone` would take longer than a small job's round. */
export function copyOf(metrics: Metrics): Metrics {
  const { nodes, baseline } = metrics;
  return {
    ...metrics,
    ...(nodes && { nodes: nodes.map((scores) => ({ ...scores })) }),
    ...(baseline && { baseline: { ...baseline } }),
  };
}

export function reachesGoal(metrics: Partial<Metrics> | undefined, stopAt: number | undefined): boolean {
  if (metrics?.testLoss === undefined || stopAt === undefined) return false;
  return metrics.testAccuracy === undefined ? metrics.testLoss <= stopAt : metrics.testAccuracy >= stopAt;
}
