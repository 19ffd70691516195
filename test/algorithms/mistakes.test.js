// A mistake in an algorithm ends the run before it gives a number, and names the user's own line.
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { root, scratch, startNode } from '../support/command.js';
import { project } from '../support/own-algorithm.js';

/** `line` is the module's sixth. */
const moduleWith = (line, fields = '') => `import { defineAlgorithm } from 'localsgd/algorithms';
let kept; let count = 0;
export default defineAlgorithm({ name: 'mine', ${fields}
  ${line.includes('await') ? 'async ' : ''}round(round) { const { server, sample, read, readEach, settings, options } = round;
    const c = sample(); const x = server.weights; let w = c.train({ from: x });
    ${line};
    server.weights = c.mean(c.send(w));
} });`;

const IN_ROUND = [
  ['server.weights = w', /server.weights needs a vector of the server's, and this one is on the nodes/],
  ['server.step(c.send(w))', /one for each node. Take their sum or mean/],
  ['c.sum(w.times(2))', /sum needs a vector that has been sent/],
  ['c.mean(c.send(w).times(c.loss(x)))', /mean needs a vector that has been sent/],
  ['await readEach(c.loss(x))', /can read only what has been sent/],
  ['w = w.plus(kept ?? x); kept = x', /handle is of an earlier round/],
  ['c.momentum = w', /has no "momentum". State must be declared/],
  ['w = w.plus(server.weight)', /Did you mean "weights"/],
  ['w = c.weights', /nodes have no weights of their own/],
  ['round.memory.count++', /declares no memory/],
  ['w = w.times(options.mu)', /declares no option "mu"/],
  ["w = w.times(settings['local.momentum'])", /list it in the algorithm's uses/],
  ['w = w.times(settings.local.steps)', /as in settings\['local.steps'\]/],
  ['w = w + x', /A vector is a handle, and no number/],
  ['if (w.norm() > 1) w = x', /A scalar is a handle, and no number/],
  ['if (w.norm().greaterThan(1)) w = w.over(2)', /Nothing uses this comparison/],
  ['w = w.add(x)', /Use plus/],
  ['w = w.times(Math.random())', /Math.random would make the run unrepeatable/],
  ['w = w.times(undefined)', /times needs a vector, a scalar or a number; got undefined/],
  ['c.mean(c.send(w), c.send(c.loss(x)))', /mean takes one argument at most; got 2/],
  ["w = w.only('fc1', 'output')", /only takes one argument/],
  ["sample(2, { by: 'size' })", /sample takes one argument/],
  ["w = w.only('fc9')", /names "fc9", but the model has no such layer/],
  ['c.train({ from: x, lr: 1 })', /no field "lr". It has .* learningRate/],
  ['c.train({ from: x, steps: c.loss(x) })', /steps cannot depend on the data/],
  ['c.send(w, { compress: true, bytes: 4 })', /compress or bytes/],
  ['w = w.plus(sample(2).gradient(x)).plus(sample(2).gradient(x))', /nodes of two cohorts/],
  ['c.mix(c.send(w))', /mix needs protocol: 'mesh'/],
  ['round.pick([0, 0])', /node 0 twice/],
  ['server.list[2] = x', /list is a list of 2/, "server: { list: { kind: 'model', count: 2 } },"],
  ['null.weights', /The round of mine failed/],
];

const OF_THE_WHOLE = [
  ['w = w.times(1 + count++)', /mine is not pure/],
  ['read(x.norm())', /without waiting for it/],
  ['return', /mine never changes the model/],
  ['round.memory.seen = new Set()', /memory holds only JSON/, 'memory: {},'],
];

function trainWith(t, text, options) {
  const algorithm = join(project(t, { 'mine.js': text }), 'mine.js');
  return train({ algorithm, nodes: 4, rounds: 3, data: { train: 'diabetes' }, ...options });
}

for (const [cases, place] of [
  [IN_ROUND, 6],
  [OF_THE_WHOLE, 3],
]) {
  for (const [line, pattern, fields] of cases) {
    test(line, async (t) => {
      const { message } = await t.throwsAsync(trainWith(t, moduleWith(line, fields)), {
        code: 'INVALID_ALGORITHM',
        message: pattern,
      });
      t.regex(message, new RegExp(`^\\S*mine\\.js:${place}: [^\\n]*$`));
    });
  }
}

test('an option that the round would ignore is refused', async (t) => {
  for (const [options, pattern] of [
    [
      { sync: { compress: 'fp16' } },
      /sync.compress.* would be ignored: mine \(\S*mine.js:3\) never sends with/,
    ],
    [{ server: { momentum: 0.9 } }, /server.momentum.* never calls server.step, nor lists it in uses/],
  ])
    await t.throwsAsync(trainWith(t, moduleWith(''), options), { code: 'INVALID_OPTION', message: pattern });
});

test("a package that has moved since it was built still names the user's line", async (t) => {
  const [moved, cwd] = [scratch(t), project(t, { 'mine.js': moduleWith('server.weights = w') })];
  for (const name of ['dist', 'package.json'])
    cpSync(join(root, name), join(moved, name), { recursive: true });
  for (const name of ['node_modules', 'build', 'data'])
    symlinkSync(join(root, name), join(moved, name), 'junction');
  const words = [join(moved, 'dist/cli/bin.cjs'), ...'--algorithm ./mine.js --data diabetes -n 4'.split(' ')];
  t.regex((await startNode(cwd, words).ended).stderr, /^error: mine.js:6: /);
});
