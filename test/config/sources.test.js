import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import test from 'ava';
import { Command } from 'commander';
import fc from 'fast-check';
import { LocalSgdError } from 'localsgd';
import { addFlags, defineOptions, loadConfig, option, types } from 'localsgd/config';
import { prepareJob } from '../../dist/run/setup/prepare-job.js';
import { scratch } from '../support/command.js';
import { optionsSet } from './support.js';

const text = (flag) => option(types.string(), { help: '', flags: flag ? [flag] : [] });
const schema = defineOptions({
  a: text('--a'),
  b: text('-bb'),
  's.c': text(),
  's.t.d': text(),
  file: option(types.path(), { help: '', flags: ['--file'] }),
});

const load = (sources) => optionsSet({ schema, ...sources });
const fromVariable = (value) => load({ variable: 'FLAGS', env: { FLAGS: value } });
const fromFile = (t, name, contents, env) =>
  load({ file: join(scratch(t, { [name]: contents }), name), env });

async function fromWords(words) {
  const program = new Command().exitOverride().configureOutput({ outputError: () => {} });
  const flags = addFlags(program, { schema });
  program.parse(words, { from: 'user' });
  return load({ flags });
}

test('the variable has shell quoting, keeps backslashes, and lets the last entry win', async (t) => {
  t.deepEqual(await fromVariable(`a="x, y=z",b='it''s "so"' , s.c = 1 2,,`), {
    a: 'x, y=z',
    b: 'its "so"',
    's.c': '1 2',
  });
  t.deepEqual(await fromVariable('a=C:\\new\\table.csv,b="\\\\host\\my dir\\",s.c="x"'), {
    a: 'C:\\new\\table.csv',
    b: '\\\\host\\my dir\\',
    's.c': 'x',
  });
  t.deepEqual(await fromVariable('a="say \\"hi\\", then go",b=1,b=k=v'), {
    a: 'say "hi", then go',
    b: 'k=v',
  });
  const { warnings, ...rest } = await fromVariable('a,b=,s.c=1');
  t.deepEqual([rest, warnings.length], [{ 's.c': '1' }, 2]);
  t.regex(warnings[0], /^FLAGS has an entry with no value, "a"/);
  await t.throwsAsync(fromVariable('a="x'), { message: /quote in FLAGS is never closed/ });
  await t.throwsAsync(fromVariable('__proto__.x=1'), { code: 'UNKNOWN_OPTION', message: /from FLAGS/ });
});

const FILES = {
  'c.json': '{"a": "é 1", "s": {"c": 2, "t": {"d": "x;y#z"}}}',
  'loose.json': '{\n// mine\n"a": "é 1", "s.c": 2, "s": {"t.d": "x;y#z",}, "resolved": {"b": 1},}',
  'c.yaml': 'a: é 1 # note\nb:\ns:\n  c: 2\n  t: {d: "x;y#z"}\n',
  'c.toml': 'a = "é 1"\n[s]\nc = 2\nt.d = "x;y#z"\n',
  'c.ini': '; note\n[global]\na = é 1 ; note\n# note\n[s] # note\nc: "2"\n[s.t]\nd=x;y#z\n',
};
for (const [name, contents] of Object.entries(FILES)) {
  test(`${name} reads alike with a BOM, CRLF, in other encodings and with no extension; empty is fine`, async (t) => {
    const windows = `\ufeff${contents.replaceAll('\n', '\r\n')}`;
    for (const saved of [
      contents,
      windows,
      contents.replaceAll('\n', '\r'),
      Buffer.from(windows, 'utf16le'),
      Buffer.from(contents, 'latin1'),
    ]) {
      t.deepEqual(await fromFile(t, name, saved), { a: 'é 1', 's.c': '2', 's.t.d': 'x;y#z' });
    }
    t.deepEqual(await fromFile(t, 'piped', contents), await fromFile(t, name, contents));
    for (const empty of ['', '\ufeff', ' \r\n']) t.deepEqual(await fromFile(t, name, empty), {});
  });

  test(`${name}, cut or altered, gives only clean errors`, async (t) => {
    const damage = fc.tuple(fc.nat(contents.length), fc.nat(6), fc.string({ maxLength: 3 }));
    const property = fc.asyncProperty(damage, ([at, cut, inserted]) =>
      fromFile(t, name, contents.slice(0, at) + inserted + contents.slice(at + cut)).then(
        () => true,
        (problem) =>
          problem instanceof LocalSgdError &&
          problem.message.includes(name) &&
          !problem.message.includes('\n'),
      ),
    );
    await t.notThrowsAsync(fc.assert(property, { seed: 6, numRuns: 80 }));
  });
}

