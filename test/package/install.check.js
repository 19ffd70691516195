// Each way of installing the package, in an empty project.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import test from 'ava';
import { root } from '../support/command.js';
import { install, NO_COMPILER, newFolder, run, succeed, TARBALL } from './support.js';

const PREBUILD = 'prebuilds/linux-x64/localsgd.glibc.node';
const COMMAND = 'node_modules/.bin/localsgd --data digits --algorithm fedavg -n 5 --seed 1 --json'.split(' ');

/** By command and by API, with no compiler at hand. Resolves to the warnings of both. */
async function assertTrains(t, project, backend, addons) {
  const command = await succeed(project, COMMAND, NO_COMPILER);
  const api = JSON.parse((await succeed(project, ['node', 'train.js'], NO_COMPILER)).stdout);
  for (const summary of [JSON.parse(command.stdout), api.summary]) {
    t.is(summary.backend, backend);
    t.true(summary.testAccuracy > 0.9, `The test accuracy is ${summary.testAccuracy}`);
  }
  t.deepEqual(api.addons, addons);
  return [...(command.stderr.match(/^warning: .*/gm) ?? []), ...api.warnings];
}

async function assertFallsBack(t, project, cause) {
  const warnings = await assertTrains(t, project, 'js', []);
  t.is(warnings.length, 2);
  for (const warning of warnings) t.regex(warning, cause);
}

/** The tarball after `change` has had its unpacked folder. */
async function repack(change) {
  const folder = newFolder();
  await succeed(folder, ['tar', '-xzf', TARBALL]);
  change(join(folder, 'package'));
  await succeed(folder, ['tar', '-czf', 'changed.tgz', 'package']);
  return join(folder, 'changed.tgz');
}

const withoutPrebuilds = repack((folder) => rmSync(join(folder, 'prebuilds'), { recursive: true }));

for (const flags of [[], ['--ignore-scripts']]) {
  test(`${['the tarball', ...flags].join(' with ')} trains on cpu, with no compiler`, async (t) => {
    const project = await install([TARBALL, ...flags], NO_COMPILER);
    t.false(existsSync(join(project, 'node_modules/localsgd/build')));
    t.deepEqual(await assertTrains(t, project, 'cpu', [PREBUILD]), []);
  });
}

test('a git URL builds from source, once, and trains on cpu', async (t) => {
  const folder = newFolder();
  // Unoptimized, to save time: `npm test` covers the optimized build.
  const compiler = `#!/bin/sh\n[ "$1" = -o ] && pwd >>"${folder}/places"\nexec g++ "$@" -O0\n`;
  writeFileSync(join(folder, 'g++'), compiler, { mode: 0o755 });
  const commit = (await succeed(root, ['git', 'rev-parse', 'HEAD'])).stdout.trim();
  const project = await install([`git+${pathToFileURL(root)}#${commit}`], { CXX: join(folder, 'g++') });
  t.deepEqual(await assertTrains(t, project, 'cpu', ['build/Release/localsgd.node']), []);
  const places = new Set(readFileSync(join(folder, 'places'), 'utf8').trim().split('\n'));
  t.deepEqual([...places], [join(project, 'node_modules/localsgd/build')]);
});

test('with no prebuild and no compiler it trains on js, and says why', async (t) => {
  const project = await install([await withoutPrebuilds], NO_COMPILER);
  await assertFallsBack(
    t,
    project,
    /not been built for linux x64.* found no C\+\+ compiler, no make and no Python\./,
  );
  const { code, stderr } = await run(project, [...COMMAND, '--backend', 'cpu'], NO_COMPILER);
  t.is(code, 1);
  t.regex(stderr, /^error: .*no C\+\+ compiler.*npm run install/m);
});

test('a prebuild that does not load leads to a build, whose failure is logged', async (t) => {
  const tarball = await repack((folder) => writeFileSync(join(folder, PREBUILD), 'not a library'));
  const project = await install([tarball], { CXXFLAGS: '--no-such-flag' });
  await assertFallsBack(t, project, /localsgd\.glibc\.node.* failed \(see .*build\/failure\.log\)/);
  t.regex(readFileSync(join(project, 'node_modules/localsgd/build/failure.log'), 'utf8'), /no-such-flag/);
});

test('`npm run install` clears away a build for another system, and can be told to build', async (t) => {
  const project = await install([TARBALL], NO_COMPILER);
  const installed = join(project, 'node_modules/localsgd');
  mkdirSync(join(installed, 'build/Release'), { recursive: true });
  writeFileSync(join(installed, 'build/Release/localsgd.node'), 'not a library');
  await assertFallsBack(t, project, /`npm run install`/);
  await succeed(installed, ['npm', 'run', 'install'], NO_COMPILER);
  await assertTrains(t, project, 'cpu', [PREBUILD]);

  const fromSource = { ...NO_COMPILER, npm_config_build_from_source: 'true' };
  t.regex(
    (await succeed(installed, ['npm', 'run', 'install'], fromSource)).stderr,
    /found no C\+\+ compiler/,
  );
});
