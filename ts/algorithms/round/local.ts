import { byNode, byPosition, listed, NONE, type Operand, same } from '../../plan/operands.js';
import { momentCount, type Optimizer } from '../../plan/plan.js';
import { cohortOf, type Nodes, type RoundContext } from './protocol.js';
import type { SlotTable } from './slots.js';

export interface LocalSettings {
  readonly steps: number;
  /** In place of `steps`. */
  readonly epochs?: number;
  /** No node takes more steps than this in all rounds together. */
  readonly maxSteps: number;
  readonly batchSize: number;
  readonly optimizer: Optimizer;
  /** The factor on the learning rate in a round. */
  readonly schedule: (round: number) => number;
  readonly proximal: number;
  readonly keepsState: boolean;
  readonly undoesFaults: boolean;
}

type Length = Pick<LocalSettings, 'steps' | 'epochs' | 'batchSize'>;

/** The steps of a full round on a shard of `rows`. */
export function stepsFor({ steps, epochs, batchSize }: Length, rows: number): number {
  // The slack keeps 0.1 · 30 / 3, which is 1.0000000000000002, at one step.
  return epochs === undefined
    ? steps
    : Math.max(Math.ceil((epochs * rows) / Math.min(batchSize, rows) - 1e-9), 1);
}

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

export interface TrainingSlots {
  readonly weights: Operand;
  readonly from?: Operand;
  readonly correction?: Operand;
}

export interface Trainees {
  /** What a checkpoint calls their state. */
  readonly name: string;
  readonly firstNode: number;
  readonly shardSizes: Int32Array;
  /** The most that ever train in one stage. */
  readonly mostAtOnce: number;
}

/** The local steps of a set of nodes, with the slots of their optimizers. */
export class LocalTraining {
  private readonly local: LocalSettings;
  private readonly trainees: Trainees;
  private readonly moments: Operand[];

  constructor(local: LocalSettings, trainees: Trainees, slots: SlotTable) {
    const { name, firstNode, shardSizes, mostAtOnce } = trainees;
    this.local = local;
    this.trainees = trainees;
    this.moments = ['firstMoment', 'secondMoment'].slice(0, momentCount(local.optimizer)).map((moment) => {
      // A node that keeps no state holds no vector between rounds.
      if (!local.keepsState) return byPosition(slots.addScratch(mostAtOnce));
      const first = slots.addState(
        `${name}.${moment}`,
        shardSizes.length,
        firstNode === 0 ? 'node' : 'baseline',
      );
      return (firstNode === 0 ? byNode : byPosition)(first);
    });
  }

  /** Returns the index of the result that counts undone nodes, if there is one. */
  plan({ plan }: RoundContext, round: number, nodes: Nodes, slots: TrainingSlots): number | undefined {
    const { local, moments } = this;
    const { firstNode, shardSizes } = this.trainees;
    const learningRate = rateIn(local, round);
    return plan.train(cohortOf(nodes, shardSizes.length, firstNode), {
      steps: this.steps(round, nodes),
      from: slots.from ?? NONE,
      weights: slots.weights,
      firstMoment: moments[0] ?? NONE,
      secondMoment: moments[1] ?? NONE,
      correction: slots.correction ?? NONE,
      batchSize: local.batchSize,
      resetsState: !local.keepsState,
      undoesFaults: local.undoesFaults,
      proximal: local.proximal,
      optimizer:
        learningRate === local.optimizer.learningRate
          ? local.optimizer
          : { ...local.optimizer, learningRate },
    });
  }

  /** A phase of the run's own nodes, whose undone rounds are counted. */
  planPhase(context: RoundContext, round: number, nodes: Nodes, slots: TrainingSlots): void {
    const skipResult = this.plan(context, round, nodes, slots);
    if (skipResult !== undefined) context.skipResults.push(skipResult);
    context.endPhase('local steps');
  }

  private steps(round: number, nodes: Nodes): Operand {
    const { local } = this;
    const { shardSizes } = this.trainees;
    if (local.epochs === undefined) return same(stepsIn(local, 1, round));
    const sizes = nodes?.map((node) => shardSizes[node]) ?? shardSizes;
    return listed(sizes.map((rows) => Math.max(stepsIn(local, rows, round), 0)));
  }
}
