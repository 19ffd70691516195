// localsgd/cluster.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { weightedAverage } from 'localsgd';
import { joinCluster } from 'localsgd/cluster';
import { readJson, root, scratch } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { expectedOfLoop, LENGTHS, LOOPS, runLoop, vectorOf, weightOf } from './loops.js';
import { beside, environment, MPIS, mpiexec } from './mpi.js';

const EXAMPLE = join(root, 'examples/diloco.js');
const RANKS = [0, 1, 2];

function assertLoop(t, name, size, { weights, averagedAt, rounds }) {
  assertClose(t, weights, expectedOfLoop(size, LOOPS[name]), 1e-6, name);
  t.deepEqual([averagedAt, rounds], [[3, 6, 9], 4]);
}

function assertLearned(t, stdout, ranks) {
  const [, accuracy] = new RegExp(`^ranks: ${ranks}, averagings: 40, accuracy: ([\\d.]+)%\\n$`).exec(stdout);
  t.true(Number(accuracy) > 97, stdout);
}

test('alone, it is rank 0 of 1 and needs no MPI', async (t) => {
  const cluster = await joinCluster();
  t.deepEqual([cluster.rank, cluster.size], [0, 1]);
  t.deepEqual(await cluster.average(vectorOf(0, 100), 3), vectorOf(0, 100));
  for (const [name, options] of Object.entries(LOOPS))
    assertLoop(t, name, 1, await runLoop(cluster, options));
  const env = { ...process.env, LOCALSGD_MPI_BUILD: 'nowhere' };
  assertLearned(t, (await promisify(execFile)(process.execPath, [EXAMPLE], { env })).stdout, 1);
});

test('bad arguments are refused by name', async (t) => {
  const cluster = await joinCluster();
  const weights = new Float32Array(4);
  const refused = (call, message, code = 'INVALID_ARGUMENT') => t.throwsAsync(call, { code, message });
  await refused(cluster.average(weights, -1), /^average: weight must be .* got -1/);
  await refused(cluster.average(weights, 1, new Float32Array(3)), /out has length 3/);
  await refused(cluster.synchronizer(weights), /options must be an object/);
  await refused(cluster.synchronizer(Float32Array.of(Infinity), { every: 1 }), /weights\[0\] is Infinity/);
  for (const [options, message] of [
    [{ every: 0 }, /every must be a whole number of at least 1/],
    [{ compres: 'fp16' }, /Did you mean "compress"/],
    [{ compress: 'zip' }, /compress must be none, fp16/],
    [{ errorFeedback: true }, /nothing is compressed/],
    [{ server: 'adamw' }, /server must be an object/],
    [{ server: { momentun: 0.9 } }, /Did you mean "momentum"/],
  ])
    await refused(cluster.synchronizer(weights, { every: 1, ...options }), message);
  const sync = await cluster.synchronizer(weights, { every: 1 });
  await Promise.all([sync.step(), refused(sync.step(), /Await each step/, 'BUSY')]);
});

