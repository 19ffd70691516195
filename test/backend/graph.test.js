// Every operation against the float64 reference, forward and backward, on seeded odd shapes and on every engine.
import test from 'ava';
import { ACTIVATIONS } from '../../dist/model/architecture.js';
import { GENERAL_KINDS } from '../../dist/model/layers/general.js';
import { readLayer } from '../../dist/model/layers/kinds.js';
import { MAP_FUNCTIONS } from '../../dist/model/mappings.js';
import { OPERATION_KINDS } from '../../dist/model/operations.js';
import { ShapeProblem, shapeOf } from '../../dist/model/shape.js';
import { wireLayers } from '../../dist/model/wiring.js';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { same } from '../../dist/plan/operands.js';
import { Draws, threefry } from '../../dist/random/generator.js';
import { readShuffled } from '../../dist/random/shuffle.js';
import { GPU } from '../cuda/gpu.js';
import { ENGINES, openBackend } from '../support/engines.js';
import { REFERENCE_TYPES, referencePass } from '../support/graph-reference.js';
import { assertClose } from '../support/numbers.js';
import { FIRST_NODE, KEY, SGD, strayValues, training } from '../support/plans.js';

const CASES = Number(process.env.LOCALSGD_GRAPH_CASES ?? 12);
const NOISE = { low: 77, high: 3 };
/** Of each tensor's change, relative to the largest change in the model. */
const TOLERANCE = 1e-4;

class Dice extends Draws {
  from = (low, high) => low + this.below(high - low + 1);
  pick = (...items) => items[this.below(items.length)];
  chance = (share) => this.uniform() < share;
  /** These lie on both sides of every vector width. */
  channels = () => this.pick(1, 2, 3, 5, 8, 9, 16, 17, 33);
  act = () => this.pick('linear', 'relu', ...ACTIVATIONS);
  perAxis = (axes, low, high) =>
    axes === 1 ? this.from(low, high) : [this.from(low, high), this.from(low, high)];
}

const conv = (d, axes, rest) => ({
  ...{ type: `conv${axes}d`, channels: d.channels(), kernel: d.perAxis(axes, 1, 3), act: d.act() },
  ...{ padding: d.perAxis(axes, 0, 1), biasAttr: d.chance(0.7), ...rest },
});
const anyWindow = (d, axes) => ({
  ...{ kernel: d.perAxis(axes, 1, 4), stride: d.perAxis(axes, 1, 2) },
  ...{ padding: d.perAxis(axes, 0, 2), dilation: d.pick(1, d.perAxis(axes, 1, 2)) },
});
const pool = (d, axes, kind) => ({
  ...{ type: `${kind}${axes}d`, act: d.pick('linear', 'linear', d.act()) },
  ...d.pick(
    { kernel: 2 },
    { kernel: d.perAxis(axes, 2, 3), stride: d.perAxis(axes, 1, 3), padding: d.perAxis(axes, 0, 1) },
  ),
});
/** A layer with weights that keeps the shape, so that errors must pass through whatever follows it. */
const stem = (d, axes, channels = d.channels(), rest = {}) =>
  axes === 0
    ? { size: channels, act: d.act(), ...rest }
    : conv(d, axes, { channels, kernel: d.pick(1, 3), padding: 'same', ...rest });
const norm = (d, type, rest) => ({
  type,
  act: d.act(),
  biasAttr: d.chance(0.8),
  epsilon: d.pick(1e-2, 0.1),
  ...rest,
});

/** A layer that only an imported model has. */
const general = (type, settings, rest) => ({ type, name: `${type}{n}`, act: 'linear', settings, ...rest });
const flat = (d, ...sizes) =>
  stem(
    d,
    0,
    sizes.reduce((a, b) => a * b),
    { act: d.pick('linear', 'tanh') },
  );
const anyAxis = (d) => ({ outer: d.from(1, 3), length: d.pick(1, 2, 5, 19), inner: d.pick(1, 1, 3, 17) });

