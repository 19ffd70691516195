// DP-FedAvg (McMahan et al., 2018). In a private run, one noisy sum in each round is all that the server learns of the
// nodes, and so whatever an algorithm makes of it is private too.
import { secretNoiseOp } from '../program/ops/arithmetic.js';
import type { Roster } from '../program/roster.js';
import type { Privacy } from '../round/settings.js';
import { apply, dot, exclude } from './algebra.js';
import { joinAny } from './exchange.js';
import { constant, type Expression, expressionOf, privateTo } from './expression.js';
import { Lazy } from './members.js';
import type { Tracer } from './tracer.js';

/** What would tell a server of the nodes' rows, or of who took part, with no noise. */
const REVEALING = {
  cohort: 'members size share sum mean min max pick each'.split(' '),
  round: 'shareOf rowsOf pick readEach secondsOf'.split(' '),
};

/** @param habit It follows the algorithm's name and "which". */
export function refuseLeak(tracer: Tracer, habit: string): never {
  const { privacy, rule } = tracer.settings.sync;
  return (privacy as Privacy).refuse(`${rule.name}, which ${habit}. Choose another --algorithm.`);
}

/** In a private run, makes the members that would reveal something refuse to be read. */
export function guarded<Members extends object>(
  tracer: Tracer,
  owner: keyof typeof REVEALING,
  members: Members,
): Members {
  if (!tracer.settings.sync.privacy) return members;
  const refusals = REVEALING[owner].map((name) => [
    name,
    new Lazy(() => refuseLeak(tracer, `learns of the nodes through a ${owner}'s ${name}, with no noise`)),
  ]);
  return { ...members, ...Object.fromEntries(refusals) };
}

/** (Σ clipped updates + noise) / the expected count of them. Buffers get neither, and so stay as they began. */
export function noisyMean(tracer: Tracer, roster: Roster, sent: Expression, privacy: Privacy): Expression {
  const { shape, sync } = tracer.settings;
  const { clip, noise, key } = privacy;
  if (tracer.countOf('noisy mean') > 0) refuseLeak(tracer, 'aggregates twice in a round');
  const norm = apply(tracer, 'sqrt', [dot(tracer, sent, sent)]);
  const factor = apply(tracer, 'min', [constant(1), apply(tracer, 'divide', [constant(clip), norm])]);
  const isSound = apply(tracer, 'less', [norm, constant(Infinity)]);
  const clipped = apply(tracer, 'select', [isSound, apply(tracer, 'multiply', [sent, factor]), constant(0)]);
  let total = joinAny(tracer, roster, 'sum', clipped);
  if (noise > 0) {
    const draws = expressionOf(
      tracer.add('vector', undefined, (output) => secretNoiseOp(key, output)),
      privateTo(undefined),
    );
    total = apply(tracer, 'add', [total, apply(tracer, 'multiply', [draws, constant(noise * clip)])]);
  }
  return exclude(
    tracer,
    apply(tracer, 'divide', [total, constant(sync.participants)]),
    shape.parameters.buffers,
  );
}
