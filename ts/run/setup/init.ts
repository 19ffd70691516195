// model.init, where it names one of our own models: the run takes all of it, and no option may say otherwise.

import { basename, dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { contradict, type Inheritance } from '../../data/inherited.js';
import { cellRulesOf, isStandardized } from '../../data/preprocess/preprocessing.js';
import type { LayerInfo } from '../../model/architecture.js';
import {
  isModelFile,
  type Lineage,
  type ModelContents,
  modelFileOf,
  readModelFile,
} from '../../model/files/model-file.js';
import { COUNT_MARK } from '../../model/layers/defaults.js';
import type { FcArguments } from '../../model/layers/fc.js';
import { shapeOf } from '../../model/shape.js';
import { placeOf, type TrainKey } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { readConfigFile } from '../persistence/config-file.js';
import { RunFile } from '../persistence/run-files.js';
import { isIndex, readObject } from '../persistence/saved-json.js';
import { withKept } from './kept-options.js';

export interface Init extends ModelContents, Inheritance {}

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
    // Its own start may have been trained on any row.
    config?.resolved['model.init'] !== undefined
  )
    return { splits: [] };
  const heldOut = fraction > 0 ? testRows : 0;
  const splits = [{ rows: trainRows + heldOut, first: 0, seed, fraction, heldOut, spared: [] }];
  return { splits, source: config?.resolved['data.train'] };
}

/** How a layer that the user describes differs from the model's. What a helper filled in by default says nothing. */
function differenceOf(
  { size, name, act, biasAttr }: Partial<FcArguments>,
  own: LayerInfo,
): string | undefined {
  if (size !== undefined && Number(size) !== own.outputs) return `${own.outputs} outputs`;
  if (name && !String(name).includes(COUNT_MARK) && String(name) !== own.name)
    return `the name ${show(own.name)}`;
  if (act && act !== 'model' && act !== own.activation) return `the activation ${own.activation}`;
  if (biasAttr !== undefined && biasAttr !== null && Boolean(biasAttr) !== own.bias)
    return own.bias ? 'a bias' : 'no bias';
  return undefined;
}

/** For each option that the model settles: how the model differs from it, if it does. */
function differencesFrom(config: TrainConfig, { architecture, preprocessing }: ModelContents) {
  const { type, layers } = architecture;
  const [hidden, output] = [layers.slice(0, -1), layers[layers.length - 1]];
  const given = config
    .get('model.hidden')
    ?.map((layer): Partial<FcArguments> => (typeof layer === 'number' ? { size: layer } : layer));
  const inLayer = (layer: LayerInfo, claim: Partial<FcArguments>): string | undefined => {
    const difference = differenceOf(claim, layer);
    return difference && `has ${difference} in its layer ${show(layer.name)}`;
  };
  const inHidden = (claimAt: (index: number) => Partial<FcArguments>): string | undefined =>
    hidden.map((layer, index) => inLayer(layer, claimAt(index))).find(Boolean);
  const unlessEqual = (key: TrainKey, own: unknown, fact: string): string | undefined =>
    config.get(key) === 'auto' || isDeepStrictEqual(config.get(key), own) ? undefined : fact;
  const task = preprocessing.classes ? 'classification' : 'regression';
  const { edition } = cellRulesOf(preprocessing);
  const standardized = isStandardized(preprocessing);
  const [biasAttr, activation] = [config.get('model.bias'), config.get('model.activation')];
  const [renamed] = Object.entries(preprocessing.labelMap ?? {}).filter(
    ([from, to]) => (config.get('data.labelMap')?.[from] ?? to) !== to,
  );
  return {
    'model.type': unlessEqual('model.type', type, `is ${type}`),
    'model.hidden':
      given && given.length !== hidden.length
        ? `has ${hidden.length > 0 ? `the hidden layers ${hidden.map(({ outputs }) => outputs)}` : 'no hidden layers'}`
        : inHidden((index) => given?.[index] ?? {}),
    'model.activation': inHidden((index) =>
      (given?.[index]?.act ?? 'model') === 'model' ? { act: activation } : {},
    ),
    'model.bias':
      inHidden((index) => (given?.[index]?.biasAttr === undefined ? { biasAttr } : {})) ??
      inLayer(output, config.isSet('model.output.biasAttr') ? {} : { biasAttr }),
    'model.output.name': inLayer(output, { name: config.get('model.output.name') }),
    'model.output.biasAttr': inLayer(output, { biasAttr: config.get('model.output.biasAttr') }),
    'data.task': unlessEqual('data.task', task, `is for ${task}`),
    'data.standardize': unlessEqual(
      'data.standardize',
      standardized,
      `takes rows that are ${standardized ? '' : 'not '}standardized`,
    ),
    'data.edition': unlessEqual('data.edition', edition, `reads files as edition ${edition} does`),
    'data.labelMap': renamed && `renames ${show(renamed[0])} to ${show(renamed[1])}`,
  } satisfies Partial<Record<TrainKey, string | undefined>>;
}

export interface Start {
  /** Without what the model overrules. */
  readonly config: TrainConfig;
  /** The saved model, if all of it is taken. */
  readonly init?: Init;
  /** Its past, if only its weights are. */
  readonly borrowed?: Lineage;
}

export async function readInit(given: TrainConfig, warn: Warn): Promise<Start> {
  const named = given.get('model.init');
  if (named === undefined || given.get('model.custom')) return { config: given };
  const path = await modelFileOf(named);
  const saved = (await isModelFile(path)) ? await readModelFile(path) : undefined;
  const model = given.get('model.initWeightsOnly') ? undefined : saved;
  const isFlat = model ? model.architecture.layers.length === 1 : !given.get('model.hidden')?.length;
  if (isFlat && given.isSet('model.activation'))
    warn('OPTION', `${placeOf(given, 'model.activation')} is ignored: the model has no hidden layers.`);
  if (!saved) return { config: given };
  const past = saved.lineage ?? (await splitsBeside(path));
  // Its weights fit the columns that its edition finds.
  const kept = { 'data.edition': cellRulesOf(saved.preprocessing).edition };
  if (!model)
    return {
      config: kept['data.edition'] === given.get('data.edition') ? given : withKept(given, kept),
      borrowed: past,
    };

  let config = given;
  for (const [name, fact] of Object.entries(differencesFrom(given, model))) {
    const key = name as TrainKey;
    if (!fact || !given.isGiven(key)) continue;
    if (given.isSet(key)) contradict(given, key, `is ${show(given.get(key))}`, fact, warn);
    config = config.without(key);
  }
  return { config, init: { ...model, ...past, path, inputs: shapeOf(model.architecture).inputs } };
}
