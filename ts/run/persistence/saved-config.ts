// config.json: enough to repeat a run, and a record of every value that was in force.

import { basename } from 'node:path';
import { RESOLVED_KEY } from '../../config/files/file.js';
import { nest } from '../../config/layer.js';
import { isOnnxPath } from '../../model/architecture.js';
import { layersAsOptions } from '../../model/inherited.js';
import { IN_CODE } from '../../options/code-options.js';
import { DEFINITION_KEY } from '../../options/own-options.js';
import { isForProtocol, isReadBy } from '../../options/protocols.js';
import type { FlatOptions } from '../../options/stored.js';
import type { TrainKey } from '../../options/train-options.js';
import { type Job, secretKeyOf } from '../session/job.js';
import type { Session } from '../session/session.js';

/** These options say where one attempt read and wrote its state, and a repeat must not use the same places. */
const NOT_REPEATED: readonly TrainKey[] = ['output', 'overwrite', 'checkpoint.path', 'tensorboard'];
/**
 * The defaults of these options differ between the command and the API, or between runs, and the file must
 * serve all.
 */
const ALWAYS_WRITTEN: readonly TrainKey[] = ['seed', 'data.train', 'data.testFraction', 'baseline.enabled'];
/** No file has this name, so a repeat fails rather than train on other rows. */
const IN_MEMORY = '<arrays in memory>';

function isInMemory(source: unknown): boolean {
  return [source].flat().some((part) => typeof part === 'object');
}

/** Several ranks give the results of one, and a repeat should not need MPI. */
function isRankCount({ spec }: Job, key: TrainKey): boolean {
  return key === 'nprocs' && spec.nprocs > 1;
}

function givenValue({ spec, seed, data }: Job, key: TrainKey): unknown {
  if (key === 'seed') return seed;
  if (key === 'algorithm' && typeof spec.byKey[key] !== 'string') return IN_CODE.toJSON();
  if (key === 'data.testFraction') return data.resolved[key];
  if (['data.train', 'data.test', 'privacy.publicData'].includes(key) && isInMemory(spec.byKey[key]))
    return IN_MEMORY;
  return spec.byKey[key];
}

/** The value in force of every option that the protocol uses, with `auto` and other data-dependent values resolved. */
export function resolvedOptions(job: Job): FlatOptions {
  const { spec, local, sync } = job;
  const { definition } = spec.chosen;
  // Comparisons show these, and so they must not claim a value where the algorithm goes its own way.
  const unused: TrainKey[] = (['local.steps', 'local.batchSize', 'sync.participants'] as const).filter(
    (key) => sync.ignored.includes(key),
  );
  if (sync.hasOwnGraph) unused.push('sync.topology');
  const all = {
    ...Object.fromEntries(
      spec.keys.filter((key) => !NOT_REPEATED.includes(key)).map((key) => [key, givenValue(job, key)]),
    ),
    algorithm: definition.name,
    nodes: job.nodes,
    rounds: job.rounds,
    ...job.data.resolved,
    // A file may move between two attempts.
    'model.type': isOnnxPath(spec.model.type) ? basename(spec.model.type) : job.architecture.type,
    ...(job.inheritsModel && layersAsOptions(spec.model, job.architecture)),
    'local.steps': local.epochs === undefined ? local.steps : undefined,
    'local.batchSize': spec.benchmark.batchSize ?? spec.local.batchSize,
    'local.learningRate': local.optimizer.learningRate,
    'sync.participants': sync.participants,
    'sync.topology': sync.matrix ? undefined : spec.sync.topology,
    'sync.rate': sync.rate,
    ...(sync.privacy && {
      'privacy.clip': sync.privacy.clip,
      'privacy.noise': sync.privacy.noise,
      'privacy.delta': sync.privacy.delta,
    }),
    'eval.every': job.evalEvery,
    'eval.nodes': job.curveNodes.length,
    ...Object.fromEntries(unused.filter((key) => !spec.origins.isGiven(key)).map((key) => [key, undefined])),
  };
  return Object.fromEntries(
    Object.entries(all).filter(
      ([key]) => isForProtocol(key, sync.protocol) || isReadBy(definition, key, sync.protocol),
    ),
  );
}

export function savedConfig({ job, backend, group }: Session): Record<string, unknown> {
  // With a seed, a repeat of a private run would be only a simulation.
  const isWithheld = (key: TrainKey): boolean => key === 'seed' && secretKeyOf(job) !== undefined;
  const isWritten = (key: TrainKey): boolean =>
    ALWAYS_WRITTEN.includes(key)
      ? !isWithheld(key)
      : job.spec.origins.isGiven(key) && !NOT_REPEATED.includes(key) && !isRankCount(job, key);
  return {
    ...nest(job.spec.keys.filter(isWritten).map((key) => [key, givenValue(job, key)])),
    [RESOLVED_KEY]: nest(
      Object.entries({
        ...resolvedOptions(job),
        backend: backend.name,
        threads: backend.threads,
        ...(group && { nprocs: group.ranks }),
        [DEFINITION_KEY]: job.spec.savedDefinition,
      }),
    ),
  };
}
