import { tmpdir } from 'node:os';
import { basename } from 'node:path';
import test from 'ava';
import fc from 'fast-check';
import { defineOptions, option, types } from 'localsgd/config';
import { withPython } from '../data/support.js';
import { askPython, optionsInFile } from './support.js';

const texts = (...keys) =>
  defineOptions(Object.fromEntries(keys.map((key) => [key, option(types.string(), { help: '' })])));
const read = (t, contents, sources) => optionsInFile(t, 'c.ini', contents, sources);
const refuses = (t, contents, message, sources) => t.throwsAsync(read(t, contents, sources), { message });

const WRITE_AND_READ = `
import configparser, io
answer = []
for sections in given:
    writer, reader, out = configparser.ConfigParser(), configparser.ConfigParser(), io.StringIO()
    writer.read_dict(sections)
    writer.write(out)
    reader.read_string(out.getvalue())
    answer.append([out.getvalue(), {name: dict(reader[name]) for name in reader.sections()}])
`;

withPython(test, 'configparser')('what ConfigParser writes is read as ConfigParser reads it', async (t) => {
  const parts = ['a', 'B c', '%%', '%%(x)s', '%(Root)s', '\nd', '\n\ne', 'f;g', 'h#i', '\nC:\\j', 'é', ',k'];
  const text = (...more) =>
    fc.array(fc.constantFrom(...parts, ...more), { maxLength: 5 }).map((chosen) => `x${chosen.join('')}`);
  const section = fc.record({ runName: text(), logTitle: text('%(runName)s') }, { requiredKeys: [] });
  const defaults = fc.record({ Root: fc.constant('/r%%'), runName: text().map((rest) => `%(ROOT)s${rest}`) });
  const files = fc.sample(fc.record({ DEFAULT: defaults, global: section, myTool: section }), {
    seed: 3,
    numRuns: 120,
  });
  const schema = texts('runName', 'logTitle', 'myTool.runName', 'myTool.logTitle');
  for (const [written, sections] of askPython(WRITE_AND_READ, files)) {
    const expected = [...schema.options.keys()]
      .map((key) => [
        key,
        sections[key.includes('.') ? 'myTool' : 'global'][key.split('.').pop().toLowerCase()],
      ])
      .filter(([, value]) => value !== undefined);
    t.deepEqual(await read(t, written, { schema }), Object.fromEntries(expected), written);
  }
});

test('keys and references go in any letter case', async (t) => {
  t.deepEqual(
    await read(t, '[Local]\nbatchsize = 4\nSTEPS = %(batchSize)s\n[global]\nnodes = %(local.BATCHSIZE)s'),
    {
      nodes: 4,
      'local.steps': 4,
      'local.batchSize': 4,
    },
  );
  await refuses(t, '[local]\nbatchsise = 4\nsteps = %(batchsize)s', /"local\.batchsise".*local\.batchSize/);
});

test('declared keys that differ only in case are told apart by their spelling, or named', async (t) => {
  const schema = texts('topK', 'TopK', 'n', 'N');
  t.deepEqual(await read(t, 'topK = 1\nTopK = 2\nN = %(TopK)s', { schema }), {
    topK: '1',
    TopK: '2',
    N: '2',
  });
  const twins = /line 2: "topk" could be topK or TopK, which differ only in case/;
  await refuses(t, '\ntopk = 1', twins, { schema });
  await refuses(t, 'topK = 1\nN = %(topk)s', twins, { schema });
  const { n, warnings } = await read(t, 'n = 1', { schema });
  t.is(n, '1');
  t.regex(warnings[0], /line 1 sets n, not N\. They differ only in case/);
});

test('[DEFAULT] serves each section of the file that has the option, and holds names to refer to', async (t) => {
  const written =
    '[DEFAULT]\nrounds = 2\nrate = 0.5\nlearningrate = %(rate)s\n[local]\n[server]\n[sync]\nrate = 1';
  const expected = { rounds: 2, 'local.learningRate': 0.5, 'server.learningRate': 0.5, 'sync.rate': 1 };
  t.deepEqual(await read(t, written), expected);
  t.deepEqual(await optionsInFile(t, 'piped', '[DEFAULT]\nrounds = 2'), { rounds: 2 });
  // A reference is looked up from the section that inherits it.
  t.like(
    await read(
      t,
      '[local]\nmomentum = 0.1\n[server]\nmomentum = 0.2\n[DEFAULT]\nlearningrate = %(momentum)s',
    ),
    {
      'local.learningRate': 0.1,
      'server.learningRate': 0.2,
    },
  );
  await refuses(
    t,
    '[DEFAULT]\nbatchsize = 4',
    /line 2: "batchsize" in \[DEFAULT\].* Put it under .*\[local\]/,
  );
  await refuses(t, '[DEFAULT]\nnodez = 4', /"nodez" in \[DEFAULT\].* Did you mean "nodes"/);
});

