// model.safetensors; docs/reference/formats.md describes it. Every version ever written must stay readable.

import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { SplitRecord } from '../../data/partition/split.js';
import { inputsOf, type Preprocessing, type TableEncoding } from '../../data/preprocess/preprocessing.js';
import type { Scaling } from '../../data/preprocess/scaling.js';
import { isLongInteger, isMissing } from '../../data/rows/cells.js';
import { EDITION } from '../../data/rows/edition.js';
import type { Label } from '../../data/rows/examples.js';
import { layoutFits } from '../../data/rows/image.js';
import { LocalSgdError } from '../../support/errors.js';
import { byteSize, counted } from '../../support/wording.js';
import type { Architecture } from '../architecture.js';
import { type ParameterTable, storedValuesOf } from '../parameters.js';
import { shapeOf } from '../shape.js';
import { FORMAT_KEY, formatMetadata, requireFormat } from './format.js';
import { sizeInHeader } from './header-size.js';
import { encodeSafetensors, LONGEST_HEADER, SafetensorsFile, type TensorSource } from './safetensors.js';
import { isFirstFormat, readArchitecture, storedArchitecture } from './stored-architecture.js';
import { readWeights } from './weights.js';

export const MODEL_FILE = 'model.safetensors';
const FORMAT = 'model';
const VERSION = 4;

const LINEAGE_KEY = 'localsgd.lineage';
/** An upper bound on the header bytes of one tensor or one metadata entry, apart from its name or JSON value. */
const ENTRY_BYTES = 100;

/** Where a model's weights come from, through every run and average that led to it. */
export interface Lineage {
  /** A fingerprint of the starting weights. It is absent from an average of models that did not share them. */
  readonly start?: string;
  /** The train/test splits of those runs, so that a later run can keep its test rows unseen. */
  readonly splits: readonly SplitRecord[];
  /** It is present if the run that wrote the file was private. That run's own split is then left out. */
  readonly privacy?: PrivacyRecord;
}

export interface PrivacyRecord {
  readonly epsilon: number;
  readonly delta: number;
  /** Whether the noise followed from a seed. */
  readonly simulated: boolean;
  /** The rounds of each private run that led to these weights. */
  readonly runs: readonly { readonly rate: number; readonly noise: number; readonly rounds: number }[];
}

export interface ModelDescription {
  readonly architecture: Architecture;
  readonly preprocessing: Preprocessing;
  /** Files of the first release have no lineage. */
  readonly lineage?: Lineage;
}

export interface ModelContents extends ModelDescription {
  readonly weights: Float32Array;
}

/**
 * The oldest format version whose readers would predict the same. A reader of version 1 knows neither
 * `data.edition` nor `data.missingValues`, one of version 2 knows only stacks of dense layers, and one of version 3 no imported model.
 */
function versionFor(architecture: Architecture, { edition, table, classes = [] }: Preprocessing): number {
  if (architecture.type === 'onnx') return 4;
  if (!isFirstFormat(architecture)) return 3;
  const isMisread = (label: Label): boolean =>
    typeof label === 'string' && (isMissing(label) || isLongInteger(label));
  const hasOddLabels =
    classes.some(isMisread) ||
    table?.features.some((each) => each.kind === 'category' && each.categories.some(isMisread));
  return table?.missingValues || (edition && hasOddLabels) ? 2 : 1;
}

/** A flat vector as the tensors of a file. */
export function tensorsIn(weights: Float32Array, { stored }: ParameterTable): TensorSource[] {
  return stored.map((tensor) => ({ ...tensor, dtype: 'F32', chunks: [storedValuesOf(tensor, weights)] }));
}

export function encodeModel({
  architecture,
  preprocessing,
  lineage,
  weights,
}: ModelContents): Iterable<Uint8Array> {
  const metadata = {
    ...formatMetadata(FORMAT, versionFor(architecture, preprocessing)),
    'localsgd.architecture': JSON.stringify(storedArchitecture(architecture)),
    'localsgd.preprocessing': JSON.stringify(preprocessing),
    ...(lineage && { [LINEAGE_KEY]: JSON.stringify(lineage) }),
  };
  return encodeSafetensors(tensorsIn(weights, shapeOf(architecture).parameters), metadata);
}

/** Refuses a model whose description would not fit in a safetensors header, so that a run fails before it trains. */
export function requireSavable({ architecture, preprocessing, lineage }: ModelDescription): void {
  const { inputs, parameters } = shapeOf(architecture);
  const tensorNames = parameters.tensors.map(({ name }) => name);
  const bytes =
    sizeInHeader([storedArchitecture(architecture), lineage, tensorNames]) +
    sizeInHeader(preprocessing) +
    ENTRY_BYTES * (tensorNames.length + 4);
  if (bytes <= LONGEST_HEADER) return;
  throw new LocalSgdError(
    'TOO_LARGE',
    `A model of ${counted(inputs, 'input')} could not be saved: its names, categories, classes and scaling take ${byteSize(bytes)}, and a safetensors header holds ${byteSize(LONGEST_HEADER)}. Use fewer columns or shorter names${preprocessing.featureScaling ? ', or --no-standardize' : ''}.`,
  );
}

function scalingFits(scaling: Scaling | undefined, width: number): boolean {
  if (scaling === undefined) return true;
  const fits = (values: readonly number[]): boolean =>
    values.length === width && values.every(Number.isFinite);
  return fits(scaling.mean) && fits(scaling.scale) && !scaling.scale.includes(0);
}

