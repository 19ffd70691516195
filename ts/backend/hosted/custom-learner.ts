import { setImmediate as nextTurn } from 'node:timers/promises';
import { NO_SLOT, type Operand, valueAt } from '../../plan/operands.js';
import type { Stage } from '../../plan/stages.js';
import { readShuffled } from '../../random/shuffle.js';
import { LocalSgdError } from '../../support/errors.js';
import { range } from '../../support/numbers.js';
import { show } from '../../support/wording.js';
import { type Backend, type BackendSpec, counterCount, NO_ACCURACY } from '../backend.js';
import type { PlanQueue } from '../plan-queue.js';
import { stepFlat } from '../stepping.js';
import type { CustomScores, HostCalls, StepContext } from './callbacks.js';

const SCORED_ROWS = 1024;
/** After synchronous callbacks have held the event loop this long, it gets a turn. */
const SLICE_MILLISECONDS = 4;

export function refuseAnswer(caller: string, problem: string): never {
  throw new LocalSgdError('INVALID_OPTION', `${caller} ${problem}.`);
}

function scoresOf(answer: number | CustomScores): CustomScores {
  const scores = typeof answer === 'number' ? { loss: answer } : answer;
  const { loss, accuracy = 0 } = scores ?? {};
  if (typeof loss === 'number' && typeof accuracy === 'number' && accuracy >= 0 && accuracy <= 1)
    return scores;
  return refuseAnswer(
    'model.custom.evaluate',
    `must give a loss, or { loss, accuracy } with an accuracy from 0 to 1; got ${show(answer)}`,
  );
}

interface Trained {
  readonly stayedFinite: boolean;
  /** The mean over the steps that were taken. */
  readonly loss: number;
}

/** Trains and scores the slots of a backend with a caller's model, and that backend's optimizer kernel. */
export class CustomLearner {
  /** The nodes' counters, laid out as in `Backend.readCounters`. */
  readonly counters: Float64Array;
  private readonly spec: BackendSpec;
  private readonly model: NonNullable<HostCalls['model']>;
  private readonly slots: Backend;
  private readonly queue: PlanQueue;
  private readonly gradient: Float32Array;
  private lastTurn = 0;

  constructor(spec: BackendSpec, model: NonNullable<HostCalls['model']>, slots: Backend, queue: PlanQueue) {
    this.spec = spec;
    this.model = model;
    this.slots = slots;
    this.queue = queue;
    this.counters = new Float64Array(counterCount(spec) - 1);
    this.gradient = new Float32Array(spec.shape.parameters.count);
  }

  /** If the loss or the weights do not stay finite, the node is left as it began. */
  async train(training: Stage<'train'>, position: number, node: number, round: number): Promise<Trained> {
    const { counters, slots } = this;
    const { optimizer, proximal, resetsState } = training;
    const slotOf = (operand: Operand): number => valueAt(operand, position, node);
    const read = (operand: Operand): Float32Array | undefined =>
      slotOf(operand) === NO_SLOT ? undefined : slots.readSlots(slotOf(operand), 1);
    const start = read(training.from) ?? slots.readSlots(slotOf(training.weights), 1);
    const moments = [training.firstMoment, training.secondMoment].filter(
      (operand) => slotOf(operand) !== NO_SLOT,
    );
    const state = moments.map((operand) =>
      resetsState ? new Float32Array(start.length) : slots.readSlots(slotOf(operand), 1),
    );
    const stepsTakenAt = counters.length / 2 + node;
    if (resetsState) counters[stepsTakenAt] = 0;
    const learner = {
      weights: start.slice(),
      firstMoment: state.at(0),
      secondMoment: state.at(1),
      stepsTaken: counters[stepsTakenAt],
      anchor: proximal === 0 ? undefined : (read(training.anchor) ?? start),
      proximal,
      correction: read(training.correction),
    };

    const steps = slotOf(training.steps);
    const batchSize = Math.min(training.batchSize, this.spec.shards[2 * node + 1]);
    const threads = slots.name === 'js' ? undefined : slots.threads;
    let stayedFinite = true;
    let [step, losses] = [0, 0];
    for (; step < steps && stayedFinite; step++, learner.stepsTaken++) {
      const rows = this.batch(node, counters[node] + step * batchSize, batchSize);
      const loss = await this.lossAndGradient(learner.weights, rows, this.contextOf(node, round));
      losses += loss;
      stayedFinite = Number.isFinite(loss) && stepFlat(optimizer, learner, this.gradient, threads);
    }
    counters[node] += steps * batchSize;
    slots.writeSlots(slotOf(training.weights), stayedFinite ? learner.weights : start);
    const trained = { stayedFinite, loss: losses / Math.max(step, 1) };
    if (!stayedFinite) return trained;
    counters[stepsTakenAt] += steps;
    if (!resetsState)
      for (const [i, operand] of moments.entries()) slots.writeSlots(slotOf(operand), state[i]);
    return trained;
  }

