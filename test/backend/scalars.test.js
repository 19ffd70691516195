// Scalars, the stages that go through a slot value by value, and a store that grows.
import test from 'ava';
import { ARITY, applyFunction, FUNCTIONS } from '../../dist/plan/functions.js';
import { byNode, byPosition, listed, SERVER, same } from '../../dist/plan/operands.js';
import { MAX_COUNT } from '../../dist/plan/plan.js';
import { threefry } from '../../dist/random/generator.js';
import { addon, ENGINES, openBackend } from '../support/engines.js';
import { LONG_MODEL, MODELS } from '../support/models.js';
import { assertClose, assertFrequency, indices, randomFloats, randomSource } from '../support/numbers.js';
import { KEY, runnerOf, strayValues } from '../support/plans.js';

const NODES = 3;
const ALL = { count: NODES, nodes: listed([2, 0, 1]) };
const [STACK] = Object.values(MODELS);
const EDGES = [0, -0, 0.3, -0.3, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 7, 2 ** 52 + 1, Infinity, -Infinity, NaN];
/** These come from a library, and may differ in the last place. The others are exact. */
const INEXACT = ['exp', 'log', 'tanh', 'pow'];
const slot = (at) => ({ isScalar: false, at });
const scalar = (at) => ({ isScalar: true, at });

async function withModel(engine, model, use, threads = 1) {
  const backend = openBackend(
    engine,
    {
      ...{ rowCount: 1, slotCount: 12, scalarCount: 12, shards: Int32Array.of(0, 1, 0, 1, 0, 1) },
      ...{ shuffleKey: KEY, compressionKey: KEY, noiseKey: KEY },
      errorScales: new Float64Array(model.shape.outputs).fill(1),
      ...model,
    },
    threads,
  );
  try {
    return await use(backend, runnerOf(backend));
  } finally {
    backend.close();
  }
}

function agrees(fn, got, expected, lastPlace) {
  return Object.is(got, expected) || (INEXACT.includes(fn) && Math.abs(got / expected - 1) <= 2 * lastPlace);
}

/** The draws by their definition, in float64. */
function drawsOf(kind, node, length) {
  return indices(length).map((i) => {
    const { low, high } = threefry(KEY, node, i >> 1);
    if (kind === 'uniform') return Math.floor((i % 2 ? high : low) / 256) / 2 ** 24;
    const wave = i % 2 ? Math.sin : Math.cos;
    return Math.sqrt(-2 * Math.log((high + 0.5) / 2 ** 32)) * wave((2 * Math.PI * low) / 2 ** 32);
  });
}

test('the functions treat ties, zeros and NaN as they are said to', (t) => {
  const of = (fn, values, ...rest) => values.map((value) => applyFunction(fn, value, ...rest));
  t.deepEqual(of('round', [0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 2.6]), [0, 2, 2, -0, -2, -2, 3]);
  t.deepEqual(of('sign', [0, -0, 3, -0.1, NaN]), [0, 0, 1, -1, NaN]);
  t.deepEqual(of('min', [1, 3, NaN], 2), [1, 2, NaN]);
  t.deepEqual(of('max', [1, 3], NaN), [NaN, NaN]);
  t.deepEqual(of('select', [0, -0, 2, NaN], 5, 6), [6, 6, 5, 5]);
  t.deepEqual(Object.keys(ARITY), [...FUNCTIONS]);
});

