/** Losses are in the target's own units. Each field is present where it applies. */
export interface Scores {
  /** Over all training rows, also for a single node. */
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
  /** Rounds done; 0 is the untrained model. */
  readonly round: number;
  /** Means over `nodes`, which by default are a sample of eight. */
  readonly nodeTestLoss?: number;
  readonly nodeTestAccuracy?: number;
  /** The weighted mean of the nodes' squared distances from the run's model. */
  readonly disagreement: number;
  /** Rows that the nodes have trained on. */
  readonly samples: number;
  /** By the nodes. */
  readonly bytesSent: number;
  /** With what a server sends to the nodes. */
  readonly bytesTotal: number;
  /** Present when `network.bandwidth` is set. */
  readonly simulatedSeconds?: number;
  /** Rounds of single nodes that were undone; present when `sync.onNonFinite` is `skip`. */
  readonly skipped?: number;
  readonly nodes?: readonly NodeScores[];
  readonly baseline?: Scores;
}

export interface Summary extends Metrics {
  readonly seed: number;
  readonly backend: string;
  /** Of the cpu backend. */
  readonly instructionSet?: string;
  readonly parameters: number;
  readonly features: number;
  readonly trainRows: number;
  readonly testRows: number;
  /** Of a mesh, where it is cheap to find. */
  readonly spectralGap?: number;
  /** Wall time for planning, sampling, steps and averaging. */
  readonly trainSeconds: number;
  /** Present when a `benchmark` option is set. */
  readonly samplesPerSecond?: number;
  /** Those of earlier attempts too. */
  readonly warnings: readonly string[];
  /** The run's folder. */
  readonly output: string | null;
}

/** As one line of metrics.jsonl. */
export function metricsLine(metrics: Metrics): string {
  return `${JSON.stringify(metrics)}\n`;
}

/** A deep one. `structuredClone` would take longer than a small job's round. */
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
