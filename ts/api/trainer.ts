/// <reference lib="esnext.disposable" preserve="true" />

import type { Config } from '../config/config.js';
import type { Options } from '../config/option.js';
import { requireFinite, requireVector } from '../kernels/vectors.js';
import type { CustomWeights } from '../model/files/custom-weights.js';
import { originsOf } from '../options/origins.js';
import type { TrainOptions, TrainTable } from '../options/train-options.js';
import { MAX_COUNT } from '../plan/plan.js';
import type { Model } from '../predict/model.js';
import { encodeCheckpoint } from '../run/persistence/checkpoint/checkpoint.js';
import type { Identity } from '../run/persistence/checkpoint/identity.js';
import { requireNotDiverged, trainingProblems } from '../run/session/diagnostics.js';
import { type History, historyFullError } from '../run/session/history.js';
import { modelOf, secretKeyOf } from '../run/session/job.js';
import { hasEnded, isEvaluationDue, nextEvaluation } from '../run/session/loop.js';
import { copyOf, type Metrics } from '../run/session/metrics.js';
import { Session } from '../run/session/session.js';
import { readSessionWeights, writeSessionWeights } from '../run/session/weights.js';
import { abortError, requireNotAborted } from '../run/setup/abort.js';
import { prepareRun, warnOfOtherRounding } from '../run/setup/prepare-run.js';
import { refuseArgument, requireKnownKeys, requirePath, requireWhole } from '../support/arguments.js';
import { FileKinds } from '../support/file-kinds.js';
import { writeOutput } from '../support/output.js';
import { type Warn, warnThrough } from '../support/warnings.js';
import { grouped, show } from '../support/wording.js';
import { checkCallbacks, type OptionsWith, type OptionsWithModule, ownConfig } from './arguments.js';
import type { CustomOptions, TrainCallbacks } from './train.js';
import { TrainerLock } from './trainer-lock.js';

export type TrainerCallbacks = Omit<TrainCallbacks, 'onMetrics'>;

export interface RunOptions {
  /** Pauses training at the end of the round under way. */
  readonly signal?: AbortSignal;
}

/**
 * Lets your own loop drive training. It runs one operation at a time, and pauses only between rounds.
 *
 * @example
 * const trainer = await Trainer.create({ nodes: 10, data: { train: { x, y } } });
 * for await (const { trainLoss } of trainer.run()) if (trainLoss < 0.1) break;
 * await trainer.save('checkpoint.safetensors');
 * await trainer.close();
 */
export class Trainer<Result extends Model | CustomWeights = Model> implements AsyncDisposable {
  readonly nodes: number;
  /** The length of a weight vector. */
  readonly parameters: number;
  /** The seed in use, also if it was drawn at random or restored from a checkpoint. */
  readonly seed: number;
  readonly backend: string;
  readonly #lock: TrainerLock<Session>;
  readonly #progress: Session['progress'];
  readonly #identity: Identity;
  readonly #history: History;
  /** Counts the calls of `pause`, so that a loop can tell whether one came since it began. */
  #pauses = 0;
  #stopper: AbortController | undefined;
  /** Whether `setWeights` has been called since the last evaluation, whose scores are then stale. */
  #wasSet = false;
  readonly #warn: Warn;
  readonly #warned = new Set<string>();

  private constructor(session: Session, identity: Identity, history: History, warn: Warn) {
    if (!(session instanceof Session))
      refuseArgument('A Trainer comes from `await Trainer.create(options)`.');
    this.#warn = warn;
    ({ nodes: this.nodes, parameters: this.parameters, seed: this.seed } = session.job);
    this.backend = session.backend.name;
    this.#lock = new TrainerLock(session, () => session.backend.close());
    this.#progress = session.progress;
    this.#identity = identity;
    this.#history = history;
  }

