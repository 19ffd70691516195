// Wrappers that fill in what a layer helper's caller left out. A helper takes one object of arguments.
import type { Activation } from '../architecture.js';

/** How a layer's weights, or its biases, start and train. */
export interface ParamAttr {
  /** The mean of the starting values; 0 by default. */
  readonly initialMean?: number | null;
  /** If set, starting values are drawn from a normal distribution with this standard deviation. */
  readonly initialStd?: number | null;
  /** Multiplies the learning rate; 1 by default. */
  readonly learningRate?: number | null;
  /** Replaces `local.weightDecay` for these parameters. */
  readonly weightDecay?: number | null;
  /** Keeps the parameters at their starting values: no step, averaging or compression changes them. */
  readonly frozen?: boolean | null;
}

/** An activation, or `model` for whichever `model.activation` is when the model is built. */
export type Act = Activation | 'model';

/** `Args`, in which the properties named by `Key` may be left out or null. */
export type WithDefaults<Args, Key extends keyof Args, Extra = never> = Omit<Args, Key> & {
  readonly [Name in Key]?: Args[Name] | Extra | null;
};

/** A placeholder in a layer's name. It becomes the number of earlier layers that were given the same name. */
export const COUNT_MARK = '{n}';

function isLeftOut(value: unknown): boolean {
  return value === undefined || value === null;
}

/**
 * Wraps `helper` so that each of `keys` that is not set gets a fresh value from `factory`. The
 * caller's object is left as it was.
 *
 * @param isNotSet By default, undefined and null are not set.
 * @example const wide = withDefault((args: { size: number }) => fc(args), ['size'], () => 512);
 */
export function withDefault<Args extends { readonly [Name in Key]?: unknown }, Key extends string, Result>(
  helper: (args: Args) => Result,
  keys: readonly Key[],
  factory: (key: Key) => Args[Key],
  isNotSet: (value: unknown, key: Key) => boolean = isLeftOut,
): (args: WithDefaults<Args, Key>) => Result {
  const wrapped = (given: WithDefaults<Args, Key>): Result => {
    const args = { ...given } as Args;
    for (const key of keys) if (isNotSet(args[key], key)) args[key] = factory(key);
    return helper(args);
  };
  // The helper's name is kept so that withDefaultName finds it, however the wrappers are stacked.
  return Object.defineProperty(wrapped, 'name', { value: helper.name });
}

/** Defaults `name` to `__PREFIX_0__`, `__PREFIX_1__` …; the number is filled in when the model is built. */
export function withDefaultName<Args extends { readonly name: string }, Result>(
  helper: (args: Args) => Result,
  prefix: string = helper.name || 'layer',
): (args: WithDefaults<Args, 'name'>) => Result {
  return withDefault(helper, ['name'], () => `__${prefix}_${COUNT_MARK}__`);
}

/** Defaults `paramAttr` to attributes that change nothing, or to what `factory` makes. */
export function withDefaultParamAttr<Args extends { readonly paramAttr: ParamAttr }, Result>(
  helper: (args: Args) => Result,
  factory: () => ParamAttr = () => ({}),
): (args: WithDefaults<Args, 'paramAttr'>) => Result {
  return withDefault(helper, ['paramAttr'], factory);
}

/** Turns `biasAttr: true` into a bias that starts at zero. If `biasAttr` is left out, `hasBias` decides. */
export function withDefaultBias<Args extends { readonly biasAttr: ParamAttr | false }, Result>(
  helper: (args: Args) => Result,
  hasBias: boolean = true,
): (args: WithDefaults<Args, 'biasAttr', true>) => Result {
  const zeroed = (): ParamAttr => ({ initialMean: 0, initialStd: 0 });
  const asked = withDefault(helper, ['biasAttr'], zeroed, (value) => value === true);
  return withDefault(asked as (args: { biasAttr: unknown }) => Result, ['biasAttr'], () => hasBias);
}

/** Defaults `act`, to the model's activation unless another is given. */
export function withDefaultAct<Args extends { readonly act: Act }, Result>(
  helper: (args: Args) => Result,
  act: Act = 'model',
): (args: WithDefaults<Args, 'act'>) => Result {
  return withDefault(helper, ['act'], () => act);
}
