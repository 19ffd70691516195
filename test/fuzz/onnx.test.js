// Damage to an ONNX file, in its bytes and in its graph.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import { MODEL } from '../../dist/model/onnx/messages.js';
import { OPERATORS } from '../../dist/model/onnx/read/operators/index.js';
import { decode, encode } from '../../dist/model/onnx/wire.js';
import { integers, node, pictureNetwork } from '../onnx/support.js';
import { scratch } from '../support/command.js';
import { fuzz, mutateBytes } from '../support/fuzz.js';
import { pictureRun, pictures } from '../support/pictures.js';

const NUMBERS = [0, 0, 1, 1, 2, 3, -1, -2, 5, 6, 36, 255, 2 ** 31, 2 ** 53, -(2 ** 53)];
const LISTS = ['axes', 'perm', 'pads', 'strides', 'dilations', 'kernel_shape', 'split', 'starts', 'ends'];
const SINGLES = [
  'axis',
  'keepdims',
  'group',
  'transA',
  'transB',
  'to',
  'ceil_mode',
  'num_groups',
  'num_outputs',
  'start',
];

/** Gives a node another operator, input or attribute, or makes it the graph's last. */
function mutateGraph(random, bytes) {
  const model = decode(new Uint8Array(bytes), MODEL);
  const { graph } = model;
  const numbers = () =>
    Array.from({ length: random.pick([0, 1, 1, 2, 2, 4, 8]) }, () => random.pick(NUMBERS));
  const index = random.below(graph.node.length);
  const own = graph.node[index];
  const names = [
    'x',
    '',
    ...graph.initializer.map(({ name }) => name),
    ...graph.node.slice(0, index).map(({ output }) => output[0]),
  ];
  const listed = () =>
    graph.initializer[graph.initializer.push(integers(`list${graph.initializer.length}`, numbers())) - 1]
      .name;
  if (random.below(4)) own.opType = random.pick([...OPERATORS.keys()]);
  for (let left = random.below(4); left > 0; left--) {
    random.pick([
      () => own.input.splice(random.below(3), random.below(2), random.pick(names)),
      () => own.input.splice(1 + random.below(3), random.below(2), listed()),
      () => own.attribute.unshift(...node('a = b', { [random.pick(LISTS)]: numbers() }).attribute),
      () =>
        own.attribute.unshift(...node('a = b', { [random.pick(SINGLES)]: random.pick(NUMBERS) }).attribute),
    ])();
  }
  return Buffer.concat(encode(model, MODEL));
}

for (const mutate of [mutateBytes, mutateGraph]) {
  test(`after ${mutate.name}, a file is refused in one line, or trains, saves and exports`, async (t) => {
    const [folder, rows] = [scratch(t), pictures(12)];
    const [type, saved] = [join(folder, 'net.onnx'), join(folder, 'model.safetensors')];
    const { accepted } = await fuzz(t, 400, async (random) => {
      writeFileSync(type, mutate(random, pictureNetwork()));
      const { model } = await train(
        pictureRun({ nodes: 1, rounds: 1, threads: 1, data: { train: rows }, model: { type } }),
      );
      await model.save(saved);
      await (await loadModel(saved).catch((problem) => t.fail(problem.message))).exportOnnx(
        join(folder, 'out.onnx'),
      );
    });
    t.true(accepted > 0);
  });
}
