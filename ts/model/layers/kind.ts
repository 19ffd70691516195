// What a type of layer declares: the arguments that users write, and the rule that gives its shape, its tensors
// and the operation that computes it.
import type { OptionType } from '../../config/types.js';
import type { Shape, TensorKind } from '../architecture.js';
import type { OperationKind } from '../operations.js';
import type { Act, ParamAttr } from './defaults.js';

/** An earlier layer: its name, `input` for the model's input, or −1 for the layer before, −2 for the one before that, … */
export type LayerSource = string | number;

/** What every layer takes. */
export interface CommonArguments {
  readonly name?: string | null;
  /** What the layer reads; by default, the layer before it. */
  readonly from?: LayerSource | null;
  readonly act?: Act | null;
}

/** What a layer with weights takes. */
export interface WeightArguments extends CommonArguments {
  readonly paramAttr?: ParamAttr | null;
  readonly biasAttr?: ParamAttr | boolean | null;
}

/** A layer as plain data: what a helper returns, and what a config file holds. */
export interface LayerObject extends Omit<WeightArguments, 'from'> {
  /** The name of the layer's helper, such as `conv2d`. */
  readonly type: string;
  readonly from?: LayerSource | readonly LayerSource[] | null;
  readonly [setting: string]: unknown;
}

/** Its message completes a sentence about the layer, such as "has size 0, which …". */
export class LayerProblem extends Error {}

export type Fields = Readonly<Record<string, OptionType<unknown, unknown>>>;

export interface Inferred {
  readonly operation: OperationKind;
  readonly shape: Shape;
  readonly settings?: readonly number[];
  /** The shapes of its tensors. The bias is left out again if the layer has none. */
  readonly tensors?: Readonly<Partial<Record<TensorKind, Shape>>>;
}

export interface LayerKind<Settings = never> {
  readonly fields: Fields;
  /** A field that has no value here or from the user is an error. */
  defaults?(given: Partial<Settings>): object;
  /** The default of `act`, if that is not `linear`. */
  readonly act?: Act;
  /** How its weight starts, if it has one: at random, or at 1 as a factor does. */
  readonly weight?: 'random' | 'ones';
  /** Whether it reads two or more values. Its operation takes them two at a time. */
  readonly merges?: boolean;
  /** Whether it needs rows with a shape. */
  readonly takesImages?: boolean;
  /** Whether an image is flattened for it first. */
  readonly flattens?: boolean;
  /** Throws a LayerProblem that says what it got and what it needs. */
  infer(settings: Settings, input: Shape, second: Shape): Inferred;
}