/** For each family, the axes that its rows may have, its layers, and perhaps its input's shape. */
const FAMILIES = {
  'dense layers': [
    [0, 2],
    (d) => [
      { size: d.from(1, 70), act: 'gelu' },
      { size: d.from(1, 130), act: d.act() },
    ],
  ],
  convolution: [[1, 2], (d, axes) => [stem(d, axes), conv(d, axes, anyWindow(d, axes))]],
  'convolution of the input': [[1, 2], (d, axes) => [conv(d, axes, anyWindow(d, axes))]],
  'wide convolution': [
    [1],
    (d) => [stem(d, 1, d.pick(32, 48, 50)), conv(d, 1, { channels: d.pick(48, 64, 81) })],
  ],
  "convolution by Winograd's method": [
    [2],
    (d) => [
      stem(d, 2, d.pick(16, 16, 12, 19), { kernel: 1 }),
      conv(d, 2, { channels: d.pick(5, 16, 18), kernel: d.pick(3, 3, 5), padding: d.perAxis(2, 0, 2) }),
      ...d.pick([], [], [pool(d, 2, 'maxPool')]),
    ],
    // On smaller images, that method would not pay.
    (d) => [2, d.pick(7, 8, 11), d.pick(8, 10)],
  ],
  'grouped convolution': [
    [1, 2],
    (d, axes, groups = d.pick(2, 3, 5)) => [
      stem(d, axes, groups * d.pick(1, 3, 8)),
      conv(d, axes, { ...anyWindow(d, axes), groups, channels: groups * d.pick(1, 2, 9) }),
    ],
  ],
  'convolution with max pooling': [
    [1, 2],
    (d, axes) => [
      stem(d, axes),
      conv(d, axes, { ...anyWindow(d, axes), stride: 1 }),
      pool(d, axes, 'maxPool'),
    ],
  ],
  'max pooling': [[1, 2], (d, axes) => [stem(d, axes, undefined, { act: 'gelu' }), pool(d, axes, 'maxPool')]],
  'average pooling': [[1, 2], (d, axes) => [stem(d, axes), pool(d, axes, 'avgPool')]],
  'global pooling': [
    [1, 2],
    (d, axes) => [stem(d, axes), { type: d.pick('globalMaxPool', 'globalAvgPool') }],
  ],
  flattening: [[1, 2], (d, axes) => [stem(d, axes), { type: 'flatten', act: d.act() }, norm(d, 'layerNorm')]],
  sums: [
    [0, 1, 2],
    (d, axes, channels = d.channels()) => [
      ...[
        stem(d, axes, channels),
        stem(d, axes, channels),
        stem(d, axes, channels, { from: d.pick(-1, 'input') }),
      ],
      { type: 'add', from: d.pick([-1, -2, -3], [-2, -1, -1]), act: d.act() },
    ],
  ],
  concatenation: [
    [0, 1, 2],
    (d, axes) => [
      stem(d, axes),
      stem(d, axes),
      { type: 'concat', from: d.pick([-1, -2], [-2, 'input', -1]), act: d.act() },
    ],
  ],
  activations: [
    [0, 2],
    (d, axes) => [
      stem(d, axes),
      { type: 'activation', act: d.act(), slope: 0.3 },
      { type: 'activation', act: 'leakyRelu', slope: 0.2 },
    ],
  ],
  dropout: [
    [0, 1, 2],
    (d, axes) => [stem(d, axes), { type: 'dropout', rate: d.pick(0, 0.25, 0.5) }, { type: 'dropout' }],
  ],
  'batch norm': [
    [0, 1, 2],
    (d, axes) => [stem(d, axes), norm(d, 'batchNorm', { momentum: d.pick(0.1, 0.7) })],
  ],
  'group norm': [
    [0, 1, 2],
    (d, axes, groups = d.pick(1, 2, 3)) => [
      stem(d, axes, groups * d.pick(2, 5, 8, 11)),
      norm(d, 'groupNorm', { groups }),
    ],
  ],
  'layer norm': [[0, 1, 2], (d, axes) => [stem(d, axes, d.pick(3, 16, 19)), norm(d, 'layerNorm')]],
  'layers on the bare input': [
    [1, 2],
    (d, axes) => [d.pick(norm(d, 'batchNorm'), pool(d, axes, 'maxPool'), { type: 'dropout' })],
  ],
  'frozen layers': [
    [0, 2],
    (d, axes) =>
      [0, 1, 2].map(() =>
        stem(d, axes, 5, {
          act: 'gelu',
          paramAttr: { frozen: d.chance(0.5) },
          biasAttr: { frozen: d.chance(0.5) },
        }),
      ),
  ],
  'depthwise convolution': [
    [1, 2],
    (d, axes, groups = d.pick(2, 7, 16, 33, 101)) => [
      stem(d, axes, groups),
      conv(d, axes, { ...anyWindow(d, axes), groups, channels: groups }),
    ],
  ],
  'convolution of small images': [
    [1, 2],
    (d, axes) => [
      stem(d, axes, d.pick(16, 32, 80), { kernel: 1 }),
      conv(d, axes, { ...anyWindow(d, axes), dilation: 1, channels: d.pick(3, 16, 50) }),
    ],
    (d, axes) => [16, ...Array.from({ length: axes }, () => d.from(1, 4))],
  ],
  'shared tensors': [
    [0, 1, 2],
    (d, axes, channels = d.channels()) => {
      const layer = d.pick(
        stem(d, axes, channels),
        stem(d, axes, channels),
        norm(d, 'groupNorm', { groups: 1 }),
        norm(d, 'layerNorm'),
      );
      return [
        stem(d, axes, channels, { act: 'tanh' }),
        layer,
        { ...layer, sharesWith: 1 },
        { ...layer, sharesWith: 1 },
      ];
    },
  ],
  'a flat row as an image': [
    [0],
    (d, _, shape = [d.channels(), ...d.pick([d.from(1, 9)], [d.from(1, 3), d.from(2, 6)])]) => [
      flat(d, ...shape),
      general('unflatten', { shape }, { act: d.act() }),
      stem(d, shape.length - 1),
    ],
  ],
  'a product with a tensor': [
    [0, 2],
    (d, axes, size = d.channels()) => [
      stem(d, axes),
      flat(d, size),
      general('tensor', { size }, { from: ['input'], act: d.act() }),
      general('multiply', {}, { from: [-1, -2] }),
      general('multiply', {}, { from: [-1, d.pick(-1, -2)], act: d.act() }),
    ],
  ],
  slices: [
    [0],
    (d, _, { outer, length, inner } = anyAxis(d)) => [
      flat(d, outer, length, inner),
      general(
        'slice',
        { length, inner, count: d.from(1, 9), start: d.from(-2, length), step: d.pick(1, 1, 2, -1, -3) },
        { act: d.act() },
      ),
    ],
  ],
  transpositions: [
    [0],
    (d, _, sizes = d.pick([9, 17], [2, 3, 4], [3, 8, 8], [2, 1, 3, 2, 5])) => {
      const keys = sizes.map(() => d.uniform());
      return [
        flat(d, ...sizes),
        general(
          'transpose',
          { sizes, order: [...sizes.keys()].sort((a, b) => keys[a] - keys[b]) },
          { act: d.act() },
        ),
      ];
    },
  ],
  reductions: [
    [0],
    (d, _, { outer, length, inner } = anyAxis(d)) => [
      flat(d, outer, length, inner),
      // Each value is there twice, so that maxima tie.
      general('expand', { length: 2, inner, shape: [2 * outer * length * inner] }),
      general(
        'reduce',
        { length: d.pick(length, 2 * length), inner, to: d.pick('sum', 'max') },
        { act: d.act() },
      ),
    ],
  ],
  expansions: [
    [0],
    (d, _, { outer, length, inner } = anyAxis(d)) => [
      flat(d, outer, inner),
      general(
        'expand',
        d.pick(
          { length, inner, shape: [outer * length * inner] },
          { length: 2 * length, inner: 1, shape: [outer * inner, 2, length] },
        ),
        { act: d.act() },
      ),
    ],
  ],
  'matrix products': [
    [0],
    (
      d,
      _,
      [count, lines, depth, columns] = [d.from(1, 3), d.from(1, 4), d.pick(1, 3, 9), d.pick(1, 5, 19)],
    ) => [
      flat(d, count, lines, depth),
      flat(d, count, depth, columns),
      general('matmul', { lines, depth, columns }, { from: [-2, -1], act: d.act() }),
    ],
  ],
  'functions of each value': [
    [0, 2],
    (d, axes) => [
      stem(d, axes, undefined, { act: 'linear' }),
      ...MAP_FUNCTIONS.flatMap((name, index) => {
        const needsPositive = name === 'log' || name === 'power';
        const a = name === 'power' ? d.pick(2, 3, -1, 0.5, -0.5, 1.5) : -0.4;
        return [
          general(
            'map',
            { function: 'affine', a: 0.5, b: 0 },
            { from: [-1 - 3 * index], act: needsPositive ? 'sigmoid' : 'linear' },
          ),
          general('map', { function: name, a, b: 0.3 }, { act: 'tanh' }),
          { type: 'concat', from: [-1, -3], act: 'linear' },
        ];
      }),
    ],
  ],
};

