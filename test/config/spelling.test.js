import { basename } from 'node:path';
import test from 'ava';
import { defineOptions, option, types } from 'localsgd/config';
import { optionsInFile } from './support.js';

const FILES = {
  'c.yaml': [
    ['007', '0.5', '1.10', '1e3', '0x1F', '+5', '.5', '-0', '12345678901234567890', '.inf'],
    (word) =>
      `output: ${word}\nrounds: 0x10\nlocal: {learningRate: 1.0e-1}\nmodel: {hidden: [{size: 2.0}]}\ndata:\n  target: ${word}\n  ignore: [1.1, ${word}]\n  labelMap: {${word}: 1.1, a: ${word}}`,
  ],
  'c.toml': [
    ['1.10', '1e3', '0x1F', '+5', '1_000', '2.0', 'inf'],
    (word) =>
      `output = ${word} # it's 1.0\nrounds = 0x10\nlocal.learningRate = 1.0e-1\nmodel.hidden = [{size = 2.0}]\n[data]\ntarget = ${word}\nignore = [\n1.1,\n${word}\n]\nlabelMap = {"${word}" = 1.1, a = ${word}}`,
  ],
  'c.json': [
    ['1.10', '1e3', '2.0', '-0', '12345678901234567890'],
    (word) =>
      `{"output": ${word}, "rounds": 16.0, "local": {"learningRate": 1.0e-1}, "model.hidden": [{"size": 2.0}], "data": {"target": ${word}, "ignore": [1.1, ${word}], "labelMap": {"${word}": 1.1, "a": ${word}}}}`,
  ],
};
for (const [name, [words, contents]] of Object.entries(FILES)) {
  test(`in ${name}, text gets a number as it was written, and a numeric option its value`, async (t) => {
    for (const word of words) {
      const { output, ...rest } = await optionsInFile(t, name, contents(word));
      t.is(basename(output), word);
      t.deepEqual(rest, {
        rounds: 16,
        'local.learningRate': 0.1,
        'model.hidden': [{ size: 2 }],
        'data.target': [word],
        'data.ignore': ['1.1', word],
        'data.labelMap': { [word]: '1.1', a: word },
      });
    }
  });
}

test("a layer's name keeps its spelling, and its size is a number", async (t) => {
  t.deepEqual(await optionsInFile(t, 'c.yaml', 'model: {hidden: [{name: 007, size: 007}]}'), {
    'model.hidden': [{ name: '007', size: 7 }],
  });
});

test('digits and quotes inside TOML strings are left alone', async (t) => {
  const written = `[data]\nignore = ["a\\" 1.0", 'b" 1.0\\', """c "1.0" 2""", '''d '1.0' 2''', 1.0]`;
  t.deepEqual(await optionsInFile(t, 'c.toml', written), {
    'data.ignore': ['a" 1.0', 'b" 1.0\\', 'c "1.0" 2', "d '1.0' 2", '1.0'],
  });
});

test('YAML labels that would be one value stay apart, also through aliases and merges', async (t) => {
  const written =
    'rounds: &n 010\ndata:\n  target: *n\n  labelMap: {<<: {7: a}, 007: b, True: FALSE, null: c}';
  t.deepEqual(await optionsInFile(t, 'c.yaml', written), {
    rounds: 10,
    'data.target': ['010'],
    'data.labelMap': { 7: 'a', '007': 'b', True: 'FALSE', null: 'c' },
  });
  await t.throwsAsync(optionsInFile(t, 'c.yaml', 'nodes: 1.50'), { message: /got 1\.50\.$/ });
  await t.throwsAsync(optionsInFile(t, 'c.yaml', 'output: True'), { message: /must be a folder.*got True/ });
  await t.throwsAsync(optionsInFile(t, 'c.yaml', 'model: {hidden: &a [*a]}'), {
    message: /\*a stands inside/,
  });
});

test("a caller's types get the spelling too, and plain numbers where they keep those", async (t) => {
  const schema = defineOptions({
    version: option(types.choice('1.1', '1.10', '1.2'), { help: '' }),
    mixed: option(types.list(types.either(types.integer(), types.string())), { help: '' }),
    anything: option({ expects: 'anything', parse: (raw) => raw }, { help: '' }),
    half: option(
      { expects: 'a number', parse: (raw) => (Number.isFinite(raw) ? raw / 2 : undefined) },
      { help: '' },
    ),
  });
  const written = 'version: 1.10\nmixed: [0x1F, 1.10]\nanything: {a: [1e3, True]}\nhalf: 3.0';
  t.deepEqual(await optionsInFile(t, 'c.yaml', written, { schema }), {
    version: '1.10',
    mixed: [31, '1.10'],
    anything: { a: [1000, true] },
    half: 1.5,
  });
  await t.throwsAsync(optionsInFile(t, 'c.yaml', 'version: 1.20', { schema }), { message: /got 1\.20/ });
});
