// How many nodes work at once. A server trains its cohort a window of nodes at a time, which changes no result.
import { NODES_AT_ONCE } from '../../algorithms/program/values.js';
import { loadCuda } from '../../backend/cuda.js';
import { type BackendChoice, MAX_THREADS } from '../../backend/select.js';
import type { Spec } from '../../options/spec.js';

const WINDOW_BYTES = 32e6;
const WINDOW_PER_THREAD = 4;
/** A round holds several windows of vectors, and ranks may share a GPU. */
const WINDOWS_PER_GPU = 32;

/** A window fills about `bytes` of memory, but always has `fewestNodes`. */
export interface WindowRoom {
  readonly bytes: number;
  readonly fewestNodes: number;
  readonly mostNodes?: number;
}

export function threadsFor(wanted: Spec['threads'], cores: number): number {
  return wanted === 'auto' ? Math.min(cores, MAX_THREADS) : wanted;
}

/** A CPU's window keeps every thread busy, and is planned between two turns of the event loop. A GPU's is far larger, since each launch takes all of it. */
export function windowRoomOf(backend: BackendChoice, threads: number): WindowRoom {
  const gpu = backend === 'cuda' ? loadCuda().gpu : undefined;
  return gpu
    ? { bytes: gpu.memoryBytes / WINDOWS_PER_GPU, fewestNodes: 1 }
    : { bytes: WINDOW_BYTES, fewestNodes: WINDOW_PER_THREAD * threads, mostNodes: NODES_AT_ONCE };
}

export function windowFor(
  { bytes, fewestNodes, mostNodes = Infinity }: WindowRoom,
  parameters: number,
): number {
  return Math.max(fewestNodes, Math.min(Math.floor(bytes / (4 * parameters + 64)), mostNodes));
}
