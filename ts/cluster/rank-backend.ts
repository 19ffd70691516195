import type { SyncSettings } from '../algorithms/round/settings.js';
import type { PlacedBlock } from '../algorithms/round/slots.js';
import {
  type Backend,
  type BackendSpec,
  NO_NODE,
  type Outcome,
  type StoringBackend,
} from '../backend/backend.js';
import type { Features } from '../data/store/features.js';
import type { Plan } from '../plan/plan.js';
import { range, sum } from '../support/numbers.js';
import type { World } from './mpi/world.js';
import type { NodeBlocks, Stretch } from './placement/node-blocks.js';
import { RowShare } from './placement/row-share.js';
import { SlotMap } from './placement/slot-map.js';
import type { Site } from './schedule/rank-schedule.js';
import { RELAY_GUESTS } from './schedule/relay.js';
import { type Fault, Runner } from './schedule/runner.js';
import { translate } from './schedule/translate.js';
import { Courier } from './schedule/transport.js';

/** Small vectors from other ranks are taken many at a time, since each batch is a trip to the engine. */
const GUEST_BYTES = 4e6;
/** The model, eight nodes and the baseline are scored together. */
const FEWEST_GUESTS = Math.max(10, RELAY_GUESTS);

/** The run that ranks divide. */
export interface Whole {
  readonly spec: BackendSpec;
  readonly slots: readonly PlacedBlock[];
  readonly sync: SyncSettings;
  readonly blocks: NodeBlocks;
  /** For sparse rows. */
  nonZerosIn(rows: Stretch): number;
}

interface Report {
  readonly fault?: Fault;
  readonly results: Float64Array;
  readonly wantsToStop: boolean;
}

/** Enough for all terms of any sum that is not relayed. */
function guestCount({ spec, sync: { protocol, participants, graph } }: Whole): number {
  let widest = protocol === 'gossip' ? participants : 0;
  for (let node = 0; protocol === 'mesh' && !graph.isComplete && node < graph.nodes; node++)
    widest = Math.max(widest, graph.degree(node));
  const affordable = Math.floor(GUEST_BYTES / (4 * spec.shape.parameters.count + 64));
  return Math.max(widest, FEWEST_GUESTS, Math.min(affordable, graph.nodes));
}

/** The one that a single process would have met. Any other follows from it, or would not have happened. */
function firstFault(reports: readonly Report[], nodes: number): Fault | undefined {
  // The server steps after its nodes, and before the baseline.
  const turnOf = ({ node }: Fault): number => (node === NO_NODE ? nodes - 0.5 : node);
  return reports
    .flatMap(({ fault }) => fault ?? [])
    .sort((a, b) => a.round - b.round || turnOf(a) - turnOf(b))
    .at(0);
}

/**
 * One rank's part of a backend that spans all ranks. It takes the rows, slots and plans of the whole
 * run, and keeps or does what is its own. Every rank must call `run` and the collectors together.
 */
export class Part implements Backend {
  readonly name: Backend['name'];
  readonly instructionSet: string | undefined;
  readonly threads: number;
  private readonly world: World;
  private readonly site: Site;
  private readonly parameters: number;
  private readonly stopper: AbortController;

  /** Once any rank's `stopper` is aborted, the end of the next plan aborts them all. */
  constructor(
    world: World,
    whole: Whole,
    open: (spec: BackendSpec) => StoringBackend,
    stopper: AbortController,
  ) {
    const { rank } = world;
    const { spec, blocks } = whole;
    const rows = new RowShare(spec, blocks, rank);
    const slots = new SlotMap(whole.slots, whole.sync.graph, blocks, rank);
    const guests = [...range(guestCount(whole), slots.count)];
    const backend = open({
      ...spec,
      ...rows.localSpec(),
      nonZeros: spec.nonZeros === undefined ? undefined : sum(rows.kept.map(whole.nonZerosIn)),
      slotCount: slots.count + guests.length,
    });
    const courier = new Courier(world, backend, spec);
    ({ name: this.name, instructionSet: this.instructionSet, threads: this.threads } = backend);
    this.world = world;
    this.site = { rank, spec, blocks, rows, slots, guests, backend, courier, readElsewhere: new Map() };
    this.parameters = spec.shape.parameters.count;
    this.stopper = stopper;
  }

