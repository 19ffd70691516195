import { weightedAverageAsync } from '../kernels/average.js';
import { refuseArgument } from '../support/arguments.js';
import { show } from '../support/wording.js';
import type { World } from './mpi/world.js';

/** Cuts at multiples of the kernel's widest tile leave every bit as it would be without them. */
const TILE = 64;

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
 * Each rank averages one slice of all vectors, and broadcasts it. So all get the bits of
 * `weightedAverage`, which MPI's own reductions would not give, for the same traffic.
 */
export async function averageAcross(
  world: World,
  vector: Float32Array,
  weights: readonly number[],
  out: Float32Array,
): Promise<void> {
  const { rank } = world;
  const length = TILE * Math.ceil(vector.length / (TILE * world.size));
  const sliceOf = (whole: Float32Array, owner: number): Float32Array =>
    whole.subarray(owner * length, (owner + 1) * length);
  const own = sliceOf(vector, rank);
  const terms = weights.map((_, peer) => (peer === rank ? own : new Float32Array(own.length)));
  await Promise.all(
    terms.flatMap((term, peer) =>
      peer === rank ? [] : [world.receive(peer, term), world.send(peer, sliceOf(vector, peer))],
    ),
  );
  await weightedAverageAsync(terms, weights, sliceOf(out, rank));
  await Promise.all(weights.map((_, owner) => world.broadcast(owner, sliceOf(out, owner))));
}
