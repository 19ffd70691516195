import { NO_ACCURACY } from '../../backend/backend.js';
import type { Plan } from '../../plan/plan.js';
import { range, sum } from '../../support/numbers.js';
import type { Job } from './job.js';
import type { Metrics, Scores } from './metrics.js';
import type { Planner } from './planner.js';
import type { Progress } from './progress.js';

/** The plan that measures a run, and the reading of its results. It changes nothing that a round reads. */
export class Evaluator {
  readonly plan: Plan;
  /** Scores only the run's model on the test rows, which is all that the goal, `eval.stopAt`, needs. */
  readonly goalPlan: Plan | undefined;
  private readonly job: Job;
  /** Where the disagreement, the training scores and the test scores start in the plan's results. */
  private readonly spreadAt: number | undefined;
  private readonly trainAt: number;
  private readonly testAt: number | undefined;
  private readonly hasBaseline: boolean;
  /** The fraction of test rows whose label is one of the model's classes. The others count as misclassified. */
  private readonly seenShare: number;

  constructor(job: Job, planner: Planner) {
    const { trainRows, testRows } = job.data;
    const { modelSlot, baseline } = planner;
    const { firstNodeModel } = planner.algorithm;
    const nodeSlots = firstNodeModel === undefined ? undefined : range(job.nodes, firstNodeModel);
    const slots = [modelSlot, ...(nodeSlots ? job.curveNodes.map((node) => nodeSlots[node]) : [])];
    if (baseline) slots.push(baseline.slot);
    const plan = planner.model();
    planner.algorithm.planNodeModels(plan);
    this.spreadAt = nodeSlots && plan.spread(modelSlot, nodeSlots, job.sync.shares);
    this.trainAt = plan.score(0, trainRows, slots);
    this.testAt = testRows > 0 ? plan.score(trainRows, testRows, slots) : undefined;
    this.plan = plan.finish();
    const goalPlan = job.watchesGoal ? planner.model() : undefined;
    goalPlan?.score(trainRows, testRows, [modelSlot]);
    this.goalPlan = goalPlan?.finish();
    this.job = job;
    this.seenShare = testRows / (testRows + job.data.unseenRows);
    this.hasBaseline = baseline !== undefined;
  }

  read(
    results: Float64Array,
    { round, samples, bytesSent, bytesReceived, simulatedSeconds, skipped }: Progress,
  ): Metrics {
    const nodes = this.job.curveNodes.map((node, index) => ({ node, ...this.scores(results, 1 + index) }));
    const mean = (field: keyof Scores): number =>
      sum(nodes.map((scores) => scores[field] ?? 0)) / nodes.length;
    return {
      round,
      ...this.scores(results, 0),
      ...(nodes[0]?.testLoss !== undefined && { nodeTestLoss: mean('testLoss') }),
      ...(nodes[0]?.testAccuracy !== undefined && { nodeTestAccuracy: mean('testAccuracy') }),
      disagreement: this.spreadAt === undefined ? 0 : results[this.spreadAt],
      samples,
      bytesSent,
      bytesTotal: bytesSent + bytesReceived,
      ...(this.job.network && { simulatedSeconds }),
      ...(this.job.local.undoesFaults && { skipped }),
      ...(nodes.length > 0 && { nodes }),
      ...(this.hasBaseline && { baseline: this.scores(results, 1 + nodes.length) }),
    };
  }

  readGoal(results: Float64Array): Pick<Scores, 'testLoss' | 'testAccuracy'> {
    return {
      testLoss: results[0],
      ...(this.hasAccuracy(results[1]) && { testAccuracy: results[1] * this.seenShare }),
    };
  }

  private hasAccuracy(result: number): boolean {
    const { callbacks, data } = this.job;
    return callbacks.model ? result !== NO_ACCURACY : data.preprocessing.classes !== undefined;
  }

  private scores(results: Float64Array, index: number): Scores {
    const train = this.trainAt + 2 * index;
    const hasAccuracy = (at: number): boolean => this.hasAccuracy(results[at + 1]);
    const test = this.testAt === undefined ? undefined : this.testAt + 2 * index;
    return {
      trainLoss: results[train],
      ...(test !== undefined && { testLoss: results[test] }),
      ...(hasAccuracy(train) && { trainAccuracy: results[train + 1] }),
      ...(test !== undefined && hasAccuracy(test) && { testAccuracy: results[test + 1] * this.seenShare }),
    };
  }
}
