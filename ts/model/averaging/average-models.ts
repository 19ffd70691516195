// Averages our own model files, whose weights make sense only together with their preprocessing.

import { isDeepStrictEqual } from 'node:util';
import { cellRulesOf, type Preprocessing } from '../../data/preprocess/preprocessing.js';
import { refuseData } from '../../data/rows/errors.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { hasHiddenLayers } from '../architecture.js';
import { FORMAT_KEY } from '../files/format.js';
import { describedBy, type Lineage, type ModelContents, type ModelDescription } from '../files/model-file.js';
import type { SafetensorsFile } from '../files/safetensors.js';
import { readWeights } from '../files/weights.js';
import { shapeOf } from '../shape.js';
import { checkRescaling, pooledScaling, rescaled, withNeededBiases } from './rescaling.js';

export interface WeightedFile {
  readonly file: SafetensorsFile;
  /** The file's weight in the average. The shares of all files sum to 1. */
  readonly share: number;
}

interface WeightedModel extends WeightedFile, ModelDescription {}

/** What two models must have in common to be averaged, under the names that the message uses. */
function meaningOf({ architecture, preprocessing }: ModelDescription): Record<string, unknown> {
  const { table, classes, targetNames, firstIndex, labelMap } = preprocessing;
  return {
    classes,
    targets: [targetNames, labelMap],
    features: [firstIndex, table?.features.map(({ column }) => table.columns[column])],
    categories: table?.features.map((feature) => feature.kind === 'category' && feature.categories),
    layers: architecture,
  };
}

/** The files with a share above 0, each with its description. The list is empty if no file is one of our models. */
export function modelsAmong(files: readonly WeightedFile[], warn: Warn): WeightedModel[] {
  const isOurs = ({ file }: WeightedFile): boolean => file.metadata.has(FORMAT_KEY);
  const first = files.find(isOurs)?.file;
  if (!first) return [];
  const { architecture, preprocessing } = describedBy(first);
  const meaning = meaningOf({ architecture, preprocessing });
  const described = files.map((weighted): WeightedModel => {
    const { path } = weighted.file;
    if (!isOurs(weighted)) {
      warn('DATA', `${path} has no preprocessing of its own, and is taken to share that of ${first.path}.`);
      return { ...weighted, architecture, preprocessing };
    }
    const own = describedBy(weighted.file);
    const differing = Object.entries(meaningOf(own)).find(
      ([key, value]) => !isDeepStrictEqual(value, meaning[key]),
    );
    if (differing)
      refuseData(
        `${first.path} and ${path} differ in their ${differing[0]}, so their weights do not mean the same. Train both on the same columns and values, or both from one model with --init.`,
      );
    return { ...weighted, ...own };
  });
  // A model with no record of its layout takes its rows as they come, so it goes with any.
  const [shaped, ...others] = described.filter(({ preprocessing }) => preprocessing.image);
  const unlike = others.find(
    (each) => !isDeepStrictEqual(each.preprocessing.image, shaped.preprocessing.image),
  );
  if (unlike)
    refuseData(
      `${shaped.file.path} and ${unlike.file.path} differ in the shape of their rows or the order of their channels, so their weights do not mean the same. Train both from one model with --init.`,
    );
  return described.filter(({ share }) => share > 0);
}

/** It also warns of networks with different starting weights, since their hidden units do not correspond. */
function mergedLineage(models: readonly WeightedModel[], warn: Warn): Lineage {
  const [first] = models;
  const unknown = models.find(({ lineage }) => lineage?.start === undefined);
  const other = models.find(({ lineage }) => lineage?.start !== first.lineage?.start);
  if (hasHiddenLayers(first.architecture) && models.length > 1 && (unknown || other)) {
    const finding = unknown
      ? `${unknown.file.path} does not record its starting weights. If the networks did not share a start,`
      : `${first.file.path} and ${other?.file.path} did not share a start, so`;
    warn(
      'TRAINING',
      `${finding} their hidden units do not correspond, and the average may be no better than chance. Train them from one --seed, or from one --init.`,
    );
  }
  const splits = new Map(
    models.flatMap(({ lineage }) => lineage?.splits ?? []).map((split) => [JSON.stringify(split), split]),
  );
  return { start: other ? undefined : first.lineage?.start, splits: [...splits.values()] };
}

/** The values that replace missing cells are averaged too, since each is a mean of a model's training rows. */
function mergedTable(models: readonly WeightedModel[]): Preprocessing['table'] {
  const { table } = models[0].preprocessing;
  const fillAt = ({ preprocessing }: WeightedModel, index: number): number => {
    const feature = preprocessing.table?.features[index];
    return feature?.kind === 'number' ? feature.fill : 0;
  };
  const features = table?.features.map((feature, index) =>
    feature.kind === 'number'
      ? {
          ...feature,
          fill:
            feature.fill + sum(models.map((model) => model.share * (fillAt(model, index) - feature.fill))),
        }
      : feature,
  );
  // Each site may have had its own spelling of a missing value.
  const codes = models.flatMap(({ preprocessing }) => preprocessing.table?.missingValues ?? []);
  return table && features && { ...table, features, missingValues: cellRulesOf({}, codes).missingValues };
}

/** Brings the models to one scaling, a file at a time. Sums in double, and rounds once. */
export async function averageModels(models: readonly WeightedModel[], warn: Warn): Promise<ModelContents> {
  const all = models.map(({ preprocessing }) => preprocessing);
  const shares = models.map(({ share }) => share);
  const [featureScaling, targetScaling] = (['featureScaling', 'targetScaling'] as const).map((key) =>
    pooledScaling(
      all.map((each) => each[key]),
      shares,
    ),
  );
  // The average claims of its rows only what all the models do.
  const [image, hasPixels] = [
    all.every((each) => each.image) ? all[0].image : undefined,
    all.every((each) => each.hasPixels) || undefined,
  ];
  const preprocessing = {
    ...all[0],
    image,
    hasPixels,
    table: mergedTable(models),
    featureScaling,
    targetScaling,
  };
  checkRescaling(models[0].architecture, all, preprocessing, warn);
  const architecture = withNeededBiases(models[0].architecture, all, preprocessing);
  let sums: Float64Array | undefined;
  for (const model of models) {
    const contents = {
      ...model,
      weights: await readWeights(model.file, shapeOf(model.architecture).parameters),
    };
    const own = rescaled(contents, architecture, preprocessing);
    sums ??= new Float64Array(own.length);
    for (let i = 0; i < own.length; i++) sums[i] += model.share * own[i];
  }
  const weights = Float32Array.from(sums ?? []);
  if (!weights.every(Number.isFinite))
    refuseData(`The models' scalings lie too far apart for float32. Train them from one model with --init.`);
  return { architecture, preprocessing, lineage: mergedLineage(models, warn), weights };
}
