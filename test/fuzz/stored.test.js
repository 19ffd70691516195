// Damage to the files that the package writes and reads back.
import { createHash } from 'node:crypto';
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { loadModel, Trainer, train } from 'localsgd';
import { averageFiles } from '../../dist/model/averaging/average-files.js';
import { encodeSafetensors } from '../../dist/model/files/safetensors.js';
import { pageOf } from '../../dist/report/html.js';
import { contentOfRun } from '../../dist/report/of-run.js';
import { readRun } from '../../dist/report/read/run.js';
import { scratch } from '../support/command.js';
import { fuzz, mutateBytes, mutateJson, mutateText } from '../support/fuzz.js';
import { indices } from '../support/numbers.js';

const quiet = () => {};

function headerAndBody(bytes) {
  const start = 8 + Number(bytes.readBigUInt64LE(0));
  return [bytes.toString('utf8', 8, start), bytes.subarray(start)];
}

function joined(header, body) {
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(Buffer.byteLength(header)));
  return Buffer.concat([length, Buffer.from(header), body]);
}

/** A copy in which `change` has been at one entry of the metadata. */
function withMetadata(bytes, key, change) {
  const [text, body] = headerAndBody(bytes);
  const header = JSON.parse(text);
  header.__metadata__[key] = JSON.stringify(change(JSON.parse(header.__metadata__[key])));
  return joined(JSON.stringify(header), body);
}

/** A copy in which `change` has been at one tensor's bytes, and the others have moved up. */
function withTensor(bytes, changed, change) {
  const [text, body] = headerAndBody(bytes);
  const { __metadata__: metadata, ...entries } = JSON.parse(text);
  const tensors = Object.entries(entries).map(([name, { dtype, shape, data_offsets: offsets }]) => {
    const old = Buffer.from(body.subarray(...offsets));
    const own = name === changed ? Buffer.from(change(old)) : old;
    return { name, dtype, shape: dtype === 'U8' ? [own.length] : shape, chunks: [own] };
  });
  return Buffer.concat([...encodeSafetensors(tensors, metadata)]);
}

function signed(bytes) {
  const rest = bytes.subarray(0, -32);
  return Buffer.concat([rest, createHash('sha256').update(rest).digest()]);
}

function damaged(random, bytes) {
  const [text, body] = headerAndBody(bytes);
  const header = JSON.parse(text);
  const { __metadata__: metadata, ...tensors } = header;
  const inMetadata = () => {
    const key = random.pick(Object.keys(metadata).filter((name) => metadata[name].startsWith('{')));
    return withMetadata(bytes, key, (value) => mutateJson(random, value));
  };
  return random.pick([
    () => mutateBytes(random, bytes),
    () => joined(mutateText(random, text), body),
    () => joined(JSON.stringify(mutateJson(random, header)), body),
    () => withTensor(bytes, random.pick(Object.keys(tensors)), (old) => mutateBytes(random, old)),
    inMetadata,
    inMetadata,
    inMetadata,
  ])();
}

async function smallRun(t, own = {}, targetOf = (row) => 'pqr'[row % 3]) {
  const rows = indices(24).map((row) => `${Math.sin(row)},${'uv'[row % 2]},${targetOf(row)}\n`);
  const folder = scratch(t, { 'rows.csv': `n,c,y\n${rows.join('')}` });
  const data = { train: join(folder, 'rows.csv'), testFraction: 0.25 };
  const options = { nodes: 3, rounds: 3, seed: 1, threads: 1, data, ...own };
  await train({ ...options, output: join(folder, 'run') });
  const pathOf = (name) => join(folder, 'run', `${name}.safetensors`);
  const [model, checkpoint] = ['model', 'checkpoint'].map((name) => readFileSync(pathOf(name)));
  return { folder, options, pathOf, model, checkpoint, path: join(folder, 'damaged') };
}

/** Each use gets its turn, also where an earlier one refuses the file. */
async function fuzzEach(t, rounds, prepare, uses) {
  for (const use of uses) {
    const counts = await fuzz(t, rounds, (random) => use(prepare(random), random));
    t.true(counts.accepted > 0, 'the damage never let a file through');
  }
}

