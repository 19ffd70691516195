// Each operator against ONNX Runtime, in small graphs with the attributes and opsets that PyTorch's exports leave out.
// Gradients follow from the operations, which test/backend/graph.test.js checks.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { readNetwork } from '../../dist/model/onnx/read/network.js';
import { OPERATORS } from '../../dist/model/onnx/read/operators/index.js';
import { withPython } from '../data/support.js';
import { root, scratch } from '../support/command.js';
import { assertClose, randomFloats, randomSource } from '../support/numbers.js';
import { floats, inOnnxRuntime, integers, node, onnxFile } from './support.js';

const ROWS = 3;
const [FLAT, SEQUENCE, IMAGE] = [[6], [4, 9], [4, 7, 6]];
const number = (name, value) => floats(name, [], [value]);
const positive = (name, length) =>
  floats(
    name,
    [length],
    Array.from({ length }, (_, at) => 1 + at / 4),
  );
const window = (type, attributes, opset) => [
  IMAGE,
  [node(`z = ${type} h`, { kernel_shape: [3, 2], ...attributes })],
  [],
  opset,
];
const conv = (attributes, dims = [6, 4, 3, 2]) => [
  IMAGE,
  [node('z = Conv h w b', attributes)],
  [floats('w', dims), floats('b', [dims[0]])],
];
const padding = (mode, opset) => [
  IMAGE,
  [node('z = Pad h p', { mode })],
  [integers('p', [0, 0, 2, 1, 0, 0, 1, 3])],
  opset,
];
const unary = (type, attributes, opset) => [SEQUENCE, [node(`z = ${type} h`, attributes)], [], opset];
const reduction = (type, axes, keepdims) => [
  IMAGE,
  [node(`z = ${type} h a`, { keepdims })],
  [integers('a', axes)],
];

