// Finds how runs differ, by the option values that were in force, whether they were given or were defaults.

import { BUILT_IN } from '../algorithms/built-in/index.js';
import { impliedBy, ruleOf } from '../algorithms/choice.js';
import { isSynthetic } from '../data/dataset/bundled.js';
import { isForProtocol } from '../options/protocols.js';
import type { FlatOptions, SavedOptions } from '../options/stored.js';
import { commandOptions } from '../options/train-options.js';
import { isOfMappedRows } from '../run/persistence/checkpoint/data-fingerprint.js';
import { isRecord, sum } from '../support/numbers.js';
import { optionText } from './options.js';
import type { RunRecord } from './saved.js';
import { defaultsOf, labelsOfRuns, ownKeysIn } from './saved-algorithm.js';

export const RATE = 'local.learningRate';
/** The hyperparameters that people tune for every algorithm. They get table columns of their own. */
export const TUNED_KEYS: readonly string[] = [RATE, 'local.batchSize'];

/** The options of every run that can change its own scores. */
const SCORING_KEYS = [...commandOptions.options]
  .filter(([key, { affectsResults = true }]) => affectsResults === true && !/^(seed|baseline\.)/.test(key))
  .map(([key]) => key);
/** The options that define an algorithm. The topology is not one: it is the setting in which an algorithm runs. */
const DEFINING_KEYS = SCORING_KEYS.filter(
  (key) =>
    /^(server\.|sync\.(errorFeedback|aggregat|premix))/.test(key) ||
    (Object.values(BUILT_IN).some((definition) => key in impliedBy(definition)) &&
      !TUNED_KEYS.includes(key) &&
      key !== 'sync.topology'),
);
/**
 * Scores are comparable only between runs that agree on these. The partition, the scaling and the features may
 * differ.
 */
const DATA_AND_TASK_KEYS: readonly string[] = [
  'data.train',
  'data.test',
  'data.target',
  'data.task',
  'data.labelMap',
  'data.testFraction',
  'data.validationFraction',
  'data.nodeTestFraction',
];

/** An option's default when no algorithm sets it. A computed default reads `others`. */
function declaredDefault(key: string, others: FlatOptions): unknown {
  const declared = commandOptions.options.get(key)?.default;
  return typeof declared === 'function' ? declared((other: string) => others[other]) : declared;
}

/** The given options that make a run deviate from the algorithm that it names. */
export function changesToAlgorithm(run: SavedOptions): FlatOptions {
  const { given, resolved } = run;
  const defaults = defaultsOf(run);
  const isChanged = (key: string): boolean =>
    key in given &&
    optionText(given[key]) !== optionText(defaults[key] ?? declaredDefault(key, { ...defaults, ...given }));
  const keys = [...DEFINING_KEYS, ...ownKeysIn(given, resolved.algorithm)];
  return Object.fromEntries(keys.filter(isChanged).map((key) => [key, given[key]]));
}

/**
 * Labels an algorithm, as in "fedavg (local.proximal=0.1)". Keys in `shown` are left out, since they appear
 * elsewhere.
 */
export function withChanges(
  algorithm: string,
  changes: FlatOptions = {},
  shown: readonly string[] = [],
): string {
  const pairs = Object.entries(changes).filter(([key]) => !shown.includes(key));
  return pairs.length === 0
    ? algorithm
    : `${algorithm} (${pairs.map(([key, value]) => `${key}=${optionText(value)}`).join(', ')})`;
}

export function hasAutoRate(run: SavedOptions): boolean {
  return (run.given[RATE] ?? defaultsOf(run)[RATE] ?? 'auto') === 'auto';
}

/** The options that can change the scores of these runs, with their algorithms' own. */
function scoringKeysOf(runs: readonly SavedOptions[]): string[] {
  return [
    ...new Set([...SCORING_KEYS, ...runs.flatMap(({ resolved }) => ownKeysIn(resolved, resolved.algorithm))]),
  ];
}

/**
 * Whether different data editions gave two runs different numbers of features. Editions read most files alike,
 * and their other effects show in other options.
 */
function differByEdition(a: RunRecord, b: RunRecord): boolean {
  const [own, other] = [a.summary?.features, b.summary?.features];
  return a.resolved['data.edition'] !== b.resolved['data.edition'] && Boolean(own && other) && own !== other;
}

/** The options, apart from the seed, in which `run` differs from `other`, with the values of `run`. */
export function differingOptions(other: RunRecord, run: RunRecord): FlatOptions {
  const isAuto = hasAutoRate(run) && hasAutoRate(other);
  const [rule, otherRule] = [run, other].map(({ resolved, definition }) =>
    ruleOf(resolved.algorithm, definition?.fingerprint),
  );
  const [label] = labelsOfRuns([run, other]);
  const differs = (key: string): boolean =>
    key !== 'algorithm' &&
    !(key === RATE && isAuto) &&
    (key !== 'data.edition' || differByEdition(run, other)) &&
    optionText(run.resolved[key]) !== optionText(other.resolved[key]);
  const options = scoringKeysOf([run, other])
    .filter(differs)
    .map((key) => [key, run.resolved[key] ?? null]);
  return { ...(rule !== otherRule && { algorithm: label }), ...Object.fromEntries(options) };
}

