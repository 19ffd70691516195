import type { CustomModel } from '../backend/hosted/callbacks.js';
import type { Config } from '../config/config.js';
import type { Options } from '../config/option.js';
import type { DownloadProgress } from '../data/dataset/download.js';
import type { CustomWeights } from '../model/files/custom-weights.js';
import type { TrainOptions, TrainTable } from '../options/train-options.js';
import type { Model } from '../predict/model.js';
import { run, type TrainResult } from '../run/run.js';
import type { Metrics } from '../run/session/metrics.js';
import { type Warning, warnThrough } from '../support/warnings.js';
import { checkCallbacks, type OptionsWith, type OptionsWithModule, ownConfig } from './arguments.js';

export interface TrainCallbacks {
  /** Stops the run at the end of the round under way, saves it, and rejects with the code ABORTED. */
  readonly signal?: AbortSignal;
  /** Called after each evaluation. Training waits for a promise that it returns. */
  readonly onMetrics?: (metrics: Metrics) => unknown;
  /** Called with each warning. The library never prints, so it shows a warning in no other way. */
  readonly onWarning?: (warning: Warning) => void;
  /** Called with the progress of a built-in data set's download. */
  readonly onDownload?: (progress: DownloadProgress) => void;
}

export type CustomOptions<Given = TrainOptions> = Given & {
  readonly model: { readonly custom: CustomModel };
};

/** Trains a model of your own by local SGD. */
export function train<Name extends string, Own extends Options>(
  options: CustomOptions<OptionsWith<Name, Own>>,
  callbacks?: TrainCallbacks,
): Promise<TrainResult<CustomWeights>>;
export function train(
  options: CustomOptions,
  callbacks?: TrainCallbacks,
): Promise<TrainResult<CustomWeights>>;
export function train(
  options: CustomOptions<OptionsWithModule>,
  callbacks?: TrainCallbacks,
): Promise<TrainResult<CustomWeights>>;
/** Trains by an algorithm of your own, whose options go under its name. */
export function train<Name extends string, Own extends Options>(
  options: OptionsWith<Name, Own>,
  callbacks?: TrainCallbacks,
): Promise<TrainResult>;
export function train(options: OptionsWithModule, callbacks?: TrainCallbacks): Promise<TrainResult>;
/**
 * Trains a model by local SGD. The event loop stays free meanwhile.
 *
 * @param options Plain options, or a config from `loadConfig`, which may also hold options of your own.
 * @example
 * const { summary, model } = await train({ nodes: 10, data: { train: { x, y } } });
 * model.predict([[0.5, 1.5]]);
 */
export function train<Table extends TrainTable>(
  options: TrainOptions | Config<Table>,
  callbacks?: TrainCallbacks,
): Promise<TrainResult>;
export async function train(
  options: TrainOptions | Config<TrainTable>,
  callbacks?: TrainCallbacks,
): Promise<TrainResult<Model | CustomWeights>> {
  checkCallbacks('train', callbacks ?? {}, ['signal', 'onMetrics', 'onWarning', 'onDownload']);
  const { signal, onMetrics, onWarning, onDownload } = callbacks ?? {};
  const config = await ownConfig(options);
  const hooks = {
    signal,
    onMetrics,
    onDownload,
    warn: warnThrough(onWarning),
    isOpenEnded: signal !== undefined,
  };
  if (config.get('nprocs') <= 1) return run(config, hooks);
  const { requireLaunchOf, runOnRanks } = await import('../run/ranks/run.js');
  await requireLaunchOf(config);
  return runOnRanks<TrainResult>(config, hooks, run);
}