/** For each case: a row's shape, the nodes from `h` to `z`, their initializers and the opset. */
const CASES = {
  'Conv with unequal padding': conv({ pads: [2, 0, 1, 3], strides: [2, 1], dilations: [1, 2] }),
  'Conv, SAME_UPPER': conv({ auto_pad: 'SAME_UPPER', strides: [2, 1] }),
  'Conv, SAME_LOWER': conv({ auto_pad: 'SAME_LOWER' }),
  'Conv, VALID, in groups': conv({ auto_pad: 'VALID', group: 2 }, [6, 2, 2, 2]),
  'MaxPool, rounded up': window('MaxPool', { strides: [3, 2], pads: [0, 1, 0, 1], ceil_mode: 1 }),
  'MaxPool, padded unequally': window('MaxPool', { pads: [2, 0, 1, 1] }),
  'MaxPool, SAME_UPPER': window('MaxPool', { auto_pad: 'SAME_UPPER', strides: [2, 2] }),
  'AveragePool without its padding': window('AveragePool', { pads: [1, 1, 1, 0], strides: [2, 2] }),
  'AveragePool, rounded up': window('AveragePool', { strides: [3, 2], pads: [0, 1, 0, 0], ceil_mode: 1 }, 19),
  'AveragePool with its padding, rounded up': window(
    'AveragePool',
    { strides: [4, 2], pads: [1, 0, 1, 0], ceil_mode: 1, count_include_pad: 1 },
    19,
  ),
  'global poolings': [IMAGE, ['a = GlobalMaxPool h', 'b = GlobalAveragePool h', 'z = Sub a b']],
  'Pad by reflection': padding('reflect'),
  'Pad by the edge': padding('edge'),
  'Pad around': padding('wrap', 19),
  'Pad that cuts, on some axes': [
    IMAGE,
    ['z = Pad h p  a'],
    [integers('p', [-1, 2, 1, -3]), integers('a', [-1, 2])],
  ],
  'Pad by attribute': [SEQUENCE, [node('z = Pad h', { pads: [0, 1, 2, 0, 0, 1] })], [], 10],
  'Slice backwards': [
    IMAGE,
    ['z = Slice h s e a t'],
    [
      integers('s', [-1, 1]),
      integers('e', [-(2 ** 62), 2 ** 62]),
      integers('a', [-1, 2]),
      integers('t', [-2, 3]),
    ],
  ],
  'Slice by attribute': [SEQUENCE, [node('z = Slice h', { starts: [1], ends: [-1], axes: [2] })], [], 9],
  'Gather of scattered indices': [
    SEQUENCE,
    [node('z = Gather h i', { axis: 2 })],
    [integers('i', [8, 0, 0, 2, 4, -2], [2, 3])],
  ],
  'Split and Concat on the last axis': [
    SEQUENCE,
    [node('a b c = Split h', { axis: -1, num_outputs: 3 }), node('z = Concat c a a', { axis: 2 })],
  ],
  'Split by attribute': [
    SEQUENCE,
    [node('a b = Split h', { axis: 1, split: [1, 3] }), 'z = Mul a b'],
    [],
    11,
  ],
  'a sequence': [
    SEQUENCE,
    [node('s = SplitToSequence h', { axis: 1, keepdims: 0 }), 'z = SequenceAt s i'],
    [integers('i', [-2], [])],
  ],
  'the batch merged with another axis, and last': [
    SEQUENCE,
    [
      node('a = Transpose h', { perm: [1, 0, 2] }),
      'b = Reshape a s',
      node('c = Gemm w b', { transB: 1 }),
      'd = Reshape c t',
      'z = Transpose d',
    ],
    [integers('s', [-1, 9]), floats('w', [5, 9]), integers('t', [5, 4, -1])],
  ],
  'Squeeze and Unsqueeze': [
    SEQUENCE,
    [node('a = Unsqueeze h', { axes: [-1, 1] }), 'b = Relu a', node('z = Squeeze b', { axes: [1] })],
    [],
    11,
  ],
  'a token for each row': [
    SEQUENCE,
    [
      node('n = Shape h', { end: 1 }),
      node('s = Concat n ones', { axis: 0 }),
      'tokens = Expand token.weight s',
      node('z = Concat tokens h', { axis: 1 }),
    ],
    [floats('token.weight', [1, 1, 9]), integers('ones', [1, 1])],
  ],
  'constants of the whole batch': [
    SEQUENCE,
    [
      's = Shape h',
      node('c = ConstantOfShape s', { value: { t: floats('', [1], [2]) } }),
      node('z = Concat h c', { axis: 2 }),
    ],
  ],
  'arithmetic on shapes': [
    IMAGE,
    [
      ...[
        node('all = Shape h', { start: -4 }),
        's = Gather all later',
        'p = ReduceProd s',
        'size = Size s',
        'r = Range zero size one',
        'm = Mod r two',
        'e = Equal m zero',
      ],
      ...[
        'l = Less r one',
        'le = LessOrEqual r one',
        'g = Greater r one',
        'ge = GreaterOrEqual r one',
        'n = Not l',
        'o = Or g le',
        'a = And n o',
      ],
      ...[
        'a2 = And a ge',
        'a3 = Or a2 e',
        'w = Where a3 s r',
        'd = Div w two',
        'sum = Add d p',
        node('f = Cast sum', { to: 1 }),
        'q = Sqrt f',
      ],
      ...[
        'fl = Floor q',
        'ce = Ceil q',
        'both = Add fl ce',
        'c = CastLike both h',
        'c2 = Reshape c shape',
        'u = Unsqueeze h last',
        'z = Div u c2',
      ],
    ],
    [
      ...['zero', 'one', 'two'].map((name, value) => integers(name, [value], [])),
      integers('shape', [1, 3]),
      integers('later', [1, 2, 3]),
      integers('last', [-1]),
    ],
  ],
  'Gemm with factors': [
    FLAT,
    [node('z = Gemm h w c', { alpha: { f: 0.5 }, beta: { f: 3 } })],
    [floats('w', [6, 4]), floats('c', [1, 4])],
  ],
  'MatMul by a vector': [
    SEQUENCE,
    ['a = MatMul h v', 'b = MatMul u h', node('z = Concat a b', { axis: 1 })],
    [floats('v', [9]), floats('u', [4])],
  ],
  'MatMul by a stack of weights': [
    IMAGE,
    ['a = MatMul h w', 'z = MatMul v a'],
    [floats('w', [4, 6, 2]), floats('v', [1, 3, 7])],
  ],
  'a weight that is computed': [
    FLAT,
    ['e = Exp w.weight', 't = Transpose e', 'z = MatMul h t'],
    [floats('w.weight', [3, 6])],
  ],
  'broadcasts on both sides': [
    IMAGE,
    ['a = ReduceSum h i', 'b = ReduceMean h j', 'c = Mul a b', 'z = Sum c w h'],
    [integers('i', [1, 3]), integers('j', [2]), floats('w', [4, 1, 6])],
  ],
  'Mean, Max and Min': [
    SEQUENCE,
    ['a = Neg h', 'b = Max h a c', 'd = Min b e h', 'z = Mean b d h'],
    [number('c', 0.2), floats('e', [9])],
  ],
  'Exp, Log, Sqrt and Pow': [
    SEQUENCE,
    [
      'a = Exp h',
      'b = Abs h',
      'c = Add a b',
      'd = Log c',
      'e = Sqrt c',
      'f = Pow e p',
      'g = Reciprocal f',
      'i = Erf d',
      'z = Div i g',
    ],
    [number('p', 1.7)],
  ],
  'comparisons of the rows': [
    SEQUENCE,
    [
      ...[
        'a = Greater h c',
        'b = Less h e',
        'd = GreaterOrEqual h e',
        'f = LessOrEqual c h',
        'g = And a b',
        'i = Not f',
        'j = Or g i',
      ],
      ...['k = Exp h', 'w = Where j h k', node('m = Cast d', { to: 1 }), 'z = Add w m'],
    ],
    [number('c', -0.2), floats('e', [9])],
  ],
  Tile: [SEQUENCE, ['z = Tile h r'], [integers('r', [1, 2, 3])]],
  Celu: unary('Celu', { alpha: { f: 0.6 } }),
  'Clip from above': [SEQUENCE, ['z = Clip h  c'], [number('c', 0.1)]],
  'Clip by attribute': unary('Clip', { min: { f: -0.1 } }, 10),
  'LeakyRelu with a steep slope': unary('LeakyRelu', { alpha: { f: 1.5 } }),
  PRelu: [IMAGE, ['z = PRelu h s'], [floats('s', [4, 1, 1])]],
  ...Object.fromEntries(
    ['Tanh', 'Sigmoid', 'Elu', 'Selu', 'Softplus', 'Mish', 'HardSigmoid', 'HardSwish', 'Identity'].map(
      (type) => [type, unary(type)],
    ),
  ),
  Swish: unary('Swish', { alpha: { f: 1.7 } }, 24),
  Gelu: unary('Gelu', { approximate: 'tanh' }, 20),
  Dropout: unary('Dropout', { ratio: { f: 0.3 } }, 10),
  'Softmax of one axis': unary('Softmax', { axis: 1 }),
  'LogSoftmax of all later axes': unary('LogSoftmax', {}, 11),
  ReduceMax: reduction('ReduceMax', [1, 3], 0),
  ReduceMin: reduction('ReduceMin', [2, 3], 1),
  ReduceL1: reduction('ReduceL1', [2], 0),
  ReduceL2: reduction('ReduceL2', [-1, 1, 2], 1),
  ReduceSumSquare: reduction('ReduceSumSquare', [1], 0),
  BatchNormalization: [
    SEQUENCE,
    ['z = BatchNormalization h w b m v'],
    [floats('w', [4]), floats('b', [4]), floats('m', [4]), positive('v', 4)],
  ],
  InstanceNormalization: [
    SEQUENCE,
    ['z = InstanceNormalization h w b'],
    [floats('w', [4]), positive('b', 4)],
  ],
  GroupNormalization: [
    IMAGE,
    [node('z = GroupNormalization h w b', { num_groups: 2 })],
    [floats('w', [4]), positive('b', 4)],
    21,
  ],
  'LayerNormalization of two axes': [
    IMAGE,
    [node('z = LayerNormalization h w', { axis: 2 })],
    [floats('w', [7, 6])],
  ],
  'LayerNormalization of the row': [
    IMAGE,
    [node('z = LayerNormalization h w b', { axis: 1 })],
    [floats('w', IMAGE), floats('b', [6])],
  ],
  RMSNormalization: [SEQUENCE, ['z = RMSNormalization h w'], [floats('w', [9])], 23],
  'a mean that is taken from other values than its own': [
    [4, 4],
    [
      node('m = ReduceMean h a', { keepdims: 0 }),
      'm2 = Unsqueeze m one',
      'c = Sub h m2',
      's = Mul c c',
      'v = ReduceMean s a',
      've = Add v e',
      'd = Sqrt ve',
      'z = Div c d',
    ],
    [integers('a', [2]), integers('one', [1]), number('e', 0.01)],
  ],
};

