import type { Features } from '../backend/backend.js';
import { optionError } from '../config/place.js';
import type { TrainConfig } from '../config/train-options.js';
import { LocalSgdError } from '../support/errors.js';
import { range, sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped, show } from '../support/wording.js';
import { isSynthetic } from './bundled.js';
import { checksumOf, rowsChecksum } from './checksums.js';
import { partitionColumn } from './columns.js';
import { arrayEncoder, compacted, encoderFor, joinFeatures, shadeValues } from './encoder.js';
import { type Examples, imagesOf, type Label } from './examples.js';
import { type FeatureEncoding, fitFeatures } from './fitting.js';
import { Grid } from './grid.js';
import type { Inheritance } from './inherited.js';
import { inheritedSplit, warnOfSeenTestData } from './inherited-split.js';
import { type Labelling, labellingByClass, labellingByRange } from './labelling.js';
import { type Categories, categorize } from './labels.js';
import {
  type Dealing,
  deal,
  type Partition,
  type PartitionRule,
  partitionByGroup,
  shortage,
} from './partition.js';
import { isStandardized, type Preprocessing } from './preprocessing.js';
import { fitScaling } from './scaling.js';
import { type SplitRecord, splitRows } from './split.js';
import { encodeKnownTargets, encodeTargets, type Targets } from './targets.js';
import { labelMapOf, type ReadingHooks, readTrainingRows, type TrainingRows } from './training-rows.js';

/** A run's rows in the backend's order: shard after shard, and then the test rows. */
export interface PreparedData {
  readonly name: string;
  readonly featureCount: number;
  /** Over all rows; present when `rows` gives sparse features. */
  readonly nonZeros?: number;
  readonly trainRows: number;
  readonly testRows: number;
  readonly shardSizes: Int32Array;
  /** Under a column partition, each node's value. */
  readonly nodeNames?: readonly Label[];
  /** Over all rows, in the order of the classes. */
  readonly classCounts?: readonly number[];
  /** Of the training rows, for the report. */
  readonly labelling?: Labelling;
  readonly preprocessing: Preprocessing;
  /** Which rows the run's model is trained on: those of the model that it starts from, and then these. */
  readonly splits: readonly SplitRecord[];
  /** Of the training and the test data, before any split. */
  readonly targetsChecksum: string;
  /** The training loss of the best constant prediction. */
  readonly constantLoss: number;
  /** What the `data` options that were left open came to, by key. */
  readonly resolved: Readonly<Record<string, unknown>>;
  rows(first: number, count: number): { features: Features; targets: Float32Array };
  images?: Images;
}

/** The same rows as their bytes. */
export interface Images {
  /** The feature that each shade becomes, where all pixels are scaled alike. */
  readonly values?: Float32Array;
  rows(first: number, count: number): { shades: Uint8Array; targets: Float32Array };
}

function partitionRule(config: TrainConfig): string {
  const rule = config.get('data.partition');
  if (rule === 'natural' && !isSynthetic(config.get('data.train')))
    throw optionError(
      config,
      'data.partition',
      'is natural, which only synthetic data has. For a table, use column:NAME.',
    );
  return rule;
}

function partitionRows(
  config: TrainConfig,
  examples: Examples,
  dealing: Omit<Dealing, 'nodes'>,
  groups?: Categories,
): Partition {
  const { rows } = dealing;
  const nodes = config.get('nodes') ?? groups?.labels.length ?? 1;
  if (groups && nodes !== groups.labels.length) {
    const values = counted(groups.labels.length, 'value');
    throw optionError(
      config,
      'nodes',
      `is ${grouped(nodes)}, but the column ${show(examples.groups?.name)} has ${values}, each of which is a node. Leave nodes out.`,
    );
  }
  if (nodes > rows.length) {
    const held = examples.rowCount - rows.length;
    throw optionError(
      config,
      'nodes',
      `is ${grouped(nodes)}, but ${examples.name} has only ${counted(rows.length, 'training row')}${held > 0 ? ` (and ${grouped(held)} for testing)` : ''}. Every node needs a row, so use at most ${grouped(rows.length)}.`,
    );
  }
  if (groups) return partitionByGroup(rows, groups);
  const rule = config.get('data.partition') as PartitionRule;
  const problem = shortage(rule, nodes, rows.length);
  if (problem)
    throw optionError(config, 'data.partition', `cannot be followed: ${problem}. Use fewer pieces or nodes.`);
  return deal(rule, { ...dealing, nodes });
}

function countClasses(labels: Float64Array, classes: number, rows: Int32Array): number[] {
  const counts = new Array<number>(classes).fill(0);
  for (const row of rows) counts[labels[row]]++;
  return counts;
}

function entropy(counts: readonly number[], total: number): number {
  return counts.reduce(
    (sum, count) => (count > 0 ? sum - (count / total) * Math.log(count / total) : sum),
    0,
  );
}

function nonZerosOf({ features, rowCount }: Examples): number {
  return features.kind === 'sparse' ? features.starts[rowCount] : 0;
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
    firstIndex: preprocessing.firstIndex,
    featureScaling: preprocessing.featureScaling,
  };
}

