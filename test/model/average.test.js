import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, train } from 'localsgd';
import { averageFiles } from '../../dist/model/averaging/average-files.js';
import { encodeSafetensors } from '../../dist/model/files/safetensors.js';
import { BFLOAT16, FLOAT16 } from '../../dist/support/half.js';
import { file, fixture, refuses } from '../data/support.js';
import { assertRefused, command, readTensors, scratch } from '../support/command.js';
import { assertClose, indices, randomSource } from '../support/numbers.js';

function contentsOf(path) {
  const bytes = readFileSync(path);
  const start = 8 + Number(bytes.readBigUInt64LE(0));
  return { header: JSON.parse(bytes.toString('utf8', 8, start)), body: bytes.toString('hex', start) };
}

function tensorFile(t, values, { name = 'w', dtype = 'F32', shape = [values.length] } = {}) {
  return file(t, Buffer.concat([...encodeSafetensors([{ name, dtype, shape, chunks: [values] }], {})]));
}

test("the average of Python's files is NumPy's, bit for bit, in each dtype", async (t) => {
  const cwd = scratch(t);
  const { code, stderr } = await command(cwd, [
    'average',
    fixture('a.safetensors'),
    fixture('b.safetensors'),
    '--weights',
    '3,1',
    '--output',
    'out',
  ]);
  t.is(code, 0, stderr);
  t.deepEqual(contentsOf(join(cwd, 'out')), contentsOf(fixture('mean.safetensors')));
});

test('every 16-bit value survives, and halfway values round to even', (t) => {
  for (const [format, infinity, one] of [
    [FLOAT16, 0x7c00, 0x3c00],
    [BFLOAT16, 0x7f80, 0x3f80],
  ]) {
    const patterns = Uint16Array.from({ length: infinity + 1 }, (_, bits) => bits);
    const values = Float64Array.from(format.decode(patterns));
    t.deepEqual([values[one], values[infinity]], [1, Infinity]);
    t.true(format.encode(values.map((value) => -value)).every((bits, i) => bits === 0x8000 + i));
    const halfway = values.subarray(0, -2).map((value, i) => (value + values[i + 1]) / 2);
    t.true(format.encode(halfway).every((bits, i) => bits === i + (i % 2)));
  }
});

test('a tensor larger than one piece is averaged whole, and a file of weight 0 is not read', async (t) => {
  const ramp = Float32Array.from({ length: 600_000 }, (_, i) => i);
  const paths = [ramp, ramp.map((value) => 3 * value), ramp.map(() => Number.NaN)].map((values) =>
    tensorFile(t, values),
  );
  const output = join(scratch(t), 'out');
  await averageFiles(paths, [1, 1, 0], output);
  const { w } = readTensors(output);
  t.true(w.length === ramp.length && w.every((value, i) => value === 2 * i));
});

test('a mismatch or a NaN is named, and nothing is written', async (t) => {
  const [folder, pair] = [scratch(t), Float32Array.of(1, 2)];
  const first = tensorFile(t, pair);
  const average = (other, output = join(folder, 'out')) => averageFiles([first, other], [1, 1], output);
  await refuses(
    t,
    average(tensorFile(t, pair, { shape: [2, 1] })),
    /"w" is F32 \[2\] in .* but F32 \[2,1\] in/,
  );
  await refuses(t, average(tensorFile(t, pair, { dtype: 'I32' })), /but I32 \[2\] in/);
  await refuses(t, average(tensorFile(t, pair, { name: 'v' })), /but absent in/);
  await refuses(t, average(tensorFile(t, Float32Array.of(1, Number.NaN))), /"w" of .* holds NaN/);
  await refuses(t, average(tensorFile(t, pair), first), /would replace an input/, 'OUTPUT_UNAVAILABLE');
  await assertRefused(
    t,
    folder,
    ['average', first, first, '--weights', '1', '-o', 'out'],
    /each of the 2 files/,
  );
  t.deepEqual(readdirSync(folder), []);
});

function bytesFile(t, tensors) {
  const sources = Object.entries(tensors).map(([name, [dtype, shape, values]]) => ({
    name,
    dtype,
    shape,
    chunks: [values],
  }));
  return file(t, Buffer.concat([...encodeSafetensors(sources, {})]));
}

test('floats of 8 bits or fewer pass through where they agree, and complex numbers are averaged', async (t) => {
  const output = join(scratch(t), 'out');
  const eights = ['E4M3', 'E4M3FNUZ', 'E5M2', 'E5M2FNUZ', 'E8M0'].map((name) => [`F8_${name}`, 3]);
  for (const [dtype, count] of [['F4', 6], ['F6_E2M3', 4], ['F6_E3M2', 4], ...eights]) {
    const site = (last, real) =>
      bytesFile(t, {
        z: ['C64', [1], Float32Array.of(real, -real)],
        q: [dtype, [count], Uint8Array.of(1, 2, last)],
      });
    await averageFiles([site(9, 5), site(3, 1), site(3, 3)], [0, 1, 1], output, t.fail);
    t.deepEqual(contentsOf(output), contentsOf(site(3, 2)));
    t.deepEqual(contentsOf(output).header.q, { dtype, shape: [count], data_offsets: [8, 11] });
    const differing = averageFiles([site(3, 1), site(4, 1)], [1, 1], output, t.fail);
    await refuses(t, differing, new RegExp(`"q" is ${dtype}, and differs between`));
  }
  const odd = bytesFile(t, { q: ['F4', [3], Uint8Array.of(1, 2)] });
  await refuses(t, averageFiles([odd, odd], [1, 1], output), /not a whole safetensors file/);
});

