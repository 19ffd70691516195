// The spec: a run's options, resolved once from its config into frozen, typed values. It is the first of two stages.
// What depends on the data, such as the task and an `auto` rate, is settled in the second: the Job of ts/run/session/job.ts.
import { isAbsolute } from 'node:path';
import { BUILT_IN } from '../algorithms/built-in/index.js';
import type { ChosenAlgorithm } from '../algorithms/spec.js';
import { lastName, sectionOf } from '../config/layer.js';
import type { ValueOf, Values } from '../config/option.js';
import type { DataSpec } from '../data/spec.js';
import { takesImages } from '../model/build.js';
import type { ModelSpec } from '../model/spec.js';
import type { Origins } from '../support/origins.js';
import { originsOf } from './origins.js';
import { TRAIN_KEYS, type TrainConfig, type TrainKey, type TrainTable } from './train-options.js';

type Sections = Values<TrainTable>;

/** The files that a run reads and writes. These are known before any other option is settled. */
export interface FileSpec {
  readonly output?: string | false;
  readonly overwrite: boolean;
  readonly checkpointPath?: string;
  /** A model file, or a run's folder. */
  readonly init?: string;
  readonly configFiles: readonly string[];
  /** The paths of the training data, the test data and the graph file. */
  readonly dataFiles: readonly string[];
}

export interface Spec extends Omit<Sections, 'data' | 'model'> {
  readonly data: DataSpec;
  readonly model: ModelSpec & Sections['model'];
  readonly chosen: ChosenAlgorithm;
  changed(key: string): boolean;
  readonly files: FileSpec;
  readonly origins: Origins<TrainKey>;
  /** The same values by dotted key, for the code that stores and compares all of them. */
  readonly byKey: { readonly [Key in TrainKey]: ValueOf<TrainTable[Key]> };
  /** The options that affect results. */
  readonly resultKeys: readonly TrainKey[];
}

export function filesOf(config: TrainConfig): FileSpec {
  const sources: unknown[] = [config.get('data.train'), config.get('data.test'), config.get('sync.matrix')];
  return Object.freeze({
    output: config.get('output'),
    overwrite: config.get('overwrite'),
    checkpointPath: config.get('checkpoint.path'),
    init: config.get('model.init'),
    configFiles: config.files,
    // A built-in data set's name is no absolute path.
    dataFiles: sources.flat().filter((path): path is string => typeof path === 'string' && isAbsolute(path)),
  });
}

/** Nests the values by section. Every section is present and frozen, even one whose options are all unset. */
function sectionsOf(entries: readonly (readonly [TrainKey, unknown])[]): Sections {
  const tree: Record<string, unknown> = {};
  const sections = new Set<object>();
  for (const [key, value] of entries) {
    const section = sectionOf(tree, key);
    section[lastName(key)] = value;
    sections.add(section);
  }
  for (const section of sections) Object.freeze(section);
  return tree as Sections;
}

export function resolveSpec(given: TrainConfig): Spec {
  // The spec's origins read this copy, which nothing else can reach or change.
  const config = given.snapshot();
  const entries = TRAIN_KEYS.map((key) => [key, config.get(key)] as const);
  const values = sectionsOf(entries);
  const { data, model, nodes, backend } = values;
  const origins = originsOf(config);
  return Object.freeze({
    ...values,
    data: Object.freeze({
      ...data,
      nodes,
      modelType: model.type,
      allowsSparse: backend !== 'cuda',
      takesImages: takesImages(model),
      origins,
    }),
    model: Object.freeze({ ...model, origins }),
    chosen: { definition: BUILT_IN[values.algorithm], options: { lambda: 0.1 }, isBuiltIn: true },
    changed: (key: string) => config.isSet(key as TrainKey),
    files: filesOf(config),
    origins,
    byKey: Object.freeze(Object.fromEntries(entries)) as Spec['byKey'],
    resultKeys: Object.freeze(config.resultKeys()),
  });
}
