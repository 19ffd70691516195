// From the option `algorithm` to a definition, and what a run's files keep of it.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import * as exported from 'localsgd/algorithms';
import { defineOptions, loadConfig, trainOptions } from 'localsgd/config';
import { BUILT_IN } from '../../dist/algorithms/built-in/index.js';
import { ownConfig } from '../../dist/api/arguments.js';
import { optionsInForce } from '../../dist/options/in-force.js';
import { resolveSpec } from '../../dist/options/spec.js';
import { requireAgreement } from '../../dist/run/ranks/agreement.js';
import { contentOf, succeed } from '../report/support.js';
import { assertRefused, command, commandJson, readJson, scratch, snapshot } from '../support/command.js';
import { edit, moduleText, project } from '../support/own-algorithm.js';

const { defineAlgorithm, fedavg, option, types } = exported;
const SMALL = '-n 3 --rounds 2 --seed 1';
const small = { nodes: 3, rounds: 2, seed: 1, data: { train: 'diabetes' } };
const mu = option(types.float({ min: 0 }), { help: 'The pull', default: 0.5 });
const inCode = (fields) => defineAlgorithm({ name: 'mine', options: { mu }, round: fedavg.round, ...fields });

async function specOf(options, warnings = []) {
  return resolveSpec(optionsInForce(await ownConfig(options), (_, message) => warnings.push(message)));
}

test('localsgd/algorithms has every built-in definition, and each stands for its name', async (t) => {
  for (const name of Object.keys(BUILT_IN)) {
    const definition = new Map(Object.entries(exported)).get(name);
    t.is(definition.name, name);
    t.is(trainOptions.resolve({ algorithm: definition }).get('algorithm'), name);
  }
});

test("the spec holds the definition and its own options, and knows each one's origin", async (t) => {
  const spec = await specOf({
    algorithm: inCode({ defaults: { 'local.steps': 3 } }),
    mine: { mu: 2 },
    rounds: 100,
  });
  t.like(spec, {
    chosen: { isBuiltIn: false, options: { mu: 2 } },
    local: { steps: 3 },
    sync: { protocol: 'server' },
  });
  t.is(spec.origins.error('mine.mu', 'is odd.').message, 'mine.mu (from code) is odd.');
  t.deepEqual(['mine.mu', 'rounds', 'local.steps'].map(spec.changed), [true, false, false]);
  const { chosen } = await specOf({ algorithm: 'fedbuff', 'fedbuff.buffer': 2 });
  t.true(chosen.isBuiltIn);
  t.deepEqual(chosen.options, { buffer: 2, concurrency: undefined });
  const { resultKeys } = await specOf({ algorithm: 'fedavg' });
  t.false(resultKeys.some((key) => /^(ditto|fedbuff)/.test(key)));
});

test('an option that an algorithm uses is in force', async (t) => {
  const warnings = [];
  t.is((await specOf({ algorithm: 'fedyogi', server: { beta2: 0.5 } }, warnings)).server.beta2, 0.5);
  const algorithm = inCode({ protocol: 'mesh', uses: ['server.learningRate'] });
  t.is((await specOf({ algorithm, server: { learningRate: 2 } }, warnings)).server.learningRate, 2);
  t.deepEqual(warnings, []);
});

