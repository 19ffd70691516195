// Launchers that differ from the usual mpiexec: in what they tell a rank, what they print, and their names.
import { spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import test from 'ava';
import { train } from 'localsgd';
import { Dataset } from 'localsgd/data';
import { withoutExitNotice } from '../../dist/cli/mpi/launcher-output.js';
import { launchOf } from '../../dist/support/machine/rank.js';
import { inCgroups } from '../host/cgroups.js';
import { assertRefused, bin, command, commandJson, readJson, root, scratch } from '../support/command.js';
import { buildNamed, cannotRun, environment, MPIS, mpiexec, startProgram } from './mpi.js';

const NO_ADDON = { LOCALSGD_MPI_BUILD: 'nowhere' };
const JOB = '-n 5 --seed 2 --rounds 20 --no-output --json';
const RULE = `${'-'.repeat(74)}\n`;
const OPTIONS = { nodes: 5, seed: 2, rounds: 20, data: { train: 'diabetes' } };
const LIBRARY = `
  import { train } from ${JSON.stringify(import.meta.resolve('localsgd'))};
  train({ ...${JSON.stringify(OPTIONS)}, nprocs: 2 }).then(
    ({ summary }) => console.log(String(summary.trainLoss)),
    ({ code, message }) => console.log(code, message),
  );`;

test("a rank without a size counts before Slurm's variables, unless srun itself set it", (t) => {
  const step = { SLURM_STEP_NUM_TASKS: '2', SLURM_PROCID: '1' };
  const sizeIn = (env) => launchOf({ ...step, ...env }).size;
  t.like(launchOf({ ...step, PMI_ID: '5' }), { size: undefined, rank: 5 });
  t.is(sizeIn({ PMIX_RANK: '1', PMIX_NAMESPACE: 'prterun-a-1@1' }), undefined);
  t.is(sizeIn({ PMIX_RANK: '1', PMIX_NAMESPACE: 'slurm.pmix.7.0' }), 2);
  t.is(sizeIn({ PALS_RANKID: '1', PMI_RANK: '1' }), 2);
  t.is(sizeIn({ PMIX_RANK: '3', OMPI_COMM_WORLD_SIZE: '8', OMPI_COMM_WORLD_RANK: '3' }), 8);
  for (const name of ['PMI_RANK', 'PALS_RANKID'])
    t.like(launchOf({ [name]: '3' }), { rank: 3, hasPeers: true });
  t.throws(() => launchOf({ PMI_ID: 'x' }), { message: /PMI_ID is "x"; it must be a whole number/ });
});

for (const name of ['PMI_ID', 'PMIX_RANK']) {
  test(`${name} without the addon: a later rank stops, and a rank 0 works with a warning`, async (t) => {
    const cwd = scratch(t, { 'program.mjs': LIBRARY });
    const [first, later] = ['0', '2'].map((rank) => ({ ...NO_ADDON, [name]: rank }));
    const stopped = await command(cwd, '-n 5', later);
    t.is(stopped.code, 1);
    t.regex(stopped.stderr, new RegExp(`^error: .*several ranks \\(${name} is 2\\).*npm run build:mpi.*\n$`));
    await assertRefused(t, cwd, 'sweep -n 5 --seeds 2', /sweep runs in one process, and several/, later);
    t.deepEqual(readdirSync(cwd), ['program.mjs']);
    t.is((await commandJson(t, cwd, `${JOB} --nprocs 1`, later)).round, 20);

    const alone = await command(cwd, JOB, first);
    t.is(JSON.parse(alone.stdout).round, 20);
    t.regex(alone.stderr, /^warning: This may be one of several ranks/);
    t.is((await command(cwd, JOB, { ...first, MPI_LOCALNRANKS: '2' })).code, 1);
    const { stdout } = await startProgram(t, [process.execPath, 'program.mjs'], cwd, first).ended;
    t.regex(stdout, /^BACKEND_UNAVAILABLE .*npm run build:mpi/);
  });

  test.serial(`${name}: a shard takes its index from it, and asks for its count`, (t) => {
    const items = new Dataset([0, 1, 2, 3, 4, 5]);
    process.env[name] = '1';
    t.teardown(() => delete process.env[name]);
    t.throws(() => items.shard(), { code: 'INVALID_ARGUMENT', message: new RegExp(`set ${name} to 1`) });
    t.deepEqual([...items.shard(3)], [1, 4]);
    t.throws(() => items.shuffle().split(0.5)[0].shard(3), { message: /shuffle\(\) had no seed/ });
    process.env[name] = '0';
    t.is(items.shard().length, 6);
  });
}

/** `launcher` gives each rank its number, and no size. */
function joinsUnder(mpi, title, launcher) {
  test.serial(`${title}: the ranks join, and a single one works alone`, async (t) => {
    const cwd = scratch(t, { 'program.mjs': LIBRARY });
    const launch = (ranks, ...words) =>
      startProgram(t, [...launcher, '-n', ranks, process.execPath, ...words], cwd, {
        ...environment(mpi, cwd),
        ...{ PRTE_ALLOW_RUN_AS_ROOT: '1', PRTE_ALLOW_RUN_AS_ROOT_CONFIRM: '1' },
      }).ended;
    const [one, two] = [await launch('1', bin, ...JOB.split(' ')), await launch('2', bin, ...JOB.split(' '))];
    t.notRegex(one.stderr, /Ranks|warning/);
    t.regex(two.stderr, /^Ranks +2 on 1 machine/m);
    t.is(JSON.parse(two.stdout).trainLoss, JSON.parse(one.stdout).trainLoss);
    const { trainLoss } = (await train(OPTIONS)).summary;
    t.is((await launch('2', 'program.mjs')).stdout, `${trainLoss}\n`.repeat(2));
  });
}

const [mpich, openMpi5] = ['mpich', 'openmpi5'].map(buildNamed);

if (mpich) joinsUnder(mpich, "MPICH's mpiexec -pmi-port", [mpich.launcher, '-pmi-port']);
else cannotRun('PMI_ID needs the addon for MPICH, which .ci/mpi builds');

if (openMpi5) {
  joinsUnder(openMpi5, 'prterun', [join(dirname(openMpi5.launcher), 'prterun')]);

  test.serial('Open MPI 5 adds nothing to an error under --nprocs', async (t) => {
    // Its TCP transport has remarks of its own on a machine without a network.
    const env = { LOCALSGD_MPI_BUILD: openMpi5.folder, OMPI_MCA_btl: 'self,sm' };
    await assertRefused(t, scratch(t), '-n 5 --nprocs 2 --data absent.csv', /Cannot read .*absent.csv/, env);
  });
} else cannotRun('PMIX_RANK and Open MPI 5 need the addon for it, which .ci/mpi builds');

if (MPIS.length > 0) {
  const [mpi] = MPIS;
  test.serial('a later rank that MPI takes for the only one stops', async (t) => {
    const cwd = scratch(t);
    const { code, stderr } = await command(cwd, JOB, { ...environment(mpi, cwd), PMIX_RANK: '1' });
    t.is(code, 1);
    t.regex(stderr, /^error: .*PMIX_RANK is 1.* sees 1 rank, so the launcher is not its own/);
  });

  test.serial('ranks share the CPU quota of their container', async (t) => {
    const env = inCgroups(t, { own: '0::/', files: { 'fs/cpu.max': '600000 100000\n' } });
    const { stderr } = await mpiexec(t, mpi, scratch(t), 2, [bin, ...JOB.split(' ')], env);
    t.regex(stderr, /\b3 threads/);
  });
}

test("only the notice of an exit code is cut from the launcher's words, however they arrive", async (t) => {
  const notice = `${RULE}prterun detected that one or more processes exited with non-zero status,\nso…\n\n  Exit code: 2\n${RULE}`;
  const kept = [
    'error: café\n',
    `${RULE}prterun noticed that rank 1 exited on signal 9.\n${RULE}`,
    `${RULE}end`,
  ];
  const bytes = Buffer.from(kept.join(notice));
  for (const chunks of [[bytes], [...bytes].map((byte) => Buffer.of(byte))]) {
    let text = '';
    for await (const part of withoutExitNotice(chunks)) text += part;
    t.is(text, kept.join(''));
  }
});

test('the build takes the launcher beside the wrapper, and for a plain cc one on the PATH', (t) => {
  const launcherAmong = (MPICC, ...programs) => {
    // With these stand-ins for npx and cmake, nothing is compiled.
    const paths = ['a/npx', 'a/cmake', ...programs];
    const cwd = scratch(t, Object.fromEntries(paths.map((path) => [path, '#!/bin/sh\n'])));
    for (const path of paths) chmodSync(join(cwd, path), 0o755);
    mkdirSync(join(cwd, 'out'));
    const env = { MPICC, PATH: `${cwd}/a:${cwd}/b`, LOCALSGD_MPI_BUILD: 'out' };
    spawnSync(process.execPath, [join(root, 'scripts/build-mpi.js')], { cwd, env });
    return readJson(cwd, 'out/launcher.json').path?.slice(cwd.length + 1);
  };
  t.is(launcherAmong('cc', 'b/cc', 'a/mpiexec', 'a/srun'), 'a/mpiexec');
  t.is(launcherAmong('cc', 'b/cc', 'a/srun'), 'a/srun');
  t.is(launcherAmong('cc', 'b/cc'), undefined);
  t.is(launcherAmong('mpicc.mpich', 'b/mpicc.mpich', 'b/mpiexec.mpich', 'a/mpiexec'), 'b/mpiexec.mpich');
});
