// Our models as ONNX files: ONNX's checker takes each, and ONNX Runtime answers raw rows as `predict` does.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import {
  activation,
  avgPool1d,
  concat,
  conv1d,
  fc,
  globalMaxPool,
  groupNorm,
  layerNorm,
  maxPool1d,
} from 'localsgd/layers';
import { npy, npz } from '../data/numpy.js';
import { csv, withPython } from '../data/support.js';
import { assertRefused, command, root, scratch } from '../support/command.js';
import { assertClose, indices, randomSource } from '../support/numbers.js';
import { pictureRun, pictures } from '../support/pictures.js';
import { inOnnxRuntime, pictureNetwork } from './support.js';

const withRuntime = withPython(test, 'onnx, onnxruntime');
const SHORT = {
  algorithm: 'fedavg',
  nodes: 2,
  rounds: 2,
  seed: 1,
  local: { steps: 3, batchSize: 8 },
  baseline: { enabled: false },
};

/** Each case is { model, inputs, rows }: what the runtime gets, and what `predict` gets. Gives the runtime's results. */
async function assertSameAnswers(t, cases) {
  const folder = scratch(t);
  const jobs = cases.map(({ inputs }, index) => ({ path: join(folder, `${index}.onnx`), inputs }));
  for (const [index, { model }] of cases.entries()) await model.exportOnnx(jobs[index].path);
  const results = inOnnxRuntime(jobs);
  for (const [index, { model, rows }] of cases.entries()) {
    const { outputs, metadata } = results[index];
    // An output gives way to a column of its name.
    const label = 'label' in cases[index].inputs ? 'label_2' : 'label';
    t.deepEqual(Object.keys(outputs), model.classes ? ['probabilities', label] : ['prediction']);
    const expected = model.classes ? model.predictProbabilities(rows) : model.predict(rows);
    assertClose(t, Object.values(outputs)[0].flat(), expected.flat(), 1e-5, `case ${index}, a ${model.type}`);
    if (!model.classes) continue;
    t.deepEqual(outputs[label], model.predict(rows));
    t.deepEqual(JSON.parse(metadata.classes), model.classes);
  }
  return results;
}

function tableOf(t) {
  const next = randomSource(3);
  const gap = (row, every, cell) => (row % every === 0 ? '' : cell);
  const rowOf = (row) => [
    ...[
      gap(row, 7, 1000 + 50 * next()),
      gap(row, 11, ['café noir', 'thé', '12'][row % 3]),
      row % 5 ? next() : -200,
      next(),
      row % 4,
    ],
    ...[row % 2 === 0, 2 ** 24 + (row % 3), ['no', 'yes', 'später'][row % 3], 5000 + 90 * next(), row % 2],
  ];
  return join(
    scratch(t, { 'rows.csv': csv('mass,drink,depth,label,ward,smokes,code,answer,price,flag', 120, rowOf) }),
    'rows.csv',
  );
}

const RAW = [
  { mass: 1010, drink: 'thé', depth: 0.5, label: 0.1, ward: 1, smokes: 'true', code: '16777217' },
  { mass: null, drink: '', depth: -200, label: -0.3, ward: 9, smokes: 'FALSE', code: '16777216' },
  { mass: 960, drink: 'never seen', depth: null, label: 0.9, ward: null, smokes: 'True', code: '5' },
  { mass: 990, drink: 'café\u00a0noir', depth: 0, label: null, ward: 3, smokes: '', code: '16777218' },
  { mass: 990, drink: '12.0', depth: 0, label: 0, ward: 0, smokes: 'false', code: '' },
];

withRuntime('a table with text columns and gaps takes an input for each column', async (t) => {
  const features = Object.keys(RAW[0]);
  const data = { train: tableOf(t), features, categorical: ['ward', 'code'], missingValues: ['-200'] };
  const inputs = Object.fromEntries(features.map((name) => [name, RAW.map((row) => row[name])]));
  const cases = [];
  for (const [target, model] of [
    ['answer', { hidden: [9] }],
    ['flag', {}],
    ['price', { hidden: [5], activation: 'gelu' }],
    [['price', 'flag'], {}],
  ])
    cases.push({
      model: (await train({ ...SHORT, data: { ...data, target }, model })).model,
      inputs,
      rows: RAW,
    });
  const [{ shapes, metadata }] = await assertSameAnswers(t, cases);
  t.deepEqual(shapes, Object.fromEntries(features.map((name) => [name, ['batch', 1]])));
  t.deepEqual(JSON.parse(metadata.features), features);
});

withRuntime('a table of numbers takes them as one input, with its gaps and its categories', async (t) => {
  const features = ['mass', 'ward', 'depth', 'label'];
  const data = {
    train: tableOf(t),
    features,
    categorical: ['ward'],
    missingValues: ['-200'],
    target: 'price',
  };
  const { model } = await train({ ...SHORT, data });
  const input = RAW.flatMap((row) => model.features.map((name) => row[name]));
  const [{ shapes }] = await assertSameAnswers(t, [{ model, inputs: { input }, rows: RAW }]);
  t.deepEqual(shapes, { input: ['batch', 4] });
});

