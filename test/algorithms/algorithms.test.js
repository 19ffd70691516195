import test from 'ava';
import { train } from 'localsgd';
import { Participation } from '../../dist/algorithms/round/participation.js';
import { scheduleOf } from '../../dist/algorithms/round/schedule.js';
import { encodingOf } from '../../dist/plan/compressors.js';
import { assertClose, assertFrequency, indices, relativeError } from '../support/numbers.js';
import { layer } from '../support/plans.js';
import { evaluate } from '../support/reference.js';
import { ALGORITHMS, jobOf, matrixFile, sessionOf, unlikeSites, withoutSteps } from '../support/sites.js';

const LINEAR = { layers: [layer(2, 1)], loss: 'squared' };
const DIGITS = { train: 'digits', testFraction: 0.2 };

for (const algorithm of ALGORITHMS) {
  test(`${algorithm} learns both bundled data sets with its defaults`, async (t) => {
    // The default model has one layer, and so nothing for fedper to share.
    const onWarning = ({ message }) =>
      t.true(algorithm === 'fedper' && /keeps every layer/.test(message), message);
    const digits = await train({ algorithm, nodes: 10, seed: 1, data: DIGITS }, { onWarning });
    t.true(digits.summary.testAccuracy > 0.85, `accuracy ${digits.summary.testAccuracy}`);
    const diabetes = await train(
      { algorithm, nodes: 10, seed: 1, data: { train: 'diabetes' } },
      { onWarning },
    );
    t.true(diabetes.summary.trainLoss < 1.1 * 2859.7, `loss ${diabetes.summary.trainLoss}`);
  });

  test(`${algorithm} gives the same bits on 1, 2 and 7 threads, and at any cadence`, async (t) => {
    const options = {
      algorithm,
      nodes: 13,
      rounds: 6,
      seed: 2,
      data: DIGITS,
      model: { hidden: [33] },
      local: { batchSize: 20 },
    };
    const [one, two, seven] = await Promise.all([1, 2, 7].map((threads) => train({ ...options, threads })));
    for (const other of [two, seven])
      t.deepEqual([other.model.weights, other.history], [one.model.weights, one.history]);
    t.deepEqual((await train({ ...options, eval: { every: 0, nodes: 0 } })).model.weights, one.model.weights);
    t.notDeepEqual((await train({ ...options, seed: 3 })).model.weights, one.model.weights);
  });

  test(`${algorithm} on cpu and js agrees to rounding, with random batches`, async (t) => {
    const options = {
      algorithm,
      nodes: 6,
      rounds: 4,
      seed: 2,
      data: { train: 'diabetes' },
      model: { hidden: [5] },
      local: { batchSize: 7 },
    };
    const [cpu, js] = await Promise.all(['cpu', 'js'].map((backend) => train({ ...options, backend })));
    assertClose(t, cpu.model.weights, js.model.weights, 1e-5);
    t.deepEqual([cpu.contacts, cpu.summary.bytesSent], [js.contacts, js.summary.bytesSent]);
  });
}

test('on unlike shards, scaffold, feddyn and kgt reach the least-squares optimum where fedavg stalls beside it', async (t) => {
  const { rows, data } = unlikeSites(t, [10, 30, 15, 25]);
  const optimum = new Float64Array(3);
  for (let step = 0; step < 4000; step++)
    evaluate(LINEAR, optimum, rows).gradient.forEach(
      (g, i) => void optimum.fill(optimum[i] - 0.1 * g, i, i + 1),
    );
  const distance = async (algorithm, sync) => {
    const { model } = await train({
      algorithm,
      sync,
      data,
      seed: 1,
      rounds: 1000,
      local: { batchSize: 'full', learningRate: 0.01, steps: 20 },
    });
    return relativeError(model.weights, optimum);
  };
  t.true((await distance('scaffold')) < 1e-5);
  t.true((await distance('scaffold', { participants: 2, dropout: 0.1 })) < 1e-5);
  // FedDyn's server follows the nodes' corrections in a sum of its own, and rounding sets the two a little apart.
  t.true((await distance('feddyn')) < 1e-4);
  t.true((await distance('feddyn', { participants: 3 })) < 1e-4);
  t.true((await distance('kgt')) < 1e-5);
  t.true((await distance('fedavg')) > 0.02);
});