  /** Loads the data, and restores the checkpoint at `checkpoint.path` if that is set. It writes no files. */
  static create(options: CustomOptions, callbacks?: TrainerCallbacks): Promise<Trainer<CustomWeights>>;
  static create<Name extends string, Own extends Options>(
    options: CustomOptions<OptionsWith<Name, Own>>,
    callbacks?: TrainerCallbacks,
  ): Promise<Trainer<CustomWeights>>;
  static create(
    options: CustomOptions<OptionsWithModule>,
    callbacks?: TrainerCallbacks,
  ): Promise<Trainer<CustomWeights>>;
  static create<Name extends string, Own extends Options>(
    options: OptionsWith<Name, Own>,
    callbacks?: TrainerCallbacks,
  ): Promise<Trainer>;
  static create(options: OptionsWithModule, callbacks?: TrainerCallbacks): Promise<Trainer>;
  static create<Table extends TrainTable>(
    options: TrainOptions | Config<Table>,
    callbacks?: TrainerCallbacks,
  ): Promise<Trainer>;
  static async create(
    options: TrainOptions | Config<TrainTable>,
    callbacks: TrainerCallbacks = {},
  ): Promise<Trainer<Model | CustomWeights>> {
    checkCallbacks('Trainer.create', callbacks, ['signal', 'onWarning', 'onDownload']);
    const { signal, onWarning, onDownload } = callbacks;
    const config = await ownConfig(options);
    const unused = (['output', 'profiler', 'tensorboard'] as const).find((key) => config.get(key));
    if (unused)
      throw originsOf(config).error(
        unused,
        'is for train(). A Trainer writes only what you ask for, by save().',
      );
    requireNotAborted(signal);
    const warn = warnThrough(onWarning);
    const prepared = await prepareRun(config, 'steps', { signal, onDownload, warn });
    try {
      warnOfOtherRounding(prepared, warn);
      return new Trainer(prepared.session, prepared.identity as Identity, prepared.history, warn);
    } catch (problem) {
      prepared.session.backend.close();
      throw problem;
    }
  }

  /** The number of finished rounds. During training it lags by a few milliseconds. */
  get round(): number {
    return this.#progress.round;
  }

  /** A copy of every evaluation so far, including those restored from a checkpoint. */
  get history(): Metrics[] {
    return this.#history.list().map(copyOf);
  }

