// A run writes only into a folder that is still its own, and keeps its config.json true.
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import test from 'ava';
import { train } from 'localsgd';
import { assertRefused, readJson, scratch, snapshot } from '../support/command.js';

const BASE = { nodes: 3, rounds: 6, seed: 1, data: { train: 'diabetes' } };

const TAKEOVERS = {
  'is replaced by another run': (output, other) => {
    rmSync(output, { recursive: true });
    renameSync(other, output);
  },
  "gets another run's files copied in": (output, other) => cpSync(other, output, { recursive: true }),
  'loses its lock, as to a rival that took it for dead': (output) => {
    for (const name of readdirSync(output)) if (name.includes('lock')) rmSync(join(output, name));
  },
};

for (const [what, takeOver] of Object.entries(TAKEOVERS)) {
  test(`a run whose folder ${what} stops, and writes nothing more`, async (t) => {
    const withoutLocks = (files) => Object.entries(files).filter(([name]) => !name.includes('lock'));
    // After the last evaluation come only the closing writes.
    for (const pausedAt of [2, BASE.rounds]) {
      const [output, other] = [scratch(t), scratch(t)];
      await train({ ...BASE, seed: 2, output: other });
      let found;
      const onMetrics = ({ round }) => {
        if (round !== pausedAt) return;
        takeOver(output, other);
        found = snapshot(output);
      };
      await t.throwsAsync(train({ ...BASE, output }, { onMetrics }), {
        code: 'WRITE_FAILED',
        message: /moved, replaced or taken over/,
      });
      t.deepEqual(withoutLocks(snapshot(output)), withoutLocks(found));
    }
  });
}

test('a worker holds its lock until it is terminated', async (t) => {
  const options = { ...BASE, output: scratch(t) };
  const entry = import.meta.resolve('localsgd');
  const worker = new Worker(
    `const { parentPort, workerData: { entry, options } } = require('node:worker_threads');
    const onMetrics = () => new Promise(() => parentPort.on('message', () => {}).postMessage('training'));
    import(entry).then(({ train }) => train(options, { onMetrics }));`,
    { eval: true, workerData: { entry, options } },
  );
  await once(worker, 'message');
  await t.throwsAsync(train(options), { message: /in use by another run/ }).finally(() => worker.terminate());
  t.is((await train(options)).summary.round, 6);
});

const SPOILED = {
  'cut short': (own) => own.slice(0, 200),
  'cut at its very end': (own) => own.slice(0, -4),
  'full of zeros': (own) => '\0'.repeat(own.length),
  "another run's": (_, other) => other,
};

for (const [what, spoil] of Object.entries(SPOILED)) {
  test(`a config.json that is ${what} is noticed, kept and written again`, async (t) => {
    const [output, other] = [scratch(t), scratch(t)];
    await train({ ...BASE, output });
    await train({ ...BASE, local: { steps: 2 }, output: other });
    const [own, others] = [output, other].map((folder) => readFileSync(join(folder, 'config.json'), 'utf8'));
    writeFileSync(join(output, 'config.json'), spoil(own, others));
    await assertRefused(t, output, 'report .', /config\.json is (damaged|not)/);

    const warnings = [];
    await train({ ...BASE, output }, { onWarning: ({ message }) => warnings.push(message) });
    t.regex(warnings.join('\n'), /^\S*config\.json is .*kept as \S*config\.json\.old, and written again\.$/);
    t.deepEqual(
      ['config.json', 'config.json.old'].map((name) => readFileSync(join(output, name), 'utf8')),
      [own, spoil(own, others)],
    );
  });
}

test("a run's own config.json is left in peace when the run is extended or opened on another backend", async (t) => {
  const output = scratch(t);
  for (const rest of [{}, { rounds: 8, threads: 1 }, { rounds: 8, backend: 'js' }])
    await train({ ...BASE, ...rest, output }, { onWarning: ({ message }) => t.notRegex(message, /config/) });
  t.like(readJson(output, 'config.json'), { rounds: 8, threads: 1 });
});
