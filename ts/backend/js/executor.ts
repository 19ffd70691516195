import { NO_SLOT, Opcode, type Operand, type Plan, type Training } from '../../plan/plan.js';
import { PlanReader, valueAt } from '../../plan/reader.js';
import { threefry } from '../../random/generator.js';
import { type BackendSpec, counterCount, NO_NODE, type Outcome } from '../backend.js';
import { compress } from './compression.js';
import type { JsLayout } from './layout.js';
import { Learner } from './learner.js';
import { applyStep } from './optimizer.js';
import { RowStore } from './rows.js';
import { allFinite, combine, squaredDistance } from './vectors.js';

/** Multiply-adds between two turns of the event loop: a few milliseconds. */
const SLICE_WORK = 4e6;
const ROW_OVERHEAD = 50;
const COMPRESSION_WORK = 50;

/** Work yields where the event loop should have a turn. */
type Sliced<Result = void> = Generator<void, Result, void>;

/** Holds the `js` backend's state, and runs plans on it stage by stage. */
export class Executor {
  readonly rows: RowStore;
  readonly counters: Float64Array;
  private readonly spec: BackendSpec;
  private readonly layout: JsLayout;
  private readonly learner: Learner;
  private readonly slots: Float32Array;
  private readonly workPerRow: number;
  private faultyNode: number | undefined;
  private workInSlice = 0;

  constructor(spec: BackendSpec, layout: JsLayout) {
    const entries = spec.nonZeros === undefined ? undefined : spec.nonZeros / spec.rowCount;
    this.spec = spec;
    this.layout = layout;
    this.rows = new RowStore(spec, layout);
    this.learner = new Learner(spec, layout, this.rows);
    this.slots = new Float32Array(spec.slotCount * layout.slotSize);
    this.counters = new Float64Array(counterCount(spec));
    this.workPerRow = layout.workPerRow(entries) + ROW_OVERHEAD;
  }

  slot(first: number, count: number = 1): Float32Array {
    const { slotSize } = this.layout;
    return this.slots.subarray(first * slotSize, (first + count) * slotSize);
  }

  *run(plan: Plan, submittedAt: number, shouldPause: () => boolean): Sliced<Outcome> {
    const reader = new PlanReader(plan);
    const results: number[] = [];
    let rounds = 0;
    while (!reader.done && this.faultyNode === undefined) {
      const opcode = reader.word();
      if (opcode === Opcode.round && shouldPause()) break;
      if (opcode === Opcode.round) rounds++;
      else if (opcode === Opcode.clock) results.push((performance.now() - submittedAt) / 1000);
      else if (opcode === Opcode.train) yield* this.train(reader, results);
      else if (opcode === Opcode.combine) yield* this.combine(reader);
      else if (opcode === Opcode.step) this.step(reader);
      else if (opcode === Opcode.compress) yield* this.compress(reader);
      else if (opcode === Opcode.score) yield* this.score(reader, results);
      else results.push(this.spread(reader));
    }
    if (this.faultyNode !== undefined) rounds = Math.max(rounds - 1, 0);
    return { rounds, faultyNode: this.faultyNode, results: Float64Array.from(results) };
  }

  private *train(reader: PlanReader, results: number[]): Sliced {
    const { count, nodes } = reader.cohort();
    const training = reader.training(count);
    let faults = 0;
    for (let position = 0; position < count; position++) {
      const node = valueAt(nodes, position, 0);
      if (yield* this.trainNode(training, position, node)) continue;
      faults++;
      if (!training.undoesFaults) this.faultyNode = Math.min(this.faultyNode ?? node, node);
    }
    if (training.undoesFaults) results.push(faults);
  }

