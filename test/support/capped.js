// Runs in a child process whose memory and time are measured. The time is the CPU's, so that a busy
// machine cannot fail a test.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { assertRefusal, bin, readJson, root, startNode, wordsOf } from './command.js';
import { peakBytes } from './usage.cjs';

const REFUSAL = { peakBytes: 300e6, cpuSeconds: 2 };
const BACKSTOP = { peakBytes: 2e9, milliseconds: 60_000 };

async function cappedNode(cwd, words, env) {
  const folder = mkdtempSync(join(tmpdir(), 'localsgd-usage-'));
  const path = join(folder, 'usage.json');
  const preload = ['--require', join(root, 'test/support/usage.cjs')];
  const { child, ended } = startNode(cwd, [...preload, ...words], { ...env, CAPPED_USAGE_FILE: path });
  const deadline = Date.now() + BACKSTOP.milliseconds;
  const watch = setInterval(() => {
    if (Date.now() > deadline || peakBytes(child.pid) > BACKSTOP.peakBytes) child.kill('SIGKILL');
  }, 50);
  const result = await ended;
  clearInterval(watch);
  const usage = existsSync(path) ? readJson(path) : { peakBytes: Infinity, cpuSeconds: Infinity };
  rmSync(folder, { recursive: true });
  return { ...result, ...usage };
}

/**
 * Resolves to { code, signal, stdout, stderr, peakBytes, cpuSeconds }. The last two are Infinity if the
 * command was killed, as it is after a minute or, on Linux, at 2 GB.
 */
export function capped(cwd, words, env) {
  return cappedNode(cwd, [bin, ...wordsOf(words)], env);
}

/** The same for statements that use the package as `localsgd`. A LocalSgdError ends them as it ends the command. */
export function cappedProgram(cwd, statements, env) {
  const source = `
    import * as localsgd from ${JSON.stringify(import.meta.resolve('localsgd'))};
    try {
      ${statements}
    } catch (problem) {
      if (!(problem instanceof localsgd.LocalSgdError)) throw problem;
      console.error(\`error: \${problem.code}: \${problem.message}\`);
      process.exitCode = 2;
    }`;
  return cappedNode(cwd, ['--input-type=module', '--eval', source], env);
}

export function assertWithin(t, { signal, stderr, peakBytes, cpuSeconds }, most) {
  const used = `${cpuSeconds.toFixed(2)} s of CPU and ${Math.round(peakBytes / 1e6)} MB`;
  t.is(signal, null, `killed by ${signal}: ${stderr}`);
  t.true(peakBytes <= most.peakBytes && cpuSeconds <= most.cpuSeconds, `it took ${used}`);
  if (process.env.LOCALSGD_SHOW_USAGE) t.log(used);
}

/** Asserts that what `capped` or `cappedProgram` ran was refused in one line, within 300 MB and two seconds. */
export async function assertRefusedAtOnce(t, running, pattern) {
  const result = await running;
  assertWithin(t, result, REFUSAL);
  assertRefusal(t, result, pattern);
}