const custom = { initialWeights: [0], gradient: () => 0 };
for (const [options, code, message] of [
  [{ algorithm: inCode(), mine: { muu: 1 } }, 'UNKNOWN_OPTION', /nearest known one is mine\.mu\./],
  [{ algorithm: inCode(), mine: { mu: -1 } }, 'INVALID_OPTION', /^mine\.mu \(from code\) must be/],
  [{ algorithm: inCode(), ditto: { lambda: 1 } }, 'INVALID_OPTION', /it is for ditto, .* is mine/],
  [{ algorithm: inCode(), sync: { protocol: 'mesh' } }, 'INVALID_OPTION', /is mine, which uses server/],
  [{ algorithm: 'kgt', sync: { protocol: 'gossip' } }, 'INVALID_OPTION', /is kgt, which uses mesh/],
  [{ sync: { protocol: 'none' } }, 'INVALID_OPTION', /--algorithm local/],
  [{ algorithm: 'local', sync: { compress: 'fp16' } }, 'INVALID_OPTION', /protocol is none/],
  [{ sync: { protocol: 'server', rate: 0.5 } }, 'INVALID_OPTION', /sync\.rate .* would be ignored/],
  [{ algorithm: 'fedper', model: { custom } }, 'INVALID_OPTION', /from algorithm fedper.* a custom one/],
  [
    { algorithm: inCode({ defaults: { 'local.epochs': 1 } }), local: { steps: 5 } },
    'INVALID_OPTION',
    /local\.epochs \(from algorithm mine\) says how long/,
  ],
  [{ algorithm: { name: 'mine' } }, 'INVALID_ALGORITHM', /round must be a function/],
  [{ algorithm: inCode({ name: 'FedAvg' }) }, 'INVALID_ALGORITHM', /loading\.test\.js:\d+: .* a built-in/],
  [{ algorithm: inCode({ name: 'server' }) }, 'INVALID_ALGORITHM', /would go under "server"/],
  [{ algorithm: inCode({ name: 'seed' }) }, 'INVALID_ALGORITHM', /would go under "seed"/],
  [{ algorithm: inCode({ defaults: { 'local.stepz': 1 } }) }, 'INVALID_ALGORITHM', /one is local\.steps/],
  [
    { algorithm: inCode({ defaults: { 'local.steps': 0 } }) },
    'INVALID_ALGORITHM',
    /defaults of mine\) must be/,
  ],
  [{ algorithm: inCode({ defaults: { overwrite: true } }) }, 'INVALID_ALGORITHM', /cannot set overwrite/],
  [{ algorithm: inCode({ defaults: { 'sync.groups': 2 } }) }, 'INVALID_ALGORITHM', /protocol is server/],
  [
    { algorithm: inCode({ options: { mu: { ...mu, default: -1 } } }) },
    'INVALID_ALGORITHM',
    /its default\) must be/,
  ],
  [
    { algorithm: inCode({ options: { mu: { ...mu, flags: ['--mu'] } } }) },
    'INVALID_ALGORITHM',
    /--opts mine\.mu/,
  ],
]) {
  test(`refused: ${message.source}`, (t) => t.throwsAsync(specOf(options), { code, message }));
}

test("a caller's default algorithm is not lost to another protocol", async (t) => {
  const sources = { env: {}, rcVariable: false, defaults: { algorithm: 'ditto' } };
  const config = await loadConfig({ ...sources, values: { ...small, sync: { protocol: 'mesh' } } });
  await t.throwsAsync(train(config), { message: /is ditto, which uses server/ });
});

test('a module and its options come from every source, relative to the file that names it', async (t) => {
  const cwd = project(t, {
    'sub/mine.js': moduleText(),
    'sub/a.yaml': 'algorithm: mine.js\nmine:\n  mu: 1.0\n',
    'sub/a.toml': 'algorithm = "./mine.js"\n[mine]\nmu = 1\n',
    'sub/a.ini': '[DEFAULT]\nMU = 1\n[global]\nalgorithm = mine.js\n[mine]\n',
    'sub/a.conf': '--algorithm mine.js --opts mine.mu 1',
  });
  const path = join(cwd, 'sub/mine.js');
  const hashes = new Set();
  for (const [words, env] of [
    ...['yaml', 'toml', 'ini'].map((format) => [` --config sub/a.${format}`]),
    [' --conf sub/a.conf'],
    ['', { LOCALSGD_FLAGS: 'mine.mu=1,algorithm=sub/mine.js' }],
  ]) {
    const { hash, options } = await commandJson(t, cwd, `config --json${words}`, env);
    t.like(options, { algorithm: { value: path }, 'mine.mu': { value: 1, help: 'The pull' } });
    hashes.add(hash);
  }
  edit(path);
  hashes.add((await commandJson(t, cwd, 'config --json --config sub/a.yaml')).hash);
  t.is(hashes.size, 2);

  await assertRefused(t, cwd, `${SMALL} --config sub/a.yaml --algorithm fedavg`, /it is for mine/);
  const ambient = await command(cwd, `${SMALL} --algorithm fedavg --dry-run`, { LOCALSGDRC: 'sub/a.ini' });
  t.is(ambient.code, 0);
  t.regex(ambient.stderr, /mine\.mu .* is ignored/);

  const schema = defineOptions({ note: option(types.string(), { help: 'A note' }) }).include(trainOptions);
  const config = await loadConfig({ schema, file: join(cwd, 'sub/a.yaml'), values: small });
  await train(config.override({ output: join(cwd, 'run') }, () => config.snapshot()));
  t.is(readJson(cwd, 'run/config.json').resolved.mine.mu, 1);
  const trainer = await Trainer.create({ ...small, algorithm: pathToFileURL(path), 'mine.mu': 2 });
  await trainer.close();
});

const PLAIN = `{ name: 'plain', protocol: 'none', round({ everyone }) {
  const nodes = everyone();
  nodes.weights = nodes.train({ from: nodes.weights });
} }`;

