import { Draws, type RandomKey } from '../../random/generator.js';
import { IntList } from '../../support/int-list.js';
import type { Graph } from './graph.js';
import type { Nodes } from './nodes.js';

/** The state of a node that has had its turn and found no partner. Another node may still draw it. */
const ALONE = -1;
/** That of a node in a group. An absent node counts as grouped already, so nobody draws it. */
const GROUPED = -2;

/** Draws a round's disjoint gossip groups, as a pure function of the key and the round. */
export class GroupSampler {
  /** Each group of two or more, its initiator first, and the places in that list at which the groups end. */
  readonly members: IntList = new IntList();
  readonly ends: IntList = new IntList();
  private readonly graph: Graph;
  private readonly key: RandomKey;
  private readonly participants: number;
  private readonly groups: number;
  /** Its first `waitingCount` entries are the nodes that have been neither initiator nor partner this round. */
  private readonly waiting: Int32Array;
  private waitingCount = 0;
  /** A node's place in `waiting`, or else one of the two states. */
  private readonly states: Int32Array;

  /** The round under way, with its draws and the count of its initiators so far. */
  private round = -1;
  private draws!: Draws;
  private turns = 0;

  /** `groups` may be Infinity, to go on until every node has had its turn. */
  constructor(graph: Graph, key: RandomKey, participants: number, groups: number) {
    this.graph = graph;
    this.key = key;
    this.participants = participants;
    this.groups = participants < 2 ? 0 : Math.min(groups, graph.nodes);
    this.waiting = new Int32Array(graph.nodes);
    this.states = new Int32Array(graph.nodes);
  }

  /** Goes on with the round's groups for up to `most` more initiators, and returns whether they are complete. */
  draw(round: number, present: Nodes, most: number = this.groups): boolean {
    if (round !== this.round) this.start(round, present);
    const { waiting, states, participants, members, ends, draws } = this;
    const last = Math.min(this.turns + most, this.groups);
    for (; this.turns < last && this.waitingCount > 0; this.turns++) {
      const initiator = waiting[draws.below(this.waitingCount)];
      const begin = members.length;
      for (let node = initiator; node >= 0; ) {
        members.push(node);
        this.take(node);
        node = members.length - begin < participants ? this.drawPartner(initiator, draws) : -1;
      }
      if (members.length - begin > 1) ends.push(members.length);
      else {
        members.length = begin;
        states[initiator] = ALONE;
      }
    }
    return this.turns === this.groups || this.waitingCount === 0;
  }

  private start(round: number, present: Nodes): void {
    const { waiting, states, members, ends } = this;
    const count = present?.length ?? this.graph.nodes;
    if (present) states.fill(GROUPED);
    for (let place = 0; place < count; place++) {
      const node = present ? present[place] : place;
      waiting[place] = node;
      states[node] = place;
    }
    this.waitingCount = count;
    this.round = round;
    this.draws = new Draws(this.key, round);
    this.turns = members.length = ends.length = 0;
    members.makeRoom(Math.min(this.groups * this.participants, count));
    ends.makeRoom(Math.min(this.groups, count >> 1));
  }

  private take(node: number): void {
    const { waiting, states } = this;
    const place = states[node];
    if (place !== ALONE) {
      const last = waiting[--this.waitingCount];
      waiting[place] = last;
      states[last] = place;
    }
    states[node] = GROUPED;
  }

  /** Draws one of the initiator's neighbours that is in no group yet, in proportion to their odds; or gives −1. */
  private drawPartner(initiator: number, draws: Draws): number {
    const { graph } = this;
    if (graph.isComplete) return this.waitingCount > 0 ? this.waiting[draws.below(this.waitingCount)] : -1;
    const degree = graph.degree(initiator);
    let total = 0;
    for (let index = 0; index < degree; index++) total += this.oddsOf(initiator, index);
    if (total === 0) return -1;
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
    if (this.states[this.graph.neighbour(node, index)] === GROUPED) return 0;
    return this.graph.weight?.(node, index) ?? 1;
  }
}
