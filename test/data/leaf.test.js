import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import { getDatasets } from 'localsgd/data';
import { commandJson, scratch } from '../support/command.js';
import { indices } from '../support/numbers.js';
import { file, load, noise, refuses } from './support.js';

const NATURAL = [{ partition: undefined }, {}];

function user(count, first = 0) {
  const rows = indices(count).map((row) => first + row);
  return { x: rows.map((row) => [row % 2, noise(row)]), y: rows.map((row) => row % 2) };
}

function leaf(users, spacing) {
  const counts = Object.values(users).map(({ y }) => y.length);
  return JSON.stringify({ users: Object.keys(users), num_samples: counts, user_data: users }, null, spacing);
}

test('each user is a node, however the file is laid out', async (t) => {
  const users = { f_9: user(3), 'a"]': user(2, 3), idle: user(0), m: user(4, 5) };
  const rows = [users['a"]'], users.f_9, users.m].flatMap(({ x }) => x.map((row) => row.map(Math.fround)));
  const turned = Object.entries(users).map(([name, { x, y }]) => [name, { y: y.map((label) => [label]), x }]);
  for (const contents of [
    leaf(users),
    leaf(users, 2),
    gzipSync(leaf(users)),
    JSON.stringify({ user_data: Object.fromEntries(turned) }),
  ]) {
    const { x, shardSizes, nodeNames, warnings } = await load(file(t, contents, 'rows.json'), ...NATURAL);
    t.deepEqual([x, [...shardSizes], nodeNames, warnings], [rows, [2, 3, 4], ['a"]', 'f_9', 'm'], []]);
  }
});

test('a long list of users, in any order of their numbers, keeps each row with its label and user', async (t) => {
  const names = indices(9000).map((at) => String(100_000 - at));
  const body = names.map((name, at) => `"${name}": {"x": [[${at}], [${at}]], "y": [${at % 62}, ${at % 62}]}`);
  const text = `{"users": ${JSON.stringify(names)}, "user_data": {${body}}}`;
  const { x, y, nodeNames } = await load(file(t, text, 'rows.json'), ...NATURAL);
  t.deepEqual([nodeNames[0], x[0], y[0], x.at(-1), y.at(-1)], ['91001', [8999], 8999 % 62, [0], 0]);
});

test('a folder brings its training and test files', async (t) => {
  const [first, second, held] = [
    leaf({ a: user(4) }),
    leaf({ b: user(6), a: user(1) }),
    leaf({ a: user(2), c: user(1) }),
  ];
  for (const names of [
    ['train/0.json', 'train/1.json', 'test/0.json'],
    ['data/train/0.json', 'data/train/1.json', 'data/test/0.json'],
    ['latest.json', 'mytrain.json', 'mytest.json'],
  ]) {
    const folder = scratch(t, {
      [names[0]]: first,
      [names[1]]: second,
      [names[2]]: held,
      'val.json': first,
      'README.md': '',
    });
    const { shardSizes, testRows } = await load(folder, ...NATURAL);
    t.deepEqual([[...shardSizes], testRows], [[5, 6], 3]);
    t.is((await getDatasets(folder, 'test')).length, 3);
  }
  await refuses(t, load(scratch(t, { 'rows.json': '[{"a": 1, "y": 2}]' })), /no IDX files.*no LEAF files/);
});

test('the command needs no count of nodes, and the rows can be partitioned anew', async (t) => {
  const cwd = scratch(t, { 'rows.json': leaf({ a: user(10), b: user(10) }) });
  const words = '--data rows.json --algorithm fedavg --json';
  t.is((await commandJson(t, cwd, `${words} -o run`)).testAccuracy, 1);
  t.is((await commandJson(t, cwd, 'evaluate run rows.json --json')).accuracy, 1);
  t.is(
    (await commandJson(t, cwd, `sweep ${words} --seeds 2 --rounds 2 -o sweep`)).combinations[0].finished,
    2,
  );
  const path = join(cwd, 'rows.json');
  await refuses(t, load(path, NATURAL[0], { nodes: 5 }), /has 2 users.*--partition iid/, 'INVALID_OPTION');
  t.is((await load(path, { partition: 'iid' }, { nodes: 5 })).shardSizes.length, 5);
});

test('records that only mention users are still a table', async (t) => {
  const text = '{"users": [1, 2], "y": 0}\n{"users": [3, 5], "y": 1}\n';
  t.deepEqual((await load(file(t, text, 'rows.json'))).x[1], [3, 5]);
});

const WHOLE = leaf({ a: user(2), b: user(2) });
for (const [text, message] of [
  [
    leaf({ a: user(1), b: { x: ['to be or not'], y: ['t'] } }),
    /user "b", row 0 must be a list of numbers.*Turn text/,
  ],
  [
    leaf({
      a: user(1),
      b: {
        x: [
          [1, 2],
          [1, null],
        ],
        y: [0, 1],
      },
    }),
    /user "b", row 1 must be a list of finite numbers; got null/,
  ],
  [leaf({ a: user(1), b: { x: [[1]], y: [0] } }), /user "b", row 0 has 1 number, but the first row has 2/],
  [leaf({ a: { x: [[1]], y: [0, 1] } }), /user "a" has 1 row in "x" but 2 in "y"/],
  [leaf({ a: { x: [[1]], y: [[0, 1]] } }), /user "a", row 0 must have one label/],
  [WHOLE.replace('"b":', '"a":'), /has a user twice/],
  [WHOLE.slice(0, -9), /not a whole JSON file/],
]) {
  test(`a LEAF file is refused: ${message.source}`, (t) =>
    refuses(t, load(file(t, text, 'rows.json')), message));
}