/** Gives a layer the tensors of an earlier one of its kind. */
function withSharedTensors({ layers, ...rest }, given) {
  const { operations, layerEnds } = shapeOf({ layers, ...rest });
  const tensorsOf = (index) =>
    Object.fromEntries(
      Object.entries(operations[layerEnds[index]].tensors).map(([kind, { name, shape }]) => [
        kind,
        { name, shape },
      ]),
    );
  return {
    ...rest,
    layers: layers.map((layer, index) =>
      given[index].sharesWith ? { ...layer, tensors: tensorsOf(given[index].sharesWith) } : layer,
    ),
  };
}

function drawModel(d, family) {
  const [axesOf, layersOf, inputOf] = family;
  const axes = d.pick(...axesOf);
  const input = inputOf?.(d, axes) ?? [
    d.pick(1, 2, 3, 4, 16),
    ...Array.from({ length: axes }, () => d.from(2, axes === 1 ? 19 : 7)),
  ];
  const loss = d.pick('softmax', 'logistic', 'squared');
  const given = [...layersOf(d, axes), { size: loss === 'logistic' ? 1 : d.pick(2, 3, 18), act: 'linear' }];
  const written = given.map(({ sharesWith: _, ...layer }) =>
    layer.type in GENERAL_KINDS ? layer : readLayer(layer),
  );
  const layers = wireLayers({}, written);
  const rateOf = (attributes) => ({ rate: attributes?.frozen ? 0 : d.pick(1, 1, 0.5) });
  const groups = written.map(({ paramAttr, biasAttr }) => ({
    weight: rateOf(paramAttr),
    bias: rateOf(biasAttr),
  }));
  const image = axes > 0 ? { shape: input, channelsLast: d.chance(0.5) } : undefined;
  const blank = Array.from({ length: input[0] }, (_, c) => c / 4 - 1);
  const augment = image && d.chance(0.4) ? { crop: d.from(0, 2), flip: d.chance(0.5), blank } : undefined;
  try {
    const architecture = withSharedTensors({ input, loss, layers }, given);
    const shape = shapeOf(architecture, groups, { image, augment });
    return shape.isStack ? drawModel(d, family) : { architecture, shape };
  } catch (problem) {
    if (problem instanceof ShapeProblem) return drawModel(d, family);
    throw problem;
  }
}

