import test from 'ava';
import fc from 'fast-check';
import { defineOptions, option, types } from 'localsgd/config';
import { withPython } from '../data/support.js';
import { askPython, optionsSet } from './support.js';

const text = option(types.string(), { help: '' });
const schema = defineOptions({ a: text, b: text, 's.c': text });
const read = (value) => optionsSet({ schema, variable: 'FLAGS', env: { FLAGS: value } });

const SPLIT = `
import shlex
answer = []
for text in given:
    words = shlex.shlex(text, posix=True)
    words.whitespace, words.whitespace_split = ',', True
    answer.append(dict(word.strip().split('=', 1) for word in words if word.strip()))
`;

withPython(test, 'shlex')('the variable splits as shlex does for THEANO_FLAGS', async (t) => {
  const parts = [
    'x',
    '1 2',
    'k=v',
    '""',
    '"p, #q"',
    `'r,"\\s'`,
    `"it's"`,
    '"t\\"u"',
    '\\,3;',
    '\\ y',
    '\\"z',
    "\\'z",
  ];
  const value = fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength: 3 });
  const entry = fc
    .tuple(fc.constantFrom('', ' ', '\n', '# why, a=0\n', '"",'), fc.constantFrom('a', 'b', 's.c'), value)
    .map(([before, key, chosen]) => `${before}${key}=v${chosen.join('')}`);
  const listing = fc
    .tuple(fc.array(entry, { maxLength: 3 }), fc.constantFrom(',', ',,'), fc.constantFrom('', ',', ' # end'))
    .map(([entries, comma, end]) => entries.join(comma) + end);
  const inputs = fc.sample(listing, { seed: 2, numRuns: 2000 });
  const expected = askPython(SPLIT, inputs);
  for (const [index, input] of inputs.entries()) {
    const { warnings: _, ...options } = await read(input);
    t.deepEqual(options, expected[index], input);
  }
});

test('a backslash escapes a comma, a space or a quote, but not in a Windows path', async (t) => {
  t.deepEqual(await read(String.raw`a=64\,32,b=my\ runs,s.c=it\'s \"so\"`), {
    a: '64,32',
    b: 'my runs',
    's.c': `it's "so"`,
  });
  for (const path of ['C:\\', 'runs\\', '\\\\host\\dir\\', 'C:\\ x', 'C:\\my #1\\#2', 'run#2'])
    t.deepEqual(await read(`a=${path},b=1, s.c=${path}`), { a: path, b: '1', 's.c': path });
  t.deepEqual(await read(String.raw`a=runs\"x, y",b=C:\'z'`), { a: 'runs\\x, y', b: 'C:\\z' });
  t.regex((await read(String.raw`a=C:\runs\,b`)).warnings[0], /no value, "b"/);
});

test('empty quotes are a value, and a comment that cuts an entry short gets a warning', async (t) => {
  t.deepEqual(await read(`a="",# b=1, it's off\n s.c=2`), { a: '', 's.c': '2' });
  const { warnings, ...options } = await read('a=item #2,b=1');
  t.deepEqual(options, { a: 'item' });
  t.regex(warnings[0], /^In FLAGS, "#2,b=1" is taken as a comment\. Quote/);
});
