// The operations that read rows or take optimizer steps.
import { byPosition, type Cohort, listed, NONE, type Operand, same } from '../../../plan/operands.js';
import { momentCount, type Optimizer } from '../../../plan/plan.js';
import type { Training } from '../../../plan/stages.js';
import { trainingOf } from '../../round/local.js';
import type { LocalSettings } from '../../round/settings.js';
import type { Known } from '../known.js';
import { type Location, nodeIn, type Window } from '../location.js';
import { type Op, steadyWith, type Value } from '../values.js';

/** One learner on each node. The backend knows node i's as `firstNode + i`, and keeps its counters under that. */
export interface Learner {
  readonly firstNode: number;
  /** Its optimizer's state, if that lasts between rounds. */
  readonly moments: readonly Location[];
}

function cohortOf({ firstNode }: Learner, window: Window): Cohort {
  const { cohort, nodes } = window;
  if (firstNode === 0) return cohort;
  const own = nodes ? listed(Array.from(nodes, (node) => firstNode + node)) : byPosition(firstNode);
  return { count: cohort.count, nodes: own };
}

function operandOf({ firstNode }: Learner, location: Location | undefined, window: Window): Operand {
  if (!location) return NONE;
  // A stage would add the learner's number, not the node's.
  return firstNode > 0 && location.indexing === 'node' ? location.listed(window) : location.operand(window);
}

export interface Steps {
  readonly learner: Learner;
  readonly local: LocalSettings;
  readonly from: Value;
  readonly correction: Value | undefined;
  readonly anchor: Value | undefined;
  readonly steps: Known;
  readonly stepsDiffer: boolean;
  readonly learningRate: Known;
}

export function trainOp(
  given: Steps,
  weights: Value,
  loss: Value | undefined,
  undone: Value | undefined,
): Op {
  const { learner, local, from, correction, anchor, steps, stepsDiffer, learningRate } = given;
  const inputs = [from, correction, anchor].filter((value) => value !== undefined);
  const scratchMoments: Operand[] = [];
  const momentOf = (index: number, window: Window): Operand =>
    scratchMoments[index] ?? operandOf(learner, learner.moments[index], window);
  const stepsOf = (round: number, window: Window): Operand =>
    stepsDiffer
      ? listed(Array.from({ length: window.cohort.count }, (_, at) => steps.at(round, nodeIn(window, at))))
      : same(steps.at(round, 0));
  const trainingIn = (round: number, window: Window, rate: number): Training =>
    trainingOf(local, rate, {
      steps: stepsOf(round, window),
      from: from.location === weights.location ? NONE : operandOf(learner, from.location, window),
      weights: operandOf(learner, weights.location, window),
      firstMoment: momentOf(0, window),
      secondMoment: momentOf(1, window),
      correction: operandOf(learner, correction?.location, window),
      anchor: operandOf(learner, anchor?.location, window),
      loss: operandOf(learner, loss?.location, window),
      undone: operandOf(learner, undone?.location, window),
    });
  return {
    roster: weights.roster,
    inputs,
    outputs: [weights, loss, undone].filter((value) => value !== undefined),
    inPlace: from === correction || from === anchor ? [] : [from],
    hasEffect: true,
    // State that does not outlast a round needs slots only for the nodes that train at once.
    prepare({ vector }, windowSize) {
      for (let i = learner.moments.length; i < momentCount(local.optimizer); i++)
        scratchMoments.push(byPosition(vector.addScratch(windowSize)));
    },
    // A stage that undoes faults has a result, whose place each plan must note.
    variantIn: steps.isSteady && !local.undoesFaults ? (round) => learningRate.at(round, 0) : undefined,
    plan(context, round, window) {
      const training = trainingIn(round, window, learningRate.at(round, 0));
      const skipResult = context.plan.train(cohortOf(learner, window), training);
      if (skipResult !== undefined) context.skipResults.push(skipResult);
      context.endPhase('local steps');
    },
  };
}

export function lossOp(weights: Value, output: Value): Op {
  return {
    roster: output.roster,
    inputs: [weights],
    outputs: [output],
    variantIn: steadyWith(),
    plan(context, _, window) {
      context.plan.loss(window.cohort, weights.location.operand(window), output.location.operand(window));
      context.endPhase('local steps');
    },
  };
}

export function gradientOp(
  learner: Learner,
  weights: Value,
  batch: { readonly batchSize: number; readonly advances: boolean },
  output: Value,
  loss: Value | undefined,
): Op {
  return {
    roster: output.roster,
    inputs: [weights],
    outputs: loss ? [output, loss] : [output],
    hasEffect: batch.advances,
    variantIn: steadyWith(),
    plan(context, _, window) {
      context.plan.gradient(cohortOf(learner, window), {
        weights: operandOf(learner, weights.location, window),
        target: operandOf(learner, output.location, window),
        loss: operandOf(learner, loss?.location, window),
        ...batch,
      });
      context.endPhase('local steps');
    },
  };
}

/** Steps the server's weights in their home, where both `before` and `after` lie. */
export function stepOp(
  before: Value,
  gradient: Value,
  moments: readonly number[],
  optimizer: Optimizer,
  after: Value,
): Op {
  return {
    roster: undefined,
    inputs: [before, gradient],
    outputs: [after],
    hasEffect: true,
    variantIn: steadyWith(),
    plan: ({ plan }) => plan.step(after.location.first, gradient.location.first, moments, optimizer),
  };
}
