import { fstatSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { LocalSgdError } from '../../support/errors.js';
import { readCpuQuotas } from '../../support/machine/cgroup.js';
import { availableCores } from '../../support/machine/cores.js';
import { hasPeers, type Launch, launchOf, ranksIn } from '../../support/machine/rank.js';
import { counted, show } from '../../support/wording.js';
import { loadMpi, type MpiStatus, type Place } from './addon.js';
import { Link } from './link.js';
import { allowedCores, shareOfCores, shareOfQuotas } from './machine.js';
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
  /** For a rank 0 that could not ask MPI whether there are others, why not. Any others stop with an error. */
  readonly doubt?: string;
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

function alone(doubt?: string): Membership {
  return {
    world: new World({ rank: 0, size: 1 }),
    machines: 1,
    localRank: 0,
    cores: availableCores(),
    doubt,
  };
}

/** Its `problem` is a whole message. */
function reachMpi(launch: Launch): MpiStatus {
  const started = `This ${hasPeers(launch) ? 'is' : 'may be'} one of ${ranksIn(launch)}, which need MPI to work together`;
  if (!isMainThread) return { problem: `${started}, and only the main thread can use it.` };
  const mpi = loadMpi();
  if (!mpi.addon) return { problem: `${started}. ${mpi.problem}.` };
  if (!hasLostLauncher()) return mpi;
  return {
    problem: `${started}, but npx, npm or another program between the launcher and this process closed their connection. Launch it directly, as in \`mpiexec -n ${launch.size ?? 2} node_modules/.bin/localsgd\`.`,
  };
}

/** Whether MPI sees the ranks that the launcher spoke of. */
function isAsLaunched(place: Place, launch: Launch): boolean {
  return launch.size === undefined ? place.size > 1 || !launch.hasPeers : place.size === launch.size;
}

async function join(mostBytes: number): Promise<Membership> {
  const launch = launchOf();
  if (launch.size === 1) return alone();
  const mpi = reachMpi(launch);
  if (!mpi.addon) return hasPeers(launch) ? refuse(mpi.problem) : alone(mpi.problem);

  const link = new Link(mpi.addon, mostBytes, silenceSeconds());
  const place = await link.place;
  const world = new World(place, link);
  process.on('exit', (exitCode) => world.leave(exitCode));
  const own = { host: place.host, cores: allowedCores(), quotas: readCpuQuotas() };
  const all = await world.inTurn('joinCluster', async () => {
    if (isAsLaunched(place, launch)) return world.gather('joinCluster', own);
    const started = launch.size
      ? `${launch.size} processes were started`
      : `This is one of ${ranksIn(launch)}`;
    return refuse(
      `${started}, but ${mpi.library} sees ${counted(place.size, 'rank')}, so the launcher is not its own. Use ${mpi.launcher}, give srun the --mpi option that fits, or run \`npm run build:mpi\` again with the launcher's MPI.`,
    );
  });
  const isNear = ({ host }: typeof own): boolean => host === own.host;
  const near = all.filter(isNear);
  const [cores, quotas] = [near.map((each) => each.cores), near.map((each) => each.quotas)];
  return {
    world,
    machines: new Set(all.map(({ host }) => host)).size,
    localRank: all.slice(0, place.rank).filter(isNear).length,
    cores: Math.min(shareOfCores(own.cores, cores), shareOfQuotas(own.quotas, quotas), availableCores()),
  };
}

let membership: Promise<Membership> | undefined;

/** MPI starts once in a process, and ends when that exits. Only tests give `mostBytes`. */
export function joinWorld(mostBytes: number = MOST_MESSAGE_BYTES): Promise<Membership> {
  membership ??= join(mostBytes);
  return membership;
}
