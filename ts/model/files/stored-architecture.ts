// An architecture as the JSON of a model file. A stack of dense layers keeps the form of format 1, which every
// release reads.
import { product } from '../../data/rows/image.js';
import { firstRepeat } from '../../support/numbers.js';
import {
  ACTIVATIONS,
  type Activation,
  type Architecture,
  isDenseChain,
  type LayerInfo,
  LOSSES,
  MODEL_TYPES,
  suitsStack,
  type TensorInfo,
} from '../architecture.js';
import { kindOf } from '../layers/kinds.js';
import { readSettings } from '../layers/read.js';

interface StackLayer {
  readonly name: string;
  readonly inputs: number;
  readonly outputs: number;
  readonly bias: boolean;
  readonly activation: Activation;
}

interface StoredStack extends Pick<Architecture, 'type' | 'loss'> {
  readonly layers: readonly StackLayer[];
}

/** Whether a reader of format 1 can run it. */
export function isFirstFormat({ type, layers }: Architecture): boolean {
  return (
    type !== 'network' &&
    type !== 'onnx' &&
    isDenseChain(layers) &&
    layers.every(({ activation }) => suitsStack(activation))
  );
}

export function storedArchitecture(architecture: Architecture): Architecture | StoredStack {
  if (!isFirstFormat(architecture)) return architecture;
  const { type, loss, input, layers } = architecture;
  const sizes = [input[0], ...layers.map(({ settings }) => settings.size as number)];
  return {
    type,
    loss,
    layers: layers.map(({ name, bias, activation }, index) => ({
      name,
      inputs: sizes[index],
      outputs: sizes[index + 1],
      bias,
      activation,
    })),
  };
}

function fromStack({ type, loss, layers }: StoredStack): Architecture | undefined {
  if (layers.some(({ inputs }, index) => index > 0 && inputs !== layers[index - 1].outputs)) return undefined;
  return {
    type,
    loss,
    input: [layers[0].inputs],
    layers: layers.map(({ name, outputs, bias, activation }, index) => ({
      type: 'fc',
      name,
      from: [index],
      settings: { size: outputs },
      bias,
      activation,
    })),
  };
}

function tensorFits({ name, shape, isTransposed, isConstant, values }: TensorInfo): boolean {
  return (
    typeof name === 'string' &&
    shape.every((size) => Number.isSafeInteger(size) && size > 0) &&
    (!isTransposed || shape.length === 2) &&
    (!values ||
      (isConstant === true &&
        [1, product(shape)].includes(values.length) &&
        values.every((value) => typeof value === 'number' && Number.isFinite(Math.fround(value)))))
  );
}

function layerFits(
  { type, name, from, settings, bias, activation, tensors = {} }: LayerInfo,
  index: number,
): boolean {
  const kind = kindOf(type);
  return (
    typeof name === 'string' &&
    (kind.merges ? from.length >= 2 : from.length === 1) &&
    from.every((value) => Number.isInteger(value) && value >= 0 && value <= index) &&
    JSON.stringify(readSettings(kind, settings)) === JSON.stringify(settings) &&
    Object.values(tensors).every(tensorFits) &&
    typeof bias === 'boolean' &&
    ACTIVATIONS.includes(activation)
  );
}

/** Gives undefined, or throws, if the JSON does not describe a model. */
export function readArchitecture(stored: Architecture | StoredStack): Architecture | undefined {
  const architecture = 'input' in stored ? stored : fromStack(stored);
  if (!architecture) return undefined;
  const { type, loss, input, layers } = architecture;
  const last = layers[layers.length - 1];
  const read = new Set(layers.flatMap(({ from }) => from));
  const isWellFormed =
    (type === 'onnx' || (MODEL_TYPES.includes(type) && last.type === 'fc' && last.activation === 'linear')) &&
    LOSSES.includes(loss) &&
    [1, 2, 3].includes(input.length) &&
    input.every((size) => Number.isSafeInteger(size) && size > 0) &&
    layers.every(layerFits) &&
    read.size === layers.length &&
    !firstRepeat(layers, ({ name }) => name);
  return isWellFormed ? { type, loss, input, layers } : undefined;
}
