// Every training option, declared once. Types, flags, help and docs/reference/options.md derive from this.

import { comesWithBaseline } from '../algorithms/choice.js';
import { PRECISIONS } from '../backend/cuda.js';
import { BACKEND_CHOICES } from '../backend/select.js';
import type { Config } from '../config/config.js';
import { type Inputs, option } from '../config/option.js';
import { defineOptions, type Schema } from '../config/schema.js';
import { types } from '../config/types.js';
import { MAX_COUNT } from '../plan/plan.js';
import { algorithmOption } from './algorithm-choice.js';
import { algorithmOptions } from './algorithm-options.js';
import { codeOptions } from './code-options.js';
import { dataOptions } from './data-options.js';
import { modelOptions } from './model-options.js';
import { builtInOptions, ownerOf } from './own-options.js';
import { privacyOptions } from './privacy-options.js';
import { count, outputFolder, threadCount } from './types.js';

const { boolean, choice, either, float, integer, path, string } = types;

const MOST_NODES = 50_000_000;

/** The command is for experiments, so a few of its defaults do more than the API's. */
function commonOptions(isCommand: boolean) {
  return {
    nodes: option(integer({ min: 1, max: MOST_NODES }), {
      help: 'How many nodes train; required unless the data or the partition decides it',
      flags: ['--nodes', '-n'],
      valueName: 'count',
    }),
    rounds: option(integer({ min: 0, max: MAX_COUNT }), {
      help: 'Rounds to run; a round is local steps, then one averaging',
      default: 100,
      flags: ['--rounds', '--external-update', '-ext'],
      valueName: 'count',
    }),
    seed: option(integer({ min: 0 }), {
      help: 'Decides every random draw; 0 draws a seed, or takes that of the run being resumed',
      default: 0,
      flags: ['--seed'],
      valueName: 'number',
    }),
    output: option(outputFolder, {
      help: 'The folder for the run; a run that is already there is resumed',
      defaultText: isCommand ? 'a new folder under runs/' : 'none',
      affectsResults: false,
      flags: ['--output', '-o'],
      valueName: 'folder',
      switches: { '--no-output': false },
    }),
    overwrite: option(boolean(), {
      help: 'Start again, replacing the files of the run in the output folder',
      default: false,
      affectsResults: false,
      switches: { '--overwrite': true },
    }),
    backend: option(choice(...BACKEND_CHOICES), {
      help: 'cpu is the native engine, cuda a GPU and js the slower fallback; auto takes cpu where it loads',
      default: 'auto',
      affectsResults: false,
      flags: ['--backend'],
      valueName: 'name',
    }),
    precision: option(choice(...PRECISIONS), {
      help: "tf32 trains on a GPU's tensor cores, which round the factors of products to 10 bits",
      default: 'float32',
      flags: ['--precision'],
      valueName: 'name',
    }),
    threads: option(threadCount, {
      help: 'Threads of the cpu backend; seq is 1, and auto or par is all cores',
      default: 'auto',
      affectsResults: false,
      flags: ['--threads', '--trainer', '-tr'],
      valueName: 'count',
    }),
    nprocs: option(integer({ min: 0 }), {
      help: 'Processes that share the run, through MPI; 0 is one that never touches a GPU',
      default: 1,
      affectsResults: false,
      flags: ['--nprocs'],
      valueName: 'count',
    }),
    profiler: option(string(), {
      help: 'Times the phases of some rounds, such as "batch_range=[10,20];profile_path=trace.json"',
      affectsResults: false,
      flags: ['--profiler-options'],
      valueName: 'settings',
    }),
    tensorboard: option(path(), {
      help: 'A folder that also gets the evaluations, as event files for TensorBoard',
      affectsResults: false,
      flags: ['--tensorboard'],
      valueName: 'folder',
    }),

    ...dataOptions(isCommand),

    ...modelOptions,
    ...algorithmOptions,
    ...privacyOptions,
    ...codeOptions,

    'baseline.enabled': option(boolean(), {
      help: 'Also train one node on all training rows, for comparison',
      default: (get) =>
        (isCommand && comesWithBaseline(get('algorithm'))) || get<number>('baseline.repeat') > 1,
      defaultText: isCommand ? 'on for distfedpaq' : 'off',
      switches: { '--baseline': true, '--no-baseline': false },
    }),
    'baseline.repeat': option(integer({ min: 1, max: 1_000_000 }), {
      help: 'Rounds of local steps that the baseline takes for each round of the run',
      default: 1,
      flags: ['--repeat-single', '-rs'],
      valueName: 'count',
    }),

    'eval.every': option(either(integer({ min: 0 }), choice('auto')), {
      help: 'Rounds between evaluations; 0 is the first and last only',
      default: 'auto',
      affectsResults: (get) => get('eval.stopAt') !== undefined,
      flags: ['--eval-every'],
      valueName: 'rounds',
    }),
    'eval.nodes': option(either(integer({ min: 0 }), choice('auto', 'all')), {
      help: 'How many nodes, evenly spaced, get curves of their own; auto is up to 8',
      default: 'auto',
      affectsResults: false,
    }),
    'eval.stopAt': option(float({ min: 0 }), {
      help: 'Stop at this accuracy, from 0 to 1, or at this loss of a regression: on validation rows, or else on test rows',
      flags: ['--stop-at'],
      valueName: 'score',
    }),

    'checkpoint.path': option(path(), {
      help: "Go on from this checkpoint, or from that in this run's folder",
      affectsResults: false,
      flags: ['--checkpoint-path', '--checkpoint_path'],
      valueName: 'path',
    }),
    'checkpoint.seconds': option(float({ min: 0 }), {
      help: 'Seconds between checkpoints; one is also written at the end and on a signal',
      default: 60,
      affectsResults: false,
    }),

    'benchmark.batchSize': option(count, {
      help: 'Overrides the batch size, and reports throughput',
      flags: ['--benchmark-batch-size'],
      valueName: 'rows',
    }),
    'benchmark.maxStep': option(count, {
      help: 'Stop after this many local steps of each node, and report throughput',
      flags: ['--benchmark-max-step'],
      valueName: 'steps',
    }),
  };
}

function declare(isCommand: boolean) {
  const common = commonOptions(isCommand);
  return defineOptions({ algorithm: algorithmOption(common), ...common, ...builtInOptions });
}

export type TrainTable = ReturnType<typeof declare> extends Schema<infer Table> ? Table : never;
/** The options of a run, as `train` takes them. */
export type TrainOptions = Inputs<TrainTable>;
export type TrainKey = keyof TrainTable & string;
export type TrainConfig = Config<TrainTable>;

/** The training options, with the API's defaults. */
export const trainOptions: Schema<TrainTable> = declare(false);
export const commandOptions: Schema<TrainTable> = declare(true);

/** The keys that every run has. An algorithm's own options come beside them. */
export const TRAIN_KEYS = [...trainOptions.options]
  .filter(([, declared]) => !ownerOf(declared))
  .map(([key]) => key) as readonly TrainKey[];

/** A config's schema, which knows the algorithms that were loaded for it. */
export function schemaOf(config: TrainConfig): Schema<TrainTable> {
  return config.schema as Schema<TrainTable>;
}

/** All keys of a config, with the own options of each algorithm that it knows. */
export function keysOf(config: TrainConfig): TrainKey[] {
  return [...config.schema.options.keys()] as TrainKey[];
}
