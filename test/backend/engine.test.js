import { once } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import test from 'ava';
import fc from 'fast-check';
import { train } from 'localsgd';
import { PlanBuilder } from '../../dist/plan/builder.js';
import { byNode, byPosition, listed, SERVER, same } from '../../dist/plan/operands.js';
import { addon, ENGINES } from '../support/engines.js';
import { indices } from '../support/numbers.js';
import { FIRST_NODE, KEY, layer, SGD, training, withBackend } from '../support/plans.js';

const [CPU] = addon.instructionSets;
const NATIVE = ENGINES.find((engine) => engine !== 'js');
const PROBLEM = {
  shape: { layers: [layer(2, 3, { activation: 'tanh' }), layer(3, 2)], loss: 'softmax' },
  rows: indices(6).map((r) => ({ x: [r, 1], y: [r % 2] })),
  shards: [0, 3, 3, 3],
};
/** Hours of work, so that a test which waits for its end cannot pass. */
const ENDLESS = training({ steps: same(2 ** 31 - 1), batchSize: 2 });

for (const engine of ENGINES.slice(0, 2)) {
  test(`${engine}: the event loop turns during a round, and close ends it`, async (t) => {
    await withBackend(engine, PROBLEM, async (backend, run) => {
      const plans = [1, 2].map(() =>
        t.throwsAsync(
          run((plan) => plan.train(FIRST_NODE, ENDLESS)),
          { code: 'BACKEND_FAILED' },
        ),
      );
      for (let turn = 0; turn < 5; turn++) await nextTurn();
      backend.close();
      await Promise.all(plans);
    });
  });

  test(`${engine}: pause stops the plans given so far between rounds, and no later one`, async (t) => {
    await withBackend(engine, PROBLEM, async (backend, run) => {
      // Steps are far slower on the emulated GPU.
      const steps = backend.name === 'cuda' ? 200 : 20_000;
      const rounds = (count) => (plan) => {
        for (let round = 0; round < count; round++) {
          plan.round();
          plan.train(FIRST_NODE, training({ steps: same(steps) }));
        }
      };
      const under = [run(rounds(50_000)), run(rounds(5))];
      await nextTurn();
      backend.pause();
      const [first, second, third] = await Promise.all([...under, run(rounds(2))]);
      t.true(first.rounds < 50_000);
      t.deepEqual(
        [second.rounds, third.rounds, backend.readCounters()[0]],
        [0, 2, (first.rounds + 2) * steps],
      );
    });
  });
}

test('a busy or closed engine refuses access', async (t) => {
  await withBackend(NATIVE, PROBLEM, async (backend, run) => {
    run((plan) => plan.train(FIRST_NODE, ENDLESS)).catch(() => {});
    t.throws(() => backend.readSlots(0, 1), { message: /busy/ });
    backend.close();
    t.throws(() => backend.readSlots(0, 1), { message: /closed/ });
  });
});

test('the engine checks all that it is given', async (t) => {
  await withBackend(NATIVE, PROBLEM, (backend) => {
    t.throws(() => backend.readSlots(6, 1), { message: /out of range/ });
    t.throws(() => backend.writeRows(6, Float32Array.of(1, 1), Float32Array.of(0)), {
      message: /out of range/,
    });
    t.throws(() => backend.writeRows(0, Float32Array.of(1, 1), Float32Array.of(2)), { message: /label/ });
    t.throws(() => backend.writeCounters(new Float64Array(5).fill(-1)), { message: /out of range/ });
  });
  await withBackend(CPU, { ...PROBLEM, isSparse: true }, (backend) => {
    const row = { starts: Int32Array.of(0, 1), indices: Int32Array.of(2), values: Float32Array.of(1) };
    t.throws(() => backend.writeRows(0, row, Float32Array.of(0)), { message: /out of range/ });
  });
  await t.throwsAsync(
    withBackend(NATIVE, { ...PROBLEM, shards: [4, 3] }, () => {}),
    { message: /shard/ },
  );
  t.throws(() => new addon.Engine({}, CPU, 1, () => {}), { message: /typed array/ });
  t.throws(() => addon.combine([Float32Array.of(1)], Float64Array.of(1), new Float32Array(2), CPU, 1), {
    message: /length/,
  });
});

