// How a run ends: diverged, at its goal, or with warnings.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { contentOf, succeed } from '../report/support.js';
import { command, commandJson, readJson, scratch } from '../support/command.js';

const BLOWN = { nodes: 4, algorithm: 'fedavg', rounds: 5, seed: 1, local: { learningRate: 0.3 } };

test('a loss that has blown up is a divergence, though it is finite, and its page has no result', async (t) => {
  const cwd = scratch(t);
  const words = '-n 4 --algorithm fedavg -lr 0.3 --rounds 5 --seed 1 -o run';
  for (const _ of ['first', 'again']) {
    const { code, stdout, stderr } = await command(cwd, words);
    t.deepEqual([code, stdout], [1, '']);
    t.regex(
      stderr,
      /^error: Training diverged by round 5: the training loss has grown to 2\.\d+e\+18.*-lr 0\.03/m,
    );
  }
  t.false(['summary.json', 'model.safetensors'].some((name) => existsSync(join(cwd, 'run', name))));
  t.like(contentOf(cwd, 'run/report.html'), {
    outcome: 'The run of 4 nodes on diabetes diverged, so it has no result.',
    figures: [],
  });
});

test("the page of a run that diverged before a second evaluation does not show round 0's figures", async (t) => {
  const cwd = scratch(t);
  t.is((await command(cwd, '-n 4 -lr 9 --eval-every 0 -o run')).code, 1);
  const { outcome, figures } = contentOf(cwd, 'run/report.html');
  t.deepEqual([/loss/.test(outcome), figures], [false, []]);
});

test('train and a Trainer find it too, at any cadence, and skipping nodes does not hide it', async (t) => {
  const data = { train: 'diabetes', testFraction: 0.2 };
  for (const every of [0, 1])
    await t.throwsAsync(train({ ...BLOWN, data, eval: { every } }), { code: 'DIVERGED' });
  const trainer = await Trainer.create({ ...BLOWN, data });
  await t.throwsAsync(trainer.step(5), { code: 'DIVERGED' });
  const skipping = { ...BLOWN, data, backend: 'js', rounds: 40, sync: { onNonFinite: 'skip' } };
  await t.throwsAsync(train(skipping), { code: 'DIVERGED' });
});

test('a loss that is high but below its start has not diverged', async (t) => {
  const { history } = await train({
    nodes: 2,
    rounds: 2,
    seed: 1,
    data: { train: 'diabetes' },
    local: { learningRate: 1e-5 },
    model: { output: { paramAttr: { initialMean: 1000 } } },
  });
  t.true(history.at(-1).trainLoss > 1e9 && history.at(-1).trainLoss < history[0].trainLoss);
});

test('a goal ends the run at the first round that meets it, however rarely auto evaluates', async (t) => {
  const options = { nodes: 8, seed: 1, data: { train: 'digits', testFraction: 0.2 }, local: { steps: 1 } };
  for (const algorithm of ['fedavg', 'distfedpaq']) {
    const { history } = await train({ ...options, algorithm, rounds: 300, eval: { every: 1, nodes: 0 } });
    const { round, testAccuracy } = history.find((line) => line.testAccuracy >= 0.85);
    const withGoal = { ...options, algorithm, rounds: 1e5, eval: { stopAt: 0.85 } };
    const { summary, history: scored } = await train(withGoal);
    t.like(summary, { round, testAccuracy });
    t.is(scored.length, 2);

    const trainer = await Trainer.create(withGoal);
    for await (const _ of trainer.run());
    t.is(trainer.round, round);
    await trainer.close();
  }
});

test("bytesTotal adds the server's model, and its variate, for each node that reports", async (t) => {
  const MODEL = 4 * 11;
  for (const [algorithm, sync, perRound] of [
    ['fedavg', {}, 6 * MODEL],
    ['fedpaq', { participants: 2 }, 2 * MODEL],
    ['scaffold', { participants: 3 }, 3 * 2 * MODEL],
    ['fedavg', { compress: 'topk:0.2' }, 6 * MODEL],
    ['distfedpaq', {}, 0],
    ['choco', {}, 0],
  ]) {
    const { history } = await train({
      nodes: 6,
      rounds: 3,
      seed: 1,
      algorithm,
      sync,
      data: { train: 'diabetes' },
    });
    t.deepEqual(
      history.map(({ bytesTotal, bytesSent }) => bytesTotal - bytesSent),
      [0, 1, 2, 3].map((round) => round * perRound),
      algorithm,
    );
  }
});

test('warnings stay in the summary and the report, also when the run is opened or extended', async (t) => {
  const cwd = scratch(t, { 'p.csv': '1,1\n1,1\n' });
  const words = '-n 2 --seed 1 --matrix p.csv -o run --json --rounds';
  const { stdout, stderr } = await command(cwd, `${words} 2`, { LOCALSGD_FLAGS: 'nonsense' });
  const { warnings } = JSON.parse(stdout);
  t.deepEqual(warnings, stderr.match(/(?<=^warning: ).*/gm));
  t.regex(warnings.join('\n'), /nonsense.*\n.*do not sum to 1/);
  for (const rounds of [2, 3])
    t.deepEqual((await commandJson(t, cwd, `${words} ${rounds}`)).warnings, warnings);
  await succeed(t, cwd, 'report run');
  t.deepEqual(
    [readJson(cwd, 'run/summary.json').warnings, contentOf(cwd, 'run/report.html').warnings],
    [warnings, warnings],
  );
});

test('a trainer that steps past its rounds is only warned of a spike', async (t) => {
  const warnings = [];
  const options = { nodes: 2, rounds: 1, seed: 1, data: { train: 'diabetes' } };
  const trainer = await Trainer.create(options, { onWarning: (warning) => warnings.push(warning) });
  await trainer.step(2);
  trainer.setWeights(new Float32Array(trainer.parameters).fill(1e4));
  t.is((await trainer.step()).round, 3);
  t.regex(warnings.join(), /is diverging/);
  await trainer.close();
});
