// Robust aggregators and attacks in whole runs. test/backend/robust.test.js has the rules' arithmetic.
import test from 'ava';
import { train } from 'localsgd';
import { defineAlgorithm } from 'localsgd/algorithms';
import { scratch } from '../support/command.js';
import { assertClose, assertFrequency, indices, randomSource } from '../support/numbers.js';
import { pictureRun } from '../support/pictures.js';
import { aggregateOf, meanOf } from '../support/robust-reference.js';

const AGGREGATORS = ['median', 'trimmed:2', 'krum:2', 'multikrum:2', 'geomedian', 'cclip:0.3'];
const next = randomSource(3);
/** Node i holds row i. */
const ROWS = indices(9).map(() => ({ x: [1 + next(), next(), next()], y: 1 + next() / 2 }));

function lineRun({ rows = ROWS, data, ...rest } = {}) {
  return {
    ...{ algorithm: 'fedavg', nodes: rows.length, rounds: 1, seed: 1, model: { bias: false } },
    data: {
      train: { x: rows.map(({ x }) => x), y: rows.map(({ y }) => y) },
      ...{ task: 'regression', partition: 'modulo', standardize: false, ...data },
    },
    local: { steps: 1, batchSize: 1, learningRate: 0.1 },
    ...rest,
  };
}

const digitsRun = (rest) => ({
  algorithm: 'fedavg',
  nodes: 11,
  rounds: 30,
  seed: 1,
  data: { train: 'digits' },
  ...rest,
});
const weightsOf = async (options) => [...(await train(options, { onWarning() {} })).model.weights];

/** What each node would send in the first round, and the weights that it starts from. */
async function firstUpdates() {
  const start = await weightsOf(lineRun({ rounds: 0 }));
  const after = await Promise.all(ROWS.map((row) => weightsOf(lineRun({ rows: [row] }))));
  return { start, updates: after.map((weights) => start.map((value, at) => value - weights[at])) };
}

function forged(updates, attack, attackers) {
  const honest = updates.slice(0, -attackers);
  const mean = meanOf(honest);
  const deviation = mean.map((centre, at) =>
    Math.sqrt(honest.reduce((total, update) => total + (update[at] - centre) ** 2, 0) / (honest.length - 1)),
  );
  const forge = {
    signflip: (own) => own.map((value) => -value),
    'ipm:3': () => mean.map((value) => -3 * value),
    'alie:-2': () => mean.map((value, at) => value + 2 * deviation[at]),
    // Φ⁻¹(4/7), for two attackers among nine.
    alie: () => mean.map((value, at) => value - 0.18001237 * deviation[at]),
  }[attack];
  return [...honest, ...updates.slice(-attackers).map(forge)];
}

for (const backend of ['cpu', 'js']) {
  test(`${backend}: a round gives each aggregator the updates of each attack`, async (t) => {
    const { start, updates } = await firstUpdates();
    for (const kind of ['signflip', 'ipm:3', 'alie:-2', 'alie']) {
      for (const aggregator of ['mean', ...AGGREGATORS]) {
        const got = await weightsOf(lineRun({ backend, sync: { aggregator }, attack: { kind, nodes: 2 } }));
        const step = start.map((value, at) => value - got[at]);
        assertClose(
          t,
          step,
          aggregateOf(forged(updates, kind, 2), aggregator),
          2e-5,
          `${aggregator} under ${kind}`,
        );
      }
    }
  });

  test(`${backend}: a node whose update is huge or not finite neither stops nor poisons a run`, async (t) => {
    const clean = (await train(lineRun({ backend, rounds: 20 }))).model.weights;
    for (const size of [1e8, 1e18, 1e30]) {
      const rows = [...ROWS, { x: [size, -size, size], y: 1 }];
      for (const aggregator of AGGREGATORS) {
        const got = await weightsOf(lineRun({ backend, rows, rounds: 20, sync: { aggregator } }));
        t.true(
          got.every((value, at) => Math.abs(value - clean[at]) < 1),
          `${aggregator} at ${size}: ${got}`,
        );
      }
    }
    const attack = { kind: 'ipm:1e300', nodes: 2 };
    for (const aggregator of AGGREGATORS) {
      const { history } = await train(lineRun({ backend, rounds: 20, attack, sync: { aggregator } }));
      t.true(history.at(-1).trainLoss < history[0].trainLoss / 2, aggregator);
    }
  });
}