test('a plain object will do, also from CommonJS', async (t) => {
  const files = {
    'a.mjs': `export default ${PLAIN};`,
    'b.cjs': `module.exports = ${PLAIN};`,
    'c.cjs': `Object.defineProperty(exports, '__esModule', { value: true }); exports.default = ${PLAIN};`,
  };
  const cwd = scratch(t, files);
  for (const name of Object.keys(files))
    t.is((await specOf({ algorithm: join(cwd, name) })).chosen.definition.name, 'plain');
});

for (const [title, files, pattern] of [
  ['is missing', {}, /algorithm \(from --algorithm\) is .*mine\.js, which cannot be read: no such file/],
  ['has a syntax error', { 'mine.js': 'export const a = 1;\n\nlet = = 2;' }, /mine\.js:3: Syntax error/],
  [
    'imports a syntax error',
    { 'mine.js': "import './b.js';", 'b.js': 'export {};\nconst = 1;' },
    /b\.js:2: Syntax error/,
  ],
  ['throws', { 'mine.js': '\nthrow new Error("no luck");' }, /mine\.js:2: Importing .* no luck/],
  ['throws a text', { 'mine.js': 'throw "no luck";' }, /mine\.js: Importing .* no luck/],
  ['imports a missing file', { 'mine.js': "import './gone.js';" }, /mine\.js: It cannot be .*gone\.js/],
  [
    'imports a missing name',
    { 'mine.js': "\nimport { nope } from 'localsgd/algorithms';" },
    /mine\.js:2: .*nope/,
  ],
  ['has no default export', { 'mine.js': 'export const mine = {};' }, /no default export, only mine\./],
  [
    'exports a function',
    { 'mine.js': 'export default () => {};' },
    /mine\.js: An algorithm must be an object/,
  ],
  ['has a misspelt field', { 'mine.js': moduleText({ fields: 'nodez: {}' }) }, /mine\.js:3: .*"nodes"/],
  ['takes a name of ours', { 'mine.js': moduleText({ fields: "name: 'ditto'" }) }, /mine\.js:3: The name/],
  [
    'is taken for CommonJS',
    { 'mine.js': moduleText(), 'package.json': '{"type":"commonjs"}' },
    /mine\.js:1: .* name it \.mjs/,
  ],
]) {
  test(`one clear error for a module that ${title}`, (t) =>
    assertRefused(t, project(t, files), `${SMALL} --algorithm ./mine.js`, pattern, {
      NODE_NO_WARNINGS: '1',
    }));
}

test('a module that cannot find localsgd is told how to', (t) =>
  assertRefused(t, scratch(t, { 'mine.mjs': moduleText() }), '--algorithm mine.mjs', /npm install localsgd/));

test('a run repeats from its config, resumes after a move, and is refused after an edit', async (t) => {
  const cwd = project(t, {
    'mine.js': moduleText({ head: "import './lib/a.js';" }),
    'lib/a.js': "export * from /* far */ '../b.js';",
    'b.js': 'export {};\n',
  });
  await succeed(t, cwd, `${SMALL} --algorithm mine.js --opts mine.mu 2 -o run`);
  const { resolved, ...given } = readJson(cwd, 'run/config.json');
  t.like(given, { algorithm: join(cwd, 'mine.js'), mine: { mu: 2 } });
  t.like(resolved, { algorithm: 'mine', mine: { mu: 2 }, definition: { defaults: { 'mine.mu': 0.5 } } });
  t.false('ditto' in resolved);
  await succeed(t, cwd, '--config run/config.json -o again');
  t.is(snapshot(join(cwd, 'again'))['model.safetensors'], snapshot(join(cwd, 'run'))['model.safetensors']);

  renameSync(join(cwd, 'mine.js'), join(cwd, 'moved.js'));
  const resume = '--config run/config.json --algorithm moved.js -o run';
  t.notRegex((await succeed(t, cwd, `${resume} --rounds 3`)).stderr, /warning/i);
  await assertRefused(t, cwd, `${resume} --opts mine.mu 1`, /mine\.mu was 2 and is now 1/);
  edit(cwd, 'b.js');
  const before = snapshot(join(cwd, 'run'));
  for (const rounds of [3, 4]) {
    const { code, stderr } = await command(cwd, `${resume} --rounds ${rounds}`);
    t.is(code, 2);
    t.regex(stderr, /^warning: .*\nerror: .*the algorithm has changed.*--overwrite.*\n$/);
  }
  t.deepEqual(snapshot(join(cwd, 'run')), before);
});