  writeRows(firstRow: number, features: Features, targets: Float32Array): void {
    for (const kept of this.site.rows.select(firstRow, features, targets))
      this.site.backend.writeRows(...kept);
  }

  /** Of slots that lie side by side on this rank. */
  readSlots(first: number, count: number): Float32Array {
    return this.site.backend.readSlots(this.site.slots.localOf(first), count);
  }

  writeSlots(first: number, vectors: Float32Array): void {
    const { rank, slots, backend } = this.site;
    for (let at = 0, slot = first; at < vectors.length; at += this.parameters, slot++) {
      if (slots.isOn(rank, slot))
        backend.writeSlots(slots.localOf(slot), vectors.subarray(at, at + this.parameters));
    }
  }

  readCounters(): Float64Array {
    return this.site.backend.readCounters();
  }

  writeCounters(counters: Float64Array): void {
    this.site.backend.writeCounters(counters);
  }

  /** Slots of one block of state; only rank 0 gets them. */
  async collectSlots(first: number, count: number): Promise<Float32Array> {
    const { world, parameters } = this;
    const { slots } = this.site;
    const homeOf = (index: number): number => Math.max(slots.homeOf(first + index), 0);
    const all = new Float32Array(world.rank === 0 ? count * parameters : 0);
    for (let begin = 0, end = 0; begin < count; begin = end) {
      const home = homeOf(begin);
      while (end < count && homeOf(end) === home) end++;
      const own = home === world.rank ? this.readSlots(first + begin, end - begin) : undefined;
      const part = all.subarray(begin * parameters, end * parameters);
      if (world.rank > 0) await (own && world.send(0, own));
      else if (own) part.set(own);
      else await world.receive(home, part);
    }
    return all;
  }

  /** Only rank 0 gets them. Where two ranks hold a node, the one that trained it last has read further. */
  async collectCounters(): Promise<Float64Array> {
    const { world } = this;
    const { blocks, spec } = this.site;
    const counters = this.readCounters();
    const stepsAt = spec.shards.length / 2;
    for (let rank = 1; rank < world.size; rank++) {
      const { first, end } = blocks.heldBy(rank);
      const [positions, steps] = [0, stepsAt].map((at) => counters.slice(at + first, at + end));
      if (world.rank === rank) await Promise.all([world.send(0, positions), world.send(0, steps)]);
      if (world.rank > 0) continue;
      await Promise.all([world.receive(rank, positions), world.receive(rank, steps)]);
      for (let node = first; node < end; node++) {
        if (positions[node - first] <= counters[node]) continue;
        counters[node] = positions[node - first];
        counters[stepsAt + node] = steps[node - first];
      }
    }
    return counters;
  }

  /** One plan at a time, and all of it: ranks can agree to pause only between plans. */
  async run(plan: Plan, firstRound: number = 0, handedOverAt: number = performance.now()): Promise<Outcome> {
    const { site, stopper } = this;
    const { steps, tallies, rounds } = translate(site, plan, firstRound);
    const runner = new Runner(site.backend, handedOverAt);
    for (const step of steps) {
      const waiting = step(runner);
      if (waiting) await waiting;
    }
    await runner.settle();
    const reports = await this.world.gather<Report>('train', {
      fault: runner.fault,
      results: Float64Array.from(runner.results),
      wantsToStop: stopper.signal.aborted,
    });
    await site.courier.finishSends();
    if (reports.some(({ wantsToStop }) => wantsToStop)) stopper.abort();
    const fault = firstFault(reports, site.blocks.nodes);
    if (fault) return { rounds: fault.round, faultyNode: fault.node, results: new Float64Array() };
    const taken = reports.map(() => 0);
    const take = (rank: number): number => reports[rank].results[taken[rank]++];
    return { rounds, results: Float64Array.from(tallies.flatMap((tally) => tally(take))) };
  }

  pause(): void {}

  close(): void {
    this.site.backend.close();
  }
}
