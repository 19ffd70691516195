import { Baseline } from '../../algorithms/round/baseline.js';
import type { Phase, RoundContext } from '../../algorithms/round/protocol.js';
import { SlotTable } from '../../algorithms/round/slots.js';
import { AlgorithmRuntime, type PlacedRead } from '../../algorithms/runtime.js';
import { PlanBuilder } from '../../plan/builder.js';
import { IntList } from '../../support/int-list.js';
import { requireMemory } from '../../support/machine/memory.js';
import { after, finishInTurns, finishNow, inTurn, type Rest } from '../../support/slices.js';
import { counted } from '../../support/wording.js';
import { hasCallbacks, type Job, truthfulRows } from './job.js';

/** A plan of some rounds, with what they will add to the run's counts. */
export interface PlannedRounds extends RoundContext {
  /** `start` and `end` are the indices of the plan's results that hold the clock before and after the phase. */
  readonly timings: {
    readonly phase: Phase;
    readonly round: number;
    readonly start: number;
    readonly end: number;
  }[];
}

/** A plan that is being written. */
interface Draft extends PlannedRounds {
  /** Says that the stages from here on are of a round. */
  enter(round: number): void;
  endRound(): void;
}

/** Where planning starts. The baseline is always timed, to be taken out of trainSeconds; other phases only with `timesAll`. */
export interface Outset {
  readonly round: number;
  readonly memory: string | undefined;
  readonly timesAll: boolean;
}

/** Lays out a job's slots and writes its plans. A plan depends on nothing but its outset. */
export class Planner {
  readonly slots = new SlotTable();
  readonly scalars = new SlotTable();
  readonly modelSlot: number;
  readonly algorithm: AlgorithmRuntime;
  readonly baseline: Baseline | undefined;
  private readonly job: Job;
  private readonly isSharded: boolean;
  /** What the backend opens with. A round that is traced anew may need more. */
  private readonly opened: { readonly slots: number; readonly scalars: number };
  private affordedSlots: number;
  private reused: PlanBuilder | undefined;
  private readonly spareContacts: IntList[] = [];

  constructor(job: Job, isSharded: boolean = false) {
    const { seed, local, sync, window, nodes, data, baselineRepeat, shape, network } = job;
    const { slots, scalars } = this;
    this.job = job;
    this.isSharded = isSharded;
    this.modelSlot = slots.addScratch(1, 'everywhere');
    const settings = { seed, local, sync, window, shape, network, shardSizes: data.shardSizes };
    this.algorithm = new AlgorithmRuntime(settings, slots, scalars);
    this.baseline =
      baselineRepeat > 0 ? new Baseline(nodes, truthfulRows(job), baselineRepeat, local, slots) : undefined;
    this.opened = { slots: slots.count, scalars: scalars.count };
    this.affordedSlots = slots.count;
  }

  /** Says that each plan is copied as it is submitted, so that `builder` may use its memory again. */
  reusePlans(): void {
    this.reused = new PlanBuilder();
  }

  /** For a plan that is submitted before the next one is written. */
  builder(): PlanBuilder {
    return this.reused?.cleared() ?? new PlanBuilder();
  }

  /** Takes back the contacts of rounds that have been counted. The collector would be slow to free millions of them. */
  recycle({ contacts }: PlannedRounds): void {
    contacts.length = 0;
    this.spareContacts.push(contacts);
  }

  /** Copies the starting weights from the model's slot to the nodes or the server, and to the baseline. */
  start(): PlanBuilder {
    const draft = this.draft(undefined, false);
    this.algorithm.planStart(draft, this.modelSlot);
    this.baseline?.planStart(draft.plan, this.modelSlot);
    return draft.plan;
  }

  /** Puts the run's model into its slot. */
  model(plan: PlanBuilder = new PlanBuilder()): PlanBuilder {
    this.algorithm.planModel(plan, this.modelSlot);
    return plan;
  }

  rounds(outset: Outset, count: number): PlannedRounds {
    const [planned, rest] = this.beginRounds(outset, count);
    finishNow(rest);
    return planned;
  }

  /** The rounds are complete once the rest of the work is done. Nothing else may be planned meanwhile. */
  beginRounds({ round: first, memory, timesAll }: Outset, count: number): [PlannedRounds, Rest] {
    const draft = this.draft(memory, timesAll, this.builder());
    const endRound = (): undefined => void draft.endRound();
    const rest = inTurn(count, (index) => {
      draft.plan.round();
      draft.enter(first + index);
      return after(this.algorithm.planRound(draft, first + index), endRound);
    });
    return [draft, rest];
  }

  /** One round of an algorithm that waits for the backend, as a plan for each stretch between its pauses. */
  async *parts({ round, memory, timesAll }: Outset): AsyncGenerator<[PlannedRounds, readonly PlacedRead[]]> {
    let isFirst = true;
    for await (const part of this.algorithm.partsOf(round, memory)) {
      const draft = this.draft(memory, timesAll);
      if (isFirst) draft.plan.round();
      isFirst = false;
      draft.enter(round);
      const rest = part.plan(draft);
      if (rest) await finishInTurns(rest);
      if (part.reads.length === 0) draft.endRound();
      yield [draft, part.reads];
    }
  }

  private draft(memory: string | undefined, timesAll: boolean, plan = new PlanBuilder()): Draft {
    const { baseline, opened } = this;
    const labelsRounds = hasCallbacks(this.job);
    let [round, start] = [0, 0];
    const draft: Draft = {
      plan,
      isSharded: this.isSharded,
      memory,
      skipResults: [],
      timesAll,
      contacts: this.spareContacts.pop() ?? new IntList(),
      samples: 0,
      bytesSent: 0,
      bytesReceived: 0,
      shortRounds: 0,
      simulatedSeconds: [],
      timings: [],
      makeRoom: (slots, scalars) => {
        if (slots > this.affordedSlots) this.afford(slots, round);
        // Each plan says so again, since a pause may have dropped the one before.
        if (slots > opened.slots || scalars > opened.scalars) plan.reserve(slots, scalars);
      },
      endPhase(phase) {
        if (!timesAll && phase !== 'baseline') return;
        const end = plan.clock();
        draft.timings.push({ phase, round, start, end });
        start = end;
      },
      enter(next) {
        round = next;
        if (labelsRounds) plan.label(round);
        if (timesAll) start = plan.clock();
      },
      endRound() {
        if (!baseline) return;
        start = plan.clock();
        baseline.planRound(draft, round);
      },
    };
    return draft;
  }

  private afford(slots: number, round: number): void {
    const { parameters, sync } = this.job;
    // Ranks divide the slots among them. While a store grows, it exists twice.
    if (!this.isSharded)
      requireMemory(
        4 * parameters * slots,
        `In round ${round + 1}, ${sync.rule.name} holds ${counted(slots, 'vector')}, which`,
        'A vector that outlives a pause or a sum is kept for each node of its cohort, so use a smaller one.',
      );
    this.affordedSlots = slots;
  }
}
