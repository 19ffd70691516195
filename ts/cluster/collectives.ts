// What `Cluster.average` and `Synchronizer` share: checks of their arguments, and an all-reduce.
import { TILE } from '../kernels/average.js';
import { refuseArgument } from '../support/arguments.js';
import { show } from '../support/wording.js';
import type { World } from './mpi/world.js';

export function requireWeight(caller: string, weight: unknown): void {
  if (!(typeof weight === 'number' && Number.isFinite(weight) && weight >= 0))
    refuseArgument(`${caller}: weight must be a finite number that is not negative; got ${show(weight)}.`);
}

export function requireSomeWeight(caller: string, weights: readonly number[]): void {
  if (weights.every((weight) => weight === 0))
    refuseArgument(`${caller}: every rank's weight is 0; at least one must be positive.`);
}

/** Refuses, on every rank alike, the first field in which a rank differs from rank 0. */
export function requireAlike(caller: string, all: readonly Readonly<Record<string, unknown>>[]): void {
  for (const [rank, own] of all.entries()) {
    const key = Object.keys({ ...all[0], ...own }).find((each) => own[each] !== all[0][each]);
    if (key === undefined) continue;
    refuseArgument(
      `${caller}: ${key} is ${show(all[0][key])} on rank 0 and ${show(own[key])} on rank ${rank}; they must be equal.`,
    );
  }
}

/**
 * Each rank reduces one slice of all ranks' vectors, and broadcasts the result. That sends as much as
 * MPI's own reductions do, but the order of the sums is that of `reduce`, whatever the MPI.
 */
export async function allReduce(
  world: World,
  vector: Float32Array,
  out: Float32Array,
  reduce: (slicesByRank: readonly Float32Array[], into: Float32Array) => Promise<unknown>,
): Promise<void> {
  const { rank } = world;
  const length = TILE * Math.ceil(vector.length / (TILE * world.size));
  const sliceOf = (whole: Float32Array, owner: number): Float32Array =>
    whole.subarray(owner * length, (owner + 1) * length);
  const own = sliceOf(vector, rank);
  const terms = Array.from({ length: world.size }, (_, peer) =>
    peer === rank ? own : new Float32Array(own.length),
  );
  await Promise.all(
    terms.flatMap((term, peer) =>
      peer === rank ? [] : [world.receive(peer, term), world.send(peer, sliceOf(vector, peer))],
    ),
  );
  await reduce(terms, sliceOf(out, rank));
  await Promise.all(terms.map((_, owner) => world.broadcast(owner, sliceOf(out, owner))));
}