test('whole numbers that differ are named with what was kept, and no metadata is added', async (t) => {
  const cwd = scratch(t);
  const site = (steps, shift) =>
    bytesFile(t, {
      steps: ['I64', [], BigInt64Array.of(steps)],
      w: ['F32', [1], Float32Array.of(1)],
      shift: ['I16', [1], Int16Array.of(shift)],
      ids: ['U8', [2], Uint8Array.of(4, 5)],
    });
  const [a, b] = [site(2n ** 60n + 1n, -3), site(20n, 7)];
  const { code, stderr } = await command(cwd, ['average', a, b, '-o', 'out']);
  t.is(code, 0, stderr);
  t.true(stderr.includes(`Kept from ${a}: "steps" = 1152921504606846977 and "shift" = -3.\n`), stderr);
  t.deepEqual(readFileSync(join(cwd, 'out')), readFileSync(a));
  t.deepEqual(Object.keys(contentsOf(join(cwd, 'out')).header), ['steps', 'w', 'shift', 'ids']);
});

test('our own models average only where their weights mean the same', async (t) => {
  const folder = scratch(t);
  let count = 0;
  const run = async (text) => {
    const output = join(folder, String(count++));
    await train({ nodes: 1, rounds: 2, seed: 1, output, data: { train: file(t, text), standardize: false } });
    return output;
  };
  const [a, b] = ['n,c,y\n1,u,p\n3,v,q\n', 'n,c,y\n4,u,q\n8,v,p\n'];
  const [first, second, output] = [await run(a), await run(b), join(folder, 'mean')];
  const average = (...paths) => averageFiles(paths, [3, 1], output);
  await average(first, second);
  const [one, two, mean] = await Promise.all([first, second, output].map(loadModel));
  t.deepEqual(
    mean.weights,
    one.weights.map((weight, i) => 0.75 * weight + 0.25 * two.weights[i]),
  );
  t.deepEqual(mean.predictProbabilities([[null, 'u']]), mean.predictProbabilities([[3, 'u']]));
  await refuses(t, average(first, await run(b.replace('q', 'r'))), /differ in their classes/);
  await refuses(t, average(first, await run(b.replace('v', 'w'))), /differ in their categories/);
  await refuses(t, average(first, join(first, 'checkpoint.safetensors')), /"checkpoint" file/);
});

/** A site's table. Its columns lie elsewhere, and spread otherwise, than those of another `shift`. */
function siteTable(shift, targetOf) {
  const next = randomSource(shift + 1);
  const rows = indices(100).map((row) => {
    const [u, v] = [next(), next()];
    return [900 + shift * 40 + 100 * u, 'ab'[row % 2], (1 + shift) * v, targetOf(u + 0.4 * shift, v)].join();
  });
  return `u,kind,v,y\n${rows.join('\n')}\n`;
}
const verdict = (u) => (u > 0.3 ? 'yes' : 'no');
const amount = (u, v) => 50 + 30 * u - 7 * v;

async function siteModel(t, shift, targetOf, { data, ...options } = {}) {
  const output = scratch(t);
  const rows = file(t, siteTable(shift, targetOf));
  await train({
    nodes: 1,
    algorithm: 'fedavg',
    rounds: 20,
    seed: 1,
    output,
    data: { train: rows, ...data },
    ...options,
  });
  return output;
}

test('models with unlike scaling average to the mean of their answers', async (t) => {
  const rows = [
    [800, 'a', -1],
    [950, 'b', 0.3],
    [1100, 'a', 2],
  ];
  const logits = (model) => model.predictProbabilities(rows).map(([no, yes]) => Math.log(yes / no));
  const values = (model) => model.predict(rows);
  const unscaled = { data: { standardize: false }, local: { learningRate: 1e-7 } };
  // With no activation and one output layer, a network too is linear in its first layer.
  const frozen = {
    rounds: 1,
    model: { hidden: [{ size: 3, act: 'linear' }], output: { paramAttr: { frozen: true } } },
  };
  for (const [targetOf, answersOf, own, other] of [
    [amount, values, {}, {}],
    [amount, values, {}, unscaled],
    [amount, values, { model: { bias: false } }, { model: { bias: false } }],
    [verdict, logits, { rounds: 1 }, { rounds: 1 }],
    [verdict, logits, frozen, frozen],
  ]) {
    const paths = [await siteModel(t, 0, targetOf, own), await siteModel(t, 2, targetOf, other)];
    const output = join(scratch(t), 'mean');
    await averageFiles(paths, [3, 1], output, t.fail);
    const [a, b, mean] = (await Promise.all([...paths, output].map(loadModel))).map(answersOf);
    assertClose(
      t,
      mean,
      a.map((answer, i) => 0.75 * answer + 0.25 * b[i]),
      1e-5,
    );
  }
});

test('networks with unlike scaling average, and unlike starts are named', async (t) => {
  const cwd = scratch(t);
  const options = { model: { hidden: [5] } };
  const [a, b, apart] = [
    await siteModel(t, 0, amount, options),
    await siteModel(t, 1, amount, options),
    await siteModel(t, 1, amount, { ...options, seed: 2 }),
  ];
  const average = (...words) => command(cwd, ['average', ...words, '-o', 'mean']);
  t.regex((await average(a, b)).stderr, /^Wrote /);
  t.regex((await average(a, apart)).stderr, /^warning: .* did not share a start/);
});
