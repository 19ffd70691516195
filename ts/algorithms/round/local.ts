import { momentCount, type Optimizer } from '../../plan/plan.js';
import type { Training } from '../../plan/stages.js';
import type { LocalSettings } from './settings.js';

type RoundLength = Pick<LocalSettings, 'steps' | 'epochs' | 'batchSize'>;

/** The number of local steps in a full round, for a node whose shard has `rows` rows. */
export function stepsFor({ steps, epochs, batchSize }: RoundLength, rows: number): number {
  // The slack keeps 0.1 · 30 / 3, which is 1.0000000000000002, at one step.
  return epochs === undefined
    ? steps
    : Math.max(Math.ceil((epochs * rows) / Math.min(batchSize, rows) - 1e-9), 1);
}

/** The steps in this round, after `maxSteps` has cut them short. It is 0 or less once the node has used them all. */
export function stepsIn(local: LocalSettings, rows: number, round: number): number {
  const steps = stepsFor(local, rows);
  return Math.min(steps, local.maxSteps - round * steps);
}

export function rowsIn(local: LocalSettings, rows: number, round: number): number {
  return stepsIn(local, rows, round) * Math.min(local.batchSize, rows);
}

export function rateIn(local: LocalSettings, round: number): number {
  return local.optimizer.learningRate * local.schedule(round);
}

/** The names of the vectors of an optimizer's state, which are also those in a checkpoint. */
export function momentNames(optimizer: Optimizer): string[] {
  return ['firstMoment', 'secondMoment'].slice(0, momentCount(optimizer));
}

type Operands = Required<
  Pick<
    Training,
    | 'steps'
    | 'from'
    | 'weights'
    | 'firstMoment'
    | 'secondMoment'
    | 'correction'
    | 'anchor'
    | 'loss'
    | 'undone'
  >
>;

export function trainingOf(local: LocalSettings, learningRate: number, operands: Operands): Training {
  const { optimizer } = local;
  // Spreading the operands would take a large part of a small round's planning.
  return {
    steps: operands.steps,
    from: operands.from,
    weights: operands.weights,
    firstMoment: operands.firstMoment,
    secondMoment: operands.secondMoment,
    correction: operands.correction,
    anchor: operands.anchor,
    loss: operands.loss,
    undone: operands.undone,
    batchSize: local.batchSize,
    resetsState: !local.keepsState,
    undoesFaults: local.undoesFaults,
    proximal: local.proximal,
    optimizer: learningRate === optimizer.learningRate ? optimizer : { ...optimizer, learningRate },
  };
}

/** The number under which a backend knows node 0's further learner. The baseline comes between, at `nodes`. */
export function firstNodeOfLearner(nodes: number, index: number): number {
  return (index + 1) * nodes + 1;
}

/** The node that a backend's learner belongs to. The baseline keeps its own number. */
export function nodeOfLearner(nodes: number, learner: number): number {
  return learner <= nodes ? learner : (learner - 1) % nodes;
}
