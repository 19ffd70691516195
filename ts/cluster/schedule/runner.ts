import type { Backend } from '../../backend/backend.js';
import { PlanBuilder } from '../../plan/builder.js';

export interface Fault {
  /** The plan's first round is 0. */
  readonly round: number;
  readonly node: number;
}

/** Collects a rank's own stages, and hands them to its backend in as few plans as the transfers allow. */
export class Runner {
  readonly results: number[] = [];
  /** After a fault the backend runs nothing, but transfers go on, so that no other rank waits for ever. */
  fault: Fault | undefined;
  private readonly backend: Backend;
  private readonly handedOverAt: number;
  private round = -1;
  private pending: { plan: PlanBuilder; firstRound: number; clocks: number[] } | undefined;

  /** Clocks count from `handedOverAt`, a time of `performance.now`. */
  constructor(backend: Backend, handedOverAt: number) {
    this.backend = backend;
    this.handedOverAt = handedOverAt;
  }

  /** Stages that are added to this plan run at the next `flush`. */
  get plan(): PlanBuilder {
    if (!this.pending) {
      this.pending = { plan: new PlanBuilder(), firstRound: this.round, clocks: [] };
      // With this, the outcome counts rounds from the one under way.
      this.pending.plan.round();
    }
    return this.pending.plan;
  }

  beginRound(): void {
    this.round++;
    this.pending?.plan.round();
  }

  clock(): void {
    const index = this.plan.clock();
    this.pending?.clocks.push(index);
  }

  /** Runs the stages collected so far. After that, slots can be read and written. */
  async flush(): Promise<void> {
    const { pending } = this;
    this.pending = undefined;
    if (!pending || this.fault) return;
    const delay = (performance.now() - this.handedOverAt) / 1000;
    const { rounds, faultyNode, results } = await this.backend.run(pending.plan.finish());
    if (faultyNode !== undefined) this.fault = { round: pending.firstRound + rounds, node: faultyNode };
    for (const index of pending.clocks) results[index] += delay;
    for (const result of results) this.results.push(result);
  }
}