for (const engine of ENGINES) {
  test(`${engine}: calculate gives each function on every pair of edge cases`, async (t) => {
    const pairs = EDGES.flatMap((_, a) => EDGES.map((_, b) => [a, b, (a + 2 * b) % EDGES.length]));
    await withModel(engine, STACK, async (backend, run) => {
      for (const fn of FUNCTIONS) {
        await run((plan) => {
          plan.reserve(0, EDGES.length + pairs.length);
          plan.assign(0, EDGES);
          for (const [i, args] of pairs.entries())
            plan.calculate(SERVER, fn, same(EDGES.length + i), args.slice(0, ARITY[fn]).map(same));
        });
        const got = backend.readScalars(EDGES.length, pairs.length);
        const wrong = pairs
          .map((args) => args.map((at) => EDGES[at]))
          .filter((args, i) => !agrees(fn, got[i], applyFunction(fn, ...args), 2 ** -52));
        t.deepEqual(wrong, [], fn);
      }
    });
  });

  test(`${engine}: scalars start as zero, go by node and in place, and are reduced in order`, async (t) => {
    await withModel(engine, STACK, async (backend, run) => {
      t.deepEqual(backend.readScalars(0, 12), new Float64Array(12));
      const of = (sources, coefficients, target) => ({ sources, coefficients, target });
      await run((plan) => {
        plan.assign(0, [1, 2, 3, 10, NaN]);
        plan.calculate(ALL, 'multiply', byNode(0), [byNode(0), same(3)]);
        plan.reduce('sum', [of([0, 1, 2], [1, -2, 0.5], 5), of([5, 5], [1, 1], 5), of([], [], 3)]);
        plan.reduce('min', [of([0, 1], [1, -1], 6), of([], [], 7), of([4, 0], [1, 1], 8)]);
        plan.reduce('max', [of([0, 1], [-1, -1], 9), of([], [], 10), of([0, 4], [1, 1], 11)]);
      });
      t.deepEqual(
        [...backend.readScalars(0, 12)],
        [10, 20, 30, 0, NaN, -30, -20, Infinity, NaN, -10, -Infinity, NaN],
      );
      t.throws(() => backend.readScalars(11, 2), { code: 'BACKEND_FAILED', message: /no such scalars/ });
    });
  });

  for (const [name, model] of Object.entries(MODELS)) {
    const { count, tensors } = model.shape.parameters;

    test(`${engine}: map gives each function of slots and scalars, on ${name}`, async (t) => {
      const next = randomSource(1);
      const vectors = indices(3).map(() =>
        randomFloats(next, count, 3).map((value) =>
          next() > 0 ? value : EDGES.at(Math.floor(8 + 8 * next())),
        ),
      );
      const constants = [0.1, 0, -2.5];
      await withModel(engine, model, async (backend, run) => {
        await run((plan) => plan.assign(0, constants));
        for (const fn of FUNCTIONS) {
          for (const scalars of indices(2 ** ARITY[fn])) {
            const isScalar = (index) => (scalars >> index) & 1;
            const args = indices(ARITY[fn]).map((i) => (isScalar(i) ? scalar : slot)(same(i)));
            for (const [i, vector] of vectors.entries()) backend.writeSlots(i, vector);
            const target = scalars % 4;
            await run((plan) => plan.map(SERVER, fn, same(target), args));
            const wrong = backend.readSlots(target, 1).findIndex((got, at) => {
              const given = indices(3).map((i) => (isScalar(i) ? constants[i] : vectors[i][at]));
              return !agrees(fn, got, Math.fround(applyFunction(fn, ...given)), 2 ** -24);
            });
            t.deepEqual([wrong, strayValues(backend, target)], [-1, 0], `${fn}, with the scalars ${scalars}`);
          }
        }
      });
    });

    test(`${engine}: map and dot go node by node, and dot skips buffers, on ${name}`, async (t) => {
      const all = randomFloats(randomSource(2), (NODES + 1) * count);
      const vector = (index) => all.subarray(index * count, (index + 1) * count);
      const dot = (a, b) =>
        tensors
          .filter(({ role }) => role === 'weight')
          .flatMap(({ offset, length }) => indices(length).map((i) => a[offset + i] * b[offset + i]))
          .reduce((sum, term) => sum + term);
      await withModel(engine, model, async (backend, run) => {
        backend.writeSlots(0, all);
        await run((plan) => {
          plan.dot(ALL, byNode(0), same(NODES), byNode(0));
          plan.dot(SERVER, same(1), same(1), same(NODES));
          plan.map(ALL, 'divide', byPosition(5), [slot(byNode(0)), scalar(byNode(0))]);
        });
        const products = backend.readScalars(0, NODES + 1);
        const expected = indices(NODES).map((node) => dot(vector(node), vector(NODES)));
        assertClose(t, products, [...expected, dot(vector(1), vector(1))], 1e-14);
        for (const [position, node] of ALL.nodes.list.entries()) {
          t.deepEqual(
            backend.readSlots(5 + position, 1),
            vector(node).map((value) => value / products[node]),
          );
        }
      });
    });

    test(`${engine}: fill and noise go by the flat vector, and clear the padding, on ${name}`, async (t) => {
      await withModel(engine, model, async (backend, run) => {
        await run((plan) => {
          plan.combineStage();
          plan.combine([0], [NaN], indices(9));
          plan.fill(
            8,
            tensors.map((_, index) => index + 0.1),
          );
          for (const [i, kind] of ['normal', 'uniform'].entries()) {
            plan.noise(ALL, kind, KEY, byNode(4 * i));
            plan.noise(SERVER, kind, KEY, same(4 * i + NODES));
          }
        });
        const filled = tensors.flatMap(({ length }, index) => Array(length).fill(index + 0.1));
        t.deepEqual(backend.readSlots(8, 1), Float32Array.from(filled));
        for (const [i, node] of [0, 1, 2, 0xffffffff].entries()) {
          assertClose(t, backend.readSlots(i, 1), drawsOf('normal', node, count), 1e-7);
          t.deepEqual([...backend.readSlots(4 + i, 1)], drawsOf('uniform', node, count));
        }
        for (const index of indices(9)) t.is(strayValues(backend, index), 0);
      });
    });
  }

  test(`${engine}: reserve keeps what there is, and later stages may name what it adds`, async (t) => {
    const { count } = STACK.shape.parameters;
    const kept = randomFloats(randomSource(3), 12 * count);
    await withModel(engine, STACK, async (backend, run) => {
      backend.writeSlots(0, kept);
      await run((plan) => {
        plan.assign(11, [2]);
        plan.reserve(3000, 5);
        plan.reserve(1, 4000);
        plan.calculate(ALL, 'copy', listed([3999, 20, 3000]), [same(11)]);
        plan.map(ALL, 'multiply', listed([2999, 13, 1500]), [slot(byNode(0)), scalar(same(3999))]);
        plan.combineStage();
        plan.combine([2999], [0.5], [2998]);
        plan.combine([13], [0.5], [14]);
      });
      t.deepEqual(backend.readSlots(0, 13), Float32Array.of(...kept, ...Array(count).fill(0)));
      t.deepEqual(backend.readSlots(2998, 1), kept.slice(2 * count, 3 * count));
      t.deepEqual([...backend.readScalars(3998, 2)], [0, 2]);
      const stored = new Float32Array(backend.storedSize);
      backend.readStored(14, stored);
      backend.writeStored(2000, stored);
      t.deepEqual(backend.readSlots(2000, 1), kept.slice(0, count));
    });
  });

  test(`${engine}: a store that cannot grow says so, and keeps what it has`, async (t) => {
    await withModel(engine, LONG_MODEL, async (backend, run) => {
      await run((plan) => plan.assign(0, [7]));
      await t.throwsAsync(
        run((plan) => plan.reserve(MAX_COUNT, 99)),
        { message: /out of memory|at most 2\^31/ },
      );
      t.deepEqual([...backend.readScalars(0, 1)], [7]);
      t.throws(() => backend.readScalars(98, 1));
    });
  });
}

