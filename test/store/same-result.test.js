// A run on mapped rows has the bits of the same run in memory.
import { join, resolve } from 'node:path';
import test from 'ava';
import { fixture } from '../data/support.js';
import { scratch } from '../support/command.js';
import { ENGINES } from '../support/engines.js';
import { FILES, outcomeOf, prepared, SMALL_CNN } from './support.js';

const FEDAVG = { algorithm: 'fedavg', nodes: 4 };
const MLP = { ...FEDAVG, model: { hidden: [24], activation: 'relu' } };
const CNN = { ...FEDAVG, model: SMALL_CNN };

/** [source, options of the run, data options that the store is prepared with and that the run then leaves out]. */
const CASES = {
  'a table with words, gaps, an id and unlabelled rows': ['people.csv', { nodes: 5 }],
  'the same under a network, with held-out rows': [
    'people.csv',
    {
      ...MLP,
      seed: 8,
      data: { partition: 'dirichlet:0.5', validationFraction: 0.1, nodeTestFraction: 0.2, testFraction: 0.5 },
    },
  ],
  'columns that were chosen for the store': [
    'people.csv',
    FEDAVG,
    { target: ['score'], ignore: ['id'], categorical: ['code'], missingValues: ['-200'] },
  ],
  'columns that the run chooses': [
    'people.csv',
    {
      algorithm: 'fedavg',
      data: { target: ['score', 'code'], features: ['y', 'age'], partition: 'column:site', missing: 'drop' },
    },
  ],
  'numbers that the run takes as categories': ['people.csv', { ...FEDAVG, data: { categorical: ['code'] } }],
  'nodes that the store names': [
    'people.csv',
    { algorithm: 'fedavg', data: { partition: 'column:site' } },
    { partition: 'column:site' },
  ],
  'columns that were chosen for the store, and public rows': [
    'people.csv',
    { algorithm: 'fedavg', privacy: { clip: 1, noise: 0, publicData: 'more.csv' } },
    {
      target: ['score'],
      ignore: ['id'],
      categorical: ['code'],
      missingValues: ['-200'],
      partition: 'column:site',
    },
  ],
  'features that the run chooses beside a target that an ignored column follows': [
    'people.csv',
    { ...FEDAVG, data: { features: ['age', 'town'] } },
    { ignore: ['y'] },
  ],
  'an array without some of its columns': ['wide.npy', FEDAVG, { ignore: [0, 17], target: [3] }],
  'a node for each file': [['people.csv', 'more.csv'], { algorithm: 'fedavg', data: { partition: 'files' } }],
  'test rows in memory': ['people.csv', { ...MLP, data: { test: 'more.csv' } }],
  'so many categories that rows are sparse': ['towns.csv', MLP],
  'the same under a graph': ['towns.csv', { ...FEDAVG, model: { hidden: [8], activation: 'gelu' } }],
  'floats, in the registers': [
    'wide.npy',
    { nodes: 7, local: { batchSize: 5 }, data: { features: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12] } },
  ],
  'floats as they are, in batches of several blocks': [
    'wide.npy',
    { ...MLP, local: { batchSize: 150 }, data: { standardize: false } },
  ],
  'whole shards as batches, with flipped labels': [
    'wide.npy',
    { ...FEDAVG, local: { batchSize: 1000 }, attack: { kind: 'labelflip', nodes: 1 } },
  ],
  'doubles with gaps': ['gaps.npy', { ...FEDAVG, algorithm: 'scaffold' }],
  '64-bit integers': ['integers.npy', FEDAVG],
  'cells that widen as they are read': ['widening.csv', FEDAVG],
  'a table of pixels': [
    'pixels.csv',
    { ...CNN, data: { target: [0], shape: [1, 8, 8], augment: 'crop:1,flip' } },
  ],
  'sparse rows': ['sparse.svm', { ...FEDAVG, local: { batchSize: 70 } }],
  'sparse rows under a network, with test rows in memory': [
    'sparse.svm',
    { ...MLP, data: { test: 'test.svm' } },
  ],
  'images under one output': ['idx', FEDAVG],
  'images whose zeros are skipped': [
    'idx',
    { ...MLP, nodes: 1, threads: 2, model: { hidden: [300], activation: 'relu' } },
  ],
  'images under a convolution': ['idx', CNN],
  'colour images in two arrays': ['xy', CNN],
  'signals in an archive': ['signals.npz', CNN],
  'a folder of images': ['pictures', { ...CNN, nodes: 2 }],
  "LEAF's users": ['leaf.json', { algorithm: 'fedavg' }],
  Parquet: [fixture('pandas.parquet'), { nodes: 1 }],
  "an array in Fortran's order": [fixture('table-fortran.npy'), { nodes: 1 }],
};

/** The files that can be mapped with no store. */
const MAPPABLE = ['wide.npy', 'gaps.npy', 'idx', 'xy'];

for (const [name, [source, { data = {}, ...options }, own = {}]] of Object.entries(CASES)) {
  test.serial(name, async (t) => {
    const folder = scratch(t, FILES);
    const paths = [source].flat().map((path) => resolve(folder, path));
    const train = paths.length > 1 ? paths : paths[0];
    const store = await prepared(t, train, own);
    const run = (engine, more) =>
      outcomeOf(engine, {
        ...options,
        ...(options.privacy && {
          privacy: { ...options.privacy, publicData: join(folder, options.privacy.publicData) },
        }),
        data: { ...data, test: data.test && join(folder, data.test), ...more },
      });
    for (const engine of ENGINES) {
      const expected = await run(engine, { ...own, train });
      t.deepEqual(await run(engine, { train: store }), expected, engine);
      if (MAPPABLE.includes(source))
        t.deepEqual(await run(engine, { ...own, train, map: true }), expected, engine);
      if (engine !== ENGINES[1]) continue;
      t.deepEqual(await run(engine, { train: store, map: false }), expected);
      if (data.test)
        t.deepEqual(await run(engine, { train, test: await prepared(t, join(folder, data.test)) }), expected);
    }
  });
}
