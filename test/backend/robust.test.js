// The stages `robust` and `secretNoise` on every engine.
import { createCipheriv } from 'node:crypto';
import test from 'ava';
import { aggregationOf } from '../../dist/algorithms/robustness/rules.js';
import { flatArchitecture, shapeOf } from '../../dist/model/shape.js';
import { NO_SLOT } from '../../dist/plan/operands.js';
import { GPU } from '../cuda/gpu.js';
import { backendOf, ENGINES, openBackend } from '../support/engines.js';
import { MODELS } from '../support/models.js';
import { assertClose, indices, randomFloats, randomSource } from '../support/numbers.js';
import { KEY, runnerOf, strayValues } from '../support/plans.js';
import { aggregateOf, krumOrder } from '../support/robust-reference.js';

const AGGREGATORS = ['median', 'trimmed:2', 'krum:2', 'multikrum:2', 'geomedian', 'cclip:2'];
const flat = (length) => ({ shape: shapeOf(flatArchitecture(length)) });

async function using(engine, model, slotCount, threads, use) {
  const spec = {
    ...{
      ...model,
      errorScales: new Float64Array(model.shape.outputs).fill(1),
      slotCount,
      scalarCount: 2 * slotCount,
    },
    ...{ rowCount: 0, shards: new Int32Array(), shuffleKey: KEY, compressionKey: KEY, noiseKey: KEY },
  };
  const backend = openBackend(engine, spec, threads);
  try {
    return await use(backend, runnerOf(backend));
  } finally {
    backend.close();
  }
}

/** Gives the aggregate, and how often each update was chosen. */
function aggregated(
  engine,
  updates,
  aggregator,
  { premix = 'none', start, absent = [], threads = 1, model } = {},
) {
  const count = updates.length;
  return using(engine, model ?? flat(updates[0].length), count + 2, threads, async (backend, run) => {
    for (const [slot, values] of [...updates, updates[0], start ?? updates[0]].entries())
      backend.writeSlots(slot, Float32Array.from(values));
    await run((plan) =>
      plan.assign(
        count,
        updates.map((_, at) => Number(absent.includes(at))),
      ),
    );
    await run((plan) =>
      plan.robust({
        ...aggregationOf(aggregator, premix),
        ...{ target: count, start: start ? count + 1 : NO_SLOT, sources: indices(count) },
        ...{
          coefficients: updates.map(() => 1),
          tallies: indices(count),
          absences: updates.map((_, at) => count + at),
        },
      }),
    );
    return {
      values: [...backend.readSlots(count, 1)],
      tallies: [...backend.readScalars(0, count)],
      stray: strayValues(backend, count),
    };
  });
}

/** They share a direction, and differ in how far they stray from it. */
function updatesOf(count, length, seed = count) {
  const next = randomSource(seed);
  const common = randomFloats(next, length);
  return indices(count).map(() => {
    const spread = 1.5 + next();
    return common.map((value) => value + spread * next());
  });
}

