// The robust aggregators, as docs/reference/robustness.md states them. native/engine/robust.cc has them for the engine.
import { viewOf } from '../../model/parameters.js';
import type { Stage } from '../../plan/stages.js';
import { sum } from '../../support/numbers.js';
import type { JsLayout } from './layout.js';
import type { Sliced, Slices } from './slices.js';
import type { Store } from './store.js';
import { weightRunsOf } from './vector-stages.js';
import { allFinite, combine, type Run, squaredDistance } from './vectors.js';

const WEISZFELD_STEPS = 8;
const LEAST_DISTANCE = 1e-6;
const CLIPPING_STEPS = 3;
/** Eight steps would not come back from a mean that holds an update so many times the median's size. */
const HUGE_FACTOR = 100;
/** What sorting costs for each value, in multiply-adds. */
const SORTING_WORK = 30;

interface Update {
  readonly values: Float32Array;
  readonly share: number;
  /** The places, among the stage's sources, of the one or the bucket that it stands for. */
  readonly positions: readonly number[];
}

/** The indices of the values, from the least up. Ties go to the lower index. */
function ascending(values: readonly number[]): number[] {
  return [...values.keys()].sort((a, b) => values[a] - values[b] || a - b);
}

export class RobustAggregation {
  private readonly stage: Stage<'robust'>;
  private readonly store: Store;
  private readonly layout: JsLayout;
  private readonly slices: Slices;
  private readonly target: Float32Array;
  private readonly weights: readonly Run[];
  private readonly leftOut: number;
  private updates: Update[];

  constructor(stage: Stage<'robust'>, store: Store, layout: JsLayout, slices: Slices) {
    const { sources, coefficients, absences } = stage;
    this.stage = stage;
    this.store = store;
    this.layout = layout;
    this.slices = slices;
    this.target = store.slot(stage.target);
    this.weights = weightRunsOf(layout);
    this.updates = sources
      .map((slot, at) => ({ values: store.slot(slot), share: coefficients[at], positions: [at] }))
      .filter(({ values }, at) => (store.scalars[absences[at]] ?? 0) === 0 && allFinite(values));
    this.leftOut = sources.length - this.updates.length;
  }

  *run(): Sliced {
    const { stage, target } = this;
    const { buffers } = this.layout.shape.parameters;
    target.fill(0);
    if (this.updates.length === 0) return;
    // A median lies between the nodes' own values, so a running variance stays positive.
    yield* this.trimmedMean(Infinity, buffers);
    const medians = buffers.map((buffer) => viewOf(buffer, target).slice());
    if (stage.premix === 'nnm') yield* this.mixNearest();
    if (stage.premix === 'buckets') this.averageBuckets();
    yield* this.applyRule();
    for (const [index, buffer] of buffers.entries()) viewOf(buffer, target).set(medians[index]);
  }

  private applyRule(): Sliced {
    switch (this.stage.rule) {
      case 'mean':
        return this.meanOf(this.updates.map(({ share }) => share));
      case 'median':
        return this.trimmedMean(Infinity, this.weights);
      case 'trimmed':
        return this.trimmedMean(this.suspects(this.stage.amount), this.weights);
      case 'krum':
      case 'multikrum':
        return this.krum();
      case 'geomedian':
        return this.geometricMedian();
      case 'cclip':
        return this.centredClipping();
    }
  }

  /** An update that has been left out is one of a rule's K. */
  private suspects(allowed: number): number {
    return Math.floor(Math.min(Math.max(allowed - this.leftOut, 0), this.updates.length - 1));
  }

  private get vectors(): Float32Array[] {
    return this.updates.map(({ values }) => values);
  }

  private *squaredDistancesFrom(centre: Float32Array): Sliced<number[]> {
    const distances: number[] = [];
    for (const { values } of this.updates) {
      distances.push(squaredDistance(values, centre, this.weights));
      if (this.slices.isOverAfter(values.length)) yield;
    }
    return distances;
  }

