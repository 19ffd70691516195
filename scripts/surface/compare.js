// Fails with a diff if the public surface is not that of the snapshot. With --write it updates the snapshot.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../toolchain.js';
import { surfaceOf } from './extract.js';

const SNAPSHOT = 'test/package/surface.txt';

const surface = surfaceOf(root);
if (process.argv.includes('--write')) {
  writeFileSync(join(root, SNAPSHOT), surface);
} else if (surface !== readFileSync(join(root, SNAPSHOT), 'utf8')) {
  const stdio = ['pipe', 'inherit', 'inherit'];
  spawnSync('git', ['--no-pager', 'diff', '--no-index', SNAPSHOT, '-'], { cwd: root, input: surface, stdio });
  console.error(`The public surface differs from ${SNAPSHOT}. If that is meant, run \`npm run surface\`.`);
  process.exit(1);
}
