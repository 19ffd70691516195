import type { RandomKey } from '../random/generator.js';
import { writeCombination, writeTraining } from './by-hand.js';
import type { Fields, GivenOf } from './fields.js';
import { ARITY, type FunctionName } from './functions.js';
import { type Cohort, NO_SLOT, NONE, type Operand } from './operands.js';
import type { Compressor, Distribution, Optimizer, Plan, ReductionKind } from './plan.js';
import {
  definitionOf,
  type Gradient,
  type Reduction,
  type Robust,
  STAGES,
  type Stage,
  type StageDefinition,
  type Training,
  trainingResultCount,
} from './stages.js';
import { type WirePosition, WireWriter } from './wire.js';

/** An argument of `map`: a slot for each item, or a scalar that stands for all values. */
export interface MapArgument {
  readonly isScalar: boolean;
  readonly at: Operand;
}

/** A longer combine stage is written as several, so that what a backend decodes at once stays small. */
const MOST_COMBINATIONS = 1 << 15;

function requireArity(fn: FunctionName, count: number): void {
  if (count !== ARITY[fn]) throw new TypeError(`A plan gives ${fn} ${count} of its ${ARITY[fn]} arguments.`);
}

/**
 * Writes a plan, with a method for each stage; stages.ts says what they do. Where a stage gives
 * results, its method returns the index of the first among those of the plan.
 */
export class PlanBuilder {
  private readonly output = new WireWriter();
  private resultCount = 0;

  /** Starts another plan, in the memory of the last. */
  cleared(): this {
    this.output.clear();
    this.resultCount = 0;
    return this;
  }

  /** Writes a stage that was decoded from another plan. */
  add(stage: Stage): number {
    return this.write(definitionOf(stage), stage);
  }

  round(): void {
    this.output.word(STAGES.round.opcode);
  }

  clock(): number {
    return this.write(STAGES.clock, {});
  }

  train(cohort: Cohort, training: Training): number | undefined {
    this.output.word(STAGES.train.opcode);
    writeTraining(this.output, cohort, training);
    const results = trainingResultCount(training);
    return results > 0 ? this.reserveResults(results) : undefined;
  }

  position(): WirePosition {
    return this.output.position();
  }

  /** The stages since a position, for `append`. They must give no results. */
  copySince(start: WirePosition): Plan {
    return this.output.copySince(start);
  }

  /** Writes such stages again, which is faster than encoding them. */
  append(stages: Plan): void {
    this.output.append(stages);
  }

  step(weights: number, gradient: number, moments: readonly number[], optimizer: Optimizer): void {
    const firstMoment = moments[0] ?? NO_SLOT;
    const secondMoment = moments[1] ?? NO_SLOT;
    this.write(STAGES.step, { weights, gradient, firstMoment, secondMoment, optimizer });
  }

  compress(cohort: Cohort, sources: Operand, targets: Operand, compressor: Compressor, round: number): void {
    this.write(STAGES.compress, { cohort, sources, targets, compressor, round });
  }

  /** Starts an empty combine stage. None of its combinations may write a slot that another one uses. */
  combineStage(): void {
    this.output.word(STAGES.combine.opcode);
    this.output.openList();
  }

  /** Adds a combination to the combine stage that was just started. A target may be a source too. */
  combine(sources: ArrayLike<number>, coefficients: ArrayLike<number>, targets: ArrayLike<number>): void {
    this.countCombination();
    writeCombination(this.output, sources, coefficients, targets);
  }

  /** The same for stretches of longer lists, which all start at `begin`. */
  combineRange(
    sources: Int32Array,
    coefficients: Float64Array,
    targets: Int32Array,
    begin: number,
    end: number,
    targetsEnd: number,
  ): void {
    this.countCombination();
    this.output.countedWords(sources, begin, end);
    this.output.numberRange(coefficients, begin, end);
    this.output.countedWords(targets, begin, targetsEnd);
  }

  score(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.write(STAGES.score, { firstRow, rowCount, slots });
  }

