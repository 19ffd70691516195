// A resumed run keeps the values that it began with, even where a default has changed since.

import type { Schema } from '../../config/schema.js';
import { type FlatOptions, withFormerValues } from '../../options/stored.js';
import { TRAIN_KEYS, type TrainConfig, type TrainKey, trainOptions } from '../../options/train-options.js';

/** For an option whose `formerly` is not its default, the saved value replaces the default. One that the user gives still wins. */
const SAVED_DEFAULT_KEYS = TRAIN_KEYS.filter((key) => (trainOptions as Schema).options.get(key)?.formerly);

export type SavedDefaults = Partial<Record<TrainKey, unknown>>;

/** The saved values that differ from the defaults which `config` would use, or undefined if there are none. */
export function savedDefaultsFor(
  config: TrainConfig,
  saved: FlatOptions | undefined,
): SavedDefaults | undefined {
  const options = saved && withFormerValues(saved);
  const hasChanged = (key: TrainKey): boolean =>
    (trainOptions as Schema).options.get(key)?.formerly?.((other) => saved?.[other]) !== config.get(key);
  const keys = SAVED_DEFAULT_KEYS.filter(
    (key) => options && !config.isGiven(key) && options[key] !== config.get(key) && hasChanged(key),
  );
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, options?.[key]])) : undefined;
}

export function withSavedDefaults(
  config: TrainConfig,
  savedDefaults: SavedDefaults | undefined,
): TrainConfig {
  if (!savedDefaults) return config;
  const copy = config.snapshot();
  for (const key of SAVED_DEFAULT_KEYS) {
    const isUnused = key === 'model.initWeightsOnly' && !config.get('model.init');
    if (key in savedDefaults && !config.isGiven(key) && !isUnused) copy.set(key, savedDefaults[key] as never);
  }
  return copy;
}
