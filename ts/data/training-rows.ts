// Reads a run's training and test data, and settles which rows and columns are used.

import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { isSynthetic } from './dataset/bundled.js';
import type { DownloadOptions } from './dataset/download.js';
import type { ReadRequest } from './dataset/read-files.js';
import { readSource } from './dataset/sources.js';
import { type Inheritance, inheritedRoles } from './inherited.js';
import { chooseColumns, everyColumn } from './preprocess/column-kinds.js';
import { warnOfSentinels } from './preprocess/column-ranges.js';
import { assignRoles, COLUMN_LISTS } from './preprocess/column-roles.js';
import { imagesForModel, labelledRows, missingRule, rolesForModel } from './preprocess/evaluation-rows.js';
import { asPixels, asSquares, channelLayoutOf, inLayout, withShape } from './preprocess/layouts.js';
import { applyMissingRule, dropUnlabelled } from './preprocess/missing-values.js';
import { cellRulesOf, type FeatureColumn, type TableEncoding } from './preprocess/preprocessing.js';
import { renameLabels } from './preprocess/targets.js';
import { firstText } from './preprocess/task.js';
import type { CellRules } from './rows/edition.js';
import { refuseData } from './rows/errors.js';
import { type Examples, formOf, type Splits } from './rows/examples.js';
import type { LabelMap } from './rows/labels.js';
import type { Spill } from './rows/spill.js';
import type { ColumnRoles, TableInfo } from './rows/table.js';
import type { PassHooks } from './scan/row-passes.js';
import type { DataSpec } from './spec.js';
import { keepsShape, partitionColumn, partitionFile } from './spec.js';
import { withStoreOptions } from './store-options.js';

export interface ReadingHooks extends Pick<DownloadOptions, 'onDownload'>, PassHooks {
  /** What `readTrainingRows` returned for the same options, so that a caller with many runs reads the data once. */
  readonly trainingRows?: TrainingRows;
}

export interface TrainingRows extends Splits {
  /**
   * A table's columns and their kinds. Fill values and categories are not fitted yet, unless they are a saved
   * model's.
   */
  readonly table?: TableEncoding;
  readonly testFraction: number;
}

export function cellRulesFor(spec: DataSpec, inherited: Inheritance | undefined): CellRules {
  const own = inherited?.preprocessing ?? { edition: spec.edition };
  return cellRulesOf(own, spec.missingValues);
}

function requireTable(spec: DataSpec, examples: Examples): void {
  const { name, targets, groups } = examples;
  // Parquet's images and CIFAR's come with columns of labels to choose from.
  const { isDecoded } = formOf(examples);
  const hasTargets = isDecoded && String(targets.map((each) => each.name)) === String(spec.target);
  const list = [...COLUMN_LISTS, 'missingValues' as const].find(
    (each) => spec[each]?.length && !(each === 'target' && hasTargets),
  );
  const key = list
    ? (`data.${list}` as const)
    : partitionColumn(spec) && !(isDecoded && groups) && 'data.partition';
  if (key)
    throw spec.origins.error(
      key,
      `${key === 'data.missingValues' ? 'is for' : 'picks columns of'} a table, but ${name === 'arrays' ? 'the data is { x, y }' : `${name} is none`}.`,
    );
}