/** A row, channels first, as training sees it after its crop and its flip. */
function augmented(x, { input, feed: { augment } }, key) {
  if (!augment) return x;
  const [lines, columns] = [input.length === 3 ? input[1] : 1, input.at(-1)];
  const offset = (bits) => (bits % (2 * augment.crop + 1)) - augment.crop;
  const [down, across] = [
    input.length === 3 ? offset(threefry(key, 0, 0).low) : 0,
    offset(threefry(key, 0, 0).high),
  ];
  const flips = augment.flip && threefry(key, 1, 0).low % 2 === 1;
  return x.map((_, at) => {
    const [c, y, i] = [Math.floor(at / columns / lines), Math.floor(at / columns) % lines, at % columns];
    const [line, column] = [y + down, (flips ? columns - 1 - i : i) + across];
    return line < 0 || line >= lines || column < 0 || column >= columns
      ? augment.blank[c]
      : x[(c * lines + line) * columns + column];
  });
}

function drawCase(d, family, isWeighted) {
  const { architecture, shape } = drawModel(d, family);
  const { inputs, outputs, input, loss, feed, parameters } = shape;
  const weights = new Float32Array(parameters.count);
  for (const { name, offset, length, shape: sizes } of parameters.tensors) {
    const spread = sizes.length > 1 ? Math.sqrt(sizes[0] / length) : 0.7;
    for (let i = 0; i < length; i++)
      weights[offset + i] = name.endsWith('_var') ? 0.5 + d.uniform() : spread * d.normal();
  }
  // The large batch spans several blocks.
  const batchSize =
    shape.operations.every((op) => op.shape.slice(1).every((size) => size === 1)) && d.chance(0.4)
      ? 70
      : d.from(3, 5);
  const pixelValues = Float32Array.from({ length: 256 * input[0] }, () => d.normal());
  const pixels = inputs / input[0];
  const classWeights =
    isWeighted && loss !== 'squared'
      ? Float32Array.from({ length: Math.max(outputs, 2) }, (_, label) => [0.5, 2, 1.25, 0][label % 4])
      : undefined;
  const rows = Array.from({ length: batchSize + d.pick(0, 2) }, () => {
    const bytes = Array.from({ length: inputs }, () => d.below(256));
    const y =
      loss === 'squared'
        ? Array.from({ length: outputs }, () => Math.fround(d.normal()))
        : [d.below(Math.max(outputs, 2))];
    const x = bytes.map((byte, at) => pixelValues[256 * Math.floor(at / pixels) + byte]);
    return { bytes, x, y, weight: classWeights?.[y[0]] };
  });
  const stored = (values) =>
    feed.image?.channelsLast
      ? values.map((_, at) => values[(at % input[0]) * pixels + Math.floor(at / input[0])])
      : values;
  // A GPU takes no sparse rows.
  const form = d.pick('floats', 'bytes', GPU ? 'floats' : 'sparse');
  const floats = Float32Array.from(rows.flatMap(({ x }) => stored(x)));
  const features = {
    floats,
    bytes: Uint8Array.from(rows.flatMap(({ bytes }) => stored(bytes))),
    sparse: {
      starts: Int32Array.from({ length: rows.length + 1 }, (_, r) => r * inputs),
      indices: Int32Array.from(floats, (_, at) => at % inputs),
      values: floats,
    },
  }[form];
  const spec = {
    ...{ shape, rowCount: rows.length, slotCount: 3, scalarCount: 3, shards: Int32Array.of(0, rows.length) },
    ...{
      errorScales: new Float64Array(outputs).fill(1),
      classWeights,
      shuffleKey: KEY,
      compressionKey: KEY,
      noiseKey: NOISE,
    },
    ...{ floats: {}, bytes: { pixelValues }, sparse: { nonZeros: floats.length } }[form],
  };
  const optimizer = d.pick(SGD, { ...SGD, momentum: 0.5, weightDecay: 0.1 });
  return { architecture, shape, weights, batchSize, rows, features, spec, optimizer };
}

