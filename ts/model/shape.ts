// A model as a backend trains it. Shape inference turns its layers into operations and a parameter table.
import type { Augmentation, ImageLayout } from '../data/rows/image.js';
import { product, shapeText } from '../data/rows/image.js';
import { grouped, show } from '../support/wording.js';
import {
  type Architecture,
  type LayerInfo,
  type Loss,
  type Shape,
  suitsStack,
  TENSOR_KINDS,
  type TensorInfo,
  type TensorKind,
} from './architecture.js';
import { LEAKY_SLOPE } from './layers/elementwise.js';
import { type Inferred, LayerProblem } from './layers/kind.js';
import { kindOf } from './layers/kinds.js';
import { asImage, MOST_VALUES, type Operation } from './operations.js';
import { type Parameter, type ParameterGroup, ParameterTable } from './parameters.js';

/** How stored rows become the model's input. */
export interface Feed {
  /** How a row is laid out, if it is an image. A model with a flat input takes it as it is stored. */
  readonly image?: ImageLayout;
  /** `blank` is each channel's value in a crop's padding. */
  readonly augment?: Augmentation & { readonly blank: readonly number[] };
}

export interface ModelShape {
  /** Only ts/model and the backends' kernels read these. All else goes by the other fields. */
  readonly operations: readonly Operation[];
  /** For each layer, the index of the operation that holds its tensors and gives its output. */
  readonly layerEnds: readonly number[];
  /** Whether the model is a plain stack of dense layers, for which every backend has fused kernels. */
  readonly isStack: boolean;
  readonly parameters: ParameterTable;
  readonly input: Shape;
  readonly feed: Feed;
  readonly inputs: number;
  readonly outputs: number;
  readonly loss: Loss;
}

/** How a layer's tensors train. One that is left out trains at the optimizer's own rate and decay. */
type LayerGroups = Readonly<Partial<Record<TensorKind, ParameterGroup>>>;

/** Its message is a whole sentence that names the layer. */
export class ShapeProblem extends Error {}

class GraphBuilder {
  readonly operations: Operation[] = [];
  readonly tensors = new Map<string, Parameter>();
  sharesTensors = false;
  /** For each value of the layers, the value of the operations that holds it. */
  readonly values = [0];
  /** The shape of each value of the operations. */
  private readonly shapes: Shape[];
  private readonly frozen: ReadonlySet<string>;
  private count = 0;

  constructor(input: Shape, frozen: ReadonlySet<string>) {
    this.shapes = [input];
    this.frozen = frozen;
  }

  addLayer(layer: LayerInfo, groups: LayerGroups = {}): void {
    const kind = kindOf(layer.type);
    const infer = (inputs: readonly number[]): Inferred =>
      kind.infer(layer.settings as never, this.shapes[inputs[0]], this.shapes[inputs[1]]);
    let inputs = layer.from.map((value) => this.values[value]);
    const first = this.shapes[inputs[0]];
    if (kind.flattens && first.length > 1)
      inputs = [this.add({ operation: 'flatten', shape: [product(first)] }, inputs)];
    while (inputs.length > 2) inputs = [this.add(infer(inputs), inputs.slice(0, 2)), ...inputs.slice(2)];
    const inferred = infer(inputs);
    const tensors: Partial<Record<TensorKind, Parameter>> = {};
    for (const each of TENSOR_KINDS) {
      const shape = inferred.tensors?.[each];
      if (!shape || (each === 'bias' && !layer.bias)) continue;
      const info = layer.tensors?.[each] ?? { name: `${layer.name}.${each}`, shape };
      tensors[each] = this.tensorFor(info, each, product(shape), groups[each]);
    }
    this.values.push(this.add(inferred, inputs, tensors, layer));
  }

  private tensorFor(
    info: TensorInfo,
    kind: TensorKind,
    length: number,
    group: ParameterGroup = { rate: 1 },
  ): Parameter {
    const role = kind === 'weight' || kind === 'bias' ? 'weight' : 'buffer';
    const earlier = this.tensors.get(info.name);
    if (product((earlier ?? info).shape) !== length || (earlier && earlier.role !== role))
      throw new LayerProblem(`has the tensor ${show(info.name)}, which does not fit it`);
    this.sharesTensors ||= earlier !== undefined;
    if (earlier) return earlier;
    const trains = role === 'weight' && !info.isConstant && !this.frozen.has(info.name);
    const own = {
      role,
      rate: trains ? group.rate : 0,
      decay: group.decay,
      offset: this.count,
      length,
    } as const;
    // A spread would give each tensor a hidden class of its own, which slows every later use tenfold.
    const tensor = Object.assign({}, info, own);
    this.count += length;
    this.tensors.set(info.name, tensor);
    return tensor;
  }

