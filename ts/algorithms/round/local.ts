import { byNode, byPosition, listed, NONE, type Operand, same } from '../../plan/operands.js';
import { momentCount } from '../../plan/plan.js';
import { cohortOf, type Nodes, type RoundContext } from './protocol.js';
import type { LocalSettings } from './settings.js';
import type { SlotTable } from './slots.js';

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

interface TrainingSlots {
  readonly weights: Operand;
  readonly from?: Operand;
  readonly correction?: Operand;
}

interface TrainingNodes {
  /** The prefix of their optimizers' tensors in a checkpoint. */
  readonly name: string;
  readonly firstNode: number;
  readonly shardSizes: Int32Array;
  /** The largest number of these nodes that train in one stage. */
  readonly mostAtOnce: number;
}

/** Plans the local steps of a set of nodes, and owns the slots of their optimizers' state. */
export class LocalTraining {
  private readonly local: LocalSettings;
  private readonly trainingNodes: TrainingNodes;
  private readonly moments: Operand[];

  constructor(local: LocalSettings, trainingNodes: TrainingNodes, slots: SlotTable) {
    const { name, firstNode, shardSizes, mostAtOnce } = trainingNodes;
    this.local = local;
    this.trainingNodes = trainingNodes;
    this.moments = ['firstMoment', 'secondMoment'].slice(0, momentCount(local.optimizer)).map((moment) => {
      // State that does not outlast a round needs slots only for the nodes that train at once.
      if (!local.keepsState) return byPosition(slots.addScratch(mostAtOnce));
      const first = slots.addState(
        `${name}.${moment}`,
        shardSizes.length,
        firstNode === 0 ? 'node' : 'baseline',
      );
      return (firstNode === 0 ? byNode : byPosition)(first);
    });
  }

  /** Under `sync.onNonFinite: skip`, returns the index of the result that counts the nodes whose round was undone. */
  plan({ plan }: RoundContext, round: number, nodes: Nodes, slots: TrainingSlots): number | undefined {
    const { local, moments } = this;
    const { firstNode, shardSizes } = this.trainingNodes;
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

  /** As `plan`, for the run's own nodes: it also counts their undone rounds, and ends the phase. */
  planPhase(context: RoundContext, round: number, nodes: Nodes, slots: TrainingSlots): void {
    const skipResult = this.plan(context, round, nodes, slots);
    if (skipResult !== undefined) context.skipResults.push(skipResult);
    context.endPhase('local steps');
  }

  private steps(round: number, nodes: Nodes): Operand {
    const { local } = this;
    const { shardSizes } = this.trainingNodes;
    if (local.epochs === undefined) return same(stepsIn(local, 1, round));
    const sizes = nodes?.map((node) => shardSizes[node]) ?? shardSizes;
    return listed(sizes.map((rows) => Math.max(stepsIn(local, rows, round), 0)));
  }
}
