// FedAvg's server for a caller's own vector. Each rank is one node, and every rank keeps a replica of the server. Its
// sum follows the same tree as a run's, so that both give the same bits.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { planCopy } from '../algorithms/round/protocol.js';
import { SlotTable } from '../algorithms/round/slots.js';
import { TreeSum } from '../algorithms/round/tree-sum.js';
import { pack, unpack, unpackRange } from '../backend/codec.js';
import { combineAsync, TILE } from '../kernels/average.js';
import type { Optimizer } from '../kernels/optimizer.js';
import { PlanBuilder } from '../plan/builder.js';
import type { Compressor, Plan } from '../plan/plan.js';
import { PlanReader } from '../plan/reader.js';
import type { Stage } from '../plan/stages.js';
import type { RandomKey } from '../random/generator.js';
import { range, sum } from '../support/numbers.js';
import { allReduce } from './collectives.js';
import type { World } from './mpi/world.js';

/** This many values of all ranks' updates together are unpacked at once, between turns of the event loop. */
const UNPACKED_VALUES = 1 << 19;

export interface ServerSettings {
  readonly length: number;
  /** Without an optimizer, the new model is the mean of the ranks' weights. A compressor needs one. */
  readonly optimizer: Optimizer | undefined;
  readonly compressor: Compressor | undefined;
  readonly errorFeedback: boolean;
  readonly compressionKey: RandomKey;
}

/** A plan that averages the slots `terms`, one for each of `ranks`, into the slot `mean`. */
interface MeanPlan {
  readonly plan: Plan;
  readonly ranks: Int32Array;
  readonly terms: readonly number[];
  readonly mean: number;
}

function sharesOf(weights: readonly number[]): Float64Array {
  // A power of two changes no share, and keeps the sum of huge weights finite.
  const scale = Number.isFinite(sum(weights)) ? 1 : 2 ** -32;
  const scaled = Float64Array.from(weights, (weight) => weight * scale);
  const total = sum(scaled);
  return scaled.map((weight) => weight / total);
}

/** A rank whose weight is 0 is left out, like a node that misses the round. */
function planMean(weights: readonly number[]): MeanPlan {
  const shares = sharesOf(weights);
  const ranks = range(shares.length).filter((rank) => shares[rank] > 0);
  const [plan, slots] = [new PlanBuilder(), new SlotTable()];
  const tree = new TreeSum(shares.length, ranks.length, ranks.length, slots);
  const total = sum(Array.from(ranks, (rank) => shares[rank]));
  tree.begin();
  const terms = tree.take(ranks.length);
  tree.add(plan, ranks, (i) => ({ slot: terms[i], coefficient: shares[ranks[i]] / total }), undefined);
  const mean = slots.addScratch(1);
  planCopy(plan, tree.total.slot, [mean]);
  return { plan: plan.finish(), ranks, terms, mean };
}

function combineInto(
  out: Float32Array,
  sources: Float32Array[],
  coefficients: readonly number[],
): Promise<unknown> {
  return combineAsync({ sources, coefficients: Float64Array.from(coefficients), out });
}

/** Runs a mean's sums on the arrays that stand for its slots. */
async function runOnArrays(plan: Plan, arrays: readonly Float32Array[]): Promise<void> {
  for (const reader = new PlanReader(plan); !reader.done; ) {
    for (const { sources, coefficients, targets } of (reader.next() as Stage<'combine'>).combinations)
      await combineInto(
        arrays[targets[0]],
        sources.map((slot) => arrays[slot]),
        coefficients,
      );
  }
}

export class ReplicatedServer {
  private readonly world: World;
  private readonly settings: ServerSettings;
  /** Under plain averaging these two are empty. */
  private readonly model: Float32Array;
  private readonly update: Float32Array;
  private readonly error: Float32Array | undefined;
  private meanPlan!: MeanPlan;

  constructor(world: World, settings: ServerSettings) {
    const { length, optimizer, errorFeedback } = settings;
    this.world = world;
    this.settings = settings;
    this.model = new Float32Array(optimizer ? length : 0);
    this.update = new Float32Array(optimizer ? length : 0);
    this.error = optimizer && errorFeedback ? new Float32Array(length) : undefined;
  }

  /** Sets the first model, and each rank's weight in the mean. It must come before any round. */
  start(model: Float32Array, rankWeights: readonly number[]): void {
    if (this.settings.optimizer) this.model.set(model);
    this.meanPlan = planMean(rankWeights);
  }

  /** Replaces this rank's trained `weights` by the server's next model. All ranks must call it together. */
  async runRound(round: number, weights: Float32Array): Promise<void> {
    const { world, model, update } = this;
    const { optimizer, compressor } = this.settings;
    if (!optimizer) return world.abortOnError(() => this.averageDense(weights));
    update.set(weights);
    await world.abortOnError(async () => {
      const packed = await this.formUpdate(round);
      if (packed && compressor) await this.averagePacked(await world.allGather(packed), compressor, update);
      else await this.averageDense(update);
    });
    optimizer.step(model, update);
    weights.set(model);
  }

  /** Turns the weights in `update` into what this rank sends. Returns its packed form, if there is one. */
  private async formUpdate(round: number): Promise<Uint8Array | undefined> {
    const { model, update, error } = this;
    const { compressor, compressionKey: key } = this.settings;
    if (error) await combineInto(error, [model, update, error], [1, -1, 1]);
    else await combineInto(update, [model, update], [1, -1]);
    if (!compressor) return undefined;
    const packed = pack(error ?? update, compressor, { key, node: this.world.rank, round }, true);
    unpack(packed, compressor, update);
    if (error) await combineInto(error, [error, update], [1, -1]);
    return packed;
  }

  /** Averages the same range of every rank's vector into `out`. It may overwrite the vectors. */
  private average(vectorOf: (rank: number) => Float32Array, out: Float32Array): Promise<void> {
    const { plan, ranks, terms, mean } = this.meanPlan;
    const arrays: Float32Array[] = [];
    for (const [position, rank] of ranks.entries()) arrays[terms[position]] = vectorOf(rank);
    arrays[mean] = out;
    return runOnArrays(plan, arrays);
  }

  private averageDense(vector: Float32Array): Promise<void> {
    return allReduce(this.world, vector, vector, (slices, out) => this.average((rank) => slices[rank], out));
  }

  /** Unpacks a short range of all ranks' updates at a time, so that their number adds nothing to the memory. */
  private async averagePacked(
    packed: readonly Uint8Array[],
    compressor: Compressor,
    own: Float32Array,
  ): Promise<void> {
    const { world } = this;
    const step = Math.min(TILE * Math.ceil(UNPACKED_VALUES / (TILE * world.size)), own.length);
    const unpacked = new Float32Array(step * world.size);
    for (let first = 0; first < own.length; first += step) {
      if (first > 0) await nextTurn();
      const ownRange = own.subarray(first, first + step);
      await this.average((rank) => {
        if (rank === world.rank) return ownRange;
        const values = unpacked.subarray(rank * step, rank * step + ownRange.length);
        unpackRange(packed[rank], compressor, first, values);
        return values;
      }, ownRange);
    }
  }
}
