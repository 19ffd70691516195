import { range, sum } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { partitionRows, requireNodeCount, resolveRule } from './assign-rows.js';
import { isSynthetic } from './dataset/bundled.js';
import type { Inheritance } from './inherited.js';
import { inheritedSplit, warnOfSeenTestData } from './inherited-split.js';
import { checksumOf, rowsChecksum } from './partition/checksums.js';
import { binByClass, binByRange, type LabelBins } from './partition/label-bins.js';
import { type SplitRecord, splitRows } from './partition/split.js';
import {
  arrayEncoder,
  type Encoder,
  encodeEagerly,
  encoderFor,
  joinFeatures,
  pixelValues,
} from './preprocess/encoder.js';
import {
  type FeatureEncoding,
  fitFeatures,
  requireDenseRoom,
  standardizesByDefault,
} from './preprocess/fitting.js';
import { isStandardized, type Preprocessing } from './preprocess/preprocessing.js';
import { fitScaling } from './preprocess/scaling.js';
import { isMostlyZeros } from './preprocess/table-encoder.js';
import { encodeKnownTargets, encodeTargets, type Targets, UNSEEN } from './preprocess/targets.js';
import type { DataSpec } from './spec.js';
import { type Examples, imagesOf, type Label } from './store/examples.js';
import type { Features, SparseRows } from './store/features.js';
import { RowMatrix } from './store/row-matrix.js';
import {
  cellRulesFor,
  labelMapOf,
  type ReadingHooks,
  readTrainingRows,
  type TrainingRows,
} from './training-rows.js';

const ROWS_AT_ONCE = 4096;

