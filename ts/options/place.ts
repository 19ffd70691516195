import { LocalSgdError } from '../support/errors.js';
import type { TrainConfig, TrainTable } from './train-options.js';

export type TrainKey = keyof TrainTable & string;

/** An option as a message names it: "local.steps (from -loc)". */
export function placeOf(config: TrainConfig, key: TrainKey): string {
  const source = config.source(key);
  return `${key} (${source === 'default' ? 'by default' : `from ${source}`})`;
}

/** For a value that is in range by itself, but does not fit the other options or the data. */
export function optionError(config: TrainConfig, key: TrainKey, problem: string): LocalSgdError {
  return new LocalSgdError('INVALID_OPTION', `${placeOf(config, key)} ${problem}`);
}
