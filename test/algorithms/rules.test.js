// The rules that have no worked case, against direct versions in float64.
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { defineAlgorithm } from 'localsgd/algorithms';
import { Participation } from '../../dist/algorithms/round/participation.js';
import { Draws, keyFor, Purpose, uniformAt } from '../../dist/random/generator.js';
import { weightedMean } from '../api/support.js';
import { assertClose, indices } from '../support/numbers.js';
import { pictureRun } from '../support/pictures.js';
import { layer } from '../support/plans.js';
import { evaluate } from '../support/reference.js';
import { unlikeSites } from '../support/sites.js';

const SIZES = [3, 9, 2, 4, 6, 2, 7];
const LINEAR = { layers: [layer(2, 1)], loss: 'squared' };
const [STEPS, RATE, SEED] = [4, 0.01, 5];
const ZERO = [0, 0, 0];

const combined = (vectors, weights) =>
  ZERO.map((_, i) => vectors.reduce((sum, vector, j) => sum + weights[j] * vector[i], 0));

function problem(t) {
  const { rows, data } = unlikeSites(t, SIZES);
  const descend = (node, from, extra = () => 0) =>
    indices(STEPS).reduce((w) => {
      const shard = rows.filter(({ site }) => site === node);
      const { gradient } = evaluate(LINEAR, w, shard);
      return w.map((value, i) => value - RATE * (gradient[i] + extra(value, i)));
    }, from);
  const trained = async (options) => {
    const local = { steps: STEPS, learningRate: RATE, batchSize: 'full' };
    const trainer = await Trainer.create({ data, seed: SEED, local, ...options });
    t.teardown(() => trainer.close());
    return { trainer, metrics: await trainer.step(options.rounds) };
  };
  return { descend, trained };
}

for (const backend of ['cpu', 'js']) {
  test(`${backend}: ditto is fedavg beside a model on each node that is pulled to the server's`, async (t) => {
    const { descend, trained } = problem(t);
    const participation = new Participation(SEED, SIZES.length, 0.2);
    const own = SIZES.map(() => ZERO);
    let x = ZERO;
    for (const round of indices(20)) {
      const cohort = [...participation.cohort(round, 3)];
      const total = cohort.reduce((sum, node) => sum + SIZES[node], 0);
      for (const node of cohort) own[node] = descend(node, own[node], (value, i) => 3 * (value - x[i]));
      if (total > 0)
        x = combined(
          cohort.map((node) => descend(node, x)),
          cohort.map((node) => SIZES[node] / total),
        );
    }
    const sync = { participants: 3, dropout: 0.2 };
    const { trainer } = await trained({
      algorithm: 'ditto',
      ditto: { lambda: 3 },
      sync,
      rounds: 20,
      backend,
    });
    assertClose(t, trainer.weights(), x, 1e-5);
    for (const [node, weights] of own.entries()) assertClose(t, trainer.weights(node), weights, 1e-5);
  });

  test(`${backend}: fedbuff follows a simulation of its events`, async (t) => {
    const { descend, trained } = problem(t);
    const [concurrency, buffer, rounds, network] = [5, 2, 25, { bandwidth: 100, rowSeconds: 0.01 }];
    const running = [];
    let [x, now, mostStale] = [ZERO, 0, 0];
    for (const round of indices(rounds)) {
      const draws = new Draws(keyFor(SEED, Purpose.choice), round);
      const arrived = [];
      while (arrived.length < buffer) {
        while (running.length < concurrency) {
          const node = Math.floor(draws.uniform() * SIZES.length);
          if ([...running, ...arrived].some((each) => each.node === node)) continue;
          const slowness = (1 - Math.log(1 - uniformAt(keyFor(SEED, Purpose.clock), round, node))) / 2;
          const ends = now + STEPS * SIZES[node] * network.rowSeconds * slowness + 12 / network.bandwidth;
          running.push({ node, round, ends, update: combined([x, descend(node, x)], [1, -1]) });
        }
        arrived.push(running.sort((a, b) => a.ends - b.ends).shift());
        now = arrived.at(-1).ends;
      }
      mostStale = Math.max(mostStale, ...arrived.map((each) => round - each.round));
      x = combined(
        [x, ...arrived.map(({ update }) => update)],
        [1, ...arrived.map((each) => -0.7 / (buffer * Math.sqrt(1 + round - each.round)))],
      );
    }
    const { trainer, metrics } = await trained({
      ...{ algorithm: 'fedbuff', fedbuff: { concurrency, buffer }, server: { learningRate: 0.7 } },
      ...{ network, rounds, backend },
    });
    t.true(mostStale > 2);
    assertClose(t, trainer.weights(), x, 1e-5);
    assertClose(t, metrics.simulatedSeconds, now, 1e-9);
    const started = rounds * buffer + running.length;
    t.like(metrics, { bytesSent: 12 * rounds * buffer, bytesTotal: 12 * (rounds * buffer + started) });
  });

  test(`${backend}: on one-peer, a node takes half from the one that is a power of two behind`, async (t) => {
    const { descend, trained } = problem(t);
    let all = SIZES.map(() => ZERO);
    for (const round of indices(7)) {
      const moved = all.map((from, node) => descend(node, from));
      all = moved.map((own, node) => combined([own, moved.at(node - 2 ** (round % 3))], [0.5, 0.5]));
    }
    const sync = { topology: 'one-peer', weighting: 'uniform' };
    const { trainer, metrics } = await trained({ algorithm: 'dpsgd', sync, rounds: 7, backend });
    for (const [node, weights] of all.entries()) assertClose(t, trainer.weights(node), weights, 1e-5);
    t.is(metrics.bytesSent, 7 * SIZES.length * 12);
  });
}

