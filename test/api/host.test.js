// The host process must outlive whatever its program does to a trainer.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import test from 'ava';
import { Trainer, train } from 'localsgd';
import { optionsFor, x, y } from './support.js';

const program = fileURLToPath(new URL('host-program.js', import.meta.url));

/** What a scene of host-program.js reports. It must end by itself, cleanly, and print nothing else. */
async function scene(t, name, variables = {}) {
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--expose-gc', program, name], {
    env: { ...process.env, ...variables },
  });
  t.is(stderr, '');
  return JSON.parse(stdout);
}

test('four worker threads train at once, and each gets the same bits', async (t) => {
  const { model } = await train(optionsFor({ rounds: 2000, eval: { every: 0 } }));
  t.deepEqual(await scene(t, 'workers'), Array(4).fill([...model.weights]));
});

test('workers are terminated at every stage, and training goes on without them', async (t) => {
  t.deepEqual(await scene(t, 'terminate'), { exitCodes: Array(12).fill(1), round: 8 });
});

test('process.exit() ends a worker, and then the process, in mid-round', async (t) => {
  const failure = await t.throwsAsync(scene(t, 'exit'));
  t.like(failure, { code: 7, signal: null, stdout: '5\n', stderr: '' });
});

(process.platform === 'linux' ? test : test.skip)(
  "process.exit() waits for the engine's threads to end",
  async (t) => {
    t.deepEqual(await scene(t, 'exitCleanly'), { atWork: 2, atExit: 0 });
  },
);

test('trainers that are dropped are collected, and do not hold the process open', async (t) => {
  // Or glibc would keep as much as the most trainers that ever waited for the collector had.
  const { collected, growth } = await scene(t, 'drop', { MALLOC_MMAP_THRESHOLD_: '131072' });
  t.true(collected >= 39, `${collected} of 40 were collected`);
  // Each has two threads, and has touched 16 MB.
  t.true(growth.threads <= 2 && growth.bytes < 100e6, JSON.stringify(growth));
});

test('a thousand cycles of create, train and close leave nothing behind', async (t) => {
  const growth = await scene(t, 'cycles');
  // One trainer touches 1 MB, so that leaking a fiftieth of each would show.
  t.true(growth.threads <= 0 && growth.bytes < 20e6 && growth.heap < 1e6, JSON.stringify(growth));
});

test("JavaScript's subnormals and the process's signals are left alone", async (t) => {
  t.deepEqual(await scene(t, 'untouched'), { double: 2e-320, single: Math.fround(1e-40) * 2, listeners: 0 });
});

test('rows may be changed or transferred as soon as the call returns', async (t) => {
  const expected = (await train(optionsFor())).model.weights;
  const spoilers = [
    (array) => array.fill(7),
    (array) => structuredClone(array, { transfer: [array.buffer] }),
  ];
  for (const spoil of spoilers) {
    const sources = () => [
      { x: Float32Array.from(x.flatMap((row) => [...row])), columns: 3, y: Float32Array.from(y) },
      { x: x.map((row) => row.slice()), y: Float32Array.from(y) },
    ];
    const stepped = async (options) => {
      const trainer = await Trainer.create(options);
      await trainer.step(8);
      return { model: await trainer.model().finally(() => trainer.close()) };
    };
    for (const start of [train, stepped]) {
      for (const source of sources()) {
        const pending = start(optionsFor({ data: { train: source } }));
        for (const array of [source.x, source.y].flat()) spoil(array);
        t.deepEqual((await pending).model.weights, expected);
      }
    }
  }
});
