import type { Backend, Outcome } from '../../backend/backend.js';
import type { Membership } from '../../cluster/mpi/join.js';
import type { World } from '../../cluster/mpi/world.js';
import type { RankBackend } from '../../cluster/rank-backend.js';
import type { Plan } from '../../plan/plan.js';
import { sum } from '../../support/numbers.js';
import type { Warn } from '../../support/warnings.js';
import { counted } from '../../support/wording.js';
import type { Identity } from '../persistence/checkpoint/identity.js';
import type { PlanRequest } from '../session/driver.js';
import type { Job } from '../session/job.js';
import type { Planner } from '../session/planner.js';
import type { Preparation, ProcessGroup } from '../setup/process-group.js';
import type { WindowRoom } from '../setup/window.js';
import { describeRun, type RunDescription, requireAgreement } from './agreement.js';
import { openPart } from './rank-backend.js';
import { type Envelope, type RankRequest, relayedIn } from './requests.js';

const NOTHING_RUN: Outcome = { rounds: 0, results: new Float64Array() };

/**
 * Rank 0's side of the process group. It sends the other ranks one request at a time, in the order of its own
 * calls.
 */
export class Leader implements ProcessGroup {
  readonly rank: number = 0;
  readonly ranks: number;
  readonly machines: number;
  readonly cores: number;
  /** The bytes that all ranks have sent, as of the last request. */
  bytesSent = 0;
  private readonly membership: Membership;
  private readonly world: World;
  private readonly windowRoom: WindowRoom;
  private readonly stopper: AbortController;
  private readonly bytesBefore: number;
  private opened: { readonly part: RankBackend; readonly job: Job; readonly planner: Planner } | undefined;
  private lastTask: Promise<unknown> = Promise.resolve();
  private submitted = 0;
  private pausedThrough = 0;
  private fault: Outcome | undefined;
  /** Once a request has failed to reach the other ranks, every later one fails with the same error. */
  private sendFailure: { readonly problem: unknown } | undefined;

  constructor(membership: Membership, windowRoom: WindowRoom, stopper: AbortController) {
    ({ world: this.world, machines: this.machines, cores: this.cores } = membership);
    this.membership = membership;
    this.ranks = this.world.size;
    this.windowRoom = windowRoom;
    this.stopper = stopper;
    this.bytesBefore = this.world.bytesSent;
  }

  prepare(preparation: Preparation): Promise<void> {
    return this.send({ kind: 'prepare', ...preparation, windowRoom: this.windowRoom });
  }

  async pass<State>(topic: string, turn: number, state: State | undefined): Promise<State | undefined> {
    return relayedIn((await this.exchange({ kind: 'relay' }, { topic, state }))[turn], topic);
  }

  open(job: Job, planner: Planner, warn: Warn): Backend {
    if (job.nodes < this.ranks)
      warn(
        'OPTION',
        `The run has only ${counted(job.nodes, 'node')}, so some of its ${this.ranks} ranks train none.`,
      );
    this.opened = {
      part: openPart(this.membership, job, planner, this.stopper, warn),
      job,
      planner,
    };
    return this.opened.part;
  }

  async requireSame(job: Job, identity: Identity): Promise<void> {
    const value = describeRun(job, identity, this.part);
    await this.send({ kind: 'compare' });
    requireAgreement(await this.world.gatherOrThrow<RunDescription>('train', { value }));
  }

  run(plan: Plan, request: PlanRequest): Promise<Outcome> {
    const ticket = ++this.submitted;
    const handedOverAt = performance.now();
    const { job, planner } = this.opened ?? {};
    // Only this rank traces a round that goes by its memory or by what it reads.
    const isShipped = request.kind === 'given' || (request.kind === 'rounds' && job?.sync.traced !== 'once');
    const shipment = isShipped && planner ? { plan, blocks: planner.slots.blocks } : undefined;
    return this.enqueue(async () => {
      if (this.fault) return { ...this.fault, rounds: 0 };
      if (ticket <= this.pausedThrough && request.kind === 'rounds') return NOTHING_RUN;
      const outcome = await this.onAllRanks({ ...request, shipment }, (part) =>
        part.run(plan, request.kind === 'rounds' ? request.first : 0, handedOverAt),
      );
      if (outcome.faultyNode !== undefined) this.fault = outcome;
      return outcome;
    });
  }

  readSlots(first: number, count: number): Promise<Float32Array> {
    return this.onAllRanks({ kind: 'readSlots', first, count }, (part) => part.collectSlots(first, count));
  }

  writeSlots(first: number, vectors: Float32Array): Promise<void> {
    const count = vectors.length / (this.opened?.job.parameters ?? 1);
    return this.onAllRanks({ kind: 'writeSlots', first, count }, (part) => {
      part.writeSlots(first, vectors);
      return this.world.broadcast(0, vectors);
    });
  }

  readCounters(): Promise<Float64Array> {
    return this.onAllRanks({ kind: 'readCounters' }, (part) => part.collectCounters());
  }

  writeCounters(counters: Float64Array): Promise<void> {
    return this.onAllRanks({ kind: 'writeCounters' }, (part) => {
      part.writeCounters(counters);
      return this.world.broadcast(0, counters);
    });
  }

  /** Skips the rounds that are queued. The plan under way runs to its end. */
  pause(): void {
    this.pausedThrough = this.submitted;
  }

  /** The other ranks need this one until the plan under way ends, so only `end` frees its backend. */
  close(): void {
    this.pause();
  }

  async end(request: RankRequest & { kind: 'end' }): Promise<void> {
    this.pause();
    await this.enqueue(() => this.send(request)).finally(() => this.opened?.part.close());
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

  private async send(request: RankRequest): Promise<void> {
    await this.exchange(request);
  }

  private async exchange(request: RankRequest, relayed?: Envelope['relayed']): Promise<Envelope[]> {
    if (this.sendFailure) throw this.sendFailure.problem;
    try {
      const envelopes = await this.world.gather<Envelope>('train', {
        order: request,
        bytesSent: this.world.bytesSent - this.bytesBefore,
        relayed,
      });
      this.bytesSent = sum(envelopes.map(({ bytesSent }) => bytesSent));
      return envelopes;
    } catch (problem) {
      this.sendFailure = { problem };
      throw problem;
    }
  }

  private async onAllRanks<Result>(
    request: RankRequest,
    work: (part: RankBackend) => Promise<Result>,
  ): Promise<Result> {
    await this.send(request);
    return this.world.abortOnError(() => work(this.part));
  }
}
