import { LocalSgdError } from '../errors.js';
import { show } from '../wording.js';

/** Some launchers give a process its rank, and tell only MPI how many there are. */
type RankVariables = readonly [size: string | undefined, rank: string];

const TORCHRUN: RankVariables = ['WORLD_SIZE', 'RANK'];
/** SLURM_NTASKS is not here: a batch script has it too, and is one process. */
const SRUN: RankVariables = ['SLURM_STEP_NUM_TASKS', 'SLURM_PROCID'];

/** These may start their helpers through srun, whose variables then count machines. So they come first. */
const MPI_LAUNCHERS: readonly RankVariables[] = [
  ['OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_RANK'],
  ['MV2_COMM_WORLD_SIZE', 'MV2_COMM_WORLD_RANK'],
  ['PMI_SIZE', 'PMI_RANK'],
  [undefined, 'PMI_ID'],
];
const PMIX: RankVariables = [undefined, 'PMIX_RANK'];
/** Cray's launchers. On a Cray, srun may set these too. */
const CRAY_LAUNCHERS: readonly RankVariables[] = [
  [undefined, 'PMI_RANK'],
  [undefined, 'PALS_RANKID'],
];

export type Launch =
  | { readonly size: number; readonly rank: number }
  | {
      readonly size?: undefined;
      readonly rank: number;
      /** The one that holds the rank. */
      readonly variable: string;
      /** Whether there surely are other ranks. Rank 0 may well be the only one. */
      readonly hasPeers: boolean;
    };

function mpiLaunchers(env: NodeJS.ProcessEnv): RankVariables[] {
  const isSlurms = env.PMIX_NAMESPACE?.startsWith('slurm.') ?? env.PMIX_RANK === env.SLURM_PROCID;
  return [...MPI_LAUNCHERS, ...(isSlurms ? [SRUN, PMIX] : [PMIX, SRUN]), ...CRAY_LAUNCHERS];
}

/** This process's place among those that a launcher started; rank 0 of 1 without one. */
export function worldOf(env: NodeJS.ProcessEnv = process.env): Launch {
  // Innermost launcher first: torchrun may run under MPI.
  return readLaunch(env, [TORCHRUN, ...mpiLaunchers(env)]);
}

/** The same, but MPI's word counts first. */
export function launchOf(env: NodeJS.ProcessEnv = process.env): Launch {
  const mpi = readLaunch(env, mpiLaunchers(env));
  if (mpi.size !== undefined && mpi.size > 1) return mpi;
  const torchrun = readLaunch(env, [TORCHRUN]);
  return hasPeers(torchrun) ? torchrun : mpi;
}

export function hasPeers(launch: Launch): boolean {
  return launch.size === undefined ? launch.hasPeers : launch.size > 1;
}

/** For messages. */
export function ranksIn(launch: Launch): string {
  if (launch.size !== undefined) return `${launch.size} ranks`;
  return `several ranks (${launch.variable} is ${launch.rank})`;
}

/** For `Dataset.shard`, which cannot ask MPI. */
export function shardCount(): number {
  const world = worldOf();
  if (world.size !== undefined || !world.hasPeers) return world.size ?? 1;
  throw new LocalSgdError(
    'INVALID_ARGUMENT',
    `shard needs its count, since the launcher set ${world.variable} to ${world.rank} and did not say how many processes there are. Pass it, as in shard(cluster.size) after joinCluster(), or set WORLD_SIZE and RANK.`,
  );
}

function readLaunch(env: NodeJS.ProcessEnv, launchers: readonly RankVariables[]): Launch {
  const names = launchers.find((pair) => pair.every((name) => name === undefined || env[name]));
  if (!names) return { size: 1, rank: 0 };
  const [sizeName, rankName] = names;
  const numberIn = (name: string): number =>
    /^\s*\d+\s*$/.test(env[name] ?? '') ? Number(env[name]) : Number.NaN;
  const rank = numberIn(rankName);
  const said = `${rankName} is ${show(env[rankName])}`;
  if (sizeName === undefined) {
    if (Number.isNaN(rank)) throw new LocalSgdError('INVALID_OPTION', `${said}; it must be a whole number.`);
    // MPICH's launcher at least counts the ranks on this machine.
    return { rank, variable: rankName, hasPeers: rank > 0 || numberIn('MPI_LOCALNRANKS') > 1 };
  }
  const size = numberIn(sizeName);
  if (rank < size) return { size, rank };
  throw new LocalSgdError(
    'INVALID_OPTION',
    `${said} and ${sizeName} is ${show(env[sizeName])}; they must be whole numbers, the first below the second.`,
  );
}
