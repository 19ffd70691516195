import test from 'ava';
import { train } from 'localsgd';
import { GroupSampler } from '../../dist/algorithms/graphs/groups.js';
import { buildTopology } from '../../dist/algorithms/graphs/topology.js';
import { assertClose, assertFrequency, indices, randomFloats, randomSource } from '../support/numbers.js';
import { KEY } from '../support/plans.js';
import { jobOf, matrixFile, sessionOf, unlikeSites, withoutSteps } from '../support/sites.js';

const RING = [
  [0, 0.7, 0, 0, 0.3],
  [0.4, 0, 0.6, 0, 0],
  [0, 0.2, 0, 0.8, 0],
  [0, 0, 0.5, 0, 0.5],
  [0.9, 0, 0, 0.1, 0],
];

function groupsIn(sampler, round, present) {
  const groups = [];
  const { members, ends } = sampler;
  sampler.draw(round, present);
  for (const [group, end] of ends.view().entries())
    groups.push([...members.values.subarray(group > 0 ? ends.values[group - 1] : 0, end)]);
  return groups;
}

for (const [name, options] of Object.entries({
  'gossip in pairs': {},
  'gossip in all groups of three': { sync: { participants: 3, groups: 'all', topology: 'exponential' } },
  'gossip at half rate with fp16': { sync: { rate: 0.5, compress: 'fp16', groups: 2 } },
  'gossip with dropout': { sync: { dropout: 0.3, groups: 'all' } },
  'a mesh on a star': { algorithm: 'dpsgd', sync: { topology: 'star' } },
  'a mesh with dropout': { algorithm: 'dpsgd', sync: { dropout: 0.3 } },
  'a complete mesh with dropout': {
    algorithm: 'dpsgd',
    sync: { topology: 'complete', dropout: 0.3, rate: 0.5 },
  },
  'a mesh with topk': { algorithm: 'choco', sync: { compress: 'topk:0.34' } },
  'a complete mesh with qsgd': { algorithm: 'choco', sync: { compress: 'qsgd:2', topology: 'complete' } },
})) {
  for (const backend of ['cpu', 'js']) {
    test(`${backend}: ${name} conserves the weighted mean and reaches it`, async (t) => {
      const sizes = [3, 20, 7, 1, 40, 9, 12];
      const { session, readNodes, writeNodes } = await sessionOf(
        t,
        { ...options, backend, data: unlikeSites(t, sizes).data },
        withoutSteps,
      );
      const next = randomSource(1);
      writeNodes(sizes.map(() => randomFloats(next, 3)));
      const meanOf = (vectors) =>
        indices(3).map((i) => vectors.reduce((sum, vector, node) => sum + (sizes[node] / 92) * vector[i], 0));
      const mean = meanOf(readNodes());
      await session.advance(5);
      assertClose(t, meanOf(readNodes()), mean, 1e-6);
      await session.advance(1500);
      for (const vector of readNodes())
        assertClose(t, vector, mean, options.sync?.compress === 'fp16' ? 2e-3 : 1e-4);
    });
  }
}

test('on a complete graph, each exchange shrinks the mean disagreement by 1 − 1/(n − 1)', async (t) => {
  const [nodes, trials] = [6, 3000];
  const { session, writeNodes } = await sessionOf(
    t,
    { nodes, sync: { weighting: 'uniform' }, eval: { nodes: 0 } },
    withoutSteps,
  );
  const next = randomSource(2);
  const start = indices(nodes).map(() => randomFloats(next, 11));
  writeNodes(start);
  const before = (await session.evaluate()).disagreement;
  const ratios = [];
  for (let trial = 1; trial <= trials; trial++) {
    writeNodes(start);
    await session.advance(trial);
    ratios.push((await session.evaluate()).disagreement / before);
  }
  const mean = ratios.reduce((a, b) => a + b) / trials;
  const error = Math.sqrt(ratios.reduce((sum, ratio) => sum + (ratio - mean) ** 2, 0)) / trials;
  t.true(error < 0.002 && Math.abs(mean - (1 - 1 / (nodes - 1))) < 4.5 * error, `${mean} ± ${error}`);
});

