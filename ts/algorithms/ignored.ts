// The options that an algorithm's round would ignore.
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { SETTING_KEYS } from './interface/definition.js';
import { LOCAL_OPTIMIZER_KEYS, SERVER_OPTIMIZER_KEYS } from './round/optimizer-keys.js';
import type { AlgorithmSpec } from './spec.js';

const STEP_KEYS = ['learningRate', 'steps', 'epochs', 'batchSize', 'schedule', 'proximal'].map(
  (key) => `local.${key}`,
);

/** The options that take effect only through a round, each with the call that honours it. */
export const HONOURED_BY: Readonly<Record<string, string>> = {
  ...Object.fromEntries(
    [...LOCAL_OPTIMIZER_KEYS, ...STEP_KEYS].map((key) => [key, 'calls train without its own value for that']),
  ),
  ...Object.fromEntries(SERVER_OPTIMIZER_KEYS.map((key) => [key, 'calls server.step'])),
  'sync.participants': 'calls sample() or groups() with no argument',
  'sync.groups': 'calls groups() with no argument',
  'sync.topology': "averages over the run's graph",
  'sync.matrix': "averages over the run's graph",
  'sync.compress': 'sends with { compress: true }',
  'sync.errorFeedback': 'sends with { compress: true }',
  'sync.weighting': 'uses a share or takes a mean',
  'sync.rate': "mixes at the run's rate",
  'sync.dropout': 'draws its nodes by sample, everyone or groups',
  'sync.aggregate': 'calls aggregate',
  'sync.aggregator': 'calls aggregate without an aggregator of its own',
  'sync.premix': 'calls aggregate without an aggregator of its own',
  'attack.kind': 'calls aggregate without an attack of its own',
  'sync.onNonFinite': 'calls train',
  'sync.controlVariates': 'reads it',
};

/** Refuses those of the ignored options that the user has changed, or the algorithm's own defaults have. */
export function refuseIgnored(spec: AlgorithmSpec, ignored: readonly string[], warn: Warn): void {
  const { definition, isBuiltIn } = spec.chosen;
  const { name, definedAt, defaults } = definition;
  for (const key of ignored) {
    if (!spec.changed(key) && !(key in defaults && key.startsWith('sync.'))) continue;
    const place = spec.origins.place(key as never);
    const orUses = SETTING_KEYS.some((known) => known === key) ? ', nor lists it in uses' : '';
    const reason = isBuiltIn
      ? `${name} has no use for it`
      : `${name}${definedAt ? ` (${definedAt})` : ''} never ${HONOURED_BY[key]}${orUses}`;
    if (!spec.origins.isAmbient(key as never))
      throw new LocalSgdError(
        'INVALID_OPTION',
        `${place} would be ignored: ${reason}. Leave it out, or choose another --algorithm.`,
      );
    warn('OPTION', `${place} is ignored: ${reason}.`);
  }
}