function withUsableColumns(
  examples: Examples,
  categorical: readonly number[],
  spec: DataSpec,
  warn: Warn,
): { train: Examples; table?: TableEncoding } {
  const { features } = examples;
  if (features.kind !== 'table') return { train: examples };
  const { layout } = features;
  const { edition, missingValues } = cellRulesFor(spec, undefined);
  const isListed = Boolean(spec.features?.length);
  if (keepsShape(spec) && categorical.some((column) => layout.features.includes(column)))
    throw spec.origins.error('data.categorical', 'would change the shape of the rows. Leave it out.');
  const chosen = keepsShape(spec)
    ? everyColumn(examples, features)
    : chooseColumns(examples, features, { categorical: new Set(categorical), isListed, edition }, warn);
  const columns = chosen.map(({ feature }) => features.columns[feature]);
  const missing = spec.missing;
  const unfitted = chosen.map(({ feature, kind }): FeatureColumn => {
    const column = layout.features[feature];
    return kind === 'number' ? { kind, column, fill: 0 } : { kind, column, categories: [] };
  });
  const usable = { ...examples, features: { ...features, columns } };
  // Black and white lie far from the other pixels of many a column.
  if (!keepsShape(spec)) warnOfSentinels(usable, (feature) => chosen[feature].kind === 'number', warn);
  return {
    train: applyMissingRule(usable, missing, warn),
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
  spec: DataSpec,
  warn: Warn,
): { train: Examples; table?: TableEncoding } {
  const own = inherited.preprocessing.table;
  const table = own && {
    ...own,
    missing: spec.origins.isSet('data.missing') ? spec.missing : own.missing,
    missingValues: cellRulesFor(spec, inherited).missingValues,
  };
  return { train: applyMissingRule(examples, missingRule({ table }), warn), table };
}

export function labelMapOf(spec: DataSpec, inherited: Inheritance | undefined): LabelMap | undefined {
  const [own, given] = [inherited?.preprocessing.labelMap, spec.labelMap];
  return own ? { ...own, ...given } : given;
}

/**
 * Whether rows are held out although there is test data. That is allowed only in place of a data set's own
 * test rows; beside `data.test` it is an error.
 */
function holdsOutInstead(spec: DataSpec, hasOwnTest: boolean, name: string, warn: Warn): boolean {
  if (!spec.origins.isSet('data.testFraction') || spec.testFraction === 0) return false;
  const place = spec.origins.place('data.testFraction');
  if (spec.origins.isAmbient('data.testFraction')) {
    warn('OPTION', `${place} is ignored, since there is test data.`);
    return false;
  }
  if (!hasOwnTest)
    throw spec.origins.error(
      'data.testFraction',
      'holds rows out, but data.test gives the test rows. Leave one out.',
    );
  warn('OPTION', `${place} holds out training rows, so the test rows of ${name} are not used.`);
  return true;
}

/** Whether the options say that a Parquet file stands for its images, or for its other columns. */
function wantsImages(spec: DataSpec): boolean | undefined {
  if (spec.features?.length) return false;
  if (keepsShape(spec)) return true;
  return spec.ignore?.length || spec.categorical?.length || spec.edition < 2 ? false : undefined;
}

/** A table of pixels with no header often has its label first, and then ends in a corner that is nearly always black. */
function warnOfPixelTarget({ name, features, targets: [{ cells }] }: Examples, warn: Warn): void {
  if (features.kind !== 'table' || !features.isImage || features.layout.hasHeader) return;
  if (Array.from(cells).filter((cell) => cell === 0).length < 0.9 * cells.length) return;
  warn(
    'DATA',
    `The last column of ${name} is the target, but is nearly always 0, as a pixel would be. If the label comes first, pass --target 0.`,
  );
}

/** The training rows in their shape, and as bytes if they are pixels. */
function shapedRows(
  examples: Examples,
  spec: DataSpec,
  inherited: Inheritance | undefined,
  warn: Warn,
): Examples {
  const shaped = withShape(examples, spec);
  const known = inherited?.preprocessing;
  if (known) {
    const ordered = inLayout(shaped, known);
    return known.hasPixels ? asPixels(ordered, 0) : ordered;
  }
  if (!keepsShape(spec)) return shaped;
  const rows = formOf(shaped).image ? asPixels(shaped) : asSquares(shaped, warn);
  if (!spec.target?.length) warnOfPixelTarget(rows, warn);
  return rows;
}

/** The rows of `data.train` as they were read, and the options that they were read with. */
interface TrainingSource {
  readonly spec: DataSpec;
  readonly splits: Splits;
  readonly roles?: ColumnRoles;
  readonly request: Omit<ReadRequest, 'roles'>;
}

export async function readTrainingSource(
  given: DataSpec,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks & { readonly spill?: Spill },
  inherited?: Inheritance,
): Promise<TrainingSource> {
  const source = given.train;
  if (source === undefined)
    throw new LocalSgdError(
      'INVALID_OPTION',
      "data.train is required: give a file, { x, y }, 'diabetes' or 'digits'.",
    );
  const spec = await withStoreOptions(given, inherited !== undefined);
  const request = {
    ...spec,
    ...cellRulesFor(spec, inherited),
    signal: hooks.signal,
    onDownload: hooks.onDownload,
    spill: hooks.spill,
    warn,
    needsTargets: true,
    wantsImages: wantsImages(spec),
    ...(inherited && imagesForModel(inherited.preprocessing)),
    ...(inherited && !inherited.preprocessing.image && { shape: spec.shape }),
  };
  let roles: ColumnRoles | undefined;
  const chooseRoles = (info: TableInfo): ColumnRoles => {
    roles = inherited ? inheritedRoles(spec, info, inherited, warn) : assignRoles(spec, info, warn);
    return roles;
  };
  const splits: Splits = isSynthetic(source)
    ? {
        train: (await import('./dataset/synthetic.js')).syntheticExamples(source, spec.nodes ?? 1, seed),
      }
    : await readSource(source, {
        ...request,
        group: partitionColumn(spec),
        groupsByFile: spec.partition === 'files',
        joinsFolder: partitionFile(spec.partition) !== undefined,
        testFiles: [spec.test].flat().filter((path) => typeof path === 'string'),
        roles: chooseRoles,
      });
  if (!roles) requireTable(spec, splits.train);
  return { spec, splits, roles, request };
}

export async function readTrainingRows(
  given: DataSpec,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks,
  inherited?: Inheritance,
): Promise<TrainingRows> {
  const testSource = given.test;
  if (testSource !== undefined && given.train !== undefined) holdsOutInstead(given, false, '', warn);
  const { spec, splits, roles, request } = await readTrainingSource(given, seed, warn, hooks, inherited);

  const labelMap = labelMapOf(spec, inherited);
  const labelled = dropUnlabelled(renameLabels(splits.train, labelMap), warn);
  const { train: usable, table } = inherited
    ? withInheritedColumns(labelled, inherited, spec, warn)
    : withUsableColumns(labelled, roles?.categorical ?? [], spec, warn);
  const train = shapedRows(usable, spec, inherited, warn);
  const { image, isImage = false } = formOf(train);
  const taken = inherited?.preprocessing ?? { image, hasPixels: isImage };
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
      ...imagesForModel({ image, table, targetNames }),
      prefersTest: true,
      roles:
        train.features.kind === 'sparse'
          ? mismatch
          : rolesForModel(
              { table, targetNames, classes },
              inherited?.inputs ?? train.features.matrix.width,
              true,
              warn,
            ),
    });
    test = found.test ?? found.train;
    if ((test.features.kind === 'sparse') !== (train.features.kind === 'sparse')) mismatch();
  } else if (test && holdsOutInstead(spec, true, train.name, warn)) test = undefined;
  test &&= labelledRows(withShape(test, spec), { ...taken, table, labelMap }, warn);
  // A backend takes bytes only if the test rows are bytes too.
  if (test && isImage && channelLayoutOf(train, spec)) test = asPixels(test, 0);
  return {
    train,
    table,
    test,
    testFraction: test ? 0 : spec.testFraction,
  };
}
