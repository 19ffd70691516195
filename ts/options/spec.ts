// The spec: a run's options, resolved once from its config into frozen, typed values. It is the first of two stages.
// What depends on the data, such as the task and an `auto` rate, is settled in the second: the Job of ts/run/session/job.ts.
import { isAbsolute } from 'node:path';
import { impliedBy } from '../algorithms/choice.js';
import type { ChosenAlgorithm } from '../algorithms/spec.js';
import { lastName, sectionOf } from '../config/layer.js';
import type { ValueOf, Values } from '../config/option.js';
import { type DataSpec, partitionFile } from '../data/spec.js';
import { takesImages } from '../model/build.js';
import type { ModelSpec } from '../model/spec.js';
import type { Origins } from '../support/origins.js';
import { fingerprintOf } from './algorithm-choice.js';
import { definitionFor, differsFromDefault } from './in-force.js';
import { originsOf } from './origins.js';
import { type BuiltInTable, ownKeysOf } from './own-options.js';
import { isPrivate } from './privacy-options.js';
import type { SavedDefinition } from './stored.js';
import { TRAIN_KEYS, type TrainConfig, type TrainKey, type TrainTable } from './train-options.js';

type CommonTable = Omit<TrainTable, keyof BuiltInTable>;
type Sections = Values<CommonTable>;

/** The files that a run reads and writes. These are known before any other option is settled. */
export interface FileSpec {
  readonly output?: string | false;
  readonly overwrite: boolean;
  readonly checkpointPath?: string;
  /** A model file, or a run's folder. */
  readonly init?: string;
  readonly configFiles: readonly string[];
  /** The paths of the training data, the test data, the public data, the partition file, the graph file and an ONNX file. */
  readonly dataFiles: readonly string[];
  /** The training data, if it may be a folder in which every file is a node. */
  readonly nodeFolder?: string;
}

export interface Spec extends Omit<Sections, 'algorithm' | 'data' | 'model'> {
  readonly data: DataSpec;
  readonly model: ModelSpec & Sections['model'];
  readonly chosen: ChosenAlgorithm;
  /** What a run's files record of a user's algorithm. */
  readonly savedDefinition?: SavedDefinition;
  readonly files: FileSpec;
  /** It knows the keys of the algorithm's own options too. */
  readonly origins: Origins<TrainKey>;
  /** Whether the value in force differs from what it would be had the user not set it. */
  readonly changed: (key: string) => boolean;
  /** The keys of every run, and then those of this algorithm's own options. */
  readonly keys: readonly TrainKey[];
  /** The same values by dotted key, for the code that stores and compares all of them. */
  readonly byKey: { readonly [Key in TrainKey]: ValueOf<TrainTable[Key]> };
  /** The options that affect results. */
  readonly resultKeys: readonly TrainKey[];
}

export function filesOf(config: TrainConfig): FileSpec {
  const sources: unknown[] = [
    config.get('data.train'),
    config.get('data.test'),
    config.get('privacy.publicData'),
    partitionFile(config.get('data.partition')),
    config.get('sync.matrix'),
    config.get('model.type'),
  ];
  return Object.freeze({
    output: config.get('output'),
    overwrite: config.get('overwrite'),
    checkpointPath: config.get('checkpoint.path'),
    init: config.get('model.init'),
    configFiles: config.files,
    nodeFolder:
      config.get('data.partition') === 'files' && typeof sources[0] === 'string' ? sources[0] : undefined,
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
  const definition = definitionFor(config);
  const ownKeys = ownKeysOf(definition) as TrainKey[];
  const [entries, ownEntries] = [TRAIN_KEYS, ownKeys].map((keys) =>
    keys.map((key) => [key, config.get(key)] as const),
  );
  const { algorithm, ...values } = sectionsOf(entries);
  const fingerprint = fingerprintOf(config.schema, algorithm);
  const ownDefaults = (): object =>
    Object.fromEntries(ownKeys.map((key) => [key, config.without(key).get(key)]));
  const { data, model, nodes, backend } = values;
  const origins = originsOf(config);
  return Object.freeze({
    ...values,
    data: Object.freeze({
      ...data,
      nodes,
      modelType: model.type,
      allowsSparse: backend !== 'cuda',
      takesLists: backend === 'auto' || backend === 'cpu',
      takesImages: takesImages(model),
      isPrivate: isPrivate((key) => config.get(key)),
      publicData: values.privacy.publicData,
      origins,
    }),
    model: Object.freeze({ ...model, origins }),
    chosen: Object.freeze({
      definition,
      options: Object.freeze(Object.fromEntries(ownEntries.map(([key, value]) => [lastName(key), value]))),
      isBuiltIn: fingerprint === undefined,
      fingerprint,
    }),
    savedDefinition:
      fingerprint === undefined
        ? undefined
        : { fingerprint, defaults: { ...impliedBy(definition), ...ownDefaults() } },
    files: filesOf(config),
    origins,
    changed: (key: string) => differsFromDefault(config, key as TrainKey),
    keys: Object.freeze([...TRAIN_KEYS, ...ownKeys]),
    byKey: Object.freeze(Object.fromEntries([...entries, ...ownEntries])) as Spec['byKey'],
    resultKeys: Object.freeze(config.resultKeys()),
  });
}