  /** Writes the gradient on the node's next batch into its target, and returns that batch's loss. */
  async findGradient(
    stage: Stage<'gradient'>,
    position: number,
    node: number,
    round: number,
  ): Promise<number> {
    const { counters, slots } = this;
    const batchSize = Math.min(stage.batchSize, this.spec.shards[2 * node + 1]);
    const weights = slots.readSlots(valueAt(stage.weights, position, node), 1);
    const rows = this.batch(node, counters[node], batchSize);
    const loss = await this.lossAndGradient(weights, rows, this.contextOf(node, round));
    slots.writeSlots(valueAt(stage.target, position, node), this.gradient);
    if (stage.advances) counters[node] += batchSize;
    return loss;
  }

  async shardLoss(slot: number, node: number): Promise<number> {
    const [firstRow, rowCount] = this.spec.shards.subarray(2 * node);
    const [loss] = await this.score(slot, firstRow, rowCount);
    return loss;
  }

  /** Returns the mean loss and the accuracy. */
  async score(slot: number, firstRow: number, rowCount: number): Promise<number[]> {
    const { custom, rowIndices, batchSize } = this.model;
    const scored = this.slots.readSlots(slot, 1);
    const weights = new Float32Array(scored.length);
    const most = custom.evaluate ? SCORED_ROWS : batchSize;
    let [loss, correct] = [0, 0];
    for (let done = 0; done < rowCount; done += most) {
      const count = Math.min(most, rowCount - done);
      const rows = rowIndices.slice(firstRow + done, firstRow + done + count);
      // Each call gets a fresh copy, so that one which writes to the weights cannot change the next score.
      weights.set(scored);
      const scores = custom.evaluate
        ? scoresOf(await this.answer('evaluate', custom.evaluate(weights, rows), weights))
        : { loss: await this.lossAndGradient(weights, rows, {}) };
      loss += count * scores.loss;
      correct += count * (scores.accuracy ?? Number.NaN);
    }
    return [loss / rowCount, Number.isNaN(correct) ? NO_ACCURACY : correct / rowCount];
  }

  private contextOf(learner: number, round: number): StepContext {
    return { node: this.model.nodeOf?.(learner) ?? learner, round };
  }

  private batch(node: number, position: number, size: number): Int32Array {
    const { shards, shuffleKey } = this.spec;
    const rows = range(size);
    if (size < shards[2 * node + 1]) readShuffled(shuffleKey, node, shards[2 * node + 1], position, rows);
    for (let i = 0; i < size; i++) rows[i] = this.model.rowIndices[shards[2 * node] + rows[i]];
    return rows;
  }

  private async lossAndGradient(
    weights: Float32Array,
    rows: Int32Array,
    context: StepContext,
  ): Promise<number> {
    const given = this.model.custom.gradient(weights, rows, this.gradient.fill(0), context);
    const loss = await this.answer('gradient', given, weights);
    if (typeof loss === 'number') return loss;
    return refuseAnswer('model.custom.gradient', `must give the loss, as a number; got ${show(loss)}`);
  }

  private async answer<Answer>(
    name: string,
    given: Answer | PromiseLike<Answer>,
    weights: Float32Array,
  ): Promise<Answer> {
    const answer = await given;
    if (performance.now() - this.lastTurn > SLICE_MILLISECONDS) {
      await nextTurn();
      this.lastTurn = performance.now();
    }
    this.queue.requireOpen();
    if (weights.length === 0 || this.gradient.length === 0)
      refuseAnswer(`model.custom.${name}`, 'transferred an array that was only lent to it. Transfer a copy');
    return answer;
  }
}
