import type { LocalSgdError } from './errors.js';

/** Where the values of some options came from. It lets code that never sees a config name the flag or file at fault. */
export interface Origins<Key extends string> {
  /** Whether the user set the option, in any layer. */
  readonly isSet: (key: Key) => boolean;
  /** Whether the user set it, or an embedding program gave a default of its own. */
  readonly isGiven: (key: Key) => boolean;
  /** Whether it came from an rc file or a variable. Those serve many runs, so a misfit with this one is only a warning. */
  readonly isAmbient: (key: Key) => boolean;
  /** The option as a message names it, such as "local.steps (from -loc)". */
  readonly place: (key: Key) => string;
  /**
   * The error for a value that is valid by itself but does not fit. Its message is `place(key)` followed by
   * `problem`.
   */
  readonly error: (key: Key, problem: string) => LocalSgdError;
}

/** The dotted keys of the options in one section. */
export type KeysOf<Section extends string, Values> = `${Section}.${keyof Values & string}`;
