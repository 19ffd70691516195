import test from 'ava';
import fc from 'fast-check';
import { byNode, byPosition, listed, NONE, same } from '../../dist/plan/operands.js';
import { momentCount } from '../../dist/plan/plan.js';
import { readShuffled } from '../../dist/random/shuffle.js';
import { backendOf, ENGINES } from '../support/engines.js';
import { assertClose, indices, randomFloats, randomSource, relativeError } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, SGD, training, withBackend } from '../support/plans.js';
import { evaluate, groupsOf, ReferenceOptimizer } from '../support/reference.js';

const group = fc.constantFrom(
  { rate: 1 },
  { rate: 0 },
  { rate: 0.5 },
  { rate: 1, decay: 0 },
  { rate: 2, decay: 0.25 },
);
const PLAIN = [{ rate: 1 }, { rate: 1 }];

const problems = fc.record({
  seed: fc.nat(),
  inputs: fc.constantFrom(1, 3, 15, 16, 17, 31, 47, 63, 64, 65, 130, 785),
  hidden: fc.oneof(
    fc.constant([]),
    fc.array(
      fc.tuple(fc.constantFrom(1, 5, 15, 16, 17, 33), fc.constantFrom('tanh', 'relu', 'sigmoid', 'linear')),
      { maxLength: 3 },
    ),
  ),
  head: fc.oneof(
    fc.constantFrom(['logistic', 1], ['squared', 1]),
    fc.tuple(fc.constantFrom('squared', 'softmax'), fc.constantFrom(2, 3, 5, 6, 7, 10, 13, 25, 70)),
  ),
  bias: fc.boolean(),
  groups: fc.oneof(
    { weight: 3, arbitrary: fc.constant(PLAIN) },
    { weight: 1, arbitrary: fc.tuple(group, group) },
  ),
  rowCount: fc.constantFrom(1, 2, 7, 17, 70, 150),
  batchSize: fc.constantFrom(1, 2, 3, 4, 5, 12, 15, 16, 17, 33, 64, 65, 129, 1000),
  storage: fc.constantFrom('dense', 'dense', 'sparse', 'zeros skipped'),
  extras: fc.oneof(
    fc.constant({}),
    fc.record({
      optimizer: fc.constantFrom(
        SGD,
        { ...SGD, momentum: 0.9 },
        { ...SGD, momentum: 0.5, nesterov: true, weightDecay: 0.1 },
        { ...SGD, weightDecay: 0.2 },
        { ...SGD, kind: 'adamw', learningRate: 0.002, weightDecay: 0.1 },
      ),
      proximal: fc.constantFrom(0, 0.5),
      isCorrected: fc.boolean(),
      resetsState: fc.boolean(),
    }),
  ),
});

/** Wide enough for several strips, ranges and panels, and for entries that are sorted by input. */
const LARGE = [
  [130, [], 300, 33, 'zeros skipped'],
  [130, [[100, 'tanh']], 3, 10, 'zeros skipped'],
  [130, [[270, 'tanh']], 3, 65, 'sparse'],
  [1000, [[100, 'tanh']], 3, 64, 'zeros skipped'],
  [130, [[200, 'tanh']], 3, 1, 'sparse'],
  [1700, [], 7, 33, 'dense'],
  [1700, [[115, 'tanh']], 3, 20, 'dense'],
  [3, [[70, 'tanh']], 150, 65, 'dense'],
].flatMap(([inputs, hidden, outputs, batchSize, storage], seed) =>
  [{}, { optimizer: { ...SGD, momentum: 0.9 }, proximal: 0 }].map((extras) => ({
    ...{ seed, inputs, hidden, head: ['softmax', outputs], bias: true, groups: PLAIN },
    ...{ rowCount: 70, batchSize, storage, extras },
  })),
);

