// What the command does when a launcher has started several of it.
import type { runOnRanks } from '../../run/ranks/run.js';
import { LocalSgdError } from '../../support/errors.js';
import { hasPeers, launchOf, ranksIn } from '../../support/machine/rank.js';
import { printWarning } from '../terminal.js';

/** A process's part in a run. */
export interface Role {
  readonly rank: number;
  readonly perform: typeof runOnRanks;
}

export const ALONE: Role = { rank: 0, perform: (config, hooks, work) => work(config, hooks) };

/** Only this flag counts against the launcher: a config file or a variable stands for other runs too. */
function nprocsFlag(): string | undefined {
  const words = process.argv.flatMap((word) => (word.startsWith('--nprocs=') ? word.split('=') : word));
  return words.includes('--nprocs') ? words[words.lastIndexOf('--nprocs') + 1] : undefined;
}

const isToldToWorkAlone = (): boolean => ['0', '1'].includes(nprocsFlag() ?? '');

async function sizeByMpi(): Promise<number> {
  const { world, whyUnconnected } = await (await import('../../cluster/mpi/join.js')).joinWorld();
  if (whyUnconnected)
    printWarning(`${whyUnconnected} Until then it works alone, as --nprocs 1 does without this warning.`);
  return world.size;
}

/** Whether this process is one of several that must work together. `--nprocs 1` lets each work alone. */
export async function isOneOfSeveral(): Promise<boolean> {
  if (isToldToWorkAlone()) return false;
  const [flag, size] = [nprocsFlag(), launchOf().size ?? (await sizeByMpi())];
  if (size === 1 || flag === undefined || Number(flag) === size) return size > 1;
  throw new LocalSgdError(
    'INVALID_OPTION',
    `--nprocs is ${flag}, but the launcher started ${size} ranks. Leave it out.`,
  );
}

export function requireAlone(command: string): void {
  if (isToldToWorkAlone()) return;
  const launch = launchOf();
  if (!hasPeers(launch)) return;
  throw new LocalSgdError(
    'INVALID_OPTION',
    `${command} runs in one process, and ${launch.size ?? ranksIn(launch)} were started, each of which would do all of it. Start one; or give each its own options and --output, with --nprocs 1.`,
  );
}
