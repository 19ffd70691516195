// A cohort's `aggregate`: the attack, and then the mean, a robust rule or the noisy mean of a private run.
import type { OptionType } from '../../config/types.js';
import { keyFor, Purpose, threefry } from '../../random/generator.js';
import { show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import { type Gathered, robustOp } from '../program/ops/robust.js';
import type { Roster } from '../program/roster.js';
import {
  type Aggregation,
  aggregationOf,
  aggregatorName,
  type Forgery,
  forgeryName,
  forgeryOf,
  premixName,
  whyUnfit,
} from '../robustness/rules.js';
import { apply } from './algebra.js';
import { fieldsOf, wholeOf } from './arguments.js';
import { attackersIn, withForgeries } from './attacks.js';
import { heard, joinAny } from './exchange.js';
import { constant, type Expression, expressionOf, ownValueOf, privateTo, storedValue } from './expression.js';
import { Handle } from './handle.js';
import { noisyMean, refuseLeak } from './privacy.js';
import { notOnServer, readState, writeState } from './state.js';
import type { Tracer } from './tracer.js';

/** What one call does. `isRuns` says that its aggregation is the run's, and so has the run's state. */
interface Choices {
  readonly aggregation: Aggregation | undefined;
  readonly isRuns: boolean;
  readonly start: Expression | undefined;
  readonly forgery: Forgery | undefined;
}

function nameOf<Name>(field: string, type: OptionType<Name>, given: unknown): Name {
  const name = type.parse(given);
  if (name === undefined) throw mistake(`aggregate's ${field} must be ${type.expects}; got ${show(given)}.`);
  return name;
}

function choicesOf(tracer: Tracer, how: unknown): Choices {
  const { sync, shardSizes } = tracer.settings;
  const fields = fieldsOf('aggregate', how, ['aggregator', 'premix', 'from', 'attack', 'attackers']);
  const { aggregator, premix, from, attack, attackers } = fields;
  const isRuns = aggregator === undefined && premix === undefined;
  const hasAttack = attack !== undefined || attackers !== undefined;
  if (!isRuns || hasAttack) {
    if (sync.protocol !== 'server')
      throw mistake(
        `An aggregator or an attack needs a server, and this algorithm's protocol is ${sync.protocol}.`,
      );
    if (sync.privacy) refuseLeak(tracer, 'brings an aggregator or an attack of its own');
    tracer.note(aggregator, premix, attack, attackers);
  }
  if (isRuns) tracer.honour('sync.aggregate', 'sync.aggregator', 'sync.premix');
  if (!hasAttack) tracer.honour('attack.kind');
  const aggregation = isRuns
    ? sync.aggregation
    : aggregationOf(
        nameOf('aggregator', aggregatorName, aggregator ?? 'mean'),
        nameOf('premix', premixName, premix ?? 'none'),
      );
  const start = from === undefined ? undefined : Handle.read(tracer, from, "aggregate's from", 'vector');
  if (start && (isRuns || aggregation?.rule !== 'cclip'))
    throw mistake("from is for an aggregator such as 'cclip:1'. Give one, or leave it out.");
  if (start?.roster) throw notOnServer(start, "aggregate's from");
  const forgery = hasAttack
    ? forgeryOf(
        nameOf('attack', forgeryName, attack),
        shardSizes.length - wholeOf("aggregate's attackers", attackers, 0, shardSizes.length - 1),
      )
    : sync.forgery;
  return { aggregation, isRuns, start, forgery };
}

/** 1 on the nodes whose steps were undone, unless they send a forgery that does not need those. */
function absenceOn(tracer: Tracer, roster: Roster, forgery: Forgery | undefined): Expression | undefined {
  const undone = (tracer.undone as Expression[]).findLast((each) => roster.isWithin(each.roster as Roster));
  if (!undone || !forgery || forgery.kind === 'signflip') return undone;
  return apply(tracer, 'select', [attackersIn(roster, forgery), constant(0), undone]);
}

/** Gathers a vector from each node, sent or not, and applies a rule to them. */
export function robustly(
  tracer: Tracer,
  roster: Roster,
  updates: Expression,
  aggregation: Aggregation,
  { start, forgery, tallies }: Partial<Pick<Choices, 'start' | 'forgery'> & Pick<Gathered, 'tallies'>> = {},
): Expression {
  const { seed, sync } = tracer.settings;
  const absence = absenceOn(tracer, roster, forgery);
  const gathered = {
    roster,
    aggregation,
    updates:
      aggregation.premix === 'none'
        ? ownValueOf(tracer, updates, roster)
        : tracer.copy(storedValue(tracer, updates), roster),
    shares: sync.shares,
    key: threefry(keyFor(seed, Purpose.buckets), tracer.countOf('buckets'), 0),
    start: start && storedValue(tracer, start),
    absence: absence && ownValueOf(tracer, absence, roster),
    tallies,
  };
  return expressionOf(
    tracer.add('vector', undefined, (output) => robustOp(gathered, output)),
    privateTo(undefined),
    start ? undefined : updates.support,
  );
}

export function aggregate(tracer: Tracer, roster: Roster, given: unknown, how: unknown): Expression {
  const { sync } = tracer.settings;
  const sent = heard(tracer, roster, 'aggregate', given);
  const choices = choicesOf(tracer, how);
  const { aggregation, isRuns, forgery } = choices;
  const arrived = forgery && roster.capacity > 0 ? withForgeries(tracer, roster, sent, forgery) : sent;
  if (sync.privacy) return noisyMean(tracer, roster, arrived, sync.privacy);
  if (!aggregation) return joinAny(tracer, roster, isRuns ? 'aggregate' : 'mean', arrived);

  // A cohort that is picked anew may be too small in only some rounds.
  const problem = whyUnfit(aggregation, Math.max(roster.capacity, tracer.isDynamic ? aggregation.fewest : 0));
  if (problem) throw mistake(`${aggregation.name} ${problem}.`);
  tracer.requireQuorum(roster, aggregation.fewest);
  if (!isRuns) return robustly(tracer, roster, arrived, aggregation, choices);
  const { lastAggregate, timesChosen } = tracer.states;
  if (lastAggregate && tracer.countOf('cclip') > 0)
    throw mistake(
      `${sync.placeOf('sync.aggregator')} goes on from its last result, and this is the round's second aggregate.`,
    );
  const start = lastAggregate && readState(tracer, lastAggregate, undefined);
  const result = robustly(tracer, roster, arrived, aggregation, {
    start,
    forgery,
    tallies: timesChosen?.location,
  });
  if (lastAggregate) writeState(tracer, lastAggregate, undefined, result);
  return result;
}
