import { NO_SLOT, nodeAt, type Operand, valueAt } from '../../plan/operands.js';
import type { Plan } from '../../plan/plan.js';
import { PlanReader } from '../../plan/reader.js';
import type { Stage } from '../../plan/stages.js';
import { unhandled } from '../../plan/stages.js';
import { threefry } from '../../random/generator.js';
import { type BackendSpec, counterCount, NO_NODE, type Outcome } from '../backend.js';
import { compress } from './compression.js';
import type { JsLayout } from './layout.js';
import { Learner } from './learner.js';
import { findGradients, findLosses, findOutputs, findScores, type LossContext } from './loss-stages.js';
import { applyStep } from './optimizer.js';
import { RobustAggregation } from './robust.js';
import { RowStore } from './rows.js';
import { calculate, reduce } from './scalar-stages.js';
import { ROW_OVERHEAD, SLICE_WORK, type Sliced, Slices } from './slices.js';
import { Store } from './store.js';
import { VectorStages, weightRunsOf } from './vector-stages.js';
import { allFinite, combine, squaredDistance } from './vectors.js';

const COMPRESSION_WORK = 50;

/** Holds the `js` backend's state, and runs plans on it stage by stage. */
export class Executor implements LossContext {
  readonly rows: RowStore;
  readonly counters: Float64Array;
  readonly spec: BackendSpec;
  readonly store: Store;
  readonly learner: Learner;
  readonly slices = new Slices();
  readonly workPerRow: number;
  rowsTrained = 0;
  private readonly layout: JsLayout;
  private readonly vectors: VectorStages;
  private faultyNode: number | undefined;

  constructor(spec: BackendSpec, layout: JsLayout) {
    const entries = spec.nonZeros === undefined ? undefined : spec.nonZeros / spec.rowCount;
    this.spec = spec;
    this.layout = layout;
    this.rows = new RowStore(spec, layout);
    this.learner = new Learner(spec, layout, this.rows);
    this.store = new Store(layout.slotSize);
    this.store.reserve(spec.slotCount, spec.scalarCount ?? 0);
    this.vectors = new VectorStages(layout, this.store, this.slices);
    this.counters = new Float64Array(counterCount(spec));
    this.workPerRow = layout.workPerRow(entries) + ROW_OVERHEAD;
  }

  *run(plan: Plan, submittedAt: number, shouldPause: () => boolean): Sliced<Outcome> {
    const reader = new PlanReader(plan);
    const results: number[] = [];
    let rounds = 0;
    while (!reader.done && this.faultyNode === undefined) {
      const stage = reader.next();
      if (stage.kind === 'round' && shouldPause()) break;
      switch (stage.kind) {
        case 'round':
          rounds++;
          break;
        case 'clock':
          results.push((performance.now() - submittedAt) / 1000);
          break;
        case 'train':
          yield* this.train(stage, results);
          break;
        case 'combine':
          yield* this.combine(stage);
          break;
        case 'step':
          this.step(stage);
          break;
        case 'compress':
          yield* this.compress(stage);
          break;
        case 'score':
        case 'scoreRanges':
          yield* findScores(this, stage, results);
          break;
        case 'predict':
          yield* findOutputs(this, stage, results);
          break;
        case 'spread':
          results.push(this.spread(stage));
          break;
        case 'reserve':
          this.store.reserve(stage.slots, stage.scalars);
          break;
        case 'assign':
          this.store.scalars.set(stage.values, stage.first);
          break;
        case 'calculate':
          calculate(this.store.scalars, stage);
          break;
        case 'reduce':
          reduce(this.store.scalars, stage);
          break;
        case 'map':
          yield* this.vectors.map(stage);
          break;
        case 'dot':
          yield* this.vectors.dot(stage);
          break;
        case 'fill':
          this.vectors.fill(stage);
          break;
        case 'noise':
          yield* this.vectors.noise(stage);
          break;
        case 'secretNoise':
          this.vectors.secretNoise(stage);
          break;
        case 'robust':
          yield* new RobustAggregation(stage, this.store, this.layout, this.slices).run();
          break;
        case 'loss':
          yield* findLosses(this, stage);
          break;
        case 'gradient':
          yield* findGradients(this, stage);
          break;
        case 'claim':
        case 'scorePieces':
        case 'aggregate':
        case 'offer':
        case 'label':
          throw new TypeError(`The js backend cannot run the stage ${stage.kind}.`);
        default:
          unhandled(stage);
      }
    }
    if (this.faultyNode !== undefined) rounds = Math.max(rounds - 1, 0);
    return { rounds, faultyNode: this.faultyNode, results: Float64Array.from(results) };
  }

  private *train(training: Stage<'train'>, results: number[]): Sliced {
    const { cohort } = training;
    let faults = 0;
    for (let position = 0; position < cohort.count; position++) {
      const node = nodeAt(cohort, position);
      const stayedFinite = yield* this.trainNode(training, position, node);
      this.store.setOptionalScalar(
        valueAt(training.undone, position, node),
        Number(training.undoesFaults && !stayedFinite),
      );
      if (stayedFinite) continue;
      faults++;
      if (!training.undoesFaults) this.faultyNode = Math.min(this.faultyNode ?? node, node);
    }
    if (training.undoesFaults) results.push(faults);
  }

