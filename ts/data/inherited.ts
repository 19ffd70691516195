// Rows for a run that goes on from a saved model, whose weights fit only its own columns and scaling.
import { isAmbient } from '../options/in-force.js';
import { optionError, placeOf, type TrainKey } from '../options/place.js';
import type { TrainConfig } from '../options/train-options.js';
import type { Warn } from '../support/warnings.js';
import { listed, show } from '../support/wording.js';
import type { TablePlan } from './dataset/sources.js';
import type { SplitRecord } from './partition/split.js';
import {
  columnNamed,
  columnsNamed,
  type ListKey,
  matchColumns,
  partitionColumn,
} from './preprocess/column-roles.js';
import { planFor } from './preprocess/further.js';
import type { Preprocessing } from './preprocess/preprocessing.js';
import type { TableHead } from './store/table.js';

/** What the model of `model.init` brings to the data. */
export interface Inheritance {
  readonly path: string;
  readonly inputs: number;
  readonly preprocessing: Preprocessing;
  readonly splits: readonly SplitRecord[];
  /** For a split with no checksum: the `data.train` that it was of. */
  readonly source?: unknown;
}

/** An error, or for a setting that stands for many runs a warning. `fact` completes "but the model …". */
export function contradict(
  config: TrainConfig,
  key: TrainKey,
  claim: string,
  fact: string,
  warn: Warn,
): void {
  const problem = `${claim}, but the model of ${placeOf(config, 'model.init')} ${fact}.`;
  if (!isAmbient(config, key))
    throw optionError(
      config,
      key,
      `${problem} Leave it out, or take only the weights with --init-weights-only.`,
    );
  warn('OPTION', `${placeOf(config, key)} ${problem} It is ignored.`);
}

function modelsPlan(head: TableHead, { preprocessing, inputs }: Inheritance, warn: Warn): TablePlan {
  const plan = planFor(preprocessing, inputs, true, warn);
  if (typeof plan === 'function') return plan(head);
  const { features, targets, names: known } = plan.layout;
  const found = matchColumns(plan.layout, head, warn);
  const categorical = new Set(plan.categorical);
  const layout = {
    ...head,
    features: found.slice(0, features.length),
    targets: found.slice(features.length),
  };
  const [used, familiar] = [new Set(found), new Set(known)];
  const unknown = head.names.filter((name, column) => !used.has(column) && !familiar.has(name));
  if (unknown.length > 0)
    warn(
      'DATA',
      `The model to start from has no input for ${listed(unknown.map(show), 'or')} of ${head.name}.`,
    );
  const slots = [...features, ...targets];
  return { layout, categorical: found.filter((_, slot) => categorical.has(slots[slot])) };
}

/** Finds the model's columns in the training table, and holds the column options against them. */
export function inheritedPlan(
  config: TrainConfig,
  head: TableHead,
  inherited: Inheritance,
  warn: Warn,
): TablePlan {
  const { layout, categorical } = modelsPlan(head, inherited, warn);
  const { names, hasHeader } = head;
  const { features, targets } = layout;
  const named = columnsNamed(config, head);
  const namesOf = (columns: readonly number[]): string =>
    listed(columns.map((column) => show(names[column])));
  const check = (key: ListKey, isWrong: (columns: number[]) => boolean, fact: string): void => {
    const columns = named(key);
    if (columns.length > 0 && isWrong(columns))
      contradict(config, key, `names ${namesOf(columns)}`, fact, warn);
  };
  const [isFeature, isCategory, isIgnored] = [features, categorical, named('data.ignore')].map(
    (list) => new Set(list),
  );
  const chosen = (columns: number[]): number[] => columns.filter((column) => !isIgnored.has(column));
  const needed = [...features, ...targets].filter((column) => isIgnored.has(column));
  const numeric = named('data.categorical').filter(
    (column) => isFeature.has(column) && !isCategory.has(column),
  );
  check('data.target', (columns) => String(columns) !== String(targets), `predicts ${namesOf(targets)}`);
  check('data.ignore', () => needed.length > 0, `uses ${namesOf(needed)}`);
  check(
    'data.features',
    (columns) =>
      chosen(columns).length !== features.length || !chosen(columns).every((column) => isFeature.has(column)),
    `learns from ${namesOf(features)}`,
  );
  check('data.categorical', () => numeric.length > 0, `takes ${namesOf(numeric)} as a number`);
  const groupName = partitionColumn(config);
  const group = groupName === undefined ? undefined : columnNamed(config, head)('data.partition', groupName);
  return { layout: { names, hasHeader, features, targets, group }, categorical };
}
