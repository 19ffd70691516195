// What the command does when a launcher has started several of it.
import type { runOnRanks } from '../run/ranks/run.js';
import { LocalSgdError } from '../support/errors.js';
import { launchOf } from '../support/rank.js';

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

/** Whether this process is one of several that must work together. `--nprocs 1` lets each work alone. */
export function isOneOfSeveral(): boolean {
  const flag = nprocsFlag();
  if (flag === '0' || flag === '1') return false;
  const { size } = launchOf();
  if (size === 1 || flag === undefined || Number(flag) === size) return size > 1;
  throw new LocalSgdError(
    'INVALID_OPTION',
    `--nprocs is ${flag}, but the launcher started ${size} ranks. Leave it out.`,
  );
}

export function requireAlone(command: string): void {
  if (!isOneOfSeveral()) return;
  throw new LocalSgdError(
    'INVALID_OPTION',
    `${command} runs in one process, and ${launchOf().size} were started, each of which would do all of it. Start one; or give each its own options and --output, with --nprocs 1.`,
  );
}
