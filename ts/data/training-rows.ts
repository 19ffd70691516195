// Reads a run's training and test data, and settles which rows and columns are used.
import { readingOptions } from '../options/data-options.js';
import { isAmbient } from '../options/in-force.js';
import { optionError, placeOf } from '../options/place.js';
import type { TrainConfig } from '../options/train-options.js';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { isSynthetic } from './dataset/bundled.js';
import type { DownloadOptions } from './dataset/download.js';
import { readSource, type TablePlan } from './dataset/sources.js';
import { type Inheritance, inheritedPlan } from './inherited.js';
import { chooseColumns } from './preprocess/column-kinds.js';
import { assignRoles, COLUMN_KEYS, partitionColumn } from './preprocess/column-roles.js';
import { warnOfSentinels } from './preprocess/column-stats.js';
import { labelledRows, missingRule, planFor } from './preprocess/further.js';
import { dropUnlabelled, settleGaps } from './preprocess/gaps.js';
import {
  cellRulesOf,
  type FeatureColumn,
  type LabelMap,
  type TableEncoding,
} from './preprocess/preprocessing.js';
import { renameLabels } from './preprocess/targets.js';
import { firstText } from './preprocess/task.js';
import type { CellRules } from './store/edition.js';
import type { Examples, Splits } from './store/examples.js';
import { refuseData } from './store/problems.js';
import type { TableHead } from './store/table.js';

export interface ReadingHooks extends Pick<DownloadOptions, 'signal' | 'onDownload'> {
  /** What `readTrainingRows` gave for the same options, from a caller that makes many runs. */
  readonly trainingRows?: TrainingRows;
}

export interface TrainingRows extends Splits {
  /** For a table: its columns' kinds. Nothing is fitted yet, unless they are a saved model's. */
  readonly table?: TableEncoding;
  readonly testFraction: number;
}

export function cellRulesFor(config: TrainConfig, inherited: Inheritance | undefined): CellRules {
  const own = inherited?.preprocessing ?? { edition: config.get('data.edition') };
  return cellRulesOf(own, config.get('data.missingValues'));
}

function requireTable(config: TrainConfig, { name }: Examples): void {
  const key =
    [...COLUMN_KEYS, 'data.missingValues' as const].find((each) => config.get(each)?.length) ??
    (partitionColumn(config) && 'data.partition');
  if (key)
    throw optionError(
      config,
      key,
      `${key === 'data.missingValues' ? 'is for' : 'picks columns of'} a table, but ${name === 'arrays' ? 'the data is { x, y }' : `${name} is none`}.`,
    );
}

function withUsableColumns(
  examples: Examples,
  categorical: readonly number[],
  config: TrainConfig,
  warn: Warn,
): { train: Examples; table?: TableEncoding } {
  const { features } = examples;
  if (features.kind !== 'table') return { train: examples };
  const { layout } = features;
  const { edition, missingValues } = cellRulesFor(config, undefined);
  const isListed = Boolean(config.get('data.features')?.length);
  const chosen = chooseColumns(
    examples,
    features,
    { categorical: new Set(categorical), isListed, edition },
    warn,
  );
  const columns = chosen.map(({ feature }) => features.columns[feature]);
  const missing = config.get('data.missing');
  const unfitted = chosen.map(({ feature, kind }): FeatureColumn => {
    const column = layout.features[feature];
    return kind === 'number' ? { kind, column, fill: 0 } : { kind, column, categories: [] };
  });
  const usable = { ...examples, features: { ...features, columns } };
  warnOfSentinels(usable, (feature) => chosen[feature].kind === 'number', warn);
  return {
    train: settleGaps(usable, missing, warn),
    table: {
      columns: layout.names,
      hasHeader: layout.hasHeader,
      features: unfitted,
      targets: layout.targets,
      missing,
      missingValues,
    },
  };
}

