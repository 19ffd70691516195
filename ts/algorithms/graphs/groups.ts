import { Draws, type RandomKey } from '../../random/generator.js';
import type { Graph } from './graph.js';
import type { Nodes } from './nodes.js';

const TAKEN = -1;

/** Draws a round's disjoint gossip groups, as a pure function of the key and the round. */
export class GroupSampler {
  private readonly graph: Graph;
  private readonly key: RandomKey;
  private readonly participants: number;
  private readonly groups: number;
  /** Its first `waitingCount` entries are the nodes that have been neither initiator nor partner this round. */
  private readonly waiting: Int32Array;
  private waitingCount = 0;
  private readonly placeInWaiting: Int32Array;
  private readonly isGrouped: Uint8Array;

  /** `groups` may be Infinity, to go on until every node has had its turn. */
  constructor(graph: Graph, key: RandomKey, participants: number, groups: number) {
    this.graph = graph;
    this.key = key;
    this.participants = participants;
    this.groups = groups;
    this.waiting = new Int32Array(graph.nodes);
    this.placeInWaiting = new Int32Array(graph.nodes);
    this.isGrouped = new Uint8Array(graph.nodes);
  }

  /** Calls `visit` with each group of two or more, its initiator first. */
  forEachGroup(round: number, present: Nodes, visit: (members: number[]) => void): void {
    if (this.participants < 2) return;
    this.waitingCount = present?.length ?? this.graph.nodes;
    // An absent node counts as grouped already, so nobody draws it.
    if (present) this.isGrouped.fill(1);
    for (let place = 0; place < this.waitingCount; place++) {
      const node = present ? present[place] : place;
      this.waiting[place] = node;
      this.placeInWaiting[node] = place;
      this.isGrouped[node] = 0;
    }
    const draws = new Draws(this.key, round);
    for (let group = 0; group < this.groups && this.waitingCount > 0; group++) {
      const initiator = this.waiting[draws.below(this.waitingCount)];
      const members = [initiator];
      this.take(initiator);
      while (members.length < this.participants) {
        const partner = this.drawPartner(initiator, draws);
        if (partner === undefined) break;
        members.push(partner);
        this.take(partner);
      }
      if (members.length > 1) visit(members);
      // The initiator found no partner, but another node may still draw it.
      else this.isGrouped[initiator] = 0;
    }
  }

  private take(node: number): void {
    this.isGrouped[node] = 1;
    const place = this.placeInWaiting[node];
    if (place === TAKEN) return;
    const last = this.waiting[--this.waitingCount];
    this.waiting[place] = last;
    this.placeInWaiting[last] = place;
    this.placeInWaiting[node] = TAKEN;
  }

  /** Draws one of the initiator's neighbours that is in no group yet, in proportion to their odds. */
  private drawPartner(initiator: number, draws: Draws): number | undefined {
    const { graph } = this;
    if (graph.isComplete)
      return this.waitingCount > 0 ? this.waiting[draws.below(this.waitingCount)] : undefined;
    const degree = graph.degree(initiator);
    let total = 0;
    for (let index = 0; index < degree; index++) total += this.oddsOf(initiator, index);
    if (total === 0) return undefined;
    let left = draws.uniform() * total;
    let chosen = 0;
    for (let index = 0; index < degree && left >= 0; index++) {
      const odds = this.oddsOf(initiator, index);
      if (odds > 0) chosen = index;
      left -= odds;
    }
    return graph.neighbour(initiator, chosen);
  }

  private oddsOf(node: number, index: number): number {
    if (this.isGrouped[this.graph.neighbour(node, index)]) return 0;
    return this.graph.weight?.(node, index) ?? 1;
  }
}
