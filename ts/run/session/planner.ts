import { Baseline } from '../../algorithms/baseline.js';
import { RoundCosts } from '../../algorithms/costs.js';
import { Gossip } from '../../algorithms/gossip.js';
import { Mesh } from '../../algorithms/mesh.js';
import { type Phase, type Protocol, planCopy, type RoundContext } from '../../algorithms/round/protocol.js';
import { SlotTable } from '../../algorithms/round/slots.js';
import { Server } from '../../algorithms/server.js';
import { PlanBuilder } from '../../plan/builder.js';
import { hasCallbacks, type Job } from './job.js';

const PROTOCOL_CLASSES = { gossip: Gossip, server: Server, mesh: Mesh, none: Mesh };

/** A plan of some rounds, with what they will add to the run's counts. */
export interface PlannedRounds extends RoundContext {
  samples: number;
  bytesSent: number;
  /** These are kept for each round, so that their sum does not depend on how rounds are grouped into plans. */
  readonly simulatedSeconds: number[];
  /** `start` and `end` are the indices of the plan's results that hold the clock before and after the phase. */
  readonly timings: {
    readonly phase: Phase;
    readonly round: number;
    readonly start: number;
    readonly end: number;
  }[];
}

/** Lays out a job's slots and writes its plans. It holds no state that changes from round to round. */
export class Planner {
  readonly slots = new SlotTable();
  readonly modelSlot: number;
  readonly protocol: Protocol;
  readonly baseline: Baseline | undefined;
  private readonly job: Job;
  private readonly costs: RoundCosts;

  constructor(job: Job) {
    const { seed, local, sync, window, nodes, data, baselineRepeat } = job;
    const settings = { seed, local, sync, window, shardSizes: data.shardSizes };
    this.job = job;
    this.modelSlot = this.slots.addScratch(1, 'everywhere');
    this.protocol = new PROTOCOL_CLASSES[sync.protocol](settings, this.slots);
    this.baseline =
      baselineRepeat > 0 ? new Baseline(nodes, data.trainRows, baselineRepeat, local, this.slots) : undefined;
    this.costs = new RoundCosts(settings);
  }

  /** Copies the starting weights from the model's slot to the nodes or the server, and to the baseline. */
  start(): PlanBuilder {
    const plan = new PlanBuilder();
    planCopy(plan, this.modelSlot, this.protocol.startSlots);
    this.baseline?.planStart(plan, this.modelSlot);
    return plan;
  }

  /** Puts the run's model into its slot. */
  model(): PlanBuilder {
    const plan = new PlanBuilder();
    this.protocol.planModel(plan, this.modelSlot);
    return plan;
  }

  /** The baseline is always timed, to be taken out of trainSeconds; the other phases only with `timesAll`. */
  rounds(firstRound: number, count: number, timesAll: boolean): PlannedRounds {
    const { network } = this.job;
    const labelsRounds = hasCallbacks(this.job);
    const plan = new PlanBuilder();
    let round = firstRound;
    let start = 0;
    const endPhase = (phase: Phase): void => {
      if (!timesAll && phase !== 'baseline') return;
      const end = plan.clock();
      planned.timings.push({ phase, round, start, end });
      start = end;
    };
    const planned: PlannedRounds = {
      plan,
      skipResults: [],
      contacts: [],
      endPhase,
      samples: 0,
      bytesSent: 0,
      simulatedSeconds: [],
      timings: [],
    };
    for (; round < firstRound + count; round++) {
      plan.round();
      if (labelsRounds) plan.label(round);
      if (timesAll) start = plan.clock();
      const report = this.protocol.planRound(planned, round);
      planned.samples += this.costs.samples(report, round);
      planned.bytesSent += report.bytesSent;
      if (network) planned.simulatedSeconds.push(this.costs.seconds(report, round, network));
      if (!this.baseline) continue;
      start = plan.clock();
      this.baseline.planRound(planned, round);
    }
    return planned;
  }
}