  /** The weights need not sum to 1. */
  private *meanOf(weights: readonly number[], into: Float32Array = this.target): Sliced {
    const total = sum(weights);
    combine(
      this.vectors,
      weights.map((weight) => weight / total),
      [into],
    );
    if (this.slices.isOverAfter(weights.length * into.length)) yield;
  }

  /** It keeps at least the middle one or two, which makes a median. */
  private *trimmedMean(wanted: number, runs: readonly Run[]): Sliced {
    const { vectors, target } = this;
    const column = new Float32Array(vectors.length);
    const trimmed = Math.min(wanted, (column.length - 1) >> 1);
    const kept = column.subarray(trimmed, column.length - trimmed);
    for (const { offset, length } of runs) {
      for (let at = offset; at < offset + length; at++) {
        for (let i = 0; i < column.length; i++) column[i] = vectors[i][at];
        column.sort();
        target[at] = sum(kept) / kept.length;
        if (this.slices.isOverAfter(SORTING_WORK * column.length)) yield;
      }
    }
  }

  private *mixNearest(): Sliced {
    const { updates } = this;
    const kept = updates.length - this.suspects(this.stage.premixAmount);
    const mixed: Update[] = [];
    for (const [index, update] of updates.entries()) {
      const distances = yield* this.squaredDistancesFrom(update.values);
      const nearest = new Set(ascending(distances.with(index, -1)).slice(0, kept));
      const values = new Float32Array(update.values.length);
      yield* this.meanOf(
        updates.map((_, other) => Number(nearest.has(other))),
        values,
      );
      mixed.push({ ...update, values });
    }
    this.updates = mixed;
  }

  /** The sources come in their shuffled order. A bucket's mean takes the place of its first member. */
  private averageBuckets(): void {
    const size = this.stage.premixAmount;
    this.updates = Array.from({ length: Math.ceil(this.updates.length / size) }, (_, bucket) => {
      const members = this.updates.slice(bucket * size, (bucket + 1) * size);
      const vectors = members.map(({ values }) => values);
      combine(
        vectors,
        vectors.map(() => 1 / vectors.length),
        [vectors[0]],
      );
      return {
        values: vectors[0],
        share: sum(members.map(({ share }) => share)),
        positions: members.flatMap(({ positions }) => positions),
      };
    });
  }

  private *krum(): Sliced {
    const { updates, stage } = this;
    const trusted = updates.length - this.suspects(stage.amount);
    const scores: number[] = [];
    for (const { values } of updates) {
      // The first of the sorted distances is the update's own.
      const distances = Float64Array.from(yield* this.squaredDistancesFrom(values)).sort();
      scores.push(sum(distances.subarray(1, 1 + Math.max(trusted - 2, 1))));
    }
    const chosen = new Set(ascending(scores).slice(0, stage.rule === 'krum' ? 1 : trusted));
    yield* this.meanOf(updates.map((_, index) => Number(chosen.has(index))));
    for (const index of stage.tallies.length > 0 ? chosen : [])
      for (const position of updates[index].positions) this.store.scalars[stage.tallies[position]]++;
  }

  private *geometricMedian(): Sliced {
    const norms = yield* this.squaredDistancesFrom(this.target);
    const limit = HUGE_FACTOR ** 2 * norms[ascending(norms)[(norms.length - 1) >> 1]];
    yield* this.meanOf(norms.map((norm) => Number(norm <= limit)));
    for (let step = 0; step < WEISZFELD_STEPS; step++) {
      const distances = yield* this.squaredDistancesFrom(this.target);
      yield* this.meanOf(distances.map((each) => 1 / Math.max(Math.sqrt(each), LEAST_DISTANCE)));
    }
  }

  private *centredClipping(): Sliced {
    const { stage, target, vectors } = this;
    target.set(this.store.optionalSlot(stage.start) ?? []);
    for (let step = 0; step < CLIPPING_STEPS; step++) {
      const distances = yield* this.squaredDistancesFrom(target);
      const pulls = distances.map((each) => Math.min(1, stage.amount / Math.sqrt(each)) / vectors.length);
      combine([...vectors, target], [...pulls, 1 - sum(pulls)], [target]);
    }
  }
}
