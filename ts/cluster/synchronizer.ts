import { nativeKernels } from '../backend/addon.js';
import { allFinite } from '../backend/js/vectors.js';
import { Optimizer, type OptimizerOptions } from '../kernels/optimizer.js';
import { requireFinite, requireVector } from '../kernels/vectors.js';
import { type CompressorName, compressorName, encodingOf } from '../plan/compressors.js';
import { MAX_COUNT } from '../plan/plan.js';
import { keyFor, Purpose } from '../random/generator.js';
import { refuseArgument, requireKnownKeys, requireWhole } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { isRecord } from '../support/numbers.js';
import { grouped, show } from '../support/wording.js';
import { requireAlike, requireSomeWeight, requireWeight } from './collectives.js';
import { tryLocally, type World } from './mpi/world.js';
import { ReplicatedServer } from './replicated-server.js';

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

/** Returns the settings that all ranks must agree on, or their replicas of the server would drift apart. */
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
  /** The server's optimizer, for its `learningRate` or its state. Plain averaging has none. */
  readonly optimizer: Optimizer | undefined;
  readonly #world: World;
  readonly #weights: Float32Array;
  readonly #length: number;
  readonly #every: number;
  readonly #server: ReplicatedServer;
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
    const { compressor } = encodingOf(compress, length, errorFeedback);
    this.optimizer = server || compressor ? new Optimizer(length, { learningRate: 1, ...server }) : undefined;
    this.#server = new ReplicatedServer(world, {
      length,
      optimizer: this.optimizer,
      compressor,
      errorFeedback,
      compressionKey: keyFor(seed, Purpose.compression),
    });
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
      const rankWeights = all.map(({ weight }) => weight);
      requireSomeWeight(NAME, rankWeights);
      await world.abortOnError(() => world.broadcast(0, weights));
      made.#server.start(weights, rankWeights);
      return made;
    });
  }

  /** The number of averagings so far. */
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
    const [world, weights] = [this.#world, this.#weights];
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
    await this.#server.runRound(this.#rounds, weights);
  }
}
