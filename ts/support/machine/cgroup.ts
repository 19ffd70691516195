// The limits that Linux's control groups put on this process, as in a container or a Slurm job.
// Node knows only those of the innermost group, and Node 20 no CPU quota at all.
import { existsSync, readFileSync, statSync } from 'node:fs';

type Controller = 'memory' | 'cpu';

interface Groups {
  readonly version: 1 | 2;
  /** The folders of this process's group and of its visible ancestors. A limit on any of them applies. */
  readonly folders: readonly string[];
}

export interface Quota {
  /**
   * Identifies the group. It is equal in all processes of a machine that share the quota, whatever their
   * namespaces.
   */
  readonly group: string;
  readonly cores: number;
}

/** Returns '' for a missing file. Most are missing, and checking first is faster than an exception. */
function textOf(path: string): string {
  try {
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

/** Version 2 writes `max` for no limit, and version 1 writes −1 or a huge number. */
function limitIn(text: string | undefined): number {
  return Number(text) > 0 ? Number(text) : Infinity;
}

const namesIn = (path: string): string[] => path.split('/').filter(Boolean);

/**
 * The folders from a mount point down to this process's group, `own`. The mount shows the group `top` at
 * `point`. Both `top` and `own` start at the root of the cgroup namespace.
 */
function foldersUnder(point: string, top: string[], own: string[]): string[] {
  const below = own.slice(top.length);
  if (top.every((name, depth) => name === own[depth])) {
    if (below.includes('..')) return [];
    return [point, ...below.map((_, depth) => [point, ...below.slice(0, depth + 1)].join('/'))];
  }
  // A mount from outside the namespace starts above it, and the names in between are hidden.
  return top.every((name) => name === '..') ? [point] : [];
}

/** mountinfo writes special characters in octal, such as \040 for a space. */
function unescaped(field: string): string {
  return field.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8)));
}

let own: { readonly memberships: string; readonly mounts: string } | undefined;

function groupsOf(controller: Controller): Groups {
  own ??= { memberships: textOf('/proc/self/cgroup'), mounts: textOf('/proc/self/mountinfo') };
  const isListedIn = (list: string): boolean => list.split(',').includes(controller);
  const lines = [...own.memberships.matchAll(/^\d+:([^:\n]*):(.*)$/gm)];
  // A machine may have both versions, and then a controller that version 1 lists is not in version 2.
  const line = lines.find(([, list]) => isListedIn(list)) ?? lines.find(([, list]) => list === '');
  if (!line) return { version: 2, folders: [] };
  const version = line[1] ? 1 : 2;
  // Keyed by mount point, since a later mount hides an earlier one at the same place.
  const shown = new Map<string, string[]>();
  for (const mount of own.mounts.split('\n')) {
    if (!mount.includes(' - cgroup')) continue;
    const fields = mount.split(' ');
    const [type, , options] = fields.slice(fields.indexOf('-') + 1);
    if (version === 1 ? type !== 'cgroup' || !isListedIn(options) : type !== 'cgroup2') continue;
    const [top, point] = fields.slice(3, 5).map(unescaped);
    shown.set(point, foldersUnder(point, namesIn(top), namesIn(line[2])));
  }
  return { version, folders: [...shown.values()].flat() };
}

/** The lowest memory limit on this process, in bytes, or Infinity if there is none. */
export function readMemoryLimit(): number {
  const { version, folders } = groupsOf('memory');
  const lowest = (name: string): number =>
    Math.min(...folders.map((folder) => limitIn(textOf(`${folder}/${name}`))));
  // Past memory.high nothing is killed, but the process is slowed until it all but stands still.
  if (version === 2) return Math.min(lowest('memory.max'), lowest('memory.high'));
  // The kernel's own figure also counts the groups above that a container cannot see.
  const statistics = folders.length > 0 ? textOf(`${folders.at(-1)}/memory.stat`) : '';
  const inherited = /^hierarchical_memory_limit (\d+)/m.exec(statistics)?.[1];
  return inherited ? limitIn(inherited) : lowest('memory.limit_in_bytes');
}

export function readCpuQuotas(): Quota[] {
  const { version, folders } = groupsOf('cpu');
  return folders.flatMap((folder) => {
    const [time, period] =
      version === 2
        ? textOf(`${folder}/cpu.max`).split(' ')
        : ['quota', 'period'].map((name) => textOf(`${folder}/cpu.cfs_${name}_us`));
    const cores = limitIn(time) / Number(period);
    const status = Number.isFinite(cores) && statSync(folder, { bigint: true, throwIfNoEntry: false });
    return status ? [{ group: `${status.dev}:${status.ino}`, cores }] : [];
  });
}
