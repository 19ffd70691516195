import type { NetworkSettings } from '../../algorithms/costs.js';
import { resolveSync, type SyncSettings } from '../../algorithms/resolve-sync.js';
import { type LocalSettings, stepsFor } from '../../algorithms/round/local.js';
import type { HostCalls } from '../../backend/hosted/callbacks.js';
import { MAX_THREADS } from '../../backend/select.js';
import { CountedRows } from '../../data/dataset/counted-rows.js';
import { checksumOf } from '../../data/partition/checksums.js';
import { type PreparedData, prepareData } from '../../data/prepare.js';
import type { ReadingHooks } from '../../data/training-rows.js';
import { type BuiltModel, buildModel } from '../../model/build.js';
import { type Lineage, requireSavable } from '../../model/files/model-file.js';
import { optionsInForce } from '../../options/in-force.js';
import { optionError } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import { Model } from '../../predict/model.js';
import { availableCores } from '../../support/machine/cores.js';
import type { Warn } from '../../support/warnings.js';
import { evaluationSpacing, planningWork, rowWork, trainingWork } from '../session/work.js';
import { type Init, readInit } from './init.js';
import { resolveLocal } from './local-settings.js';

/** The server's cohort passes through about this much memory, but keeps every thread busy. */
const WINDOW_BYTES = 32e6;
const WINDOW_PER_THREAD = 4;
/** Of streaming one parameter through an average, or a compressor. */
const AVERAGING_WORK = 12;
const COMPRESSION_WORK = 100;
const AUTO_CURVES = 8;
/** A guess at how much more a caller's model takes over a parameter than ours does. */
const CUSTOM_WORK = 100;

/** Everything about a run that is settled before its first step, with no `auto` left. */
export interface Job extends BuiltModel {
  readonly config: TrainConfig;
  readonly seed: number;
  readonly nodes: number;
  readonly rounds: number;
  readonly threads: number;
  readonly data: PreparedData;
  /** The saved model that it goes on from. */
  readonly init?: Init;
  /** The past of a saved model of which it takes only the weights. */
  readonly borrowed?: Lineage;
  readonly parameters: number;
  readonly local: LocalSettings;
  readonly sync: SyncSettings;
  /** Present when the clock is simulated. */
  readonly network?: NetworkSettings;
  /** How many of the server's cohort train at once. */
  readonly window: number;
  /** 0 for no baseline. */
  readonly baselineRepeat: number;
  /** 0 for the first and last round only. */
  readonly evalEvery: number;
  /** Whether `eval.stopAt` is looked at between evaluations too, after every round. */
  readonly watchesGoal: boolean;
  /** The nodes that get curves of their own. */
  readonly curveNodes: readonly number[];
  readonly roundWork: number;
  readonly host: HostCalls;
}

export interface JobHooks extends ReadingHooks {
  /** Of a job that differs only in options which leave the rows alone, and that has not been loaded. */
  readonly data?: PreparedData;
}

/** Evenly spaced, since neighbouring nodes often hold like rows. */
function chooseCurveNodes(config: TrainConfig, nodes: number): number[] {
  const wanted = config.get('eval.nodes');
  const count = Math.min(wanted === 'all' ? nodes : wanted === 'auto' ? AUTO_CURVES : wanted, nodes);
  return Array.from({ length: count }, (_, index) => Math.floor((index * nodes) / count));
}

function checkStopAt(config: TrainConfig, data: PreparedData): void {
  const stopAt = config.get('eval.stopAt');
  if (stopAt === undefined) return;
  if (data.testRows === 0)
    throw optionError(config, 'eval.stopAt', 'needs test rows, and there are none. Set --test-fraction.');
  if (data.preprocessing.classes && stopAt > 1 && !config.get('model.custom')) {
    throw optionError(config, 'eval.stopAt', `is an accuracy, so it must be from 0 to 1; got ${stopAt}.`);
  }
}

async function prepareModel(
  config: TrainConfig,
  seed: number,
  warn: Warn,
  hooks: JobHooks | undefined,
  init: Init | undefined,
): Promise<{ data: PreparedData; model: BuiltModel; rowIndices?: Int32Array }> {
  const custom = config.get('model.custom');
  if (custom) {
    const { buildCustomModel, prepareCustomData } = await import('./custom.js');
    return {
      ...(await prepareCustomData(config, seed, warn)),
      model: await buildCustomModel(config, custom),
    };
  }
  const counted = (['data.train', 'data.test'] as const).find(
    (key) => config.get(key) instanceof CountedRows,
  );
  if (counted)
    throw optionError(config, counted, 'has no features, so it is only for model.custom. Give { x, y }.');
  const data = hooks?.data ?? (await prepareData(config, seed, warn, hooks, init));
  return { data, model: await buildModel(config, data, seed, init) };
}

