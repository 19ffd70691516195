import { weightedAverageAsync } from '../kernels/average.js';
import { requireVector, safeFrom } from '../kernels/vectors.js';
import { allReduce, requireAlike, requireSomeWeight, requireWeight } from './collectives.js';
import { joinWorld } from './mpi/join.js';
import { tryLocally, type World } from './mpi/world.js';
import { Synchronizer, type SynchronizerOptions } from './synchronizer.js';

/**
 * The processes that `mpiexec` or `srun` started, or this one alone. Every rank must make the same
 * calls in the same order. What is wrong on one rank rejects the call on all.
 */
export interface Cluster {
  /** This process's index, from 0 to `size` − 1. */
  readonly rank: number;
  readonly size: number;
  /**
   * The weighted average of every rank's vector, with the bits of `weightedAverage` on all. Leave the
   * arrays alone until it settles.
   *
   * @param weight This rank's weight, such as its row count; 1 by default.
   * @param out Where to write; a new array by default. It may be `vector`.
   */
  average(vector: Float32Array, weight?: number, out?: Float32Array): Promise<Float32Array>;
  /** Gives every rank the `weights` of rank 0, and from then on averages them in place, as you step. */
  synchronizer(weights: Float32Array, options: SynchronizerOptions): Promise<Synchronizer>;
}

async function average(
  world: World,
  vector: Float32Array,
  weight: number,
  given?: Float32Array,
): Promise<Float32Array> {
  let out!: Float32Array;
  const own = await tryLocally(() => {
    requireVector('average', 'vector', vector);
    requireWeight('average', weight);
    out = given ?? new Float32Array(vector.length);
    requireVector('average', 'out', out, { length: vector.length, like: 'vector has' });
    return { weight, length: vector.length };
  });
  const all = await world.gatherOrThrow('average', own);
  const weights = all.map((each) => each.weight);
  requireAlike(
    'average',
    all.map(({ length }) => ({ "the vector's length": length })),
  );
  requireSomeWeight('average', weights);
  await world.abortOnError(() =>
    allReduce(world, safeFrom(out, vector), out, (slices, into) =>
      weightedAverageAsync(slices, weights, into),
    ),
  );
  return out;
}

/**
 * Joins the other ranks. Without a launcher it is rank 0 of 1, and needs no MPI. There is nothing to
 * close: MPI ends when the processes exit.
 *
 * @example
 * const cluster = await joinCluster();
 * const sync = await cluster.synchronizer(weights, { every: 50 });
 * for (const batch of batches) { takeStep(weights, batch); await sync.step(); }
 */
export async function joinCluster(): Promise<Cluster> {
  const { world } = await joinWorld();
  return {
    rank: world.rank,
    size: world.size,
    average: (vector, weight = 1, out = undefined) =>
      world.enqueue('average', () => average(world, vector, weight, out)),
    synchronizer: (weights, options) => Synchronizer.create(world, weights, options),
  };
}