test.serial('safetensors from elsewhere', async (t) => {
  const tensors = [
    { name: 'steps', dtype: 'I64', shape: [], chunks: [BigInt64Array.of(7n)] },
    { name: 'w', dtype: 'F32', shape: [2, 2], chunks: [Float32Array.of(1, 2, 3, 4)] },
    { name: 'h', dtype: 'BF16', shape: [2], chunks: [Uint16Array.of(0x3f80, 0)] },
    { name: 'q', dtype: 'F4', shape: [4], chunks: [Uint8Array.of(1, 2)] },
    { name: 'none', dtype: 'U8', shape: [0], chunks: [] },
  ];
  const whole = Buffer.concat([...encodeSafetensors(tensors, { note: '{"by":"me"}' })]);
  const folder = scratch(t, { whole });
  const [path, output] = [join(folder, 'damaged'), join(folder, 'mean')];
  await fuzzEach(t, 150, (random) => writeFileSync(path, damaged(random, whole)), [
    () => averageFiles([path, path], [1, 1], output, quiet),
    () => averageFiles([join(folder, 'whole'), path], [1, 1], output, quiet),
  ]);
});

test.serial('model files', async (t) => {
  const runs = [await smallRun(t, { model: { hidden: [2] } }), await smallRun(t, {}, Math.cos)];
  const prepare = (random) => {
    const run = random.pick(runs);
    writeFileSync(run.path, damaged(random, run.model));
    return run;
  };
  await fuzzEach(t, 150, prepare, [
    async ({ path }) => {
      const model = await loadModel(path);
      for (const row of [[0.5, 'u'], { n: null, c: 'w' }]) model.predict([row]);
    },
    ({ path, pathOf, folder }, random) =>
      averageFiles([path, random.pick([path, pathOf('model')])], [1, 1], join(folder, 'mean'), quiet),
    ({ path, options }) => train({ ...options, model: { init: path } }),
  ]);
});

test.serial('a lineage of the wrong form is refused on loading', async (t) => {
  const { model, path } = await smallRun(t);
  for (const change of [
    () => false,
    (own) => ({ ...own, start: {} }),
    ({ splits: [own] }) => ({ splits: [{ ...own, spared: '' }] }),
  ]) {
    writeFileSync(path, withMetadata(model, 'localsgd.lineage', change));
    await t.throwsAsync(loadModel(path), { code: 'INVALID_DATA', message: /is damaged/ });
  }
});

test.serial('checkpoints, most with a checksum that holds', async (t) => {
  const runs = [
    await smallRun(t, { baseline: { enabled: true }, network: { bandwidth: 1e6 } }),
    await smallRun(t, { algorithm: 'fedadam', backend: 'js' }, Math.cos),
  ];
  const prepare = (random) => {
    const run = random.pick(runs);
    const inLines = (text) => {
      const lines = [mutateJson(random, String(text).trim().split('\n').map(JSON.parse))].flat();
      return lines.map((line) => `${JSON.stringify(line)}\n`).join('');
    };
    const bytes = random.below(4)
      ? damaged(random, run.checkpoint)
      : withTensor(run.checkpoint, 'metrics', inLines);
    writeFileSync(run.path, random.below(8) ? signed(bytes) : bytes);
    return run;
  };
  await fuzzEach(t, 150, prepare, [
    ({ path, options }, random) => train({ ...options, rounds: random.pick([3, 5]), checkpoint: { path } }),
    async ({ path, options }) => {
      const trainer = await Trainer.create({ ...options, checkpoint: { path } });
      await trainer.step().finally(() => trainer.close());
    },
    async ({ path, pathOf, folder }) => {
      copyFileSync(path, pathOf('checkpoint'));
      for (const name of ['metrics.jsonl', 'contacts.csv'])
        rmSync(join(folder, 'run', name), { force: true });
      pageOf(contentOfRun(await readRun(join(folder, 'run'))));
    },
  ]);
});

test.serial(
  'a checkpoint that would give wrong numbers is refused, although its checksum holds',
  async (t) => {
    const { checkpoint, options, path } = await smallRun(t);
    const inState = (changes) =>
      withMetadata(checkpoint, 'localsgd.state', (state) => ({ ...state, ...changes }));
    const startingWith = (name, value) =>
      withTensor(checkpoint, name, (old) => old.fill(Buffer.from(Float64Array.of(value).buffer), 0, 8));
    for (const [bytes, message] of [
      [inState({ samples: '90' }), /its state does not describe a run/],
      [inState({ options: { '\n': 1 } }), /its state does not describe a run/],
      [inState({ round: 2 }), /line 4 of its metrics/],
      [startingWith('counters', Number.NaN), /its counters are not all counts/],
      [startingWith('contacts', 3), /its contacts are not between this run's nodes/],
      [withTensor(checkpoint, 'metrics', (old) => old.subarray(0, -1)), /its metrics end within a line/],
    ]) {
      writeFileSync(path, signed(bytes));
      await t.throwsAsync(train({ ...options, rounds: 5, checkpoint: { path } }), {
        code: 'INVALID_DATA',
        message,
      });
    }
  },
);