  /**
   * Trains until `rounds` or `eval.stopAt` is reached, and yields each evaluation. Nothing trains while the
   * body of your loop runs, so the body may use the trainer. A `break`, the signal or `pause` ends the loop,
   * and the next call of `run` continues from there.
   */
  run(options: RunOptions = {}): AsyncGenerator<Metrics, void, undefined> {
    checkCallbacks('run', options, ['signal']);
    this.#lock.requireIdle('run');
    if (this.#wasSet) this.#history.dropRound(this.round);
    return this.#evaluations(options.signal, this.#pauses);
  }

  /**
   * Trains for this many more rounds, even past the `rounds` option, and then evaluates unless `evaluate` is
   * false. If the signal stops it early, it rejects with ABORTED and the trainer stays usable.
   */
  step(rounds: number, options: RunOptions & { readonly evaluate: false }): Promise<undefined>;
  step(rounds?: number, options?: RunOptions & { readonly evaluate?: true }): Promise<Metrics>;
  async step(
    rounds: number = 1,
    options: RunOptions & { readonly evaluate?: boolean } = {},
  ): Promise<Metrics | undefined> {
    requireKnownKeys('step', options, ['signal', 'evaluate']);
    const { signal, evaluate = true } = options;
    checkCallbacks('step', { signal }, ['signal']);
    if (typeof evaluate !== 'boolean')
      refuseArgument(`evaluate must be true or false; got ${show(evaluate)}.`);
    requireWhole("step's rounds", rounds, 0, MAX_COUNT - this.round);
    const target = this.round + rounds;
    const idleSession = this.#lock.requireIdle('step');
    requireScheduled(idleSession, target);
    idleSession.job.sync.privacy?.requireAffordable(target);
    if (evaluate) this.#requireRoomForEvaluation(idleSession, target);
    const isCutShort = (): boolean => this.round < target && signal?.aborted === true;
    const metrics = await this.#lock.runOrClose('step', async (session) => {
      await this.#advance(session, target, signal);
      return evaluate && !isCutShort() ? this.#evaluate(session) : undefined;
    });
    if (isCutShort()) throw abortError(signal, `Stopped after round ${grouped(this.round)}.`);
    return metrics;
  }

  /** Ends a `run` loop or a `step` after the round under way, and resolves once the trainer is idle. */
  pause(): Promise<void> {
    this.#pauses++;
    this.#stopper?.abort();
    return this.#lock.whenIdle();
  }

  /**
   * A copy of the weights of a node's own model or, with no node, of the run's model. A string is the node's
   * name, and a number counts from 0.
   */
  weights(node?: number | string): Float32Array {
    return readSessionWeights(this.#lock.requireIdle('weights'), node);
  }

  /** Sets a node's own model or, with no node, the server's and every node's. Optimizer state is left as it is. */
  setWeights(weights: Float32Array, node?: number | string): void {
    const session = this.#lock.requireIdle('setWeights');
    requireVector('setWeights', 'weights', weights, { length: this.parameters, like: 'the model has' });
    requireFinite('setWeights', 'weights', weights);
    writeSessionWeights(session, weights, node);
    this.#wasSet = true;
  }

  /** A node's own model or, with no node, the run's. It is a copy, which stays usable after `close`. */
  async model(node?: number | string): Promise<Result> {
    if (node === undefined)
      return this.#lock.runOrClose('model', (session) => session.model() as Promise<Result>);
    const session = this.#lock.requireIdle('model');
    return modelOf(session.job, readSessionWeights(session, node)) as Result;
  }

  /** Writes a checkpoint, which `checkpoint.path` restores. The file is replaced whole or not at all. */
  async save(path: string): Promise<void> {
    requirePath("A checkpoint's path", path);
    // A stale evaluation is left out, or a run that ends at this round would report the scores of other weights.
    const metrics = this.#history.text(this.#wasSet ? this.round : undefined);
    await this.#lock.run('save', (session) =>
      writeOutput(
        { path, kind: FileKinds.checkpoint, isSecret: secretKeyOf(session.job) !== undefined },
        encodeCheckpoint(session, this.#identity, metrics),
      ),
    );
  }

  /** Stops at once and frees the memory. An operation that is under way rejects with CLOSED. */
  async close(): Promise<void> {
    this.#lock.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async *#evaluations(
    signal: AbortSignal | undefined,
    pauses: number,
  ): AsyncGenerator<Metrics, void, undefined> {
    const history = this.#history;
    const isStopped = (): boolean => signal?.aborted === true || this.#pauses > pauses;
    while (!isStopped()) {
      const current = { session: this.#lock.requireIdle('run'), history };
      if (!hasEnded(current)) this.#requireRoomForEvaluation(current.session, nextEvaluation(current));
      const metrics = await this.#lock.runOrClose('run', async (session) => {
        const loop = { session, history };
        while (!(await isEvaluationDue(loop))) {
          if (hasEnded(loop) || isStopped()) return undefined;
          await this.#advance(session, nextEvaluation(loop), signal);
        }
        return isStopped() ? undefined : this.#evaluate(session);
      });
      if (!metrics) return;
      yield metrics;
    }
  }

  async #advance(session: Session, target: number, signal: AbortSignal | undefined): Promise<void> {
    const stopper = new AbortController();
    const stop = (): void => stopper.abort();
    this.#stopper = stopper;
    if (signal?.aborted) return;
    signal?.addEventListener('abort', stop);
    try {
      await session.advance(target, { signal: stopper.signal });
    } finally {
      signal?.removeEventListener('abort', stop);
    }
  }

  async #evaluate(session: Session): Promise<Metrics> {
    const metrics = await session.evaluate();
    this.#history.dropRound(this.round);
    this.#history.add(metrics);
    this.#wasSet = false;
    // Divergence is an error only at the last round. Steps beyond that get only the warning.
    if (metrics.round === session.job.rounds) requireNotDiverged(session.job, this.#history.headAndTail);
    for (const [kind, message] of trainingProblems(session.job, this.#history.headAndTail)) {
      if (!this.#warned.has(kind)) this.#warn('TRAINING', message);
      this.#warned.add(kind);
    }
    return copyOf(metrics);
  }

  /** This is checked before training, since a failure during training would close the trainer. */
  #requireRoomForEvaluation({ job }: Session, round: number): void {
    if (round !== job.rounds && this.#history.isFull(job))
      throw historyFullError(this.round, 'Go on with step(rounds, { evaluate: false }).');
  }
}

/** Past the last round, a cosine schedule would rise again, and `benchmark.maxStep` would leave no steps to take. */
function requireScheduled({ job: { spec, rounds } }: Session, target: number): void {
  if (target <= rounds) return;
  const problem = `ends at round ${grouped(rounds)}, so there is no round ${grouped(target)}.`;
  if (spec.local.schedule === 'cosine')
    throw spec.origins.error('local.schedule', `is cosine, which ${problem}`);
  if (spec.benchmark.maxStep !== undefined) throw spec.origins.error('benchmark.maxStep', problem);
}