async function runAltered(t, engine, plan) {
  const { words, numbers } = plan.finish();
  const seen = { ran: 0, refused: 0 };
  const property = fc.asyncProperty(
    fc.nat(words.length - 1),
    fc.constantFrom(-1, 0, 1, 2, 3, 4, 5, 6, 7, 21, 99_999),
    fc.constantFrom(0, 0, 0, 1, 9),
    (at, value, cut) =>
      withBackend(engine, PROBLEM, (backend) =>
        backend.run({ words: words.with(at, value).subarray(0, words.length - cut), numbers }).then(
          () => void seen.ran++,
          () => void seen.refused++,
        ),
      ),
  );
  await fc.assert(property, { seed: 5, numRuns: 600 });
  t.true(seen.ran > 50 && seen.refused > 50, JSON.stringify(seen));
}

test('an altered plan is run or refused, and never reaches outside the engine', async (t) => {
  const plan = new PlanBuilder();
  const both = { count: 2, nodes: listed([0, 1]) };
  plan.round();
  plan.train(
    both,
    training({ weights: byNode(0), from: same(5), firstMoment: byPosition(2), undoesFaults: true }),
  );
  plan.compress(both, byNode(0), listed([2, 3]), { kind: 'topk', amount: 3, divisor: 1 }, 0);
  plan.step(0, 1, [2, 3], { ...SGD, kind: 'adamw' });
  plan.combineStage();
  plan.combine([0, 1], [0.5, 0.5], [4]);
  plan.spread(4, [0, 1], [0.5, 0.5]);
  plan.score(0, 6, [4]);
  await runAltered(t, NATIVE, plan);
});

test('so is an altered plan of the stages on scalars', async (t) => {
  const plan = new PlanBuilder();
  const both = { count: 2, nodes: listed([0, 1]) };
  plan.reserve(7, 6);
  plan.assign(4, [1, 2]);
  plan.fill(6, [1, 2, 3, 4]);
  plan.noise(both, 'normal', KEY, byNode(0));
  plan.train(both, training({ weights: byNode(0), anchor: same(6), loss: byNode(0), proximal: 1 }));
  plan.gradient(both, {
    weights: byNode(0),
    target: byNode(2),
    loss: byNode(2),
    batchSize: 2,
    advances: true,
  });
  plan.loss(both, same(6), listed([1, 0]));
  plan.dot(SERVER, same(2), same(3), same(5));
  plan.calculate(both, 'select', byNode(0), [byNode(0), same(4), same(5)]);
  plan.reduce('max', [{ sources: [0, 1], coefficients: [1, 1], target: 5 }]);
  plan.map(both, 'divide', byNode(2), [
    { isScalar: false, at: byNode(2) },
    { isScalar: true, at: same(5) },
  ]);
  await runAltered(t, CPU, plan);
});

test("training leaves JavaScript's subnormals alone", async (t) => {
  await train({ nodes: 2, rounds: 2, backend: 'cpu', data: { train: 'digits' } });
  const tiny = Float64Array.of(5e-324);
  t.is(tiny[0] * 2, 1e-323);
});

test('a worker can be terminated in mid-round', async (t) => {
  const source = `
    import(${JSON.stringify(import.meta.resolve('localsgd'))}).then(({ train }) =>
      train({ nodes: 4, backend: 'cpu', data: { train: 'diabetes' }, local: { steps: 2e9 } },
        { onMetrics: () => void setTimeout(() => require('node:worker_threads').parentPort.postMessage(0), 20) }));`;
  const worker = new Worker(source, { eval: true });
  await once(worker, 'message');
  t.is(await worker.terminate(), 1);
});
