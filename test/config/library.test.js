import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { Command } from 'commander';
import { train } from 'localsgd';
import { addFlags, defineOptions, loadConfig, option, trainOptions, types } from 'localsgd/config';
import { readJson, scratch } from '../support/command.js';

const help = 'Some help';
const schema = defineOptions({
  name: option(types.string(), { help, default: 'run', flags: ['--name'] }),
  'log.every': option(types.integer({ min: 1 }), {
    help,
    default: 10,
    affectsResults: false,
    flags: ['--log-every', '-le'],
  }),
  'log.level': option(types.choice('info', 'debug'), { help, default: 'info' }),
  'log.colour': option(types.boolean(), { help, switches: { '--no-colour': false } }),
  scale: option(types.float(), { help, default: (get) => get('log.every') / 4 }),
  sizes: option(types.list(types.integer()), {
    help,
    check: (sizes) => (sizes.length > 2 ? 'must have at most two items' : undefined),
  }),
  device: option(types.string(), { help, default: 'cpu', fixed: true }),
});

test('values are nested, take text, and know their source', (t) => {
  const config = schema.resolve({
    log: { every: ' 8', colour: 'Y' },
    'log.level': 'DEBUG',
    sizes: '1, 2',
    name: null,
  });
  t.deepEqual(JSON.parse(JSON.stringify(config.values)), {
    name: 'run',
    log: { every: 8, level: 'debug', colour: true },
    scale: 2,
    sizes: [1, 2],
    device: 'cpu',
  });
  t.deepEqual(
    [config.source('log.every'), config.source('scale'), config.isSet('name'), config.isSet('sizes')],
    ['code', 'default', false, true],
  );
});

test('booleans take exactly the documented words', (t) => {
  const read = (colour) => schema.resolve({ log: { colour } }).get('log.colour');
  t.true(['true', '1', 1, 'y', 'YES', 'On'].every((word) => read(word) === true));
  t.true(['False', '0', 0, 'N', 'no', 'OFF'].every((word) => read(word) === false));
  for (const word of ['', 't', 'maybe', 2, ['y']]) t.throws(() => read(word), { code: 'INVALID_OPTION' });
});

test('a bad value names the option, the layer, the expectation and the value', (t) => {
  for (const every of ['', '1.5', '0x10', '1e400', 0, Number.NaN, true, [1]]) {
    t.throws(() => schema.resolve({ log: { every } }), {
      code: 'INVALID_OPTION',
      message: /^log\.every \(from code\) must be a whole number of at least 1; got /,
    });
  }
  t.throws(() => schema.resolve({ sizes: [1, 2, 3] }), {
    message: /must have at most two items; got \[ 1, 2, 3 \]/,
  });
});

