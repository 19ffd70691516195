// Makes the command's V8 code cache for this Node, by a small run that compiles the functions a typical run uses.
// See ts/cli/bin.cts. A failure only leaves the command slower to start.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const COMMAND = fileURLToPath(new URL('../dist/cli/bin.cjs', import.meta.url));

export function cacheCode() {
  try {
    const folder = mkdtempSync(join(tmpdir(), 'localsgd-'));
    // None of the user's settings may reach the run.
    const env = { HOME: folder, USERPROFILE: folder, LOCALSGDRC: '', LOCALSGD_CACHE_CODE: '1' };
    spawnSync(process.execPath, [COMMAND, '-n', '5'], { cwd: folder, env, timeout: 20_000 });
    rmSync(folder, { recursive: true });
  } catch {}
}
