// How messages name an option and the place that set it.
import { Priority } from '../config/layer.js';
import { LocalSgdError } from '../support/errors.js';
import type { Origins } from '../support/origins.js';
import type { TrainConfig, TrainKey } from './train-options.js';

/** A live view: it follows later changes to `config`. */
export function originsOf(config: TrainConfig): Origins<TrainKey> {
  const place = (key: TrainKey): string => {
    const source = config.source(key);
    return `${key} (${source === 'default' ? 'by default' : `from ${source}`})`;
  };
  return Object.freeze<Origins<TrainKey>>({
    isSet: (key) => config.isSet(key),
    isGiven: (key) => config.isGiven(key),
    isAmbient: (key) =>
      [Priority.rcFile, Priority.variable].some((priority) => priority === config.setting(key).priority),
    place,
    error: (key, problem) => new LocalSgdError('INVALID_OPTION', `${place(key)} ${problem}`),
  });
}