for (const engine of ENGINES.filter((each) => each !== 'cuda-graph')) {
  test(`${engine}: each aggregator after each premix is that of its paper`, async (t) => {
    const updates = updatesOf(13, 75);
    const start = [...randomFloats(randomSource(1), 75)];
    for (const premix of ['none', 'nnm:3', 'buckets:2']) {
      for (const aggregator of premix === 'none' ? AGGREGATORS : ['mean', ...AGGREGATORS]) {
        // The mean goes by shares, and the last bucket has half of one.
        const given = aggregator === 'mean' ? updates.slice(1) : updates;
        const { values, stray } = await aggregated(engine, given, aggregator, { premix, start });
        assertClose(
          t,
          values,
          aggregateOf(given, aggregator, premix, start),
          2e-6,
          `${aggregator}, ${premix}`,
        );
        t.is(stray, 0);
      }
    }
  });

  test(`${engine}: medians and trimmed means are exact for any count, with ties`, async (t) => {
    const next = randomSource(5);
    const counts = GPU ? [1, 2, 7, 34] : [...indices(70).map((i) => i + 1), 100, 127, 128, 129, 257, 600];
    for (const count of counts) {
      const updates = indices(count).map(() => indices(40).map((at) => Math.round((1 + at ** 2) * next())));
      for (const aggregator of [
        'median',
        ...[0, 1, count >> 2].filter((k) => 2 * k < count).map((k) => `trimmed:${k}`),
      ]) {
        const { values } = await aggregated(engine, updates, aggregator);
        const expected = aggregateOf(updates, aggregator).map(Math.fround);
        t.true(
          values.every((value, at) => value === expected[at]),
          `${aggregator} of ${count}`,
        );
      }
    }
  });

  test(`${engine}: krum counts its choices, and a tie goes to the lower node`, async (t) => {
    const updates = updatesOf(GPU ? 9 : 150, 20);
    const order = krumOrder(
      updates.map((each) => [...each]),
      2,
    );
    const chosen = async (given, aggregator) => {
      const { tallies } = await aggregated(engine, given, aggregator);
      return indices(given.length).filter((at) => tallies[at] === 1);
    };
    t.deepEqual(await chosen(updates, 'krum:2'), [order[0]]);
    t.deepEqual(
      await chosen(updates, 'multikrum:2'),
      order.slice(0, -2).sort((a, b) => a - b),
    );
    t.deepEqual(await chosen([updates[0], ...indices(5).map(() => updates[1])], 'krum:1'), [1]);
  });

  test(`${engine}: krum tells close updates apart, however far they are from 0 and from the rest`, async (t) => {
    const close = updatesOf(5, 50).map((update) => update.map((value) => 1000 + value / 100));
    const updates = [...updatesOf(6, 50, 2), ...close].map((update, at) =>
      update.map((value) => (at < 6 ? 30 * value : value)),
    );
    t.deepEqual((await aggregated(engine, updates, 'krum:5')).values, aggregateOf(updates, 'krum:5'));
  });

  test(`${engine}: an update that is absent or not finite is left out, and is one of K`, async (t) => {
    const honest = updatesOf(8, 35);
    for (const aggregator of AGGREGATORS) {
      const expected = aggregateOf(honest, aggregator.replace(/(?<!cclip):2/, ':1'));
      for (const bad of [Number.NaN, -Infinity, 7]) {
        const updates = honest.toSpliced(3, 0, honest[0].with(34, bad));
        const { values } = await aggregated(engine, updates, aggregator, { absent: bad === 7 ? [3] : [] });
        assertClose(t, values, expected, 2e-6, `${aggregator} with ${bad}`);
      }
      const { values } = await aggregated(
        engine,
        honest.map((update) => update.with(0, Number.NaN)),
        aggregator,
      );
      t.true(values.every((value) => value === 0));
    }
  });

  test(`${engine}: huge updates leave the result among the honest ones`, async (t) => {
    const honest = updatesOf(11, 35);
    for (const premix of ['none', 'nnm:2', 'buckets:2']) {
      for (const aggregator of AGGREGATORS) {
        for (const size of GPU ? [3e38] : [1e4, 1e20, 3e38]) {
          const updates = [
            honest[0].map(() => size),
            ...honest,
            honest[0].map((_, at) => (at % 2 ? size : -size)),
          ];
          const { values } = await aggregated(engine, updates, aggregator, { premix });
          t.true(
            values.every((value) => Math.abs(value) < 3.5),
            `${aggregator} after ${premix}, at ${size}`,
          );
        }
      }
    }
  });

  test(`${engine}: buffers take their median, and count in no distance`, async (t) => {
    const model = MODELS['a graph with batch norm'];
    const { buffers, count } = model.shape.parameters;
    const isBuffer = (at) => buffers.some(({ offset, length }) => at >= offset && at < offset + length);
    const updates = updatesOf(7, count).map((update) =>
      update.map((value, at) => (isBuffer(at) ? 100 * value : value)),
    );
    const medians = aggregateOf(updates, 'median');
    const weights = updates.map((update) => update.map((value, at) => (isBuffer(at) ? 0 : value)));
    t.true(buffers.length > 0);
    for (const aggregator of ['krum:2', 'geomedian', 'cclip:2']) {
      const expected = aggregateOf(weights, aggregator, 'nnm:2').map((value, at) =>
        isBuffer(at) ? medians[at] : value,
      );
      const { values } = await aggregated(engine, updates, aggregator, { model, premix: 'nnm:2' });
      assertClose(t, values, expected, 1e-7, aggregator);
    }
  });

  test(`${engine}: secret noise is Box and Muller's transform of ChaCha20's stream`, async (t) => {
    const [key, length] = [Buffer.from(indices(32).map((i) => 255 - 7 * i)), 1001];
    const stream = createCipheriv('chacha20', key, Buffer.alloc(16)).update(Buffer.alloc(8 * (length + 1)));
    const uniform = (at) => (Number(stream.readBigUInt64LE(8 * at)) + 0.5) / 2 ** 64;
    const expected = indices(length).map(
      (at) =>
        Math.sqrt(-2 * Math.log(uniform(at & ~1))) *
        (at % 2 ? Math.sin : Math.cos)(2 * Math.PI * uniform(at | 1)),
    );
    await using(engine, flat(length), 1, 2, async (backend, run) => {
      await run((plan) => plan.secretNoise(key, 0));
      assertClose(t, backend.readSlots(0, 1), expected, 1e-6);
      t.is(strayValues(backend, 0), 0);
    });
  });

  if (backendOf(engine) !== 'cpu') continue;
  test(`${engine}: long updates give the same bits on any number of threads`, async (t) => {
    const updates = updatesOf(9, 20_011);
    for (const aggregator of AGGREGATORS) {
      const [one, three] = [
        await aggregated(engine, updates, aggregator, { premix: 'nnm:5' }),
        await aggregated(engine, updates, aggregator, { premix: 'nnm:5', threads: 3 }),
      ];
      t.true(
        one.values.every((value, at) => value === three.values[at]),
        aggregator,
      );
      if (aggregator !== 'krum:2' && aggregator !== 'multikrum:2')
        assertClose(t, one.values, aggregateOf(updates, aggregator, 'nnm:5'), 2e-6, aggregator);
    }
  });
}
