// How messages name an option and the place that set it.
import { Rank } from '../config/layer.js';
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
    isAmbient: (key) => [Rank.rcFile, Rank.variable].some((rank) => rank === config.setting(key).rank),
    place,
    error: (key, problem) => new LocalSgdError('INVALID_OPTION', `${place(key)} ${problem}`),
  });
}