test("ditto's second model leaves the server's as fedavg's, with random batches and kept momentum", async (t) => {
  const local = { batchSize: 5, momentum: 0.5, keepState: true };
  const options = { nodes: 5, rounds: 5, seed: 1, data: { train: 'diabetes' }, local };
  const [ditto, fedavg] = await Promise.all(
    ['ditto', 'fedavg'].map((algorithm) => train({ ...options, algorithm })),
  );
  t.deepEqual(ditto.model.weights, fedavg.model.weights);
  t.like(ditto.summary, { bytesSent: fedavg.summary.bytesSent, samples: 2 * fedavg.summary.samples });
});

test('each algorithm sends what its rule says', async (t) => {
  // The model has 44 weights in its first layer, and 5 in its last.
  const [whole, body, nodes] = [4 * 49, 4 * 44, 6];
  for (const [algorithm, sent, received] of [
    ['fednova', whole, whole],
    ['feddyn', whole, whole],
    ['fedyogi', whole, whole],
    ['fedper', body, body],
    ['ditto', whole, whole],
    ['kgt', 4 * whole, 0],
    ['sgp', whole + 8, 0],
    ['local', 0, 0],
  ]) {
    const options = { algorithm, nodes, rounds: 3, data: { train: 'diabetes' }, model: { hidden: [4] } };
    const { summary } = await train({ ...options, seed: 1 });
    t.like(summary, { bytesSent: 3 * nodes * sent, bytesTotal: 3 * nodes * (sent + received) }, algorithm);
  }
});

/** The small network's batch norm: its scales and shifts, and then its means and variances. */
const [NORM, BUFFERS, NORM_END] = [114, 126, 138];

test("with local norms, a node's are those of a first round alone, and the rest is the server's", async (t) => {
  const afterOneRound = async (algorithm, model) => {
    const trainer = await Trainer.create(
      pictureRun({ algorithm, model: { ...pictureRun().model, ...model } }),
    );
    t.teardown(() => trainer.close());
    await trainer.step();
    return trainer;
  };
  const [fedbn, alone, shared] = [
    await afterOneRound('fedavg', { localLayers: ['norms'] }),
    await afterOneRound('local'),
    await afterOneRound('fedavg'),
  ];
  for (const node of indices(4)) {
    const expected = shared.weights();
    expected.set(alone.weights(node).slice(NORM, NORM_END), NORM);
    t.deepEqual(fedbn.weights(node), expected);
  }
  assertClose(t, fedbn.weights(), shared.weights(), 1e-6);
});

test("whatever the rule, a server's buffers are the mean of the nodes'", async (t) => {
  const late = defineAlgorithm({
    name: 'late',
    round({ server, sample }) {
      const from = server.weights;
      server.weights = from.times(-1);
      sample().train({ from });
    },
  });
  const buffersUnder = async (algorithm, sync) =>
    (await train(pictureRun({ algorithm, sync, rounds: 1 }))).model.weights.slice(BUFFERS, NORM_END);
  const expected = await buffersUnder('fedavg');
  assertClose(t, await buffersUnder('fedyogi', { aggregate: weightedMean }), expected, 1e-6);
  for (const algorithm of ['fedyogi', 'fednova', late])
    assertClose(t, await buffersUnder(algorithm), expected, 1e-6);
});

test("with local layers, ditto pulls a node's own model towards the node's layers", async (t) => {
  const options = {
    nodes: 4,
    seed: 1,
    data: { train: 'digits' },
    model: { hidden: [8], localLayers: ['output'] },
  };
  const [ditto, fedper] = await Promise.all(
    [{ algorithm: 'ditto', ditto: { lambda: 10 } }, { algorithm: 'fedper' }].map(async (own) => {
      const trainer = await Trainer.create({ ...options, ...own, local: { learningRate: 0.05 } });
      t.teardown(() => trainer.close());
      await trainer.step(60);
      return trainer.weights(0);
    }),
  );
  assertClose(t, ditto, fedper, 0.05);
});
