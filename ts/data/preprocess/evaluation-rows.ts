// Rows for a model whose columns are already fixed: a run's test data, and the data of `evaluate` and `predict`.
import { range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, show } from '../../support/wording.js';
import type { ReadRequest } from '../dataset/read-files.js';
import { looseName } from '../rows/column-names.js';
import { refuseData } from '../rows/errors.js';
import type { Examples } from '../rows/examples.js';
import type { MissingRule } from '../rows/missing.js';
import type { ColumnRoles, TableInfo } from '../rows/table.js';
import { inLayout, type RowsTaken } from './layouts.js';
import { applyMissingRule, dropUnlabelled } from './missing-values.js';
import { categoryColumns, layoutOf, type Preprocessing } from './preprocessing.js';
import { renameLabels } from './targets.js';
import { isText } from './task.js';

/**
 * A model that was trained on arrays has no column names, so a table's columns are its inputs in order, and
 * perhaps its targets.
 */
function rolesByWidth(
  info: TableInfo,
  inputs: number,
  targetCount: number,
  needsTargets: boolean,
  warn: Warn,
): ColumnRoles {
  const { name, names, hasHeader } = info;
  const hasTargets = names.length === inputs + targetCount;
  if (!hasTargets && (needsTargets || names.length !== inputs)) {
    refuseData(
      `${name} has ${counted(names.length, 'column')}, but the model takes ${counted(inputs, 'feature')}, ${needsTargets ? '' : 'which may be '}followed by ${counted(targetCount, 'target')}.`,
    );
  }
  const isFirst =
    hasTargets && targetCount === 1 && ['y', 'label', 'target', 'class'].includes(looseName(names[0]));
  const targets = hasTargets ? [...range(targetCount, isFirst ? 0 : inputs)] : [];
  if (hasHeader && hasTargets)
    warn(
      'DATA',
      `The training data had no column names, so ${show(names[targets[0]])} of ${name} is taken as the target, and the other ${grouped(inputs)} in order.`,
    );
  const features = [...range(inputs, isFirst ? 1 : 0)];
  return { layout: { names, hasHeader, features, targets: needsTargets ? targets : [] }, categorical: [] };
}

export function rolesForModel(
  { table, targetNames, classes }: Pick<Preprocessing, 'table' | 'targetNames' | 'classes'>,
  inputs: number,
  needsTargets: boolean,
  warn: Warn,
): ReadRequest['roles'] {
  if (!table) return (info) => rolesByWidth(info, inputs, targetNames.length, needsTargets, warn);
  const textTargets = classes?.some(isText) ? table.targets : [];
  return { layout: layoutOf(table, needsTargets), categorical: [...categoryColumns(table), ...textTargets] };
}

/** How images are read for a model: in its shape, and with its targets where a file has several. */
export function imagesForModel({
  image,
  table,
  targetNames,
}: Pick<Preprocessing, 'image' | 'table' | 'targetNames'>): Pick<
  ReadRequest,
  'shape' | 'target' | 'mayRenameTarget' | 'wantsImages'
> {
  return {
    shape: image?.shape,
    target: targetNames,
    mayRenameTarget: true,
    wantsImages: image !== undefined || !table,
  };
}

/** A model that was trained on arrays has no fill values, so a missing value is an error. */
export function missingRule({ table }: Pick<Preprocessing, 'table'>): MissingRule {
  return table?.missing ?? 'error';
}

/** The rows to evaluate on: those that have a target, and that the model's rule for missing values keeps. */
export function labelledRows(
  examples: Examples,
  known: RowsTaken & Pick<Preprocessing, 'table' | 'labelMap'>,
  warn: Warn,
): Examples {
  return applyMissingRule(
    dropUnlabelled(renameLabels(inLayout(examples, known), known.labelMap), warn),
    missingRule(known),
    warn,
  );
}

/** The rows to predict. Each needs a prediction, so missing values are imputed even if training dropped such rows. */
export function allRows(examples: Examples, known: Preprocessing, warn: Warn): Examples {
  return applyMissingRule(
    inLayout(examples, known),
    missingRule(known) === 'error' ? 'error' : 'impute',
    warn,
  );
}
