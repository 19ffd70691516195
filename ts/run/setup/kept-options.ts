// A run goes on as it began, also where a default has changed since.
import { formerValues } from '../../config/former.js';
import type { Schema } from '../../config/schema.js';
import { type TrainConfig, trainOptions } from '../../options/train-options.js';
import type { FlatOptions } from '../persistence/saved-config.js';

/** The options that a run keeps by itself, unless the user says otherwise. */
const KEPT = ['model.initWeightsOnly', 'data.edition'] as const;

export type Kept = Pick<FlatOptions, (typeof KEPT)[number]>;

/** A stored run's values, with those of the options that came later. */
export function withFormerValues<Saved extends Readonly<Record<string, unknown>>>(saved: Saved): Saved {
  return { ...saved, ...formerValues(trainOptions as Schema, (key) => saved[key]) };
}

/** What has to be set for `config` to go on from a checkpoint with these options; undefined for nothing. */
export function keptFrom(config: TrainConfig, saved: FlatOptions | undefined): Kept | undefined {
  const options = saved && withFormerValues(saved);
  const keys = KEPT.filter((key) => options && !config.isGiven(key) && options[key] !== config.get(key));
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, options?.[key]])) : undefined;
}

export function withKept(config: TrainConfig, kept: Kept | undefined): TrainConfig {
  if (!kept) return config;
  const copy = config.snapshot(config.schema);
  for (const key of KEPT) {
    const isIdle = key === 'model.initWeightsOnly' && !config.get('model.init');
    if (key in kept && !config.isGiven(key) && !isIdle) copy.set(key, kept[key] as never);
  }
  return copy;
}
