import { nodeAt } from '../../plan/operands.js';
import type { Plan } from '../../plan/plan.js';
import { PlanReader } from '../../plan/reader.js';
import type { Stage, StageKind } from '../../plan/stages.js';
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
        return true;
      case 'train':
      case 'score':
        return !this.host.learner;
      case 'round':
      case 'clock':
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
      else throw new TypeError(`A plan has the stage ${stage.kind} out of place.`);
    }
    return undefined;
  }

  private async train(stage: Stage<'train'>, learner: CustomLearner): Promise<void> {
    const { cohort, undoesFaults } = stage;
    let faults = 0;
    for (let position = 0; position < cohort.count && this.host.faultyNode === undefined; position++) {
      const node = nodeAt(cohort, position);
      if (await learner.train(stage, position, node, this.round)) continue;
      faults++;
      if (!undoesFaults) this.host.faultyNode = node;
    }
    if (undoesFaults) this.results.push(faults);
  }

  private async score({ firstRow, rowCount, slots }: Stage<'score'>, learner: CustomLearner): Promise<void> {
    for (const slot of slots) this.results.push(...(await learner.score(slot, firstRow, rowCount)));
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