/** @param inherited What a saved model has settled, which is then not fitted to these rows. */
export async function prepareData(
  config: TrainConfig,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks = {},
  inherited?: Inheritance,
): Promise<PreparedData> {
  if (config.get('nodes') === undefined && !partitionColumn(config)) {
    throw new LocalSgdError('INVALID_OPTION', 'nodes is required: say how many nodes train, as in -n 5.');
  }
  const rule = partitionRule(config);
  const found = hooks.trainingRows ?? (await readTrainingRows(config, seed, warn, hooks, inherited));
  const { train: examples, test: further } = found;
  const { names, classes, values } = inherited
    ? inheritedTargets(examples, inherited)
    : encodeTargets(examples, config, warn);
  const isGrouped = rule === 'natural' || rule.startsWith('column:');
  const groups = isGrouped && examples.groups ? categorize(examples.groups.cells) : undefined;
  const { train, test, record, earlier } =
    inherited && !further
      ? inheritedSplit(config, inherited, { examples, targets: values, seed, groups }, warn)
      : {
          ...splitRows(examples.rowCount, found.testFraction, seed, groups),
          earlier: inherited?.splits ?? [],
        };
  if (inherited && further)
    warnOfSeenTestData(inherited, further, inheritedTargets(further, inherited).values, warn);
  const split = { ...record, checksum: rowsChecksum(examples, values, examples.rowCount) };
  const keyOf = (row: number): number => values[row * names.length];
  const partition = partitionRows(
    config,
    examples,
    { rows: train, seed, keyOf, classCount: classes?.length },
    groups,
  );

  const { features } = examples;
  const standardize = inherited
    ? isStandardized(inherited.preprocessing)
    : (config.get('data.standardize') ?? (features.kind === 'table' && !features.isArray));
  const { inputs, ...encoding } = inherited
    ? inheritedEncoding(found, inherited)
    : fitFeatures(found, train, standardize, config, warn);
  const spread = classes ? undefined : fitScaling(new Grid(names.length, values), range(names.length), train);
  const targetScaling = inherited ? inherited.preprocessing.targetScaling : standardize ? spread : undefined;
  const preprocessing = {
    ...encoding,
    targetNames: names,
    labelMap: labelMapOf(config, inherited),
    targetScaling,
    classes,
  };

  const partOf = (source: Examples, targets: Float64Array, rows: Int32Array) => ({
    rows,
    targets,
    encodeFeatures: compacted(source, encoderFor(source, preprocessing, inputs, warn), inputs),
    encodeTargets: arrayEncoder(new Grid(names.length, targets), targetScaling, source.placeOf),
  });
  const own = partOf(examples, values, partition.rows);
  const held = further
    ? partOf(further, encodeKnownTargets(further, names, classes), range(further.rowCount))
    : { ...own, rows: test };
  const [ownImages, heldImages] = [examples, further ?? examples].map(imagesOf);
  const stretchOf = (first: number, count: number) => {
    const ownRows = own.rows.subarray(first, first + count);
    const heldRows = held.rows.subarray(
      Math.max(first - train.length, 0),
      Math.max(first + count - train.length, 0),
    );
    const targets = joinFeatures(own.encodeTargets(ownRows), held.encodeTargets(heldRows)) as Float32Array;
    return { ownRows, heldRows, targets };
  };
  const trainCounts = classes && countClasses(values, classes.length, train);
  return {
    name: examples.name,
    featureCount: inputs,
    nonZeros:
      features.kind === 'sparse' ? nonZerosOf(examples) + (further ? nonZerosOf(further) : 0) : undefined,
    trainRows: train.length,
    testRows: held.rows.length,
    shardSizes: partition.sizes,
    nodeNames: rule === 'natural' ? undefined : groups?.labels,
    classCounts:
      trainCounts &&
      countClasses(held.targets, trainCounts.length, held.rows).map(
        (count, label) => count + trainCounts[label],
      ),
    labelling:
      classes && trainCounts
        ? labellingByClass(partition.rows, keyOf, classes, trainCounts)
        : labellingByRange(partition.rows, keyOf),
    preprocessing,
    splits: [...earlier, split],
    targetsChecksum: checksumOf(JSON.stringify(classes ?? []), values, further ? held.targets : ''),
    resolved: {
      ...(inherited && { 'data.missing': preprocessing.table?.missing }),
      'data.testFraction': record.fraction,
      'data.target': names,
      'data.task': classes ? 'classification' : 'regression',
      'data.standardize': standardize,
      'data.partition': rule,
    },
    constantLoss: spread
      ? sum(spread.scale.map((scale) => scale * scale))
      : // Rows of a single class would make it 0, beside which every loss is a blow-up.
        entropy(trainCounts ?? [], train.length) || Math.LN2,
    images: ownImages &&
      heldImages && {
        values: shadeValues(inputs, preprocessing.featureScaling),
        rows(first: number, count: number) {
          const { ownRows, heldRows, targets } = stretchOf(first, count);
          const shades = new Uint8Array(count * inputs);
          for (let r = 0; r < count; r++) {
            const row =
              r < ownRows.length ? ownImages.row(ownRows[r]) : heldImages.row(heldRows[r - ownRows.length]);
            shades.set(row, r * inputs);
          }
          return { shades, targets };
        },
      },
    rows(first: number, count: number) {
      const { ownRows, heldRows, targets } = stretchOf(first, count);
      return { features: joinFeatures(own.encodeFeatures(ownRows), held.encodeFeatures(heldRows)), targets };
    },
  };
}
