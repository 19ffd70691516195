import { spawn } from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const bin = join(root, 'dist/cli/bin.cjs');

/** A folder with the given files, removed when the test ends. */
export function scratch(t, files = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'localsgd-')));
  t.teardown(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** Starts the command with `cwd` as its home too, so that the user's own settings stay out. */
export function start(cwd, words, env = {}) {
  return startNode(cwd, [bin, ...wordsOf(words)], env);
}

export function wordsOf(words) {
  return typeof words === 'string' ? words.split(' ') : words;
}

export function startNode(cwd, words, env = {}) {
  const { LOCALSGDRC: _rc, LOCALSGD_FLAGS: _flags, ...inherited } = process.env;
  const child = spawn(process.execPath, words, {
    cwd,
    env: { ...inherited, HOME: cwd, USERPROFILE: cwd, ...env },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = new Promise((resolve) =>
    child.on('close', (code, signal) => resolve({ code, signal, ...output })),
  );
  return { child, output, ended };
}

export async function until(condition, pollMs = 20) {
  while (!condition()) await sleep(pollMs);
}

/** Waits for a condition, or for the end of a command that was started. It polls often, to catch a run in mid-write. */
export function untilOrExit({ child }, condition) {
  return until(() => condition() || child.exitCode !== null || child.signalCode !== null, 2);
}

export function untilPrinted(run, text) {
  return untilOrExit(run, () => run.output.stderr.includes(text));
}

/** Every file under a folder, by its path there, with its bytes in base64. */
export function snapshot(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) =>
    statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), 'base64')]));
}

/** Resolves to { code, stdout, stderr }. `words` is an array, or a string that is split at spaces. */
export function command(cwd, words, env) {
  return start(cwd, words, env).ended;
}

/** The JSON that a command prints when it succeeds. */
export async function commandJson(t, cwd, words, env) {
  const { code, stdout, stderr } = await command(cwd, words, env);
  t.is(code, 0, stderr);
  return JSON.parse(stdout);
}

/** Asserts exit code 2 and one message, with no stack trace. */
export async function assertRefused(t, cwd, words, pattern, env) {
  assertRefusal(t, await command(cwd, words, env), pattern);
}

export function assertRefusal(t, { code, stdout, stderr }, pattern) {
  t.is(code, 2, stderr);
  t.is(stdout, '');
  t.regex(stderr, /^error: .*\n$/);
  t.regex(stderr, pattern);
}

export function readJson(...path) {
  return JSON.parse(readFileSync(join(...path), 'utf8'));
}

/** The F32 tensors of a safetensors file as plain arrays, read without the package's own reader. */
export function readTensors(...path) {
  const bytes = readFileSync(join(...path));
  const start = 8 + Number(bytes.readBigUInt64LE(0));
  const entries = Object.entries(JSON.parse(bytes.toString('utf8', 8, start))).filter(
    ([, { dtype }]) => dtype === 'F32',
  );
  return Object.fromEntries(
    entries.map(
      ([
        name,
        {
          data_offsets: [begin, end],
        },
      ]) => [
        name,
        Array.from({ length: (end - begin) / 4 }, (_, i) => bytes.readFloatLE(start + begin + 4 * i)),
      ],
    ),
  );
}
