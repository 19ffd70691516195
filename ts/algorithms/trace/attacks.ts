// What attackers send in place of their updates. They see those of the honest nodes as the server does.
import { normalCutoff } from '../../support/normal.js';
import { type Known, knownBy, oncePerRound } from '../program/known.js';
import { compressOp } from '../program/ops/arithmetic.js';
import type { Roster } from '../program/roster.js';
import type { Forgery } from '../robustness/rules.js';
import { apply, splice } from './algebra.js';
import { joinAny } from './exchange.js';
import {
  constant,
  type Expression,
  encodingFor,
  expressionOf,
  knownOn,
  ownValueOf,
  privateTo,
} from './expression.js';
import type { Tracer } from './tracer.js';

/** 1 on the attackers, and 0 on the rest. */
export function attackersIn(roster: Roster, { firstAttacker }: Forgery): Expression {
  return knownOn(
    roster,
    knownBy((_, node) => Number(node >= firstAttacker), true),
  );
}

/**
 * The Z of Baruch et al., 2019: the largest that leaves the attackers half of the round on their side. Where the
 * counts would make it infinite, it stops half a node short.
 */
function hiddenShift(count: number, honest: number): number {
  if (honest < 2) return 0;
  const below = Math.min(Math.max(count - Math.floor(count / 2 + 1), 0.5), honest - 0.5);
  return -normalCutoff(below / honest);
}

/** The one vector that all attackers send: −E μ, or μ − Z σ. */
function commonForgery(tracer: Tracer, roster: Roster, sent: Expression, forgery: Forgery): Expression {
  const { kind, strength, firstAttacker } = forgery;
  const honest = oncePerRound(
    (round) =>
      roster
        .in(round)
        .list()
        .filter((node) => node < firstAttacker).length,
    1,
  );
  const sumOfHonest = (values: Expression, spent: number): Expression => {
    const weight: Known['at'] = (round, node) =>
      node < firstAttacker ? 1 / Math.max(honest.at(round, node) - spent, 1) : 0;
    return joinAny(
      tracer,
      roster,
      'sum',
      apply(tracer, 'multiply', [values, knownOn(roster, knownBy(weight))]),
    );
  };
  const mean = sumOfHonest(sent, 0);
  if (kind === 'ipm') return apply(tracer, 'multiply', [mean, constant(-(strength as number))]);
  const offset = apply(tracer, 'subtract', [sent, mean]);
  const deviation = apply(tracer, 'sqrt', [sumOfHonest(apply(tracer, 'multiply', [offset, offset]), 1)]);
  const shift = oncePerRound(
    (round) => strength ?? hiddenShift(roster.in(round).count, honest.at(round, 0)),
    2,
  );
  return apply(tracer, 'subtract', [mean, apply(tracer, 'multiply', [deviation, knownOn(undefined, shift)])]);
}

/** A forgery must pass for any other message, so it goes through the run's compressor if the round uses that. */
function asMessage(tracer: Tracer, roster: Roster, forged: Expression, sent: Expression): Expression {
  const { compressor } = encodingFor(tracer, sent, tracer.settings.sync.encoding.name);
  if (!compressor || !tracer.honoured.has('sync.compress')) return forged;
  const [own, draw] = [ownValueOf(tracer, forged, roster), tracer.countOf('compress')];
  return expressionOf(
    tracer.add('vector', roster, (output) => compressOp(own, compressor, draw, output)),
    privateTo(roster),
  );
}

/** The updates as they arrive. Buffers stay honest, since a forged variance could be negative. */
export function withForgeries(
  tracer: Tracer,
  roster: Roster,
  sent: Expression,
  forgery: Forgery,
): Expression {
  const { buffers } = tracer.settings.shape.parameters;
  const isAttacker = attackersIn(roster, forgery);
  const arrived =
    forgery.kind === 'signflip'
      ? apply(tracer, 'multiply', [sent, apply(tracer, 'select', [isAttacker, constant(-1), constant(1)])])
      : apply(tracer, 'select', [
          isAttacker,
          asMessage(tracer, roster, commonForgery(tracer, roster, sent, forgery), sent),
          sent,
        ]);
  return {
    ...(buffers.length > 0 ? splice(tracer, buffers, sent, arrived) : arrived),
    support: sent.support,
  };
}
