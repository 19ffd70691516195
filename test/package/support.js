// For the *.check.js files, which .ci/package runs once it has filled LOCALSGD_TEST_PACKAGE.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJson, root } from '../support/command.js';

/** Outside the checkout, so that nothing resolves to its node_modules. */
export const WORK = process.env.LOCALSGD_TEST_PACKAGE;
if (!WORK) throw new Error('These checks need a tarball. Run them through .ci/package.');

export const manifest = readJson(root, 'package.json');
export const TARBALL = join(WORK, `localsgd-${manifest.version}.tgz`);

/** Resolves to { code, stdout, stderr }. */
export function run(cwd, [program, ...words], variables = {}) {
  const env = { ...process.env, LOCALSGDRC: '', LOCALSGD_FLAGS: '', LOCALSGD_ISA: '', ...variables };
  return new Promise((resolve) =>
    execFile(program, words, { cwd, env, maxBuffer: 1 << 26 }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    ),
  );
}

export async function succeed(cwd, words, variables) {
  const result = await run(cwd, words, variables);
  if (result.code !== 0)
    throw new Error(`${words.join(' ')} ended with ${result.code}:\n${result.stdout}${result.stderr}`);
  return result;
}

export function newFolder() {
  return mkdtempSync(join(WORK, 'folder-'));
}

/** Variables under which only Node, npm and a shell can be found. */
export const NO_COMPILER = { PATH: newFolder(), CC: undefined, CXX: undefined };
for (const name of ['node', 'npm', 'sh']) {
  const path = execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();
  symlinkSync(path, join(NO_COMPILER.PATH, name));
}

/** A new project with `words` installed, and then the programs of ./consumer. */
export async function install(words, variables) {
  const project = join(newFolder(), 'my project');
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  await succeed(project, ['npm', 'install', '--prefer-offline', ...words], variables);
  cpSync(join(root, 'test/package/consumer'), project, { recursive: true });
  return project;
}