for (const mpi of MPIS) {
  test.serial(`${mpi.name}: three ranks average, synchronize and refuse together`, async (t) => {
    const cwd = scratch(t);
    t.deepEqual(await mpiexec(t, mpi, cwd, 3, [beside('library-ranks.js')]), {
      code: 0,
      stdout: '',
      stderr: '',
    });
    const all = RANKS.map((rank) => readJson(cwd, `${rank}.json`));
    const averageOf = (length) => [
      ...weightedAverage(
        RANKS.map((rank) => vectorOf(rank, length)),
        RANKS.map(weightOf),
      ),
    ];
    for (const name of Object.keys(LOOPS)) assertLoop(t, name, 3, all[0].loops[name]);
    for (const [rank, { refusals, ...found }] of all.entries()) {
      t.deepEqual([found.rank, found.size], [rank, 3]);
      t.deepEqual(found.averages, LENGTHS.map(averageOf));
      t.deepEqual(found.inPlace, [...vectorOf(0, 200)]);
      t.deepEqual(found.loops, all[0].loops);
      t.regex(refusals.length, /^INVALID_ARGUMENT: .*length is 4 on rank 0 and 5 on rank 2/);
      t.regex(refusals.type, /^INVALID_ARGUMENT: On rank 2 .*must be a Float32Array/);
      t.regex(refusals.weights, /every rank's weight is 0/);
      t.regex(refusals.option, /server.momentum is 0.9 on rank 0 and 0.5 on rank 2/);
      t.regex(refusals.call, /Rank 0 is in average while rank 2 is in sync/);
      t.regex(refusals.diverged, /^DIVERGED: On rank 2 .*round 1/);
      if (rank === 2) continue;
      t.deepEqual(found.afterDivergence, [0, 0, 0, 0]);
      t.regex(refusals.left, /^BACKEND_FAILED: Rank 2 has ended/);
    }
  });

  test.serial(`${mpi.name}: an uncaught error on one rank ends the job with its cause`, async (t) => {
    const script = `
      const { joinCluster } = await import(${JSON.stringify(import.meta.resolve('localsgd/cluster'))});
      const cluster = await joinCluster();
      if (cluster.rank === 1) {
        // Node prints the error only after this, and by then the launcher may have killed the rank.
        process.on('exit', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000));
        throw new Error('a bug of my own');
      }
      await cluster.average(new Float32Array(1));`;
    const { code, stderr } = await mpiexec(t, mpi, scratch(t, { 'bug.mjs': script }), 2, ['bug.mjs']);
    t.not(code, 0);
    t.regex(stderr, /Rank 1 .* ended early, with exit code 1: a bug of my own/);
  });
}

if (MPIS.length > 0) {
  test.serial('a rank that falls silent is found out, and one that is only busy is not', async (t) => {
    const script = `
      const { joinCluster } = await import(${JSON.stringify(import.meta.resolve('localsgd/cluster'))});
      const cluster = await joinCluster();
      const [pid] = await cluster.average(Float32Array.of(process.pid), Number(cluster.rank === 2));
      if (cluster.rank === 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4500);
      await cluster.average(new Float32Array(1));
      if (cluster.rank === 1) console.log('all answered');
      if (cluster.rank === 2) process.kill(pid, 'SIGSTOP');
      const { message } = await cluster.average(new Float32Array(1)).catch((problem) => problem);
      if (cluster.rank === 1) {
        console.log(message);
        process.kill(pid, 'SIGKILL');
      } else setTimeout(() => {}, 30_000);`;
    const cwd = scratch(t, { 'silent.mjs': script });
    const { stdout } = await mpiexec(t, MPIS[0], cwd, 3, ['silent.mjs'], { LOCALSGD_MPI_TIMEOUT: '3' });
    t.regex(stdout, /^all answered\nRank 2 has not answered for \d+ s/);
  });

  test.serial('a job ends though MPI never finishes shutting down', async (t) => {
    const cwd = scratch(t, {
      'hang.c': `#include <unistd.h>
        int MPI_Finalize(void) { for (write(1, "hanging\\n", 8); ; ) pause(); }`,
      'leave.mjs': `await (await import(${JSON.stringify(import.meta.resolve('localsgd/cluster'))})).joinCluster();`,
    });
    await promisify(execFile)('cc', ['-shared', '-fPIC', '-o', 'hang.so', 'hang.c'], { cwd });
    const env = { LOCALSGD_MPI_TIMEOUT: '3', LD_PRELOAD: join(cwd, 'hang.so') };
    t.regex((await mpiexec(t, MPIS[0], cwd, 2, ['leave.mjs'], env)).stdout, /^hanging\nhanging\n/);
  });

  test('loading MPI leaves the C library unpatched', async (t) => {
    const script = `
      (await import(${JSON.stringify(join(root, 'dist/cluster/mpi/addon.js'))})).loadMpi().addon.library();
      const maps = (await import('node:fs')).readFileSync('/proc/self/smaps', 'utf8');
      console.log([...maps.matchAll(/r-xp .*libc\\.so[^]*?Anonymous: +(\\d+)/g)].map((found) => found[1]).join());`;
    const env = environment(MPIS[0], scratch(t));
    t.is(
      (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env })).stdout,
      '0\n',
    );
  });

  test.serial('the example learns on two ranks', async (t) => {
    assertLearned(t, (await mpiexec(t, MPIS[0], scratch(t), 2, [EXAMPLE])).stdout, 2);
  });
}
