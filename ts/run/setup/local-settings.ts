import { optimizerOf } from '../../algorithms/resolve-sync.js';
import { type LocalSettings, stepsFor } from '../../algorithms/round/local.js';
import { scheduleOf } from '../../algorithms/round/schedule.js';
import type { PreparedData } from '../../data/prepare.js';
import type { ModelShape } from '../../model/shape.js';
import { optionError } from '../../options/place.js';
import type { TrainConfig } from '../../options/train-options.js';
import { MAX_COUNT } from '../../plan/plan.js';
import type { Warn } from '../../support/warnings.js';
import { grouped } from '../../support/wording.js';
import { autoRate } from './auto-rate.js';

const CUSTOM_RATE = 0.01;

/** How the nodes train, and for how many rounds. */
export function resolveLocal(
  config: TrainConfig,
  data: PreparedData,
  shape: ModelShape,
  warn: Warn,
): { local: LocalSettings; rounds: number } {
  const batch = config.get('benchmark.batchSize') ?? config.get('local.batchSize');
  const length = {
    steps: config.get('local.steps'),
    epochs: config.get('local.epochs'),
    batchSize: batch === 'full' ? MAX_COUNT : batch,
  };
  if (stepsFor(length, data.trainRows) > MAX_COUNT) {
    throw optionError(config, 'local.epochs', `comes to more than ${grouped(MAX_COUNT)} steps in a round.`);
  }
  const maxSteps = config.get('benchmark.maxStep') ?? Infinity;
  const largestShard = data.shardSizes.reduce((most, size) => Math.max(most, size));
  const roundsToMax = Math.ceil(maxSteps / stepsFor(length, largestShard));
  const rounds =
    maxSteps < Infinity && !config.isSet('rounds')
      ? roundsToMax
      : Math.min(config.get('rounds'), roundsToMax);

  const proximal = config.get('local.proximal');
  const given = config.get('local.learningRate');
  const optimizer = optimizerOf(config, 'local', 1);
  const isGuess = given === 'auto' && optimizer.kind === 'sgd' && config.get('model.custom') !== undefined;
  if (isGuess)
    warn(
      'OPTION',
      `No rate can be derived for a custom model, so it trains at ${CUSTOM_RATE}. Set local.learningRate.`,
    );
  const rate = isGuess
    ? CUSTOM_RATE
    : given === 'auto'
      ? autoRate(data, shape, optimizer, length.batchSize, proximal)
      : given;
  const local = {
    ...length,
    maxSteps,
    optimizer: { ...optimizer, learningRate: rate },
    schedule: scheduleOf(config.get('local.schedule'), rounds),
    proximal,
    keepsState: config.get('local.keepState'),
    undoesFaults: config.get('sync.onNonFinite') === 'skip',
  };
  return { local, rounds };
}
