// The second stage of a run's options: the spec, with all that the data and the model settle. ../setup makes it.

import type { LocalSettings, NetworkSettings, SyncSettings } from '../../algorithms/round/settings.js';
import type { HostCalls } from '../../backend/hosted/callbacks.js';
import { checksumOf } from '../../data/partition/checksums.js';
import type { PreparedData } from '../../data/prepare.js';
import type { BuiltModel } from '../../model/build.js';
import { CustomWeights } from '../../model/files/custom-weights.js';
import type { Lineage, ModelDescription } from '../../model/files/model-file.js';
import type { Spec } from '../../options/spec.js';
import { Model } from '../../predict/model.js';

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

/** The run's model, with these weights. */
export function modelOf(job: Job, weights: Float32Array): Model | CustomWeights {
  return job.callbacks.model ? new CustomWeights(weights) : new Model({ ...descriptionOf(job), weights });
}

export function hasNodeModels({ scored, localTensors }: SyncSettings): boolean {
  return scored !== undefined || localTensors.length > 0;
}

export function hasCallbacks({ callbacks }: Job): boolean {
  return Boolean(callbacks.model || callbacks.aggregate);
}
