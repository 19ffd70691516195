// From the axes of a grid to the options of each combination.

import { Config } from '../config/config.js';
import { type Layer, Priority } from '../config/layer.js';
import type { Schema } from '../config/schema.js';
import { modulesOf, optionsOfAlgorithm } from '../options/algorithm-choice.js';
import { isNeverDropped, optionsInForce, whyForeign } from '../options/in-force.js';
import type { FlatOptions } from '../options/stored.js';
import {
  keysOf,
  schemaOf,
  type TrainConfig,
  type TrainKey,
  type TrainTable,
} from '../options/train-options.js';
import { nameOf, type Point, type Refusal, without } from '../report/sweep-result.js';
import { LocalSgdError } from '../support/errors.js';
import { sum } from '../support/numbers.js';
import { keepingIn, type Warn } from '../support/warnings.js';
import { grouped } from '../support/wording.js';
import { type Axis, axesFor, type LabelOf } from './axes.js';

const MOST_RUNS = 10_000;

/** A combination of the grid, before it is checked against the data and merged with those that give the same run. */
export interface Candidate extends Point {
  readonly config: TrainConfig;
  /** The axes that gave it its values. */
  readonly axes: readonly Axis[];
  /** Warnings about the options that were left out of `config` because no combination uses them. */
  readonly warnings: readonly string[];
}