function withInheritedColumns(
  examples: Examples,
  inherited: Inheritance,
  config: TrainConfig,
  warn: Warn,
): { train: Examples; table?: TableEncoding } {
  const own = inherited.preprocessing.table;
  const table = own && {
    ...own,
    missing: config.isSet('data.missing') ? config.get('data.missing') : own.missing,
    missingValues: cellRulesFor(config, inherited).missingValues,
  };
  return { train: settleGaps(examples, missingRule({ table }), warn), table };
}

export function labelMapOf(config: TrainConfig, inherited: Inheritance | undefined): LabelMap | undefined {
  const [own, given] = [inherited?.preprocessing.labelMap, config.get('data.labelMap')];
  return own ? { ...own, ...given } : given;
}

/** Whether the user asked for rows to be held out, though there is test data. */
function holdsOutInstead(config: TrainConfig, hasOwnTest: boolean, name: string, warn: Warn): boolean {
  if (!config.isSet('data.testFraction') || config.get('data.testFraction') === 0) return false;
  const place = placeOf(config, 'data.testFraction');
  if (isAmbient(config, 'data.testFraction')) {
    warn('OPTION', `${place} is ignored, since there is test data.`);
    return false;
  }
  if (!hasOwnTest)
    throw optionError(
      config,
      'data.testFraction',
      'holds rows out, but data.test gives the test rows. Leave one out.',
    );
  warn('OPTION', `${place} holds out training rows, so the test rows of ${name} are not used.`);
  return true;
}

export async function readTrainingRows(
  config: TrainConfig,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
  inherited?: Inheritance,
): Promise<TrainingRows> {
  const [source, testSource] = [config.get('data.train'), config.get('data.test')];
  if (source === undefined)
    throw new LocalSgdError(
      'INVALID_OPTION',
      "data.train is required: give a file, { x, y }, 'diabetes' or 'digits'.",
    );
  if (testSource !== undefined) holdsOutInstead(config, false, '', warn);
  const request = {
    ...readingOptions(config),
    ...cellRulesFor(config, inherited),
    signal: hooks.signal,
    onDownload: hooks.onDownload,
    warn,
    needsTargets: true,
  };
  let plan: TablePlan | undefined;
  const makePlan = (head: TableHead): TablePlan => {
    plan = inherited ? inheritedPlan(config, head, inherited, warn) : assignRoles(config, head, warn);
    return plan;
  };
  const splits: Splits = isSynthetic(source)
    ? {
        train: (await import('./dataset/synthetic.js')).syntheticExamples(
          source,
          config.get('nodes') ?? 1,
          seed,
        ),
      }
    : await readSource(source, { ...request, plan: makePlan });
  if (!plan) requireTable(config, splits.train);

  const labelMap = labelMapOf(config, inherited);
  const labelled = dropUnlabelled(renameLabels(splits.train, labelMap), warn);
  const { train, table } = inherited
    ? withInheritedColumns(labelled, inherited, config, warn)
    : withUsableColumns(labelled, plan?.categorical ?? [], config, warn);
  let test = splits.test;
  if (testSource !== undefined) {
    const targetNames = train.targets.map(({ name }) => name);
    // One class is enough to show that the target is text.
    const textRow = firstText(train.targets[0]);
    const classes = textRow < 0 ? undefined : [train.targets[0].cells[textRow]];
    const mismatch = (): never =>
      refuseData(
        'The training data and the test data must both be sparse, or neither. Save both in one format.',
      );
    const found = await readSource(testSource, {
      ...request,
      plan:
        train.features.kind === 'sparse'
          ? mismatch
          : planFor(
              { table, targetNames, classes },
              inherited?.inputs ?? train.features.grid.width,
              true,
              warn,
            ),
    });
    test = found.test ?? found.train;
    if ((test.features.kind === 'sparse') !== (train.features.kind === 'sparse')) mismatch();
  } else if (test && holdsOutInstead(config, true, train.name, warn)) test = undefined;
  return {
    train,
    table,
    test: test && labelledRows(test, { table, labelMap }, warn),
    testFraction: test ? 0 : config.get('data.testFraction'),
  };
}
