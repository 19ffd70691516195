// The errors and warnings for a run that diverges or fails to learn.
import { LocalSgdError } from '../../support/errors.js';
import { percent } from '../../support/figures.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted, grouped, rounded, show } from '../../support/wording.js';
import type { Job } from './job.js';
import { decidingScores, type Metrics } from './metrics.js';

/** How many times too large a disagreement or a loss is before it counts as exploded. */
const EXPLOSION = 10;
/** A run has diverged if its loss is above this many times a constant prediction's, and above its starting loss. */
export const DIVERGENCE = 1000;
/** Rounding can leave an untrained model a hair above the constant prediction that it equals. */
const CONSTANT_MARGIN = 1.001;

function advice({ local, data, sync, callbacks }: Job): string {
  const rate = local.optimizer.learningRate;
  if (sync.privacy?.noise)
    return `Try a lower --dp-clip than ${sync.privacy.clip}, more participants or a lower learning rate than ${rate}.`;
  const scaling = callbacks.model
    ? ', or check the gradient'
    : data.preprocessing.featureScaling
      ? ''
      : ', or standardize the features';
  const meshAdvice =
    sync.protocol === 'mesh' && sync.encoding.compressor
      ? `, or a sync.rate below ${rounded(sync.rate, 2)}`
      : '';
  const serverAdvice =
    sync.protocol === 'server' && sync.optimizer.learningRate > 1 ? ', or a lower server.learningRate' : '';
  const own = sync.isBuiltIn
    ? ''
    : ` Or ${sync.rule.name} may divide by 0, or take a root or a log of less than 0.`;
  return `Try a lower learning rate than ${rate}, such as -lr ${rounded(rate / 10, 2)}${meshAdvice}${serverAdvice}${scaling}.${own}`;
}

export function serverDivergenceError({ sync }: Job, round: number): LocalSgdError {
  return new LocalSgdError(
    'DIVERGED',
    `Training diverged in round ${round}: the server's weights are no longer finite. Try a lower server.learningRate than ${sync.optimizer.learningRate}, or a lower -lr.`,
  );
}

export function divergenceError(job: Job, round: number, symptom: string): LocalSgdError {
  return new LocalSgdError('DIVERGED', `Training diverged in round ${round}: ${symptom}. ${advice(job)}`);
}

export function requireFiniteResults(job: Job, round: number, results: Float64Array): void {
  if (results.every(Number.isFinite)) return;
  if (round > 0) throw divergenceError(job, round, 'the loss is no longer finite');
  throw new LocalSgdError(
    'INVALID_DATA',
    job.callbacks.model
      ? 'The loss that model.custom gives is not finite before training.'
      : 'The loss is not finite before training: the features or the starting weights are too large for float32.',
  );
}

/** How the last evaluation shows that training has diverged, if it does. */
function divergenceSymptom({ data, callbacks, spec }: Job, history: readonly Metrics[]): string | undefined {
  const [first, last] = [history[0], history[history.length - 1]];
  // A Trainer that was only stepped has no score of round 0. Drawn weights begin near a constant prediction.
  const isDrawn = !callbacks.model && spec.model.init === undefined;
  const start = first.round > 0 && isDrawn ? data.constantLoss : first.trainLoss;
  // A custom loss has no constant prediction to compare with, and may start at 0.
  const usual = callbacks.model ? Math.max(Math.abs(start), 1) : data.constantLoss;
  if (last.trainLoss <= Math.max(start, DIVERGENCE * usual)) return undefined;
  // The rows that got a node skipped are in the training loss too, however well the model does on all others.
  const [before, now] = [first, last].map((scores) => decidingScores(scores).loss ?? 0);
  if (last.skipped && now <= Math.max(before, DIVERGENCE * usual)) return undefined;
  const against = callbacks.model
    ? `it began at ${rounded(start)}`
    : `a constant prediction has ${rounded(usual)}`;
  return `the training loss has grown to ${rounded(last.trainLoss)}, where ${against}`;
}