test("contacts follow the matrix's probabilities", async (t) => {
  const rounds = 50_000;
  const { contacts, summary } = await train({
    nodes: 5,
    rounds,
    seed: 3,
    data: { train: 'diabetes' },
    sync: { matrix: matrixFile(t, RING) },
  });
  t.is(contacts.length, 10);
  for (const { initiator, partner, count } of contacts)
    assertFrequency(t, count, rounds, RING[initiator][partner] / 5, `${initiator} → ${partner}`);
  t.is(summary.bytesSent, rounds * 2 * 4 * 11);
  t.is(summary.samples, rounds * 5 * 10);
});

test('several partners are drawn without replacement; the diagonal is ignored; an empty row can be drawn', async (t) => {
  const matrix = matrixFile(t, ['0.4,0.1,0.2,0.3', ',,,', '0,0,0,0', '1,0,0,0']);
  const { graph } = (await jobOf({ nodes: 4, sync: { matrix } })).sync;
  const sampler = new GroupSampler(graph, KEY, 3, 1);
  const groups = indices(40_000)
    .flatMap((round) => groupsIn(sampler, round))
    .map(String);
  const count = (members) => groups.filter((group) => group === members).length;
  assertFrequency(t, count('0,3,1'), 40_000, (1 / 4) * (3 / 6) * (1 / 3));
  assertFrequency(t, count('0,1,2'), 40_000, (1 / 4) * (1 / 6) * (2 / 5));
  assertFrequency(t, count('3,0'), 40_000, 1 / 4);
  t.false(groups.some((group) => /^[12]/.test(group)));
});

test('groups are disjoint, keep to the graph, leave out the absent, and `all` leaves no free edge', (t) => {
  for (const topology of ['complete', 'ring', 'star', 'torus', 'regular:3']) {
    const graph = buildTopology(topology, 12, KEY);
    const neighbours = (node) => indices(graph.degree(node)).map((index) => graph.neighbour(node, index));
    const sampler = new GroupSampler(graph, KEY, 3, Infinity);
    for (const round of indices(40)) {
      const present =
        round % 2 ? Int32Array.from(indices(12).filter((node) => (node + round) % 5)) : undefined;
      const groups = groupsIn(sampler, round, present);
      const members = groups.flat();
      const free = [...(present ?? indices(12))].filter((node) => !members.includes(node));
      t.is(new Set(members).size + free.length, present?.length ?? 12);
      t.is(new Set(members).size, members.length);
      t.true(
        groups.every(
          ([first, ...rest]) => rest.length <= 2 && rest.every((node) => neighbours(first).includes(node)),
        ),
      );
      t.false(free.some((node) => neighbours(node).some((other) => free.includes(other))));
    }
  }
  t.is(groupsIn(new GroupSampler(buildTopology('complete', 12), KEY, 2, 4), 0).length, 4);
});

test('the baseline is one node with all rows, `repeat` rounds for each', async (t) => {
  const shared = {
    seed: 4,
    data: { train: 'diabetes' },
    local: { batchSize: 'full', learningRate: 0.02, momentum: 0.5, steps: 2 },
  };
  const { summary } = await train({ ...shared, nodes: 4, rounds: 3, baseline: { repeat: 4 } });
  const alone = await train({ ...shared, nodes: 1, rounds: 12 });
  assertClose(t, summary.baseline.trainLoss, alone.summary.trainLoss, 1e-6);
  t.like(alone.summary, { bytesSent: 0, disagreement: 0 });
  t.is(summary.samples, 3 * 2 * 442);
});

test('the baseline leaves the nodes alone', async (t) => {
  const options = { nodes: 4, seed: 4, data: { train: 'digits' }, rounds: 5 };
  t.deepEqual(
    (await train({ ...options, baseline: { enabled: true } })).model.weights,
    (await train(options)).model.weights,
  );
});
