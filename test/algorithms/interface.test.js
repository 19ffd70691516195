// What a user's algorithm can say, and what it costs.
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { defineAlgorithm, fedavg, option, types } from 'localsgd/algorithms';
import { fc } from 'localsgd/layers';
import { root } from '../support/command.js';
import { assertClose, indices } from '../support/numbers.js';
import { sessionOf } from '../support/sites.js';

const BASE = { nodes: 6, rounds: 3, seed: 1, data: { train: 'diabetes' }, model: { hidden: [4] } };
const BYTES = 4 * 49;

const mine = (round, fields) => defineAlgorithm({ name: 'mine', round, ...fields });
const run = (algorithm, options) => train({ ...BASE, algorithm, ...options });

/** A round of FedAvg, in which `change` gets the trained weights. */
const averaging = (change, fields) =>
  mine((round) => {
    const cohort = round.sample();
    const x = round.server.weights;
    const changed = change(cohort.train({ from: x }), { ...round, cohort, x });
    round.server.weights = cohort.mean(cohort.send(changed));
  }, fields);

test("a user's FedAvg has the built-in's bits and counts", async (t) => {
  const options = { sync: { participants: 4, dropout: 0.2 }, network: { bandwidth: 1e4 } };
  const [own, ours] = [
    await run(
      averaging((w) => w),
      options,
    ),
    await run('fedavg', options),
  ];
  t.deepEqual([own.model.weights, own.history], [ours.model.weights, ours.history]);
});

test('steps that are written out with gradient are those of train', async (t) => {
  const byHand = mine(
    ({ server, sample, settings }) => {
      const cohort = sample();
      const descend = (w) => w.minus(cohort.gradient(w).times(cohort.learningRate));
      server.weights = cohort.mean(
        cohort.send(indices(settings['local.steps']).reduce(descend, server.weights)),
      );
    },
    { uses: ['local.steps'] },
  );
  const options = { local: { steps: 4, batchSize: 5, schedule: 'exp:0.5' } };
  const [own, ours] = [await run(byHand, options), await run('fedavg', options)];
  assertClose(t, own.model.weights, ours.model.weights, 1e-6);
  t.is(own.summary.samples, ours.summary.samples);
});

test("a batch's loss is that of the step that would have taken it", async (t) => {
  const lossesBy = async (lossOf) => {
    const seen = new Map();
    const round = async ({ server, sample, readEach, number }) => {
      const cohort = sample();
      seen.set(number, [...(await readEach(cohort.send(lossOf(cohort, server.weights)))).values()]);
    };
    await run(mine(round), { local: { batchSize: 5 } });
    return [...seen.values()].flat();
  };
  const expected = await lossesBy((cohort, from) => cohort.trainWithLoss({ from, steps: 1 }).loss);
  t.is(new Set(expected).size, 18);
  assertClose(t, await lossesBy((cohort, x) => cohort.loss(x, {})), expected, 1e-6);
});

test("the server's bytes do not depend on how a formula is written", async (t) => {
  const vectorsFor = async (change) => {
    const { summary } = await run(averaging(change, { server: { m: 'vector', v: 'vector' } }));
    return (summary.bytesTotal - summary.bytesSent) / (3 * 6 * BYTES);
  };
  const tenTimes = (w, term) => indices(10).reduce((sum) => sum.plus(term()), w);
  t.is(await vectorsFor((w, { x }) => tenTimes(w, () => x.times(1e-3))), 1);
  t.is(await vectorsFor((w, { x }) => w.over(x.norm().tanh())), 1);
  t.is(await vectorsFor((w, { server }) => tenTimes(w, () => server.m.times(0.9))), 2);
  t.is(await vectorsFor((w, { server }) => w.plus(server.m.times(server.v))), 2);
  t.is(await vectorsFor((w, { server }) => w.plus(server.m).plus(server.v)), 3);
  t.is(await vectorsFor((w, { server }) => w.plus(server.m.only('output'))), 1 + 5 / 49);
});

