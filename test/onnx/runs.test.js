// An imported model in the rest of a run: its tensors' roles, its files, resuming, averaging and sweeps.
import { copyFileSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, sweep, train } from 'localsgd';
import { assertRefused, command, readJson, readTensors, root, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { pictureRun, pictures } from '../support/pictures.js';
import { jobOf } from '../support/sites.js';
import { floats, integers, node, onnxFile, pictureNetwork } from './support.js';

const FIXTURE = join(root, 'test/fixtures/model-4');
const DIGITS = {
  algorithm: 'fedavg',
  nodes: 3,
  rounds: 3,
  seed: 2,
  data: { train: 'digits' },
  baseline: { enabled: false },
};

const written = (t, bytes) => join(scratch(t, { 'net.onnx': bytes }), 'net.onnx');

function mlp({ ending = 'y = Identity sums', outputs = 10, inputs = 64, input = [inputs], width = 12 } = {}) {
  return onnxFile({
    input: [1, ...input],
    tensors: [
      floats('a.weight', [width, inputs]),
      floats('a.bias', [width]),
      floats('b.weight', [width, outputs]),
      floats('b.bias', [outputs]),
    ],
    nodes: [
      'f = Flatten x',
      node('h = Gemm f a.weight a.bias', { transB: 1 }),
      'r = Relu h',
      'm = MatMul r b.weight',
      'sums = Add b.bias m',
      ...[ending].flat(),
    ],
  });
}

async function tensorsAfter(t, options) {
  const output = join(scratch(t), 'run');
  const { summary } = await train({ ...options, output });
  return { summary, output, tensors: readTensors(output, 'model.safetensors') };
}

test('an MLP trains on the fused kernels, with the bits of the built-in one', async (t) => {
  const model = { type: written(t, mlp({ input: [1, 8, 8] })) };
  t.true((await jobOf({ ...DIGITS, model })).shape.isStack);
  const options = { ...DIGITS, data: { train: 'digits', shape: [1, 8, 8] } };
  const start = await tensorsAfter(t, { ...options, rounds: 0, model: { hidden: [12], activation: 'relu' } });
  const [first, firstBias, last, lastBias] = Object.values(start.tensors);
  const tensors = [
    floats('w', [12, 64], first),
    floats('b', [12], firstBias),
    floats('v', [10, 12], last),
    floats('c', [10], lastBias),
  ];
  const nodes = [node('h = Gemm x w b', { transB: 1 }), 'r = Relu h', node('y = Gemm r v c', { transB: 1 })];
  const type = written(t, onnxFile({ input: ['n', 64], nodes, tensors }));
  const [imported, builtIn] = [
    await train({ ...options, model: { type } }),
    await train({ ...options, model: { hidden: [12], activation: 'relu' } }),
  ];
  t.is(imported.model.type, 'onnx');
  t.deepEqual(imported.model.weights, builtIn.model.weights);
});

test('a final softmax is not applied twice, however it is written', async (t) => {
  const weightsWith = async (ending) =>
    (await train({ ...DIGITS, model: { type: written(t, mlp({ ending })) } })).model.weights;
  const plain = await weightsWith();
  for (const ending of [
    'y = Softmax sums',
    'y = LogSoftmax sums',
    ['p = Softmax sums', 'l = Log p', 'y = Flatten l'],
  ])
    t.deepEqual(await weightsWith(ending), plain);
});

test('a regression keeps its final sigmoid, and its targets are then not standardized', async (t) => {
  const table = `a,b,share\n${Array.from({ length: 90 }, (_, row) => `${row % 9},${row % 7},${0.05 + (row % 9) / 10}\n`).join('')}`;
  const data = { train: join(scratch(t, { 'rows.csv': table }), 'rows.csv') };
  const type = written(t, mlp({ inputs: 2, outputs: 1, ending: 'y = Sigmoid sums' }));
  const { model } = await train({
    ...DIGITS,
    rounds: 60,
    local: { learningRate: 0.5 },
    data,
    model: { type },
  });
  const [low, high, far] = model.predict([
    [0, 3],
    [8, 3],
    [1e4, 3],
  ]);
  t.true(low < 0.15 && high > 0.75 && far <= 1, `${low}, ${high}, ${far}`);
});

test('whether the targets are standardized goes by whether the outputs are bounded', async (t) => {
  const five = node('five = Constant', { value: { t: floats('', [], [5]) } });
  for (const [ending, isBounded] of [
    [['s = Sigmoid sums', 'y = Mul s five'], true],
    [['s = Relu sums', 'y = Add s five'], true],
    [['y = Mul sums sums'], true],
    [['s = Exp sums', 'y = Neg s'], true],
    [['y = Mul sums five'], false],
    [['s = Tanh sums', 'y = Add s sums'], false],
    [['s = Softplus sums', 'y = Log s'], false],
  ]) {
    const model = { type: written(t, mlp({ inputs: 10, outputs: 1, ending: [five, ...ending] })) };
    const { data } = await jobOf({ ...DIGITS, data: { train: 'diabetes' }, model });
    t.is(data.preprocessing.targetScaling === undefined, isBounded, String(ending));
  }
});

test('a sigmoid with more after it still gives the probability, and other bounded outputs get a warning', async (t) => {
  const data = {
    train: {
      x: [
        [0, 1],
        [1, 0],
        [2, 1],
        [3, 0],
      ],
      y: ['a', 'b', 'a', 'b'],
    },
    testFraction: 0,
  };
  const number = (name, value) => node(`${name} = Constant`, { value: { t: floats('', [], [value]) } });
  const runWith = (ending) =>
    train({
      ...DIGITS,
      nodes: 1,
      data,
      local: { learningRate: 0.1 },
      model: { type: written(t, mlp({ inputs: 2, outputs: 1, ending })) },
    });
  const [plain, clipped] = [
    await runWith('y = Sigmoid sums'),
    await runWith(['s = Sigmoid sums', number('least', 1e-7), 'y = Clip s least']),
  ];
  assertClose(t, clipped.model.weights, plain.model.weights, 1e-5);
  const { summary } = await runWith(['s = Sigmoid sums', number('five', 5), 'y = Mul s five']);
  t.regex(String(summary.warnings), /lie between 0 and 5, and are taken as logits/);
});

test("the older exporter's frozen batch norm and its named exponent stay constant, with a warning", async (t) => {
  const tensors = [
    floats('fc.weight', [64, 10]),
    floats('n.weight', [10]),
    floats('n.running_mean', [10]),
    floats('power', [], [2]),
  ];
  const nodes = [
    'h = MatMul x fc.weight',
    'c = Sub h n.running_mean',
    'p = Pow c power',
    'y = Mul p n.weight',
  ];
  const { summary } = await train({
    ...DIGITS,
    model: { type: written(t, onnxFile({ input: [1, 64], nodes, tensors, producerName: 'pytorch' })) },
  });
  t.is(summary.parameters, 640);
  t.regex(String(summary.warnings), /"n.weight", "n.running_mean" and "power" will stay constant/);
});

function withConstants(producerName) {
  const tensors = [
    floats('centre', [64]),
    floats('fc.weight', [64, 10]),
    floats('gain', [10]),
    floats('half', [], [0.5]),
    floats('noise_std', [10]),
  ];
  const nodes = [
    'c = Sub x centre',
    'h = MatMul c fc.weight',
    'g = Mul h gain',
    's = Mul g half',
    'y = Add s noise_std',
  ];
  return onnxFile({ input: ['n', 64], nodes, tensors, producerName });
}

for (const algorithm of ['fedavg', 'fedadam', 'scaffold', 'dpsgd', 'feddyn']) {
  test(`under ${algorithm}, constants keep their values, and a warning says which they are`, async (t) => {
    const options = {
      ...DIGITS,
      algorithm,
      local: { weightDecay: 0.1 },
      model: { type: written(t, withConstants('pytorch')) },
    };
    const [start, end] = [await tensorsAfter(t, { ...options, rounds: 0 }), await tensorsAfter(t, options)];
    const moved = Object.keys(end.tensors).filter(
      (name) => String(end.tensors[name]) !== String(start.tensors[name]),
    );
    t.deepEqual(moved, ['fc.weight', 'gain', 'half']);
    t.is(end.summary.parameters, 651);
    t.regex(
      String(end.summary.warnings),
      /"gain" and "half" will be trained, and "centre" and "noise_std" will stay constant/,
    );
  });
}

test("another program's constants are stored in the architecture, and a single number is one", async (t) => {
  const { tensors, output } = await tensorsAfter(t, {
    ...DIGITS,
    model: { type: written(t, withConstants()) },
  });
  t.deepEqual(Object.keys(tensors), ['fc.weight', 'gain']);
  const { model } = await train({ ...DIGITS, model: { type: written(t, withConstants()) } });
  t.deepEqual((await loadModel(output)).weights, model.weights);
});

test('--freeze keeps layers and tensors as they start, in a built-in model too', async (t) => {
  for (const [model, expected] of [
    [{ type: written(t, mlp()), frozen: ['a', 'b.bias'] }, ['b.weight']],
    [{ type: written(t, mlp()), frozen: ['output'] }, ['a.weight', 'a.bias']],
    [{ hidden: [5], frozen: ['__fc_0__'] }, ['__fc_1__.weight', '__fc_1__.bias']],
  ]) {
    const [start, end] = [
      await tensorsAfter(t, { ...DIGITS, rounds: 0, model }),
      await tensorsAfter(t, { ...DIGITS, model }),
    ];
    t.deepEqual(
      Object.keys(end.tensors).filter((name) => String(end.tensors[name]) !== String(start.tensors[name])),
      expected,
    );
  }
  await t.throwsAsync(train({ ...DIGITS, model: { frozen: ['head'] } }), {
    message: /model\.frozen .* names "head", but the model has no such layer/,
  });
});

test('every thread count gives the same bits, and js differs only by rounding', async (t) => {
  const options = pictureRun({
    nodes: 1,
    local: { batchSize: 150 },
    model: { type: written(t, pictureNetwork({ width: 24 })) },
  });
  const [one, many, js] = [
    await train({ ...options, threads: 1 }),
    await train({ ...options, threads: 4 }),
    await train({ ...options, backend: 'js' }),
  ];
  t.deepEqual(many.model.weights, one.model.weights);
  assertClose(t, js.model.weights, one.model.weights, 1e-4);
});

test('a run resumes when its file has moved, and refuses one that has changed', async (t) => {
  const folder = scratch(t, { 'net.onnx': pictureNetwork() });
  const optionsFor = (name, rounds) =>
    pictureRun({ rounds, output: join(folder, 'run'), model: { type: join(folder, name) } });
  const whole = await train({ ...optionsFor('net.onnx', 4), output: undefined });
  await train(optionsFor('net.onnx', 2));
  mkdirSync(join(folder, 'moved'));
  renameSync(join(folder, 'net.onnx'), join(folder, 'moved/net.onnx'));
  t.deepEqual((await train(optionsFor('moved/net.onnx', 4))).model.weights, whole.model.weights);
  writeFileSync(
    join(folder, 'net.onnx'),
    Buffer.from(pictureNetwork().toString('latin1').replace('\x03Elu', '\x03Abs'), 'latin1'),
  );
  await t.throwsAsync(train(optionsFor('net.onnx', 5)), {
    code: 'RUN_MISMATCH',
    message: /the network in the ONNX file \(model\.type\) has changed/,
  });
});

test('--init goes on from an imported model, with or without its file, and takes bare weights for it', async (t) => {
  const type = written(t, pictureNetwork());
  const { output: init } = await tensorsAfter(t, pictureRun({ model: { type } }));
  const { weights } = await loadModel(init);
  for (const model of [{ init }, { init, type }, { init, type, initWeightsOnly: true }])
    t.deepEqual((await train(pictureRun({ rounds: 0, model }))).model.weights, weights);
  for (const [model, message] of [
    [{ init, type: written(t, pictureNetwork({ width: 4 })) }, /has other layers/],
    [{ init, hidden: [4] }, /has the layers of an ONNX file/],
    [{ init, type: 'cnn' }, /is onnx/],
  ])
    await t.throwsAsync(train(pictureRun({ model })), { code: 'INVALID_OPTION', message });
});

test('models that sites have scaled differently are averaged, if their first layer can make up for that', async (t) => {
  const folder = scratch(t, { 'mlp.onnx': mlp({ width: 5 }), 'scaled.onnx': withConstants() });
  for (const name of ['mlp', 'scaled'])
    for (const seed of [1, 2])
      t.is(
        (
          await command(
            folder,
            `--data digits -n 2 --standardize --model ${name}.onnx --rounds 2 --seed ${seed} -o ${name}${seed}`,
          )
        ).code,
        0,
      );
  await assertRefused(t, folder, 'average scaled1 scaled2 -o out.safetensors', /cannot make up for that/);
  t.is((await command(folder, 'average scaled1 scaled1 -o out.safetensors')).code, 0);
  t.deepEqual(readTensors(folder, 'out.safetensors'), readTensors(folder, 'scaled1/model.safetensors'));
  // With all of its weight, a model keeps its answers under the pooled scaling, but for that tiny share of the other.
  t.is((await command(folder, 'average mlp1 mlp2 --weights 1,1e-6 -o out.safetensors')).code, 0);
  const rows = Float32Array.from({ length: 128 }, (_, at) => at % 13);
  const [own, mean] = await Promise.all(
    ['mlp1', 'out.safetensors'].map(async (name) =>
      (await loadModel(join(folder, name))).predictProbabilities(rows).flat(),
    ),
  );
  assertClose(t, mean, own, 1e-3);
});

test('a sweep compares files that lay the rows out differently', async (t) => {
  const image = onnxFile({
    input: ['n', 1, 8, 8],
    tensors: [floats('k', [10, 1, 7, 7]), integers('axes', [2, 3])],
    nodes: ['c = Conv x k', node('y = ReduceMean c axes', { keepdims: 0 })],
  });
  const types = [written(t, mlp()), written(t, image)];
  const output = join(scratch(t), 'sweep');
  const { seed: _, ...options } = DIGITS;
  const { combinations } = await sweep({ ...options, output }, { grid: { 'model.type': types }, seeds: [2] });
  for (const type of types) {
    const { summary } = await train({ ...DIGITS, model: { type } });
    const { folder } = combinations.find((row) => row.options['model.type'] === type);
    t.is(readJson(output, folder, 'seed-2/summary.json').trainLoss, summary.trainLoss);
  }
});

test('a model and a checkpoint of format 4 open, predict and go on as they did', async (t) => {
  const expected = JSON.parse(readFileSync(join(FIXTURE, 'expected.json'), 'utf8'));
  const model = await loadModel(join(FIXTURE, 'model.safetensors'));
  assertClose(
    t,
    model.predictProbabilities(pictures().x.subarray(0, 3 * 72)).flat(),
    expected.probabilities,
    1e-5,
  );
  const path = join(scratch(t), 'checkpoint.safetensors');
  copyFileSync(join(FIXTURE, 'checkpoint.safetensors'), path);
  const resumed = await train(
    pictureRun({ backend: 'js', checkpoint: { path }, model: { type: join(FIXTURE, 'net.onnx') } }),
  );
  t.deepEqual([...resumed.model.weights], expected.weights);
});