function build({ seed, inputs, hidden, head: [loss, outputs], bias, groups, rowCount, storage }) {
  const next = randomSource(seed);
  const sizes = [...hidden, [outputs, 'linear']];
  const layers = sizes.map(([size, activation], index) => {
    const [weights, biases] = index === 0 ? groups : PLAIN;
    return layer(sizes[index - 1]?.[0] ?? inputs, size, { bias, activation, weights, biases });
  });
  const shape = { layers, loss };
  const rows = indices(rowCount).map(() => ({
    x: randomFloats(next, inputs, 2 / Math.sqrt(inputs)).map((value) =>
      storage !== 'dense' && next() > -0.4 ? 0 : value,
    ),
    y:
      loss === 'squared'
        ? randomFloats(next, outputs)
        : [Math.floor(((next() + 1) / 2) * Math.max(outputs, 2))],
  }));
  const parameters = groupsOf(shape).length;
  return {
    shape,
    rows,
    isSparse: storage === 'sparse',
    skipsZeros: storage === 'zeros skipped',
    weights: randomFloats(next, parameters, 0.4),
    correction: randomFloats(next, parameters, 0.05),
  };
}

const [PHASES, STEPS] = [2, 3];

function trainByReference(
  { shape, rows, weights: start, correction },
  batchSize,
  { optimizer = SGD, proximal = 0, isCorrected, resetsState },
) {
  const batch = Math.min(batchSize, rows.length);
  const stream = new Int32Array(PHASES * STEPS * batch);
  readShuffled(KEY, 0, rows.length, 0, stream);
  const weights = Float64Array.from(start);
  let state;
  let nearestKink = Infinity;
  for (let phase = 0, at = 0; phase < PHASES; phase++) {
    if (resetsState || phase === 0) state = new ReferenceOptimizer(optimizer, groupsOf(shape));
    const anchor = weights.slice();
    for (let step = 0; step < STEPS; step++, at += batch) {
      const found = evaluate(
        shape,
        weights,
        Array.from(stream.subarray(at, at + batch), (row) => rows[row]),
      );
      nearestKink = Math.min(nearestKink, found.nearestKink);
      state.step(
        weights,
        found.gradient.map(
          (g, i) => g + proximal * (weights[i] - anchor[i]) + (isCorrected ? correction[i] : 0),
        ),
      );
    }
  }
  return { weights, nearestKink };
}

test('local steps and scores match the float64 reference on every engine', async (t) => {
  await fc.assert(
    fc.asyncProperty(problems, async (drawn) => {
      const problem = build(drawn);
      const { optimizer = SGD, proximal = 0, isCorrected, resetsState = false } = drawn.extras;
      const expected = trainByReference(problem, drawn.batchSize, drawn.extras);
      const before = evaluate(problem.shape, problem.weights, problem.rows);
      // Where rounding decides which side of relu's kink a sum falls on, two right answers differ.
      fc.pre(expected.nearestKink > 1e-5);
      const stage = training({
        steps: same(STEPS),
        batchSize: drawn.batchSize,
        firstMoment: momentCount(optimizer) > 0 ? same(1) : NONE,
        secondMoment: momentCount(optimizer) > 1 ? same(2) : NONE,
        correction: isCorrected ? same(3) : NONE,
        optimizer,
        proximal,
        resetsState,
      });
      for (const engine of ENGINES) {
        const isSparse = problem.isSparse && backendOf(engine) !== 'cuda';
        await withBackend(engine, { ...problem, isSparse }, async (backend, run) => {
          backend.writeSlots(0, problem.weights);
          backend.writeSlots(3, problem.correction);
          const { results, faultyNode } = await run((plan) => {
            plan.score(0, problem.rows.length, [0]);
            for (let phase = 0; phase < PHASES; phase++) plan.train(FIRST_NODE, stage);
          });
          const got = backend.readSlots(0, 1);
          const errors = {
            weights: relativeError(got, expected.weights),
            loss: relativeError([results[0]], [before.loss]),
          };
          const frozenStayed = groupsOf(problem.shape).every(
            ({ rate }, i) => rate > 0 || got[i] === problem.weights[i],
          );
          const isRight =
            errors.weights < 2e-6 && errors.loss < 1e-4 && Math.abs(results[1] - before.accuracy) < 1e-9;
          if (!isRight || !frozenStayed || faultyNode !== undefined)
            throw new Error(`${engine}: ${JSON.stringify({ errors, frozenStayed })}`);
        });
      }
    }),
    { seed: 1, numRuns: 400 + LARGE.length, examples: LARGE.map((each) => [each]) },
  );
  t.true(Number.isNaN(relativeError([Number.NaN], [1])), 'a NaN result must fail the comparison');
});