/** A combination that cannot run. */
export interface Refused extends Refusal {
  /** The error of the whole sweep, if no combination can run. */
  readonly problem: unknown;
  /** Its options, which may be meant for it alone, and so are no mistake if no other combination uses them. */
  readonly config?: TrainConfig;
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

export function layerOf(values: FlatOptions, source: string): Layer {
  const entries = Object.entries(values).map(([key, raw]) => ({ key, raw, source }));
  return { priority: Priority.program, entries };
}

export function configWith(schema: Schema<TrainTable>, layers: readonly Layer[]): TrainConfig {
  const algorithm = layers.flatMap((layer) => layer.entries).findLast(({ key }) => key === 'algorithm')?.raw;
  const isUsers = typeof algorithm === 'object' || modulesOf(schema).has(algorithm as string);
  return new Config(isUsers ? schema.extended(optionsOfAlgorithm(schema, algorithm)) : schema, layers);
}

export function requireFewRuns(axes: readonly Axis[], algorithms: readonly unknown[], seeds: number): void {
  const sizesOf = (list: readonly Axis[]): number[] => list.map(({ values }) => values.length);
  const countFor = (algorithm: unknown): number =>
    sizesOf(axesFor(axes, algorithm).filter(({ key }) => key !== 'algorithm')).reduce((a, b) => a * b, 1);
  const count = sum(algorithms.map(countFor));
  if (count * seeds <= MOST_RUNS) return;
  const sizes = [...(axes.some((axis) => axis.algorithms) ? [count] : sizesOf(axes)), seeds];
  throw new LocalSgdError(
    'TOO_LARGE',
    `The grid and the seeds come to ${sizes.map(grouped).join(' × ')} runs, and a sweep takes at most ${grouped(MOST_RUNS)}. Give fewer values or seeds.`,
  );
}

/** Returns the same error with the combination or run that it is about named in its message. */
export function withContext(problem: unknown, who: string): unknown {
  if (!(problem instanceof LocalSgdError) || problem.code === 'ABORTED') return problem;
  return new LocalSgdError(problem.code, `With ${who}: ${problem.message}`, { cause: problem });
}

/** Turns an error into a refusal of one combination. It throws one that is not about the combination. */
export function refusalOf({ options, tuned }: Point, problem: unknown, config?: TrainConfig): Refused {
  if (!(problem instanceof LocalSgdError) || problem.code === 'ABORTED') throw problem;
  const named = withContext(problem, nameOf({ options, tuned }));
  return { options, tuned, reason: problem.message, problem: named, config };
}

function configWithout(config: TrainConfig, keys: readonly TrainKey[]): TrainConfig {
  return keys.filter((key) => config.isGiven(key)).reduce((rest, key) => rest.without(key), config);
}

/** The same combination with some of its options left out. */
export function narrowed(candidate: Candidate, keys: readonly TrainKey[]): Candidate {
  const { options, tuned, config } = candidate;
  return {
    ...candidate,
    options: without(options, keys),
    tuned: tuned && without(tuned, keys),
    config: configWithout(config, keys),
  };
}

/** A value from each of some axes. */
type Choice = readonly (readonly [Axis, unknown])[];

/** Every choice of values, with the last axis changing fastest. */
function choicesOf(axes: readonly Axis[], base: TrainConfig): Choice[] {
  const across = (list: readonly Axis[], start: Choice[]): Choice[] =>
    list.reduce<Choice[]>(
      (partials, axis) =>
        partials.flatMap((partial) => axis.values.map((value) => [...partial, [axis, value] as const])),
      start,
    );
  if (axes.every(({ algorithms }) => !algorithms)) return across(axes, [[]]);
  const varied = axes.find(({ key }) => key === 'algorithm');
  return (varied?.values ?? [base.get('algorithm')]).flatMap((algorithm) =>
    across(
      axesFor(axes, algorithm).filter((axis) => axis !== varied),
      [varied ? [[varied, algorithm]] : []],
    ),
  );
}

/** An algorithm's own values come last, so that they win over an alternative option that is given for all. */
function layersFor(choice: Choice): Layer[] {
  return [false, true].map((isOwn) => ({
    priority: Priority.program,
    entries: choice
      .filter(([{ algorithms }]) => Boolean(algorithms) === isOwn)
      .map(([{ key, source }, raw]) => ({ key, raw, source })),
  }));
}

/**
 * Lists every combination of the grid. Each gets only the options that it uses. An option that none uses causes
 * the same error or warning as in a single run.
 */
export function expand(
  axes: readonly Axis[],
  base: TrainConfig,
  warn: Warn,
  labelOf: LabelOf,
): { candidates: Candidate[]; refused: Refused[] } {
  const layers = layersOf(base);
  const keys = keysOf(base).filter((key) => base.isGiven(key) || axes.some((axis) => axis.key === key));
  const refused: Refused[] = [];
  const settled = choicesOf(axes, base).flatMap((choice) => {
    const valuesWhere = (isTuned: boolean): FlatOptions =>
      Object.fromEntries(
        choice
          .filter(([axis]) => axis.isTuned === isTuned)
          .map(([{ key }, value]) => [key, key === 'algorithm' ? labelOf(value) : value]),
      );
    const tuned = axes.some(({ isTuned }) => isTuned) ? valuesWhere(true) : undefined;
    const point = { options: valuesWhere(false), tuned, axes: choice.map(([axis]) => axis) };
    let own: TrainConfig | undefined;
    try {
      const whole = configWith(schemaOf(base), [...layers, ...layersFor(choice)]);
      own = configWithout(
        whole,
        keys.filter((key) => whyForeign(whole, key) !== undefined && !isNeverDropped(key)),
      );
      return { point, whole, config: optionsInForce(own, () => {}) };
    } catch (problem) {
      refused.push(refusalOf(point, problem, own));
      return [];
    }
  });
  const used = keys.filter((key) => [...settled, ...refused].some(({ config }) => config?.isGiven(key)));
  const candidates = settled.map(({ point, whole, config }) => {
    const warnings: string[] = [];
    const unused = keys.filter((key) => !config.isGiven(key));
    const forOthers = unused.filter((key) => used.includes(key));
    if (used.length < keys.length) optionsInForce(configWithout(whole, forOthers), keepingIn(warnings, warn));
    return narrowed({ ...point, config, warnings }, unused);
  });
  return { candidates, refused };
}
