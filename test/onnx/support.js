// Runs this folder's Python programs, and writes small ONNX files.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { MODEL } from '../../dist/model/onnx/messages.js';
import { encode } from '../../dist/model/onnx/wire.js';
import { python } from '../data/support.js';
import { root } from '../support/command.js';

export function runPython(program, words, input) {
  const options = { input, encoding: 'utf8', maxBuffer: 1 << 27, stdio: 'pipe' };
  return JSON.parse(execFileSync(python, ['-B', join(root, 'test/onnx', program), ...words], options));
}

/** Each job is { path, inputs }; see runtime.py. */
export function inOnnxRuntime(jobs) {
  return runPython('runtime.py', [], JSON.stringify(jobs));
}

export function floats(name, dims, values) {
  const data = Float32Array.from(
    { length: dims.reduce((a, b) => a * b, 1) },
    (_, at) => values?.[at] ?? Math.sin(7 * at + name.length) / 2,
  );
  return { name, dims, dataType: 1, rawData: new Uint8Array(data.buffer) };
}

export function integers(name, values, dims = [values.length]) {
  return { name, dims, dataType: 7, int64Data: values };
}

function attributeOf([name, value]) {
  if (Array.isArray(value)) return { name, type: 7, ints: value };
  if (typeof value === 'string') return { name, type: 3, s: value };
  if (typeof value === 'object') return { name, type: 'f' in value ? 1 : 4, ...value };
  return { name, type: 2, i: value };
}

/** From text such as `y = Gemm x W b`. A float attribute is given as { f }, and a tensor as { t }. */
export function node(text, attributes = {}) {
  const [outputs, call] = text.split(' = ');
  const [[type, ...input], output] = [call.split(' '), outputs.split(' ')];
  const [opType, domain] = type.split('@');
  return {
    name: `node ${output[0]}`,
    opType,
    domain,
    input,
    output,
    attribute: Object.entries(attributes).map(attributeOf),
  };
}

export function valueInfo(name, sizes) {
  const dim = sizes.map((size) => (typeof size === 'string' ? { name: size } : { size }));
  return { name, type: { tensor: { elemType: 1, shape: { dim } } } };
}

/** A model from `x`, of the shape `input`, to `y`. A node that is text has no attributes. */
export function onnxFile({
  input,
  output = ['n', 'outputs'],
  nodes,
  tensors,
  opset = 18,
  producerName,
  graph,
}) {
  const own = {
    ...{
      name: 'test',
      node: nodes.map((each) => (typeof each === 'string' ? node(each) : each)),
      initializer: tensors,
    },
    ...{ input: [valueInfo('x', input)], output: [valueInfo('y', output)], ...graph },
  };
  return Buffer.concat(
    encode({ irVersion: 10, producerName, graph: own, opsetImport: [{ version: opset }] }, MODEL),
  );
}

/**
 * A network for the pictures of ../support/pictures.js, with what only an imported model has: a constant, a shared
 * and a transposed matrix, and general operations. It has a batch norm and a dropout too, and ends in a softmax.
 */
export function pictureNetwork({ width = 5, producerName = 'localsgd' } = {}) {
  const constant = (name, dims, values) =>
    node(`${name} = Constant`, { value: { t: floats('', dims, values) } });
  return onnxFile({
    input: ['n', 2, 6, 6],
    producerName,
    tensors: [
      ...[
        floats('stem.weight', [width, 2, 3, 3]),
        floats('norm.weight', [width], Array(width).fill(1)),
        floats('norm.bias', [width]),
      ],
      ...[floats('norm.running_mean', [width]), floats('norm.running_var', [width], Array(width).fill(2))],
      ...[
        floats('mix.weight', [width, width]),
        floats('gain', [width]),
        floats('head.weight', [width, 3]),
        floats('head.bias', [3]),
      ],
    ],
    nodes: [
      ...[constant('centre', [2, 1, 1], [0.1, -0.2]), constant('rate', [], [0.1]), 'centred = Sub x centre'],
      node('sums = Conv centred stem.weight', { pads: [1, 1, 1, 1] }),
      'normal = BatchNormalization sums norm.weight norm.bias norm.running_mean norm.running_var',
      ...['active = HardSwish normal', node('turned = Transpose active', { perm: [0, 2, 3, 1] })],
      ...[
        'once = MatMul turned mix.weight',
        'bent = Elu once',
        'twice = MatMul bent mix.weight',
        'scaled = Mul twice gain',
      ],
      node('axes = Constant', { value: { t: integers('', [1, 2]) } }),
      ...[node('pooled = ReduceMax scaled axes', { keepdims: 0 }), 'kept = Dropout pooled rate'],
      ...['logits = Gemm kept head.weight head.bias', 'y = Softmax logits'],
    ],
  });
}
