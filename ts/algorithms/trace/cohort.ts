import { keyFor, Purpose, threefry, uniformAt } from '../../random/generator.js';
import { show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import { type Known, knownBy } from '../program/known.js';
import { noiseOp } from '../program/ops/arithmetic.js';
import { Roster } from '../program/roster.js';
import { aggregate } from './aggregate.js';
import { finiteOf, nodesOf } from './arguments.js';
import { heard, type Joining, joinAny, mix, send } from './exchange.js';
import { type Expression, expressionOf, knownOn, privateTo } from './expression.js';
import { Handle } from './handle.js';
import { loss, onBatch, train, usualRate, usualSteps } from './learning.js';
import { Lazy } from './members.js';
import { guarded } from './privacy.js';
import type { Buffers } from './server.js';
import { withState } from './state.js';
import type { Tracer } from './tracer.js';

export function noiseOn(tracer: Tracer, roster: Roster | undefined, kind: unknown = 'normal'): Handle {
  if (kind !== 'normal' && kind !== 'uniform')
    throw mistake(`noise is "normal" or "uniform"; got ${show(kind)}.`);
  tracer.note('noise', kind);
  // The draws of `start` are those of no round.
  const draw = tracer.purpose === 'start' ? -1 - tracer.countOf('noise') : tracer.countOf('noise');
  const key = keyFor(tracer.settings.seed, Purpose.vector);
  const value = tracer.add('vector', roster, (output) => noiseOp(kind, key, draw, output));
  return new Handle(tracer, expressionOf(value, privateTo(roster)));
}

export function pickedRoster(tracer: Tracer, given: unknown, parent?: Roster): Roster {
  const nodes = nodesOf(tracer, 'pick', given).sort((a, b) => a - b);
  if (parent?.hasGroups)
    throw mistake('Gossip groups cannot be picked from. Give groups() the members that you want.');
  if (parent) tracer.membersOf(parent);
  const stranger = nodes.find((node) => parent && parent.positionOf(node) < 0);
  if (stranger !== undefined) throw mistake(`pick was given node ${stranger}, which is not in this cohort.`);
  return new Roster(() => nodes, { capacity: nodes.length, parent, isFixed: true });
}

/** The public `Cohort`. */
export function cohortOf(tracer: Tracer, roster: Roster, buffers: Buffers): object {
  const { seed, shardSizes, sync } = tracer.settings;
  const handle = (expression: Expression): Handle => new Handle(tracer, expression);
  const onEach = (at: Known['at'], isSteady: boolean): Handle =>
    handle(knownOn(roster, knownBy(at, isSteady)));
  const joining = (how: Joining) => (sent: unknown) =>
    handle(joinAny(tracer, roster, how, heard(tracer, roster, how, sent)));
  const trainOn = (given: unknown, wantsLoss: boolean): ReturnType<typeof train> => {
    const result = train(tracer, roster, given, wantsLoss);
    if (result.isMain) buffers.noteTrained(roster, result.weights);
    return result;
  };
  const methods = {
    members: new Lazy(() => tracer.membersOf(roster)),
    size: new Lazy(() =>
      handle(
        knownOn(
          undefined,
          knownBy((round) => roster.in(round).count),
        ),
      ),
    ),
    share: new Lazy(() => {
      tracer.honour('sync.weighting');
      return onEach((_, node) => sync.shares[node], true);
    }),
    rows: new Lazy(() => onEach((_, node) => shardSizes[node], true)),
    steps: new Lazy(() => handle(usualSteps(tracer, roster))),
    learningRate: new Lazy(() => handle(usualRate(tracer))),
    train: (given: unknown) => handle(trainOn(given, false).weights),
    trainWithLoss(given: unknown) {
      const result = trainOn(given, true);
      return { weights: handle(result.weights), loss: handle(result.loss as Expression) };
    },
    loss: (weights: unknown, batch?: unknown) => handle(loss(tracer, roster, weights, batch)),
    gradient(weights: unknown, batch?: unknown) {
      const results = onBatch(tracer, roster, 'gradient', [weights].flat(), batch ?? {}).map(handle);
      return Array.isArray(weights) ? results : results[0];
    },
    send: (value: unknown, how?: unknown) => handle(send(tracer, roster, value, how ?? {})),
    sum: joining('sum'),
    mean: joining('mean'),
    aggregate: (sent: unknown, how?: unknown) => handle(aggregate(tracer, roster, sent, how ?? {})),
    min: joining('min'),
    max: joining('max'),
    mix: (sent: unknown, how?: unknown) => handle(mix(tracer, roster, sent, how ?? {})),
    pick: (nodes: unknown) => cohortOf(tracer, pickedRoster(tracer, nodes, roster), buffers),
    each(valueAt: unknown): Handle {
      if (typeof valueAt !== 'function')
        throw mistake(`each needs a function of a node; got ${show(valueAt)}.`);
      const values = new Map(
        tracer.membersOf(roster).map((node) => [node, finiteOf(`The value of node ${node}`, valueAt(node))]),
      );
      tracer.calls?.push([...values]);
      return onEach((_, node) => values.get(node) as number, true);
    },
    random(): Handle {
      const key = threefry(
        keyFor(seed, Purpose.nodeChoice),
        tracer.countOf('random'),
        Number(tracer.purpose === 'start'),
      );
      return onEach((round, node) => uniformAt(key, round, node), false);
    },
    noise: (kind?: unknown) => noiseOn(tracer, roster, kind),
  };
  return withState(tracer, guarded(tracer, 'cohort', methods), roster);
}
