// From a run's data options to the rows that a backend trains on: read, split, partition, fit and encode.

import { range, sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { type ResolvedRule, requireNodeCount, resolveRule } from './assign-rows.js';
import { augmentationFor } from './augmentation.js';
import { classWeightsFor } from './class-weights.js';
import { type Context, type Division, divideRows } from './divide-rows.js';
import { type EncodedRows, encodeRows, paysToKeepCells, type Subset } from './encoded-rows.js';
import type { Inheritance } from './inherited.js';
import { checksumOf } from './partition/checksums.js';
import type { SplitRecord } from './partition/split.js';
import {
  type FeatureEncoding,
  fitFeatures,
  requireDenseRoom,
  standardizesByDefault,
} from './preprocess/fitting.js';
import { isStandardized, type Preprocessing } from './preprocess/preprocessing.js';
import { fitScaling, type Scaling } from './preprocess/scaling.js';
import { isMostlyZeros } from './preprocess/table-encoder.js';
import {
  encodeKnownTargets,
  encodeTargets,
  type Targets,
  UNSEEN,
  unseenCounts,
} from './preprocess/targets.js';
import { requireSameTarget, unfittedFeatures } from './preprocess/unfitted.js';
import { type Examples, formOf, imagesOf, type Label } from './rows/examples.js';
import type { Augmentation, ImageLayout } from './rows/image.js';
import { RowMatrix } from './rows/row-matrix.js';
import { type DataSpec, partitionColumn } from './spec.js';
import { withStoreOptions } from './store-options.js';
import { classStats, ownConstantScores, regressionStats, type TargetStats } from './target-stats.js';
import {
  cellRulesFor,
  labelMapOf,
  type ReadingHooks,
  readTrainingRows,
  type TrainingRows,
} from './training-rows.js';

/**
 * A run's rows in the backend's order: shard after shard, the test rows, the validation rows, each
 * node's held-out rows, and last the unseen test rows.
 */
export interface PreparedData extends EncodedRows, TargetStats {
  readonly name: string;
  readonly featureCount: number;
  /** How a row is laid out, if the rows have a shape. */
  readonly image?: ImageLayout;
  /** What the backend does to each training row. It is present only with `image`. */
  readonly augment?: Augmentation;
  readonly rowCount: number;
  readonly trainRows: number;
  readonly testRows: number;
  /** The test rows' class indices, or their targets before any scaling. */
  readonly testTargets: Float64Array;
  /** Test rows beyond `testRows`, of classes that training never saw. They always count as wrong, and only their predictions are used. */
  readonly unseenRows: number;
  /** The same rows, counted for each such class. */
  readonly unseenCounts: readonly number[];
  readonly validationRows: number;
  readonly validationTargets: Float64Array;
  readonly shardSizes: Int32Array;
  /** Each node's validation rows, if they are divided among the nodes. They then lie node after node. */
  readonly validationSizes?: Int32Array;
  /** Each node's held-out rows. A node with a single row has none. */
  readonly heldOutSizes?: Int32Array;
  /** For each node, what its own constant answer scores on those rows: the accuracy or, for a regression, the loss. */
  readonly heldOutConstants?: Float64Array;
  readonly classWeights?: Float32Array;
  /** Each node's name, if the data says which node a row belongs to. */
  readonly nodeNames?: readonly Label[];
  /** What such a node is, such as a user or a hospital. */
  readonly groupName?: string;
  readonly preprocessing: Preprocessing;
  /** The splits that the model is trained under: those of the model that it starts from, and then this run's. */
  readonly splits: readonly SplitRecord[];
  /** The rows of `privacy.publicData`, encoded as these are. */
  readonly publicRows?: PreparedData;
  /** Covers the targets of the training and the test data, before any split. */
  readonly targetsChecksum: string;
  /** The values that the data decided for `data` options that were left open, by key. */
  readonly resolved: Readonly<Record<string, unknown>>;
}

interface Fitted {
  readonly preprocessing: Preprocessing;
  readonly inputs: number;
  readonly standardize: boolean;
  /** The mean and deviation of a regression's targets, whether or not they are scaled by them. */
  readonly targetMoments?: Scaling;
}

function inheritedTargets(
  examples: Examples,
  { preprocessing: { targetNames, classes } }: Inheritance,
): Targets {
  return { names: targetNames, classes, values: encodeKnownTargets(examples, targetNames, classes) };
}

function inheritedEncoding({ table }: TrainingRows, { inputs, preprocessing }: Inheritance): FeatureEncoding {
  return {
    inputs,
    table,
    ...(preprocessing.image && { image: preprocessing.image, hasPixels: preprocessing.hasPixels }),
    firstIndex: preprocessing.firstIndex,
    featureScaling: preprocessing.featureScaling,
  };
}

/** Fits to the training rows alone, or takes what a saved model has fitted. */
async function fitPreprocessing(
  data: TrainingRows,
  { names, classes, values }: Targets,
  trainRows: Int32Array,
  { spec, warn, inherited }: Context,
  hooks: ReadingHooks,
): Promise<Fitted> {
  const standardize = inherited
    ? isStandardized(inherited.preprocessing)
    : !spec.isPrivate && (spec.standardize ?? standardizesByDefault(data.train, spec, warn));
  const { inputs, ...encoding } = inherited
    ? inheritedEncoding(data, inherited)
    : spec.isPrivate
      ? unfittedFeatures(data, spec)
      : await fitFeatures(data, trainRows, standardize, spec, warn, hooks);
  const targetMoments = classes
    ? undefined
    : await fitScaling(new RowMatrix(names.length, values), range(names.length), trainRows);
  const { edition } = cellRulesFor(spec, inherited);
  const preprocessing = {
    ...(edition > 1 && { edition }),
    ...encoding,
    targetNames: names,
    labelMap: labelMapOf(spec, inherited),
    targetScaling: inherited
      ? inherited.preprocessing.targetScaling
      : standardize && !spec.keepsTargets
        ? targetMoments
        : undefined,
    classes,
  };
  return { preprocessing, inputs, standardize, targetMoments };
}

interface DividedRows extends Division, Pick<ResolvedRule, 'rule' | 'names'> {
  readonly data: TrainingRows;
  readonly targets: Targets;
}

/**
 * The first half of `prepareData`, which is all that a partition needs.
 *
 * @param known What decides the columns. Only a saved model also decides the classes and the split.
 */
export async function readAndDivide(
  context: Context,
  hooks: ReadingHooks,
  known: Inheritance | undefined = context.inherited,
): Promise<DividedRows> {
  const { spec, seed, warn, inherited } = context;
  requireNodeCount(spec);
  const data = hooks.trainingRows ?? (await readTrainingRows(spec, seed, warn, hooks, known));
  const resolved = await resolveRule(spec, data.train, hooks.signal);
  const task = !known ? spec.task : known.preprocessing.classes ? 'classification' : 'regression';
  const targets = inherited
    ? inheritedTargets(data.train, inherited)
    : encodeTargets(data.train, { ...spec, task }, warn);
  const { rule, names } = resolved;
  return { ...divideRows(data, targets, resolved, context), rule, names, data, targets };
}

/** A backend needs a class for every row, so these are stored as the first one. No loss is ever taken of them. */
function withUnseenRows(subsets: readonly Subset[], test: Subset): Subset[] {
  const known = { ...test, targets: test.targets.map((label) => Math.max(label, 0)) };
  const rows = range(test.examples.rowCount).filter((row) => test.targets[row] === UNSEEN);
  return [...subsets.map((subset) => (subset === test ? known : subset)), { ...known, rows }];
}

function targetsOf({ targets, rows }: Subset, width: number): Float64Array {
  const values = new Float64Array(rows.length * width);
  for (let r = 0, at = 0; r < rows.length; r++)
    for (let target = 0; target < width; target++) values[at++] = targets[rows[r] * width + target];
  return values;
}

/** Prepares a private run's public rows as if they were those of one node. */
function preparePublicRows(
  { spec, seed, warn, inherited }: Context,
  { signal, onDownload }: ReadingHooks,
): Promise<PreparedData> {
  const { publicData, origins } = spec;
  if ([publicData].flat().some((source) => [spec.train].flat().includes(source)))
    throw origins.error('privacy.publicData', 'names the training data, which is private. Give other rows.');
  const own: DataSpec = {
    ...spec,
    ...{
      train: publicData,
      test: undefined,
      nodes: 1,
      partition: 'iid',
      spareColumn: partitionColumn(spec) ?? spec.spareColumn,
    },
    ...{
      testFraction: 0,
      validationFraction: 0,
      nodeTestFraction: 0,
      classWeights: 'none',
      isPrivate: false,
    },
  };
  return prepareData(own, seed, warn, { signal, onDownload }, inherited && { ...inherited, splits: [] });
}

/** @param inherited The preprocessing of a saved model, which is then not fitted to these rows. */
export async function prepareData(
  given: DataSpec,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks = {},
  inherited?: Inheritance,
): Promise<PreparedData> {
  // Public rows must be read as a store's own were.
  const spec = given.publicData ? await withStoreOptions(given, inherited !== undefined) : given;
  const context = { spec, seed, warn, inherited };
  const publicRows = spec.isPrivate && spec.publicData ? await preparePublicRows(context, hooks) : undefined;
  const known =
    inherited ??
    (publicRows && {
      path: publicRows.name,
      inputs: publicRows.featureCount,
      preprocessing: publicRows.preprocessing,
      splits: [],
    });
  const divided = await readAndDivide(context, hooks, known);
  const { data, targets, shards, trainRows, test, validation, heldOut } = divided;
  const { train: examples, test: testData } = data;
  if (publicRows && !inherited && !spec.target) requireSameTarget(examples, publicRows.name);
  const { names, classes, values } = targets;
  const augment = augmentationFor(spec, examples);
  const [train, ofValidation, ofHeldOut] = [shards, validation, heldOut].map((part) => ({
    examples,
    targets: values,
    rows: part?.rows ?? new Int32Array(),
  }));
  const subsets = [train, test, ofValidation, ofHeldOut];
  const unseenRows = testData ? testData.rowCount - test.rows.length : 0;
  const stored = unseenRows > 0 ? withUnseenRows(subsets, test) : subsets;

  const { preprocessing, inputs, standardize, targetMoments } = await fitPreprocessing(
    data,
    targets,
    trainRows,
    {
      ...context,
      inherited: known,
    },
    hooks,
  );
  const { edition = 1, table } = preprocessing;
  const isSparseTable = edition >= 2 && isMostlyZeros(preprocessing, inputs) && spec.allowsSparse;
  const valueBytes = spec.takesImages && imagesOf(examples) ? 1 : 4;
  const keepsCells = examples.features.matrix.isOnDisk || paysToKeepCells(examples, inputs, isSparseTable);
  if (examples.features.kind !== 'sparse' && !isSparseTable && !(keepsCells && spec.takesLists))
    requireDenseRoom({ inputs, table }, examples.rowCount + (testData?.rowCount ?? 0), valueBytes);

  const stats = classes
    ? classStats(subsets, trainRows, classes, unseenRows)
    : regressionStats(train, targetMoments as Scaling);
  return {
    ...(await encodeRows(stored, preprocessing, inputs, isSparseTable, warn, hooks)),
    ...stats,
    classWeights: classWeightsFor(spec, classes, stats.trainCounts ?? []),
    name: examples.name,
    featureCount: inputs,
    image: formOf(examples).image,
    augment,
    rowCount: sum(stored.map(({ rows }) => rows.length)),
    trainRows: trainRows.length,
    testRows: test.rows.length,
    testTargets: targetsOf(test, names.length),
    unseenRows,
    unseenCounts: unseenRows > 0 ? unseenCounts(test.examples, test.targets) : [],
    validationRows: validation.rows.length,
    validationTargets: targetsOf(ofValidation, names.length),
    shardSizes: shards.sizes,
    validationSizes: validation.sizes,
    heldOutSizes: heldOut?.sizes,
    heldOutConstants: heldOut && ownConstantScores(targets, shards, heldOut),
    nodeNames: divided.names,
    groupName: examples.groups?.name,
    preprocessing,
    splits: divided.splits,
    publicRows,
    targetsChecksum: checksumOf(JSON.stringify(classes ?? []), values, testData ? test.targets : ''),
    resolved: {
      ...(inherited && { 'data.missing': table?.missing }),
      'data.testFraction': divided.testFraction,
      'data.target': names,
      'data.task': classes ? 'classification' : 'regression',
      'data.standardize': standardize,
      'data.partition': divided.rule,
      'data.edition': edition,
    },
  };
}