test('a partial cohort with dropout, epochs and a schedule follows the rule', async (t) => {
  const sizes = indices(20).map((site) => 2 + (site % 5));
  const { rows, data } = unlikeSites(t, sizes);
  const participation = new Participation(5, 20, 0.4);
  let expected = new Float64Array(3);
  let [reports, samples, emptyRounds] = [0, 0, 0];
  for (let round = 0; round < 40; round++) {
    const cohort = [...participation.cohort(round, 3)];
    const total = cohort.reduce((sum, node) => sum + sizes[node], 0);
    const next = cohort.length > 0 ? new Float64Array(3) : expected;
    for (const node of cohort) {
      let weights = expected;
      for (let step = 0; step < 2; step++) {
        const { gradient } = evaluate(
          LINEAR,
          weights,
          rows.filter(({ site }) => site === node),
        );
        weights = weights.map((w, i) => w - (0.01 / (1 + round / 10)) * gradient[i]);
      }
      for (const i of indices(3)) next[i] += (sizes[node] / total) * weights[i];
    }
    [expected, reports, samples, emptyRounds] = [
      next,
      reports + cohort.length,
      samples + 2 * total,
      emptyRounds + Number(total === 0),
    ];
  }
  const local = { epochs: 1.5, batchSize: 'full', learningRate: 0.01, schedule: 'inverse:10' };
  const { model, summary } = await train({
    algorithm: 'fedavg',
    data,
    seed: 5,
    rounds: 40,
    local,
    sync: { participants: 3, dropout: 0.4 },
  });
  t.true(emptyRounds > 0);
  assertClose(t, model.weights, expected, 1e-5);
  t.like(summary, { samples, bytesSent: reports * 12, disagreement: 0 });
});

test("the server's sum does not depend on its window", async (t) => {
  for (const sync of [
    {},
    { participants: 37, compress: 'qsgd:3', errorFeedback: true, controlVariates: true },
  ]) {
    const weightsWith = async (window) => {
      const { session } = await sessionOf(t, { algorithm: 'fedavg', nodes: 150, sync }, (job) => ({
        ...job,
        window,
      }));
      await session.advance(4);
      return (await session.model()).weights;
    };
    const whole = await weightsWith(1000);
    for (const window of [1, 7, 8, 33]) t.deepEqual(await weightsWith(window), whole);
  }
});

test('a server whose nodes keep no state holds a bounded number of vectors', async (t) => {
  const { session } = await sessionOf(
    t,
    { algorithm: 'fedavg', nodes: 400, local: { momentum: 0.9 } },
    (job) => ({ ...job, window: 8 }),
  );
  t.true(session.slots.count < 45, `${session.slots.count} slots`);
});

test('cohorts and dropout have the right frequencies', (t) => {
  const rounds = indices(20_000);
  const cohorts = rounds.map((round) => new Participation(1, 10, 0).cohort(round, 3));
  t.true(cohorts.every(([a, b, c, ...rest]) => a < b && b < c && rest.length === 0));
  const present = rounds.map((round) => new Participation(1, 10, 0.25).present(round));
  for (const node of indices(10)) {
    assertFrequency(t, cohorts.filter((cohort) => cohort.includes(node)).length, rounds.length, 0.3);
    assertFrequency(t, present.filter((nodes) => nodes.includes(node)).length, rounds.length, 0.75);
  }
  assertFrequency(
    t,
    cohorts.filter((cohort) => cohort.includes(0) && cohort.includes(9)).length,
    rounds.length,
    6 / 90,
  );
  assertFrequency(
    t,
    present.filter((nodes) => nodes.includes(0) && nodes.includes(1)).length,
    rounds.length,
    0.75 ** 2,
  );
});

test('a node that drops out neither trains nor averages', async (t) => {
  for (const algorithm of ['distfedpaq', 'dpsgd']) {
    const { session, readNodes } = await sessionOf(t, {
      algorithm,
      nodes: 12,
      seed: 1,
      sync: { dropout: 0.5 },
    });
    await session.advance(1);
    const moved = indices(12).filter((node) => readNodes()[node].some((value) => value !== 0));
    t.deepEqual(moved, [...new Participation(1, 12, 0.5).present(0)]);
  }
});

test('a mesh uses a matrix as W itself, and an empty row keeps its own weights', async (t) => {
  const sync = { matrix: matrixFile(t, ['1,3,0', ',,', '0.25,0.25,0.5']) };
  const { session, readNodes, writeNodes } = await sessionOf(
    t,
    { algorithm: 'dpsgd', nodes: 3, sync },
    withoutSteps,
  );
  writeNodes([4, 8, 16].map((value) => Array(11).fill(value)));
  await session.advance(1);
  t.deepEqual(
    readNodes().map(([first]) => first),
    [7, 8, 11],
  );
  t.is(session.progress.bytesSent, 3 * 44);
});

