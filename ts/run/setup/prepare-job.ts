// From a config to a Job: reads the data, builds the model and resolves every `auto`.
import { refuseIgnored } from '../../algorithms/ignored.js';
import { resolveSync } from '../../algorithms/resolve-sync.js';
import { nodeOfLearner } from '../../algorithms/round/local.js';
import { CountedRows } from '../../data/dataset/counted-rows.js';
import { type PreparedData, prepareData } from '../../data/prepare.js';
import type { ReadingHooks } from '../../data/training-rows.js';
import { type BuiltModel, buildModel } from '../../model/build.js';
import { batchNormValues } from '../../model/estimates.js';
import { requireSavable } from '../../model/files/model-file.js';
import type { ModelShape } from '../../model/shape.js';
import { optionsInForce } from '../../options/in-force.js';
import type { Spec } from '../../options/spec.js';
import type { TrainConfig, TrainKey } from '../../options/train-options.js';
import { LocalSgdError } from '../../support/errors.js';
import { availableCores } from '../../support/machine/cores.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { hasNodeModels, type Job } from '../session/job.js';
import { AUTO_CURVES, estimateWork, evaluationSpacing } from '../session/work.js';
import type { Continuation } from './continuation.js';
import { resolveWithInit, type SpecWithInit } from './init.js';
import { largestShard, resolveLocal } from './local-settings.js';
import { threadsFor, windowFor, windowRoomOf } from './window.js';

interface JobHooks extends ReadingHooks {
  /** Data to reuse, from a job with the same data options whose rows have not yet moved to a backend. */
  readonly data?: PreparedData;
  /** Whether the caller deals with the options that the algorithm would ignore. */
  readonly allowsIgnored?: boolean;
  /** Without it, a private run is a simulation. */
  readonly continuation?: Continuation;
}

/** The nodes are evenly spaced, since neighbouring nodes often hold similar rows. */
function chooseCurveNodes(spec: Spec, nodes: number): number[] {
  const wanted = spec.eval.nodes;
  const count = Math.min(wanted === 'all' ? nodes : wanted === 'auto' ? AUTO_CURVES : wanted, nodes);
  return Array.from({ length: count }, (_, index) => Math.floor((index * nodes) / count));
}

function checkStopAt(spec: Spec, data: PreparedData): void {
  const { stopAt } = spec.eval;
  if (stopAt === undefined) return;
  if (data.testRows + data.validationRows === 0)
    throw spec.origins.error(
      'eval.stopAt',
      'needs test rows or validation rows, and there are none. Set --validation-fraction or --test-fraction.',
    );
  if (data.preprocessing.classes && stopAt > 1 && !spec.model.custom) {
    throw spec.origins.error('eval.stopAt', `is an accuracy, so it must be from 0 to 1; got ${stopAt}.`);
  }
}

function checkLabels({ model, origins }: Spec, { preprocessing }: PreparedData): void {
  const problem = model.custom
    ? 'a custom model reads its own rows'
    : !preprocessing.classes && 'this is a regression';
  if (problem)
    throw origins.error('attack.kind', `is labelflip, which needs classes to flip, but ${problem}.`);
}

/** One value has no variance. */
function checkBatchNorm(
  spec: Spec,
  { shardSizes, nodeNames }: PreparedData,
  shape: ModelShape,
  batchSize: number,
): void {
  if (batchNormValues(shape) !== 1) return;
  const problem = 'a batch norm of flat values needs at least 2 rows in a batch';
  if (batchSize === 1) throw spec.origins.error('local.batchSize', `is 1, but ${problem}.`);
  const node = shardSizes.indexOf(1);
  if (node >= 0)
    throw new LocalSgdError(
      'INVALID_OPTION',
      `Node ${show(nodeNames?.[node] ?? node)} has a single row, but ${problem}. Use fewer nodes, or group norm.`,
    );
}

async function prepareModel(
  { spec, init, network }: SpecWithInit,
  seed: number,
  warn: Warn,
  hooks: JobHooks | undefined,
): Promise<{ data: PreparedData; model: BuiltModel; rowIndices?: Int32Array }> {
  const { custom } = spec.model;
  if (custom) {
    const { buildCustomModel, prepareCustomData } = await import('./custom.js');
    return {
      ...(await prepareCustomData(spec.data, seed, warn)),
      model: await buildCustomModel(custom, spec.model.init, warn),
    };
  }
  const counted = (['data.train', 'data.test'] as const).find(
    (key) => spec.byKey[key] instanceof CountedRows,
  );
  if (counted)
    throw spec.origins.error(counted, 'has no features, so it is only for model.custom. Give { x, y }.');
  const data = hooks?.data ?? (await prepareData(spec.data, seed, warn, hooks, init));
  return { data, model: await buildModel(spec.model, data, seed, warn, init, network) };
}

