// How a round chooses its nodes and its graph.
import { keyFor, Purpose, threefry } from '../../random/generator.js';
import { range } from '../../support/numbers.js';
import { show } from '../../support/wording.js';
import { GroupSampler } from '../graphs/groups.js';
import { graphOfRows, Mesh } from '../graphs/mesh.js';
import { mistake } from '../interface/mistakes.js';
import { sampleIndependently } from '../privacy/sampling.js';
import { type Grouping, Roster } from '../program/roster.js';
import { Participation } from '../round/participation.js';
import type { Privacy } from '../round/settings.js';
import { finiteOf, listOf, nodeOf, nodesOf, wholeOf } from './arguments.js';
import { refuseLeak } from './privacy.js';
import type { Tracer } from './tracer.js';

/** So many groups are drawn in a few milliseconds, even before the code is compiled. */
const GROUPS_AT_ONCE = 1 << 9;

export class Rosters {
  private readonly tracer: Tracer;
  private readonly nodes: number;
  private readonly participation: Participation;
  private present: Roster | undefined;

  constructor(tracer: Tracer) {
    const { seed, shardSizes, sync } = tracer.settings;
    this.tracer = tracer;
    this.nodes = shardSizes.length;
    this.participation = new Participation(seed, this.nodes, sync.dropout);
  }

  /** Every node, whether it drops out or not. A server cuts its cohort into windows, and so needs a list. */
  all(): Roster {
    const isListed = this.tracer.settings.sync.protocol === 'server';
    return new Roster(() => (isListed ? range(this.nodes) : undefined), {
      capacity: this.nodes,
      isFixed: true,
    });
  }

  everyone(): Roster {
    if (this.tracer.settings.sync.privacy) return this.privateSample(this.nodes);
    const roster = this.presentRoster();
    this.tracer.require(roster);
    return roster;
  }

  sample(given: unknown): Roster {
    const { tracer, nodes, participation } = this;
    const { participants, protocol } = tracer.settings.sync;
    if (given === undefined && protocol !== 'server')
      throw mistake(`Without a server, sample needs a count. For all nodes, use everyone().`);
    const count = wholeOf("sample's count", given ?? participants, 1, nodes);
    if (given === undefined) tracer.honour('sync.participants');
    if (tracer.settings.sync.privacy) return this.privateSample(count);
    if (count === nodes) return this.everyone();
    const earlier = tracer.countOf('sample');
    const roster = new Roster((round) => participation.cohort(round, count, earlier), {
      capacity: count,
      parent: this.presentRoster(),
    });
    tracer.require(roster);
    return roster;
  }

  groups(given: unknown): Roster {
    const { tracer, nodes } = this;
    const { seed, sync } = tracer.settings;
    if (sync.protocol !== 'gossip')
      throw mistake(`groups needs protocol: 'gossip', and this algorithm's is ${sync.protocol}.`);
    const parent = this.presentRoster();
    if (given !== undefined) {
      tracer.honour('a graph of its own');
      const lists = listOf('groups', given).map((each) => nodesOf(tracer, 'groups', each));
      nodesOf(tracer, 'groups', lists.flat());
      return givenGroups(parent, lists);
    }
    tracer.honour('sync.participants', 'sync.groups', 'sync.topology', 'sync.matrix');
    const [key, earlier] = [keyFor(seed, Purpose.gossip), tracer.countOf('groups')];
    const sampler = new GroupSampler(
      sync.graph,
      earlier ? threefry(key, earlier, -1) : key,
      sync.participants,
      sync.groups,
    );
    const draw = (round: number): Int32Array => {
      sampler.draw(round, parent.in(round).nodes);
      return sampler.members.view();
    };
    const grouping: Grouping = {
      ends: () => sampler.ends.view(),
      drawSome: (round) => sampler.draw(round, parent.in(round).nodes, GROUPS_AT_ONCE),
    };
    return new Roster(draw, { capacity: Math.min(sync.groups * sync.participants, nodes), parent, grouping });
  }

  useGraph(neighboursOf: unknown): void {
    const { tracer } = this;
    const { protocol, rule } = tracer.settings.sync;
    if (protocol !== 'mesh')
      throw mistake(`useGraph needs protocol: 'mesh', and this algorithm's is ${protocol}.`);
    if (typeof neighboursOf !== 'function')
      throw mistake(`useGraph needs a function of a node; got ${show(neighboursOf)}.`);
    if (tracer.ledger.hasUploads) throw mistake('useGraph must come before the round sends anything.');
    const [neighbours, weights]: number[][][] = [[], []];
    for (let node = 0; node < this.nodes; node++) {
      const call = `The neighbours of node ${node}`;
      // What a node keeps follows from the rest.
      const pairs = listOf(call, neighboursOf(node))
        .map((pair) => listOf(`${call}: each [neighbour, weight]`, pair))
        .filter(([other]) => nodeOf(tracer, other) !== node);
      neighbours.push(
        nodesOf(
          tracer,
          call,
          pairs.map(([other]) => other),
        ),
      );
      weights.push(pairs.map(([, weight]) => finiteOf("A neighbour's weight", weight)));
    }
    tracer.honour('a graph of its own');
    tracer.calls?.push(weights);
    tracer.ledger.meshes = [new Mesh(graphOfRows(neighbours, weights), rule.pushes === true)];
  }

  /** The accountant goes by one cohort in a round, which each node joins by a secret draw of its own. */
  private privateSample(count: number): Roster {
    const { tracer, nodes, participation } = this;
    const { privacy, participants } = tracer.settings.sync;
    const { key, rate } = privacy as Privacy;
    if (tracer.privateRoster) refuseLeak(tracer, 'draws two cohorts in a round');
    if (count !== participants) refuseLeak(tracer, 'draws another count of nodes than sync.participants');
    const parent = this.presentRoster();
    const draw = (round: number): Int32Array =>
      participation.withoutAbsent(sampleIndependently(key, round, nodes, rate), round);
    const roster = rate === 1 ? parent : new Roster(draw, { capacity: nodes, parent });
    tracer.privateRoster = roster;
    return tracer.hasFewerThan(1, roster) ? new Roster(() => [], { capacity: 0, isFixed: true }) : roster;
  }

  private presentRoster(): Roster {
    const { tracer, participation } = this;
    tracer.honour('sync.dropout');
    this.present ??=
      tracer.settings.sync.dropout === 0
        ? this.all()
        : new Roster((round) => participation.present(round), { capacity: this.nodes });
    return this.present;
  }
}

/** A node that is left alone is in no group. */
function givenGroups(parent: Roster, lists: readonly (readonly number[])[]): Roster {
  let groups: number[][] = [];
  const draw = (round: number): number[] => {
    parent.in(round);
    groups = lists
      .map((list) => list.filter((node) => parent.positionOf(node) >= 0))
      .filter(({ length }) => length > 1);
    return groups.flat();
  };
  const ends = (): Int32Array => {
    let end = 0;
    return Int32Array.from(groups, ({ length }) => (end += length));
  };
  return new Roster(draw, { capacity: lists.flat().length, parent, grouping: { ends } });
}
