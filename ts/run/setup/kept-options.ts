// A run goes on as it began, also where a default has changed since.

import type { FlatOptions } from '../../options/stored.js';
import { withFormerValues } from '../../options/stored.js';
import type { TrainConfig } from '../../options/train-options.js';

/** The options that a run keeps by itself, unless the user says otherwise. */
const KEPT = ['model.initWeightsOnly', 'data.edition'] as const;

export type Kept = Partial<Record<(typeof KEPT)[number], unknown>>;

/** What has to be set for `config` to go on from a checkpoint with these options; undefined for nothing. */
export function keptFrom(config: TrainConfig, saved: FlatOptions | undefined): Kept | undefined {
  const options = saved && withFormerValues(saved);
  const keys = KEPT.filter((key) => options && !config.isGiven(key) && options[key] !== config.get(key));
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, options?.[key]])) : undefined;
}

export function withKept(config: TrainConfig, kept: Kept | undefined): TrainConfig {
  if (!kept) return config;
  const copy = config.snapshot();
  for (const key of KEPT) {
    const isIdle = key === 'model.initWeightsOnly' && !config.get('model.init');
    if (key in kept && !config.isGiven(key) && !isIdle) copy.set(key, kept[key] as never);
  }
  return copy;
}
