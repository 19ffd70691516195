// The conformance cases on each prebuild of an installed tarball.
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { GCC_ARM64, GCC_X64, OLDEST_GLIBC } from '../../scripts/prebuilds/compilers.js';
import { canRun } from '../../scripts/toolchain.js';
import { readJson, root } from '../support/command.js';
import { assertClose } from '../support/numbers.js';
import { install, NO_COMPILER, newFolder, run, succeed, TARBALL, WORK } from './support.js';

const cases = readJson(root, 'test/conformance/expected.json');
const project = await install([TARBALL], NO_COMPILER);

const nodeFrom = (name) => join(WORK, 'nodes/node_modules', name, 'bin/node');

/** The words that start a program on the compiler's own glibc, which is the oldest that is supported. */
function onOldestGlibc({ sysroot, libraries }, loader) {
  const folders = [join(sysroot, 'lib64'), join(sysroot, '../lib'), libraries()];
  return [join(sysroot, 'lib64', loader), '--library-path', folders.join(':')];
}

async function assertConforms(t, node, prebuild, variables) {
  const files = Object.keys(cases).map((name) => join(root, `test/conformance/${name}.json`));
  const result = JSON.parse((await succeed(project, [...node, 'conform.js', ...files], variables)).stdout);
  t.deepEqual(result.addons, [`prebuilds/${prebuild}`]);
  for (const [name, { tensors, trainLoss }] of Object.entries(cases)) {
    const { weights, summary } = result.runs[name];
    assertClose(t, weights, Object.values(tensors).flat(2), 1e-4, `${name}'s model`);
    assertClose(t, summary.trainLoss, trainLoss, 1e-4, `${name}'s loss`);
  }
  return { ...result, instructionSet: Object.values(result.runs)[0].summary.instructionSet };
}

test(`arm64 conforms, on glibc ${OLDEST_GLIBC}`, async (t) => {
  const node = [
    'qemu-aarch64',
    ...onOldestGlibc(GCC_ARM64, 'ld-linux-aarch64.so.1'),
    nodeFrom('oldest-arm64'),
  ];
  const result = await assertConforms(t, node, 'linux-arm64/localsgd.glibc.node');
  t.like(result, { instructionSet: 'neon', glibc: OLDEST_GLIBC });
});

for (const [cpu, instructionSet] of [
  ['Nehalem', 'baseline'],
  ['Haswell', 'avx2'],
]) {
  test(`x64 conforms on ${cpu}, on glibc ${OLDEST_GLIBC}`, async (t) => {
    const node = [
      ...['qemu-x86_64', '-cpu', cpu],
      ...onOldestGlibc(GCC_X64, 'ld-linux-x86-64.so.2'),
      nodeFrom('oldest-x64'),
    ];
    const result = await assertConforms(t, node, 'linux-x64/localsgd.glibc.node');
    t.like(result, { instructionSet, glibc: OLDEST_GLIBC });
  });
}

test('x64 conforms on the newest Node LTS, where the command works too', async (t) => {
  const node = nodeFrom('lts-x64');
  t.like(await assertConforms(t, [node], 'linux-x64/localsgd.glibc.node'), { isLts: true });
  const { stdout } = await succeed(project, [node, 'node_modules/.bin/localsgd', '-n', '5', '--json']);
  t.like(JSON.parse(stdout), { backend: 'cpu' });
});

// npm has no Node for musl. These two cover the addon's code and its linking separately.
const MUSL = 'linux-x64/localsgd.musl.node';
const onMusl = existsSync(join(project, 'node_modules/localsgd/prebuilds', MUSL)) ? test : test.skip;

onMusl("the musl prebuild's code conforms, with glibc standing in for musl", async (t) => {
  const folder = newFolder();
  const glibc = process.report.getReport().sharedObjects.find((path) => path.endsWith('/libc.so.6'));
  symlinkSync(glibc, join(folder, 'libc.so'));
  await assertConforms(t, [process.execPath], MUSL, { LIBC: 'musl', LD_LIBRARY_PATH: folder });
});

onMusl("musl's loader finds all that the musl prebuild needs, but for Node-API", async (t) => {
  const addon = `node_modules/localsgd/prebuilds/${MUSL}`;
  const { stdout, stderr } = await run(project, ['/lib/ld-musl-x86_64.so.1', '--list', addon]);
  t.regex(stdout, /libc\.so => /);
  const complaints = stderr.trim().split('\n');
  t.deepEqual(
    complaints.filter((line) => !/: (napi|node_api)_\w+: symbol not found$/.test(line)),
    [],
  );
});

const withNvcc = process.env.CI === 'true' || canRun(process.env.CUDACXX ?? 'nvcc') ? test : test.skip;

withNvcc('the CUDA prebuild loads, and looks for a GPU', async (t) => {
  const info = ['node_modules/.bin/localsgd', 'info', '--json'];
  const node = [...onOldestGlibc(GCC_X64, 'ld-linux-x86-64.so.2'), nodeFrom('oldest-x64')];
  const { stdout } = await succeed(project, [...node, ...info], { CUDA_VISIBLE_DEVICES: '' });
  t.regex(JSON.parse(stdout).unavailable.cuda, /^The GPU cannot be used: /);
});
