// The guards around prebuilds. The prebuilds themselves are checked by .ci/package.
import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { parse } from 'yaml';
import { excessNeeds } from '../../scripts/prebuilds/portability.js';
import { root, scratch } from '../support/command.js';

const HEADERS = `
Dynamic Section:
  NEEDED               libstdc++.so.6
  NEEDED               libm.so.6
  NEEDED               libc.so.6
  RUNPATH              /opt/compiler/lib

Version References:
  required from libc.so.6:
    0x0d696913 0x00 07 GLIBC_2.3.4
    0x06969188 0x00 06 GLIBC_2.28
    0x06969189 0x00 05 GLIBC_2.29
  required from libstdc++.so.6:
    0x0297f840 0x00 04 GLIBCXX_3.4.30
`;

test("a newer glibc, the system's C++ library and a search path are not portable", (t) => {
  t.deepEqual(excessNeeds(HEADERS, 'glibc'), [
    'libstdc++.so.6',
    'GLIBC_2.29',
    'GLIBCXX_3.4.30',
    'the search path /opt/compiler/lib',
  ]);
  t.true(['libc.so.6', 'GLIBC_2.3.4'].every((need) => excessNeeds(HEADERS, 'musl').includes(need)));
  t.throws(() => excessNeeds('', 'glibc'), { message: /no libraries/ });
});

test('packing refuses a prebuild of other sources', (t) => {
  const file = 'prebuilds/linux-x64/localsgd.glibc.node';
  const cwd = scratch(t, { 'package.json': '{ "type": "module" }', 'native/a.cc': 'int a;', [file]: '' });
  cpSync(join(root, 'scripts'), join(cwd, 'scripts'), { recursive: true });
  const node = (...words) => spawnSync(process.execPath, words, { cwd, encoding: 'utf8' });
  const prepack = () => node('scripts/prebuilds/refuse-stale.js');

  t.is(prepack().status, 1);
  node('--eval', `import('./scripts/prebuilds/stamp.js').then(({ stamp }) => stamp('${file}'))`);
  t.like(prepack(), { status: 0, stderr: '' });
  writeFileSync(join(cwd, 'native/a.cc'), 'int b;');
  t.is(prepack().status, 1);
  t.regex(prepack().stderr, /localsgd\.glibc\.node\. Run `npm run prebuilds`/);
});

test('every action of the workflow runs on Node 24', (t) => {
  // The first major version whose action.yml says `using: node24`.
  const first = {
    'actions/checkout': 5,
    'actions/setup-node': 5,
    'actions/upload-artifact': 6,
    'actions/download-artifact': 7,
    'mamba-org/setup-micromamba': 3,
  };
  const { jobs } = parse(readFileSync(join(root, '.github/workflows/prebuilds.yml'), 'utf8'));
  for (const { uses } of Object.values(jobs).flatMap(({ steps }) => steps.filter((step) => step.uses))) {
    const [action, version] = uses.split('@v');
    t.true(Number.parseInt(version, 10) >= first[action], uses);
  }
});

test('an unknown target is refused with the known ones', (t) => {
  const { status, stderr } = spawnSync(process.execPath, ['scripts/prebuilds/run.js', 'amiga'], {
    cwd: root,
    encoding: 'utf8',
  });
  t.is(status, 1);
  t.regex(stderr, /^(This machine builds .+; got "amiga"|.+ made on x64.+)\.\n$/);
});
