// Runs an algorithm: lays out its state, traces its rounds, and writes them as stages.

import type { PlanBuilder } from '../plan/builder.js';
import { byNode, byPosition, SERVER, same } from '../plan/operands.js';
import { range } from '../support/numbers.js';
import { after, finishNow, inTurn, type Rest } from '../support/slices.js';
import { mistake } from './interface/mistakes.js';
import type { Room } from './program/allocate.js';
import { Program } from './program/program.js';
import type { Roster } from './program/roster.js';
import { Pool } from './program/scratch.js';
import { States } from './program/states.js';
import { NODES_AT_ONCE } from './program/values.js';
import { type ProtocolSettings, planCopy, type RoundContext } from './round/protocol.js';
import type { SlotTable } from './round/slots.js';
import { type Read, TracedRound } from './trace/round.js';
import { type Purpose, Tracer } from './trace/tracer.js';

/** Scalars that a round waits for, by their places in the backend. */
export interface PlacedRead extends Pick<Read, 'answer'> {
  readonly places: readonly number[];
}

/** A round up to its next pause. */
interface RoundPart {
  /** What the round waits for. The last part has nothing. */
  readonly reads: readonly PlacedRead[];
  plan(context: RoundContext): Rest;
}

export class AlgorithmRuntime {
  /** Where nodes have models of their own, node i's is in this slot plus i, once `planNodeModels` has run. */
  readonly firstNodeModel: number | undefined;
  /** Under a Krum rule, the scalar that counts how often node i was chosen is this plus i. */
  readonly firstTally: number | undefined;
  /** Whether every round trains only the nodes that `sync.participants` draws. */
  readonly trainsOnlySample: boolean;
  private readonly settings: ProtocolSettings;
  private readonly slots: SlotTable;
  private readonly scalars: SlotTable;
  private readonly states: States;
  private readonly room: Room;
  private readonly start: Program | undefined;
  /** The one trace that serves for every round, if there is such a one. */
  private readonly usual: { readonly tracer: Tracer; readonly program: Program } | undefined;
  /** Those of its rosters whose draws would hold up the event loop. */
  private readonly largeRosters: readonly Roster[];
  /** With local layers, two slots follow from here: their mask and their mean. */
  private readonly maskSlot: number;

  constructor(settings: ProtocolSettings, slots: SlotTable, scalars: SlotTable) {
    const { shardSizes, sync, window } = settings;
    this.settings = settings;
    this.slots = slots;
    this.scalars = scalars;
    this.states = new States(settings, { vector: slots, scalar: scalars });
    const { nodes, localLayers } = this.states;
    const own = sync.rule.scored ? nodes.get(sync.rule.scored) : (localLayers ?? nodes.get('weights'));
    this.firstNodeModel = own?.location.first;
    this.firstTally = this.states.timesChosen?.location.first;
    this.maskSlot = slots.addScratch(localLayers ? 2 : 0, 'everywhere');
    this.room = {
      scratch: { vector: new Pool(slots), scalar: new Pool(scalars) },
      nodes: shardSizes.length,
      window: sync.protocol === 'server' ? window : undefined,
    };
    this.start = sync.rule.start && this.compile(this.traceWhole(0, 'start').tracer);
    // A round that is traced anew each time is compiled here too, so that the backend opens with room for it.
    const tracer = sync.traced === 'with pauses' ? undefined : this.traceWhole(0, 'trial').tracer;
    const program = tracer && this.compile(tracer);
    this.usual = tracer && program && sync.traced === 'once' ? { tracer, program } : undefined;
    this.largeRosters = [...new Set(this.usual?.tracer.ops.flatMap(({ roster }) => roster ?? []))].filter(
      ({ capacity, isFixed }) => !isFixed && capacity > NODES_AT_ONCE,
    );
    const [sampled] = this.usual?.tracer.required ?? [];
    this.trainsOnlySample =
      sync.samples &&
      sampled?.roster.capacity === sync.participants &&
      !sync.rule.start &&
      sync.rule.learners.length === 0 &&
      (this.usual?.tracer.ops.every(({ roster }) => !roster || roster === sampled.roster) ?? false);
  }

  /** The slots that must hold the starting weights before the first round. */
  get startSlots(): Int32Array {
    const { models } = this.states;
    const slots = new Int32Array(models.reduce((total, { count }) => total + count, 0));
    let at = 0;
    for (const { first, count } of models) for (let i = 0; i < count; i++) slots[at++] = first + i;
    return slots;
  }

  /** Starts every state from the weights in a slot. */
  planStart(context: RoundContext, slot: number): void {
    planCopy(context.plan, slot, this.startSlots);
    finishNow(this.start?.plan(context, 0));
  }

  planRound(context: RoundContext, round: number): Rest {
    const { largeRosters } = this;
    if (largeRosters.length === 0) return this.planDrawn(context, round);
    const drawing = inTurn(largeRosters.length, (index) => largeRosters[index].drawAhead(round));
    return after(drawing, () => this.planDrawn(context, round));
  }

