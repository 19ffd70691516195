// Prepares the data and the model of a run whose gradients come from `model.custom`.

import type { CustomModel } from '../../backend/hosted/callbacks.js';
import { CountedRows } from '../../data/dataset/counted-rows.js';
import { Dataset } from '../../data/dataset/dataset.js';
import { type PreparedData, prepareData } from '../../data/prepare.js';
import type { DataSpec } from '../../data/spec.js';
import type { BuiltModel } from '../../model/build.js';
import { modelFileOf } from '../../model/files/model-file.js';
import { readStartingWeights } from '../../model/files/weights.js';
import { flatArchitecture, shapeOf } from '../../model/shape.js';
import { isRecord, range } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';

const BY_LABEL = /^(sorted|dirichlet|labels)/;

function labelsIn(dataset: Dataset<unknown>): CountedRows['labels'] {
  const labels = Array.from(dataset, (item) => (isRecord(item) ? item.y : undefined));
  return labels[0] === undefined ? undefined : (labels as CountedRows['labels']);
}

function countedRows(spec: DataSpec, split: 'train' | 'test', wantsLabels: boolean): CountedRows {
  const source = spec[split];
  if (source instanceof Dataset)
    return new CountedRows(source.length, wantsLabels ? labelsIn(source) : undefined);
  if (source instanceof CountedRows) return wantsLabels ? source : new CountedRows(source.count, undefined);
  throw spec.origins.error(
    `data.${split}`,
    'must be { rows, labels }, { x, y } or a Dataset, since a custom model reads its rows itself. localsgd/data has readers for files.',
  );
}

export async function prepareCustomData(
  spec: DataSpec,
  seed: number,
  warn: Warn,
): Promise<{ data: PreparedData; rowIndices: Int32Array }> {
  const rule = spec.partition;
  const rows = countedRows(spec, 'train', BY_LABEL.test(rule));
  if (rule.startsWith('column:') || (BY_LABEL.test(rule) && !rows.labels))
    throw spec.origins.error(
      'data.partition',
      `is ${rule}, which needs more than data.train holds. Give it a label for each row, and use no column.`,
    );
  const extraTestRows = spec.test === undefined ? 0 : countedRows(spec, 'test', false).count;
  if (extraTestRows > 0 && spec.testFraction > 0)
    throw spec.origins.error(
      'data.testFraction',
      'holds rows out, but data.test gives the test rows. Leave one out.',
    );

  const task = rows.labels ? spec.task : 'regression';
  const partitioned = await prepareData(
    { ...spec, train: rows, test: undefined, task, isPrivate: false },
    seed,
    warn,
  );
  const { rowCount, trainRows } = partitioned;
  const own = CountedRows.indicesIn(partitioned.rows(0, rowCount).features as Float32Array);
  const rowIndices = new Int32Array(rowCount + extraTestRows);
  rowIndices.set(own.subarray(0, trainRows));
  rowIndices.set(range(extraTestRows, rows.count), trainRows);
  rowIndices.set(own.subarray(trainRows), trainRows + extraTestRows);
  const data: PreparedData = {
    ...partitioned,
    featureCount: 0,
    rowCount: rowIndices.length,
    testRows: partitioned.testRows + extraTestRows,
    constantLoss: Infinity,
    // The user's code reads the real rows. These stand-ins are row indices, so the fingerprint covers the partition.
    rows: (first, count) => ({
      features: new Float32Array(rowIndices.buffer, 4 * first, count),
      targets: new Float32Array(),
    }),
  };
  return { data, rowIndices };
}

export async function buildCustomModel(
  { initialWeights }: CustomModel,
  init: string | undefined,
  warn: Warn,
): Promise<BuiltModel> {
  const architecture = flatArchitecture(initialWeights.length);
  const shape = shapeOf(architecture);
  const weights =
    init === undefined
      ? new Float32Array(initialWeights)
      : await readStartingWeights(shape, await modelFileOf(init), warn);
  return { architecture, shape, startingWeights: () => weights };
}
