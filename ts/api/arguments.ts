// Checks and copies the arguments of `train` and `Trainer.create`.
import { Config } from '../config/config.js';
import { type ArrayData, CapturedArrays } from '../data/dataset/arrays.js';
import { CountedRows } from '../data/dataset/counted-rows.js';
import {
  type TrainConfig,
  type TrainOptions,
  type TrainTable,
  trainOptions,
} from '../options/train-options.js';
import { refuseArgument, requireKnownKeys } from '../support/arguments.js';
import { isRecord } from '../support/numbers.js';
import { show } from '../support/wording.js';

export function checkCallbacks(caller: string, callbacks: object, names: readonly string[]): void {
  requireKnownKeys(caller, callbacks, names);
  for (const [name, value] of Object.entries(callbacks)) {
    const expected = name === 'signal' ? 'an AbortSignal' : 'a function';
    if (value !== undefined && typeof (name === 'signal' ? value?.addEventListener : value) !== 'function')
      refuseArgument(`${name} must be ${expected}; got ${show(value)}.`);
  }
}

/** A private copy of the options and of their arrays, so that the caller's later changes cannot reach the run. */
export function ownConfig<Table extends TrainTable>(options: TrainOptions | Config<Table>): TrainConfig {
  const config =
    options instanceof Config ? options.snapshot<TrainTable>(trainOptions) : trainOptions.resolve(options);
  for (const key of ['data.train', 'data.test'] as const) {
    const source = config.get(key);
    if (!isRecord(source) || !('y' in source) || source instanceof CountedRows) continue;
    const arrays = source as ArrayData;
    const own = config.get('model.custom') ? CountedRows.of(arrays) : new CapturedArrays(arrays);
    config.set(key, own as ArrayData);
  }
  return config;
}