  /** Each part must have run, and its reads must have been answered, before the next is asked for. */
  async *partsOf(round: number, memory: string | undefined): AsyncGenerator<RoundPart> {
    const traced = new TracedRound(new Tracer(this.settings, this.states, round, 'round'), memory);
    this.giveAllBack();
    for (let reads: Read[] | undefined; reads?.length !== 0; ) {
      const isFirst = reads === undefined;
      reads = await traced.nextPause();
      // What ran before a pause cannot be taken back, so a later part that is short only ends its round.
      if (isFirst && traced.tracer.isShort)
        return yield { reads: [], plan: (context) => this.skipRound(context, true) };
      const isLast = reads.length === 0;
      const program = new Program(traced.tracer.ops.splice(0), !isLast, this.room);
      // Another branch of the round may go on meanwhile, and move these values to places that are not written yet.
      const placed = reads.map(({ places, answer }) => ({ places: places(), answer }));
      yield { reads: placed, plan: (context) => this.planPart(context, round, traced, program, isLast) };
    }
  }

  /** Puts the run's model into a slot: the server's, or the nodes' mean. Its local layers are always the nodes' mean. */
  planModel(plan: PlanBuilder, slot: number): void {
    const { states, maskSlot } = this;
    const { shardSizes, shape, sync } = this.settings;
    const planMean = (first: number, target: number): void => {
      plan.combineStage();
      plan.combine(range(shardSizes.length, first), sync.shares, [target]);
    };
    if (sync.protocol === 'server') planCopy(plan, this.weightsSlot, [slot]);
    else planMean(this.weightsSlot, slot);
    if (!states.localLayers) return;
    planMean(states.localLayers.location.first, maskSlot + 1);
    plan.fill(
      maskSlot,
      shape.parameters.tensors.map((tensor) => Number(sync.localTensors.includes(tensor))),
    );
    const args = [maskSlot, maskSlot + 1, slot].map((each) => ({ isScalar: false, at: same(each) }));
    plan.map(SERVER, 'select', same(slot), args);
  }

  /** It follows `planModel`. Nothing else reads the shared layers in the state `localLayers`, so they are put there. */
  planNodeModels(plan: PlanBuilder): void {
    const { shardSizes, sync } = this.settings;
    const first = this.states.localLayers?.location.first;
    if (first === undefined || first !== this.firstNodeModel) return;
    const shared = (sync.protocol === 'server' ? same : byNode)(this.weightsSlot);
    const args = [same(this.maskSlot), byNode(first), shared].map((at) => ({ isScalar: false, at }));
    plan.map({ count: shardSizes.length, nodes: byPosition(0) }, 'select', byNode(first), args);
  }

  private planDrawn(context: RoundContext, round: number): Rest {
    const { usual } = this;
    if (usual?.tracer.quorums.some(({ roster, fewest }) => roster.in(round).count < fewest))
      return this.skipRound(context, true);
    let missing: Tracer['required'][number] | undefined;
    for (const each of usual?.tracer.required ?? [])
      missing ??= each.roster.in(round).count === 0 ? each : undefined;
    if (usual && !missing && usual.tracer.privateRoster?.in(round).count !== 0)
      return after(usual.program.plan(context, round), () => void usual.tracer.ledger.charge(context, round));
    if (missing?.isFirst) return this.skipRound(context, false);
    const traced = this.traceWhole(round, 'round', context.memory);
    if (traced.tracer.isShort) return this.skipRound(context, true);
    return this.planPart(context, round, traced, this.compile(traced.tracer), true);
  }

  private skipRound(context: RoundContext, isShort: boolean): undefined {
    if (this.settings.network) context.simulatedSeconds.push(0);
    if (isShort) context.shortRounds++;
  }

  private get weightsSlot(): number {
    const { server, nodes } = this.states;
    return (server.get('weights') ?? nodes.get('weights'))?.location.first as number;
  }

  private traceWhole(round: number, purpose: Purpose, memory?: string): TracedRound {
    const { name, definedAt } = this.settings.sync.rule;
    const traced = new TracedRound(new Tracer(this.settings, this.states, round, purpose), memory);
    if (!traced.pauses) return traced;
    const problem =
      purpose === 'start' ? 'start cannot be async' : 'round gives a promise only at times. Make it async';
    throw mistake(`${name}'s ${problem}.`, definedAt);
  }

  private giveAllBack(): void {
    for (const pool of Object.values(this.room.scratch)) pool.giveAllBack();
  }

  private compile(tracer: Tracer): Program {
    this.giveAllBack();
    return new Program(tracer.ops, false, this.room);
  }

  private planPart(
    context: RoundContext,
    round: number,
    traced: TracedRound,
    program: Program,
    isLast: boolean,
  ): Rest {
    context.makeRoom(this.slots.count, this.scalars.count);
    return after(program.plan(context, round), () => {
      if (!isLast) return undefined;
      traced.tracer.ledger.charge(context, round);
      context.memory = traced.memory;
      if (traced.tracer.isShort) context.shortRounds++;
      return undefined;
    });
  }
}
