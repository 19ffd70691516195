// The second stage of a run's options: the spec, with all that the data and the model settle. ../setup makes it.

import type { LocalSettings, NetworkSettings, SyncSettings } from '../../algorithms/round/settings.js';
import type { HostCalls } from '../../backend/hosted/callbacks.js';
import { checksumOf } from '../../data/partition/checksums.js';
import type { PreparedData } from '../../data/prepare.js';
import type { BuiltModel } from '../../model/build.js';
import { CustomWeights } from '../../model/files/custom-weights.js';
import type { Lineage, ModelDescription, PrivacyRecord } from '../../model/files/model-file.js';
import type { Spec } from '../../options/spec.js';
import { Model } from '../../predict/model.js';
import { sum } from '../../support/numbers.js';

/** Everything about a run that is settled before its first step, with no `auto` left. */
export interface Job extends BuiltModel {
  /** The options as they were given. Where a field below has the same name, it is the settled value. */
  readonly spec: Spec;
  readonly seed: number;
  readonly nodes: number;
  readonly rounds: number;
  readonly threads: number;
  readonly data: PreparedData;
  /** Whether the architecture is that of the saved model in `model.init`. */
  readonly inheritsModel: boolean;
  /** The lineage for the model's file. It has a `start` only if the run continues from a saved model that has one. */
  readonly lineage: Lineage;
  readonly parameters: number;
  readonly local: LocalSettings;
  readonly sync: SyncSettings;
  /** Present when the clock is simulated. */
  readonly network?: NetworkSettings;
  /** How many of the server's cohort train at once. */
  readonly window: number;
  /** The baseline's rounds for each round of the run, or 0 for no baseline. */
  readonly baselineRepeat: number;
  /** The rounds between evaluations, or 0 to evaluate only at the start and the end. */
  readonly evalEvery: number;
  /** Whether the goal, `eval.stopAt`, is checked after every round rather than only at evaluations. */
  readonly watchesGoal: boolean;
  /** The nodes that get curves of their own. */
  readonly curveNodes: readonly number[];
  /** The estimated work of one round, in the units of work.ts. */
  readonly roundWork: number;
  /** The user's functions, `model.custom` and `sync.aggregate`, where they are given. */
  readonly callbacks: HostCalls;
}

/** All that the run's model file holds, but for the weights. */
export function descriptionOf({ architecture, data, lineage, startingWeights }: Job): ModelDescription {
  return {
    architecture,
    preprocessing: data.preprocessing,
    lineage: { start: lineage.start ?? checksumOf(startingWeights()), splits: lineage.splits },
  };
}

/** What the model has spent after so many rounds, if the run is private and has noise. */
function privacyRecordOf({ sync: { privacy } }: Job, round: number): PrivacyRecord | undefined {
  const epsilon = privacy?.epsilonAfter(round);
  if (!privacy || epsilon === undefined) return undefined;
  return { epsilon, delta: privacy.delta, simulated: privacy.isSimulated, runs: privacy.runsAfter(round) };
}

/**
 * The run's model after so many rounds, with these weights.
 *
 * @param round It is left out for a node's own model, which no ε covers.
 */
export function modelOf(job: Job, weights: Float32Array, round?: number): Model | CustomWeights {
  if (job.callbacks.model) return new CustomWeights(weights);
  const description = descriptionOf(job);
  const privacy = round === undefined ? undefined : privacyRecordOf(job, round);
  const lineage = { ...(description.lineage as Lineage), ...(privacy && { privacy }) };
  return new Model({ ...description, lineage, weights });
}

/** How many of the training rows, from the first on, have their true labels. Only those are scored, or train a baseline. */
export function truthfulRows({ data, sync }: Pick<Job, 'data' | 'sync'>): number {
  return sync.flipsLabels ? sum(data.shardSizes.subarray(0, sync.honestNodes)) : data.trainRows;
}

/** Only a private run that is no simulation has one. */
export function secretKeyOf({ sync: { privacy } }: Job): Buffer | undefined {
  return privacy?.hasPublicKey === false ? Buffer.from(privacy.key) : undefined;
}

export function hasNodeModels({ scored, localTensors }: SyncSettings): boolean {
  return scored !== undefined || localTensors.length > 0;
}

export function hasCallbacks({ callbacks }: Job): boolean {
  return Boolean(callbacks.model || callbacks.aggregate);
}