test('a message of its own making costs what the algorithm says', async (t) => {
  const signs = mine(({ server, sample, parameters }) => {
    const cohort = sample();
    const sent = cohort.send(cohort.gradient(server.weights).sign(), { bytes: Math.ceil(parameters / 8) });
    server.weights = server.weights.minus(cohort.sum(sent).sign().times(0.01));
  });
  t.is((await run(signs)).summary.bytesSent, 3 * 6 * 7);
});

test('a list of states has the length of an option, and is read and assigned like an array', async (t) => {
  const delayed = mine(
    ({ server, sample }) => {
      const cohort = sample();
      const mean = cohort.mean(cohort.send(cohort.train({ from: server.weights })));
      server.weights = server.queue[0];
      server.queue = [...server.queue.slice(1), mean];
    },
    {
      options: { delay: option(types.integer(), { help: 'Rounds', default: 1 }) },
      server: { queue: { kind: 'model', count: 'delay' } },
    },
  );
  const weightsOf = async (...given) => (await run(...given)).model.weights;
  const [start, first] = [await weightsOf('fedavg', { rounds: 0 }), await weightsOf('fedavg', { rounds: 1 })];
  t.deepEqual(await weightsOf(delayed, { mine: { delay: 3 }, rounds: 3 }), start);
  t.deepEqual(await weightsOf(delayed, { mine: { delay: 3 }, rounds: 4 }), first);
  await t.throwsAsync(run(delayed, { mine: { delay: 5000 } }), {
    message: /mine.delay is the count .* got 5000/,
  });
  await t.throwsAsync(run(delayed, { mine: { delay: 0 } }), { message: /queue is a list of 0/ });
});

test('frozen weights stay, whatever is assigned', async (t) => {
  const model = { hidden: [fc({ size: 4, paramAttr: { frozen: true } })] };
  const shifting = averaging((w) => w.plus(0.01));
  const [before, after] = await Promise.all([0, 2].map((rounds) => run(shifting, { model, rounds })));
  t.deepEqual(after.model.weights.slice(0, 40), before.model.weights.slice(0, 40));
  t.notDeepEqual(after.model.weights.slice(44), before.model.weights.slice(44));
});

test("without state on the nodes, a server's memory does not grow with them", async (t) => {
  const clipped = averaging((w, { x, cohort }) => {
    const update = w.minus(x).plus(cohort.noise().times(1e-3));
    return x.plus(update.over(update.norm().max(cohort.loss(w))));
  });
  const slotsFor = async (algorithm) => {
    const { session } = await sessionOf(t, { algorithm, nodes: 400 }, (job) => ({ ...job, window: 8 }));
    await session.advance(2);
    return session.slots.count;
  };
  for (const algorithm of [clipped, 'fednova', 'fedyogi']) t.true((await slotsFor(algorithm)) < 80);
  t.true((await slotsFor('feddyn')) > 400);
});

const example = (name) => join(root, 'examples', `${name}.js`);

test('power-of-choice trains the node with the highest loss', async (t) => {
  const data = { train: { x: [[1], [1], [1], [1]], y: [0.5, 4.5, -1.5, 2.5] }, partition: 'modulo' };
  const { model } = await train({
    ...{ algorithm: example('power-of-choice'), powerOfChoice: { factor: 4 }, nodes: 4, rounds: 1, seed: 1 },
    ...{ data: { ...data, standardize: false, testFraction: 0 }, local: { steps: 200, learningRate: 0.1 } },
  });
  assertClose(t, model.predict([[1]]), [4.5], 1e-5);
});

test('quasi-global momentum is dpsgd at 0, and learns faster with momentum', async (t) => {
  const options = { nodes: 8, rounds: 20, model: {}, data: { train: 'digits', partition: 'dirichlet:0.3' } };
  const algorithm = example('quasi-global-momentum');
  const plain = await run('dpsgd', options);
  const without = await run(algorithm, { ...options, quasiGlobal: { beta: 0 } });
  assertClose(t, without.model.weights, plain.model.weights, 1e-5);
  t.true((await run(algorithm, options)).summary.trainLoss < plain.summary.trainLoss);
});

