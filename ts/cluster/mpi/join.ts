// Starts MPI if a launcher started this process, and finds the rank's share of its machine.
import { fstatSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { LocalSgdError, refuse } from '../../support/errors.js';
import { readCpuQuotas } from '../../support/machine/cgroup.js';
import { availableCores } from '../../support/machine/cores.js';
import { hasPeers, type Launch, launchOf, ranksIn } from '../../support/machine/rank.js';
import { counted, show } from '../../support/wording.js';
import { loadMpi, type MpiStatus, type RankInfo } from './addon.js';
import { Connection } from './connection.js';
import { allowedCores, shareOfCores, shareOfQuotas } from './machine.js';
import { World } from './world.js';

/** MPI counts bytes in an int, so longer transfers are split. */
const MOST_MESSAGE_BYTES = 2 ** 30;

const SILENCE_SECONDS = 15;

export interface Membership {
  readonly world: World;
  readonly machines: number;
  /** This rank's index among those on its machine. */
  readonly localRank: number;
  /** The number of the machine's cores that fall to this rank. */
  readonly cores: number;
  /** Says why MPI could not be asked whether there are other ranks, if so. Rank 0 then works alone, and any other stops. */
  readonly whyUnconnected?: string;
}

/** Returns how long a rank may be silent before it counts as dead, or 0 for no limit. */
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

function alone(whyUnconnected?: string): Membership {
  return {
    world: new World({ rank: 0, size: 1 }),
    machines: 1,
    localRank: 0,
    cores: availableCores(),
    whyUnconnected,
  };
}

/** Loads the addon. A `problem` that this returns is a complete error message. */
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
function isAsLaunched(rankInfo: RankInfo, launch: Launch): boolean {
  return launch.size === undefined ? rankInfo.size > 1 || !launch.hasPeers : rankInfo.size === launch.size;
}

/**
 * Node prints an uncaught error only after the `exit` event. By then the other ranks may have failed, and the launcher
 * killed this one, so they are told the error too.
 */
function leaveAtExit(world: World): void {
  let uncaught: unknown;
  process.on('uncaughtExceptionMonitor', (problem) => {
    if (process.listenerCount('uncaughtException') === 0) uncaught = problem;
  });
  process.on('exit', (exitCode) => world.leave(exitCode, uncaught));
}

async function join(mostBytes: number): Promise<Membership> {
  const launch = launchOf();
  if (launch.size === 1) return alone();
  const mpi = reachMpi(launch);
  if (!mpi.addon) return hasPeers(launch) ? refuse('BACKEND_UNAVAILABLE', mpi.problem) : alone(mpi.problem);

  const connection = new Connection(mpi.addon, mostBytes, silenceSeconds());
  const rankInfo = await connection.rankInfo;
  const world = new World(rankInfo, connection);
  leaveAtExit(world);
  const own = { host: rankInfo.host, cores: allowedCores(), quotas: readCpuQuotas() };
  const all = await world.enqueue('joinCluster', async () => {
    if (isAsLaunched(rankInfo, launch)) return world.gather('joinCluster', own);
    const started = launch.size
      ? `${launch.size} processes were started`
      : `This is one of ${ranksIn(launch)}`;
    return refuse(
      'BACKEND_UNAVAILABLE',
      `${started}, but ${mpi.library} sees ${counted(rankInfo.size, 'rank')}, so the launcher is not its own. Use ${mpi.launcher}, give srun the --mpi option that fits, or run \`npm run build:mpi\` again with the launcher's MPI.`,
    );
  });
  const isNear = ({ host }: typeof own): boolean => host === own.host;
  const near = all.filter(isNear);
  const [cores, quotas] = [near.map((each) => each.cores), near.map((each) => each.quotas)];
  return {
    world,
    machines: new Set(all.map(({ host }) => host)).size,
    localRank: all.slice(0, rankInfo.rank).filter(isNear).length,
    cores: Math.min(shareOfCores(own.cores, cores), shareOfQuotas(own.quotas, quotas), availableCores()),
  };
}

let membership: Promise<Membership> | undefined;

/** MPI starts once in a process, and ends when that exits. Only tests give `mostBytes`. */
export function joinWorld(mostBytes: number = MOST_MESSAGE_BYTES): Promise<Membership> {
  membership ??= join(mostBytes);
  return membership;
}
