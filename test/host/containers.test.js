// A container's limits on memory and processor time.
import { execFile } from 'node:child_process';
import { totalmem } from 'node:os';
import { promisify } from 'node:util';
import test from 'ava';
import { shareOfQuotas } from '../../dist/cluster/mpi/machine.js';
import { assertRefused, command, commandJson, scratch } from '../support/command.js';
import { inCgroups } from './cgroups.js';

const NONE = { memory: totalmem(), cores: 64 };
const V1_MOUNTS = (top) => [
  ['/', 'unified'],
  [top, 'cpuset', 'cpuset'],
  [top, 'cpu,cpuacct', 'cpu,cpuacct'],
  [top, 'memory', 'memory'],
];
const v1 = (path) => `5:cpuset:/\n4:memory:${path}\n3:cpu,cpuacct:${path}\n0::/`;
const v1Quota = (folder, time) => ({
  [`cpu,cpuacct${folder}/cpu.cfs_quota_us`]: `${time}\n`,
  [`cpu,cpuacct${folder}/cpu.cfs_period_us`]: '100000\n',
});
const LIMITED = { 'fs/memory.max': '300000000\n', 'fs/cpu.max': '300000 100000\n' };

const TREES = {
  "version 2: a parent's limits bind a child that has none, or looser ones": {
    own: '0::/pod/box/job',
    files: {
      'fs/pod/memory.max': '200000000\n',
      'fs/pod/cpu.max': '125000 50000\n',
      'fs/pod/box/memory.max': '900000000\n',
      'fs/pod/box/cpu.max': '800000 100000\n',
      'fs/pod/box/job/memory.max': 'max\n',
      'fs/pod/box/job/cpu.max': 'max 100000\n',
      'fs/pod/other/memory.max': '1000\n',
    },
    gives: { memory: 2e8, cores: 2 },
  },
  'version 2: memory.high binds, and half a core is one thread': {
    own: '0::/slice/a:b',
    files: {
      'fs/slice/memory.high': '100000000\n',
      'fs/slice/a:b/memory.high': 'max\n',
      'fs/slice/a:b/memory.max': '400000000\n',
      'fs/slice/a:b/cpu.max': '50000 100000\n',
    },
    gives: { memory: 1e8, cores: 1 },
  },
  "version 2: limits above the machine's change nothing": {
    own: '0::/',
    files: { 'fs/memory.max': `${2 * totalmem()}\n`, 'fs/cpu.max': '12800000 100000\n' },
    gives: NONE,
  },
  "in a namespace, the mount's root is the container": {
    own: '0::/',
    mounts: [['/', 'my fs']],
    files: { 'my fs/memory.max': '300000000\n', 'my fs/cpu.max': '300000 100000\n' },
    gives: { memory: 3e8, cores: 3 },
  },
  'in a namespace, a mount from outside shows a parent': {
    own: '0::/job',
    mounts: [['/../..', 'fs']],
    files: { ...LIMITED, 'fs/job/memory.max': '1000\n' },
    gives: { memory: 3e8, cores: 3 },
  },
  'a process that was moved out of its namespace is free of its limits': {
    own: '0::/../other',
    files: LIMITED,
    gives: NONE,
  },
  "a mount of another group's folder does not count, nor one that it hides": {
    own: '0::/jobs/12',
    mounts: [
      ['/', 'fs'],
      ['/jobs/1', 'fs'],
    ],
    files: LIMITED,
    gives: NONE,
  },
  "version 1: a parent's limits bind": {
    own: v1('/slurm/job/step'),
    mounts: V1_MOUNTS('/'),
    files: {
      'memory/slurm/job/memory.limit_in_bytes': '500000000\n',
      'memory/slurm/job/step/memory.limit_in_bytes': '9223372036854771712\n',
      ...v1Quota('/slurm', 400000),
      ...v1Quota('/slurm/job/step', -1),
    },
    gives: { memory: 5e8, cores: 4 },
  },
  "version 1: a container sees only its own folder, and the kernel's word on its parents": {
    own: v1('/docker/abc'),
    mounts: V1_MOUNTS('/docker/abc'),
    files: {
      'memory/memory.limit_in_bytes': '900000000\n',
      'memory/memory.stat': 'cache 0\nhierarchical_memory_limit 600000000\nhierarchical_memsw_limit 7\n',
      ...v1Quota('', 500000),
    },
    gives: { memory: 6e8, cores: 5 },
  },
  'files that make no sense set no limit': {
    own: '0::/',
    files: { 'fs/memory.max/a-folder': '', 'fs/memory.high': '\n', 'fs/cpu.max': '100000' },
    gives: NONE,
  },
};

const from = (path) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);

async function printed(env, source) {
  const words = ['--input-type=module', '--eval', source];
  const { stdout } = await promisify(execFile)(process.execPath, words, { env: { ...process.env, ...env } });
  return JSON.parse(stdout);
}

for (const [title, tree] of Object.entries(TREES)) {
  test(title, async (t) => {
    const source = `
      import { availableCores } from ${from('support/machine/cores.js')};
      import { memoryLimit } from ${from('support/machine/memory.js')};
      console.log(JSON.stringify({ memory: memoryLimit(), cores: availableCores() }));`;
    t.deepEqual(await printed(inCgroups(t, tree), source), tree.gives);
  });
}

test('the limits are read once', async (t) => {
  const source = `
    import { writeFileSync } from 'node:fs';
    import { streamingThreads } from ${from('support/native.js')};
    import { memoryLimit } from ${from('support/machine/memory.js')};
    const before = [memoryLimit(), streamingThreads()];
    for (const name of ['memory.max', 'cpu.max']) writeFileSync(process.env.MADE_UP_PROC + '/../fs/' + name, 'max');
    console.log(JSON.stringify([...before, memoryLimit(), streamingThreads()]));`;
  t.deepEqual(await printed(inCgroups(t, { own: '0::/', files: LIMITED }), source), [3e8, 3, 3e8, 3]);
});

test("the command keeps to a parent's limits", async (t) => {
  const [cwd, env] = [scratch(t), inCgroups(t, { own: '0::/job', files: LIMITED })];
  t.is((await commandJson(t, cwd, 'info --json', env)).threads, 3);
  t.regex((await command(cwd, '-n 20 --rounds 2 --no-output', env)).stderr, /\b3 threads/);
  t.regex((await command(cwd, 'sweep -n 5 --rounds 2 --seeds 4 --no-output', env)).stderr, /\b3 at a time/);
  await assertRefused(t, cwd, '-n 100 --hidden 1000,1000 --no-output', /would need .* has 300 MB/, env);
});

test('ranks split a quota that they share, and keep one of their own', (t) => {
  const job = { group: 'job', cores: 9 };
  const [small, large] = [2, 8].map((cores) => [job, { group: `task of ${cores}`, cores }]);
  t.deepEqual(
    [small, large].map((own) => shareOfQuotas(own, [small, large, []])),
    [2, 4],
  );
  t.is(shareOfQuotas([job], Array(20).fill([job])), 1);
  t.is(shareOfQuotas([], [[], [job]]), Infinity);
});
