// The options that a step of an optimizer honours. A trace notes them, and a trial finds those that are left.

/** The learning rate is not among them, since a call to `train` may bring its own. */
const SETTINGS = ['optimizer', 'momentum', 'nesterov', 'weightDecay', 'beta1', 'beta2', 'epsilon'];

export const LOCAL_OPTIMIZER_KEYS: readonly string[] = [...SETTINGS, 'keepState'].map(
  (key) => `local.${key}`,
);
export const SERVER_OPTIMIZER_KEYS: readonly string[] = ['learningRate', ...SETTINGS].map(
  (key) => `server.${key}`,
);