for (const engine of ENGINES) {
  test(`${engine}: gradients match finite differences of the loss`, async (t) => {
    for (const head of [
      ['squared', 3],
      ['logistic', 1],
      ['softmax', 4],
    ]) {
      const hidden = [
        [5, 'tanh'],
        [4, 'sigmoid'],
        [3, 'relu'],
        [3, 'linear'],
      ];
      const problem = build({ seed: 3, inputs: 6, hidden, head, bias: true, groups: PLAIN, rowCount: 9 });
      const lossAt = (index, shift) =>
        evaluate(
          problem.shape,
          Float64Array.from(problem.weights, (w, i) => (i === index ? w + shift : w)),
          problem.rows,
        ).loss;
      const expected = indices(problem.weights.length).map(
        (index) => (lossAt(index, 1e-6) - lossAt(index, -1e-6)) / 2e-6,
      );
      await withBackend(engine, problem, async (backend, run) => {
        backend.writeSlots(0, problem.weights);
        // After one step from rest, the velocity is the gradient.
        await run((plan) =>
          plan.train(
            FIRST_NODE,
            training({ batchSize: 9, firstMoment: same(1), optimizer: { ...SGD, momentum: 0.5 } }),
          ),
        );
        assertClose(t, backend.readSlots(1, 1), expected, 1e-5, head[0]);
      });
    }
  });

  test(`${engine}: each node sees every row of its shard once in each pass`, async (t) => {
    // Row r is the r-th unit vector with target 1, so one visit moves weight r halfway to 1.
    const sizes = [1, 2, 3, 17, 88, 600];
    const total = sizes.reduce((a, b) => a + b);
    const shards = sizes.flatMap((size, node) => [sizes.slice(0, node).reduce((a, b) => a + b, 0), size]);
    const rows = indices(total).map((r) => ({
      x: Float32Array.from({ length: total }, (_, c) => Number(c === r)),
      y: [1],
    }));
    const shape = { layers: [layer(total, 1, { bias: false })], loss: 'squared' };
    await withBackend(engine, { shape, rows, shards }, async (backend, run) => {
      const take = (steps) =>
        run((plan) =>
          plan.train(
            { count: 6, nodes: byPosition(0) },
            training({ steps: listed(steps), weights: byNode(0), optimizer: { ...SGD, learningRate: 0.25 } }),
          ),
        );
      for (const passes of [1, 2, 3]) {
        await take(sizes.map((size) => size >> 1));
        await take(sizes.map((size) => size - (size >> 1)));
        for (const [node, size] of sizes.entries()) {
          const isOwn = (r) => r >= shards[2 * node] && r < shards[2 * node] + size;
          t.deepEqual(
            [...backend.readSlots(node, 1)],
            indices(total).map((r) => (isOwn(r) ? 1 - 0.5 ** passes : 0)),
          );
        }
      }
    });
  });

  test(`${engine}: long phases and far positions read the stream that the generator defines`, async (t) => {
    for (const [inputs, position, batchSize] of [
      [3, 0, 7],
      [3, 2 ** 40 + 5, 50],
      [900, 2 ** 32 - 100, 24],
    ]) {
      const problem = build({
        seed: 5,
        inputs,
        hidden: [],
        head: ['squared', 1],
        bias: true,
        groups: PLAIN,
        rowCount: 301,
      });
      const stream = new Int32Array(90 * batchSize);
      readShuffled(KEY, 0, 301, position, stream);
      const expected = Float64Array.from(problem.weights);
      const optimizer = new ReferenceOptimizer(SGD, groupsOf(problem.shape));
      for (let at = 0; at < stream.length; at += batchSize) {
        optimizer.step(
          expected,
          evaluate(
            problem.shape,
            expected,
            Array.from(stream.subarray(at, at + batchSize), (r) => problem.rows[r]),
          ).gradient,
        );
      }
      await withBackend(engine, problem, async (backend, run) => {
        backend.writeSlots(0, problem.weights);
        backend.writeCounters(Float64Array.of(position, 0, 0));
        await run((plan) => plan.train(FIRST_NODE, training({ steps: same(90), batchSize })));
        assertClose(t, backend.readSlots(0, 1), expected, 2e-6);
        t.is(backend.readCounters()[0], position + stream.length);
      });
    }
  });

  test(`${engine}: losses and gradients stay finite for huge logits`, async (t) => {
    for (const [loss, weights, expectedLoss, expectedGradient] of [
      ['logistic', [3e38], 3e38, [1]],
      ['softmax', [-3e38, 3e38], 6e38, [-1, 1]],
    ]) {
      const shape = { layers: [layer(1, weights.length, { bias: false })], loss };
      await withBackend(engine, { shape, rows: [{ x: [1], y: [0] }] }, async (backend, run) => {
        backend.writeSlots(0, Float32Array.from(weights));
        const { results } = await run((plan) => {
          plan.score(0, 1, [0]);
          plan.train(FIRST_NODE, training({ firstMoment: same(1), optimizer: { ...SGD, momentum: 0.5 } }));
        });
        assertClose(t, results[0], expectedLoss, 1e-6);
        t.deepEqual([...backend.readSlots(1, 1)], expectedGradient);
      });
    }
  });

  test(`${engine}: a step stage is the optimizer on a given gradient, and leaves frozen parameters`, async (t) => {
    const shape = {
      layers: [layer(17, 3, { weights: { rate: 0.5, decay: 9 }, biases: { rate: 0 } })],
      loss: 'squared',
    };
    const groups = groupsOf(shape).map(({ rate }) => ({ rate: Math.sign(rate) }));
    for (const optimizer of [
      { ...SGD, momentum: 0.9, nesterov: true, weightDecay: 0.1 },
      { ...SGD, kind: 'adamw', weightDecay: 0.1 },
    ]) {
      const next = randomSource(2);
      const start = randomFloats(next, 54);
      const expected = Float64Array.from(start);
      const reference = new ReferenceOptimizer(optimizer, groups);
      await withBackend(engine, { shape }, async (backend, run) => {
        backend.writeSlots(0, start);
        for (let step = 0; step < 4; step++) {
          const gradient = randomFloats(next, 54);
          backend.writeSlots(1, gradient);
          await run((plan) => plan.step(0, 1, [2, 3].slice(0, momentCount(optimizer)), optimizer));
          reference.step(expected, gradient);
        }
        assertClose(t, backend.readSlots(0, 1), expected, 1e-6);
        t.deepEqual(backend.readSlots(0, 1).slice(51), start.slice(51));
      });
    }
  });

  for (const isSparse of backendOf(engine) === 'cuda' ? [false] : [false, true]) {
    test(`${engine}: a fault on ${isSparse ? 'sparse' : 'dense'} rows names the lowest node and stops all later work, or is undone`, async (t) => {
      const rows = [1, 1e30, 1e30].map((value) => ({ x: Float32Array.of(value), y: [1] }));
      const problem = {
        shape: { layers: [layer(1, 1)], loss: 'squared' },
        rows,
        shards: [0, 1, 1, 1, 2, 1],
        isSparse,
      };
      const cohort = { count: 3, nodes: listed([2, 1, 0]) };
      const stage = training({ steps: same(3), weights: byNode(0) });
      await withBackend(engine, problem, async (backend, run) => {
        backend.writeSlots(1, Float32Array.of(2, 3));
        const undone = await run((plan) => plan.train(cohort, { ...stage, undoesFaults: true }));
        t.deepEqual(
          [[...undone.results], undone.faultyNode, [...backend.readSlots(1, 1)]],
          [[2], undefined, [2, 3]],
        );
        t.not(backend.readSlots(0, 1)[0], 0);

        const write = (plan) => {
          plan.round();
          plan.round();
          plan.train(cohort, stage);
          plan.combineStage();
          plan.combine([0], [1], [4]);
        };
        t.like(await run(write), { rounds: 1, faultyNode: 1 });
        t.like(await run(write), { rounds: 0, faultyNode: 1 });
        t.deepEqual([...backend.readSlots(4, 1)], [0, 0]);
      });
    });
  }
}