test('a syntax error names the file and the line', async (t) => {
  for (const [name, contents] of Object.entries({
    'c.json': '{\n"a": 1\n"b": 2}',
    'c.yaml': 'a: 1\nb: 2\na: 3',
    'c.toml': '\n\na = x',
    'c.ini': '\n[s]\nc',
  })) {
    await t.throwsAsync(fromFile(t, name, contents), {
      code: 'INVALID_OPTION',
      message: new RegExp(`${name} is not valid.*line 3`),
    });
  }
  await t.throwsAsync(fromFile(t, 'c.json', '{"s": {"c": 1},\n"s": {}}'), {
    message: /"s" is repeated at line 2/,
  });
  await t.throwsAsync(fromFile(t, 'c.json', '[1]'), { message: /must be an object/ });
  await t.throwsAsync(load({ file: join(scratch(t), 'none.json') }), {
    code: 'READ_FAILED',
    message: /none\.json: no such file/,
  });
});

test('a syntax error quotes its line, and names a character that cannot be seen', async (t) => {
  await t.throwsAsync(fromFile(t, 'c.json', '{\n  "a": NaN\n}'), { message: /line 2, column 8: .*NaN/ });
  for (const [name, contents] of [
    ['c.yaml', 'a:\u00a01\nb: 2'],
    ['c.toml', 'a =\u00a01'],
  ]) {
    await t.throwsAsync(fromFile(t, name, contents), { message: /invisible character U\+00A0/ });
  }
});