/** A run's rows in the backend's order: shard after shard, and then the test rows. */
export interface PreparedData {
  readonly name: string;
  readonly featureCount: number;
  /** Over all rows; present when `rows` gives sparse features. */
  readonly nonZeros?: number;
  readonly trainRows: number;
  readonly testRows: number;
  /** Further test rows, of classes that training never saw. They are wrong in any case, so no backend gets them. */
  readonly unseenRows: number;
  readonly shardSizes: Int32Array;
  /** Where the data says which node a row belongs to: each node's name. */
  readonly nodeNames?: readonly Label[];
  /** Over all rows, in the order of the classes. */
  readonly classCounts?: readonly number[];
  readonly commonest?: Commonest;
  /** Of the training rows, for the report. */
  readonly labelBins?: LabelBins;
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

/** The training rows' commonest class, and what always answering it scores: on the test rows, if there are any. */
interface Commonest {
  readonly index: number;
  readonly accuracy: number;
}

/** The same rows as their bytes. */
export interface Images {
  /** The feature that each pixel becomes, where all pixels are scaled alike. */
  readonly values?: Float32Array;
  rows(first: number, count: number): { pixels: Uint8Array; targets: Float32Array };
}

function countClasses(labels: Float64Array, classes: number, rows: Int32Array): number[] {
  const counts = new Array<number>(classes).fill(0);
  for (const row of rows) counts[labels[row]]++;
  return counts;
}

function commonestOf(train: readonly number[], test: readonly number[], unseen: number): Commonest {
  const index = train.reduce((best, count, at) => (count > train[best] ? at : best), 0);
  const tested = sum(test) + unseen;
  return { index, accuracy: tested > 0 ? test[index] / tested : train[index] / sum(train) };
}

function entropy(counts: readonly number[], total: number): number {
  return counts.reduce(
    (sum, count) => (count > 0 ? sum - (count / total) * Math.log(count / total) : sum),
    0,
  );
}

function nonZerosIn(encode: Encoder, rows: Int32Array): number {
  let total = 0;
  for (let at = 0; at < rows.length; at += ROWS_AT_ONCE)
    total += (encode(rows.subarray(at, at + ROWS_AT_ONCE)) as SparseRows).indices.length;
  return total;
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
  spec: DataSpec,
  seed: number,
  warn: Warn,
  hooks: ReadingHooks = {},
  inherited?: Inheritance,
): Promise<PreparedData> {
  requireNodeCount(spec);
  const found = hooks.trainingRows ?? (await readTrainingRows(spec, seed, warn, hooks, inherited));
  const { train: examples, test: further } = found;
  const { rule, groups } = resolveRule(spec, examples);
  const { names, classes, values } = inherited
    ? inheritedTargets(examples, inherited)
    : encodeTargets(examples, spec, warn);
  const { train, test, record, earlier } =
    inherited && !further
      ? inheritedSplit(spec, inherited, { examples, targets: values, seed, groups }, warn)
      : {
          ...splitRows(examples.rowCount, found.testFraction, seed, groups),
          earlier: inherited?.splits ?? [],
        };
  const furtherTargets = further && encodeKnownTargets(further, names, classes, warn);
  if (inherited && further && furtherTargets) warnOfSeenTestData(inherited, further, furtherTargets, warn);
  const split = { ...record, checksum: rowsChecksum(examples, values, examples.rowCount) };
  const keyOf = (row: number): number => values[row * names.length];
  const partition = partitionRows(
    spec,
    examples,
    { rows: train, seed, keyOf, classCount: classes?.length },
    { rule, groups },
    warn,
  );

  const { features } = examples;
  const standardize = inherited
    ? isStandardized(inherited.preprocessing)
    : (spec.standardize ?? standardizesByDefault(examples, spec, warn));
  const { inputs, ...encoding } = inherited
    ? inheritedEncoding(found, inherited)
    : fitFeatures(found, train, standardize, spec, warn);
  const spread = classes
    ? undefined
    : fitScaling(new RowMatrix(names.length, values), range(names.length), train);
  const targetScaling = inherited ? inherited.preprocessing.targetScaling : standardize ? spread : undefined;
  const { edition } = cellRulesFor(spec, inherited);
  const preprocessing = {
    ...(edition > 1 && { edition }),
    ...encoding,
    targetNames: names,
    labelMap: labelMapOf(spec, inherited),
    targetScaling,
    classes,
  };

  const isSparseTable = edition >= 2 && isMostlyZeros(encoding, inputs) && spec.allowsSparse;
  if (features.kind !== 'sparse' && !isSparseTable)
    requireDenseRoom({ inputs, ...encoding }, examples.rowCount + (further?.rowCount ?? 0));
  const encoderOf = (source: Examples): Encoder => {
    const encode = encoderFor(source, preprocessing, inputs, isSparseTable, warn);
    return isSparseTable ? encode : encodeEagerly(source, encode, inputs);
  };
  const partOf = (source: Examples, targets: Float64Array, rows: Int32Array) => ({
    rows,
    targets,
    encodeFeatures: encoderOf(source),
    encodeTargets: arrayEncoder(new RowMatrix(names.length, targets), targetScaling, source.placeOf),
  });
  const own = partOf(examples, values, partition.rows);
  const held =
    further && furtherTargets
      ? partOf(
          further,
          furtherTargets,
          range(further.rowCount).filter((row) => !classes || furtherTargets[row] !== UNSEEN),
        )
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
  const testCounts = classes && countClasses(held.targets, classes.length, held.rows);
  const unseenRows = further ? further.rowCount - held.rows.length : 0;
  return {
    name: examples.name,
    featureCount: inputs,
    nonZeros: isSparseTable
      ? sum([own, held].map((part) => nonZerosIn(part.encodeFeatures, part.rows)))
      : features.kind === 'sparse'
        ? nonZerosOf(examples) + (further ? nonZerosOf(further) : 0)
        : undefined,
    trainRows: train.length,
    testRows: held.rows.length,
    unseenRows,
    shardSizes: partition.sizes,
    nodeNames: isSynthetic(spec.train) ? undefined : groups?.labels,
    classCounts: testCounts?.map((count, label) => count + (trainCounts?.[label] ?? 0)),
    commonest: trainCounts && testCounts && commonestOf(trainCounts, testCounts, unseenRows),
    labelBins:
      classes && trainCounts
        ? binByClass(partition.rows, keyOf, classes, trainCounts)
        : binByRange(partition.rows, keyOf),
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
      'data.edition': edition,
    },
    constantLoss: spread
      ? sum(spread.scale.map((scale) => scale * scale))
      : // Rows of a single class would make it 0, beside which every loss is a blow-up.
        entropy(trainCounts ?? [], train.length) || Math.LN2,
    images: ownImages &&
      heldImages && {
        values: pixelValues(inputs, preprocessing.featureScaling),
        rows(first: number, count: number) {
          const { ownRows, heldRows, targets } = stretchOf(first, count);
          const pixels = new Uint8Array(count * inputs);
          for (let r = 0; r < count; r++) {
            const row =
              r < ownRows.length ? ownImages.row(ownRows[r]) : heldImages.row(heldRows[r - ownRows.length]);
            pixels.set(row, r * inputs);
          }
          return { pixels, targets };
        },
      },
    rows(first: number, count: number) {
      const { ownRows, heldRows, targets } = stretchOf(first, count);
      return { features: joinFeatures(own.encodeFeatures(ownRows), held.encodeFeatures(heldRows)), targets };
    },
  };
}
