import type { Backend } from '../../backend/backend.js';
import { PlanBuilder } from '../../plan/plan.js';

export interface Fault {
  /** Counted from the plan's first. */
  readonly round: number;
  readonly node: number;
}

/** Runs one rank's stages of a plan in as few pieces as the transfers between them allow. */
export class Runner {
  readonly results: number[] = [];
  /** After one, the backend runs nothing; the transfers go on, so that the ranks stay in step. */
  fault: Fault | undefined;
  private readonly backend: Backend;
  private readonly handedOverAt: number;
  private round = -1;
  private piece: { plan: PlanBuilder; firstRound: number; clocks: number[] } | undefined;

  /** Clocks count from `handedOverAt`, a time of `performance.now`. */
  constructor(backend: Backend, handedOverAt: number) {
    this.backend = backend;
    this.handedOverAt = handedOverAt;
  }

  /** Stages that are added to it run at the next `settle`. */
  get plan(): PlanBuilder {
    if (!this.piece) {
      this.piece = { plan: new PlanBuilder(), firstRound: this.round, clocks: [] };
      // So that the outcome counts rounds from the one under way.
      this.piece.plan.round();
    }
    return this.piece.plan;
  }

  beginRound(): void {
    this.round++;
    this.piece?.plan.round();
  }

  clock(): void {
    const index = this.plan.clock();
    this.piece?.clocks.push(index);
  }

  /** After this, slots can be read and written. */
  async settle(): Promise<void> {
    const { piece } = this;
    this.piece = undefined;
    if (!piece || this.fault) return;
    const delay = (performance.now() - this.handedOverAt) / 1000;
    const { rounds, faultyNode, results } = await this.backend.run(piece.plan.finish());
    if (faultyNode !== undefined) this.fault = { round: piece.firstRound + rounds, node: faultyNode };
    for (const index of piece.clocks) results[index] += delay;
    for (const result of results) this.results.push(result);
  }
}