/** Two steps, so that the second meets whatever the first left in the engine's memory. */
function expectedOf({ architecture, shape, weights, batchSize, rows, optimizer }) {
  const order = Int32Array.from({ length: 2 * batchSize }, (_, i) => i % rows.length);
  if (batchSize < rows.length) readShuffled(KEY, 0, rows.length, 0, order);
  const velocity = new Float64Array(weights.length);
  let flat = Array.from(weights);
  const passes = [];
  for (const position of [0, batchSize]) {
    const keyOf = (site, row) => threefry(threefry(NOISE, 0, site), position + row, 0);
    const batch = Array.from(order.subarray(position, position + batchSize), (index, r) => ({
      ...rows[index],
      x: augmented(rows[index].x, shape, keyOf(0, r)),
    }));
    const { loss, gradient, tracked } = referencePass(architecture, shape, flat, batch, keyOf);
    passes.push({ loss, gradient });
    flat = tracked;
    for (const { offset, length, rate } of shape.parameters.trainable) {
      for (let i = offset; i < offset + length; i++) {
        velocity[i] = optimizer.momentum * velocity[i] + gradient[i] + optimizer.weightDecay * flat[i];
        flat[i] -= optimizer.learningRate * rate * velocity[i];
      }
    }
  }
  return { ...referencePass(architecture, shape, weights, rows), trained: flat, passes };
}

