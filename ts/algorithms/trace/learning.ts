// A cohort's local steps, losses and gradients. Layers that stay on their node are put in here, and taken out again,
// so that to an algorithm they look like frozen ones.
import { MAX_COUNT } from '../../plan/plan.js';
import { show } from '../../support/wording.js';
import { mistake } from '../interface/mistakes.js';
import { type Known, knownBy } from '../program/known.js';
import { gradientOp, type Learner, lossOp, trainOp } from '../program/ops/learning.js';
import type { Roster } from '../program/roster.js';
import { Value } from '../program/values.js';
import { rateIn, stepsIn } from '../round/local.js';
import { LOCAL_OPTIMIZER_KEYS } from '../round/optimizer-keys.js';
import { exclude, splice } from './algebra.js';
import { fieldsOf, finiteOf, wholeOf } from './arguments.js';
import {
  bringTo,
  type Expression,
  expressionOf,
  knownOn,
  placeOf,
  privateTo,
  storedValue,
} from './expression.js';
import { Handle } from './handle.js';
import { readState, writeState } from './state.js';
import type { Tracer } from './tracer.js';

const STEP_FIELDS = 'from correction proximal anchor steps learningRate batchSize learner'.split(' ');

export function usualSteps(tracer: Tracer, roster: Roster): Expression {
  const { local, shardSizes } = tracer.settings;
  tracer.honour('local.steps', 'local.epochs');
  return knownOn(
    local.epochs === undefined ? undefined : roster,
    knownBy(
      (round, node) => Math.max(stepsIn(local, shardSizes[node], round), 0),
      local.maxSteps === Infinity,
    ),
  );
}

export function usualRate(tracer: Tracer): Expression {
  const { local } = tracer.settings;
  tracer.honour('local.learningRate', 'local.schedule');
  return knownOn(
    undefined,
    knownBy((round) => rateIn(local, round)),
  );
}

function learnerOf(tracer: Tracer, name: unknown): Learner {
  const learner = tracer.states.learners.get(name as string | undefined);
  if (learner) return learner;
  throw mistake(`There is no learner ${show(name)}. It must be declared, as in learners: [${show(name)}].`);
}

function batchSizeOf(tracer: Tracer, given: unknown): number {
  tracer.note(given);
  if (given !== undefined) return given === 'full' ? MAX_COUNT : wholeOf('batchSize', given, 1, MAX_COUNT);
  tracer.honour('local.batchSize');
  return tracer.settings.local.batchSize;
}

/** A setting of the steps, which the planner must know. `check` gets its value in every round. */
function settingOf(
  tracer: Tracer,
  roster: Roster,
  name: string,
  given: unknown,
  check: (value: number) => number,
): Expression {
  const expression = Handle.read(tracer, given, name, 'scalar');
  const { known } = expression;
  if (!known)
    throw mistake(`${name} cannot depend on the data. Get its number first, by await read(scalar).`);
  placeOf([expression], roster);
  if (known.constant !== undefined) check(known.constant);
  return knownOn(
    expression.roster,
    knownBy((round, node) => check(known.at(round, node)), known.isSteady, known.depth),
  );
}

function withOwnLayers(tracer: Tracer, roster: Roster, weights: Expression, learner?: unknown): Expression {
  const { localLayers } = tracer.states;
  if (!localLayers || learner !== undefined) return weights;
  return splice(tracer, tracer.settings.sync.localTensors, readState(tracer, localLayers, roster), weights);
}

