// Loads the optional MPI addon, and describes what it exports.
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../../support/errors.js';
import { packageFile, packageRoot, requireDependency } from '../../support/package.js';

/** In the order of `Transfer::Kind` in native/mpi/progress_thread.h. */
export const TRANSFERS = ['send', 'receive', 'broadcast', 'allGather'] as const;

export type Bytes = Uint8Array | Float32Array | Float64Array;

export interface RankInfo {
  readonly rank: number;
  readonly size: number;
  /** The lowest rank on this machine, which serves to identify the machine. */
  readonly host: number;
}

/** The exports of native/mpi/addon.cc. */
export interface MpiAddon {
  /** Returns the MPI library's name and version, as it gives them. */
  library(): string;
  /** Starts MPI. The listener gets the rank first, and then each completed transfer's id, or a fatal error's text. */
  join(
    mostBytes: number,
    silenceSeconds: number,
    listener: (event: RankInfo | number | string) => void,
  ): void;
  /** `outgoing` is copied now, and `incoming` is filled on completion; but a view of a SharedArrayBuffer is used in place. */
  submit(id: number, kind: number, peer: number, outgoing?: Bytes, incoming?: Bytes): void;
  /** Sets whether the addon keeps the process from exiting. */
  keepAlive(on: boolean): void;
  /** Makes the transfers of every rank fail with this cause. */
  raiseAlarm(cause: string): void;
  /** Stops the addon, and blocks. Given a last message, it waits until all ranks have sent theirs and MPI is finalized. */
  stop(lastMessage?: Uint8Array): void;
}

export type MpiStatus =
  | {
      readonly addon: MpiAddon;
      readonly library: string;
      /** The `mpiexec` of the MPI that the addon was built against. */
      readonly launcher: string;
      readonly problem?: undefined;
    }
  | { readonly addon?: undefined; readonly problem: string };

/** Returns the launcher that scripts/build-mpi.js recorded, or plain `mpiexec` if that is gone. */
function launcherIn(folder: string): string {
  const note = join(folder, 'launcher.json');
  const path = existsSync(note) && JSON.parse(readFileSync(note, 'utf8')).path;
  return path && existsSync(path) ? path : 'mpiexec';
}

/** Returns the addon, or why it is missing and how to get it. This does not start MPI. */
export function loadMpi(): MpiStatus {
  const cure =
    'To build it, install CMake and MPICH or Open MPI with its headers (on Debian, `apt install cmake mpich libmpich-dev`), ' +
    `then run \`npm run build:mpi\` in ${packageRoot()}`;
  const named = process.env.LOCALSGD_MPI_BUILD;
  const folder = named ? resolve(named) : packageFile('build-cmake/mpi');
  const path = join(folder, 'localsgd-mpi.node');
  if (!existsSync(path)) {
    const where = named ? ` in ${folder}, which LOCALSGD_MPI_BUILD names` : '';
    return { problem: `The MPI addon has not been built${where}. ${cure}` };
  }
  // As it loads, UCX, which many MPIs use, tests its memory hooks by growing the heap and then shrinking
  // it, even if it could not grow. V8's code sometimes lies just above the heap, and then that is fatal.
  process.env.UCX_MEM_EVENTS ??= 'no';
  try {
    const addon = requireDependency<MpiAddon>(path);
    const [library] = addon.library().split(/[,\n]/);
    return { addon, library: library.replace(/(\s+Version:)?\s+/g, ' '), launcher: launcherIn(folder) };
  } catch (problem) {
    return { problem: `The MPI addon did not load: ${messageOf(problem).split('\n')[0]}. ${cure}` };
  }
}
