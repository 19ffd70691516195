import type { Backend, Outcome } from '../../backend/backend.js';
import type { Membership } from '../../cluster/mpi/join.js';
import type { World } from '../../cluster/mpi/world.js';
import type { RankBackend } from '../../cluster/rank-backend.js';
import type { Plan } from '../../plan/plan.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted } from '../../support/wording.js';
import type { Identity } from '../persistence/identity.js';
import type { PlanRequest, ProcessGroup } from '../session/driver.js';
import type { Planner } from '../session/planner.js';
import type { Kept } from '../setup/kept-options.js';
import type { Job } from '../setup/prepare-job.js';
import { type Description, describeRun, requireAgreement } from './agreement.js';
import type { Order, Word } from './orders.js';
import { openPart } from './part.js';

const NOTHING_RUN: Outcome = { rounds: 0, results: new Float64Array() };

/** Rank 0's hold on the others. It gives one order at a time, in the order of its own calls. */
export class Leader implements ProcessGroup {
  readonly ranks: number;
  readonly machines: number;
  readonly cores: number;
  /** By all ranks, as of the last order. */
  bytesSent = 0;
  private readonly membership: Membership;
  private readonly world: World;
  private readonly threads: number;
  private readonly stopper: AbortController;
  private readonly bytesBefore: number;
  private opened: { readonly part: RankBackend; readonly parameters: number } | undefined;
  private lastTask: Promise<unknown> = Promise.resolve();
  private submitted = 0;
  private pausedThrough = 0;
  private fault: Outcome | undefined;
  /** An order failed to reach the others, so none can. */
  private loss: { readonly problem: unknown } | undefined;

  constructor(membership: Membership, threads: number, stopper: AbortController) {
    ({ world: this.world, machines: this.machines, cores: this.cores } = membership);
    this.membership = membership;
    this.ranks = this.world.size;
    this.threads = threads;
    this.stopper = stopper;
    this.bytesBefore = this.world.bytesSent;
  }

  prepare(seed: number, kept: Kept | undefined): Promise<void> {
    return this.give({ kind: 'prepare', seed, kept, threads: this.threads });
  }

  open(job: Job, planner: Planner, warn: Warn): Backend {
    if (job.nodes < this.ranks)
      warn(
        'OPTION',
        `The run has only ${counted(job.nodes, 'node')}, so some of its ${this.ranks} ranks train none.`,
      );
    this.opened = {
      part: openPart(this.membership, job, planner, this.stopper, warn),
      parameters: job.parameters,
    };
    return this.opened.part;
  }

  async requireSame(job: Job, identity: Identity): Promise<void> {
    const value = describeRun(job, identity, this.part);
    await this.give({ kind: 'compare' });
    requireAgreement(await this.world.gatherOrThrow<Description>('train', { value }));
  }

  run(plan: Plan, request: PlanRequest): Promise<Outcome> {
    const ticket = ++this.submitted;
    const handedOverAt = performance.now();
    return this.enqueue(async () => {
      if (this.fault) return { ...this.fault, rounds: 0 };
      if (ticket <= this.pausedThrough && request.kind === 'rounds') return NOTHING_RUN;
      const outcome = await this.together(request, (part) =>
        part.run(plan, request.kind === 'rounds' ? request.first : 0, handedOverAt),
      );
      if (outcome.faultyNode !== undefined) this.fault = outcome;
      return outcome;
    });
  }

  readSlots(first: number, count: number): Promise<Float32Array> {
    return this.together({ kind: 'readSlots', first, count }, (part) => part.collectSlots(first, count));
  }

  writeSlots(first: number, vectors: Float32Array): Promise<void> {
    const count = vectors.length / (this.opened?.parameters ?? 1);
    return this.together({ kind: 'writeSlots', first, count }, (part) => {
      part.writeSlots(first, vectors);
      return this.world.broadcast(0, vectors);
    });
  }

  readCounters(): Promise<Float64Array> {
    return this.together({ kind: 'readCounters' }, (part) => part.collectCounters());
  }

  writeCounters(counters: Float64Array): Promise<void> {
    return this.together({ kind: 'writeCounters' }, (part) => {
      part.writeCounters(counters);
      return this.world.broadcast(0, counters);
    });
  }

  /** The plan under way runs to its end. */
  pause(): void {
    this.pausedThrough = this.submitted;
  }

  /** The others count on this rank until the plan under way ends, so only `end` frees its part. */
  close(): void {
    this.pause();
  }

  async end(order: Order & { kind: 'end' }): Promise<void> {
    this.pause();
    await this.enqueue(() => this.give(order)).finally(() => this.opened?.part.close());
  }

  private get part(): RankBackend {
    if (!this.opened) throw new TypeError('The ranks have no run yet.');
    return this.opened.part;
  }

  private enqueue<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.lastTask.then(task);
    this.lastTask = result.catch(() => {});
    return result;
  }

  private async give(order: Order): Promise<void> {
    if (this.loss) throw this.loss.problem;
    try {
      const words = await this.world.gather<Word>('train', {
        order,
        bytesSent: this.world.bytesSent - this.bytesBefore,
      });
      this.bytesSent = sum(words.map(({ bytesSent }) => bytesSent));
    } catch (problem) {
      this.loss = { problem };
      throw problem;
    }
  }

  private async together<Result>(
    order: Order,
    work: (part: RankBackend) => Promise<Result>,
  ): Promise<Result> {
    await this.give(order);
    return this.world.abortOnError(() => work(this.part));
  }
}