test('compressed sizes, default rates and schedules follow their formulas', async (t) => {
  const bytes = (name) => encodingOf(name, 650, false).bytes;
  t.deepEqual(
    ['none', 'fp16', 'qsgd:1', 'qsgd:5', 'qsgd:7', 'qsgd:8', 'topk:0.1', 'topk:0.0001'].map(bytes),
    [2600, 1300, 167, 329, 329, 411, 520, 8],
  );
  const rateOf = async (compress) =>
    (await jobOf({ nodes: 3, algorithm: 'choco', sync: { compress } })).sync.rate;
  t.deepEqual(
    [await rateOf('topk:0.2'), await rateOf('fp16'), await rateOf('qsgd:2'), await rateOf('qsgd:11')],
    [0.2, 1, 1 / (1 + Math.sqrt(11) / 2), 1 / (1 + 11 / 121)],
  );
  assertClose(
    t,
    ['constant', 'exp:0.5', 'inverse:4', 'cosine'].map((name) => scheduleOf(name, 6)(2)),
    [1, 0.25, 2 / 3, 0.75],
    1e-15,
  );
});

test('bytes are counted once for each receiver', async (t) => {
  const sent = async (algorithm, sync) =>
    (await train({ algorithm, sync, nodes: 6, rounds: 1, data: { train: 'diabetes' } })).summary.bytesSent;
  t.is(await sent('distfedpaq', { participants: 3, groups: 2, compress: 'fp16' }), 12 * 22);
  t.is(await sent('scaffold', { participants: 4, compress: 'topk:0.2' }), 4 * (16 + 44));
  t.is(await sent('dpsgd', { topology: 'star' }), 10 * 44);
  t.is(await sent('choco', { topology: 'complete' }), 30 * 8);
});

test("the simulated clock adds the slowest node's time to the busiest link's", async (t) => {
  const seconds = async (options) =>
    (await train({ nodes: 4, rounds: 4000, seed: 1, data: { train: 'diabetes' }, ...options })).summary
      .simulatedSeconds / 4000;
  const onlyBytes = { bandwidth: 44, rowSeconds: 0 };
  t.is(await seconds({ algorithm: 'fedavg', network: onlyBytes }), 4);
  t.is(await seconds({ algorithm: 'dpsgd', sync: { topology: 'star' }, network: onlyBytes }), 3);
  t.is(await seconds({ network: onlyBytes }), 1);
  // The largest of four unit exponentials has the mean 1 + 1/2 + 1/3 + 1/4, and the deviation 1.2.
  assertClose(t, await seconds({ network: { bandwidth: 1e30, rowSeconds: 0.1 } }), (1 + 25 / 12) / 2, 0.025);
});

test('--stop-at ends at the first evaluation that reaches the goal', async (t) => {
  const options = { algorithm: 'fedavg', nodes: 5, seed: 1, local: { steps: 1 } };
  const { history, summary } = await train({ ...options, data: DIGITS, eval: { stopAt: 0.9 } });
  t.deepEqual(history.map(({ testAccuracy }) => testAccuracy >= 0.9).indexOf(true), summary.round);
  t.true(summary.round > 1 && summary.round < 100);
  const regression = await train({
    ...options,
    data: { train: 'diabetes', testFraction: 0.2 },
    eval: { stopAt: 4500, every: 2 },
  });
  t.true(regression.summary.testLoss <= 4500 && regression.history.at(-2).testLoss > 4500);
});

test('the auto rate is min(0.1, 0.25 / L) at full batch, and is safe where it must be lower', async (t) => {
  const x = indices(200).map((row) => [row % 2 ? 5 : -5, row % 4 < 2 ? 1 : -1]);
  const rateOf = async (options) =>
    (await jobOf({ algorithm: 'fedavg', nodes: 1, ...options })).local.optimizer.learningRate;
  t.is(
    await rateOf({ data: { train: { x, y: x.map(([a]) => a / 3) } }, local: { batchSize: 'full' } }),
    0.005,
  );
  t.is(await rateOf({ data: { train: { x: x.map(([, b]) => [b]), y: x.map(([a]) => a) } } }), 0.1);
  t.is(await rateOf({ local: { optimizer: 'adamw' } }), 0.001);
  for (const data of [{ train: 'diabetes' }, { train: 'digits', task: 'regression' }, { train: 'digits' }]) {
    for (const [model, local] of [
      [{}, { batchSize: 1, momentum: 0.9 }],
      [{ hidden: [300], activation: 'sigmoid' }, {}],
      [{ hidden: [100, 100], activation: 'relu' }, { batchSize: 2 }],
      [{ hidden: [300, 20], activation: 'linear' }, { momentum: 0.9 }],
    ]) {
      const { history } = await train({
        algorithm: 'fedavg',
        nodes: 4,
        seed: 1,
        rounds: 40,
        data,
        model,
        local,
        eval: { every: 0 },
      });
      t.true(history[1].trainLoss < history[0].trainLoss, JSON.stringify({ data, model, local }));
    }
  }
});