async function computedBy(engine, { spec, features, rows, weights, batchSize, optimizer }) {
  const backend = openBackend(engine, spec);
  try {
    backend.writeRows(0, features, Float32Array.from(rows.flatMap(({ y }) => y)));
    backend.writeSlots(0, weights);
    const plan = new PlanBuilder();
    plan.score(0, rows.length, [0]);
    const outputsAt = plan.predict(0, rows.length, 0, spec.shape.outputs);
    plan.loss(FIRST_NODE, same(0), same(0));
    plan.gradient(FIRST_NODE, {
      weights: same(0),
      target: same(2),
      loss: same(1),
      batchSize,
      advances: false,
    });
    plan.train(
      FIRST_NODE,
      training({
        steps: same(2),
        loss: same(2),
        batchSize,
        optimizer,
        ...(optimizer.momentum && { firstMoment: same(1) }),
      }),
    );
    const { results } = await backend.run(plan.finish());
    const [trained, gradient] = [0, 2].map((slot) => backend.readSlots(slot, 1));
    const strays = strayValues(backend, 0) + strayValues(backend, 2);
    return {
      loss: results[0],
      outputs: results.subarray(outputsAt),
      trained,
      gradient,
      losses: backend.readScalars(0, 3),
      strays,
    };
  } finally {
    backend.close();
  }
}

const seen = { types: new Set(), kinds: new Set() };

for (const [stream, [name, family]] of Object.entries(FAMILIES).entries()) {
  test.serial(
    `${name}: the outputs, the losses, a gradient and two steps match the reference on ${ENGINES.join(', ')}`,
    async (t) => {
      const d = new Dice(KEY, stream);
      for (let index = 0; index < CASES; index++) {
        const drawn = drawCase(d, family, index % 2 === 1);
        const { architecture, shape, weights } = drawn;
        const expected = expectedOf(drawn);
        const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
        const change = largest(expected.trained.map((value, i) => value - weights[i]));
        t.true(change > 1e-4, 'the reference moved');
        // The GPU's two engines differ only on stacks.
        for (const engine of GPU && !shape.isStack ? ['cuda'] : ENGINES) {
          const { loss, outputs, trained, gradient, losses, strays } = await computedBy(engine, drawn);
          const about = `${engine}, case ${index}: ${JSON.stringify({ ...architecture, feed: shape.feed })}`;
          assertClose(t, loss, expected.unweightedLoss, 1e-5, `the score on ${about}`);
          assertClose(t, outputs, expected.outputs, 1e-5, `the outputs on ${about}`);
          t.is(strays, 0, `the padding stays zero on ${about}`);
          const [first, second] = expected.passes;
          assertClose(t, losses, [expected.loss, first.loss, (first.loss + second.loss) / 2], 1e-5, about);
          const steepest = largest(first.gradient);
          for (const { name: tensor, offset, length, rate } of shape.parameters.tensors) {
            const slopeError = largest(
              gradient
                .slice(offset, offset + length)
                .map((value, i) => value - (rate && first.gradient[offset + i])),
            );
            t.true(
              slopeError <= (rate && TOLERANCE * steepest),
              `the gradient of ${tensor} is off by ${slopeError} on ${about}`,
            );
            const error = largest(
              expected.trained.slice(offset, offset + length).map((value, i) => value - trained[offset + i]),
            );
            // The second term is the rounding of the stored weights themselves.
            t.true(
              error <= TOLERANCE * change + 2e-7 * largest(weights),
              `${tensor} is off by ${error} of ${change} on ${about}`,
            );
          }
        }
        for (const { type } of architecture.layers) seen.types.add(type);
        for (const { kind } of shape.operations) seen.kinds.add(kind);
      }
    },
  );
}

test.serial('those cases hold every type of layer and every operation', (t) => {
  t.deepEqual([...seen.types].sort(), REFERENCE_TYPES.toSorted());
  t.deepEqual([...seen.kinds].sort(), OPERATION_KINDS.toSorted());
});