test('the robust rules learn under an attack that ruins the mean, with compression too', async (t) => {
  const accuracyOf = async (sync) =>
    (await train(digitsRun({ sync, attack: { kind: 'ipm:10', nodes: 2 } }))).summary.trainAccuracy;
  t.true((await accuracyOf({})) < 0.3);
  for (const aggregator of AGGREGATORS.slice(0, -1))
    t.true((await accuracyOf({ aggregator, premix: 'nnm:2', compress: 'qsgd:64' })) > 0.9, aggregator);
});

test('a rule other than the mean gives a large shard no more say', async (t) => {
  const [bySize, uniform] = await Promise.all(
    ['size', 'uniform'].map((weighting) =>
      weightsOf(
        digitsRun({
          rounds: 2,
          data: { train: 'digits', partition: 'sizes:1' },
          local: { learningRate: 0.1 },
          sync: { aggregator: 'geomedian', weighting },
        }),
      ),
    ),
  );
  t.deepEqual(bySize, uniform);
});

test('buckets are shuffled anew in each round, and evenly', async (t) => {
  // Each node sends its own number, and the median of the three pairs' means tells much of the shuffle.
  const seen = [];
  const algorithm = defineAlgorithm({
    name: 'numbers',
    async round({ server, sample, read }) {
      const cohort = sample();
      const sent = cohort.send(server.weights.times(0).plus(cohort.each((node) => 2 ** node)));
      seen.push(Math.round((2 * (await read(cohort.aggregate(sent).norm()))) / Math.sqrt(3)));
    },
  });
  await train(
    lineRun({
      rows: ROWS.slice(0, 6),
      algorithm,
      local: {},
      rounds: 600,
      sync: { aggregator: 'median', premix: 'buckets:2' },
    }),
  );
  const pairings = (rest) =>
    rest.length === 0
      ? [[]]
      : rest
          .slice(1)
          .flatMap((mate) =>
            pairings(rest.slice(1).filter((each) => each !== mate)).map((sums) => [rest[0] + mate, ...sums]),
          );
  const middles = pairings([1, 2, 4, 8, 16, 32]).map((sums) => sums.sort((a, b) => a - b)[1]);
  const rounds = seen.slice(-600);
  for (const middle of new Set([...middles, ...rounds])) {
    const times = (list) => list.filter((each) => each === middle).length;
    assertFrequency(t, times(rounds), 600, times(middles) / 15, `a middle bucket of ${middle}`);
  }
});

test('labelflip trains the attackers on reversed labels, and scores the honest rows', async (t) => {
  const x = indices(60).map((row) => [next() + (row % 3), next()]);
  const run = (flips, rest) => ({
    ...lineRun({ nodes: 5, rounds: 3, ...rest }),
    data: {
      train: { x, y: x.map((_, row) => (flips && row % 5 > 2 ? 2 - (row % 3) : row % 3)) },
      partition: 'modulo',
    },
  });
  const { model, summary } = await train(run(false, { attack: { kind: 'labelflip', nodes: 2 } }));
  t.deepEqual([...model.weights], await weightsOf(run(true)));
  const honest = indices(60).filter((row) => row % 5 < 3);
  const chances = model.predictProbabilities(honest.map((row) => x[row]));
  assertClose(
    t,
    summary.trainLoss,
    honest.reduce((total, row, at) => total - Math.log(chances[at][row % 3]), 0) / 36,
    1e-5,
  );
});

test('a round that dropout makes too small changes nothing, and is counted', async (t) => {
  const options = digitsRun({
    algorithm: 'fedadam',
    nodes: 6,
    eval: { every: 1 },
    sync: { aggregator: 'krum:2', dropout: 0.25 },
  });
  const { history, summary } = await train(options);
  for (const { round, shortRounds, trainLoss } of history.slice(1))
    t.is(trainLoss === history[round - 1].trainLoss, shortRounds > history[round - 1].shortRounds);
  t.true(summary.shortRounds > 5 && summary.shortRounds < 25);
  t.is(
    summary.timesChosen.reduce((a, b) => a + b),
    30 - summary.shortRounds,
  );
  t.regex(summary.warnings.join(), /Too few nodes came/);
});

test("the nodes' scores leave the attackers out", async (t) => {
  const data = { train: 'digits', nodeTestFraction: 0.3 };
  const attack = { kind: 'labelflip', nodes: 4 };
  const { summary } = await train(
    digitsRun({ algorithm: 'ditto', data, attack, sync: { aggregator: 'median' } }),
  );
  t.deepEqual(
    summary.nodes.map(({ node }) => node),
    indices(7),
  );
  // An attacker's own model has learnt the reversed labels, and would be the worst by far.
  t.true(summary.heldOut.worstTenth > 0.8);
});

