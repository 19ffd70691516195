// What a traced round costs in rows, bytes and simulated time.
import { keyFor, Purpose, type RandomKey, uniformAt } from '../../random/generator.js';
import type { Mesh } from '../graphs/mesh.js';
import type { ProtocolSettings, RoundContext } from '../round/protocol.js';
import type { NetworkSettings } from '../round/settings.js';
import { Downloads } from './downloads.js';
import type { Known } from './known.js';
import type { Roster } from './roster.js';

interface Work {
  readonly roster: Roster;
  readonly rows: Known;
  /** Rows that are only scored take time, but are no samples. */
  readonly trains: boolean;
  /** The rows of all its nodes, once counted, if they are the same in every round. */
  total?: number;
}

export class Ledger {
  /** The run's meshes, unless the round has a graph of its own. */
  meshes: readonly Mesh[];
  /** The round's length on the simulated clock, if the algorithm has set it. */
  seconds: number | undefined;
  readonly downloads = new Downloads();
  private readonly settings: ProtocolSettings;
  private readonly key: RandomKey;
  private readonly work: Work[] = [];
  private readonly uploads: { readonly roster: Roster; bytes: number }[] = [];

  constructor(settings: ProtocolSettings) {
    this.settings = settings;
    this.meshes = settings.sync.meshes;
    this.key = keyFor(settings.seed, Purpose.clock);
  }

  get hasUploads(): boolean {
    return this.uploads.length > 0;
  }

  get isEmpty(): boolean {
    return !this.hasUploads && this.work.length === 0 && this.seconds === undefined;
  }

  addWork(roster: Roster, rows: Known, trains: boolean): void {
    this.work.push({ roster, rows, trains });
  }

  /** Each node of the roster sends so many bytes to each that hears it. */
  addUpload(roster: Roster, bytes: number): void {
    const known = this.uploads.find((each) => each.roster === roster);
    if (known) known.bytes += bytes;
    else this.uploads.push({ roster, bytes });
  }

  /** As in FedPAQ, half of a node's expected time is fixed, and half is drawn from an exponential distribution. */
  straggle(round: number, node: number): number {
    return (1 - Math.log(1 - uniformAt(this.key, round, node))) / 2;
  }

  /** Adds the round's costs to those of a plan. */
  charge(context: RoundContext, round: number): void {
    const { sync, network } = this.settings;
    for (const work of this.work)
      if (work.trains) context.samples += work.total ?? this.countRows(work, round);
    context.bytesReceived += this.downloads.bytesIn(round);
    // These are the bytes on the busiest link: the server's, or that of the node which sends the most.
    let busiest = 0;
    for (const { roster, bytes } of this.uploads) {
      const { nodes, count, groupEnds } = roster.in(round);
      let total = sync.protocol === 'server' ? count : 0;
      let most = total;
      if (sync.protocol === 'mesh')
        ({ total, most } = this.meshes[round % this.meshes.length].messagesAmong(nodes));
      context.contacts.makeRoom(groupEnds.length > 0 ? 2 * (count - groupEnds.length) : 0);
      for (let group = 0, begin = 0; group < groupEnds.length; begin = groupEnds[group++]) {
        const partners = groupEnds[group] - begin - 1;
        total += (partners + 1) * partners;
        most = Math.max(most, partners);
        for (let i = 1; i <= partners; i++) {
          context.contacts.push(roster.nodeAt(begin));
          context.contacts.push(roster.nodeAt(begin + i));
        }
      }
      context.bytesSent += total * bytes;
      busiest += most * bytes;
    }
    if (network) context.simulatedSeconds.push(this.seconds ?? this.secondsOf(round, busiest, network));
  }

  private countRows(work: Work, round: number): number {
    const { roster, rows } = work;
    let total = 0;
    for (let at = 0, { count } = roster.in(round); at < count; at++)
      total += rows.at(round, roster.nodeAt(at));
    if (roster.isFixed && rows.isSteady) work.total = total;
    return total;
  }

  /** A round lasts for the slowest node's work plus the busiest link's transfer. */
  private secondsOf(round: number, busiestBytes: number, network: NetworkSettings): number {
    const earlier = this.work.length > 1 ? new Map<number, number>() : undefined;
    let slowest = 0;
    for (const { roster, rows } of this.work) {
      for (let at = 0, { count } = roster.in(round); at < count; at++) {
        const node = roster.nodeAt(at);
        const total = rows.at(round, node) + (earlier?.get(node) ?? 0);
        earlier?.set(node, total);
        slowest = Math.max(slowest, total * this.straggle(round, node));
      }
    }
    return slowest * network.rowSeconds + busiestBytes / network.bandwidth;
  }
}
