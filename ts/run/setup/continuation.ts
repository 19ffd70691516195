// What a private run takes from its checkpoint, or else draws, before it is set up.
import { isPrivate } from '../../options/privacy-options.js';
import type { TrainConfig } from '../../options/train-options.js';
import { drawSecretKey } from '../../random/secret.js';
import type { CheckpointState } from '../persistence/checkpoint/state.js';

export interface Continuation {
  /** It is absent from a simulation, whose key follows from its seed. */
  readonly key?: Uint8Array;
  /** The noise that `privacy.epsilon` was found to need. It stays, even if the rounds change. */
  readonly noise?: number;
}

/** A run that has begun stays secret, or simulated, whether or not the seed is given again. */
export function continuationOf(
  config: TrainConfig,
  earlier: CheckpointState | undefined,
): Continuation | undefined {
  if (!isPrivate((key) => config.get(key))) return undefined;
  if (!earlier) return config.get('seed') ? {} : { key: drawSecretKey() };
  const { secretKey, options } = earlier;
  const noise = options['privacy.noise'];
  return {
    key: secretKey === undefined ? undefined : Buffer.from(secretKey, 'hex'),
    noise:
      options['privacy.epsilon'] === config.get('privacy.epsilon') && typeof noise === 'number'
        ? noise
        : undefined,
  };
}