test('opening a run never imports its module, and reports go by its name', async (t) => {
  const head = "import { writeFileSync } from 'node:fs'; writeFileSync('imported', '');";
  const fields = "defaults: { 'local.learningRate': 0.01, 'local.steps': 3 }";
  const cwd = project(t, { 'v1.js': moduleText({ head, fields }), 'v2.js': moduleText({ head }) });
  await succeed(t, cwd, `${SMALL} --data digits --algorithm v1.js --local-steps 4 --opts mine.mu 2 -o a`);
  await succeed(t, cwd, `sweep ${SMALL} --data digits --grid algorithm v2.js -o s`);
  rmSync(join(cwd, 'imported'));
  rmSync(join(cwd, 'v2.js'));
  for (const words of [
    'report a',
    'report s',
    'report a s/algorithm=mine/seed-1 -o both.html',
    'evaluate a digits',
    `${SMALL} --data digits --init a --no-output`,
    `sweep ${SMALL} --data digits --grid algorithm fedavg -o s`,
  ])
    await succeed(t, cwd, words);
  t.false(existsSync(join(cwd, 'imported')));

  const { title, options, commands } = contentOf(cwd, 'a/report.html');
  t.is(title, 'mine (mine.mu=2) · a');
  t.deepEqual(
    options.rows.filter(([key]) => /^(algorithm|local|mine)/.test(key)),
    [
      ['algorithm', 'mine', 'distfedpaq'],
      ['local.steps', '4', '3'],
      ['mine.mu', '2', '0.5'],
    ],
  );
  t.regex(commands[0], /--algorithm \S+v1\.js .*--opts mine\.mu 2/);
  const labels = contentOf(cwd, 'both.html').traces.map(({ label }) => label.split(',')[0]);
  t.deepEqual(labels, ['mine:v1.js', 'mine:v2.js']);
});

for (const [main, helper, mainText, helperText] of [
  ['a.mjs', 'b.mjs', `import about from './b.mjs'; export default { ...${PLAIN}, about };`, 'export default'],
  ['a.cjs', 'b.cjs', `module.exports = { ...${PLAIN}, about: require('./b.cjs') };`, 'module.exports ='],
]) {
  test(`one process runs what is in ${main} and ${helper} now`, async (t) => {
    const cwd = scratch(t, { [main]: mainText });
    const seen = [];
    for (const version of ['one', 'two', 'one']) {
      writeFileSync(join(cwd, helper), `${helperText} '${version}';`);
      const { chosen } = await specOf({ algorithm: join(cwd, main) });
      t.is(chosen.definition.about, version);
      seen.push(chosen.fingerprint);
    }
    t.deepEqual([seen[0] === seen[1], seen[0] === seen[2]], [false, true]);
    writeFileSync(join(cwd, main), mainText.replace('plain', 'other'));
    t.is((await specOf({ algorithm: join(cwd, main) })).chosen.definition.name, 'other');
  });
}

test('a definition in code resumes only as it was, and its config.json repeats nothing', async (t) => {
  const cwd = scratch(t);
  const options = { ...small, output: join(cwd, 'run') };
  await train({ ...options, algorithm: inCode() });
  await train({ ...options, algorithm: inCode(), rounds: 3 });
  for (const fields of [{ round: (round) => fedavg.round(round) }, { defaults: { 'local.steps': 2 } }])
    await t.throwsAsync(train({ ...options, rounds: 3, algorithm: inCode(fields) }), {
      code: 'RUN_MISMATCH',
      message: /the algorithm has changed/,
    });
  t.regex(readFileSync(join(cwd, 'run/config.json'), 'utf8'), /"algorithm": "<given in code>"/);
  await assertRefused(t, cwd, '--config run/config.json', /algorithm .* got "<given in code>"/);
  await succeed(t, cwd, 'report run');
  t.like(contentOf(cwd, 'run/report.html'), { title: 'mine · run', commands: [] });
});

test('a value from outside the source is part of the algorithm, and the way of running it is not', async (t) => {
  const text = moduleText().replace('options.mu', 'Number(process.env.MU)');
  const cwd = project(t, { 'mine.js': text });
  const words = `${SMALL} --algorithm mine.js -o run`;
  t.is((await command(cwd, `${words} --threads 2`, { MU: '1' })).code, 0);
  t.is((await command(cwd, `${words} --rounds 4 --threads 1 --backend js`, { MU: '1' })).code, 0);
  await assertRefused(t, cwd, `${words} --rounds 4`, /the algorithm has changed, in a value/, { MU: '2' });
  await assertRefused(t, cwd, `${words} --rounds 4 --lr 0.5`, /run: local\.learningRate was/, { MU: '1' });
});

