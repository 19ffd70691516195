// From the axes of a grid to the options of each combination.

import { Config } from '../config/config.js';
import { type Layer, Priority } from '../config/layer.js';
import type { Schema } from '../config/schema.js';
import { modulesOf, optionsOfAlgorithm } from '../options/algorithm-choice.js';
import { optionsInForce, whyForeign } from '../options/in-force.js';
import { originsOf } from '../options/origins.js';
import { ownerOf } from '../options/own-options.js';
import type { FlatOptions } from '../options/stored.js';
import {
  keysOf,
  schemaOf,
  type TrainConfig,
  type TrainKey,
  type TrainTable,
} from '../options/train-options.js';
import { distinctValues } from '../report/options.js';
import { nameOf } from '../report/sweep-result.js';
import { LocalSgdError, refuse } from '../support/errors.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { grouped } from '../support/wording.js';

const MOST_RUNS = 10_000;
export const GRID_SOURCE = '--grid';

/** Each option's values, checked and distinct. */
export type Grid = Readonly<Partial<Record<TrainKey, readonly unknown[]>>>;

/** A combination of the grid, before it is checked against the data and merged with those that give the same run. */
export interface Candidate {
  /** Its values from the grid, less those that it does not use. */
  readonly options: FlatOptions;
  readonly config: TrainConfig;
  /** Warnings about the options that were left out of `config` because no combination uses them. */
  readonly warnings: readonly string[];
}

function isOnCommandLine(config: TrainConfig, key: TrainKey): boolean {
  return config.setting(key).priority >= Priority.flag;
}

/** The given options as plain data, from which a worker thread can rebuild the config. */
export function layersOf(config: TrainConfig): Layer[] {
  const layers = keysOf(config)
    .filter((key) => config.isGiven(key))
    .map((key) => ({ key, ...config.setting(key) }))
    .sort((a, b) => (a.precedence ?? 0) - (b.precedence ?? 0))
    .map(({ key, value, source, priority }) => ({ priority, entries: [{ key, raw: value, source }] }));
  return [...layers, { priority: Priority.configFile, entries: [], files: config.files }];
}

export function configWith(
  schema: Schema<TrainTable>,
  layers: readonly Layer[],
  values: FlatOptions,
  source: string,
): TrainConfig {
  const entries = Object.entries(values).map(([key, raw]) => ({ key, raw, source }));
  const all = [...layers, { priority: Priority.program, entries }];
  const algorithm = all.flatMap((layer) => layer.entries).findLast(({ key }) => key === 'algorithm')?.raw;
  const isModule = modulesOf(schema).has(algorithm as string);
  return new Config(isModule ? schema.extended(optionsOfAlgorithm(schema, algorithm)) : schema, all);
}

export function parseValue(schema: Schema<TrainTable>, key: string, raw: string): unknown {
  try {
    return schema.settingFor({ key, raw, source: GRID_SOURCE }, Priority.program).value;
  } catch (problem) {
    if (!(problem instanceof LocalSgdError && raw.includes(','))) throw problem;
    return refuse('INVALID_OPTION', `${problem.message} Put spaces between a grid's values.`);
  }
}

