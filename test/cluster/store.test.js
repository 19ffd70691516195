// Ranks on a store.
import { cpSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { npy } from '../data/numpy.js';
import { FILES } from '../store/support.js';
import { bin, command, scratch } from '../support/command.js';
import { MPIS, mpiexec } from './mpi.js';

const JOB = '--algorithm fedavg -n 8 --seed 2 --rounds 3 --standardize'.split(' ');
/** Prints how many bytes a process has read by its end. */
const COUNT_READS = `process.on('exit', () => console.error(/rchar: \\d+/.exec(require('node:fs').readFileSync('/proc/self/io', 'utf8'))[0]));`;

for (const mpi of MPIS.slice(0, 1)) {
  test.serial('ranks on a store end with the model of one process on its source', async (t) => {
    const cwd = scratch(t, FILES);
    for (const source of ['people.csv', 'towns.csv', 'sparse.svm']) {
      const job = source === 'sparse.svm' ? JOB.slice(0, -1) : JOB;
      await command(cwd, `prepare --data ${source} -o store --overwrite`);
      await command(cwd, [...job, '--data', source, '-o', 'alone', '--overwrite']);
      const { code, stderr } = await mpiexec(t, mpi, cwd, 3, [
        bin,
        ...job,
        '--data',
        'store',
        '-o',
        'ranks',
        '--overwrite',
      ]);
      t.is(code, 0, stderr);
      t.deepEqual(...['ranks', 'alone'].map((run) => readFileSync(join(cwd, run, 'model.safetensors'))));
    }
  });

  test.serial('each of four ranks reads a quarter of what one process does to fit the scaling', async (t) => {
    const [rows, width] = [100_000, 100];
    const cells = new Float32Array(rows * width).map((_, at) =>
      at % width === width - 1 ? Math.floor(at / width) % 2 : Math.sin(at),
    );
    const cwd = scratch(t, {
      'rows.npy': npy([rows, width], Buffer.from(cells.buffer)),
      'count.cjs': COUNT_READS,
    });
    await command(cwd, 'prepare --data rows.npy -o store');
    const { code, stderr } = await mpiexec(t, mpi, cwd, 4, [
      '--require',
      './count.cjs',
      bin,
      ...JOB,
      '--data',
      'store',
      '-o',
      'run',
    ]);
    t.is(code, 0, stderr);
    // There are two passes, and the code and some samples are read too.
    const shares = Array.from(stderr.matchAll(/rchar: (\d+)/g), ([, bytes]) => bytes / cells.byteLength / 2);
    t.is(shares.length, 4);
    t.true(
      shares.every((share) => share > 0.24 && share < 0.4),
      String(shares),
    );
  });

  test.serial(
    'a rank whose store is damaged or another, or that has none, is named and keeps nobody waiting',
    async (t) => {
      const cwd = scratch(t, FILES);
      await command(cwd, 'prepare --data wide.npy -o store');
      await command(cwd, 'prepare --data people.csv -o other');
      cpSync(join(cwd, 'store'), join(cwd, 'cut'), { recursive: true });
      truncateSync(join(cwd, 'cut/train-rows.npy'), 999);
      for (const [sources, message] of [
        [['store', 'cut'], /On rank 1 .*train-rows.npy is cut short/],
        [['cut', 'store'], /train-rows.npy is cut short/],
        [['store', 'other'], /Rank 1 .* has another run/],
        [['store', 'wide.npy'], /Rank 1 .* has another run/],
        [['wide.npy', 'store'], /Rank 1 .* has another run/],
      ]) {
        const { code, stderr } = await mpiexec(
          t,
          mpi,
          cwd,
          2,
          sources.map((data) => [bin, ...JOB, '--no-output', '--data', data]),
        );
        t.is(code, 2, stderr);
        t.regex(stderr, message);
      }
    },
  );
}
