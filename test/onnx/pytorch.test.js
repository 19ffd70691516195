// Models that real PyTorch exports, by both of its exporters, against the same models trained there. pytorch.py runs it.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'ava';
import { loadModel } from 'localsgd';
import { SafetensorsFile } from '../../dist/model/files/safetensors.js';
import { withPython } from '../data/support.js';
import { backendOf, ENGINES, trainOn } from '../support/engines.js';
import { assertClose, relativeError } from '../support/numbers.js';
import { inOnnxRuntime, runPython } from './support.js';

const PLAIN = { steps: 2, learningRate: 0.05 };
const HEAVY = { ...PLAIN, momentum: 0.9, weightDecay: 0.01 };

/** Nearer than this to a ReLU's or a pooling's kink, float32 may fall on its other side. The seeds keep clear of that. */
const LEAST_MARGIN = 5e-6;

const older = (opset, batch) => ({ dynamo: false, opset, batch });
const newer = (batch, opset) => ({ dynamo: true, batch, opset });
/** With no option but the choice of the exporter, they fold what they can. */
const DEFAULTS = [false, true].map((dynamo) => ({ dynamo, batch: 1, isDefault: true }));

const folders = mkdtempSync(join(tmpdir(), 'localsgd-'));
const CASES = [
  { network: 'mlp', ends: 'softmax', exports: [older(9, 1), newer('free'), ...DEFAULTS] },
  {
    network: 'tabular',
    ends: 'sigmoid',
    local: HEAVY,
    exports: [older(11, 4), older(17, 'free'), newer(4), ...DEFAULTS],
    hasBatchNorm: true,
  },
  { network: 'tied', exports: [older(13, 'free'), older(20, 1), newer('free')] },
  { network: 'separable', exports: [{ ...older(14, 2), mode: 'TRAINING' }] },
  { network: 'tied', local: HEAVY, exports: [older(17, 3)] },
  {
    network: 'signal',
    ends: 'logSoftmax',
    exports: [older(11, 'free'), older(18, 1), newer('free'), ...DEFAULTS],
  },
  { network: 'cnn', local: HEAVY, exports: [older(13, 'free'), older(11, 2), newer('free'), newer(2, 21)] },
  // Its norms start equal, so both exporters store them once.
  { network: 'cnn', isFresh: true, exports: DEFAULTS },
  { network: 'convnext', isFresh: true, exports: [older(17, 1), newer(2), DEFAULTS[0]] },
  { network: 'densenet', exports: [older(14, 'free'), newer(2), ...DEFAULTS], hasBatchNorm: true },
  {
    network: 'separable',
    local: HEAVY,
    exports: [older(11, 2), older(17, 'free'), newer('free'), ...DEFAULTS],
    hasBatchNorm: true,
  },
  {
    network: 'attention',
    ends: 'values',
    exports: [older(13, 'free'), newer('free'), newer(1, 23), ...DEFAULTS],
  },
  {
    network: 'resnet18',
    local: { steps: 1, learningRate: 1e-4 },
    exports: [older(17, 'free'), newer(2)],
    isLarge: true,
  },
  {
    network: 'mobilenet_v2',
    seed: 5,
    local: { steps: 1, learningRate: 1e-4 },
    exports: [older(17, 'free'), newer(2)],
    isLarge: true,
  },
  { network: 'ensemble', ends: 'softmax', exports: [newer('free'), newer(1)] },
  // Its draws differ from PyTorch's, so it is not trained here.
  {
    network: 'dropping',
    rounds: 0,
    exports: [
      ...[older(11, 2), older(18, 2), newer(2)].map((how) => ({ ...how, keepsDropout: true })),
      newer(3),
    ],
  },
].map((each, index) => ({
  ...{
    ends: 'logits',
    local: PLAIN,
    nodes: 2,
    rows: 11,
    rounds: 2,
    seed: 2,
    isFresh: false,
    isLarge: false,
    models: [],
  },
  ...each,
  folder: join(folders, String(index)),
}));

const withTorch = withPython(test.serial, 'onnxscript, onnxruntime, torchvision');
let references;
/** Our own exports of the trained models. */
const exported = [];

function referenceFor(index) {
  for (const { folder } of CASES) mkdirSync(folder, { recursive: true });
  references ??= runPython('pytorch.py', ['export', JSON.stringify(CASES)]);
  return references[index];
}

async function tensorsIn(path) {
  const file = await SafetensorsFile.open(path);
  const tensors = new Map();
  for (const [name, tensor] of file.tensors)
    tensors.set(name, new Float32Array(await file.readTensor(tensor)));
  await file.close();
  return tensors;
}

function trainCase(engine, { nodes, local, folder, ends, isLarge }, index, rounds) {
  return trainOn(engine, {
    ...{ algorithm: 'fedavg', nodes, rounds, seed: 1, eval: { every: 0 }, baseline: { enabled: false } },
    data: {
      train: join(folder, 'rows.npz'),
      partition: 'modulo',
      standardize: false,
      task: ends === 'values' ? 'regression' : 'auto',
    },
    // A large network trains from other weights than it answers with; see move_off_kinks.
    model: {
      type: join(folder, `${index}.onnx`),
      init: isLarge && rounds > 0 ? join(folder, 'start.safetensors') : undefined,
    },
    local: { ...local, batchSize: 'full' },
  });
}