test('an indented line goes on with a value, and a list may have an item on each', async (t) => {
  const options = await read(
    t,
    [
      '[data]\nignore = a\n\tb, c, ; why\n\t# none\n\n\td\ntrain =\n\tone.csv\n\ttwo.csv',
      'labelmap = yes=1,\n\tmissing=0\npartition =\n\tdirichlet:0.5',
      '[model]\nhidden = [\n\t{\n\t"name": "first",\n\t"size": 3\n\t}\n\t]',
    ].join('\n'),
  );
  t.like(options, {
    'data.ignore': ['a', 'b', 'c', 'd'],
    'data.labelMap': { yes: '1', missing: '0' },
    'data.partition': 'dirichlet:0.5',
    'model.hidden': [{ name: 'first', size: 3 }],
  });
  t.deepEqual(
    options['data.train'].map((path) => basename(path)),
    ['one.csv', 'two.csv'],
  );
  t.deepEqual(await read(t, '[model]\nhidden = 8\n  4\n[data]\nlabelMap =\n  a=1\n  b=2'), {
    'data.labelMap': { a: '1', b: '2' },
    'model.hidden': [8, 4],
  });
  await refuses(t, 'output = runs\n  oops', /line 1: output is a path, but an indented line goes on/);
  await refuses(t, 'nodes = 1\n  2', /nodes .* must be a whole number.*"1\\n2"/);
});

test('an indented key or heading is still one, and a misspelt one does not join the value above', async (t) => {
  t.deepEqual(
    await read(
      t,
      'nodes = 2\n  [data]\n   delimiter = ,\n    ignore =\n     skiprows: 1\n\t\t\t\t\t\ttask=auto',
    ),
    {
      nodes: 2,
      'data.ignore': [],
      'data.task': 'auto',
      'data.delimiter': ',',
      'data.skipRows': 1,
    },
  );
  await refuses(t, '[data]\nignore = a\n  targit = y', /line 3 sets "data\.targit", which is no option/);
});

test('%% is a percent sign, and a value may start with ; or #', async (t) => {
  t.deepEqual(
    await read(t, '[data]\nignore = 5%%, %%(USER)s, 7%\ndelimiter = ;\ntarget = #id\nfeatures = ; none'),
    {
      'data.target': ['#id'],
      'data.features': [],
      'data.ignore': ['5%', '%(USER)s', '7%'],
      'data.delimiter': ';',
    },
  );
});

test('a reference that cannot be expanded is an error that names the line and the cause', async (t) => {
  const unset = /c\.ini, line 2: "output" needs "%\(LSCRATCH\)s", but the variable LSCRATCH is not set/;
  await refuses(t, '[global]\noutput = %(LSCRATCH)s/runs', unset);
  await refuses(t, '[global]\noutput = %(LSCRATCH)s/runs', unset, { env: { LSCRATCH: '' } });
  await refuses(t, 'output = %(HOME)s', /"%\(HOME\)s", but that is neither a key/, { env: { HOME: '/h' } });
  await refuses(t, 'output = %(USER)/runs', /"%\(USER" with no "\)s"/);
  await refuses(t, 'output = %(seed)s\nseed = %(output)s', /refers to itself: output → seed → output/);
  const chain = (length, times) =>
    `output = %(k${length})s\n[DEFAULT]\nk0 = x\n${Array.from({ length }, (_, i) => `k${i + 1} = ${`%(k${i})s`.repeat(times)}`).join('\n')}`;
  await refuses(t, chain(40, 2), /expands to over 65,536 characters/);
  await refuses(t, chain(20_000, 1), /more than 100 references/);
});

test('a built-in name gives way to [DEFAULT], but not to a key in another case', async (t) => {
  const sources = { schema: texts('user', 'tmp', 'a'), env: { USER: 'me', TMP: '' } };
  t.deepEqual(await read(t, 'a = %(USER)s\n[DEFAULT]\nuser = you', sources), { a: 'you', user: 'you' });
  t.deepEqual(await read(t, 'tmp = %(TMP)s/x', sources), { tmp: `${tmpdir()}/x` });
  const { a, warnings } = await read(t, 'user = you\na = %(USER)s %(user)s', sources);
  t.is(a, 'me you');
  t.regex(warnings[0], /line 2: %\(USER\)s is taken as the built-in name.*write %\(user\)s/);
});