test("an own option's value reaches the round", async (t) => {
  const cwd = project(t);
  const local = { learningRate: 0.01 };
  const own = await train({ ...small, local, algorithm: join(cwd, 'mine.js'), mine: { mu: 2 } });
  const builtIn = await train({ ...small, algorithm: 'fedprox', local: { ...local, proximal: 2 } });
  t.deepEqual(own.model.weights, builtIn.model.weights);
  const message = /^fedbuff\.buffer \(from code\) is 9/;
  await t.throwsAsync(train({ ...small, algorithm: 'fedbuff', fedbuff: { buffer: 9, concurrency: 2 } }), {
    message,
  });
});

test('ranks must agree on the source and on what it computes', (t) => {
  const rank = (fingerprints) => ({
    host: 'here',
    settings: {},
    options: { algorithm: 'mine' },
    fingerprints: { algorithm: 'a', trace: 'a', ...fingerprints },
  });
  requireAgreement([rank(), rank()]);
  t.throws(() => requireAgreement([rank(), rank({ algorithm: 'b' })]), {
    message: /sources of the algorithm/,
  });
  t.throws(() => requireAgreement([rank(), rank({ trace: 'b' })]), { message: /computes something else/ });
});

test('--proximal and --server-lr set their options', async (t) => {
  const words = 'config --json --algorithm fedavg --proximal 0.5 --server-lr 2';
  const { options } = await commandJson(t, scratch(t), words);
  t.like(options, { 'local.proximal': { value: 0.5 }, 'server.learningRate': { value: 2 } });
});

test('a value from outside the source that acts only in a later round counts as an edit', async (t) => {
  const withPeriod = (period) =>
    defineAlgorithm({
      name: 'mine',
      protocol: 'mesh',
      round({ everyone, number }) {
        const nodes = everyone();
        nodes.weights = nodes.train({ from: nodes.weights });
        if ((number + 1) % period === 0) nodes.weights = nodes.mix(nodes.send(nodes.weights));
      },
    });
  const options = { nodes: 3, rounds: 20, seed: 1, data: { train: 'diabetes' }, output: scratch(t) };
  await train({ ...options, algorithm: withPeriod(10) });
  await t.throwsAsync(train({ ...options, algorithm: withPeriod(15) }), { message: /algorithm has changed/ });
  t.is((await train({ ...options, algorithm: withPeriod(10), rounds: 30 })).summary.bytesSent, 3 * 6 * 44);
});

test('an ambient option that the round ignores has no effect, and is not saved', async (t) => {
  const cwd = scratch(t);
  const run = (output, env) =>
    commandJson(t, cwd, `--algorithm fedbuff -n 6 --rounds 2 --seed 1 --json -o ${output}`, env);
  await run('plain');
  const { warnings } = await run('other', { LOCALSGD_FLAGS: 'sync.participants=3' });
  t.regex(warnings.join(), /sync.participants .* is ignored/);
  t.deepEqual(readJson(cwd, 'other/config.json'), readJson(cwd, 'plain/config.json'));
  t.is(readJson(cwd, 'other/config.json').resolved.sync.participants, undefined);
});

test("a run's config.json warns that it no longer repeats the run, once the module is edited", async (t) => {
  const cwd = project(t);
  await succeed(t, cwd, '--algorithm mine.js -n 3 --rounds 2 -o first');
  const repeat = async () => (await succeed(t, cwd, '--config first/config.json --no-output')).stderr;
  t.notRegex(await repeat(), /will not repeat/);
  edit(cwd, 'mine.js');
  t.regex(await repeat(), /config.json will not repeat its run: the algorithm in \S+mine.js has changed/);
});

test("an algorithm with a graph of its own is not described by the run's", async (t) => {
  const fields = `protocol: 'mesh', round({ everyone, useGraph, nodes }) {
    useGraph((node) => [[(node + 1) % nodes, 0.5]]);
    const all = everyone();
    all.weights = all.mix(all.send(all.train({ from: all.weights })));
  }`;
  const cwd = project(t, { 'mine.js': moduleText({ fields }) });
  const { stderr } = await succeed(t, cwd, '--algorithm mine.js -n 4 --rounds 2 -o run');
  t.regex(stderr, /^Protocol +mesh over the algorithm's own graph$/m);
  t.deepEqual(readJson(cwd, 'run/nodes.json').graph.arcs, []);
  t.is(readJson(cwd, 'run/summary.json').spectralGap, undefined);
});
