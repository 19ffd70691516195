// config.json: enough to repeat a run, and a record of every value that was in force.
import { RESOLVED_KEY } from '../../config/files/file.js';
import { nest } from '../../config/layer.js';
import { protocolsUsing } from '../../options/in-force.js';
import type { TrainKey } from '../../options/place.js';
import { trainOptions } from '../../options/train-options.js';
import type { Session } from '../session/session.js';
import type { Job } from '../setup/prepare-job.js';

export type FlatOptions = Readonly<Partial<Record<TrainKey, unknown>>>;

/** They say where one attempt went, and a repeat must not follow it there. */
const NOT_REPEATED: readonly TrainKey[] = ['output', 'overwrite', 'checkpoint.path'];
/** Their defaults differ between the command and the API, and the file must serve both. */
const ALWAYS_WRITTEN: readonly TrainKey[] = ['seed', 'data.train', 'data.testFraction', 'baseline.enabled'];
/** No file has this name, so a repeat fails rather than train on other rows. */
const IN_MEMORY = '<arrays in memory>';

const KEYS = [...trainOptions.options.keys()] as TrainKey[];

function isInMemory(source: unknown): boolean {
  return [source].flat().some((part) => typeof part === 'object');
}

/** Several ranks give the results of one, and a repeat should not need MPI. */
function isRankCount({ config }: Job, key: TrainKey): boolean {
  return key === 'nprocs' && config.get(key) > 1;
}

function givenValue({ config, seed, data }: Job, key: TrainKey): unknown {
  if (key === 'seed') return seed;
  if (key === 'data.testFraction') return data.resolved[key];
  if (['data.train', 'data.test'].includes(key) && isInMemory(config.get(key))) return IN_MEMORY;
  return config.get(key);
}

/** A saved model's layers, as far as options can say what they are. */
function inheritedLayers({ config, architecture: { layers } }: Job): FlatOptions {
  const hidden = layers.slice(0, -1);
  return {
    'model.hidden':
      config.get('model.hidden') ?? (hidden.length > 0 ? hidden.map(({ outputs }) => outputs) : undefined),
    'model.activation': hidden.at(0)?.activation,
    'model.bias': layers[0].bias,
  };
}

/** Every option's value in force, with what `auto` and the like came to. */
export function resolvedOptions(job: Job): FlatOptions {
  const all = {
    ...Object.fromEntries(
      KEYS.filter((key) => !NOT_REPEATED.includes(key)).map((key) => [key, givenValue(job, key)]),
    ),
    nodes: job.nodes,
    rounds: job.rounds,
    ...job.data.resolved,
    'model.type': job.architecture.type,
    ...(job.init && inheritedLayers(job)),
    'local.steps': job.local.epochs === undefined ? job.local.steps : undefined,
    'local.batchSize': job.config.get('benchmark.batchSize') ?? job.config.get('local.batchSize'),
    'local.learningRate': job.local.optimizer.learningRate,
    'sync.participants': job.sync.participants,
    'sync.topology': job.sync.matrix ? undefined : job.config.get('sync.topology'),
    'sync.rate': job.sync.rate,
    'eval.every': job.evalEvery,
    'eval.nodes': job.curveNodes.length,
  };
  return Object.fromEntries(
    Object.entries(all).filter(([key]) => protocolsUsing(key)?.includes(job.sync.protocol) ?? true),
  );
}

export function savedConfig({ job, backend, group }: Session): Record<string, unknown> {
  const isWritten = (key: TrainKey): boolean =>
    ALWAYS_WRITTEN.includes(key) ||
    (job.config.isGiven(key) && !NOT_REPEATED.includes(key) && !isRankCount(job, key));
  return {
    ...nest(KEYS.filter(isWritten).map((key) => [key, givenValue(job, key)])),
    [RESOLVED_KEY]: nest(
      Object.entries({
        ...resolvedOptions(job),
        backend: backend.name,
        threads: backend.threads,
        ...(group && { nprocs: group.ranks }),
      }),
    ),
  };
}
