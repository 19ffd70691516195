// The server protocol of ts/algorithms/server.ts for a caller's own vector. Each rank is a node, and all
// keep the server's state and take its step.
import { nativeKernels } from '../backend/addon.js';
import { pack, unpack } from '../backend/codec.js';
import { allFinite, combine } from '../backend/js/vectors.js';
import { Optimizer, type OptimizerOptions } from '../kernels/optimizer.js';
import { requireFinite, requireVector } from '../kernels/vectors.js';
import { compressorName } from '../options/algorithm-options.js';
import { type CompressorName, encodingOf } from '../plan/compressors.js';
import { type Compressor, MAX_COUNT } from '../plan/plan.js';
import { keyFor, Purpose, type RandomKey } from '../random/generator.js';
import { refuseArgument, requireKnownKeys, requireWhole } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { isRecord, sum } from '../support/numbers.js';
import { grouped, show } from '../support/wording.js';
import { averageAcross, requireAlike, requireSomeWeight, requireWeight } from './average.js';
import { tryLocally, type World } from './mpi/world.js';

export interface SynchronizerOptions {
  /** Local steps between two averagings. */
  readonly every: number;
  /** This rank's weight in the average, such as its row count; 1 by default. */
  readonly weight?: number;
  /** How each rank's update travels; `none` by default. */
  readonly compress?: CompressorName;
  /** Carries what compression lost into the next update. */
  readonly errorFeedback?: boolean;
  /** The optimizer that takes the mean update as its gradient. By default SGD at rate 1: plain averaging. */
  readonly server?: Partial<OptimizerOptions>;
  /** Decides qsgd's rounding; 0 by default. */
  readonly seed?: number;
}

type Settings = Required<Omit<SynchronizerOptions, 'server'>> & Pick<SynchronizerOptions, 'server'>;

const NAME = 'synchronizer';

function settingsOf(weights: Float32Array, options: SynchronizerOptions): Settings {
  requireVector(NAME, 'weights', weights);
  requireWhole(`${NAME}: the length of weights`, weights.length, 1, MAX_COUNT);
  requireFinite(NAME, 'weights', weights);
  requireKnownKeys(NAME, options, ['every', 'weight', 'compress', 'errorFeedback', 'server', 'seed']);
  const { every, weight = 1, compress: given = 'none', errorFeedback = false, server, seed = 0 } = options;
  requireWhole(`${NAME}: every`, every, 1);
  requireWhole(`${NAME}: seed`, seed, 0);
  requireWeight(NAME, weight);
  const compress =
    compressorName.parse(given) ??
    refuseArgument(`${NAME}: compress must be ${compressorName.expects}; got ${show(given)}.`);
  if (typeof errorFeedback !== 'boolean')
    refuseArgument(`${NAME}: errorFeedback must be true or false; got ${show(errorFeedback)}.`);
  if (errorFeedback && compress === 'none')
    refuseArgument(`${NAME}: errorFeedback would be ignored, since nothing is compressed. Set compress.`);
  if (server !== undefined && !isRecord(server))
    refuseArgument(`${NAME}: server must be an object of optimizer options; got ${show(server)}.`);
  return { every, weight, compress, errorFeedback, server, seed };
}

/** What all ranks must share, or their copies of the server would drift apart. */
function commonOf(weights: Float32Array, { weight: _, server, ...rest }: Settings): Record<string, unknown> {
  const isStepping = server !== undefined || rest.compress !== 'none';
  return {
    'the length of weights': weights.length,
    ...rest,
    ...Object.fromEntries(Object.entries(server ?? {}).map(([key, value]) => [`server.${key}`, value])),
    'the instruction set (see LOCALSGD_ISA)': isStepping && (nativeKernels()?.instructionSet ?? 'js'),
  };
}

/** Keeps the ranks' copies of one weight vector together. `Cluster.synchronizer` makes one. */
export class Synchronizer {
  /** The server's, for its `learningRate` or its state; absent under plain averaging. */
  readonly optimizer: Optimizer | undefined;
  readonly #world: World;
  readonly #weights: Float32Array;
  readonly #length: number;
  readonly #every: number;
  readonly #key: RandomKey;
  readonly #compressor: Compressor | undefined;
  /** The weights after the last averaging. */
  readonly #model: Float32Array;
  readonly #update: Float32Array;
  readonly #error: Float32Array | undefined;
  #shares: readonly number[] = [];
  #steps = 0;
  #rounds = 0;
  #isBusy = false;

