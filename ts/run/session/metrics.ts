import type { Confusion } from '../../predict/scorer.js';

/**
 * A model's scores. Losses are in the target's own units, with no class weights. Test and validation scores need
 * such rows, and accuracies need classes.
 */
export interface Scores {
  /** The loss over all training rows that have their true labels, even when the model is a single node's. */
  readonly trainLoss: number;
  readonly testLoss?: number;
  readonly trainAccuracy?: number;
  readonly testAccuracy?: number;
  readonly validationLoss?: number;
  readonly validationAccuracy?: number;
}

/** The nodes' accuracies or, for a regression, their losses. A node with no row to be scored on is left out. */
export interface HeldOut {
  readonly mean: number;
  /** Each node counts by the rows that it was scored on. */
  readonly weightedMean: number;
  /** The population standard deviation. */
  readonly deviation: number;
  /** The mean of the worst tenth of the nodes, whose count is rounded up. */
  readonly worstTenth: number;
}

/** Scores on each node's own rows; present when `data.nodeTestFraction` is set. */
export interface HeldOutScores {
  /** On each node's own held-out rows, with the model that it would use. */
  readonly heldOut?: HeldOut;
  /** The same on each node's own validation rows, if the run has validation rows. */
  readonly heldOutValidation?: HeldOut;
}

/** One node's scores on its own held-out rows, with the model that it would use. */
export interface NodeHeldOut {
  readonly node: number;
  readonly name?: string;
  readonly rows: number;
  readonly loss: number;
  readonly accuracy?: number;
  /** The accuracy or, for a regression, the loss of always giving the node's own commonest class or mean. */
  readonly constant?: number;
  /** The baseline's scores on the same rows. */
  readonly baseline?: { readonly loss: number; readonly accuracy?: number };
}

/** Scores that are worked out only at a run's end. Each is absent where it is not defined. */
export interface FinalScores {
  /** The area under the ROC curve, each class against the rest. This and `testF1` are macro averages. */
  readonly testAuc?: number;
  readonly testF1?: number;
  readonly testBalancedAccuracy?: number;
  readonly testR2?: number;
  readonly validationAuc?: number;
  readonly validationF1?: number;
  readonly validationBalancedAccuracy?: number;
  readonly validationR2?: number;
}

export interface NodeScores extends Scores {
  readonly node: number;
}

/** One evaluation. Its own scores are those of the run's model: the server's, or the nodes' weighted average. */
export interface Metrics extends Scores, HeldOutScores {
  /** The number of finished rounds; 0 is the untrained model. */
  readonly round: number;
  /** The mean test loss of `nodes`, which by default are a sample of eight. */
  readonly nodeTestLoss?: number;
  /** The mean test accuracy of `nodes`. */
  readonly nodeTestAccuracy?: number;
  /** The same means on the validation rows. */
  readonly nodeValidationLoss?: number;
  readonly nodeValidationAccuracy?: number;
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
  /** The rounds that changed nothing, since too few nodes came; present under a robust aggregator. */
  readonly shortRounds?: number;
  /** The privacy that is spent so far, at `privacy.delta`; present in a private run that has noise. */
  readonly epsilon?: number;
  /** The scores of the single nodes that `eval.nodes` picks. */
  readonly nodes?: readonly NodeScores[];
  /** The scores of the baseline, which is one node that trains on all rows. */
  readonly baseline?: Scores & HeldOutScores;
}

/** A finished run's last evaluation, with facts about the run. */
export interface Summary extends Metrics, FinalScores {
  /** Here the nodes have their names too, if the data gives them some. */
  readonly nodes?: readonly (NodeScores & { readonly name?: string })[];
  readonly baseline?: Scores & HeldOutScores & FinalScores;
  /** The test rows by their true class and the predicted one; present for up to 100 classes. */
  readonly testConfusion?: Confusion;
  /** The scores of a constant answer: the training rows' mean, or the shares of their classes. For `heldOut`, each node has its own. */
  readonly constant?: Pick<Metrics, 'testLoss' | 'testAccuracy' | 'heldOut'> & FinalScores;
  /** How often each node's update was chosen; present under `krum` and `multikrum`. */
  readonly timesChosen?: readonly number[];
  /** Present in a private run. If it is `simulated`, the noise follows from a seed, and protects nobody. */
  readonly privacy?: {
    readonly clip: number;
    readonly noise: number;
    /** Each node's chance of taking part in a round. */
    readonly rate: number;
    readonly delta: number;
    readonly simulated: boolean;
  };
  readonly seed: number;
  readonly backend: string;
  /** The instruction set that the cpu backend used, such as `avx2`. */
  readonly instructionSet?: string;
  /** What the cuda backend trained in: `float32` or `tf32`. */
  readonly precision?: string;
  readonly parameters: number;
  readonly features: number;
  readonly trainRows: number;
  readonly testRows: number;
  /** Present if there are any. */
  readonly validationRows?: number;
  /** The rows that are held out on all nodes together; present if there are any. */
  readonly heldOutRows?: number;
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

function withOwnHeldOut<Owner extends HeldOutScores>(scores: Owner): Owner {
  const { heldOut, heldOutValidation } = scores;
  return {
    ...scores,
    ...(heldOut && { heldOut: { ...heldOut } }),
    ...(heldOutValidation && { heldOutValidation: { ...heldOutValidation } }),
  };
}

/** A deep copy, written out because `structuredClone` would take longer than a small job's round. */
export function copyOf(metrics: Metrics): Metrics {
  const { nodes, baseline } = metrics;
  return {
    ...withOwnHeldOut(metrics),
    ...(nodes && { nodes: nodes.map((scores) => ({ ...scores })) }),
    ...(baseline && { baseline: withOwnHeldOut(baseline) }),
  };
}

/** The scores by which a run may decide anything. Where there are validation rows, test rows only report. */
export function decidingScores(scores: Partial<Scores>): { loss?: number; accuracy?: number } {
  return scores.validationLoss === undefined
    ? { loss: scores.testLoss, accuracy: scores.testAccuracy }
    : { loss: scores.validationLoss, accuracy: scores.validationAccuracy };
}

export function reachesGoal(metrics: Partial<Metrics> | undefined, stopAt: number | undefined): boolean {
  const { loss, accuracy } = decidingScores(metrics ?? {});
  if (loss === undefined || stopAt === undefined) return false;
  return accuracy === undefined ? loss <= stopAt : accuracy >= stopAt;
}