function splitsOf(data: PreparedData, borrowed: Lineage | undefined): Lineage['splits'] {
  return [...(borrowed?.splits ?? []), ...data.splits];
}

export function threadsFor(config: TrainConfig, cores: number): number {
  const wanted = config.get('threads');
  return wanted === 'auto' ? Math.min(cores, MAX_THREADS) : wanted;
}

export function windowFor(threads: number, parameters: number): number {
  return Math.max(WINDOW_PER_THREAD * threads, Math.floor(WINDOW_BYTES / (4 * parameters + 64)));
}

export async function prepareJob(
  given: TrainConfig,
  seed: number,
  warn: Warn,
  hooks?: JobHooks,
  cores: number = availableCores(),
): Promise<Job> {
  const { config, init, borrowed } = await readInit(optionsInForce(given, warn), warn);
  const { data, model, rowIndices } = await prepareModel(config, seed, warn, hooks, init);
  if (borrowed && data.resolved['data.testFraction'])
    warn(
      'DATA',
      `The test rows are drawn anew, since only the weights of ${config.get('model.init')} are taken. If it has seen some of them, the test scores flatter it.`,
    );
  const custom = config.get('model.custom');
  checkStopAt(config, data);
  if (!custom)
    requireSavable({
      ...model,
      preprocessing: data.preprocessing,
      lineage: { splits: splitsOf(data, borrowed) },
    });
  const nodes = data.shardSizes.length;
  const parameters = model.shape.parameters.count;
  const sync = await resolveSync(config, data.shardSizes, model.shape, seed, warn);
  const { local, rounds } = resolveLocal(config, data, model.shape, warn);
  const baselineRepeat = config.get('baseline.enabled') ? config.get('baseline.repeat') : 0;
  const threads = threadsFor(config, cores);
  const bandwidth = config.get('network.bandwidth');

  const isServed = sync.protocol === 'server';
  const workPerRow = rowWork(model.shape, data) * (custom ? CUSTOM_WORK : 1);
  const workOf = (rows: number): number =>
    trainingWork(stepsFor(local, rows), Math.min(local.batchSize, rows), workPerRow);
  const senders = Math.min(
    sync.protocol === 'gossip' ? sync.groups * sync.participants : sync.participants,
    nodes,
  );
  const nodesWork =
    (isServed ? sync.participants : nodes) * workOf(data.trainRows / nodes) +
    senders * parameters * (sync.encoding.compressor ? COMPRESSION_WORK : AVERAGING_WORK);
  // Of a usual evaluation, so that runs which score other nodes still share their rounds.
  const scoringWork = (data.trainRows + data.testRows) * workPerRow;
  const evaluationWork = isServed
    ? scoringWork
    : (1 + Math.min(nodes, AUTO_CURVES)) * scoringWork + nodes * parameters * AVERAGING_WORK;
  const evalEvery = config.get('eval.every');
  return {
    ...model,
    config,
    seed,
    nodes,
    rounds,
    threads,
    data,
    init,
    borrowed,
    parameters,
    local,
    sync,
    network:
      bandwidth === undefined ? undefined : { bandwidth, rowSeconds: config.get('network.rowSeconds') },
    window: windowFor(threads, parameters),
    baselineRepeat,
    evalEvery: evalEvery === 'auto' ? evaluationSpacing(rounds, nodesWork, evaluationWork) : evalEvery,
    watchesGoal: evalEvery === 'auto' && config.get('eval.stopAt') !== undefined,
    curveNodes: isServed ? [] : chooseCurveNodes(config, nodes),
    roundWork: nodesWork + planningWork(sync, parameters) + baselineRepeat * workOf(data.trainRows),
    host: {
      model: custom &&
        rowIndices && {
          custom,
          rowIndices,
          batchSize: Math.min(
            local.batchSize,
            data.shardSizes.reduce((a, b) => Math.max(a, b)),
          ),
        },
      aggregate: config.get('sync.aggregate'),
    },
  };
}

/** The run's model, with these weights. */
export function modelOf(
  { architecture, data, init, borrowed, startingWeights }: Job,
  weights: Float32Array,
): Model {
  const start = (init?.lineage ?? borrowed)?.start ?? checksumOf(startingWeights());
  return new Model({
    architecture,
    preprocessing: data.preprocessing,
    lineage: { start, splits: splitsOf(data, borrowed) },
    weights,
  });
}
