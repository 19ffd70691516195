// ONNX files that cannot be trained. Each is refused by its cause, and before any data is read.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { assertRefused, scratch } from '../support/command.js';
import { floats, integers, node, onnxFile, pictureNetwork, valueInfo } from './support.js';

const WEIGHT = floats('w', [64, 10]);
const dense = (rest) => onnxFile({ input: ['n', 64], nodes: ['y = MatMul x w'], tensors: [WEIGHT], ...rest });
/** `nodes` go from `h` to `y`. */
const after = (nodes, tensors = [], rest = {}) =>
  dense({ nodes: ['h = MatMul x w', ...nodes], tensors: [WEIGHT, ...tensors], ...rest });
const external = (entries) =>
  dense({
    tensors: [
      {
        ...WEIGHT,
        rawData: undefined,
        externalData: Object.entries(entries).map(([key, value]) => ({ key, value })),
      },
    ],
  });

const run = (path, data = { train: 'digits' }) => train({ nodes: 1, rounds: 0, data, model: { type: path } });

const REFUSALS = {
  'an empty file': [Buffer.alloc(0), /cut short, damaged or no ONNX file: it has no graph/],
  text: ['label,size\ncat,1\n', /cut short, damaged or no ONNX file/],
  'an archive of torch.save': ['PK\x03\x04archive/data.pkl', /Write it with torch\.onnx\.export/],
  'a pointer of Git LFS': ['version https://git-lfs.github.com/spec/v1\n', /git lfs pull/],
  'an old opset': [dense({ opset: 6 }), /has opset 6, and localsgd reads 7 to 25/],
  'a new opset': [dense({ opset: 26 }), /has opset 26/],
  'a cycle': [after(['a = Add h b', 'b = Relu a', 'y = Relu b']), /a cycle through the Relu "node b"/],
  'a name that nothing gives': [
    after(['y = Add h gone']),
    /the Add "node y" reads "gone", which nothing gives/,
  ],
  'a name that is given twice': [after(['h = Relu x', 'y = Relu h']), /defines "h" twice/],
  'two inputs': [
    after(['y = Add h z'], [], { graph: { input: [valueInfo('x', ['n', 64]), valueInfo('z', ['n', 10])] } }),
    /has 2 inputs, such as "x" and "z"/,
  ],
  'no weights': [dense({ nodes: ['y = Relu x'], tensors: [] }), /no weights to train/],
  'too little data for a shape': [
    dense({ tensors: [{ ...WEIGHT, dims: [64, 11] }] }),
    /"w" has 2,560 bytes of data, but its shape \[64,11\] needs 2,816/,
  ],
  'an absurd weight': [
    dense({ tensors: [{ ...WEIGHT, dims: [2 ** 40, 2 ** 40] }] }),
    /the tensor "w" has the shape .* and the limit is/,
  ],
  'a negative size': [dense({ tensors: [{ ...WEIGHT, dims: [-64, -10] }] }), /impossible shape/],
  'an absurd input': [
    dense({ input: ['n', 2 ** 20, 2 ** 20] }),
    /the input "x" has the shape .* the limit is/,
  ],
  'an absurd constant': [
    after(['c = ConstantOfShape s', 'y = Add h c'], [integers('s', [2 ** 15, 2 ** 15])]),
    /constants are limited/,
  ],
  'an absurd value': [
    after(['u = Unsqueeze h a', 'y = Expand u s'], [integers('a', [2]), integers('s', [2 ** 26])]),
    /the Expand "node y"/,
  ],
  'a weight that is not finite': [
    dense({ tensors: [floats('w', [64, 10], [0, Number.NaN])] }),
    /"w" holds NaN/,
  ],
  'shapes that do not fit': [
    dense({ input: ['n', 63] }),
    /the MatMul "node y" cannot multiply \[2,63\] by \[64,10\]/,
  ],
  'open sizes': [
    dense({ input: ['n', 1, 'height', 64] }),
    /takes rows of 1×\?×64\. Give the open sizes with --shape/,
  ],
  'a mean over the batch': [
    after(['m = ReduceMean h a', 'y = Sub h m'], [integers('a', [0])]),
    /the ReduceMean "node m" mixes the rows of a batch/,
  ],
  'a product of rows with rows': [after(['t = Transpose h', 'y = MatMul h t']), /mixes the rows/],
  'a constant for each row of a batch': [
    after(['y = Add h /c'], [floats('/c', [4, 10])], { input: [4, 64] }),
    /the Add "node y" mixes the rows/,
  ],
  'a weight for each row of a batch': [
    after(['y = Add h b.bias'], [floats('b.bias', [4, 10])], { input: [4, 64] }),
    /a weight of \[4,10\], with a part for each row/,
  ],
  'a division by the batch size': [
    after([node('s = Shape h', { end: 1 }), node('f = Cast s', { to: 1 }), 'y = Div h f']),
    /a row's outputs depend on the size of its batch/,
  ],
  'an embedding': [
    after([node('i = Cast h', { to: 7 }), 'y = Gather w i']),
    /the Cast "node i" casts to whole numbers/,
  ],
  'a convolution of three axes': [
    dense({ input: ['n', 1, 4, 4, 4], nodes: ['y = Conv x k'], tensors: [floats('k', [2, 1, 3, 3, 3])] }),
    /windows of one and two axes/,
  ],
  'a kernel that is used in two ways': [
    dense({
      input: ['n', 1, 8, 8],
      nodes: ['c = Conv x k', 'y = Mul c k'],
      tensors: [floats('k', [1, 1, 1, 1])],
    }),
    /"k" is a convolution's weight or a running statistic, and is also used in another way/,
  ],
  "a pooling's indices": [
    dense({ input: ['n', 1, 64], nodes: [node('p i = MaxPool x', { kernel_shape: [1] }), 'y = MatMul i w'] }),
    /reads "i", a further output of a node/,
  ],
  'a side file elsewhere': [
    external({ location: '../weights' }),
    /keeps "w" in "\.\.\/weights", but a side file must lie beside the model/,
  ],
  'a side file by its whole path': [
    external({ location: join(process.cwd(), 'package.json') }),
    /must lie beside the model/,
  ],
  'a missing side file': [external({ location: 'gone.data' }), /"gone\.data", which is missing/],
  'a side file that is too short': [external({ location: 'net.onnx', offset: '8' }), /which is cut short/],
  'a side file with another length': [
    external({ location: 'net.onnx', length: '4' }),
    /does not fit its shape/,
  ],
};

