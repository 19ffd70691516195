import { stepFlat } from '../backend/stepping.js';
import { option } from '../config/option.js';
import { defineOptions } from '../config/schema.js';
import { types } from '../config/types.js';
import { optimizerOptions } from '../options/algorithm-options.js';
import { MAX_COUNT, momentCount, type Optimizer as Settings } from '../plan/plan.js';
import { refuseArgument, requireKnownKeys, requireWhole } from '../support/arguments.js';
import { LocalSgdError } from '../support/errors.js';
import { requireMemory } from '../support/machine/memory.js';
import { streamingThreads } from '../support/native.js';
import { counted, grouped, show } from '../support/wording.js';
import { requireFinite, requireVector, safeFrom } from './vectors.js';

/** As in the `local` section of the training options. */
export interface OptimizerOptions {
  readonly learningRate: number;
  readonly optimizer?: 'sgd' | 'adamw';
  readonly momentum?: number;
  readonly nesterov?: boolean;
  readonly weightDecay?: number;
  readonly beta1?: number;
  readonly beta2?: number;
  readonly epsilon?: number;
}

export interface OptimizerState {
  readonly steps: number;
  /** None for plain SGD, the velocity with momentum, or AdamW's two. */
  readonly moments: readonly Float32Array[];
}

function settingsOf(options: OptimizerOptions): Settings {
  const table = { learningRate: option(types.float({ min: 0 }), { help: '' }), ...optimizerOptions('local') };
  requireKnownKeys('Optimizer', options, Object.keys(table));
  const { optimizer: kind, learningRate, ...rest } = defineOptions(table).resolve(options).values;
  if (learningRate === undefined) refuseArgument('Optimizer needs a learningRate.');
  const idle = (
    kind === 'sgd' ? (['beta1', 'beta2', 'epsilon'] as const) : (['momentum', 'nesterov'] as const)
  ).find((key) => options[key]);
  if (idle) refuseArgument(`Optimizer: ${idle} has no effect under ${kind}. Leave it out, or set optimizer.`);
  return { kind, learningRate, ...rest };
}

/**
 * SGD or AdamW, as PyTorch defines them, on your own arrays with no copy.
 *
 * @example new Optimizer(size, { learningRate: 0.1, momentum: 0.9 }).step(weights, gradient);
 */
export class Optimizer {
  readonly size: number;
  #settings: Settings;
  #steps = 0;
  readonly #moments: Float32Array[];

  constructor(size: number, options: OptimizerOptions) {
    requireWhole("Optimizer's size", size, 1, MAX_COUNT);
    this.size = size;
    this.#settings = settingsOf(options);
    const length = momentCount(this.#settings);
    requireMemory(4 * size * length, `The state of ${counted(size, 'parameter')}`, 'Use plain SGD.');
    this.#moments = Array.from({ length }, () => new Float32Array(size));
  }

  /** Set it between steps to follow a schedule. */
  get learningRate(): number {
    return this.#settings.learningRate;
  }

  set learningRate(learningRate: number) {
    if (!(Number.isFinite(learningRate) && learningRate >= 0))
      refuseArgument(
        `Optimizer: learningRate must be a finite number, 0 or more; got ${show(learningRate)}.`,
      );
    this.#settings = { ...this.#settings, learningRate };
  }

  /** Moves `weights` in place, and throws DIVERGED if that leaves them not finite. */
  step(weights: Float32Array, gradient: Float32Array): void {
    this.#requireOwnSize('weights', weights);
    this.#requireOwnSize('gradient', gradient);
    const [firstMoment, secondMoment] = this.#moments;
    const learner = { weights, firstMoment, secondMoment, stepsTaken: this.#steps++ };
    if (stepFlat(this.#settings, learner, safeFrom(weights, gradient), streamingThreads())) return;
    throw new LocalSgdError(
      'DIVERGED',
      `Optimizer: the weights or their moments are no longer finite after step ${grouped(this.#steps)}. Check the gradient, or try a lower learningRate.`,
    );
  }

  /** A copy, for `restore`. */
  state(): OptimizerState {
    return { steps: this.#steps, moments: this.#moments.map((moment) => moment.slice()) };
  }

  restore(state: OptimizerState): void {
    requireKnownKeys('restore', state, ['steps', 'moments']);
    const { steps, moments } = state;
    requireWhole('Optimizer: steps', steps, 0);
    if (!Array.isArray(moments) || moments.length !== this.#moments.length)
      refuseArgument(
        `Optimizer: moments must be an array of ${counted(this.#moments.length, 'vector')}; got ${show(moments)}.`,
      );
    for (const [index, moment] of moments.entries()) {
      this.#requireOwnSize(`moments[${index}]`, moment);
      requireFinite('Optimizer', `moments[${index}]`, moment);
    }
    this.#steps = steps;
    for (const [index, moment] of this.#moments.entries()) moment.set(moments[index]);
  }

  #requireOwnSize(name: string, vector: unknown): void {
    requireVector('Optimizer', name, vector, { length: this.size, like: 'the optimizer was made for' });
  }
}