  /** Returns whether the weights stayed finite. */
  private *trainNode(training: Stage<'train'>, place: number, node: number): Sliced<boolean> {
    const { learner, counters, spec } = this;
    const { optimizer, proximal } = training;
    const slotOf = (operand: Operand): Float32Array | undefined =>
      this.store.optionalSlot(valueAt(operand, place, node));
    const weights = this.store.slot(valueAt(training.weights, place, node));
    const [from, correction] = [slotOf(training.from), slotOf(training.correction)];
    const [first, second] = [slotOf(training.firstMoment), slotOf(training.secondMoment)];
    const stepsTakenAt = spec.shards.length / 2 + node;
    if (from) weights.set(from);
    if (training.resetsState) {
      first?.fill(0);
      second?.fill(0);
      counters[stepsTakenAt] = 0;
    }
    const isInPlace =
      learner.isOneSparseLayer &&
      !training.undoesFaults &&
      learner.isPlain({ optimizer, proximal, correction });
    if (!isInPlace) this.copyIn(weights, first, second);

    const total = valueAt(training.steps, place, node);
    const batchSize = Math.min(training.batchSize, spec.shards[2 * node + 1]);
    const workPerStep = 2 * batchSize * this.workPerRow + (isInPlace ? 0 : this.layout.slotSize);
    const anchor = slotOf(training.anchor) ?? weights;
    const lossAt = valueAt(training.loss, place, node);
    const score = lossAt === NO_SLOT ? undefined : { loss: 0, correct: 0 };
    let stayedFinite = true;
    for (let done = 0; done < total; ) {
      const steps = Math.min(total - done, Math.ceil(SLICE_WORK / workPerStep));
      const stepsTaken = counters[stepsTakenAt] + done;
      const stretch = {
        node,
        position: counters[node],
        stepsTaken,
        steps,
        batchSize,
        optimizer,
        proximal,
        anchor,
        correction,
        score,
      };
      if (isInPlace) stayedFinite = learner.trainSparselyIn(weights, stretch) && stayedFinite;
      else learner.train(stretch);
      counters[node] += steps * batchSize;
      this.rowsTrained += steps * batchSize;
      done += steps;
      if (this.slices.isOverAfter(steps * workPerStep)) yield;
    }
    if (!isInPlace) stayedFinite = this.copyOutIfFinite(weights, first, second);
    if (score) this.store.scalars[lossAt] = score.loss / Math.max(total * batchSize, 1);
    if (stayedFinite) counters[stepsTakenAt] += total;
    return stayedFinite;
  }

  private step(stage: Stage<'step'>): void {
    const { learner, counters } = this;
    const [weights, gradient] = [this.store.slot(stage.weights), this.store.slot(stage.gradient)];
    const [first, second] = [
      this.store.optionalSlot(stage.firstMoment),
      this.store.optionalSlot(stage.secondMoment),
    ];
    this.copyIn(weights, first, second);
    learner.gradient.set(gradient);
    applyStep(
      this.layout,
      stage.optimizer,
      learner,
      learner.gradient,
      ++counters[counters.length - 1],
      false,
    );
    // No optimizer touches a buffer. It moves by the whole gradient, which takes it to the nodes' mean.
    for (const { offset, length } of this.spec.shape.parameters.buffers)
      for (let at = offset; at < offset + length; at++) learner.weights[at] -= gradient[at];
    learner.gradient.fill(0);
    if (!this.copyOutIfFinite(weights, first, second)) this.faultyNode = NO_NODE;
  }

  private copyIn(
    weights: Float32Array,
    first: Float32Array | undefined,
    second: Float32Array | undefined,
  ): void {
    this.learner.weights.set(weights);
    if (first) this.learner.firstMoment.set(first);
    if (second) this.learner.secondMoment.set(second);
  }

  private copyOutIfFinite(
    weights: Float32Array,
    first: Float32Array | undefined,
    second: Float32Array | undefined,
  ): boolean {
    const { learner } = this;
    if (!allFinite(learner.weights) || (second && !allFinite(learner.secondMoment))) {
      // Plain SGD multiplies this by 0 rather than load it, which would not clear a NaN.
      learner.firstMoment.fill(0);
      return false;
    }
    weights.set(learner.weights);
    first?.set(learner.firstMoment);
    second?.set(learner.secondMoment);
    return true;
  }

  private *compress({ cohort, sources, targets, compressor, round }: Stage<'compress'>): Sliced {
    for (let position = 0; position < cohort.count; position++) {
      const node = nodeAt(cohort, position);
      const [source, target] = [sources, targets].map((operand) =>
        this.store.slot(valueAt(operand, position, node)),
      );
      compress(this.layout, compressor, threefry(this.spec.compressionKey, node, round), source, target);
      if (this.slices.isOverAfter(COMPRESSION_WORK * this.layout.slotSize)) yield;
    }
  }

  private *combine({ combinations }: Stage<'combine'>): Sliced {
    for (const { sources, coefficients, targets } of combinations) {
      combine(this.store.slotList(sources), coefficients, this.store.slotList(targets));
      if (this.slices.isOverAfter((sources.length + targets.length) * (this.layout.slotSize + ROW_OVERHEAD)))
        yield;
    }
  }

  private spread({ centre, slots, coefficients }: Stage<'spread'>): number {
    const centreVector = this.store.slot(centre);
    const runs = weightRunsOf(this.layout);
    let total = 0;
    for (let i = 0; i < slots.length; i++)
      total += coefficients[i] * squaredDistance(this.store.slot(slots[i]), centreVector, runs);
    return total;
  }
}
