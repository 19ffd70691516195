import { LocalSgdError } from './errors.js';
import { show } from './wording.js';

type Names = readonly [size: string, rank: string];

const TORCHRUN: Names = ['WORLD_SIZE', 'RANK'];
/** mpiexec may run under Slurm, so it comes first. SLURM_NTASKS is not here: a batch script has it too, and is one process. */
const MPI_LAUNCHERS: readonly Names[] = [
  ['OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_RANK'],
  ['MV2_COMM_WORLD_SIZE', 'MV2_COMM_WORLD_RANK'],
  ['PMI_SIZE', 'PMI_RANK'],
  ['SLURM_STEP_NUM_TASKS', 'SLURM_PROCID'],
];

export interface Launch {
  readonly size: number;
  readonly rank: number;
}

/** This process's place among those that a launcher started; rank 0 of 1 without one. */
export function worldOf(env: NodeJS.ProcessEnv = process.env): Launch {
  // Innermost launcher first: torchrun may run under MPI.
  return placeIn(env, [TORCHRUN, ...MPI_LAUNCHERS]);
}

/** The same, but MPI's word counts first. */
export function launchOf(env: NodeJS.ProcessEnv = process.env): Launch {
  const mpi = placeIn(env, MPI_LAUNCHERS);
  return mpi.size > 1 ? mpi : placeIn(env, [TORCHRUN]);
}

function placeIn(env: NodeJS.ProcessEnv, launchers: readonly Names[]): Launch {
  const names = launchers.find((pair) => pair.every((name) => env[name]));
  if (!names) return { size: 1, rank: 0 };
  const [size, rank] = names.map((name) =>
    /^\s*\d+\s*$/.test(env[name] ?? '') ? Number(env[name]) : Number.NaN,
  );
  if (rank < size) return { size, rank };
  throw new LocalSgdError(
    'INVALID_OPTION',
    `${names[1]} is ${show(env[names[1]])} and ${names[0]} is ${show(env[names[0]])}; they must be whole numbers, the first below the second.`,
  );
}
