// Reads the `profiler` option, which is itself a list of settings.

import { types } from '../../config/types.js';
import { originsOf } from '../../options/origins.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Origins } from '../../support/origins.js';
import type { Warn } from '../../support/warnings.js';
import { didYouMean, grouped, listed, show } from '../../support/wording.js';
import { Profiler, type ProfilerSettings, SORT_KEYS } from '../session/profiler.js';

const MOST_ROUNDS = 100_000;

const roundRange = {
  expects: `[first,end] with first below end, at most ${grouped(MOST_ROUNDS)} rounds apart`,
  parse(raw: unknown): readonly number[] | undefined {
    const range = types.list(types.integer({ min: 0 })).parse(String(raw).replace(/^\[(.*)\]$/, '$1'));
    return range?.length === 2 && range[0] < range[1] && range[1] - range[0] <= MOST_ROUNDS
      ? range
      : undefined;
  },
};

const SETTINGS = {
  batch_range: roundRange,
  profile_path: types.path(),
  sorted_key: types.choice(...SORT_KEYS),
  exit_on_finished: types.boolean(),
};

function parseSettings(text: string, origins: Origins<'profiler'>, warn: Warn): ProfilerSettings {
  const settings: Record<string, unknown> = {};
  const known = Object.keys(SETTINGS);
  for (const pair of text.split(';').filter((part) => part.trim() !== '')) {
    const [key, raw = ''] = pair.split(/=(.*)/s).map((part) => part.trim());
    if (!known.includes(key)) {
      const hint = didYouMean(key, known) || ` The keys are ${listed(known)}.`;
      warn(
        'OPTION',
        `${origins.place('profiler')} has the unknown key ${show(key)}, which is ignored.${hint}`,
      );
      continue;
    }
    const type = SETTINGS[key as keyof ProfilerSettings];
    settings[key] = type.parse(raw);
    if (settings[key] === undefined)
      throw origins.error('profiler', `has ${key}=${show(raw)}, which must be ${type.expects}.`);
  }
  return settings;
}

export function profilerOf(config: TrainConfig, warn: Warn): Profiler | undefined {
  const text = config.get('profiler');
  return text === undefined ? undefined : new Profiler(parseSettings(text, originsOf(config), warn));
}
