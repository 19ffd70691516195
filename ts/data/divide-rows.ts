// Gives each row its use. The order is: test rows, validation rows, the partition, and each node's held-out rows.

import { range } from '../support/numbers.js';
import type { Warn } from '../support/warnings.js';
import { counted, grouped } from '../support/wording.js';
import { NO_GROUP, partitionAsGiven, partitionRows, type ResolvedRule } from './assign-rows.js';
import type { Subset } from './encoded-rows.js';
import type { Inheritance } from './inherited.js';
import { findSplits, inheritedSplit, warnOfSeenHeldOut, warnOfSeenTestData } from './inherited-split.js';
import { checksumOf, rowsChecksum } from './partition/checksums.js';
import { dealLike, type Parts, takeNodeTestRows, takeValidationRows } from './partition/hold-out.js';
import { type Partition, partitionByGroup } from './partition/partition.js';
import { type SplitRecord, splitRows } from './partition/split.js';
import { encodeKnownTargets, type Targets, UNSEEN } from './preprocess/targets.js';
import type { Examples } from './rows/examples.js';
import type { Categories } from './rows/labels.js';
import type { DataSpec } from './spec.js';
import type { TrainingRows } from './training-rows.js';

/** What every step after reading is given. */
export interface Context {
  readonly spec: DataSpec;
  readonly seed: number;
  readonly warn: Warn;
  readonly inherited?: Inheritance;
}

interface TrainTestSplit {
  /** In the order of the file. */
  readonly trainRows: Int32Array;
  readonly test: Subset;
  readonly record: SplitRecord;
  readonly earlier: readonly SplitRecord[];
}

interface Validation {
  readonly rows: Int32Array;
  /** Each node's count, if the data says whose they are or nodes are scored on rows of their own. The rows then lie node after node. */
  readonly sizes?: Int32Array;
}

export interface Division {
  /** The rows that the nodes train on. */
  readonly shards: Partition;
  /** The same rows, in the order of the file. */
  readonly trainRows: Int32Array;
  readonly test: Subset;
  readonly testFraction: number;
  readonly validation: Validation;
  readonly heldOut?: Parts;
  /** The splits that the model is trained under: those of the model that it starts from, and then this run's. */
  readonly splits: readonly SplitRecord[];
  /** Every row that belongs to a node, whatever its use. As a partition file, this gives the same division again. */
  owned(): Partition;
}

/** Separate test data, without the rows of classes that training never saw. */
function testSubsetOf(examples: Examples, { names, classes }: Targets, { inherited, warn }: Context): Subset {
  const targets = encodeKnownTargets(examples, names, classes, warn);
  if (inherited) warnOfSeenTestData(inherited, examples, targets, warn);
  const rows = range(examples.rowCount).filter((row) => !classes || targets[row] !== UNSEEN);
  return { examples, targets, rows };
}

function splitTrainTest(
  { train: examples, test: testData, testFraction }: TrainingRows,
  targets: Targets,
  groups: Categories | undefined,
  context: Context,
): TrainTestSplit {
  const { spec, seed, warn, inherited } = context;
  const { values } = targets;
  const { train, test, record, earlier } =
    inherited && !testData
      ? inheritedSplit(spec, inherited, { examples, targets: values, seed, groups }, warn)
      : { ...splitRows(examples.rowCount, testFraction, seed, groups), earlier: inherited?.splits ?? [] };
  return {
    trainRows: train,
    test: testData ? testSubsetOf(testData, targets, context) : { examples, targets: values, rows: test },
    record: { ...record, checksum: rowsChecksum(examples, values, examples.rowCount) },
    earlier,
  };
}

/** The rows that are left, in the order of the file, and the validation rows. */
function splitValidation(
  rows: Int32Array,
  groups: Categories | undefined,
  { validationFraction: fraction, origins }: DataSpec,
  seed: number,
): [Int32Array, Validation] {
  if (!fraction) return [rows, { rows: new Int32Array() }];
  const isByNode = groups !== undefined && rows.every((row) => groups.indices[row] !== NO_GROUP);
  const parts = isByNode ? partitionByGroup(rows, groups) : { rows, sizes: Int32Array.of(rows.length) };
  const [left, taken] = takeValidationRows(parts, fraction, seed);
  if (taken.rows.length === 0)
    throw origins.error(
      'data.validationFraction',
      'finds no row to hold out, since each node must keep one.',
    );
  return [left.rows.sort(), isByNode ? taken : { rows: taken.rows }];
}

function splitNodeTest(partition: Partition, { spec, warn }: Context, seed: number): [Partition, Parts?] {
  if (!spec.nodeTestFraction) return [partition];
  const [shards, heldOut] = takeNodeTestRows(partition, spec.nodeTestFraction, seed);
  if (heldOut.rows.length === 0)
    throw spec.origins.error(
      'data.nodeTestFraction',
      'finds no row to hold out, since each node has only one.',
    );
  const unscored = heldOut.sizes.filter((size) => size === 0).length;
  if (unscored > 0)
    warn(
      'DATA',
      `The held-out scores leave out ${grouped(unscored)} of ${counted(heldOut.sizes.length, 'node')}, since a node with one row has none to hold out.`,
    );
  return [shards, heldOut];
}

function checksumOfSet(rows: Int32Array | undefined): string | undefined {
  return rows?.length ? checksumOf(rows.toSorted()) : undefined;
}

export function divideRows(
  data: TrainingRows,
  targets: Targets,
  resolved: ResolvedRule,
  context: Context,
): Division {
  const { spec, warn, inherited } = context;
  const { train: examples } = data;
  const { groups, listed } = resolved;
  const { names, classes, values } = targets;
  const { trainRows, test, record, earlier } = splitTrainTest(data, targets, groups, context);
  const keyOf = (row: number): number => values[row * names.length];
  const holdsOut = Boolean(spec.validationFraction || spec.nodeTestFraction);
  const before = holdsOut ? findSplits(earlier, examples, values) : [];
  // By the seed of the run that trained the starting weights, the rows that it held out are held out again.
  const seed = before.at(-1)?.holdOut?.seed ?? context.seed;

  const [rest, validation] = splitValidation(trainRows, groups, spec, seed);
  const partition = partitionRows(
    spec,
    examples,
    {
      rows: rest,
      seed: spec.nodeTestFraction ? seed : context.seed,
      keyOf,
      classCount: classes?.length,
    },
    resolved,
    warn,
  );
  const [shards, heldOut] = splitNodeTest(partition, context, seed);
  const holdOut = {
    seed,
    validation: checksumOfSet(validation.rows),
    nodeTest: checksumOfSet(heldOut?.rows),
  };
  if (inherited && holdsOut)
    warnOfSeenHeldOut(inherited, before, holdOut, record.fraction === 0 ? examples : undefined, warn);
  return {
    shards,
    trainRows: shards.rows.length === rest.length ? rest : shards.rows.toSorted(),
    test,
    testFraction: record.fraction,
    validation:
      heldOut && !validation.sizes && validation.rows.length > 0
        ? dealLike(shards, validation.rows, { keyOf, seed, groups })
        : validation,
    heldOut,
    splits: [...earlier, holdsOut ? { ...record, holdOut } : record],
    owned: () => (groups ? partitionAsGiven(range(examples.rowCount), groups, listed) : partition),
  };
}
