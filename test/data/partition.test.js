import test from 'ava';
import fc from 'fast-check';
import { partition } from 'localsgd/data';
import { file, load, refuses } from './support.js';

const labelsOf = (count, classes) => Array.from({ length: count }, (_, row) => row % classes);
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const variance = (values) => mean(values.map((value) => value ** 2)) - mean(values) ** 2;
const plain = (shards) => shards.map((shard) => [...shard]);

function coversOnce(shards, nodes, rowCount) {
  const rows = plain(shards)
    .flat()
    .sort((a, b) => a - b);
  return (
    shards.length === nodes &&
    shards.every(({ length }) => length > 0) &&
    rows.length === rowCount &&
    rows.every((row, i) => row === i)
  );
}

test('under every rule each row is in exactly one shard, and no shard is empty', (t) => {
  const rules = fc.constantFrom(
    'iid',
    'modulo',
    'sorted',
    'labels:1',
    'dirichlet:1e-320',
    'dirichlet:0.01',
    'dirichlet:1e9',
    'sizes:0',
    'sizes:100',
  );
  const holds = (rule, labels, pick, seed) => {
    const nodes = 1 + (pick % labels.length);
    return coversOnce(partition(labels, rule, { nodes, seed }), nodes, labels.length);
  };
  const labels = fc.array(fc.nat(5), { minLength: 1, maxLength: 80, size: 'max' });
  t.notThrows(() =>
    fc.assert(fc.property(rules, labels, fc.nat(), fc.nat(), holds), { seed: 1, numRuns: 1500 }),
  );
});

test('dirichlet:0.01 serves 1,000 nodes, even with a row for each', (t) => {
  for (const rows of [1000, 60_000])
    t.true(coversOnce(partition(labelsOf(rows, 10), 'dirichlet:0.01', { nodes: 1000, seed: 1 }), 1000, rows));
});

test('the seed decides the random rules', (t) => {
  for (const rule of ['iid', 'dirichlet:0.5', 'labels:2', 'sizes:1']) {
    const [first, again, other] = [1, 1, 2].map((seed) =>
      partition(labelsOf(200, 5), rule, { nodes: 5, seed }),
    );
    t.deepEqual(first, again);
    t.notDeepEqual(first, other);
  }
});

test('modulo assigns rows in turn, and sorted cuts the rows in the order of their labels', (t) => {
  t.deepEqual(plain(partition([9, 8, 7, 6, 5], 'modulo', { nodes: 2, seed: 1 })), [
    [0, 2, 4],
    [1, 3],
  ]);
  t.deepEqual(plain(partition([10, 9, 10, 2, 9], 'sorted', { nodes: 2, seed: 1 })), [
    [3, 1, 4],
    [0, 2],
  ]);
});

test('labels:2 gives each node two whole pieces', (t) => {
  const shards = plain(partition(labelsOf(2000, 10), 'labels:2', { nodes: 50, seed: 1 }));
  t.deepEqual(new Set(shards.map(({ length }) => length)), new Set([40]));
  t.is(Math.max(...shards.map((rows) => new Set(rows.map((row) => row % 10)).size)), 2);
  t.throws(() => partition([0, 1, 0], 'labels:2', { nodes: 2, seed: 1 }), {
    message: /4 pieces.*only 3 rows/,
  });
});

test("a class's shares have the Dirichlet distribution's variance", (t) => {
  for (const alpha of [0.1, 1, 5]) {
    const shares = plain(
      partition(labelsOf(300_000, 1000), `dirichlet:${alpha}`, { nodes: 4, seed: 1 }),
    ).flatMap((rows) => {
      const counts = Array(1000).fill(0);
      for (const row of rows) counts[row % 1000] += 1 / 300;
      return counts;
    });
    const ratio = variance(shares) / ((0.25 * 0.75) / (4 * alpha + 1));
    t.true(Math.abs(ratio - 1) < 0.1, `${alpha}: ${ratio}`);
  }
});

test('the logarithms of the sizes deviate by SIGMA', (t) => {
  const logs = partition(labelsOf(200_000, 2), 'sizes:0.7', { nodes: 1000, seed: 1 }).map(({ length }) =>
    Math.log(length),
  );
  t.true(Math.abs(Math.sqrt(variance(logs)) - 0.7) < 0.05);
});

test('a run partitions its rows as partition() does', async (t) => {
  const y = labelsOf(90, 3);
  const { x } = await load(
    { x: y.map((_, row) => [row]), y },
    { partition: 'dirichlet:0.3' },
    { nodes: 7, seed: 5 },
  );
  t.deepEqual(x.flat(), plain(partition(y, 'dirichlet:0.3', { nodes: 7, seed: 5 })).flat());
});

test('a regression is sorted and skewed by its target', async (t) => {
  const rows = { x: [[0], [1], [2], [3]], y: [2.5, -1, 9, 0] };
  t.deepEqual((await load(rows, { partition: 'sorted' }, { nodes: 2 })).y, [-1, 0, 2.5, 9]);
  t.deepEqual([...(await load(rows, { partition: 'dirichlet:0.1' }, { nodes: 4 })).shardSizes], [1, 1, 1, 1]);
});

test('a column makes a node of each value, in sorted order, and holding out empties none', async (t) => {
  const path = file(t, 'site,a,y\nNA,1,0.5\nEU,2,1\nNA,3,2\nAS,4,3\n');
  const data = { partition: 'column:site' };
  t.like(await load(path, data, {}), { nodeNames: ['AS', 'EU', 'NA'], x: [[4], [2], [1], [3]] });
  t.deepEqual([...(await load(path, { ...data, testFraction: 0.9 }, {})).shardSizes], [1, 1, 1]);
  await refuses(t, load(path, data, { nodes: 2 }), /has 3 values/, 'INVALID_OPTION');
  await refuses(t, load(path, {}, { nodes: 5 }), /only 4 training rows.*at most 4/, 'INVALID_OPTION');
});

test('synthetic data keeps its nodes, with the spreads of the FedProx paper', async (t) => {
  const made = (name, seed = 1) => load(name, { partition: undefined }, { nodes: 30, seed });
  const centres = ({ x, shardSizes }) => {
    let end = 0;
    return Array.from(shardSizes, (size) => {
      end += size;
      return mean(x[end - 1]);
    });
  };
  const [alike, apart] = [await made('synthetic:0,0'), await made('synthetic:1,1')];
  t.like(alike, { featureCount: 60, resolved: { 'data.partition': 'natural' } });
  t.true(Math.min(...alike.shardSizes) >= 50 && variance([...alike.shardSizes]) > 100);
  t.true(variance(centres(alike)) < 0.1 && variance(centres(apart)) > 0.4);
  const largest = alike.shardSizes.indexOf(Math.max(...alike.shardSizes));
  const start = alike.shardSizes.slice(0, largest).reduce((a, b) => a + b, 0);
  const own = alike.x.slice(start, start + alike.shardSizes[largest]);
  for (const j of [1, 10, 60]) t.true(Math.abs(variance(own.map((row) => row[j - 1])) / j ** -1.2 - 1) < 0.2);
  t.notDeepEqual((await made('synthetic:0,0', 2)).shardSizes, alike.shardSizes);
});
