import { mistake } from '../interface/mistakes.js';
import { stepOp } from '../program/ops/learning.js';
import type { Roster } from '../program/roster.js';
import type { State } from '../program/states.js';
import { type Aggregation, aggregationOf } from '../robustness/rules.js';
import { SERVER_OPTIMIZER_KEYS } from '../round/optimizer-keys.js';
import { robustly } from './aggregate.js';
import { splice } from './algebra.js';
import { joinAny } from './exchange.js';
import { type Expression, storedValue } from './expression.js';
import { Handle } from './handle.js';
import { notOnServer, readState, withState, writeState } from './state.js';
import type { Tracer } from './tracer.js';

const MEDIAN = aggregationOf('median', 'none') as Aggregation;

/**
 * A rule that suits weights can make a running variance negative. So whatever an algorithm does to the server's model,
 * its buffers become the mean of those that were last trained. Under a robust aggregator they become their median, and
 * in a private run they are not touched.
 */
export class Buffers {
  private readonly tracer: Tracer;
  private mean: Expression | undefined;
  private isSettled = true;

  constructor(tracer: Tracer) {
    this.tracer = tracer;
  }

  noteTrained(roster: Roster, weights: Expression): void {
    const { tracer } = this;
    const { protocol, buffers, isStandardRule, aggregation, privacy } = tracer.settings.sync;
    tracer.honour('training');
    if (protocol !== 'server' || buffers === 0 || isStandardRule || privacy || roster.capacity === 0) return;
    this.mean = aggregation
      ? robustly(tracer, roster, weights, MEDIAN)
      : joinAny(tracer, roster, 'mean', weights);
    this.isSettled = false;
  }

  /** The round may have trained after its last change to the model. */
  endRound(): void {
    if (!this.isSettled) this.settle(this.tracer.states.server.get('weights') as State);
  }

  settle(weights: State): void {
    const { tracer, mean } = this;
    if (!mean) return;
    this.isSettled = true;
    const { buffers } = tracer.settings.shape.parameters;
    writeState(
      tracer,
      weights,
      undefined,
      splice(tracer, buffers, mean, readState(tracer, weights, undefined)),
    );
  }
}

/** The public `Server`. */
export function serverOf(tracer: Tracer, buffers: Buffers): object {
  const { sync } = tracer.settings;
  const weights = tracer.states.server.get('weights');
  if (!weights) {
    const refuse = (): never => {
      throw mistake(`There is no server, since this algorithm's protocol is ${sync.protocol}.`);
    };
    return new Proxy({}, { get: refuse, set: refuse });
  }
  const { optimizer } = sync;
  const { serverMoments } = tracer.states;
  const isUnitStep =
    serverMoments.length === 0 && optimizer.learningRate === 1 && optimizer.weightDecay === 0;
  const needsUpdates = sync.hasOwnAggregate || sync.aggregation || sync.forgery || sync.privacy;
  const methods = {
    // Rounded partial sums of the weights would nudge frozen ones, while their updates sum to exactly 0.
    onlyAverages: isUnitStep && !sync.encoding.compressor && !sync.hasFrozen && !needsUpdates,
    step(given: unknown): void {
      tracer.requireRound('step');
      const expression = Handle.read(tracer, given, 'step', 'vector');
      if (expression.roster) throw notOnServer(expression, 'step');
      tracer.honour(...SERVER_OPTIMIZER_KEYS);
      tracer.honour('a model');
      const gradient = expression.isPlainMean ? expression.terms[0].value : storedValue(tracer, expression);
      const before = tracer.load(weights, undefined);
      tracer.overwrite(weights, () =>
        tracer.add(
          'vector',
          undefined,
          (after) => stepOp(before, gradient.current, serverMoments, optimizer, after),
          weights,
        ),
      );
      buffers.settle(weights);
    },
  };
  return withState(tracer, methods, undefined, (state) => state === weights && buffers.settle(weights));
}
