// Reads `model.init` where it names one of our own models. Unless `model.initWeightsOnly` is set, the run
// takes the model's layers and preprocessing too, and no option may contradict them. It reads an ONNX file too.

import { basename, dirname, join } from 'node:path';
import { contradict, type Inheritance } from '../../data/inherited.js';
import { cellRulesOf, isStandardized, type Preprocessing } from '../../data/preprocess/preprocessing.js';
import { product, shapeText } from '../../data/rows/image.js';
import type { DataKey, DataSpec } from '../../data/spec.js';
import { hasHiddenLayers, isOnnxPath } from '../../model/architecture.js';
import {
  isModelFile,
  type Lineage,
  type ModelContents,
  modelFileOf,
  readModelFile,
} from '../../model/files/model-file.js';
import { layerConflicts } from '../../model/inherited.js';
import type { ImportedNetwork } from '../../model/onnx/read/network.js';
import { resolveSpec, type Spec } from '../../options/spec.js';
import type { TrainConfig, TrainKey } from '../../options/train-options.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { readConfigFile } from '../persistence/config-file.js';
import { RunFile } from '../persistence/run-files.js';
import { isIndex, readObject } from '../persistence/saved-json.js';
import { withSavedDefaults } from './saved-defaults.js';

export interface InitModel extends ModelContents, Inheritance {}

/** A model of the first release has no record of its split, but its run's folder tells. */
async function splitsBeside(path: string): Promise<Pick<Inheritance, 'splits' | 'source'>> {
  if (basename(path) !== RunFile.model) return { splits: [] };
  const [summary, config] = await Promise.all([
    readObject(join(dirname(path), RunFile.summary)),
    readConfigFile(join(dirname(path), RunFile.config)),
  ]).catch(() => []);
  const { seed, trainRows, testRows } = summary ?? {};
  const fraction = config?.resolved['data.testFraction'];
  if (
    !isIndex(seed, Infinity) ||
    !isIndex(trainRows, Infinity) ||
    !isIndex(testRows, Infinity) ||
    typeof fraction !== 'number' ||
    // If that run itself started from saved weights, they may have been trained on any row.
    config?.resolved['model.init'] !== undefined
  )
    return { splits: [] };
  const heldOut = fraction > 0 ? testRows : 0;
  const splits = [{ rows: trainRows + heldOut, first: 0, seed, fraction, heldOut, spared: [] }];
  return { splits, source: config?.resolved['data.train'] };
}

/**
 * For each option that the saved preprocessing decides, the words that complete "but the model …" if it
 * contradicts it.
 */
function preprocessingConflicts(
  data: DataSpec,
  preprocessing: Preprocessing,
): Partial<Record<DataKey, string>> {
  const task = preprocessing.classes ? 'classification' : 'regression';
  const { edition } = cellRulesOf(preprocessing);
  const standardized = isStandardized(preprocessing);
  const [renamed] = Object.entries(preprocessing.labelMap ?? {}).filter(
    ([from, to]) => (data.labelMap?.[from] ?? to) !== to,
  );
  return {
    'data.task': data.task === 'auto' || data.task === task ? undefined : `is for ${task}`,
    'data.standardize':
      data.standardize === standardized
        ? undefined
        : `takes rows that are ${standardized ? '' : 'not '}standardized`,
    'data.shape':
      preprocessing.image && String(data.shape) !== String(preprocessing.image.shape)
        ? `takes rows of ${shapeText(preprocessing.image.shape)}`
        : undefined,
    'data.edition': data.edition === edition ? undefined : `reads files as edition ${edition} does`,
    'data.labelMap': renamed && `renames ${show(renamed[0])} to ${show(renamed[1])}`,
  };
}

export interface SpecWithInit {
  /** The spec, without the options that the saved model overrules. */
  readonly spec: Spec;
  /** The saved model, if the run takes all of it. */
  readonly init?: InitModel;
  /** The saved model's lineage, if the run takes only its weights. */
  readonly weightsLineage?: Lineage;
  /** What `model.type` names, if that is an ONNX file. */
  readonly network?: ImportedNetwork;
}

async function withSavedModel(config: TrainConfig, warn: Warn): Promise<SpecWithInit> {
  const spec = resolveSpec(config);
  const { data, model, origins } = spec;
  if (model.init === undefined || model.custom) return { spec };
  const path = await modelFileOf(model.init);
  const saved = (await isModelFile(path)) ? await readModelFile(path) : undefined;
  const whole = model.initWeightsOnly ? undefined : saved;
  const isDeep = whole ? hasHiddenLayers(whole.architecture) : model.hidden?.length;
  if (!isDeep && origins.isSet('model.activation'))
    warn('OPTION', `${origins.place('model.activation')} is ignored: the model has no hidden layers.`);
  if (!saved) return { spec };
  const lineage = saved.lineage ?? (await splitsBeside(path));
  if (!whole) {
    // The weights fit the columns that the model's own edition finds.
    const { edition } = cellRulesOf(saved.preprocessing);
    const own =
      edition === data.edition ? spec : resolveSpec(withSavedDefaults(config, { 'data.edition': edition }));
    return { spec: own, weightsLineage: lineage };
  }
  const conflicts = {
    ...layerConflicts(model, whole.architecture),
    ...preprocessingConflicts(data, whole.preprocessing),
  };
  let rest = config;
  for (const [key, conflict] of Object.entries(conflicts) as [TrainKey, string | undefined][]) {
    if (!conflict || !origins.isGiven(key)) continue;
    if (origins.isSet(key)) contradict<TrainKey>(origins, key, `is ${show(spec.byKey[key])}`, conflict, warn);
    rest = rest.without(key);
  }
  const inputs = product(whole.architecture.input);
  return { spec: resolveSpec(rest), init: { ...whole, ...lineage, path, inputs } };
}

/** Resolves the spec. A saved model and an ONNX file are the last things that can change it, so they are read here. */
export async function resolveWithInit(config: TrainConfig, warn: Warn): Promise<SpecWithInit> {
  const resolved = await withSavedModel(config, warn);
  const { spec, init } = resolved;
  if (!isOnnxPath(spec.model.type)) return resolved;
  const { readNetwork } = await import('../../model/onnx/read/network.js');
  const network = await readNetwork(spec.model.type, spec.data.shape ?? init?.preprocessing.image?.shape);
  const data = init ? spec.data : Object.freeze(network.askOf(spec.data));
  return { ...resolved, network, spec: Object.freeze({ ...spec, data }) };
}
