// The learning rate `auto`: min(0.1, 0.25 / L), with L an estimate of the loss's curvature. For a convolutional
// network that would be far too careful, so it starts from the rates that the field uses.

import type { PreparedData } from '../../data/prepare.js';
import type { Features, SparseRows } from '../../data/rows/features.js';
import { hasNorms, outputLayerEnergy } from '../../model/energy.js';
import { curvatureOf, hasConstantInput, hasConvolutions, LOSS_CURVATURE } from '../../model/estimates.js';
import type { ModelShape } from '../../model/shape.js';
import type { Optimizer } from '../../plan/plan.js';
import { sum } from '../../support/numbers.js';

const ADAM_RATE = 0.001;
const HIGHEST_RATE = 0.1;
/** The rate times the curvature. Steps diverge past 2. */
const SAFETY = 0.25;
/** A convolutional network takes half the highest rate with batches of this size. */
const HALF_RATE_BATCH = 16;
const SAMPLE_ROWS = 2048;
/** Bounds the time that the estimate takes on wide rows. */
const SAMPLE_VALUES = 500_000;
const ITERATIONS = 12;

type Row = Pick<SparseRows, 'values'> & { readonly indices?: Int32Array };

function rowOf(features: Features): Row {
  if (features instanceof Float32Array) return { values: features };
  const count = features.starts[1];
  return { values: features.values.subarray(0, count), indices: features.indices.subarray(0, count) };
}

/** The rows are evenly spaced, so that every part of a sorted partition is seen. */
function sampleRows(data: PreparedData): Row[] {
  const valuesEach = data.nonZeros === undefined ? data.featureCount : data.nonZeros / data.rowCount;
  const count = Math.min(data.trainRows, SAMPLE_ROWS, Math.max(Math.floor(SAMPLE_VALUES / valuesEach), 64));
  return Array.from({ length: count }, (_, i) =>
    rowOf(data.rows(Math.floor((i * data.trainRows) / count), 1).features),
  );
}

/** Finds the largest eigenvalue of the rows' second-moment matrix by power iteration. The constant input comes last. */
function largestEigenvalue(rows: readonly Row[], width: number, constant: number): number {
  // The first direction is uneven, so that it is not orthogonal to the eigenvector in a symmetric data set.
  let direction = Float64Array.from({ length: width + 1 }, (_, i) => 1.5 + Math.sin(i * i));
  let size = Math.sqrt(sum(direction.map((value) => value * value)));
  for (let iteration = 0; iteration < ITERATIONS && size > 0; iteration++) {
    const next = new Float64Array(width + 1);
    for (const { values, indices } of rows) {
      let along = constant * direction[width];
      for (let i = 0; i < values.length; i++) along += values[i] * direction[indices ? indices[i] : i];
      along /= size * rows.length;
      for (let i = 0; i < values.length; i++) next[indices ? indices[i] : i] += along * values[i];
      next[width] += along * constant;
    }
    direction = next;
    size = Math.sqrt(next.reduce((total, value) => total + value * value, 0));
  }
  return size;
}

interface RowCurvature {
  /** The curvature of a full batch. */
  readonly overall: number;
  /** The curvature of a batch of one row. */
  readonly single: number;
}

/** A cache, indexed by the constant input (0 or 1). A sweep asks about the same rows for each of its combinations. */
const knownCurvatures = new WeakMap<PreparedData, RowCurvature[]>();

function curvatureOfRows(data: PreparedData, constant: number): RowCurvature {
  const known = knownCurvatures.get(data) ?? [];
  if (known[constant]) return known[constant];
  const rows = sampleRows(data);
  const overall = largestEigenvalue(rows, data.featureCount, constant);
  // One row's curvature is its squared length. Long rows cause divergence, so they weigh more in the mean.
  const lengths = rows.map(({ values }) => values.reduce((total, value) => total + value * value, constant));
  known[constant] = { overall, single: sum(lengths.map((length) => length * length)) / (sum(lengths) || 1) };
  knownCurvatures.set(data, known);
  return known[constant];
}

/** The curvature that a graph's rate goes by, given its inputs' largest eigenvalue and their mean square. */
function graphCurvature(
  shape: ModelShape,
  eigenvalue: number,
  meanSquare: number,
  batchSize: number,
): number {
  // A classifier recovers from a step that overshoots, since its loss flattens out. A regression diverges.
  const slack = shape.loss === 'squared' ? 1 : 4;
  const ofOutputLayer = (LOSS_CURVATURE[shape.loss] * outputLayerEnergy(shape, meanSquare)) / slack ** 2;
  // Large rows make the loss sharper, unless a norm takes their scale out.
  const scale = Math.max(meanSquare, 1);
  const kept = hasNorms(shape) ? 1 : scale;
  const ofAll = hasConvolutions(shape)
    ? ((4 * SAFETY) / HIGHEST_RATE) * (1 + HALF_RATE_BATCH / batchSize) * kept
    : curvatureOf(shape, (eigenvalue * kept) / scale);
  return Math.max(ofOutputLayer, ofAll / slack);
}

/** By how much class weights make the loss sharper: their mean over a full batch, and more in a small one. */
function classWeightFactor(
  { classWeights, trainCounts, trainRows }: PreparedData,
  batchSize: number,
): number {
  if (!classWeights || !trainCounts) return 1;
  const [mean, meanSquare] = [1, 2].map(
    (power) => sum(trainCounts.map((count, label) => count * classWeights[label] ** power)) / trainRows,
  );
  return mean + (meanSquare / mean - mean) / batchSize;
}

export function autoRate(
  data: PreparedData,
  shape: ModelShape,
  optimizer: Optimizer,
  batchSize: number,
  proximal: number,
): number {
  if (optimizer.kind === 'adamw') return ADAM_RATE;
  const { overall, single } = curvatureOfRows(data, Number(hasConstantInput(shape)));
  const smallestBatch = data.shardSizes.reduce((least, size) => Math.min(least, size), batchSize);
  const inputs = overall + Math.max(single - overall, 0) / smallestBatch;
  const fastest = shape.parameters.tensors.reduce((most, { rate }) => Math.max(most, rate), 1);
  const ofModel = shape.isStack
    ? curvatureOf(shape, inputs)
    : graphCurvature(shape, inputs, single / shape.inputs, smallestBatch);
  const curvature =
    fastest * (ofModel * classWeightFactor(data, smallestBatch) + proximal + optimizer.weightDecay);
  // Momentum multiplies the steps that noise takes by 1 / (1 − momentum).
  const rate = Math.min(HIGHEST_RATE, (SAFETY * (1 - optimizer.momentum)) / curvature);
  return Number(rate.toPrecision(2));
}