test('a read gives its own value, though another branch of the round goes on meanwhile', async (t) => {
  const seen = new Map();
  const round = async ({ server, sample, read, number }) => {
    const cohort = sample();
    const loss = cohort.mean(cohort.send(cohort.loss(server.weights)));
    const pending = [read(loss), read(server.last)];
    for (const _ of indices(3)) await read(cohort.size);
    server.last = loss;
    seen.set(number, [...(await Promise.all(pending)), await read(loss)]);
    server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights })));
  };
  await run(mine(round, { server: { last: 'scalar' } }));
  const losses = [0, ...[...seen.values()].map((values) => values[2])];
  t.deepEqual(
    [...seen.values()],
    indices(3).map((i) => [losses[i + 1], losses[i], losses[i + 1]]),
  );
});

test('long recurrences of numbers that the planner knows end, with the right value', async (t) => {
  const decayed = (rate) => indices(3000).reduce((value) => value / (0.1 * value + 1), rate);
  const options = { local: { learningRate: 0.02 }, rounds: 1 };
  const recurring = averaging((w, { cohort }) =>
    w.times(indices(3000).reduce((value) => value.over(value.times(0.1).plus(1)), cohort.learningRate)),
  );
  const chained = averaging((w, { cohort }) =>
    indices(20_000).reduce((v) => v.times(cohort.size.over(6)), w),
  );
  const weightsOf = async (algorithm) => (await run(algorithm, options)).model.weights;
  assertClose(t, await weightsOf(recurring), await weightsOf(averaging((w) => w.times(decayed(0.02)))), 1e-6);
  t.deepEqual(await weightsOf(chained), await weightsOf('fedavg'));
});

test('error feedback keeps to the part that is sent, and loses nothing', async (t) => {
  const alternating = mine(({ server, sample, vector, number }) => {
    const cohort = sample();
    const push = vector(1 / 3000);
    const part = number % 2 ? push.only('output') : push.without('output');
    server.weights = server.weights.plus(cohort.mean(cohort.send(part, { compress: true })));
  });
  const sync = { compress: 'topk:0.4', errorFeedback: true };
  const [start, first, second, last] = await Promise.all(
    [0, 1, 2, 200].map(async (rounds) => (await run(alternating, { sync, rounds })).model.weights),
  );
  t.deepEqual([first.slice(44), second.slice(0, 44)], [start.slice(44), first.slice(0, 44)]);
  t.true(last.every((value, i) => Math.abs(value - start[i] - 0.1 / 3) < 1e-3));
});

test('a round that ends early costs the same, however it is traced', async (t) => {
  const costsOf = async (isRetraced) => {
    const round = (given) => {
      if (isRetraced) t.true(given.number >= 0);
      given.takes(5);
      given.pick([0]).gradient(given.server.weights, { batchSize: 'full' });
      fedavg.round(given);
    };
    const options = { rounds: 20, sync: { participants: 1, dropout: 0.5 }, network: { bandwidth: 1 } };
    return (await run(mine(round), options)).history.at(-1);
  };
  t.deepEqual(await costsOf(false), await costsOf(true));
});

test('a value that has become a state is sent once', async (t) => {
  const shrinking = mine(({ server, sample }) => {
    const [cohort, y] = [sample(), server.weights.times(0.99)];
    server.weights = y;
    server.weights = cohort.mean(cohort.send(cohort.train({ from: y, anchor: server.weights, proximal: 1 })));
  });
  t.is((await run(shrinking)).summary.bytesTotal, 2 * 3 * 6 * BYTES);
});

test('a round whose nodes have all dropped out reads nothing', async (t) => {
  const round = async ({ server, sample, read }) => {
    const cohort = sample();
    t.true((await read(cohort.max(cohort.rows))) > 0);
    server.weights = cohort.mean(cohort.send(cohort.train({ from: server.weights })));
  };
  await run(mine(round), { rounds: 20, sync: { participants: 1, dropout: 0.8 } });
});
