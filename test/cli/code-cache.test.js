import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';
import test from 'ava';
import { root, scratch } from '../support/command.js';

const cacheIn = (folder) =>
  join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.cache')),
  );

test('the build leaves a code cache that this Node accepts', (t) => {
  const folder = join(root, 'dist/command');
  const source = readFileSync(join(folder, 'usual.script'), 'utf8');
  t.false(new Script(source, { cachedData: readFileSync(cacheIn(folder)) }).cachedDataRejected);
});

test('the command gives the same with a cache that is cut short, foreign or missing', (t) => {
  const cwd = scratch(t);
  for (const name of ['dist', 'data', 'package.json'])
    cpSync(join(root, name), join(cwd, name), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(cwd, 'node_modules'), 'junction');
  const cache = cacheIn(join(cwd, 'dist/command'));
  const words = 'dist/cli/bin.cjs -n 5 --seed 1 --backend js --no-output --json'.split(' ');
  const options = { cwd, env: { HOME: cwd }, stdio: 'pipe' };
  const loss = () => JSON.parse(execFileSync(process.execPath, words, options)).trainLoss;
  const expected = loss();
  t.true(expected > 0);
  for (const damaged of [readFileSync(cache).subarray(0, 1000), 'text']) {
    writeFileSync(cache, damaged);
    t.is(loss(), expected);
  }
  rmSync(cache);
  t.is(loss(), expected);
});