/** Call this only at a run's end: a spike may pass, and the evaluation cadence must not decide whether a run fails. */
export function requireNotDiverged(job: Job, history: readonly Metrics[]): void {
  // One node's wild rows can make the loss huge, and where a server guards against single nodes none may stop the run.
  if (job.sync.aggregation || job.sync.privacy) return;
  const symptom = history.length > 0 && divergenceSymptom(job, history);
  if (!symptom) return;
  const { round } = history[history.length - 1];
  throw new LocalSgdError('DIVERGED', `Training diverged by round ${round}: ${symptom}. ${advice(job)}`);
}

/**
 * Only the last evaluation is used, so that the cadence cannot change the verdict. Nodes on non-IID shards
 * may be far apart and still train well, so where their losses are known, those must be far too high as well.
 */
function isFlyingApart({ data }: Job, { disagreement, nodes }: Metrics, weights: Float32Array): boolean {
  const size = weights.reduce((total, weight) => total + weight * weight, 0);
  if (!nodes) return disagreement > EXPLOSION ** 3 * size;
  const meanLoss = sum(nodes.map(({ trainLoss }) => trainLoss)) / nodes.length;
  return disagreement > EXPLOSION * size && meanLoss > EXPLOSION * data.constantLoss;
}

/** Yields each problem as a kind and a message, so that a caller which asks repeatedly can warn once for each kind. */
export function* trainingProblems(job: Job, history: readonly Metrics[]): Generator<[string, string]> {
  const [first, last] = [history[0], history[history.length - 1]];
  if (last.skipped) {
    const times = counted(last.skipped, 'time');
    yield [
      'skipped',
      `A node's round was skipped ${times}, because its weights were no longer finite. ${advice(job)}`,
    ];
  }
  if (last.shortRounds)
    yield [
      'short',
      `Too few nodes came to ${grouped(last.shortRounds)} of ${counted(last.round, 'round')} for the aggregator, so those changed nothing.`,
    ];
  const symptom = divergenceSymptom(job, history);
  if (symptom) yield ['diverging', `Training is diverging: ${symptom}. ${advice(job)}`];
  const callback = job.callbacks.model
    ? 'model.custom.gradient'
    : job.callbacks.aggregate && 'sync.aggregate';
  if (callback && last.samples > first.samples && last.trainLoss === first.trainLoss)
    yield ['unmoved', `Training has not changed the loss at all. Does ${callback} write into out?`];
}

/** Where one class is common, an accuracy can look good and mean nothing. */
function warnOfConstantAnswer({ data, callbacks }: Job, last: Metrics, warn: Warn): void {
  const { commonest, preprocessing } = data;
  const accuracy = last.testAccuracy ?? last.trainAccuracy;
  if (callbacks.model || !commonest || accuracy === undefined || accuracy > commonest.accuracy + 1e-12)
    return;
  const [label, rows] = [preprocessing.classes?.[commonest.index], data.testRows > 0 ? 'test' : 'training'];
  warn(
    'TRAINING',
    `Always answering ${show(label)} does as well as the model: it is right for ${percent(commonest.accuracy)} of the ${rows} rows, and the model for ${percent(accuracy)}.`,
  );
}

export function warnOfPoorResult(
  job: Job,
  history: readonly Metrics[],
  weights: Float32Array,
  warn: Warn,
): void {
  const last = history[history.length - 1];
  // Class weights give up some loss and accuracy on purpose, so a constant answer may beat a good model by those.
  const isJudged = last.round > 0 && !job.data.classWeights;
  for (const [, message] of trainingProblems(job, history)) warn('TRAINING', message);
  if (isFlyingApart(job, last, weights)) {
    warn(
      'TRAINING',
      `The nodes are flying apart: their disagreement has grown to ${rounded(last.disagreement)}. ${advice(job)}`,
    );
  } else if (!isJudged) return;
  else if (last.trainLoss > CONSTANT_MARGIN * job.data.constantLoss) {
    const losses = `its training loss is ${rounded(last.trainLoss)} against ${rounded(job.data.constantLoss)}`;
    const isImproving = last.trainLoss <= history[0].trainLoss;
    warn(
      'TRAINING',
      `The model ended worse than a constant prediction: ${losses}. ${isImproving ? 'Try more rounds or a higher learning rate.' : advice(job)}`,
    );
  } else warnOfConstantAnswer(job, last, warn);
}
