// Fake cgroup trees, which a child process reads in place of its own.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratch } from '../support/command.js';

const PRELOAD = fileURLToPath(new URL('made-up-proc.cjs', import.meta.url));

/**
 * `own` is /proc/self/cgroup. Each mount is [the group that it shows, its folder, version 1's
 * controllers]. `files` lie under those folders. Gives the environment for the child.
 */
export function inCgroups(t, { own, mounts = [['/', 'fs']], files }) {
  const folder = scratch(t, files);
  const lines = mounts.map(([top, point, controllers], index) => {
    const kind = controllers ? `cgroup cgroup rw,${controllers}` : 'cgroup2 cgroup2 rw,nsdelegate';
    return `${30 + index} 25 0:${index} ${top} ${join(folder, point).replaceAll(' ', '\\040')} rw shared:4 - ${kind}\n`;
  });
  const proc = join(folder, 'proc');
  mkdirSync(proc);
  writeFileSync(join(proc, 'cgroup'), `${own}\n`);
  writeFileSync(join(proc, 'mountinfo'), `25 1 8:1 / / rw - ext4 /dev/sda1 rw\n${lines.join('')}`);
  writeFileSync(join(proc, 'status'), 'Cpus_allowed_list:\t0-63\n');
  return { NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)}`, MADE_UP_PROC: proc };
}
