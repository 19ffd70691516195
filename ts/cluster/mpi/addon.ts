import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../../support/errors.js';
import { packageFile, packageRoot, requireDependency } from '../../support/package.js';

/** In the order of `Transfer::Kind` in native/mpi/progress_thread.h. */
export const TRANSFERS = ['send', 'receive', 'broadcast', 'allGather'] as const;

export type Bytes = Uint8Array | Float32Array | Float64Array;

export interface Place {
  readonly rank: number;
  readonly size: number;
  /** The lowest rank on this machine. */
  readonly host: number;
}

/** native/mpi/addon.cc. */
export interface MpiAddon {
  /** MPI's own words for itself. */
  library(): string;
  /** The listener gets the place; then each completed transfer's id, or the cause that ends them all. */
  join(mostBytes: number, silenceSeconds: number, listener: (event: Place | number | string) => void): void;
  /** `outgoing` is copied now, and `incoming` is filled on completion; but a view of a SharedArrayBuffer is used in place. */
  submit(id: number, kind: number, peer: number, outgoing?: Bytes, incoming?: Bytes): void;
  /** Whether the addon holds the process open. */
  keepAlive(on: boolean): void;
  raiseAlarm(cause: string): void;
  /** Blocks. With a farewell, until all ranks have given it and MPI is finalized. */
  stop(farewell?: Uint8Array): void;
}

export type MpiStatus =
  | {
      readonly addon: MpiAddon;
      readonly library: string;
      /** The `mpiexec` of the MPI that it was built against. */
      readonly launcher: string;
      readonly problem?: undefined;
    }
  | { readonly addon?: undefined; readonly problem: string };

/** As scripts/build-mpi.js noted it, unless it has moved since. */
function launcherIn(folder: string): string {
  const note = join(folder, 'launcher.json');
  const path = existsSync(note) && JSON.parse(readFileSync(note, 'utf8')).path;
  return path && existsSync(path) ? path : 'mpiexec';
}

/** The addon, or the cause and the cure of its absence. This does not start MPI. */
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