for (const engine of addon.instructionSets) {
  test(`${engine}: long vectors get the same bits on any number of threads`, async (t) => {
    const { count } = LONG_MODEL.shape.parameters;
    const use = async (backend, run) => {
      await run((plan) => {
        plan.noise(ALL, 'normal', KEY, byNode(0));
        plan.noise(SERVER, 'uniform', KEY, same(3));
        plan.dot(ALL, byNode(0), byNode(0), byNode(0));
        plan.dot(SERVER, same(0), same(3), same(3));
        plan.map(ALL, 'select', byNode(4), [scalar(same(3)), slot(byNode(0)), slot(same(3))]);
        plan.map(SERVER, 'tanh', same(4), [slot(same(4))]);
      });
      return { slots: backend.readSlots(0, 7), scalars: backend.readScalars(0, 4) };
    };
    const [alone, ...others] = await Promise.all([1, 2, 5].map((n) => withModel(engine, LONG_MODEL, use, n)));
    for (const { slots, scalars } of others) {
      t.true(Buffer.from(slots.buffer).equals(Buffer.from(alone.slots.buffer)));
      t.deepEqual(scalars, alone.scalars);
    }
    const reference = await withModel('js', LONG_MODEL, use);
    assertClose(t, alone.slots, reference.slots, 1e-7);
    assertClose(t, alone.scalars, reference.scalars, 1e-9);
    const below = (index, limit) =>
      alone.slots.subarray(index * count, (index + 1) * count).filter((value) => value < limit).length;
    assertFrequency(t, below(0, 1), count, 0.8413447, 'normal draws below 1');
    assertFrequency(t, below(1, -2), count, 0.0227501, 'normal draws below −2');
    assertFrequency(t, below(3, 0.25), count, 0.25, 'uniform draws below 1/4');
    t.deepEqual([below(3, 0), below(3, 1)], [0, count]);
  });
}
