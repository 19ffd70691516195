// The layers that an ONNX graph is turned into. Many end up unused, where a later node completes a pattern.
import { product, shapeText } from '../../../data/rows/image.js';
import { refuse } from '../../../support/errors.js';
import { grouped } from '../../../support/wording.js';
import type { Settings, Shape, TensorKind } from '../../architecture.js';
import { LayerProblem } from '../../layers/kind.js';
import { kindOf, MOST_LAYERS } from '../../layers/kinds.js';
import { readSettings } from '../../layers/read.js';
import { MOST_VALUES } from '../../operations.js';
import { type Dims, requireDims } from './dims.js';
import { Known } from './known.js';
import type { Layer, Tensors } from './layer.js';
import { batchOf, isKnown, type SomeKnown, type Value } from './values.js';

/** What a graph's constants may take, in values, beyond a few copies of its initializers. */
const MOST_FOLDED = 2 ** 24;

export class Draft {
  readonly input: Layer;
  /** The batch size by which the graph's shapes are worked out. */
  readonly batchSize: number;
  /** The tensors that layers would lay out in unlike ways. Only the general operations may take them. */
  readonly unfused: ReadonlySet<string>;
  /** The name of the node that is being read. */
  name = '';
  private readonly path: string;
  private readonly merged = new Map<string, Layer>();
  private count = 0;
  private foldable: number;

  constructor(
    path: string,
    shape: Shape,
    batchSize: number,
    storedValues: number,
    unfused: ReadonlySet<string>,
  ) {
    this.path = path;
    this.batchSize = batchSize;
    this.unfused = unfused;
    this.foldable = MOST_FOLDED + 4 * storedValues;
    this.input = this.numbered({
      type: 'input',
      from: [],
      settings: {},
      shape,
      tensors: {},
      tensorShapes: {},
    });
  }

  add(type: string, from: readonly Layer[], given: Settings = {}, tensors: Tensors = {}): Layer {
    const kind = kindOf(type);
    const settings = readSettings(kind, given);
    const { shape, tensors: tensorShapes = {} } = kind.infer(
      settings as never,
      from[0].shape,
      from[1]?.shape,
    );
    for (const [each, { dims }] of Object.entries(tensors)) {
      const needed = tensorShapes[each as TensorKind] as Shape;
      if (product(dims) !== product(needed))
        throw new LayerProblem(`has a ${each} of [${dims}], and needs [${needed}]`);
    }
    return this.numbered({ type, from, settings, shape, tensors, tensorShapes });
  }

  /** Joins layers two at a time. A dense block joins ever longer lists with one start, which is made only once. */
  merge(type: 'add' | 'concat', layers: readonly Layer[]): Layer {
    return layers.reduce((a, b) => {
      const key = `${type} ${a.id} ${b.id}`;
      const merged = this.merged.get(key) ?? this.add(type, [a, b]);
      this.merged.set(key, merged);
      return merged;
    });
  }

  /** The same values, in the same order, flat or as an image. */
  shaped(layer: Layer, shape: Shape): Layer {
    const { twins } = layer;
    const twin = twins.get(String(shape));
    if (twin) return twin;
    const made =
      shape.length === 1
        ? this.add('flatten', [layer])
        : this.add('unflatten', [this.flat(layer)], { shape });
    twins.set(String(shape), Object.assign(made, { twins }));
    return made;
  }

  flat(layer: Layer): Layer {
    return this.shaped(layer, [product(layer.shape)]);
  }

  /** Whether a fused layer may take the value as one of its tensors. */
  isFusable(value: Value): value is SomeKnown {
    return isKnown(value) && !(value.source && this.unfused.has(value.source.tensor.name));
  }

  /** A value's shape as the graph has it, with the batch. */
  dimsOf(value: Value): Dims {
    const batch = batchOf(value);
    return batch ? value.dims.with(batch.axis, value.dims[batch.axis] * this.batchSize) : value.dims;
  }

  fold(dims: Dims, isInteger: boolean, valueAt: (at: number) => number): Known {
    const size = product(requireDims(dims));
    this.foldable -= size;
    if (this.foldable < 0)
      throw new LayerProblem(
        `makes a constant of [${dims}], and a graph's constants are limited to about ${grouped(MOST_FOLDED)} values`,
      );
    const values = new Float64Array(size);
    for (let at = 0; at < size; at++) values[at] = valueAt(at);
    return new Known(dims, isInteger, values);
  }

  private numbered(own: Omit<Layer, 'id' | 'name' | 'activation' | 'twins'>): Layer {
    if (product(own.shape) > MOST_VALUES)
      throw new LayerProblem(
        `has ${shapeText(own.shape)} values for each row, and the limit is ${grouped(MOST_VALUES)}`,
      );
    if (this.count > 10 * MOST_LAYERS) refuseLayerCount(this.path);
    const layer: Layer = {
      ...own,
      id: this.count++,
      name: this.name,
      activation: 'linear',
      twins: new Map(),
    };
    layer.twins.set(String(own.shape), layer);
    return layer;
  }
}

export function refuseLayerCount(path: string): never {
  refuse('TOO_LARGE', `${path} needs more than the ${grouped(MOST_LAYERS)} layers that a model takes.`);
}
