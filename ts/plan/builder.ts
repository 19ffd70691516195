import type { Fields, GivenOf } from './fields.js';
import { type Cohort, NO_SLOT, type Operand } from './operands.js';
import type { Compressor, Optimizer, Plan } from './plan.js';
import {
  definitionOf,
  STAGES,
  type Stage,
  type StageDefinition,
  type Training,
  trainingResultCount,
  writeCombination,
  writeTraining,
} from './stages.js';
import { WireWriter } from './wire.js';

/**
 * Writes a plan, with a method for each stage; stages.ts says what they do. Where a stage gives
 * results, its method returns the index of the first among those of the plan.
 */
export class PlanBuilder {
  private readonly output = new WireWriter();
  private resultCount = 0;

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
    this.output.countItem();
    writeCombination(this.output, sources, coefficients, targets);
  }

  score(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.write(STAGES.score, { firstRow, rowCount, slots });
  }

  scorePieces(firstRow: number, rowCount: number, slots: ArrayLike<number>): number {
    return this.write(STAGES.scorePieces, { firstRow, rowCount, slots });
  }

  spread(centre: number, slots: ArrayLike<number>, coefficients: ArrayLike<number>): number {
    return this.write(STAGES.spread, { centre, slots, coefficients });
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

  private reserveResults(count: number): number {
    this.resultCount += count;
    return this.resultCount - count;
  }
}