/** Whether two runs are one experiment at two seeds. */
export function areRepeats(a: RunRecord, b: RunRecord): boolean {
  return Object.keys(differingOptions(a, b)).length === 0 && differencesInData(a, b).length === 0;
}

/** An option's value over the seeds, or its range if it is a number that depends on the seed. */
function valueOver(seeds: readonly RunRecord[], key: string): unknown {
  const values = seeds.map(({ resolved }) => resolved[key]);
  if (typeof values[0] !== 'number' || values.every((value) => value === values[0])) return values[0];
  return { min: Math.min(...(values as number[])), max: Math.max(...(values as number[])) };
}

export function settingText(value: unknown): string {
  return isRecord(value) && typeof value.min === 'number'
    ? `${value.min} to ${value.max}`
    : optionText(value);
}

/**
 * Returns, for each row, its values of the options that differ between rows. A row holds the seeds of one
 * experiment.
 *
 * @param always Keys to include even if they do not differ.
 */
export function settingsOf(
  rows: readonly (readonly RunRecord[])[],
  always: readonly string[],
): FlatOptions[] {
  const known = rows.filter((seeds) => seeds.length > 0);
  const firsts = known.map(([first]) => first);
  const labels = new Map(labelsOfRuns(firsts).map((label, at) => [known[at], label]));
  const valueIn = (seeds: readonly RunRecord[], key: string): unknown =>
    key === 'algorithm' ? labels.get(seeds) : valueOver(seeds, key);
  const differs = (key: string): boolean => {
    const isCommon = SCORING_KEYS.includes(key);
    const users = known.filter(
      ([{ resolved }]) =>
        key in resolved ||
        (isCommon ? isForProtocol(key, resolved['sync.protocol']) : key.startsWith(`${resolved.algorithm}.`)),
    );
    const values = users.map((seeds) => optionText(valueIn(seeds, key)));
    // An option that only some rows use counts as a difference unless it is at its default.
    const byDefault = (): unknown =>
      (isCommon ? undefined : defaultsOf(users[0][0])[key]) ?? declaredDefault(key, {});
    const plain = users.length < known.length ? byDefault() : undefined;
    return values.some((value) => value !== (plain === undefined ? values[0] : optionText(plain)));
  };
  const isDerived = (key: string): boolean => key === RATE && known.some(([first]) => hasAutoRate(first));
  const keys = scoringKeysOf(firsts).filter((key) => always.includes(key) || isDerived(key) || differs(key));
  return rows.map((seeds) =>
    Object.fromEntries(
      keys.map((key) => [key, valueIn(seeds, key)]).filter(([, value]) => value !== undefined),
    ),
  );
}

/** Lists a row's settings that have no column and are not at their defaults. */
export function settingsText(settings: FlatOptions, columns: readonly string[], protocol: unknown): string {
  const isWorthShowing = ([key, value]: [string, unknown]): boolean =>
    !columns.includes(key) &&
    (key === 'sync.protocol' || value !== declaredDefault(key, { 'sync.protocol': protocol }));
  const pairs = Object.entries(settings).filter(isWorthShowing);
  return pairs.map(([key, value]) => `${key}=${settingText(value)}`).join(', ');
}

/** Names the differences in data or task that make two runs' scores incomparable. Empty if they are comparable. */
export function differencesInData(a: RunRecord, b: RunRecord): string[] {
  if (a.fingerprints && a.fingerprints.rows === b.fingerprints?.rows) return [];
  // A fraction that was not given is 0.
  const differs = (key: string): boolean =>
    optionText(a.resolved[key] ?? 0) !== optionText(b.resolved[key] ?? 0);
  // If both runs recorded the same checksum of the targets, different paths do not matter.
  const haveOneTarget =
    a.fingerprints?.targets !== undefined && a.fingerprints.targets === b.fingerprints?.targets;
  const keys = DATA_AND_TASK_KEYS.filter(
    (key) => differs(key) && !(haveOneTarget && /^data\.(train|test)$/.test(key)),
  );
  if (differByEdition(a, b)) keys.push('data.edition');
  // A node's held-out rows follow from its shard.
  if (a.resolved['data.nodeTestFraction']) keys.push(...['data.partition', 'nodes'].filter(differs));
  // Each seed makes its own synthetic rows.
  if (keys.length > 0 || (isSynthetic(a.resolved['data.train']) && differs('seed'))) return keys;
  const rowsIn = ({ summary }: RunRecord): unknown =>
    summary &&
    sum(['train', 'validation', 'heldOut', 'test'].map((part) => Number(summary[`${part}Rows`] ?? 0)));
  const haveSameSplit = ![
    'seed',
    ...SCORING_KEYS.filter((key) => /^(data\.(?!edition)|nodes|model\.init)/.test(key)),
  ].some(differs);
  const isMapped = (run: RunRecord): boolean => isOfMappedRows(run.fingerprints?.rows ?? '');
  const evidenceOf = (run: RunRecord): unknown[] => [
    rowsIn(run),
    run.fingerprints?.targets,
    haveSameSplit && isMapped(a) === isMapped(b) && run.fingerprints?.rows,
  ];
  const [own, other] = [evidenceOf(a), evidenceOf(b)];
  return own.some((mark, at) => mark && other[at] && mark !== other[at]) ? ['rows'] : [];
}