/** @param axes Each axis is a key and then its values, as they were typed. */
export function parseGrid(axes: readonly (readonly string[])[], base: TrainConfig, seeds: number): Grid {
  const grid: Partial<Record<TrainKey, unknown[]>> = {};
  for (const [name, ...written] of axes) {
    if (name === undefined)
      refuse('INVALID_OPTION', '--grid needs a key and its values, as in --grid local.steps 1 10.');
    const option = base.schema.optionFor({ key: name, raw: written[0], source: GRID_SOURCE });
    const key = name as TrainKey;
    if (written.length === 0)
      refuse('INVALID_OPTION', `--grid ${key} needs values after it, with spaces between.`);
    if (key in grid) refuse('INVALID_OPTION', `--grid ${key} is given twice. List all its values after one.`);
    if (key === 'seed')
      refuse('INVALID_OPTION', '--grid cannot vary the seed. Use --seeds N, which runs the seeds 1 to N.');
    // Whether an algorithm's own option applies depends on the combination.
    if (ownerOf(option) ? !option.affectsResults : !base.resultKeys().includes(key))
      refuse(
        'INVALID_OPTION',
        `--grid ${key} would repeat one run, since that option does not affect results.`,
      );
    if (isOnCommandLine(base, key))
      throw originsOf(base).error(key, 'is also varied by --grid. Leave one out.');
    const values = written.map((raw) => parseValue(schemaOf(base), key, raw));
    grid[key] = distinctValues(values);
  }
  const sizes = [...Object.values(grid).map(({ length }) => length), seeds];
  const runs = sizes.reduce((product, size) => product * size);
  if (runs > MOST_RUNS) {
    throw new LocalSgdError(
      'TOO_LARGE',
      `The grid and the seeds come to ${sizes.map(grouped).join(' × ')} runs, and a sweep takes at most ${grouped(MOST_RUNS)}. Give fewer values or seeds.`,
    );
  }
  return grid;
}

/** Returns the same error with the combination or run that it is about named in its message. */
export function withContext(problem: unknown, who: string): unknown {
  if (!(problem instanceof LocalSgdError) || problem.code === 'ABORTED') return problem;
  return new LocalSgdError(problem.code, `With ${who}: ${problem.message}`, { cause: problem });
}

function without(config: TrainConfig, keys: readonly TrainKey[]): TrainConfig {
  return keys.filter((key) => config.isGiven(key)).reduce((rest, key) => rest.without(key), config);
}

/** The same combination with some of its options left out. */
export function narrowed(candidate: Candidate, keys: readonly TrainKey[]): Candidate {
  const options = Object.entries(candidate.options).filter(([key]) => !keys.includes(key as TrainKey));
  return { ...candidate, options: Object.fromEntries(options), config: without(candidate.config, keys) };
}

/**
 * Lists every combination of the grid. Each gets only the options that it uses. An option that none uses causes
 * the same error or warning as in a single run.
 *
 * @param labelled Gives a value of the grid as a combination's `options` hold it.
 */
export function expand(
  grid: Grid,
  base: TrainConfig,
  warn: Warn,
  labelled: (key: string, value: unknown) => unknown,
): Candidate[] {
  const layers = layersOf(base);
  const keys = keysOf(base).filter(
    (key) => key in grid || layers.some(({ entries }) => entries[0]?.key === key),
  );
  const all = Object.entries(grid).reduce<FlatOptions[]>(
    (partials, [key, values]) =>
      partials.flatMap((partial) => values.map((value) => ({ ...partial, [key]: value }))),
    [{}],
  );
  const settled = all.map((given) => {
    const values = Object.fromEntries(
      Object.entries(given).map(([key, value]) => [key, labelled(key, value)]),
    );
    try {
      const whole = configWith(schemaOf(base), layers, given, GRID_SOURCE);
      const isForeign = (key: TrainKey): boolean => whyForeign(whole, key) !== undefined;
      return { values, whole, config: optionsInForce(without(whole, keys.filter(isForeign)), () => {}) };
    } catch (problem) {
      throw withContext(problem, nameOf({ options: values }));
    }
  });
  const used = keys.filter((key) => settled.some(({ config }) => config.isGiven(key)));
  return settled.map(({ values, whole, config }) => {
    const warnings: string[] = [];
    const forOthers = used.filter((key) => !config.isGiven(key));
    if (used.length < keys.length) optionsInForce(without(whole, forOthers), keepingIn(warnings, warn));
    const options = Object.entries(values).filter(([key]) => config.isGiven(key as TrainKey));
    return { options: Object.fromEntries(options), config, warnings };
  });
}

export function seedsFor(base: TrainConfig, count: number | undefined): number[] {
  if (count === undefined) return [base.get('seed') || 1];
  if (isOnCommandLine(base, 'seed'))
    refuse(
      'INVALID_OPTION',
      `${originsOf(base).place('seed')} cannot go with --seeds, which runs the seeds 1 to ${count}. Leave one out.`,
    );
  return Array.from({ length: count }, (_, index) => index + 1);
}
