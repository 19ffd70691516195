// A store that is not what was prepared, before a run or during one.
import {
  appendFileSync,
  copyFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { openStore } from 'localsgd/data';
import { npy } from '../data/numpy.js';
import { refuses } from '../data/support.js';
import { command, scratch, start, startNode, untilPrinted } from '../support/command.js';
import { FILES, prepared } from './support.js';

const MANIFEST = 'localsgd-store.json';
const job = (store, more) => ({
  algorithm: 'fedavg',
  nodes: 3,
  seed: 1,
  rounds: 1,
  data: { train: store },
  ...more,
});
const quiet = { onWarning() {} };
const storeOf = (t, name) => prepared(t, join(scratch(t, FILES), name));

/** The file keeps its size and its time. */
function flipBit(path) {
  const [bytes, { atime, mtime }] = [readFileSync(path), statSync(path)];
  bytes[bytes.length - 5] ^= 1;
  writeFileSync(path, bytes, { flag: 'r+' });
  utimesSync(path, atime, mtime);
}

function replace(path) {
  copyFileSync(path, `${path}.new`);
  flipBit(`${path}.new`);
  renameSync(`${path}.new`, path);
}

const DAMAGES = {
  'cut short': [(path) => truncateSync(path, 100), /is cut short/, /was cut short/],
  longer: [
    (path) => appendFileSync(path, 'x'),
    /has been altered|is cut short or damaged/,
    /was changed or replaced/,
  ],
  altered: [flipBit, /has been altered/, /was changed or replaced/],
  replaced: [replace, /has been altered/, /was changed or replaced/],
  deleted: [rmSync, /is missing from its store|no whole store/, /was moved or deleted/],
};

for (const [name, [damage, before, during]] of Object.entries(DAMAGES)) {
  test(`any file that is ${name} is named before a run`, async (t) => {
    for (const source of ['people.csv', 'sparse.svm', 'idx']) {
      const whole = await storeOf(t, source);
      for (const file of readdirSync(whole)) {
        const store = scratch(t);
        cpSync(whole, store, { recursive: true });
        damage(join(store, file));
        const { message } = await refuses(t, train(job(store), quiet), before);
        t.true(message.includes(name === 'deleted' && file === MANIFEST ? store : file), message);
      }
    }
  });

  test(`rows that are ${name} during a run end it, and not its host`, async (t) => {
    const cases = [
      ['wide.npy', 'train-rows.npy', {}],
      ['sparse.svm', 'train-indices.npy', {}],
      ['idx', 'train-rows.npy', { model: { hidden: [8], activation: 'gelu' }, threads: 2 }],
    ];
    for (const [source, file, more] of cases) {
      const store = await storeOf(t, source);
      const trainer = await Trainer.create(job(store, more), quiet);
      const rows = await openStore(store);
      await trainer.step();
      damage(join(store, file));
      await refuses(t, trainer.step(), during);
      t.throws(() => rows.at(-1), { message: during });
      await trainer.close();
    }
  });
}

test('a large file is hashed once, and again whenever it has been touched', async (t) => {
  const rows = 70_000;
  const cells = Float32Array.from({ length: rows * 32 }, (_, at) =>
    at % 32 === 31 ? (at >> 5) % 2 : Math.sin(at),
  );
  const made = await prepared(
    t,
    join(scratch(t, { 'rows.npy': npy([rows, 32], Buffer.from(cells.buffer)) }), 'rows.npy'),
  );
  const store = scratch(t);
  cpSync(made, store, { recursive: true });
  const noted = (folder) => readFileSync(join(folder, '.localsgd-checked.json'), 'utf8');
  const inherited = noted(made);
  await openStore(made);
  t.is(noted(made), inherited);
  await openStore(store);
  t.not(noted(store), inherited);
  flipBit(join(store, 'train-rows.npy'));
  await refuses(t, openStore(store), /train-rows.npy has been altered/);
});

test('a store of a later version is refused as such', async (t) => {
  const store = await storeOf(t, 'wide.npy');
  const path = join(store, MANIFEST);
  writeFileSync(path, readFileSync(path, 'utf8').replace('"version":1', '"version":2'));
  await refuses(t, train(job(store)), /a store of version 2, .* Upgrade it/);
});

test('the command keeps its last good checkpoint, and goes on from a store that is made again', async (t) => {
  const cwd = scratch(t, FILES);
  const words = '--data store -n 3 --seed 1 --algorithm fedavg --eval-every 0 -o run --rounds';
  await command(cwd, 'prepare --data wide.npy -o store');
  t.is((await command(cwd, `${words} 5`)).code, 0);
  const run = start(cwd, `${words} 100000000`);
  await untilPrinted(run, 'Output');
  truncateSync(join(cwd, 'store/train-rows.npy'), 0);
  const { code, signal, stderr } = await run.ended;
  t.deepEqual([code, signal], [2, null]);
  t.regex(stderr, /error: .*train-rows.npy was cut short while its rows were in use/);
  t.true(existsSync(join(cwd, 'run/checkpoint.safetensors')));
  await command(cwd, 'prepare --data wide.npy -o store --overwrite');
  const again = await command(cwd, `${words} 100000000 --stop-at 0.01`);
  t.regex(again.stderr, /eval.stopAt was unset and is now 0.01\./);
});

test("a bus error that is none of a store's still ends the process", async (t) => {
  const source = `
    import { Trainer } from ${JSON.stringify(import.meta.resolve('localsgd'))};
    const trainer = await Trainer.create(${JSON.stringify(job(await storeOf(t, 'wide.npy')))});
    process.kill(process.pid, 'SIGBUS');
    setTimeout(() => trainer.close(), 10_000);`;
  t.is((await startNode(scratch(t), ['--input-type=module', '--eval', source]).ended).signal, 'SIGBUS');
});
