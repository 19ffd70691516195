import { fstatSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { isMainThread } from 'node:worker_threads';
import { LocalSgdError } from '../support/errors.js';
import { launchOf } from '../support/rank.js';
import { counted, show } from '../support/wording.js';
import { loadMpi } from './addon.js';
import { Link } from './link.js';
import { allowedCores, shareOfCores } from './machine.js';
import { World } from './world.js';

/** MPI counts bytes in an int. */
const MOST_MESSAGE_BYTES = 2 ** 30;

const SILENCE_SECONDS = 15;

export interface Membership {
  readonly world: World;
  readonly machines: number;
  /** Among the ranks on this machine. */
  readonly localRank: number;
  /** This rank's share of the machine's. */
  readonly cores: number;
}

function refuse(problem: string): never {
  throw new LocalSgdError('BACKEND_UNAVAILABLE', problem);
}

/** After which a rank counts as dead; 0 for never. */
function silenceSeconds(): number {
  const given = process.env.LOCALSGD_MPI_TIMEOUT?.trim();
  if (!given) return SILENCE_SECONDS;
  if (/^\d{1,9}$/.test(given)) return Number(given);
  throw new LocalSgdError(
    'INVALID_OPTION',
    `LOCALSGD_MPI_TIMEOUT must be a whole number of seconds, or 0 for no limit; got ${show(given)}.`,
  );
}

/** MPICH's launchers hand down an open socket, which is lost if Node stands between. */
function hasLostLauncher(): boolean {
  if (process.env.PMI_FD === undefined) return false;
  try {
    return !fstatSync(Number(process.env.PMI_FD)).isSocket();
  } catch {
    return true;
  }
}

async function join(mostBytes: number): Promise<Membership> {
  const { size } = launchOf();
  if (size === 1)
    return { world: new World({ rank: 0, size }), machines: 1, localRank: 0, cores: availableParallelism() };
  const started = `This is one of ${size} ranks, which need MPI to work together`;
  if (!isMainThread) refuse(`${started}, and only the main thread can use it.`);
  const mpi = loadMpi();
  if (!mpi.addon) refuse(`${started}. ${mpi.problem}.`);
  if (hasLostLauncher()) {
    refuse(
      `${started}, but npx, npm or another program between the launcher and this process closed their connection. Launch it directly, as in \`mpiexec -n ${size} node_modules/.bin/localsgd\`.`,
    );
  }

  const link = new Link(mpi.addon, mostBytes, silenceSeconds());
  const place = await link.place;
  const world = new World(place, link);
  process.on('exit', (exitCode) => world.leave(exitCode));
  const own = { host: place.host, cores: allowedCores() };
  const all = await world.inTurn('joinCluster', async () => {
    if (place.size === size) return world.gather('joinCluster', own);
    return refuse(
      `${size} processes were started, but ${mpi.library} sees ${counted(place.size, 'rank')}, so the launcher is not its own. Use ${mpi.launcher}, give srun the --mpi option that fits, or run \`npm run build:mpi\` again with the launcher's MPI.`,
    );
  });
  const isNear = ({ host }: typeof own): boolean => host === own.host;
  const near = all.filter(isNear).map(({ cores }) => cores);
  return {
    world,
    machines: new Set(all.map(({ host }) => host)).size,
    localRank: all.slice(0, place.rank).filter(isNear).length,
    cores: Math.min(shareOfCores(own.cores, near), availableParallelism()),
  };
}

let membership: Promise<Membership> | undefined;

/** MPI starts once in a process, and ends when that exits. Only tests give `mostBytes`. */
export function joinWorld(mostBytes: number = MOST_MESSAGE_BYTES): Promise<Membership> {
  membership ??= join(mostBytes);
  return membership;
}
