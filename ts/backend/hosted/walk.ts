import { Opcode, type Plan } from '../../plan/plan.js';
import { PlanReader, valueAt } from '../../plan/reader.js';
import type { Backend, Outcome } from '../backend.js';
import type { PlanQueue } from '../plan-queue.js';
import { runAggregate } from './aggregation.js';
import type { Aggregate, NodeUpdate } from './callbacks.js';
import type { CustomLearner } from './custom-learner.js';

/** What lasts from plan to plan. */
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
  private readonly ownStages: ReadonlySet<number>;
  private round = 0;

  constructor(host: Host, plan: Plan) {
    this.host = host;
    this.reader = new PlanReader(plan);
    const modelStages = host.learner ? [Opcode.train, Opcode.score] : [];
    this.ownStages = new Set([
      Opcode.round,
      Opcode.clock,
      Opcode.label,
      Opcode.aggregate,
      Opcode.offer,
      ...modelStages,
    ]);
  }

  async run(shouldPause: () => boolean): Promise<Outcome> {
    let rounds = 0;
    while ((await this.advanceTo(Opcode.round)) && !shouldPause()) rounds++;
    const { faultyNode } = this.host;
    if (faultyNode !== undefined) rounds = Math.max(rounds - 1, 0);
    return { rounds, faultyNode, results: Float64Array.from(this.results) };
  }

  /** Runs all that comes before the next stage of this kind. False at the plan's end, and after a fault. */
  private async advanceTo(wanted: number): Promise<boolean> {
    const { host, reader } = this;
    while (host.faultyNode === undefined && !reader.done) {
      host.queue.requireOpen();
      const stretch = reader.stagesBefore(this.ownStages);
      if (stretch.words.length > 0) {
        const { faultyNode, results } = await host.inner.run(stretch);
        host.faultyNode = faultyNode;
        for (const result of results) this.results.push(result);
        continue;
      }
      const opcode = reader.word();
      if (opcode === wanted) return true;
      if (opcode === Opcode.clock) this.results.push((performance.now() - this.submittedAt) / 1000);
      else if (opcode === Opcode.label) this.round = reader.word();
      else if (opcode === Opcode.aggregate && host.aggregate) await this.aggregate(host.aggregate);
      else if (opcode === Opcode.train && host.learner) await this.train(host.learner);
      else if (opcode === Opcode.score && host.learner) await this.score(host.learner);
      else throw new TypeError(`A plan has the stage ${opcode} out of place.`);
    }
    return false;
  }

  private async train(learner: CustomLearner): Promise<void> {
    const { count, nodes } = this.reader.cohort();
    const training = this.reader.training(count);
    let faults = 0;
    for (let place = 0; place < count && this.host.faultyNode === undefined; place++) {
      const node = valueAt(nodes, place, 0);
      if (await learner.train(training, place, node, this.round)) continue;
      faults++;
      if (!training.undoesFaults) this.host.faultyNode = node;
    }
    if (training.undoesFaults) this.results.push(faults);
  }

  private async score(learner: CustomLearner): Promise<void> {
    const [firstRow, rowCount] = [this.reader.word(), this.reader.word()];
    for (const slot of this.reader.list((index) => index))
      this.results.push(...(await learner.score(slot, firstRow, rowCount)));
  }

  /** Trains a window of nodes whenever the last one's updates are used up. */
  private async *updates(count: number): AsyncGenerator<NodeUpdate> {
    const { reader, host } = this;
    for (let left = count; left > 0; ) {
      if (!(await this.advanceTo(Opcode.offer)))
        throw new Error('A node diverged, so the round has no more updates.');
      const offers = reader.list((node) => ({ node, slot: reader.word(), share: reader.number() }));
      for (const { node, slot, share } of offers)
        yield { node, share, update: host.inner.readSlots(slot, 1) };
      left -= offers.length;
    }
  }

  private async aggregate(aggregate: Aggregate): Promise<void> {
    const { host, reader } = this;
    const target = reader.word();
    const updates = this.updates(reader.word());
    const out = new Float32Array(host.parameters);
    try {
      await runAggregate(aggregate, updates, out, this.round);
    } catch (problem) {
      if (host.faultyNode === undefined) throw problem;
    }
    if (host.faultyNode === undefined) host.inner.writeSlots(target, out);
  }
}