export function train(
  tracer: Tracer,
  roster: Roster,
  given: unknown,
  wantsLoss: boolean,
): { weights: Expression; loss: Expression | undefined; isMain: boolean } {
  tracer.requireRound('train');
  const { local, shardSizes, sync } = tracer.settings;
  const fields = fieldsOf('train', given, STEP_FIELDS);
  const vectorOf = (name: string): Expression =>
    Handle.read(tracer, fields[name], `train's ${name}`, 'vector');
  const from = vectorOf('from');
  const [correction, anchor] = ['correction', 'anchor'].map((name) =>
    fields[name] === undefined ? undefined : vectorOf(name),
  );
  const learner = learnerOf(tracer, fields.learner);
  const batchSize = batchSizeOf(tracer, fields.batchSize);
  const proximal = finiteOf('proximal', fields.proximal ?? local.proximal, 0);
  if (anchor && proximal === 0 && fields.proximal === undefined && !sync.rule.uses.includes('local.proximal'))
    throw mistake('anchor has no effect, since the proximal term is 0. Give train a proximal.');
  const steps =
    fields.steps === undefined
      ? usualSteps(tracer, roster)
      : settingOf(tracer, roster, 'steps', fields.steps, (value) =>
          wholeOf("train's steps", value, 0, MAX_COUNT),
        );
  const rate =
    fields.learningRate === undefined
      ? usualRate(tracer)
      : settingOf(tracer, roster, 'learningRate', fields.learningRate, (value) =>
          finiteOf("train's learningRate", value, 0),
        );
  if (rate.roster)
    throw mistake('learningRate must be the same on all nodes of a cohort. Pick a cohort for each rate.');
  tracer.note(fields.proximal, fields.learner, ...Object.keys(fields));
  tracer.honour('sync.onNonFinite', ...LOCAL_OPTIMIZER_KEYS);
  if (fields.proximal === undefined) tracer.honour('local.proximal');
  bringTo(
    tracer,
    roster,
    [from, correction, anchor].filter((each) => each !== undefined),
  );

  const count = steps.known as Known;
  const rows = knownBy(
    (round, node) => count.at(round, node) * Math.min(batchSize, shardSizes[node]),
    count.isSteady,
  );
  tracer.ledger.addWork(roster, rows, true);
  const isMain = fields.learner === undefined;
  const details = {
    learner,
    local: { ...local, batchSize, proximal },
    from: storedValue(tracer, withOwnLayers(tracer, roster, from, fields.learner)),
    correction:
      correction && storedValue(tracer, isMain ? exclude(tracer, correction, sync.localTensors) : correction),
    anchor: anchor && proximal > 0 ? storedValue(tracer, withOwnLayers(tracer, roster, anchor)) : undefined,
    steps: count,
    stepsDiffer: steps.roster !== undefined,
    learningRate: rate.known as Known,
  };
  const lossValue = wantsLoss ? new Value('scalar', roster) : undefined;
  // A user's algorithm may bring an aggregator of its own.
  const mayBeLeftOut = sync.protocol === 'server' && (sync.aggregation || !sync.isBuiltIn);
  const undone = isMain && local.undoesFaults && mayBeLeftOut ? new Value('scalar', roster) : undefined;
  const trained = tracer.add('vector', roster, (output) => trainOp(details, output, lossValue, undone));
  if (undone) tracer.undone.push(expressionOf(undone, privateTo(roster)));
  const weights = expressionOf(trained, privateTo(roster));
  const loss = lossValue && expressionOf(lossValue, privateTo(roster));
  const { localLayers } = tracer.states;
  if (!localLayers || !isMain) return { weights, loss, isMain };
  writeState(tracer, localLayers, roster, weights);
  return {
    weights: { ...splice(tracer, sync.localTensors, from, weights), ...privateTo(roster) },
    loss,
    isMain,
  };
}

export function loss(tracer: Tracer, roster: Roster, given: unknown, batch: unknown): Expression {
  if (batch !== undefined) return onBatch(tracer, roster, 'loss', [given], batch)[0];
  tracer.requireRound('loss');
  const { shardSizes } = tracer.settings;
  const weights = Handle.read(tracer, given, 'loss', 'vector');
  bringTo(tracer, roster, [weights]);
  tracer.ledger.addWork(
    roster,
    knownBy((_, node) => shardSizes[node], true),
    false,
  );
  const input = storedValue(tracer, withOwnLayers(tracer, roster, weights));
  return expressionOf(
    tracer.add('scalar', roster, (output) => lossOp(input, output)),
    privateTo(roster),
  );
}

/** The gradient or the loss of one batch, at each of the weights. */
export function onBatch(
  tracer: Tracer,
  roster: Roster,
  call: 'gradient' | 'loss',
  given: readonly unknown[],
  batch: unknown,
): Expression[] {
  tracer.requireRound(call);
  const { shardSizes, sync } = tracer.settings;
  const fields = fieldsOf(call, batch, ['batchSize', 'learner']);
  const learner = learnerOf(tracer, fields.learner);
  const batchSize = batchSizeOf(tracer, fields.batchSize);
  tracer.note(fields.learner);
  const rows = knownBy((_, node) => Math.min(batchSize, shardSizes[node]), true);
  return given.map((each, index) => {
    const weights = Handle.read(tracer, each, call, 'vector');
    bringTo(tracer, roster, [weights]);
    tracer.ledger.addWork(roster, rows, call === 'gradient');
    const input = storedValue(tracer, withOwnLayers(tracer, roster, weights, fields.learner));
    // A whole shard needs no shuffle, and so leaves the node's batches as they would have been.
    const advances = index === given.length - 1 && batchSize < MAX_COUNT;
    const lossValue = call === 'loss' ? new Value('scalar', roster) : undefined;
    const value = tracer.add('vector', roster, (output) =>
      gradientOp(learner, input, { batchSize, advances }, output, lossValue),
    );
    const result = expressionOf(lossValue ?? value, privateTo(roster));
    return lossValue || fields.learner !== undefined ? result : exclude(tracer, result, sync.localTensors);
  });
}
