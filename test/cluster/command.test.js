// The command under a launcher, and as one.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import {
  assertRefused,
  bin,
  command,
  commandJson,
  readJson,
  scratch,
  start,
  until,
  untilPrinted,
} from '../support/command.js';
import { environment, MPIS, mpiexec, startProgram } from './mpi.js';

const NO_ADDON = { LOCALSGD_MPI_BUILD: 'nowhere' };
const JOB = '-n 5 --seed 2 --rounds 20';

function assertOneError(t, { code, stdout, stderr }, expectedCode, pattern) {
  t.deepEqual([code, stdout], [expectedCode, ''], stderr);
  t.regex(stderr, /^error: .*\n$/);
  t.regex(stderr, pattern);
}

test('without the addon, several ranks stop and say what to install', async (t) => {
  const cwd = scratch(t);
  const cure = /MPI addon has not been built.*apt install .*mpich.*npm run build:mpi/;
  assertOneError(t, await command(cwd, `${JOB} --nprocs 2`, NO_ADDON), 1, cure);
  assertOneError(
    t,
    await command(cwd, JOB, { ...NO_ADDON, SLURM_STEP_NUM_TASKS: '4', SLURM_PROCID: '0' }),
    1,
    cure,
  );
  assertOneError(
    t,
    await command(cwd, `${JOB} --nprocs 2`, { LOCALSGD_RELAYS_SIGNALS: '1' }),
    1,
    /without a rank/,
  );
  t.deepEqual(readdirSync(cwd), []);
  const { mpi, unavailable } = await commandJson(t, cwd, 'info --json', NO_ADDON);
  t.is(mpi, null);
  t.regex(unavailable.mpi, cure);
});

test('under a launcher, a sweep and another --nprocs are refused, and --nprocs 1 works alone', async (t) => {
  const [cwd, env] = [scratch(t), { ...NO_ADDON, PMI_SIZE: '4', PMI_RANK: '1' }];
  await assertRefused(t, cwd, 'sweep -n 5 --seeds 2', /sweep runs in one process, and 4 were started/, env);
  await assertRefused(t, cwd, `${JOB} --nprocs 2`, /--nprocs is 2, but the launcher started 4/, env);
  t.is((await commandJson(t, cwd, `${JOB} --nprocs 1 --no-output --json`, env)).round, 20);
});

for (const mpi of MPIS) {
  test.serial(
    `${mpi.name}: --nprocs stops on a signal, and mpiexec ends the run with the files of one process`,
    async (t) => {
      const cwd = scratch(t);
      // --nprocs must see to what Open MPI needs by itself.
      const stopped = start(cwd, '-n 5 --seed 2 --eval-every 20 --rounds 10000000 -o run --nprocs 3', {
        LOCALSGD_MPI_BUILD: mpi.folder,
      });
      t.teardown(() => stopped.child.kill());
      const metrics = join(cwd, 'run/metrics.jsonl');
      await until(
        () =>
          stopped.child.exitCode !== null ||
          (existsSync(metrics) && /"round":20,/.test(readFileSync(metrics))),
      );
      stopped.child.kill('SIGINT');
      const { code, stderr } = await stopped.ended;
      t.is(code, 130, stderr);
      t.is(stderr.match(/^Ranks +3 on 1 machine/gm).length, 1);
      const [, round] = /Stopped after round ([\d,]+) /.exec(stderr);

      const job =
        `-n 5 --seed 2 --eval-every 20 --rounds ${Number(round.replaceAll(',', '')) + 20} --json`.split(' ');
      const ended = await mpiexec(t, mpi, cwd, 2, [bin, ...job, '-o', 'run']);
      t.is(ended.code, 0, ended.stderr);
      t.is(ended.stderr.match(/^Resuming/gm).length, 1);
      const alone = await commandJson(t, cwd, [...job, '-o', 'alone']);
      t.deepEqual(
        { ...JSON.parse(ended.stdout), trainSeconds: 0, output: '' },
        { ...alone, trainSeconds: 0, output: '' },
      );
      t.deepEqual(readdirSync(join(cwd, 'run')), readdirSync(join(cwd, 'alone')));
      for (const file of ['model.safetensors', 'metrics.jsonl', 'contacts.csv'])
        t.deepEqual(readFileSync(join(cwd, 'run', file)), readFileSync(join(cwd, 'alone', file)), file);
      const [{ resolved, ...given }, { resolved: _, ...givenAlone }] = ['run', 'alone'].map((name) =>
        readJson(cwd, name, 'config.json'),
      );
      t.deepEqual(given, givenAlone);
      t.is(resolved.nprocs, 2);
    },
  );

  test.serial(`${mpi.name}: a stop that reaches each rank twice still saves the round`, async (t) => {
    const cwd = scratch(t);
    // A batch system signals every process, and the launcher then passes its own signal on.
    const rank = ['sh', '-c', 'echo $$ >> pids; exec "$@"', 'sh', process.execPath, bin];
    const words = '-n 4 -loc 1e7 --eval-every 0 --no-baseline -o run'.split(' ');
    const run = startProgram(t, [mpi.launcher, '-n', '2', ...rank, ...words], cwd, environment(mpi, cwd));
    await untilPrinted(run, 'round 0/');
    const pids = readFileSync(join(cwd, 'pids'), 'utf8').trim().split('\n');
    for (const _ of ['request', 'echo']) {
      await sleep(30);
      for (const pid of pids) process.kill(Number(pid), 'SIGTERM');
    }
    t.regex((await run.ended).stderr, /Stopped after round [1-9]/);
    t.true(readJson(cwd, 'run/stopped.json').round > 0);
  });

  test.serial(`${mpi.name}: one rank's bad option is the job's one error`, async (t) => {
    const words = [bin, '-n', '5'];
    const result = await mpiexec(t, mpi, scratch(t), 2, [words, [...words, '--config', 'absent.toml']]);
    // Open MPI 5 adds a paragraph, which only --nprocs can leave out.
    result.stderr = result.stderr.replace(/^-+\nprterun detected .*/ms, '');
    assertOneError(t, result, 2, /On rank 1 \(.*Cannot read .*absent.toml/);
  });
}

if (MPIS.length > 0) {
  const [mpi] = MPIS;
  test('a rank that ends before MPI starts does not leave the others waiting', async (t) => {
    const words = [bin, '-n', '5'];
    const env = { LOCALSGD_MPI_TIMEOUT: '1' };
    const { code, stderr } = await mpiexec(t, mpi, scratch(t), 2, [words, [...words, '--bogus']], env);
    t.not(code, 0);
    t.regex(stderr, /unknown option '--bogus'/);
  });

  test("a launcher that is not the addon's own is found out", async (t) => {
    const cwd = scratch(t);
    const env = { ...environment(mpi, cwd), WORLD_SIZE: '2', RANK: '0' };
    assertOneError(
      t,
      await command(cwd, JOB, env),
      1,
      /2 processes were started, but .* sees 1 rank.*mpiexec/,
    );
    assertOneError(t, await command(cwd, JOB, { ...env, PMI_FD: '99' }), 1, /npx.*Launch it directly/);
    const info = await commandJson(t, cwd, 'info --json', env);
    t.regex(info.mpi.library, /^[\w ]+ v?\d+\.\d/);
    t.is(info.mpi.launcher, mpi.launcher);
  });
}
