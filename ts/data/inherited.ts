// Chooses the columns for a run that starts from a saved model, whose weights fit only its own columns and scaling.

import type { Origins } from '../support/origins.js';
import type { Warn } from '../support/warnings.js';
import { listed, show } from '../support/wording.js';
import type { SplitRecord } from './partition/split.js';
import type { ColumnList } from './preprocess/column-roles.js';
import { columnsNamed, groupColumn } from './preprocess/column-roles.js';
import { rolesForModel } from './preprocess/evaluation-rows.js';
import type { Preprocessing } from './preprocess/preprocessing.js';
import { matchColumns } from './rows/column-names.js';
import type { ColumnRoles, TableInfo } from './rows/table.js';
import type { DataSpec } from './spec.js';

/** What the saved model of `model.init` fixes about the data. */
export interface Inheritance {
  readonly path: string;
  readonly inputs: number;
  readonly preprocessing: Preprocessing;
  readonly splits: readonly SplitRecord[];
  /** The `data.train` that the model was trained on, which identifies the rows of a split that has no checksum. */
  readonly source?: unknown;
}

/**
 * Refuses an option that the saved model contradicts, or only warns if the option is ambient (see
 * `Origins.isAmbient`).
 *
 * @param fact Completes "but the model …".
 */
export function contradict<Key extends string>(
  origins: Origins<Key | 'model.init'>,
  key: Key,
  claim: string,
  fact: string,
  warn: Warn,
): void {
  const problem = `${claim}, but the model of ${origins.place('model.init')} ${fact}.`;
  if (!origins.isAmbient(key))
    throw origins.error(key, `${problem} Leave it out, or take only the weights with --init-weights-only.`);
  warn('OPTION', `${origins.place(key)} ${problem} It is ignored.`);
}

function matchModelRoles(info: TableInfo, { preprocessing, inputs }: Inheritance, warn: Warn): ColumnRoles {
  const roles = rolesForModel(preprocessing, inputs, true, warn);
  if (typeof roles === 'function') return roles(info);
  const { features, targets, names: known } = roles.layout;
  const found = matchColumns(roles.layout, info, warn);
  const categorical = new Set(roles.categorical);
  const layout = {
    ...info,
    features: found.slice(0, features.length),
    targets: found.slice(features.length),
  };
  const [used, familiar] = [new Set(found), new Set(known)];
  const unknown = info.names.filter((name, column) => !used.has(column) && !familiar.has(name));
  if (unknown.length > 0)
    warn(
      'DATA',
      `The model to start from has no input for ${listed(unknown.map(show), 'or')} of ${info.name}.`,
    );
  const offsets = [...features, ...targets];
  return { layout, categorical: found.filter((_, offset) => categorical.has(offsets[offset])) };
}

/** Finds the model's columns in the training table, and checks the column options against them. */
export function inheritedRoles(
  spec: DataSpec,
  info: TableInfo,
  inherited: Inheritance,
  warn: Warn,
): ColumnRoles {
  const { layout, categorical } = matchModelRoles(info, inherited, warn);
  const { names, hasHeader } = info;
  const { features, targets } = layout;
  const named = columnsNamed(spec, info);
  const namesOf = (columns: readonly number[]): string =>
    listed(columns.map((column) => show(names[column])));
  const check = (list: ColumnList, isWrong: (columns: number[]) => boolean, fact: string): void => {
    const columns = named(list);
    if (columns.length > 0 && isWrong(columns))
      contradict(spec.origins, `data.${list}`, `names ${namesOf(columns)}`, fact, warn);
  };
  const [isFeature, isCategory, isIgnored] = [features, categorical, named('ignore')].map(
    (list) => new Set(list),
  );
  const chosen = (columns: number[]): number[] => columns.filter((column) => !isIgnored.has(column));
  const needed = [...features, ...targets].filter((column) => isIgnored.has(column));
  const numeric = named('categorical').filter((column) => isFeature.has(column) && !isCategory.has(column));
  check('target', (columns) => String(columns) !== String(targets), `predicts ${namesOf(targets)}`);
  check('ignore', () => needed.length > 0, `uses ${namesOf(needed)}`);
  check(
    'features',
    (columns) =>
      chosen(columns).length !== features.length || !chosen(columns).every((column) => isFeature.has(column)),
    `learns from ${namesOf(features)}`,
  );
  check('categorical', () => numeric.length > 0, `takes ${namesOf(numeric)} as a number`);
  const group = groupColumn(spec, info);
  return { layout: { names, hasHeader, features, targets, group }, categorical };
}
