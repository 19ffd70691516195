// All that ts/model knows of a run's options. ts/options/model-options.ts declares them, with their help.
import type { PreparedData } from '../data/prepare.js';
import type { KeysOf, Origins } from '../support/origins.js';
import type { Activation, BuiltInType, OnnxPath } from './architecture.js';
import type { ParamAttr } from './layers/defaults.js';
import type { HiddenLayer } from './layers/kinds.js';
import type { Norm } from './presets.js';

interface OutputOptions {
  readonly name?: string;
  readonly paramAttr?: ParamAttr;
  readonly biasAttr?: ParamAttr | boolean;
}

/** The `model` section. */
interface ModelOptions {
  readonly type: BuiltInType | 'auto' | OnnxPath;
  readonly hidden?: readonly HiddenLayer[];
  readonly norm?: Norm;
  readonly activation: Activation;
  readonly bias: boolean;
  readonly init?: string;
  readonly frozen?: readonly string[];
}

/** The facts about the data that decide a model's size and loss. */
export type ModelData = Pick<PreparedData, 'featureCount' | 'preprocessing' | 'image' | 'augment'>;

export type ModelKey = KeysOf<'model', ModelOptions> | KeysOf<'model.output', OutputOptions>;

export interface ModelSpec extends ModelOptions {
  readonly output: OutputOptions;
  readonly origins: Origins<ModelKey>;
}
