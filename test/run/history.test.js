import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { trainOptions } from 'localsgd/config';
// Not the bundle, whose History is another class than the one that a test here patches.
import { Trainer, train } from '../../dist/index.js';
import { resolveSpec } from '../../dist/options/spec.js';
import { History, requireHistoryFits } from '../../dist/run/session/history.js';
import { cappedProgram } from '../support/capped.js';
import { scratch } from '../support/command.js';
import { indices } from '../support/numbers.js';

const x = indices(100).map((row) => [Math.sin(row)]);
const data = { train: { x, y: x.map(([value]) => 2 * value) } };
const OPTIONS = { nodes: 100, seed: 1, data, eval: { every: 1, nodes: 'all' } };

function linesIn(folder) {
  return readFileSync(join(folder, 'metrics.jsonl'), 'utf8').trim().split('\n').map(JSON.parse);
}

test.serial('a long history is returned, saved and resumed whole', async (t) => {
  const output = scratch(t);
  const seen = [];
  const onMetrics = (line) => seen.push(line);
  await train({ ...OPTIONS, rounds: 450, output }, { onMetrics });
  const { history } = await train({ ...OPTIONS, rounds: 460, output }, { onMetrics });
  t.is(seen.length, 461);
  for (const lines of [history, linesIn(output)]) t.true(JSON.stringify(lines) === JSON.stringify(seen));

  const trainer = await Trainer.create({ ...OPTIONS, checkpoint: { path: output } });
  t.teardown(() => trainer.close());
  await trainer.save(join(output, 'first'));
  trainer.setWeights(Float32Array.of(0, 0));
  const last = await trainer.step(0);
  t.true(JSON.stringify(trainer.history) === JSON.stringify([...seen.slice(0, -1), last]));
});

test('what one checkpoint has encoded, the next does not', (t) => {
  const history = new History();
  const encodings = indices(1000).fill(0);
  for (const round of indices(1000))
    history.add({ round, nodes: indices(99), toJSON: () => ++encodings[round] });
  for (const _ of indices(3)) history.text();
  t.true(encodings.filter((count) => count === 1).length >= 800);
});

test('a long history does not fill the heap, and asking for it then is an error and no crash', async (t) => {
  const { stdout, stderr } = await cappedProgram(
    scratch(t),
    `const history = new (await import('${new URL('../../dist/run/session/history.js', import.meta.url)}')).History();
    for (let round = 0; round < 25_000; round++)
      history.add({ round, nodes: Array.from({ length: 99 }, (_, node) => ({ node, trainLoss: 0.5 })) });
    console.log(history.length);
    history.list();`,
    { NODE_OPTIONS: '--max-old-space-size=100' },
  );
  t.is(stdout, '25000\n');
  t.regex(stderr, /^error: TOO_LARGE: A history of 25,000 evaluations would need .* heap/);
});

test('the limits are as the manual gives them', (t) => {
  const jobOf = (length) => ({
    spec: resolveSpec(trainOptions.resolve()),
    curveNodes: { length },
    baselineRepeat: 1,
  });
  const history = new History();
  history.add({ round: 0, nodes: indices(8), baseline: {} });
  t.deepEqual(
    [12e6 - 12, 12e6 - 11].map((curves) => history.isFull(jobOf(curves))),
    [false, true],
  );
  t.throws(() => requireHistoryFits(jobOf(2e6 + 1), true), { message: /2,000,001 curves/ });
});

test.serial(
  'a job that may end early starts, and stops with its work kept once its history is full',
  async (t) => {
    const { isFull } = History.prototype;
    t.teardown(() => Object.assign(History.prototype, { isFull }));
    History.prototype.isFull = function () {
      return this.length >= 3;
    };
    const full = { code: 'TOO_LARGE', message: /history is full after [23] rounds/ };
    const [endless, output] = [{ ...OPTIONS, rounds: 1e9 }, scratch(t)];
    await t.throwsAsync(
      train({ ...endless, data: { ...data, testFraction: 0.1 }, nodes: 2, eval: { every: 1, stopAt: 0 } }),
      full,
    );
    await t.throwsAsync(train({ ...endless, output }, { signal: new AbortController().signal }), full);
    // One that is stored goes on, however long it is meant to be.
    await t.throwsAsync(train({ ...endless, output }), full);
    await t.throwsAsync(train({ ...OPTIONS, rounds: 2, output }), { message: /3 are already done/ });
    const { history } = await train({ ...OPTIONS, rounds: 9, eval: { every: 0 }, output });
    t.deepEqual(
      history.map(({ round }) => round),
      [0, 1, 2, 9],
    );

    const trainer = await Trainer.create(endless);
    t.teardown(() => trainer.close());
    await t.throwsAsync(async () => {
      for await (const _ of trainer.run());
    }, full);
    await t.throwsAsync(trainer.step(), full);
    await trainer.step(5, { evaluate: false });
    t.is(trainer.round, 7);
  },
);
