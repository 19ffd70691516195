// The `model` section of the training options.

import { option } from '../config/option.js';
import { type OptionType, types } from '../config/types.js';
import { ACTIVATIONS, isOnnxPath, MODEL_TYPES, type OnnxPath } from '../model/architecture.js';
import type { ParamAttr } from '../model/layers/defaults.js';
import { LayerProblem } from '../model/layers/kind.js';
import { type HiddenLayer, MOST_LAYERS, readLayer } from '../model/layers/kinds.js';
import { readAttributes, width } from '../model/layers/read.js';
import { NORMS } from '../model/presets.js';
import { isRecord } from '../support/numbers.js';
import { grouped, listed } from '../support/wording.js';

const { boolean, choice, either, list, path, string } = types;

const onnxFile: OptionType<OnnxPath> = {
  expects: 'the path of an .onnx file',
  parse: (raw, directory) =>
    isOnnxPath(raw) ? (path().parse(raw, directory) as OnnxPath | undefined) : undefined,
};

/** Where only text can be written, an object or a list of them is written as JSON. */
function orJson<Value, Input>(type: OptionType<Value, Input>): OptionType<Value, Input> {
  return {
    expects: type.expects,
    parse(raw: unknown): Value | undefined {
      if (typeof raw !== 'string' || !/^\s*[[{]/.test(raw)) return type.parse(raw);
      try {
        return type.parse(JSON.parse(raw));
      } catch {
        return undefined;
      }
    },
  };
}

/**
 * Accepts any object, and copies it without nulls, which TOML cannot hold. The option's `check` validates the
 * fields, since it can name the one at fault.
 */
function record<Value>(expects: string): OptionType<Value> {
  const withoutNulls = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isFinite(value) ? String(value) : (value ?? undefined);
  return {
    expects,
    parse: (raw) => (isRecord(raw) ? JSON.parse(JSON.stringify(raw, withoutNulls)) : undefined),
  };
}

function problemOf(read: () => unknown): string | undefined {
  try {
    read();
    return undefined;
  } catch (problem) {
    if (problem instanceof LayerProblem) return problem.message;
    throw problem;
  }
}

function checkLayers(layers: readonly HiddenLayer[]): string | undefined {
  if (layers.length > MOST_LAYERS)
    return `has ${grouped(layers.length)} layers, and a model takes at most ${grouped(MOST_LAYERS)}`;
  const problems = layers.map((layer) =>
    typeof layer === 'number' ? undefined : problemOf(() => readLayer(layer)),
  );
  const index = problems.findIndex(Boolean);
  return index < 0 ? undefined : `is wrong at layer ${index + 1}, which ${problems[index]}`;
}

const attributes = orJson(record<ParamAttr>('an object of attributes'));
const checkAttributes = (value: ParamAttr | boolean): string | undefined =>
  typeof value === 'boolean' ? undefined : problemOf(() => readAttributes(value, ''));

export const modelOptions = {
  'model.type': option(either(choice('auto', ...MODEL_TYPES), onnxFile), {
    help: 'The image networks lenet, cnn and resnet20; an .onnx file; or linear, logistic, softmax, mlp or network, among which auto goes by the target and the hidden layers',
    default: 'auto',
    flags: ['--model'],
    valueName: 'type',
  }),
  'model.hidden': option(
    orJson(list(either(width, record<Exclude<HiddenLayer, number>>('a layer object')))),
    {
      help: 'The hidden layers: widths, such as 200,200, or layer objects',
      check: checkLayers,
      flags: ['--hidden'],
      valueName: 'widths',
    },
  ),
  'model.norm': option(choice(...NORMS), {
    help: 'What follows each convolution of an image network: group (in 2 groups), batch or none',
    defaultText: 'group for resnet20, else none',
    flags: ['--norm'],
    valueName: 'kind',
  }),
  'model.activation': option(choice(...ACTIVATIONS), {
    help: `Of the hidden layers: ${listed(ACTIVATIONS, 'or', Infinity)}`,
    default: 'tanh',
    flags: ['--activation'],
    valueName: 'name',
  }),
  'model.bias': option(boolean(), {
    help: 'Whether layers have a bias; a layer object says so itself',
    default: true,
    flags: ['--with-bias', '-bias'],
    valueName: 'y/n',
  }),
  'model.init': option(path(), {
    help: "A saved model or a run's folder, to go on from with its layers, columns, scaling and split; or a safetensors file of bare weights, such as a PyTorch state_dict",
    defaultText: "an .onnx file's own; zeros for one layer, else Glorot-uniform",
    flags: ['--init'],
    valueName: 'file',
  }),
  'model.initWeightsOnly': option(boolean(), {
    help: "Take only the weights of a saved model, and fit the rest to this run's options and rows",
    default: false,
    switches: { '--init-weights-only': true },
    formerly: (saved) => Boolean(saved('model.init')) && !saved('model.custom'),
  }),
  'model.frozen': option(list(string()), {
    help: 'Layers or tensors that keep their starting values: names, output or norms',
    flags: ['--freeze'],
    valueName: 'names',
  }),
  'model.localLayers': option(list(string()), {
    help: 'Layers that stay on their node and are never sent: names, output or norms',
    flags: ['--local-layers'],
    valueName: 'names',
  }),
  'model.output.name': option(string(), {
    help: "The output layer's name",
    defaultText: "the next __fc_N__, or an image network's own",
    check: (name) => (name === '' ? 'must not be empty' : undefined),
  }),
  'model.output.paramAttr': option(attributes, {
    help: "The attributes of the output layer's weights",
    check: checkAttributes,
  }),
  'model.output.biasAttr': option(either(boolean(), attributes), {
    help: "The attributes of the output layer's bias, or whether it has one",
    defaultText: 'model.bias',
    check: checkAttributes,
  }),
};
