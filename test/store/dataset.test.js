// Stores in code, and those that an earlier release wrote.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { getDatasets, openStore, readTable } from 'localsgd/data';
import { refuses } from '../data/support.js';
import { root, scratch } from '../support/command.js';
import { FILES, prepared } from './support.js';

const quiet = { onWarning() {} };

test("a store's rows are those of its source", async (t) => {
  const folder = scratch(t, FILES);
  const [people, images] = ['people.csv', 'idx'].map((name) => join(folder, name));
  const [table, pixels] = [await prepared(t, people), await prepared(t, images)];
  const expected = [...(await readTable(people))];
  t.deepEqual([...(await openStore(table))], expected);
  t.deepEqual([...(await readTable(table))], expected);
  for (const split of ['train', 'test'])
    t.deepEqual([...(await openStore(pixels, { split }))], [...(await getDatasets(images, split))]);

  const mine = (await openStore(table))
    .shard(4, 1)
    .filter(({ site }) => site === 'east')
    .map(({ id }) => id);
  t.deepEqual([mine.length, mine.at(0), mine.at(-1)], [50, 5, 593]);
  const shuffled = (await openStore(table)).shuffle(1);
  t.deepEqual(
    [...shuffled],
    Array.from(shuffled, ({ id }) => expected[id]),
  );
  t.is(
    (await train({ nodes: 2, rounds: 1, data: { train: shuffled.filter(({ y }) => y) } }, quiet)).summary
      .trainRows,
    594,
  );

  await refuses(t, openStore(folder), /is no store/);
  await refuses(t, openStore(table, { split: 'test' }), /has no split "test"/, 'INVALID_ARGUMENT');
});

(process.platform === 'linux' ? test : test.skip)(
  'trainers on one store share one mapping, which goes with the last',
  async (t) => {
    const store = await prepared(t, join(scratch(t, FILES), 'wide.npy'));
    const mappings = () => readFileSync('/proc/self/maps', 'utf8').split(store).length - 1;
    const trainers = await Promise.all(
      [1, 2, 3].map((seed) => Trainer.create({ nodes: seed, seed, data: { train: store } }, quiet)),
    );
    for (const trainer of trainers) {
      await trainer.step();
      t.is(mappings(), 1);
      await trainer.close();
    }
    t.is(mappings(), 0);
  },
);

const FIXTURES = {
  table: [
    { site: 'a', age: 31.5, town: 'Oslo', y: 'no' },
    { site: 'b', age: null, town: 'Bern', y: 'yes' },
  ],
  sparse: [
    { indices: Int32Array.of(1, 4), values: Float32Array.of(0.5, -2), y: -1 },
    { indices: Int32Array.of(3), values: Float32Array.of(1), y: 1 },
  ],
  images: [
    { x: [0, 1, 2, 3], y: 0 },
    { x: [252, 253, 254, 255], y: 1 },
  ],
};

for (const [name, [first, last]] of Object.entries(FIXTURES)) {
  test(`version 1 of a store of ${name} rows opens, and trains as its source does`, async (t) => {
    const folder = join(root, 'test/fixtures/store-1');
    const rows = (await openStore(join(folder, name))).map((row) =>
      row.x ? { ...row, x: [...row.x] } : row,
    );
    t.deepEqual([rows.at(0), rows.at(-1)], [first, last]);
    const source = {
      table: { train: 'table.csv', partition: 'column:site', missingValues: ['-200'] },
      sparse: { train: 'sparse.svm' },
      images: { train: 'idx' },
    }[name];
    const weightsOn = async (data) => {
      const options = {
        algorithm: 'fedavg',
        nodes: 2,
        seed: 1,
        rounds: 3,
        data: { ...data, train: join(folder, data.train), edition: 2 },
      };
      return (await train(options, quiet)).model.weights;
    };
    t.deepEqual(await weightsOn({ train: name }), await weightsOn(source));
  });
}