export async function prepareJob(
  given: TrainConfig,
  seed: number,
  warn: Warn,
  hooks?: JobHooks,
  cores: number = availableCores(),
): Promise<Job> {
  const config = optionsInForce(given, warn);
  const withInit = await resolveWithInit(config, warn);
  const { spec, init, weightsLineage } = withInit;
  const { data, model, rowIndices } = await prepareModel(withInit, seed, warn, hooks);
  if (weightsLineage && (data.resolved['data.testFraction'] || data.validationRows || data.heldOutSizes))
    warn(
      'DATA',
      `The test rows are drawn anew, since only the weights of ${spec.model.init} are taken. If it has seen some of them, the test scores flatter it.`,
    );
  const { custom } = spec.model;
  checkStopAt(spec, data);
  const lineage = init ? { ...init.lineage, splits: init.splits } : weightsLineage;
  // A split's record has the count and a checksum of its rows.
  const hidesRows = spec.data.isPrivate && spec.privacy.noise !== 0;
  const splits = hidesRows ? (lineage?.splits ?? []) : [...(weightsLineage?.splits ?? []), ...data.splits];
  if (!custom) requireSavable({ ...model, preprocessing: data.preprocessing, lineage: { splits } });
  const nodes = data.shardSizes.length;
  const parameters = model.shape.parameters.count;
  const plain = await resolveSync(spec, data, model.shape, seed, warn);
  if (plain.flipsLabels) checkLabels(spec, data);
  const { local, rounds } = resolveLocal(spec, data, model.shape, warn);
  const privacy = spec.data.isPrivate
    ? (await import('./privacy.js')).resolvePrivacy(
        spec,
        { seed, rounds, data, sync: plain, lineage },
        hooks?.continuation,
        warn,
      )
    : undefined;
  const resolved = { ...plain, privacy };
  checkBatchNorm(spec, data, model.shape, local.batchSize);
  const baselineRepeat = spec.baseline.enabled ? spec.baseline.repeat : 0;
  const threads = threadsFor(spec.threads, cores);
  const { bandwidth, rowSeconds } = spec.network;
  const network = bandwidth === undefined ? undefined : { bandwidth, rowSeconds };
  const window = windowFor(windowRoomOf(spec.backend, threads), parameters);
  const settings = {
    seed,
    local,
    sync: resolved,
    window,
    network,
    shape: model.shape,
    shardSizes: data.shardSizes,
  };
  const habits = resolved.isStandardRule
    ? undefined
    : await (await import('../../algorithms/trial.js')).tryAlgorithm(spec, settings);
  const sync = { ...resolved, ...habits, ...(habits?.hasOwnGraph && { spectralGap: undefined }) };
  if (!hooks?.allowsIgnored) {
    refuseIgnored(spec, sync.ignored, warn);
    // These have only been warned of. They must not reach the `auto` rate, the summary or config.json.
    const dropped = (sync.ignored as TrainKey[]).filter(spec.changed);
    const rest = dropped.reduce((kept, key) => kept.without(key), config);
    if (dropped.length > 0) return prepareJob(rest, seed, () => {}, { ...hooks, data }, cores);
  }
  const work = estimateWork({ shape: model.shape, data, local, sync, baselineRepeat }, custom !== undefined);
  const evalEvery = spec.eval.every;
  return {
    ...model,
    spec,
    seed,
    nodes,
    rounds,
    threads,
    data,
    inheritsModel: init !== undefined,
    lineage: { start: lineage?.start, splits },
    parameters,
    local,
    sync,
    network,
    window,
    baselineRepeat,
    evalEvery:
      evalEvery === 'auto' ? evaluationSpacing(rounds, work.nodes, work.evaluation, model.shape) : evalEvery,
    watchesGoal: evalEvery === 'auto' && spec.eval.stopAt !== undefined,
    curveNodes: hasNodeModels(sync) ? chooseCurveNodes(spec, sync.honestNodes) : [],
    roundWork: work.round,
    callbacks: {
      model: custom &&
        rowIndices && {
          custom,
          rowIndices,
          nodeOf: (learner) => nodeOfLearner(nodes, learner),
          batchSize: Math.min(local.batchSize, largestShard(data)),
        },
      aggregate: spec.sync.aggregate,
    },
  };
}
