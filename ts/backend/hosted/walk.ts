import { PlanBuilder } from '../../plan/builder.js';
import { type Cohort, Mode, nodeAt, type Operand, valueAt } from '../../plan/operands.js';
import type { Plan } from '../../plan/plan.js';
import { PlanReader } from '../../plan/reader.js';
import type { Stage, StageKind } from '../../plan/stages.js';
import { sum } from '../../support/numbers.js';
import type { Backend, Outcome } from '../backend.js';
import type { PlanQueue } from '../plan-queue.js';
import { runAggregate } from './aggregation.js';
import type { Aggregate, NodeUpdate } from './callbacks.js';
import type { CustomLearner } from './custom-learner.js';

/** The hosted backend's state, which lasts from plan to plan. */
export interface Host {
  readonly inner: Backend;
  readonly queue: PlanQueue;
  readonly parameters: number;
  readonly learner?: CustomLearner;
  readonly aggregate?: Aggregate;
  faultyNode?: number;
}

/** Goes through one plan. Stages that need the caller's code run here, and those between on the inner backend. */
export class Walk {
  private readonly host: Host;
  private readonly reader: PlanReader;
  private readonly submittedAt = performance.now();
  private readonly results: number[] = [];
  private round = 0;

  constructor(host: Host, plan: Plan) {
    this.host = host;
    this.reader = new PlanReader(plan);
  }

  async run(shouldPause: () => boolean): Promise<Outcome> {
    let rounds = 0;
    while ((await this.advanceTo('round')) && !shouldPause()) rounds++;
    const { faultyNode } = this.host;
    if (faultyNode !== undefined) rounds = Math.max(rounds - 1, 0);
    return { rounds, faultyNode, results: Float64Array.from(this.results) };
  }

  private isForInner(kind: StageKind): boolean {
    switch (kind) {
      case 'combine':
      case 'step':
      case 'compress':
      case 'spread':
      case 'scorePieces':
      case 'reserve':
      case 'assign':
      case 'calculate':
      case 'reduce':
      case 'map':
      case 'dot':
      case 'fill':
      case 'noise':
      case 'secretNoise':
      case 'robust':
        return true;
      case 'train':
      case 'score':
      case 'scoreRanges':
      case 'predict':
      case 'loss':
      case 'gradient':
        return !this.host.learner;
      case 'round':
      case 'clock':
      case 'claim':
      case 'label':
      case 'aggregate':
      case 'offer':
        return false;
    }
  }

  /** Runs all that comes before the next stage of a kind, and returns it. The plan's end or a fault gives none. */
  private async advanceTo<Kind extends StageKind>(wanted: Kind): Promise<Stage<Kind> | undefined> {
    const { host, reader } = this;
    while (host.faultyNode === undefined && !reader.done) {
      host.queue.requireOpen();
      const forInner = reader.takeWhile((kind) => this.isForInner(kind));
      if (forInner.words.length > 0) {
        const { faultyNode, results } = await host.inner.run(forInner);
        host.faultyNode = faultyNode;
        for (const result of results) this.results.push(result);
        continue;
      }
      const stage = reader.next();
      if (stage.kind === wanted) return stage as Stage<Kind>;
      if (stage.kind === 'clock') this.results.push((performance.now() - this.submittedAt) / 1000);
      else if (stage.kind === 'label') this.round = stage.round;
      else if (stage.kind === 'aggregate' && host.aggregate) await this.aggregate(stage, host.aggregate);
      else if (stage.kind === 'train' && host.learner) await this.train(stage, host.learner);
      else if (stage.kind === 'score' && host.learner) await this.score(stage, host.learner);
      else if (stage.kind === 'scoreRanges' && host.learner) await this.scoreRanges(stage, host.learner);
      else if (stage.kind === 'loss' && host.learner) await this.loss(stage, host.learner);
      else if (stage.kind === 'gradient' && host.learner) await this.gradient(stage, host.learner);
      else throw new TypeError(`A plan has the stage ${stage.kind} out of place.`);
    }
    return undefined;
  }

  private async train(stage: Stage<'train'>, learner: CustomLearner): Promise<void> {
    const { cohort, undoesFaults } = stage;
    const losses: number[] = [];
    const faults: number[] = [];
    for (let position = 0; position < cohort.count && this.host.faultyNode === undefined; position++) {
      const node = nodeAt(cohort, position);
      const { stayedFinite, loss } = await learner.train(stage, position, node, this.round);
      losses.push(loss);
      faults.push(Number(undoesFaults && !stayedFinite));
      if (!stayedFinite && !undoesFaults) this.host.faultyNode = node;
    }
    if (undoesFaults) this.results.push(sum(faults));
    await this.writeScalars(cohort, stage.undone, faults);
    await this.writeScalars(cohort, stage.loss, losses);
  }

  private async loss({ cohort, weights, target }: Stage<'loss'>, learner: CustomLearner): Promise<void> {
    const losses: number[] = [];
    for (let position = 0; position < cohort.count; position++) {
      const node = nodeAt(cohort, position);
      losses.push(await learner.shardLoss(valueAt(weights, position, node), node));
    }
    await this.writeScalars(cohort, target, losses);
  }

  private async gradient(stage: Stage<'gradient'>, learner: CustomLearner): Promise<void> {
    const { cohort } = stage;
    const losses: number[] = [];
    for (let position = 0; position < cohort.count; position++)
      losses.push(await learner.findGradient(stage, position, nodeAt(cohort, position), this.round));
    await this.writeScalars(cohort, stage.loss, losses);
  }

  /** Gives a cohort's first nodes a value each. The inner backend holds the scalars, and only a plan writes them. */
  private async writeScalars(cohort: Cohort, scalars: Operand, values: readonly number[]): Promise<void> {
    if (scalars.mode === Mode.none) return;
    const plan = new PlanBuilder();
    for (const [position, value] of values.entries())
      plan.assign(valueAt(scalars, position, nodeAt(cohort, position)), [value]);
    await this.host.inner.run(plan.finish());
  }

  private async score({ firstRow, rowCount, slots }: Stage<'score'>, learner: CustomLearner): Promise<void> {
    for (const slot of slots) this.results.push(...(await learner.score(slot, firstRow, rowCount)));
  }

  private async scoreRanges(stage: Stage<'scoreRanges'>, learner: CustomLearner): Promise<void> {
    for (const [index, slot] of stage.slots.entries())
      this.results.push(...(await learner.score(slot, stage.firstRows[index], stage.rowCounts[index])));
  }

  /** Trains the next window of nodes whenever the last one's updates are used up. */
  private async *updates(count: number): AsyncGenerator<NodeUpdate> {
    for (let left = count; left > 0; ) {
      const offer = await this.advanceTo('offer');
      if (!offer) throw new Error('A node diverged, so the round has no more updates.');
      for (const { node, slot, coefficient } of offer.updates) {
        yield { node, share: coefficient, update: this.host.inner.readSlots(slot, 1) };
        left--;
      }
    }
  }

  private async aggregate({ target, count }: Stage<'aggregate'>, aggregate: Aggregate): Promise<void> {
    const { host } = this;
    const out = new Float32Array(host.parameters);
    try {
      await runAggregate(aggregate, this.updates(count), out, this.round);
    } catch (problem) {
      if (host.faultyNode === undefined) throw problem;
    }
    if (host.faultyNode === undefined) host.inner.writeSlots(target, out);
  }
}