for (const [name, [bytes, message]] of Object.entries(REFUSALS)) {
  test(`${name} is refused`, async (t) => {
    const folder = scratch(t, { 'net.onnx': bytes });
    await t.throwsAsync(run(join(folder, 'net.onnx'), { train: join(folder, 'absent.csv') }), {
      name: 'LocalSgdError',
      message,
    });
  });
}

test('one message lists every operation that we lack, with its nodes', async (t) => {
  const nodes = [
    'a = Sin h',
    'b = Resize a',
    'c = Sin b',
    'd = Floor c',
    'y = Fused@com.example d',
    'unused = Cos h',
  ];
  const message =
    /has 4 operations that localsgd lacks: Sin \(at "node a" and "node c"\), Resize \(at "node b"\), Floor on anything but constants \(at "node d"\) and com\.example\.Fused \(at "node y"\)\./;
  await assertRefused(
    t,
    scratch(t, { 'net.onnx': after(nodes) }),
    '--data absent.csv --model net.onnx',
    message,
  );
});

test('a file that is cut anywhere is refused', async (t) => {
  const [whole, path] = [pictureNetwork(), join(scratch(t), 'net.onnx')];
  for (let length = 0; length < whole.length; length += length < 40 || length > whole.length - 40 ? 1 : 37) {
    writeFileSync(path, whole.subarray(0, length));
    await t.throwsAsync(run(path), { code: 'INVALID_DATA', message: /cut short/ });
  }
});

test('a long chain of nodes in any order is read, and too many layers are refused', async (t) => {
  const chain = (type, count) =>
    [
      ...Array.from({ length: count }, (_, at) => `v${at + 1} = ${type} ${at ? `v${at}` : 'h'}`),
      `y = Identity v${count}`,
    ].reverse();
  const folder = scratch(t, {
    'long.onnx': after(chain('Identity', 30_000)),
    'deep.onnx': after(chain('Abs', 10_001)),
  });
  t.is((await run(join(folder, 'long.onnx'))).summary.parameters, 640);
  await t.throwsAsync(run(join(folder, 'deep.onnx')), { code: 'TOO_LARGE', message: /10,000 layers/ });
});

test('a side file is read beside the model, also where both are links, but no link leads out of the folder', async (t) => {
  const files = {
    'net.onnx': external({ location: 'net.data', offset: '3' }),
    'net.data': Buffer.concat([Buffer.from('abc'), WEIGHT.rawData]),
  };
  const folder = scratch(t, { ...files, 'whole.onnx': dense() });
  for (const name of ['links', 'leak']) {
    mkdirSync(join(folder, name));
    symlinkSync(join(folder, 'net.data'), join(folder, name, 'net.data'));
  }
  symlinkSync(join(folder, 'net.onnx'), join(folder, 'links/net.onnx'));
  writeFileSync(join(folder, 'leak/net.onnx'), readFileSync(join(folder, 'net.onnx')));
  const weightsOf = async (name) => (await run(join(folder, name))).model.weights;
  for (const name of ['net.onnx', 'links/net.onnx'])
    t.deepEqual(await weightsOf(name), await weightsOf('whole.onnx'));
  await t.throwsAsync(weightsOf('leak/net.onnx'), { message: /must lie beside the model/ });
});

test('a network that does not fit the data says how', async (t) => {
  const sized = (input, outputs) =>
    onnxFile({
      input: ['n', ...input],
      nodes: ['f = Flatten x', 'y = MatMul f w'],
      tensors: [floats('w', [input.reduce((a, b) => a * b), outputs])],
    });
  const table = `size,colour,kind\n${Array.from({ length: 30 }, (_, row) => `${row % 7}.5,${['red', 'blue'][row % 2]},${'abc'[row % 3]}\n`).join('')}`;
  for (const [bytes, data, message] of [
    [sized([60], 10), 'digits', /takes rows of 60 values, but the data has 64 features\./],
    [
      sized([2], 3),
      'rows.csv',
      /takes rows of 2 values, but the data has 3 features, with one for each category of "colour"/,
    ],
    [
      sized([1, 28, 28], 10),
      'digits',
      /The input of .*net\.onnx is 1×28×28, which takes 784 values, but digits has 64/,
    ],
    [sized([64], 1000), 'digits', /has 1,000 outputs, but "\w+" has 10 classes\. Give its last layer/],
    [
      sized([64], 1),
      'digits',
      /has 1 output, but "\w+" has 10 classes\. If they are amounts, pass --task regression/,
    ],
    [sized([10], 2), 'diabetes --task regression', /has 2 outputs, but the data has 1 target/],
    [sized([2, 32], 10), 'digits --shape 1,8,8', /takes rows of 2×32, but those of the data are 1×8×8/],
  ])
    await assertRefused(
      t,
      scratch(t, { 'net.onnx': bytes, 'rows.csv': table }),
      `--data ${data} -n 2 --model net.onnx`,
      message,
    );
});