  /** `layer` is given for the operation that ends it. */
  private add(
    { operation: kind, shape, settings = [] }: Inferred,
    inputs: number[],
    tensors: Operation['tensors'] = {},
    layer?: LayerInfo,
  ): number {
    if (kind !== 'dense' && product(shape.with(0, Math.ceil(shape[0] / 16) * 16)) > MOST_VALUES) {
      throw new LayerProblem(
        `would give ${shapeText(shape)} for each row, and the limit is ${grouped(MOST_VALUES)} values`,
      );
    }
    const [activation, slope] = [layer?.activation ?? 'linear', Number(layer?.settings.slope ?? LEAKY_SLOPE)];
    this.operations.push({ kind, inputs, shape, settings, tensors, activation, slope });
    return this.shapes.push(shape) - 1;
  }
}

/**
 * Throws a ShapeProblem if a layer does not fit what it reads.
 *
 * @param groups How the tensors of each layer train, in the order of the layers.
 * @param frozen The names of further tensors that do not train.
 */
export function shapeOf(
  { input, layers, loss }: Omit<Architecture, 'type'>,
  groups: readonly LayerGroups[] = [],
  feed: Feed = {},
  frozen: ReadonlySet<string> = new Set(),
): ModelShape {
  const graph = new GraphBuilder(input, frozen);
  for (const [index, layer] of layers.entries()) {
    try {
      graph.addLayer(layer, groups[index]);
    } catch (problem) {
      if (!(problem instanceof LayerProblem)) throw problem;
      throw new ShapeProblem(
        `Layer ${index + 1}, the ${layer.type} ${show(layer.name)}, ${problem.message}.`,
      );
    }
  }
  const { operations } = graph;
  const fitsStack = ({ kind, inputs, activation }: Operation, index: number): boolean =>
    kind === 'dense' &&
    inputs[0] === index &&
    (index < operations.length - 1 ? suitsStack(activation) : activation === 'linear');
  return {
    operations,
    layerEnds: graph.values.slice(1).map((value) => value - 1),
    isStack: !feed.augment && !graph.sharesTensors && operations.every(fitsStack),
    parameters: new ParameterTable([...graph.tensors.values()]),
    input,
    feed,
    inputs: product(input),
    outputs: operations[operations.length - 1].shape[0],
    loss,
  };
}

/** The shape of a value: the model's input, or an operation's output. */
export function valueShape({ input, operations }: ModelShape, value: number): Shape {
  return value === 0 ? input : operations[value - 1].shape;
}

/** The last operation that multiplies by a matrix of weights. Only an imported model can have others after it, or none. */
export function outputOperation({ operations }: Pick<ModelShape, 'operations'>): Operation | undefined {
  return operations.findLast(({ kind }) => kind === 'dense' || kind === 'conv');
}

/** A stored row as an image, and how training crops and flips it. A row with no shape is a single pixel. */
export function storedImageOf({ input, feed: { image, augment } }: ModelShape): ReturnType<typeof asImage> & {
  channelsLast: boolean;
  cropDown: number;
  cropAcross: number;
  flips: boolean;
  blank: readonly number[];
} {
  const stored = image?.shape ?? input;
  const { crop = 0, flip = false, blank = [] } = augment ?? {};
  return {
    ...asImage(stored),
    channelsLast: image?.channelsLast ?? false,
    cropDown: stored.length === 3 ? crop : 0,
    cropAcross: crop,
    flips: flip,
    blank,
  };
}

/** Describes an opaque vector, such as a custom model's weights, as a model with the one tensor `custom.weight`. */
export function flatArchitecture(length: number): Architecture {
  const layer = { type: 'fc', name: 'custom', from: [0], settings: { size: 1 }, bias: false } as const;
  return { type: 'linear', loss: 'squared', input: [length], layers: [{ ...layer, activation: 'linear' }] };
}

export function flatShape(length: number): ModelShape {
  return shapeOf(flatArchitecture(length));
}

/** A regression has a target for each output, and a classifier one class index. */
export function targetsPerRow({ loss, outputs }: ModelShape): number {
  return loss === 'squared' ? outputs : 1;
}