  private constructor(world: World, weights: Float32Array, settings: Settings) {
    const { every, compress, errorFeedback, server, seed } = settings;
    const { length } = weights;
    this.#world = world;
    this.#weights = weights;
    this.#length = length;
    this.#every = every;
    this.#key = keyFor(seed, Purpose.compression);
    this.#compressor = encodingOf(compress, length, errorFeedback).compressor;
    this.optimizer =
      server || this.#compressor ? new Optimizer(length, { learningRate: 1, ...server }) : undefined;
    this.#model = new Float32Array(this.optimizer ? length : 0);
    this.#update = new Float32Array(this.#model.length);
    this.#error = errorFeedback ? new Float32Array(length) : undefined;
  }

  /** @internal */
  static create(world: World, weights: Float32Array, options: SynchronizerOptions): Promise<Synchronizer> {
    return world.enqueue(NAME, async () => {
      let made!: Synchronizer;
      const own = await tryLocally(() => {
        const settings = settingsOf(weights, options);
        made = new Synchronizer(world, weights, settings);
        return { weight: settings.weight, common: commonOf(weights, settings) };
      });
      const all = await world.gatherOrThrow(NAME, own);
      requireAlike(
        NAME,
        all.map(({ common }) => common),
      );
      made.#shares = all.map(({ weight }) => weight);
      requireSomeWeight(NAME, made.#shares);
      await world.abortOnError(() => world.broadcast(0, weights));
      if (made.optimizer) made.#model.set(weights);
      return made;
    });
  }

  /** The averagings that are done. */
  get rounds(): number {
    return this.#rounds;
  }

  /** Call it after each local step. Every `every`-th call averages, and gives true. */
  async step(): Promise<boolean> {
    this.#requireIdle('step');
    if (++this.#steps < this.#every) return false;
    await this.sync();
    return true;
  }

  /** Averages now, as after your last step, and starts the count again. */
  async sync(): Promise<void> {
    this.#requireIdle('sync');
    this.#isBusy = true;
    this.#steps = 0;
    try {
      await this.#world.enqueue('sync', () => this.#average());
      this.#rounds++;
    } finally {
      this.#isBusy = false;
    }
  }

  #requireIdle(name: string): void {
    if (this.#isBusy)
      throw new LocalSgdError(
        'BUSY',
        `${name}() was called while the ranks are averaging. Await each step().`,
      );
  }

  async #average(): Promise<void> {
    const [world, weights, model, update] = [this.#world, this.#weights, this.#model, this.#update];
    const own = await tryLocally(() => {
      requireVector('sync', 'weights', weights, { length: this.#length, like: 'they had' });
      if (allFinite(weights))
        return {
          length: this.#length,
          round: this.#rounds,
          'the learning rate': this.optimizer?.learningRate,
        };
      throw new LocalSgdError(
        'DIVERGED',
        `Training diverged in round ${grouped(this.#rounds + 1)}: the weights are no longer finite. Try a lower learning rate.`,
      );
    });
    requireAlike('sync', await world.gatherOrThrow('sync', own));
    if (!this.optimizer)
      return world.abortOnError(() => averageAcross(world, weights, this.#shares, weights));
    if (this.#error) combine([model, weights, this.#error], [1, -1, 1], [update]);
    else combine([model, weights], [1, -1], [update]);
    const compressor = this.#compressor;
    await world.abortOnError(() =>
      compressor ? this.#averagePacked(compressor) : averageAcross(world, update, this.#shares, update),
    );
    this.optimizer.step(model, update);
    weights.set(model);
  }

  /** Every rank gets all packed updates, and unpacks one at a time, so memory does not grow with the ranks. */
  async #averagePacked(compressor: Compressor): Promise<void> {
    const [world, update, error] = [this.#world, this.#update, this.#error];
    const draw = { key: this.#key, node: world.rank, round: this.#rounds };
    const messages = await world.allGather(pack(update, compressor, draw, true));
    const [total, received] = [new Float64Array(update.length), new Float32Array(update.length)];
    const allShares = sum(this.#shares);
    for (const [rank, message] of messages.entries()) {
      const share = this.#shares[rank] / allShares;
      unpack(message, compressor, received);
      for (let i = 0; i < total.length; i++) total[i] += share * received[i];
      if (error && rank === world.rank) combine([update, received], [1, -1], [error]);
    }
    update.set(total);
  }
}
