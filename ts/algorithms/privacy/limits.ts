// The values that the accountant takes. They stand apart from it, since it is loaded only for a private run.
import { type OptionType, types } from '../../config/types.js';

export const LEAST_NOISE = 0.01;
export const MOST_NOISE = 1e6;
export const DEFAULT_DELTA = 1e-5;

export const noiseType: OptionType<number> = types.float({ min: LEAST_NOISE, max: MOST_NOISE });
export const epsilonType: OptionType<number> = types.float({ above: 0 });
export const deltaType: OptionType<number> = types.float({ min: 1e-12, below: 1 });
