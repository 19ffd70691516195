// Two hosts, which are network namespaces joined by a veth pair and by nothing else.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { bin, commandJson, scratch, until } from '../support/command.js';
import { checkpointDigests } from './cases.js';
import { beside, cannotRun, environment, MPIS, startProgram } from './mpi.js';

const PREFIX = `localsgd-test-${process.pid}`;
const NAMESPACES = [1, 2].map((host) => `${PREFIX}-${host}`);
const ADDRESSES = [1, 2].map((host) => `10.77.0.${host}`);
const REMOTE_SHELL = beside('remote-shell.sh');
const JOB =
  '--algorithm choco --data digits --hidden 16 -n 6 --seed 5 --eval-every 50 --opts checkpoint.seconds 0.1';

const ip = (words) => execFileSync('ip', words.split(' '), { encoding: 'utf8' });
const processesIn = (namespace) => ip(`netns pids ${namespace}`).split('\n').filter(Boolean).map(Number);

function canMakeHosts() {
  if (spawnSync('ip', ['netns', 'add', PREFIX]).status !== 0) return false;
  ip(`netns delete ${PREFIX}`);
  return true;
}

const isWired = (namespace) =>
  ip(`netns exec ${namespace} cat /sys/class/net/wire/operstate`).trim() === 'up';

async function makeHosts(t) {
  for (const namespace of NAMESPACES) {
    ip(`netns add ${namespace}`);
    t.teardown(() => {
      for (const pid of processesIn(namespace)) spawnSync('kill', ['-KILL', String(pid)]);
      ip(`netns delete ${namespace}`);
    });
  }
  ip(`link add wire netns ${NAMESPACES[0]} type veth peer name wire netns ${NAMESPACES[1]}`);
  for (const [index, namespace] of NAMESPACES.entries()) {
    ip(`-n ${namespace} address add ${ADDRESSES[index]}/24 dev wire`);
    for (const device of ['lo', 'wire']) ip(`-n ${namespace} link set ${device} up`);
  }
  // The kernel takes up to a second to call a link running, and until then MPI passes it over.
  await until(() => NAMESPACES.every(isWired));
}

const bytesOnWire = () =>
  JSON.parse(ip(`-n ${NAMESPACES[1]} -json -stats link show wire`))[0].stats64.tx.bytes;

/** One rank on the first host and the rest on the second, started from the first. */
function startOnHosts(t, mpi, cwd, ranks, words) {
  const hosts = `${ADDRESSES[0]}:1,${ADDRESSES[1]}:${ranks - 1}`;
  const isHydra = execFileSync(mpi.launcher, ['--version'], { encoding: 'utf8' }).includes('HYDRA');
  const flags = isHydra
    ? `-launcher ssh -launcher-exec ${REMOTE_SHELL} -hosts ${hosts}`
    : `--mca plm_rsh_agent ${REMOTE_SHELL} --mca pml ob1 --mca btl tcp,self --host ${hosts}`;
  const command = `exec ${mpi.launcher} ${flags} -n ${ranks} ${process.execPath} ${bin} ${words}`;
  return startProgram(t, [REMOTE_SHELL, ADDRESSES[0], command], cwd, {
    ...environment(mpi, cwd),
    OMPI_MCA_orte_execute_quiet: '0',
    UCX_TLS: 'tcp,self',
    FI_PROVIDER: 'tcp',
    TEST_NAMESPACES: PREFIX,
    TEST_FIRST_HOSTS_FOLDER: join(cwd, 'disk'),
  });
}

/** 0 until there is one. */
function savedRound(folder) {
  const path = ['checkpoint.safetensors', 'checkpoint.previous.safetensors']
    .map((name) => join(folder, name))
    .find(existsSync);
  try {
    const bytes = readFileSync(path);
    const { __metadata__ } = JSON.parse(bytes.toString('utf8', 8, 8 + Number(bytes.readBigUInt64LE(0))));
    return JSON.parse(__metadata__['localsgd.state']).round;
  } catch {
    return 0;
  }
}

const isRank = (pid) =>
  readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith(`${process.execPath}\0${bin}`);

const hasHosts = MPIS.length > 0 && canMakeHosts();
if (MPIS.length > 0 && !hasHosts) cannotRun('two hosts need root, and ip from iproute2');

for (const mpi of hasHosts ? MPIS : []) {
  test.serial(`${mpi.name}: a death on the other host ends the job, and three ranks finish it`, async (t) => {
    const cwd = scratch(t);
    const output = join(cwd, 'disk/run');
    mkdirSync(join(cwd, 'disk'));
    await makeHosts(t);

    const first = startOnHosts(t, mpi, cwd, 2, `${JOB} --rounds 10000000 --output ${output}`);
    await until(() => savedRound(output) > 0 || first.child.exitCode !== null);
    t.regex(first.output.stderr, /Ranks +2 on 2 machines/);
    const victims = processesIn(NAMESPACES[1]).filter(isRank);
    t.is(victims.length, 1);
    process.kill(victims[0], 'SIGKILL');
    const killedAt = performance.now();
    const { code, stdout, stderr } = await first.ended;
    await until(() => NAMESPACES.flatMap(processesIn).length === 0 || performance.now() - killedAt > 30_000);
    t.true(performance.now() - killedAt < 30_000);
    t.log(`ended ${Math.round(performance.now() - killedAt)} ms after the kill`);
    t.not(code, 0);
    t.regex(stdout + stderr, /signal 9|EXIT CODE: 9|another rank died/);

    const [saved, before] = [savedRound(output), bytesOnWire()];
    const job = `${JOB} --rounds ${saved + 100} --json`;
    const resumed = await startOnHosts(t, mpi, cwd, 3, `${job} --output ${output}`).ended;
    t.is(resumed.code, 0, resumed.stderr);
    t.regex(resumed.stderr, /Ranks +3 on 2 machines.*Resuming +after round [1-9]/s);
    // In each round, the second host sends two nodes' 121 largest changes.
    t.true(bytesOnWire() - before > 100 * 2 * 121 * 8);
    const unbroken = await commandJson(t, cwd, `${job} --output alone`);
    t.is(JSON.parse(resumed.stdout).testLoss, unbroken.testLoss);
    t.deepEqual(checkpointDigests(output), checkpointDigests(join(cwd, 'alone')));
    for (const file of ['model.safetensors', 'metrics.jsonl'])
      t.deepEqual(readFileSync(join(output, file)), readFileSync(join(cwd, 'alone', file)), file);
  });

  test.serial(`${mpi.name}: jobs on two hosts shut down cleanly, time after time`, async (t) => {
    const cwd = scratch(t);
    mkdirSync(join(cwd, 'disk'));
    await makeHosts(t);
    for (let job = 0; job < 3; job++) {
      const { code, stderr } = await startOnHosts(t, mpi, cwd, 3, `${JOB} --rounds 5 --no-output`).ended;
      t.is(code, 0, stderr);
    }
  });
}