const answersOf = (model, rows) =>
  (model.classes ? model.predictProbabilities(rows) : model.predict(rows)).flat();

/** Some gradients are zero but for rounding, as that of a bias before a norm. So errors count against the typical change. */
async function assertChanges(t, { folder }, path, limit, about) {
  const [start, change, trained] = await Promise.all(
    [join(folder, 'start.safetensors'), join(folder, 'change.safetensors'), path].map(tensorsIn),
  );
  t.deepEqual([...trained.keys()].sort(), [...change.keys()].sort(), about);
  const sizeOf = (values) =>
    Math.sqrt(values.reduce((total, value) => total + value * value, 0) / values.length);
  const typical = [...change.values()].map(sizeOf).sort((a, b) => a - b)[change.size >> 1];
  for (const [name, values] of trained) {
    const [from, expected] = [start.get(name), change.get(name)];
    const error = sizeOf(values.map((value, i) => value - from[i] - expected[i]));
    // The second term is the rounding of the stored weights themselves.
    const allowed = limit * Math.max(sizeOf(expected), typical / 10) + 2e-7 * sizeOf(from);
    t.true(error <= allowed, `${about}: ${name} is off by ${error} of ${sizeOf(expected)}`);
  }
}

withTorch(
  "the manual's calls keep a dropout and a batch norm, and a warning tells if the dropout is lost",
  async (t) => {
    referenceFor(0);
    const each = CASES.at(-1);
    for (const [index, { keepsDropout }] of each.exports.entries()) {
      const { summary, model } = await trainCase('js', each, index, 0);
      const kept = model.contents.architecture.layers.map(({ type, settings }) => settings.rate ?? type);
      t.deepEqual(kept, ['fc', 'batchNorm', ...(keepsDropout ? [0.3] : []), 'fc']);
      t.is(
        summary.warnings.some((text) => text.includes("left out the module's dropout")),
        !keepsDropout,
      );
    }
  },
);

test.after.always(() => rmSync(folders, { recursive: true }));

for (const [number, each] of CASES.entries()) {
  const { network, local, folder, exports, hasBatchNorm, isLarge } = each;
  for (const [index, how] of exports.entries()) {
    const title = `${network}, from the ${how.dynamo ? 'newer' : 'older'} exporter ${how.isDefault ? 'with its defaults' : `at opset ${how.opset ?? 20}`}, for a batch of ${how.batch}`;
    withTorch(
      `${title}, answers and trains as in PyTorch${local.momentum ? ' with momentum' : ''}`,
      async (t) => {
        const { parameters, testRows, before, after, margin } = referenceFor(number);
        t.true(margin > LEAST_MARGIN, `the seed comes within ${margin} of a kink`);
        t.true(relativeError(before[0], before[1]) > 1e-4, 'the outputs depend on the row');
        const {
          model: untrained,
          summary: { warnings },
        } = await trainCase(ENGINES.at(-1), each, index, 0);
        assertClose(t, answersOf(untrained, testRows), before.flat(), 1e-5, 'the first outputs');
        const isFolded = warnings.some((text) => text.includes('folded'));
        t.true(how.isDefault || !isFolded, `${warnings}`);
        if (isFolded && hasBatchNorm) return;
        for (const engine of ENGINES.filter((engine) => !isLarge || backendOf(engine) === 'cpu')) {
          const { summary, model } = await trainCase(engine, each, index, each.rounds);
          t.is(summary.parameters, parameters);
          if (!isLarge)
            assertClose(t, answersOf(model, testRows), after.flat(), 1e-5, `${engine}: the trained outputs`);
          await model.save(join(folder, `${index}.safetensors`));
          if (!isFolded) await assertChanges(t, each, join(folder, `${index}.safetensors`), 2e-4, engine);
        }
        if (isLarge) await untrained.save(join(folder, `${index}.safetensors`));
        const saved = await loadModel(join(folder, `${index}.safetensors`));
        const job = { path: join(folder, `${index}.trained.onnx`), inputs: { input: testRows.flat() } };
        await saved.exportOnnx(job.path);
        exported.push({ title, job, answers: answersOf(saved, testRows) });
        if (!isFolded) each.models.push(join(folder, `${index}.safetensors`));
      },
    );
  }
}

withTorch(
  'load_state_dict takes each trained model back, and the module then answers as that does',
  async (t) => {
    for (const [number, all] of runPython('pytorch.py', ['load', JSON.stringify(CASES)]).entries()) {
      const { network, models } = CASES[number];
      t.true(models.length > 0, network);
      for (const [index, answers] of all.entries())
        assertClose(
          t,
          answersOf(await loadModel(models[index]), referenceFor(number).testRows),
          answers.flat(),
          1e-5,
          network,
        );
    }
  },
);

withTorch(
  "ONNX's checker accepts our export of each trained model, and ONNX Runtime answers as that does",
  (t) => {
    t.true(exported.length > CASES.length);
    for (const [index, { outputs }] of inOnnxRuntime(exported.map(({ job }) => job)).entries())
      assertClose(t, Object.values(outputs)[0].flat(), exported[index].answers, 1e-5, exported[index].title);
  },
);