  /** Returns whether the weights stayed finite. */
  private *trainNode(training: Training, place: number, node: number): Sliced<boolean> {
    const { learner, counters, spec } = this;
    const { optimizer, proximal } = training;
    const slotOf = (operand: Operand): Float32Array | undefined =>
      this.optionalSlot(valueAt(operand, place, node));
    const weights = this.slot(valueAt(training.weights, place, node));
    const [from, correction] = [slotOf(training.from), slotOf(training.correction)];
    const [first, second] = [slotOf(training.firstMoment), slotOf(training.secondMoment)];
    const stepsTakenAt = spec.shards.length / 2 + node;
    if (from) weights.set(from);
    if (training.resetsState) {
      first?.fill(0);
      second?.fill(0);
      counters[stepsTakenAt] = 0;
    }
    const isSparseLayer = spec.nonZeros !== undefined && this.layout.isLinear;
    const isInPlace =
      isSparseLayer && !training.undoesFaults && learner.isPlain({ optimizer, proximal, correction });
    if (!isInPlace) this.copyIn(weights, first, second);

    const total = valueAt(training.steps, place, node);
    const batchSize = Math.min(training.batchSize, spec.shards[2 * node + 1]);
    const workPerStep = 2 * batchSize * this.workPerRow + (isInPlace ? 0 : this.layout.slotSize);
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
        anchor: weights,
        correction,
      };
      if (isInPlace) stayedFinite = learner.trainSparselyIn(weights, stretch) && stayedFinite;
      else learner.train(stretch);
      counters[node] += steps * batchSize;
      done += steps;
      if (this.sliceIsOver(steps * workPerStep)) yield;
    }
    if (!isInPlace) stayedFinite = this.copyOutIfFinite(weights, first, second);
    if (stayedFinite) counters[stepsTakenAt] += total;
    return stayedFinite;
  }

  private step(reader: PlanReader): void {
    const { learner, counters } = this;
    const [weights, gradient] = [this.slot(reader.word()), this.slot(reader.word())];
    const [first, second] = [this.optionalSlot(reader.word()), this.optionalSlot(reader.word())];
    this.copyIn(weights, first, second);
    learner.gradient.set(gradient);
    applyStep(
      this.layout,
      reader.optimizer(),
      learner,
      learner.gradient,
      ++counters[counters.length - 1],
      false,
    );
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

  private *compress(reader: PlanReader): Sliced {
    const { count, nodes } = reader.cohort();
    const [sources, targets] = [reader.operand(count), reader.operand(count)];
    const compressor = reader.compressor();
    const round = reader.word();
    for (let position = 0; position < count; position++) {
      const node = valueAt(nodes, position, 0);
      const [source, target] = [sources, targets].map((operand) =>
        this.slot(valueAt(operand, position, node)),
      );
      compress(this.layout, compressor, threefry(this.spec.compressionKey, node, round), source, target);
      if (this.sliceIsOver(COMPRESSION_WORK * this.layout.slotSize)) yield;
    }
  }

  private *combine(reader: PlanReader): Sliced {
    for (let left = reader.word(); left > 0; left--) {
      const sources = this.slotList(reader);
      const coefficients = sources.map(() => reader.number());
      const targets = this.slotList(reader);
      combine(sources, coefficients, targets);
      if (this.sliceIsOver((sources.length + targets.length) * (this.layout.slotSize + ROW_OVERHEAD))) yield;
    }
  }

  private *score(reader: PlanReader, results: number[]): Sliced {
    const firstRow = reader.word();
    const rowCount = reader.word();
    const rowsPerSlice = Math.ceil(SLICE_WORK / this.workPerRow);
    for (const slot of this.slotList(reader)) {
      this.learner.weights.set(slot);
      const total = { loss: 0, correct: 0 };
      for (let done = 0; done < rowCount; done += rowsPerSlice) {
        const count = Math.min(rowsPerSlice, rowCount - done);
        this.learner.score(firstRow + done, count, total);
        if (this.sliceIsOver(count * this.workPerRow)) yield;
      }
      results.push(total.loss / rowCount, total.correct / rowCount);
    }
  }

  private spread(reader: PlanReader): number {
    const centre = this.slot(reader.word());
    let total = 0;
    for (let left = reader.word(); left > 0; left--) {
      total += reader.number() * squaredDistance(this.slot(reader.word()), centre);
    }
    return total;
  }

  private sliceIsOver(work: number): boolean {
    this.workInSlice += work;
    if (this.workInSlice < SLICE_WORK) return false;
    this.workInSlice = 0;
    return true;
  }

  private slotList(reader: PlanReader): Float32Array[] {
    return reader.list((index) => this.slot(index));
  }

  private optionalSlot(index: number): Float32Array | undefined {
    return index === NO_SLOT ? undefined : this.slot(index);
  }
}