test('a warning names a column that float32 is too coarse for', async (t) => {
  const rows = csv('kind,time,size,price', 60, (row) => [
    'ab'[row % 2],
    1_700_000_000 + ((row * 37) % 61),
    900 + (row % 7),
    row / 7,
  ]);
  const folder = scratch(t, { 'rows.csv': rows });
  const { model } = await train({ ...SHORT, data: { train: join(folder, 'rows.csv') } });
  const warnings = [];
  await model.exportOnnx(join(folder, 'out.onnx'), { onWarning: ({ message }) => warnings.push(message) });
  t.regex(String(warnings), /^The file takes float32, which cannot tell the values of "time" apart/);
});

function imageFile(t, sizes) {
  const next = randomSource(5);
  const bytes = indices(24 * sizes.reduce((a, b) => a * b)).map(() => Math.floor(128 + 128 * next()));
  const file = npz({
    x: npy([24, ...sizes], bytes, '|u1'),
    y: npy(
      [24],
      indices(24).map((row) => row % 3),
      '<i4',
    ),
  });
  return {
    path: join(scratch(t, { 'rows.npz': file }), 'rows.npz'),
    input: bytes.slice(0, bytes.length / 6),
  };
}

withRuntime('each image network takes raw pixels, as the data has them', async (t) => {
  const cases = [];
  const all = [
    [{ type: 'lenet' }, [1, 28, 28]],
    [{ type: 'lenet', norm: 'batch', bias: false }, [20, 20, 3]],
    [{ type: 'cnn' }, [1, 12, 12]],
    [{ type: 'resnet20' }, [3, 12, 12]],
    [{ type: 'resnet20', norm: 'batch' }, [8, 8, 3]],
    [{ hidden: [7] }, [8, 8, 3]],
  ];
  for (const [model, sizes] of all) {
    const { path, input } = imageFile(t, sizes);
    cases.push({
      model: (await train({ ...SHORT, data: { train: path }, model })).model,
      inputs: { input },
      rows: Float32Array.from(input),
    });
  }
  const results = await assertSameAnswers(t, cases);
  t.deepEqual(
    results.map(({ shapes }) => shapes.input.slice(1)),
    all.map(([, sizes]) => sizes),
  );
});

withRuntime('so does every other type of layer, and a model of format 3', async (t) => {
  const hidden = [
    ...[
      conv1d({ channels: 6, kernel: 3, dilation: 2, groups: 2, padding: 'same', act: 'sigmoid' }),
      groupNorm({ groups: 3, biasAttr: false }),
    ],
    ...[
      concat({ from: [-1, 'input'] }),
      layerNorm(),
      activation({ act: 'leakyRelu', slope: 0.3 }),
      avgPool1d({ kernel: 3, padding: 1 }),
    ],
    ...[maxPool1d({ kernel: 2 }), globalMaxPool(), fc({ size: 4, act: 'leakyRelu' })],
  ];
  const rows = Float32Array.from(pictures().x.subarray(0, 5 * 72));
  const runs = [pictureRun(), pictureRun({ data: { shape: [2, 36], augment: 'none' }, model: { hidden } })];
  const cases = await Promise.all(
    runs.map(async (run) => ({ model: (await train(run)).model, inputs: { input: [...rows] }, rows })),
  );
  const old = await loadModel(join(root, 'test/fixtures/model-3/model.safetensors'));
  await assertSameAnswers(t, [...cases, { model: old, inputs: { input: [...rows] }, rows }]);
});

test('an export can be trained again, from the same answers and with the same weights to train', async (t) => {
  const path = join(scratch(t), 'net.onnx');
  const { model, summary } = await train(pictureRun());
  await model.exportOnnx(path);
  // The file scales its rows itself, so they come as floats, which are left as they are.
  const { x, ...rest } = pictures();
  const rows = Float32Array.from(x, (byte) => byte + 0.5);
  const again = await train(
    pictureRun({
      rounds: 0,
      model: { type: path },
      data: { train: { x: rows, ...rest }, standardize: false },
    }),
  );
  t.is(again.summary.parameters, summary.parameters);
  assertClose(
    t,
    again.model.predictProbabilities(rows).flat(),
    model.predictProbabilities(rows).flat(),
    1e-5,
  );
});

test("the command writes a run's model or a node's, and never replaces a file that it did not write", async (t) => {
  const folder = scratch(t, { 'mine.onnx': pictureNetwork({ producerName: 'pytorch' }) });
  t.is((await command(folder, '--data digits -n 2 --rounds 1 --algorithm local -o run')).code, 0);
  const exported = async (words) => {
    const { code, stderr } = await command(folder, `export ${words} --output out.onnx`);
    t.is(code, 0, stderr);
    return readFileSync(join(folder, 'out.onnx'));
  };
  const whole = await exported('run');
  t.deepEqual(await exported('run/model.safetensors'), whole);
  t.notDeepEqual(await exported('run --node 1'), whole);
  await assertRefused(
    t,
    folder,
    'export run -o mine.onnx',
    /is not an ONNX file that localsgd wrote, so it will not be replaced/,
  );
  await assertRefused(t, folder, 'export run -o out.pt', /must end in \.onnx/);
  await assertRefused(t, folder, 'predict out.onnx digits', /out\.onnx is an ONNX file/);
});
