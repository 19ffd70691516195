// The engine trusts no description of a graph: a damaged one is refused, or else runs within its memory.
import { join } from 'node:path';
import test from 'ava';
import { nativeModelOf } from '../../dist/backend/native-layout.js';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { root } from '../support/command.js';
import { addon } from '../support/engines.js';
import { pictureRun } from '../support/pictures.js';
import { FIRST_NODE, KEY, training } from '../support/plans.js';
import { jobOf } from '../support/sites.js';

const modelOf = async (options) =>
  nativeModelOf((await jobOf(pictureRun(options))).shape, { isSparse: false });
const MODELS = [
  await modelOf(),
  await modelOf({ model: { type: join(root, 'test/fixtures/model-4/net.onnx') } }),
];
const REST = {
  ...{
    loss: 2,
    errorScales: Float64Array.of(1, 1, 1),
    rowCount: 4,
    slotCount: 1,
    shards: Int32Array.of(0, 4),
  },
  ...{ shuffleKey: KEY, compressionKey: KEY, noiseKey: KEY },
};

/** Resolves to `ran`, or to why the engine refused. */
function outcomeOf(good, graph) {
  return new Promise((resolve) => {
    try {
      const model = { ...good, graph: { ...good.graph, ...graph }, ...REST };
      const engine = new addon.Engine(model, addon.instructionSets[0], 1, ({ error }) => {
        engine.close();
        resolve(error ?? 'ran');
      });
      const plan = new PlanBuilder();
      plan.train(FIRST_NODE, training({ batchSize: 3 }));
      plan.score(0, 4, [0]);
      const { words, numbers } = plan.finish();
      engine.keepAlive(true);
      engine.submit(words, numbers);
    } catch (problem) {
      resolve(problem.message);
    }
  });
}

test('each check of a graph refuses some damage, and no damage gets past them all to crash', async (t) => {
  const outcomes = new Set();
  for (const [good, table] of MODELS.flatMap((model) => [
    [model, 'operations'],
    [model, 'feed'],
  ])) {
    t.is(await outcomeOf(good, {}), 'ran');
    for (const [at, own] of good.graph[table].entries()) {
      for (const value of [-1, 0, own - 1, own + 1, 7, 2 ** 31 - 1, 2 ** 40, Number.NaN])
        outcomes.add(await outcomeOf(good, { [table]: good.graph[table].with(at, value) }));
    }
  }
  outcomes.add(await outcomeOf(MODELS[0], { pixelValues: new Float32Array(256) }));
  for (const part of [
    ...[
      'unknown operation',
      'unknown activation',
      'read too early',
      'never read',
      'wrong tensors',
      'too large',
    ],
    ...['a convolution does not fit', 'a pooling does not fit', 'a norm does not fit', 'a sum does not fit'],
    ...['a dropout does not fit', 'needs flat values', 'rows do not fit', 'bad crop', 'bad pixel values'],
    ...[
      'a reshaping',
      'a slice',
      'a transposition',
      'a reduction',
      'an expansion',
      'a product',
      'a matrix product',
      'a function',
    ].map((what) => `${what} does not fit`),
    ...['a tensor needs', 'in unlike ways'],
  ])
    t.true(
      [...outcomes].some((each) => each.includes(part)),
      part,
    );
});