function areLabels(labels: readonly unknown[]): boolean {
  return (
    Array.isArray(labels) && labels.every((label) => typeof label === 'string' || Number.isFinite(label))
  );
}

function tableFits(table: TableEncoding | undefined, inputs: number, targetCount: number): boolean {
  if (table === undefined) return true;
  const { columns, features, targets, missing, missingValues = [] } = table;
  const used = [...features.map(({ column }) => column), ...targets];
  return (
    columns.every((name) => typeof name === 'string') &&
    used.every((column) => Number.isInteger(column) && column >= 0 && column < columns.length) &&
    new Set(used).size === used.length &&
    features.every((each) =>
      each.kind === 'number'
        ? Number.isFinite(each.fill)
        : each.kind === 'category' && areLabels(each.categories),
    ) &&
    inputsOf(features) === inputs &&
    targets.length === targetCount &&
    missingValues.every((value) => typeof value === 'string') &&
    ['impute', 'drop', 'error'].includes(missing)
  );
}

function isConsistent(architecture: Architecture, preprocessing: Preprocessing): boolean {
  const { input, inputs, outputs, loss, operations } = shapeOf(architecture);
  const { classes, targetNames, table, firstIndex, labelMap, featureScaling, targetScaling } = preprocessing;
  const answersFit = {
    squared: classes === undefined && targetNames.length === outputs,
    logistic: classes?.length === 2 && outputs === 1,
    softmax: classes?.length === outputs && outputs >= 2,
  };
  return (
    (input.length === 1 || String(input) === String(preprocessing.image?.shape)) &&
    operations[operations.length - 1].shape.length === 1 &&
    answersFit[loss] === true &&
    areLabels(classes ?? []) &&
    targetNames.every((name) => typeof name === 'string') &&
    Object.values(labelMap ?? {}).every((name) => typeof name === 'string') &&
    [undefined, 0, 1].includes(firstIndex) &&
    [undefined, EDITION].includes(preprocessing.edition) &&
    tableFits(table, inputs, targetNames.length) &&
    layoutFits(preprocessing.image, inputs) &&
    [undefined, true].includes(preprocessing.hasPixels) &&
    scalingFits(featureScaling, inputs) &&
    scalingFits(targetScaling, outputs)
  );
}

function splitFits({ rows, first, seed, fraction, heldOut, spared, holdOut }: SplitRecord): boolean {
  const areCounts = [rows, first, seed, heldOut, holdOut?.seed ?? 0, ...spared].every(
    (count) => Number.isSafeInteger(count) && count >= 0,
  );
  const isFraction = typeof fraction === 'number' && fraction >= 0 && fraction < 1;
  return Array.isArray(spared) && areCounts && rows > 0 && first + heldOut <= rows && isFraction;
}

function privacyFits({ epsilon, delta, simulated, runs }: PrivacyRecord): boolean {
  const numbers = [epsilon, delta, ...runs.flatMap(({ rate, noise, rounds }) => [rate, noise, rounds])];
  return (
    typeof simulated === 'boolean' &&
    numbers.every((value) => Number.isFinite(value) && value >= 0) &&
    runs.every(
      ({ rate, noise, rounds }) => rate > 0 && rate <= 1 && noise > 0 && Number.isSafeInteger(rounds),
    )
  );
}

function lineageFits(lineage: Lineage | undefined): boolean {
  return (
    lineage === undefined ||
    (typeof (lineage.start ?? '') === 'string' &&
      lineage.splits.every(splitFits) &&
      (!lineage.privacy || privacyFits(lineage.privacy)))
  );
}

export function describedBy(file: SafetensorsFile): ModelDescription {
  requireFormat(file, FORMAT, VERSION);
  try {
    const architecture = readArchitecture(JSON.parse(file.metadata.get('localsgd.architecture') ?? ''));
    const preprocessing: Preprocessing = JSON.parse(file.metadata.get('localsgd.preprocessing') ?? '');
    const lineage: Lineage | undefined = JSON.parse(file.metadata.get(LINEAGE_KEY) ?? 'null') ?? undefined;
    if (architecture && isConsistent(architecture, preprocessing) && lineageFits(lineage))
      return { architecture, preprocessing, lineage };
  } catch {
    // Metadata of the wrong form is as damaged as metadata that disagrees with itself.
  }
  throw new LocalSgdError('INVALID_DATA', `${file.path} is damaged: its metadata does not describe a model.`);
}

/** The model file that a path stands for: itself, or the one in a run's folder. */
export async function modelFileOf(path: string): Promise<string> {
  const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
  return isFolder ? join(path, MODEL_FILE) : path;
}

/** Whether the file is one of our models, as opposed to a file of bare weights. */
export async function isModelFile(path: string): Promise<boolean> {
  const file = await SafetensorsFile.open(path);
  await file.close();
  return file.metadata.get(FORMAT_KEY) === FORMAT;
}

export async function readModelFile(path: string): Promise<ModelContents> {
  const file = await SafetensorsFile.open(await modelFileOf(path));
  try {
    const description = describedBy(file);
    return { ...description, weights: await readWeights(file, shapeOf(description.architecture).parameters) };
  } finally {
    await file.close();
  }
}