/** Puts a weight before the nodes, since a model needs one. */
function fileOf([row, nodes, tensors = [], opset]) {
  const all = ['h = Mul x first.weight', ...nodes, 'y = Flatten z'];
  return onnxFile({
    input: ['n', ...row],
    nodes: all,
    tensors: [floats('first.weight', row.slice(-1)), ...tensors],
    opset,
  });
}

async function untrained(path, x, columns, outputs) {
  const data = {
    train: { x, y: Array(ROWS).fill(Array(outputs).fill(0)), columns },
    task: 'regression',
    standardize: false,
    testFraction: 0,
  };
  return (await train({ nodes: 1, rounds: 0, data, model: { type: path } })).model;
}

withPython(test, 'onnx, onnxruntime')(
  'each operator answers as in ONNX Runtime, and so does our export of it',
  async (t) => {
    const folder = scratch(t);
    const jobs = Object.values(CASES).map((each, index) => {
      const path = join(folder, `${index}.onnx`);
      writeFileSync(path, fileOf(each));
      return {
        path,
        inputs: { x: [...randomFloats(randomSource(index + 1), ROWS * each[0].reduce((a, b) => a * b), 3)] },
      };
    });
    const expected = inOnnxRuntime(jobs).map(({ outputs }) => outputs.y.flat());
    const names = Object.keys(CASES);
    for (const [index, { path, inputs }] of jobs.entries()) {
      const x = Float32Array.from(inputs.x);
      const model = await untrained(path, x, x.length / ROWS, expected[index].length / ROWS);
      assertClose(t, model.predict(x).flat(), expected[index], 1e-6, names[index]);
      await model.exportOnnx(`${path}.onnx`);
    }
    for (const [index, { outputs }] of inOnnxRuntime(
      jobs.map(({ path, inputs }) => ({ path: `${path}.onnx`, inputs: { input: inputs.x } })),
    ).entries())
      assertClose(t, outputs.prediction.flat(), expected[index], 1e-6, `the export of ${names[index]}`);
  },
);

