// The `privacy` section of the training options.
import { DEFAULT_DELTA, deltaType, epsilonType, noiseType } from '../algorithms/privacy/limits.js';
import { option } from '../config/option.js';
import { type OptionType, types } from '../config/types.js';
import { rowsOption } from './data-options.js';

/** Any of these makes a run private. */
export const PRIVATE_KEYS = ['privacy.epsilon', 'privacy.noise', 'privacy.clip'] as const;
export const DEFAULT_CLIP = 1;

export function isPrivate(get: (key: (typeof PRIVATE_KEYS)[number]) => unknown): boolean {
  return PRIVATE_KEYS.some((key) => get(key) !== undefined);
}

const noiseOrNone: OptionType<number> = {
  expects: `0, or ${noiseType.expects}`,
  parse: (raw) => (types.float().parse(raw) === 0 ? 0 : noiseType.parse(raw)),
};

export const privacyOptions = {
  'privacy.epsilon': option(epsilonType, {
    help: 'The ε that the run may spend, for adding or removing one node; it finds the noise',
    flags: ['--dp-epsilon'],
    valueName: 'budget',
  }),
  'privacy.noise': option(noiseOrNone, {
    help: "The deviation of the noise on the server's sum, in units of the clipping norm; 0 only clips",
    flags: ['--dp-noise'],
    valueName: 'multiplier',
  }),
  'privacy.clip': option(types.float({ min: 1e-20, max: 1e20 }), {
    help: "The norm that each node's update is scaled down to",
    defaultText: `${DEFAULT_CLIP} in a private run`,
    flags: ['--dp-clip'],
    valueName: 'norm',
  }),
  'privacy.delta': option(deltaType, {
    help: 'The δ at which ε is stated; keep it well below 1 / nodes',
    defaultText: String(DEFAULT_DELTA),
    flags: ['--dp-delta'],
    valueName: 'chance',
  }),
  'privacy.publicData': option(rowsOption, {
    help: 'Rows that are not private, from which a private run takes its scaling, categories and auto rate',
    flags: ['--public-data'],
    valueName: 'source',
  }),
};