for (const backend of ['cpu', 'js']) {
  test(`${backend}: a node that blows up stops the run by name, or is skipped and counted`, async (t) => {
    const x = indices(12).map((row) => [row === 7 ? 1e25 : row / 12]);
    const options = {
      backend,
      nodes: 3,
      rounds: 5,
      seed: 1,
      data: { train: { x, y: x.map((_, row) => row + 0.5) } },
    };
    const local = { batchSize: 'full', learningRate: 0.1, momentum: 0.5, keepState: true };
    for (const algorithm of ['distfedpaq', 'fedavg', 'choco']) {
      await t.throwsAsync(train({ ...options, algorithm, local }), {
        code: 'DIVERGED',
        message: /in round 1: the weights of node \d .*lower learning rate/,
      });
      const warnings = [];
      const { summary, model } = await train(
        { ...options, algorithm, local, sync: { onNonFinite: 'skip' } },
        { onWarning: (w) => warnings.push(w.message) },
      );
      t.is(summary.skipped, 5);
      t.true(model.weights.every((weight) => Number.isFinite(weight) && weight !== 0));
      t.regex(warnings[0], /skipped 5 times/);
    }
  });

  test(`${backend}: a server step that overflows is named`, async (t) => {
    const options = {
      backend,
      algorithm: 'fedavg',
      nodes: 2,
      data: { train: 'diabetes' },
      server: { learningRate: 1e45 },
    };
    await t.throwsAsync(train(options), { code: 'DIVERGED', message: /round 1: the server's weights/ });
  });
}

test('a run that ends badly but finite gets a warning', async (t) => {
  const warningsOf = async (options) => {
    const warnings = [];
    await train(
      { nodes: 10, seed: 1, data: { train: 'diabetes' }, ...options },
      { onWarning: (warning) => warnings.push(`${warning.code} ${warning}`) },
    );
    return warnings.join('\n');
  };
  t.regex(
    await warningsOf({ nodes: 1, rounds: 1, local: { steps: 5, batchSize: 'full', learningRate: 0.3 } }),
    /^TRAINING .*worse than a constant prediction.*lower learning rate/,
  );
  t.regex(
    await warningsOf({
      algorithm: 'choco',
      data: { train: 'digits' },
      eval: { every: 0 },
      sync: { rate: 1 },
    }),
    /flying apart.*sync\.rate/,
  );
});

for (const [options, message] of [
  [{ sync: { compress: 'topk:0.1' } }, /gossip sends whole models.*choco/],
  [
    { algorithm: 'choco', sync: { dropout: 0.1 } },
    /sync\.dropout .* cannot go with sync\.compress \(from algorithm choco\)/,
  ],
  [{ algorithm: 'scaffold', local: { momentum: 0.9 } }, /needs plain local SGD.*local\.momentum/],
  [{ algorithm: 'scaffold', local: { optimizer: 'adamw' } }, /needs plain local SGD.*adamw/],
  [{ algorithm: 'scaffold', model: { output: { paramAttr: { learningRate: 2 } } } }, /learning-rate factor/],
  [{ algorithm: 'fedavg', sync: { protocol: 'mesh' } }, /is mesh, but algorithm .* is fedavg/],
  [{ algorithm: 'fedavg', sync: { topology: 'ring' } }, /sync\.topology .* would be ignored/],
  [{ algorithm: 'dpsgd', sync: { participants: 2 } }, /sync\.participants .* would be ignored/],
  [{ server: { momentum: 0.5 } }, /server\.momentum .* would be ignored/],
  [{ local: { steps: 3, epochs: 1 } }, /both say how long/],
  [{ eval: { stopAt: 1 } }, /needs test rows/],
  [{ data: DIGITS, eval: { stopAt: 97 } }, /from 0 to 1/],
]) {
  test(`refuses: ${message.source}`, async (t) => {
    await t.throwsAsync(jobOf({ nodes: 4, ...options }), { code: 'INVALID_OPTION', message });
  });
}