test('those cases hold every operator, and the manual lists them all', (t) => {
  const typeOf = (each) => (typeof each === 'string' ? node(each) : each).opType;
  const tried = new Set([
    'Flatten',
    'Constant',
    ...Object.values(CASES).flatMap(([, nodes]) => nodes.map(typeOf)),
  ]);
  const known = [...OPERATORS.keys()].sort();
  t.deepEqual([...tried].sort(), known);
  const [, table] = /## Operations\n(.*?)\n## /s.exec(
    readFileSync(join(root, 'docs/guides/onnx.md'), 'utf8'),
  );
  const listed = table.split('\n').flatMap((line) => line.split('|')[2]?.match(/\b[A-Z]\w+(?=`)/g) ?? []);
  t.deepEqual(listed.sort(), known);
});

/** The layers that some nodes become, each with its activation. */
async function layersOf(t, row, nodes, tensors) {
  const path = join(scratch(t, { 'net.onnx': fileOf([row, nodes, tensors]) }), 'net.onnx');
  const featureCount = row.reduce((a, b) => a * b);
  const data = {
    featureCount,
    image: row.length > 1 ? { shape: row } : undefined,
    preprocessing: { targetNames: { length: featureCount } },
  };
  const { layers } = (await readNetwork(path)).fitTo(data, () => {}).architecture;
  const first = layers.findIndex(({ type }) => type === 'multiply');
  return layers
    .slice(first)
    .map(({ type, activation, bias }) =>
      [type, bias && 'bias', activation !== 'linear' && activation].filter(Boolean).join(' '),
    );
}

test('a GELU that is spelled out becomes the activation, wherever its half stands', async (t) => {
  const numbers = [number('root', Math.SQRT2), number('one', 1), number('half', 0.5)];
  const gate = ['a = Div h root', 'e = Erf a', 'g = Add one e'];
  for (const ending of [
    ['p = Mul h g', 'z = Mul p half'],
    ['p = Mul half h', 'z = Mul g p'],
    ['p = Mul g half', 'z = Mul h p'],
  ])
    t.deepEqual(await layersOf(t, FLAT, [...gate, ...ending], numbers), ['multiply gelu']);
});

test('a norm that is spelled out becomes one layer, with its weight and its bias', async (t) => {
  const tensors = [
    integers('a', [-1]),
    number('two', 2),
    number('e', 1e-5),
    floats('n.weight', [6]),
    floats('n.bias', [6]),
  ];
  const centred = ['m = ReduceMean h a', 'c = Sub h m'];
  const deviation = ['v = ReduceMean s a', 've = Add v e', 'd = Sqrt ve'];
  for (const [square, ending] of [
    ['s = Pow c two', ['q = Div c d', 'w = Mul q n.weight']],
    ['s = Mul c c', ['q = Mul n.weight c', 'w = Div q d']],
    ['s = Pow c two', ['r = Reciprocal d', 'q = Mul r c', 'w = Mul n.weight q']],
  ])
    t.deepEqual(
      await layersOf(t, FLAT, [...centred, square, ...deviation, ...ending, 'z = Add w n.bias'], tensors),
      ['multiply', 'layerNorm bias'],
    );

  const grouped = [
    'g = Reshape h groups',
    'n = InstanceNormalization g /ones /zeros',
    's = Shape h',
    'r = Reshape n s',
    'w = Mul r n.weight',
    'b = Add w n.bias',
    'z = Relu b',
  ];
  const own = [
    integers('groups', [0, 2, -1]),
    floats('/ones', [2], [1, 1]),
    floats('/zeros', [2], [0, 0]),
    floats('n.weight', [4, 1, 1]),
    floats('n.bias', [4, 1, 1]),
  ];
  t.deepEqual(await layersOf(t, IMAGE, grouped, own), ['multiply', 'groupNorm bias relu', 'flatten']);
});
