import { stepsFor } from '../../algorithms/round/local.js';
import { scheduleOf } from '../../algorithms/round/schedule.js';
import type { LocalSettings } from '../../algorithms/round/settings.js';
import { optimizerOf } from '../../algorithms/spec.js';
import type { PreparedData } from '../../data/prepare.js';
import type { ModelShape } from '../../model/shape.js';
import type { Spec } from '../../options/spec.js';
import { MAX_COUNT } from '../../plan/plan.js';
import type { Warn } from '../../support/warnings.js';
import { grouped } from '../../support/wording.js';
import { autoRate } from './auto-rate.js';

/** What `auto` is where no rows may be looked at. */
const GUESSED_RATE = 0.01;

export function largestShard({ shardSizes }: PreparedData): number {
  return shardSizes.reduce((most, size) => Math.max(most, size));
}

/** How the nodes train, and for how many rounds. */
export function resolveLocal(
  spec: Spec,
  data: PreparedData,
  shape: ModelShape,
  warn: Warn,
): { local: LocalSettings; rounds: number } {
  const { steps, epochs, proximal, learningRate: given, schedule, keepState } = spec.local;
  const batch = spec.benchmark.batchSize ?? spec.local.batchSize;
  const length = { steps, epochs, batchSize: batch === 'full' ? MAX_COUNT : batch };
  if (stepsFor(length, data.trainRows) > MAX_COUNT) {
    throw spec.origins.error('local.epochs', `comes to more than ${grouped(MAX_COUNT)} steps in a round.`);
  }
  const maxSteps = spec.benchmark.maxStep ?? Infinity;
  const roundsToMax = Math.ceil(maxSteps / stepsFor(length, largestShard(data)));
  const rounds =
    maxSteps < Infinity && !spec.origins.isSet('rounds') ? roundsToMax : Math.min(spec.rounds, roundsToMax);

  const optimizer = optimizerOf(spec.local, 1);
  const rows = spec.data.isPrivate ? data.publicRows : data;
  const isGuess = given === 'auto' && optimizer.kind === 'sgd' && (spec.model.custom !== undefined || !rows);
  if (isGuess)
    warn(
      'OPTION',
      spec.model.custom
        ? `No rate can be derived for a custom model, so it trains at ${GUESSED_RATE}. Set local.learningRate.`
        : `No rate may be derived from private rows, so the nodes train at ${GUESSED_RATE}. Set --lr, or add --public-data.`,
    );
  const rate = isGuess
    ? GUESSED_RATE
    : given === 'auto'
      ? autoRate(rows ?? data, shape, optimizer, length.batchSize, proximal)
      : given;
  const local = {
    ...length,
    maxSteps,
    optimizer: { ...optimizer, learningRate: rate },
    schedule: scheduleOf(schedule, rounds),
    proximal,
    keepsState: keepState,
    undoesFaults: spec.sync.onNonFinite === 'skip',
  };
  return { local, rounds };
}
