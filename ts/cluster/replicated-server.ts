// The server of ts/algorithms/server.ts for a caller's own vector. Each rank is one node, and every rank
// keeps a replica of the server. The rule is not repeated here: this runs the stages that the server
// plans, on arrays in place of a backend's slots, and moves the vectors between ranks.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { planCopy } from '../algorithms/round/protocol.js';
import { SlotTable } from '../algorithms/round/slots.js';
import { TreeSum } from '../algorithms/round/tree-sum.js';
import { planUpdates, WeightedMean } from '../algorithms/server.js';
import { pack, unpack, unpackRange } from '../backend/codec.js';
import { combineAsync, TILE } from '../kernels/average.js';
import type { Optimizer } from '../kernels/optimizer.js';
import { PlanBuilder } from '../plan/builder.js';
import { valueAt } from '../plan/operands.js';
import type { Compressor, Plan } from '../plan/plan.js';
import { PlanReader } from '../plan/reader.js';
import type { Stage } from '../plan/stages.js';
import type { RandomKey } from '../random/generator.js';
import { range, sum } from '../support/numbers.js';
import { allReduce } from './collectives.js';
import type { World } from './mpi/world.js';

/** This many values of all ranks' updates together are unpacked at once, between turns of the event loop. */
const UNPACKED_VALUES = 1 << 19;

/** The slots of a rank's own vectors. Node i's error is in slot `errors + i`. */
const OWN_SLOTS = { model: 0, update: 1, errors: 2 };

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
  const averaging = new WeightedMean(shares, new TreeSum(shares.length, ranks.length, ranks.length, slots));
  averaging.begin(plan, ranks);
  const terms = averaging.take(ranks.length);
  averaging.add(plan, ranks, terms, undefined);
  const mean = slots.addScratch(1);
  planCopy(plan, averaging.slot, [mean]);
  return { plan: plan.finish(), ranks, terms, mean };
}

/** Runs a plan's combine stages on the arrays that stand for its slots, and hands `compress` those of its kind. */
async function runOnArrays(
  plan: Plan,
  arrays: readonly Float32Array[],
  compress?: (stage: Stage<'compress'>) => void,
): Promise<void> {
  for (const reader = new PlanReader(plan); !reader.done; ) {
    const stage = reader.next();
    if (stage.kind === 'compress' && compress) compress(stage);
    else if (stage.kind !== 'combine')
      throw new TypeError(`A synchronizer cannot run the stage ${stage.kind}.`);
    else
      for (const { sources, coefficients, targets } of stage.combinations) {
        const out = arrays[targets[0]];
        await combineAsync({
          sources: sources.map((slot) => arrays[slot]),
          coefficients: Float64Array.from(coefficients),
          out,
        });
        for (const slot of targets.slice(1)) arrays[slot].set(out);
      }
  }
}

export class ReplicatedServer {
  private readonly world: World;
  private readonly settings: ServerSettings;
  /** These are indexed by OWN_SLOTS. Plain averaging needs none. */
  private readonly arrays: Float32Array[] = [];
  private meanPlan!: MeanPlan;

  constructor(world: World, settings: ServerSettings) {
    const { length, optimizer, errorFeedback } = settings;
    this.world = world;
    this.settings = settings;
    if (!optimizer) return;
    this.arrays[OWN_SLOTS.model] = new Float32Array(length);
    this.arrays[OWN_SLOTS.update] = new Float32Array(length);
    if (errorFeedback) this.arrays[OWN_SLOTS.errors + world.rank] = new Float32Array(length);
  }

  /** Sets the first model, and each rank's weight in the mean. It must come before any round. */
  start(model: Float32Array, rankWeights: readonly number[]): void {
    this.arrays[OWN_SLOTS.model]?.set(model);
    this.meanPlan = planMean(rankWeights);
  }

  /** Replaces this rank's trained `weights` by the server's next model. All ranks must call it together. */
  async runRound(round: number, weights: Float32Array): Promise<void> {
    const { world, arrays } = this;
    const { optimizer, compressor } = this.settings;
    if (!optimizer) return world.abortOnError(() => this.averageDense(weights));
    const [model, update] = [arrays[OWN_SLOTS.model], arrays[OWN_SLOTS.update]];
    update.set(weights);
    await world.abortOnError(async () => {
      const packed = await this.formUpdate(round);
      if (packed && compressor) await this.averagePacked(await world.allGather(packed), compressor, update);
      else await this.averageDense(update);
    });
    optimizer.step(model, update);
    weights.set(model);
  }

  /** Turns the weights in the update's slot into what this rank sends. Returns its packed form, if there is one. */
  private async formUpdate(round: number): Promise<Uint8Array | undefined> {
    const { arrays } = this;
    const { compressor, errorFeedback, compressionKey: key } = this.settings;
    const node = this.world.rank;
    const plan = new PlanBuilder();
    const rule = { model: OWN_SLOTS.model, errors: errorFeedback ? OWN_SLOTS.errors : undefined, compressor };
    planUpdates(plan, rule, round, Int32Array.of(node), [OWN_SLOTS.update]);
    let packed: Uint8Array | undefined;
    await runOnArrays(plan.finish(), arrays, (stage) => {
      packed = pack(arrays[valueAt(stage.sources, 0, node)], stage.compressor, { key, node, round }, true);
      unpack(packed, stage.compressor, arrays[valueAt(stage.targets, 0, node)]);
    });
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
