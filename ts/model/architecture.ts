// What a model is: its input, its layers with every setting filled in, and its loss.

/** The order must match `Loss` in native/kernels/kernels.h. */
export const LOSSES = ['squared', 'logistic', 'softmax'] as const;
export type Loss = (typeof LOSSES)[number];

/** The activations that the fused kernels of a dense stack have. */
const STACK_ACTIVATIONS = ['linear', 'tanh', 'relu', 'sigmoid'] as const;
/** The order must match `Activation` in native/kernels/kernels.h. */
export const ACTIVATIONS = [...STACK_ACTIVATIONS, 'leakyRelu', 'gelu'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

export function suitsStack(activation: Activation): boolean {
  return STACK_ACTIVATIONS.some((each) => each === activation);
}

/** The built-in networks. */
export const PRESET_NAMES = ['lenet', 'cnn', 'resnet20'] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

export const MODEL_TYPES = ['linear', 'logistic', 'softmax', 'mlp', 'network', ...PRESET_NAMES] as const;
export type BuiltInType = (typeof MODEL_TYPES)[number];
/** `onnx` is a model that was read from an ONNX file. */
export type ModelType = BuiltInType | 'onnx';

export type OnnxPath = `${string}.onnx`;

export function isOnnxPath(value: unknown): value is OnnxPath {
  return typeof value === 'string' && /\.onnx$/i.test(value);
}

/** The shape of one row's value, as in PyTorch: `[features]`, `[channels, length]` or `[channels, height, width]`. */
export type Shape = readonly number[];

export type Settings = Readonly<Record<string, number | readonly number[] | string>>;

/** An operation's tensors, by the last part of their names in PyTorch. The native engine has them in this order. */
export const TENSOR_KINDS = ['weight', 'bias', 'running_mean', 'running_var'] as const;
export type TensorKind = (typeof TENSOR_KINDS)[number];

/** A tensor of an imported model, as its files hold it. Layers that give the same name share it. */
export interface TensorInfo {
  readonly name: string;
  /** It has as many values as the layer needs, but may lay them out in other axes. */
  readonly shape: readonly number[];
  /** The layer takes the transpose of this matrix. */
  readonly isTransposed?: boolean;
  /** It is never trained, and does not count among the parameters. */
  readonly isConstant?: boolean;
  /** A constant that no `state_dict` has is stored here, and not as a tensor. A single value stands for all. */
  readonly values?: readonly number[];
}

export interface LayerInfo {
  readonly type: string;
  readonly name: string;
  /** The values that it reads. Value 0 is the model's input, and value i + 1 is the output of layer i. */
  readonly from: readonly number[];
  /** What its type takes beside these fields, such as `size` or `kernel`. */
  readonly settings: Settings;
  readonly bias: boolean;
  readonly activation: Activation;
  /** Only in an imported model. In any other, the tensors are named after their layer. */
  readonly tensors?: Readonly<Partial<Record<TensorKind, TensorInfo>>>;
}

/** What it takes to run a model. Unless it was imported, its last layer is an `fc` with no activation. */
export interface Architecture {
  readonly type: ModelType;
  readonly loss: Loss;
  readonly input: Shape;
  readonly layers: readonly LayerInfo[];
}

export function hasHiddenLayers({ layers }: Architecture): boolean {
  return layers.length > 1;
}

/** Whether the layers are `fc`s, each of which reads the one before it. */
export function isDenseChain(layers: readonly LayerInfo[]): boolean {
  return layers.every(({ type, from }, index) => type === 'fc' && from[0] === index);
}