test('__proto__ is an unknown key in every format', async (t) => {
  for (const [name, contents] of [
    ['c.json', '{"__proto__": {"x": 1}}'],
    ['c.json', '{"__proto__": {"x": 1},}'],
    ['c.yaml', '__proto__:\n  x: 1'],
    ['c.toml', '[__proto__]\nx = 1'],
    ['c.ini', '[__proto__]\nx = 1'],
    ['c.ini', '__proto__ = 1'],
  ]) {
    await t.throwsAsync(fromFile(t, name, contents), { code: 'UNKNOWN_OPTION', message: /"__proto__/ });
  }
  await t.throwsAsync(fromFile(t, 'c.ini', '[constructor]\nx = 1'), { code: 'UNKNOWN_OPTION' });
  t.deepEqual([{}.x, Object.x], [undefined, undefined]);
});

test('INI values expand other keys and the built-in names, but no other variable', async (t) => {
  const env = { USER: 'someone', LSCRATCH: '/fast', TMP: '/t', SECRET: 'no' };
  t.deepEqual(
    await fromFile(
      t,
      'c.ini',
      '[global]\na = %(USER)s-%(PID)s\nb = %(s.c)s%(TMP)s\n[s]\nc = %(LSCRATCH)s/%(a)s\nt.d = %(c)s 5%',
      env,
    ),
    {
      a: `someone-${process.pid}`,
      b: `/fast/someone-${process.pid}/t`,
      's.c': `/fast/someone-${process.pid}`,
      's.t.d': `/fast/someone-${process.pid} 5%`,
    },
  );
  t.deepEqual(await fromFile(t, 'c.ini', 'a = C:\\new\\\\x'), { a: 'C:\\new\\\\x' });
  await t.throwsAsync(fromFile(t, 'c.ini', 'a = %(SECRET)s', env), { message: /neither a key/ });
});

test('a later rc file wins, a listed one that is missing gets a warning, and paths start at their file', async (t) => {
  const folder = scratch(t, { one: 'a = 1\nb = 1\nfile = ~/x', 'sub/two': 'b = 2\nfile = ../y' });
  const listing = (...names) => ({
    rcVariable: 'RC',
    rcFiles: [join(folder, 'one'), join(folder, 'none')],
    env: { RC: names.map((name) => join(folder, name)).join(delimiter) },
  });
  t.deepEqual(await load(listing('one', 'sub/two')), { a: '1', b: '2', file: join(folder, 'y') });
  t.deepEqual(await load({ ...listing(), env: {} }), { a: '1', b: '1', file: join(homedir(), 'x') });
  t.deepEqual(await load(listing()), {});
  t.regex((await load(listing('none'))).warnings[0], /RC lists .*none, which does not exist/);
});

test('--conf stands for the flags in its file, with quotes, comments and further files', async (t) => {
  const folder = scratch(t, {
    main: '\ufeff# it\'s mine\r\n--a "x #y" -bb 1 \\\r\n  --conf sub/more # why\r\n',
    'sub/more': "-bb=run#2 --file 'my data.csv' --opts s.c C:\\new s.t.d -1",
    loop: '--conf sub/../back',
    back: '--conf loop',
    typo: '--a 1\n--fil x',
  });
  const [main, loop, typo] = ['main', 'loop', 'typo'].map((name) => join(folder, name));
  const expected = {
    a: 'x #y',
    b: 'run#2',
    's.c': 'C:\\new',
    's.t.d': '-1',
    file: join(folder, 'sub/my data.csv'),
  };
  t.deepEqual(await fromWords(['--a', '0', '--conf', main]), expected);
  t.deepEqual(await fromWords(['--conf', main, '--conf', main, '--a', '0']), { ...expected, a: '0' });
  await t.throwsAsync(fromWords(['--conf', loop]), {
    code: 'INVALID_OPTION',
    message: /cycle: .*loop → .*back → .*loop/,
  });
  await t.throwsAsync(fromWords(['--conf', typo]), {
    message: /typo, line 2: "--fil" is not a known flag\. Did you mean "--file"/,
  });
  await t.throwsAsync(fromWords(['--opts', 'a']), { message: /needs a key and a value/ });
  await t.throwsAsync(fromWords(['--a', '-bb', '1']), { message: /--a needs a value/ });
});

test('from the variable, an option that does not fit the protocol is only a warning, and has no effect', async (t) => {
  const settle = async (flags, values) => {
    const warnings = [];
    const config = await loadConfig({
      env: { LOCALSGD_FLAGS: flags },
      rcFiles: [],
      values: { nodes: 3, data: { train: 'diabetes' }, ...values },
    });
    return {
      job: await prepareJob(config, 1, (_, message) => warnings.push(message)),
      warnings: warnings.join('\n'),
    };
  };
  const ignored = await settle('sync.matrix=none.csv,sync.protocol=mesh', { algorithm: 'fedavg' });
  t.like(ignored.job.sync, { protocol: 'server', matrix: undefined });
  t.regex(ignored.warnings, /sync\.protocol is ignored.*\nsync\.matrix \(from LOCALSGD_FLAGS\) is ignored/);
  t.is((await settle('algorithm=fedavg', { sync: { protocol: 'mesh' } })).job.sync.protocol, 'mesh');
  t.like((await settle('local.epochs=2', { local: { steps: 3 } })).job.local, {
    steps: 3,
    epochs: undefined,
  });
  t.like((await settle('local.steps=3', { local: { epochs: 2 } })).job.local, { epochs: 2 });
  t.regex(
    (await settle('', { local: { optimizer: 'adamw', momentum: 0.5 } })).warnings,
    /local\.momentum .* is ignored: local\.optimizer is adamw/,
  );
});
