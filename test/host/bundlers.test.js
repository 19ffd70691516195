// Programs that esbuild has bundled with the package's code.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { build } from 'esbuild';
import { bin, root, scratch } from '../support/command.js';

const FORMATS = { esm: 'out/program.mjs', cjs: 'out/program.cjs' };
const CURE = /--external:localsgd/;

function project(t) {
  const cwd = scratch(t, {
    'program.mjs': readFileSync(new URL('bundled-program.js', import.meta.url)),
    'job.yaml': 'nodes: 7\n',
    'job.json': '{ "nodes": 7 }',
    'job.toml': 'nodes = 7\n',
    'job.ini': '[global]\nnodes = 7\n',
  });
  for (const name of ['pandas.csv', 'pandas.jsonl', 'pandas-zstd.parquet', 'xy.npz'])
    cpSync(join(root, 'test/fixtures/data', name), join(cwd, name));
  mkdirSync(join(cwd, 'node_modules'));
  // As under pnpm, the package's own dependencies are out of the project's reach.
  symlinkSync(root, join(cwd, 'node_modules/localsgd'), 'junction');
  return cwd;
}

async function bundle(t, cwd, format, options = {}) {
  const { warnings } = await build({
    ...{ absWorkingDir: cwd, entryPoints: ['program.mjs'], outfile: FORMATS[format] },
    ...{ bundle: true, platform: 'node', format, logLevel: 'silent', ...options },
  });
  t.deepEqual(warnings, []);
}

function node(cwd, file) {
  return promisify(execFile)(process.execPath, [file], { cwd, env: { HOME: cwd } });
}

const resultsOf = async (cwd, file) => JSON.parse((await node(cwd, file)).stdout);
const failuresIn = (results) => Object.keys(results).filter((name) => results[name].message);

let unbundled;
test.serial('the program works as it is', async (t) => {
  unbundled = await resultsOf(project(t), 'program.mjs');
  t.deepEqual(failuresIn(unbundled), []);
});

for (const [format, file] of Object.entries(FORMATS)) {
  test(`${format}: a bundle gives what the program gives, and without the package says what to add`, async (t) => {
    const cwd = project(t);
    await bundle(t, cwd, format, { minify: format === 'cjs' });
    t.deepEqual(await resultsOf(cwd, file), unbundled);

    rmSync(join(cwd, 'node_modules/localsgd'));
    const results = await resultsOf(cwd, file);
    const failures = failuresIn(results);
    for (const name of ['addon', 'auto', 'kernel', 'bundledData']) t.true(failures.includes(name), name);
    for (const name of ['js', 'cluster']) t.false(failures.includes(name), name);
    for (const [name, result] of Object.entries(results)) {
      if (!failures.includes(name)) t.deepEqual(result, unbundled[name], name);
      else {
        t.is(result.code, 'BACKEND_UNAVAILABLE', result.message);
        t.regex(result.message, /^localsgd was bundled into .*program\.[mc]js.*--external:localsgd.*$/);
      }
    }
  });

  // Before 20.19, Node cannot require an ES module.
  const declare = format === 'esm' || process.features.require_module ? test : test.skip;
  declare(`${format}: --external:localsgd works`, async (t) => {
    const cwd = project(t);
    await bundle(t, cwd, format, { external: ['localsgd'] });
    t.deepEqual(await resultsOf(cwd, file), unbundled);
  });
}

test("a bundle refuses another build's addon", async (t) => {
  const cwd = project(t);
  await bundle(t, cwd, 'esm');
  const id = readFileSync(join(root, 'dist/support/build-id.js'), 'utf8');
  const other = scratch(t, {
    'package.json': readFileSync(join(root, 'package.json')),
    'dist/support/build-id.js': id.replace(/[\da-f]{64}/, '0'.repeat(64)),
  });
  for (const name of ['build', 'data', 'node_modules'])
    symlinkSync(join(root, name), join(other, name), 'junction');
  rmSync(join(cwd, 'node_modules/localsgd'));
  symlinkSync(other, join(cwd, 'node_modules/localsgd'), 'junction');
  const { auto } = await resultsOf(cwd, FORMATS.esm);
  t.regex(auto.message, /holds another build/);
  t.regex(auto.message, CURE);
});

test('the command, bundled, says in one line that it cannot be', async (t) => {
  const cwd = project(t);
  for (const [format, file] of Object.entries(FORMATS)) {
    await bundle(t, cwd, format, { entryPoints: [bin] });
    const { stderr } = await t.throwsAsync(node(cwd, file), { any: true, code: 1 });
    t.regex(stderr, /^error: .*\n$/);
    t.regex(stderr, CURE);
  }
});

test('only one module asks where it lies, since a bundler moves them all', (t) => {
  const asking = readdirSync(join(root, 'ts'), { recursive: true }).filter(
    (path) => path.endsWith('.ts') && /import\.meta|createRequire/.test(readFileSync(join(root, 'ts', path))),
  );
  t.deepEqual(asking.sort(), [join('support', 'package.ts')]);
});