test('a run that is stopped and goes on ends as one that is not', async (t) => {
  for (const sync of [
    { aggregator: 'cclip:0.1', premix: 'buckets:2' },
    { aggregator: 'multikrum:4', dropout: 0.3 },
  ]) {
    const options = digitsRun({ rounds: 12, sync, attack: { kind: 'alie', nodes: 2 } });
    const output = scratch(t);
    await train({ ...options, rounds: 5, output });
    const [resumed, whole] = [await train({ ...options, output }), await train(options)];
    t.deepEqual(resumed.model.weights, whole.model.weights);
    for (const field of ['timesChosen', 'shortRounds'])
      t.deepEqual(resumed.summary[field], whole.summary[field]);
    await t.throwsAsync(train({ ...options, output, attack: { kind: 'alie', nodes: 3 } }), {
      code: 'RUN_MISMATCH',
    });
  }
});

test("batch norm's variances stay positive under an attack", async (t) => {
  const attack = { kind: 'ipm:100', nodes: 2 };
  const { summary } = await train(pictureRun({ nodes: 7, attack, sync: { aggregator: 'cclip:1' } }));
  t.true(Number.isFinite(summary.trainLoss));
});

const averaging = (how) =>
  defineAlgorithm({
    name: 'mine',
    round({ server, sample }) {
      const cohort = sample();
      const update = server.weights.minus(cohort.train({ from: server.weights }));
      server.weights = server.weights.minus(cohort.aggregate(cohort.send(update), how));
    },
  });

test("a user's algorithm takes the run's aggregator and attack, or names its own", async (t) => {
  const [sync, attack] = [
    { aggregator: 'trimmed:2', premix: 'nnm:1' },
    { kind: 'ipm:2', nodes: 2 },
  ];
  const expected = await weightsOf(lineRun({ rounds: 3, sync, attack }));
  assertClose(
    t,
    await weightsOf(lineRun({ rounds: 3, sync, attack, algorithm: averaging() })),
    expected,
    1e-6,
  );
  const own = averaging({ ...sync, attack: 'ipm:2', attackers: 2 });
  assertClose(t, await weightsOf(lineRun({ rounds: 3, algorithm: own })), expected, 1e-6);
  await t.throwsAsync(train(lineRun({ algorithm: own, sync: { aggregator: 'median' } })), {
    message: /sync.aggregator/,
  });
  await t.throwsAsync(train(lineRun({ algorithm: averaging({ aggregator: 'krum' }) })), {
    message: /aggregator must be/,
  });
  await t.throwsAsync(train(lineRun({ algorithm: averaging({ aggregator: 'krum:7' }) })), {
    message: /at least 10 updates/,
  });
});

test('what cannot work is refused by name before training', async (t) => {
  const median = { aggregator: 'median' };
  for (const [options, message] of [
    [
      { sync: { aggregator: 'trimmed:5' } },
      /trimmed:5, which needs at least 11 updates, and a round has 9 nodes/,
    ],
    [{ sync: { aggregator: 'krum:2', participants: 4 } }, /at least 5 updates, and a round has 4/],
    [
      { sync: { aggregator: 'krum:1', premix: 'buckets:3' } },
      /krum:1 after buckets:3, which needs at least 10/,
    ],
    [{ sync: { premix: 'nnm:9' } }, /sync.premix.*nnm:9/],
    [{ sync: { aggregator: 'cclip:0' } }, /sync.aggregator/],
    [{ algorithm: 'dpsgd', sync: median }, /sync.aggregator.*server/],
    [{ algorithm: 'scaffold', sync: median }, /control variates/],
    [{ algorithm: 'feddyn', sync: median }, /sync.aggregator.*feddyn/],
    [{ algorithm: 'fedbuff', attack: { kind: 'signflip', nodes: 1 } }, /attack.kind/],
    [{ attack: { kind: 'alie' } }, /needs a count of attackers/],
    [{ attack: { kind: 'alie', nodes: 9 } }, /one must be honest/],
    [{ attack: { kind: 'labelflip', nodes: 1 } }, /labelflip/],
  ])
    await t.throwsAsync(train(lineRun(options), { onMetrics: () => t.fail() }), {
      code: 'INVALID_OPTION',
      message,
    });
});
