// From a draft to a model's layers: those that its output needs, named, and with each activation in the layer before it.

import { refuseData } from '../../../data/rows/errors.js';
import { product } from '../../../data/rows/image.js';
import { refuse } from '../../../support/errors.js';
import { grouped, show } from '../../../support/wording.js';
import type { LayerInfo, TensorInfo, TensorKind } from '../../architecture.js';
import { LEAKY_SLOPE } from '../../layers/elementwise.js';
import { MOST_LAYERS } from '../../layers/kinds.js';
import { namer } from '../namer.js';
import { refuseLayerCount } from './draft.js';
import type { Known, NamedTensor } from './known.js';
import type { Layer } from './layer.js';
import { numberIn } from './values.js';

/** Constants without a name are stored as JSON, in a header of at most 100 MB. */
const MOST_LISTED_VALUES = 2 ** 21;

export interface Listed {
  readonly layers: readonly LayerInfo[];
  readonly tensors: ReadonlyMap<string, NamedTensor>;
}

/** The layers that `output` needs, in order, without `input` and what comes before it. */
export function layersUpTo(output: Layer, input: Layer): Layer[] {
  const needed = new Set([output]);
  for (const layer of needed)
    if (layer !== input && layer.type !== 'tensor') for (const source of layer.from) needed.add(source);
  needed.delete(input);
  return [...needed].sort((a, b) => a.id - b.id);
}

/** The tensors that layers take in unlike ways. The engine lays each out as suits its layer, and can do so only once. */
export function unlikeTensors(layers: readonly Layer[]): Set<string> {
  const [ways, unlike] = [new Map<string, string>(), new Set<string>()];
  for (const { type, settings, tensors, tensorShapes } of layers) {
    for (const [kind, { source }] of Object.entries(tensors)) {
      if (!source) continue;
      const way = JSON.stringify([
        type,
        kind,
        source.isTransposed,
        tensorShapes[kind as TensorKind],
        settings.groups,
        settings.dilation,
      ]);
      if ((ways.get(source.tensor.name) ?? way) !== way) unlike.add(source.tensor.name);
      ways.set(source.tensor.name, way);
    }
  }
  return unlike;
}

/** @param input The model's input, or its flat twin if the model takes that. */
export function listLayers(path: string, output: Layer, input: Layer): Listed {
  const drafted = layersUpTo(output, input);
  if (drafted.length > MOST_LAYERS) refuseLayerCount(path);
  const readers = new Map<Layer, number>();
  for (const { from } of drafted)
    for (const source of from) readers.set(source, (readers.get(source) ?? 0) + 1);
  const sources = drafted.flatMap((layer) =>
    Object.values(layer.tensors).flatMap(({ source }) => source?.tensor ?? []),
  );
  const tensors = new Map(sources.map((tensor) => [tensor.name, tensor]));
  if (tensors.has('__metadata__'))
    refuseData(`In ${path}, a tensor is named __metadata__, which safetensors reserves.`);
  const [layerName, constantName] = [namer(['input']), namer(tensors.keys())];
  let listedValues = 0;
  const infoOf = (known: Known, layer: string): TensorInfo => {
    const { source, dims } = known;
    const { values } = source?.tensor ?? known;
    for (let at = 0; at < values.length; at++)
      if (!Number.isFinite(Math.fround(values[at])))
        refuseData(
          `In ${path}, ${source ? show(source.tensor.name) : `a constant of ${show(layer)}`} holds ${values[at]}, and must be finite in float32.`,
        );
    if (source) {
      const { name, dims: shape, trains } = source.tensor;
      return {
        name,
        shape,
        ...(source.isTransposed && { isTransposed: true }),
        ...(!trains && { isConstant: true }),
      };
    }
    const listed = numberIn(known) === undefined ? values : [values[0]];
    listedValues += listed.length;
    if (listedValues > MOST_LISTED_VALUES)
      refuse(
        'TOO_LARGE',
        `${path} has constants of more than ${grouped(MOST_LISTED_VALUES)} values that are no buffers of its module. Register them with register_buffer.`,
      );
    return {
      name: constantName('constant'),
      shape: [product(dims)],
      isConstant: true,
      values: Array.from(listed, (value) => value + 0),
    };
  };

  const layers: LayerInfo[] = [];
  const places = new Map([[input, 0]]);
  for (const layer of drafted) {
    const { type, settings, activation, tensors: own } = layer;
    const from = layer.from.map((source) => (type === 'tensor' ? 0 : (places.get(source) as number)));
    const before = layers[from[0] - 1];
    const isOnlyReader = readers.get(layer.from[0]) === 1;
    if (
      type === 'activation' &&
      isOnlyReader &&
      before?.activation === 'linear' &&
      settings.slope === LEAKY_SLOPE
    ) {
      layers[from[0] - 1] = { ...before, activation };
      places.set(layer, from[0]);
      continue;
    }
    const name = layerName(own.weight?.source?.tensor.name.replace(/\.weight$/, '') || layer.name || type);
    const entries = Object.entries(own).map(([kind, known]) => [kind, infoOf(known, name)]);
    const info = { type, name, from, settings, bias: 'bias' in own, activation };
    places.set(
      layer,
      layers.push(entries.length > 0 ? { ...info, tensors: Object.fromEntries(entries) } : info),
    );
  }
  return { layers, tensors };
}