test('an unknown key names the nearest known one, and __proto__ is just such a key', (t) => {
  const unknown = (message) => ({ code: 'UNKNOWN_OPTION', message });
  t.throws(
    () => schema.resolve({ log: { evry: 1 } }),
    unknown('Unknown option "log.evry" (from code). The nearest known one is log.every.'),
  );
  t.throws(() => schema.resolve({ lgo: { level: 1 } }), unknown(/nearest known one is log\.level/));
  t.throws(() => trainOptions.resolve({ lr: 1 }), unknown(/nearest known one is local\.learningRate/));
  t.throws(() => schema.resolve({ log: 5 }), unknown(/is a section/));
  t.throws(() => schema.resolve(JSON.parse('{"__proto__": {"polluted": 1}}')), unknown(/"__proto__/));
  t.throws(() => schema.resolve({ constructor: 1 }), unknown(/"constructor"/));
  t.is({}.polluted, undefined);
});

test('declaring a name twice, or under an option, is an error', (t) => {
  const any = option(types.string(), { help });
  t.throws(() => schema.declare({ name: any }), { code: 'INVALID_ARGUMENT', message: /declared twice/ });
  t.throws(() => schema.include(schema), { message: /declared twice/ });
  t.throws(() => schema.declare({ 'name.first': any }), { message: /name is an option and no section/ });
  t.throws(() => schema.declare({ log: any }), { message: /it is a section/ });
  t.throws(() => schema.declare({ 'a..b': any }), { message: /cannot name an option/ });
});

test('a default function runs on first use, once, and is checked', (t) => {
  let calls = 0;
  const config = defineOptions({
    lazy: option(types.integer(), { help, default: () => ++calls }),
    wrong: option(types.integer(), { help, default: () => 'x' }),
    loop: option(types.integer(), { help, default: (get) => get('loop') }),
  }).resolve();
  t.is(calls, 0);
  t.deepEqual([config.override({ wrong: 1 }, () => config.values.lazy), config.values.lazy], [1, 1]);
  t.throws(() => config.values.wrong, { message: /must be a whole number/ });
  t.throws(() => config.values.loop, { message: /depends on itself/ });
});

test('a fixed option can be set until it is read', (t) => {
  const config = schema.resolve();
  config.set('device', 'gpu');
  t.is(config.values.device, 'gpu');
  t.throws(() => config.set('device', 'cpu'), { message: /fixed once it has been read/ });
  t.throws(() => config.override({ device: 'cpu' }, t.fail), { message: /fixed once read/ });
  t.throws(() => Object.assign(config.values, { name: 'x' }), { instanceOf: TypeError });
});

test('overrides end on return and on a throw, nest, and apply all or nothing', async (t) => {
  const config = schema.resolve();
  const read = () => [config.values.name, config.values.log.every, config.values.scale].join();
  t.is(
    config.override({ name: 'a', log: { every: 4 } }, () =>
      [config.override({ name: 'b' }, read), read()].join(' '),
    ),
    'b,4,1 a,4,1',
  );
  t.throws(() => config.override({ name: 'a' }, () => JSON.parse('{')), { instanceOf: SyntaxError });
  await t.throwsAsync(
    config.override({ name: 'a' }, () => Promise.reject(new Error('late'))),
    { message: 'late' },
  );
  t.throws(() => config.override({ name: 'a', log: { every: 0 } }, t.fail), { code: 'INVALID_OPTION' });
  t.is(read(), 'run,10,2.5');
  t.is(
    config.override({ name: 'a' }, () => schema.resolve().values.name),
    'run',
  );
});

test('concurrent async scopes do not see each other, and a wrapper passes this and its arguments', async (t) => {
  const config = schema.resolve();
  const reader = (name) =>
    config.withOverrides({ name }, async function (delay) {
      const first = config.values.name;
      await sleep(delay);
      return this + first + config.values.name;
    });
  const pending = [reader('a').call('1', 20), reader('b').call('2', 1)];
  t.is(config.values.name, 'run');
  t.deepEqual(await Promise.all(pending), ['1aa', '2bb']);
  t.throws(() => config.withOverrides({ nam: 1 }, t.fail), { code: 'UNKNOWN_OPTION' });
});

test('the hash covers what affects results, however it was written', (t) => {
  const hash = (values) => trainOptions.resolve({ nodes: 5, ...values }).hash();
  t.regex(hash(), /^[0-9a-f]{64}$/);
  for (const same of [
    { nodes: '5', rounds: 100 },
    { threads: 3, output: 'x', overwrite: true },
    { eval: { every: 7 } },
    { checkpoint: { seconds: 1 } },
  ]) {
    t.is(hash(same), hash());
  }
  const different = [
    {},
    { seed: 1 },
    { local: { momentum: 0.5 } },
    { algorithm: 'fedavg' },
    { eval: { stopAt: 1 } },
    { eval: { stopAt: 1, every: 7 } },
  ];
  t.is(new Set(different.map(hash)).size, different.length);
  t.is(
    hash({ model: { hidden: [{ size: 1, act: 'relu' }] } }),
    hash({ model: { hidden: [{ act: 'relu', size: 1 }] } }),
  );
});

test("a caller's config has its own variable, rc files and flags, with our options beside its own", async (t) => {
  const folder = scratch(t, {
    myrc: '[log]\nlevel = debug\n[global]\nrounds = 3',
    flags: '--verbose -mom 0.5',
  });
  const both = schema.include(trainOptions);
  const program = new Command()
    .exitOverride()
    .argument('<job>')
    .option('--verbose')
    .option('-o <text>')
    .option('--note <text>');
  const flags = addFlags(program, { schema: both, omit: ['-o'] });
  program.parse(
    [
      'job1',
      '-n',
      '4',
      '-le=2',
      '--no-colour',
      '-o',
      'mine',
      '--note',
      '-lr',
      '--conf',
      join(folder, 'flags'),
    ],
    { from: 'user' },
  );
  t.like(program.opts(), { verbose: true, o: 'mine', note: '-lr', colour: undefined });
  t.deepEqual(program.args, ['job1']);

  const env = {
    MY_RC: join(folder, 'myrc'),
    MY_FLAGS: 'name=env,data.train=digits',
    LOCALSGD_FLAGS: 'seed=x',
  };
  const config = await loadConfig({
    schema: both,
    flags,
    env,
    rcVariable: 'MY_RC',
    variable: 'MY_FLAGS',
    defaults: { seed: 7 },
  });
  t.like(config.values, {
    name: 'env',
    log: { level: 'debug', every: 2, colour: false },
    local: { momentum: 0.5 },
  });
  t.like((await train(config)).summary, { round: 3, seed: 7, features: 64, output: null });
});

test('flags work on a subcommand, and a clash is an error that says what to do', async (t) => {
  const program = new Command().exitOverride();
  const flags = addFlags(program.command('fit').action(() => {}));
  program.parse(['fit', '-n-ext-ave', '3', '-bias', 'n', '--opts', 'sync.groups', 'all'], { from: 'user' });
  t.like((await loadConfig({ flags, env: {}, rcFiles: [] })).values, {
    sync: { participants: 3, groups: 'all' },
    model: { bias: false },
  });
  t.throws(() => addFlags(new Command().option('--seed <n>')), {
    code: 'INVALID_ARGUMENT',
    message: /--seed; list it under `omit`/,
  });
});

test("a config's values, all spelt out, train as the config does", async (t) => {
  for (const algorithm of ['distfedpaq', 'diloco', 'choco']) {
    const config = trainOptions.resolve({
      algorithm,
      nodes: 3,
      rounds: 2,
      seed: 1,
      data: { train: 'diabetes' },
      local: { epochs: 1 },
    });
    t.deepEqual((await train(config.values, { onWarning: t.fail })).history, (await train(config)).history);
  }
});

test("a caller's defaults count, give way to the user, and are saved so that the run repeats", async (t) => {
  const output = scratch(t);
  const defaults = {
    seed: 1,
    rounds: 2,
    nodes: 4,
    data: { train: 'diabetes' },
    local: { epochs: 5, batchSize: 16 },
    sync: { groups: 2 },
  };
  const samplesWith = async (values) =>
    (await train(await loadConfig({ defaults, values, env: {}, rcFiles: [] }), { onWarning: t.fail })).summary
      .samples;
  t.is(await samplesWith({ local: { steps: 1 }, output }), 2 * 4 * 16);
  t.is(await samplesWith({ local: { steps: 1 }, algorithm: 'distfedpaq' }), 2 * 4);
  t.is(await samplesWith({ algorithm: 'fedavg' }), 2 * 4 * 35 * 16);
  const repeated = await train(await loadConfig({ file: join(output, 'config.json'), env: {}, rcFiles: [] }));
  t.like(readJson(output, 'summary.json'), repeated.history.at(-1));
});

test('between steps and epochs, a later file or an override wins', async (t) => {
  const folder = scratch(t, { a: '[local]\nsteps = 5', b: '[local]\nepochs = 1' });
  const values = { nodes: 2, rounds: 1, data: { train: 'diabetes' } };
  const config = await loadConfig({ values, env: {}, rcFiles: ['a', 'b'].map((name) => join(folder, name)) });
  t.is((await train(config)).summary.samples, 442);
  config.set('local.epochs', 2);
  t.is((await config.override({ local: { steps: 10 } }, () => train(config))).summary.samples, 20);
});

test('mistakes in calling the library are errors', async (t) => {
  const mistake = { code: 'INVALID_ARGUMENT' };
  for (const sources of ['exp.yaml', null, { files: [] }]) await t.throwsAsync(loadConfig(sources), mistake);
  t.throws(() => option(types.integer(), { help, defualt: 3 }), {
    ...mistake,
    message: /Did you mean "default"/,
  });
  const positive = defineOptions({ a: option(types.integer(), { help, check: (value) => value > 0 }) });
  t.is(positive.resolve({ a: 1 }).values.a, 1);
  t.throws(() => positive.resolve({ a: -1 }), { message: /fails its check/ });
  t.throws(() => Object.assign(schema.resolve().values, { log: {} }), { instanceOf: TypeError });
  t.throws(() => trainOptions.resolve({ output: 0.1 }), { code: 'INVALID_OPTION' });
});
