// A round of many nodes is planned in slices, and a pass that repeats is copied. Neither may change a result.
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { scratch } from '../support/command.js';
import { randomFloats, randomSource } from '../support/numbers.js';

const NODES = 5000;
const x = randomFloats(randomSource(1), 3 * 2 * NODES, 1);
const y = Float32Array.from({ length: 2 * NODES }, (_, row) => x[3 * row] - x[3 * row + 1]);
const BASE = {
  nodes: NODES,
  seed: 1,
  rounds: 4,
  data: { train: { x, y, columns: 3 }, testFraction: 0 },
  eval: { every: 0 },
};

const CASES = {
  gossip: { sync: { groups: 'all', topology: 'ring' } },
  'gossip with dropout': { sync: { groups: 'all', participants: 3, dropout: 0.1, rate: 0.5 } },
  'a mesh': { algorithm: 'dpsgd', local: { schedule: 'exp:0.9' } },
  'a mesh that changes': { algorithm: 'sgp', sync: { topology: 'one-peer' } },
  'a server': { algorithm: 'fedadam' },
  'a sampled cohort': { algorithm: 'scaffold', sync: { participants: 3000 } },
};

for (const [name, options] of Object.entries(CASES)) {
  test(`${name}: a run that is stopped while it plans ends as an unbroken one does`, async (t) => {
    const { model, summary } = await train({ ...BASE, ...options });
    const trainer = await Trainer.create({ ...BASE, ...options });
    let stops = 0;
    for (let turns = 0; trainer.round < BASE.rounds; turns++) {
      const controller = new AbortController();
      const countDown = (left) => (left === 0 ? controller.abort() : setImmediate(countDown, left - 1));
      setImmediate(countDown, turns * turns);
      await trainer.step(BASE.rounds - trainer.round, { signal: controller.signal }).catch((problem) => {
        if (problem.code !== 'ABORTED') throw problem;
        stops++;
      });
    }
    t.true(stops > 0);
    t.deepEqual((await trainer.model()).weights, model.weights);
    t.is((await trainer.step(0)).bytesSent, summary.bytesSent);
    await trainer.close();
  });

  // A profiled round is always written anew.
  test(`${name}: copied rounds are the rounds that would be written`, async (t) => {
    const copied = await train({ ...BASE, ...options });
    const profiler = `batch_range=[0,${BASE.rounds}];profile_path=${join(scratch(t), 'trace.json')}`;
    const written = await train({ ...BASE, ...options, profiler });
    t.deepEqual([written.model.weights, written.contacts], [copied.model.weights, copied.contacts]);
  });
}

test('contacts are counted exactly as their table grows', async (t) => {
  const { contacts, summary } = await train({ ...BASE, rounds: 9, sync: { groups: 'all' } });
  const count = contacts.reduce((total, each) => total + each.count, 0);
  t.deepEqual([count, summary.bytesSent], [(9 * NODES) / 2, 9 * NODES * 4 * 4]);
  t.is(new Set(contacts.map(({ initiator, partner }) => `${initiator} ${partner}`)).size, contacts.length);
});