  scorePieces(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.write(STAGES.scorePieces, { firstRow, rowCount, slots });
  }

  scoreRanges(firstRows: ArrayLike<number>, rowCounts: ArrayLike<number>, slots: ArrayLike<number>): number {
    if (firstRows.length !== slots.length || rowCounts.length !== slots.length)
      throw new TypeError('A plan needs one range of rows for each slot.');
    return this.write(STAGES.scoreRanges, { slots, firstRows, rowCounts });
  }

  predict(firstRow: number, rowCount: number, weights: number, outputs: number): number {
    return this.write(STAGES.predict, { firstRow, rowCount, weights, outputs });
  }

  spread(centre: number, slots: ArrayLike<number>, coefficients: ArrayLike<number>): number {
    return this.write(STAGES.spread, { centre, slots, coefficients });
  }

  reserve(slots: number, scalars: number): void {
    this.write(STAGES.reserve, { slots, scalars });
  }

  assign(first: number, values: ArrayLike<number>): void {
    this.write(STAGES.assign, { first, values });
  }

  calculate(cohort: Cohort, fn: FunctionName, target: Operand, args: readonly Operand[]): void {
    requireArity(fn, args.length);
    const [first, second = NONE, third = NONE] = args;
    this.write(STAGES.calculate, { cohort, fn, target, first, second, third });
  }

  reduce(kind: ReductionKind, reductions: readonly Reduction[]): void {
    this.write(STAGES.reduce, { operation: kind, reductions });
  }

  map(cohort: Cohort, fn: FunctionName, target: Operand, args: readonly MapArgument[]): void {
    requireArity(fn, args.length);
    const at = (index: number, isScalar: boolean): Operand =>
      args[index]?.isScalar === isScalar ? args[index].at : NONE;
    this.write(STAGES.map, {
      cohort,
      fn,
      target,
      firstSlot: at(0, false),
      secondSlot: at(1, false),
      thirdSlot: at(2, false),
      firstScalar: at(0, true),
      secondScalar: at(1, true),
      thirdScalar: at(2, true),
    });
  }

  dot(cohort: Cohort, a: Operand, b: Operand, target: Operand): void {
    this.write(STAGES.dot, { cohort, first: a, second: b, target });
  }

  fill(target: number, values: ArrayLike<number>): void {
    this.write(STAGES.fill, { target, values });
  }

  noise(cohort: Cohort, kind: Distribution, key: RandomKey, target: Operand): void {
    this.write(STAGES.noise, { cohort, distribution: kind, key, target });
  }

  secretNoise(key: Buffer, target: number): void {
    this.write(STAGES.secretNoise, { key, target });
  }

  robust(stage: Robust): void {
    this.write(STAGES.robust, stage);
  }

  loss(cohort: Cohort, weights: Operand, target: Operand): void {
    this.write(STAGES.loss, { cohort, weights, target });
  }

  gradient(cohort: Cohort, { weights, target, loss, batchSize, advances }: Gradient): void {
    this.write(STAGES.gradient, { cohort, weights, target, loss, batchSize, advances });
  }

  claim(cohort: Cohort, targets: Operand): void {
    this.write(STAGES.claim, { cohort, targets });
  }

  label(round: number): void {
    this.write(STAGES.label, { round });
  }

  aggregate(target: number, count: number): void {
    this.write(STAGES.aggregate, { target, count });
  }

  offer(updates: Stage<'offer'>['updates']): void {
    this.write(STAGES.offer, { updates });
  }

  finish(): Plan {
    return this.output.finish();
  }

  private write<Of extends Fields>(
    definition: StageDefinition<string, Of>,
    stage: NoInfer<GivenOf<Of>>,
  ): number {
    this.output.word(definition.opcode);
    definition.write(this.output, stage, 0);
    return this.reserveResults(definition.resultCount(stage));
  }

  private countCombination(): void {
    if (this.output.itemCount === MOST_COMBINATIONS) this.combineStage();
    this.output.countItem();
  }

  private reserveResults(count: number): number {
    this.resultCount += count;
    return this.resultCount - count;
  }
}
