import { NO_ACCURACY } from '../../backend/backend.js';
import type { PlanBuilder } from '../../plan/builder.js';
import type { Plan } from '../../plan/plan.js';
import { range, sum } from '../../support/numbers.js';
import { NodeRanges } from './held-out.js';
import { type Job, truthfulRows } from './job.js';
import type { HeldOut, HeldOutScores, Metrics, NodeHeldOut, Scores } from './metrics.js';
import type { Planner } from './planner.js';
import type { Progress } from './progress.js';

/** Where the results on some nodes' own rows start: those of the nodes' models, and those of the baseline. */
interface OwnResults {
  readonly ranges: NodeRanges;
  readonly at: readonly [nodes: number, baseline?: number];
}

/** A plan takes 24 bytes for each node. With more nodes than this, it is written anew and not kept. */
const MOST_KEPT_NODES = 1 << 20;

const NODE_MEANS = [
  ['nodeTestLoss', 'testLoss'],
  ['nodeTestAccuracy', 'testAccuracy'],
  ['nodeValidationLoss', 'validationLoss'],
  ['nodeValidationAccuracy', 'validationAccuracy'],
] as const;

/** The plan that measures a run, and the reading of its results. It changes nothing that a round reads. */
export class Evaluator {
  /** Scores only the run's model on the validation rows or else the test rows, which is all that `eval.stopAt` needs. */
  readonly goalPlan: Plan | undefined;
  /** The nodes' held-out rows. */
  readonly heldOutRanges: NodeRanges | undefined;
  private readonly job: Job;
  private readonly planner: Planner;
  /** Where each kind of result starts in the plan's results. */
  private spreadAt: number | undefined;
  private trainAt = 0;
  private testAt: number | undefined;
  private validationAt: number | undefined;
  private kept: Plan | undefined;
  private readonly own: Partial<Record<keyof HeldOutScores, OwnResults>> = {};
  /** The fraction of test rows whose label is one of the model's classes. The others count as misclassified. */
  private readonly seenShare: number;

  constructor(job: Job, planner: Planner) {
    const { trainRows, testRows, validationRows, heldOutSizes } = job.data;
    this.job = job;
    this.planner = planner;
    this.seenShare = testRows / (testRows + job.data.unseenRows);
    const firstValidation = trainRows + testRows;
    this.heldOutRanges = heldOutSizes && this.rangesOf(firstValidation + validationRows, heldOutSizes);
    const goalPlan = job.watchesGoal ? planner.model() : undefined;
    if (validationRows > 0) goalPlan?.score(firstValidation, validationRows, [planner.modelSlot]);
    else goalPlan?.score(trainRows, testRows, [planner.modelSlot]);
    this.goalPlan = goalPlan?.finish();
  }

  /** The plan whose results `read` takes. */
  plan(): Plan {
    if (this.job.nodes > MOST_KEPT_NODES) return this.write(this.planner.builder());
    this.kept ??= this.write();
    return this.kept;
  }

  read(
    results: Float64Array,
    { round, samples, bytesSent, bytesReceived, simulatedSeconds, skipped, shortRounds }: Progress,
  ): Metrics {
    const { aggregation, privacy } = this.job.sync;
    const epsilon = privacy?.epsilonAfter(round);
    const nodes = this.job.curveNodes.map((node, index) => ({ node, ...this.scores(results, 1 + index) }));
    const means = NODE_MEANS.filter(([, field]) => nodes[0]?.[field] !== undefined).map(([name, field]) => [
      name,
      sum(nodes.map((scores) => scores[field] ?? 0)) / nodes.length,
    ]);
    return {
      round,
      ...this.scores(results, 0),
      ...Object.fromEntries(means),
      ...this.heldOutScores(results, 0),
      disagreement: this.spreadAt === undefined ? 0 : results[this.spreadAt],
      samples,
      bytesSent,
      bytesTotal: bytesSent + bytesReceived,
      ...(this.job.network && { simulatedSeconds }),
      ...(this.job.local.undoesFaults && { skipped }),
      ...((aggregation || shortRounds > 0) && { shortRounds }),
      ...(epsilon !== undefined && { epsilon }),
      ...(nodes.length > 0 && { nodes }),
      ...(this.planner.baseline && {
        baseline: { ...this.scores(results, 1 + nodes.length), ...this.heldOutScores(results, 1) },
      }),
    };
  }

  readGoal(results: Float64Array): Partial<Scores> {
    const { loss, accuracy } = this.pairAt(results, 0);
    return this.job.data.validationRows === 0
      ? { testLoss: loss, testAccuracy: accuracy && accuracy * this.seenShare }
      : { validationLoss: loss, validationAccuracy: accuracy };
  }

  /** Each node's scores on its held-out rows, of which an evaluation keeps only a summary. */
  async heldOutNodes(run: (plan: Plan) => Promise<Float64Array>): Promise<NodeHeldOut[] | undefined> {
    if (!this.heldOutRanges) return undefined;
    const plan = this.planModels();
    const { ranges, at } = this.planOwn(plan, this.heldOutRanges);
    const [ofNodes, ofBaseline] = at;
    const results = await run(plan.finish());
    const { nodeNames, heldOutConstants } = this.job.data;
    return Array.from(ranges.nodes, (node, place) => ({
      node,
      ...(nodeNames && { name: String(nodeNames[node]) }),
      rows: ranges.rowCounts[place],
      ...this.pairAt(results, ofNodes + 2 * place),
      ...(!this.job.callbacks.model && { constant: heldOutConstants?.[node] }),
      ...(ofBaseline !== undefined && { baseline: this.pairAt(results, ofBaseline + 2 * place) }),
    }));
  }

  private write(builder?: PlanBuilder): Plan {
    const { job, planner } = this;
    const { trainRows, testRows, validationRows, validationSizes } = job.data;
    const { modelSlot, baseline } = planner;
    const { firstNodeModel } = planner.algorithm;
    const nodeSlots = firstNodeModel === undefined ? undefined : range(job.sync.honestNodes, firstNodeModel);
    const slots = [modelSlot, ...(nodeSlots ? job.curveNodes.map((node) => nodeSlots[node]) : [])];
    if (baseline) slots.push(baseline.slot);
    const firstValidation = trainRows + testRows;
    const plan = this.planModels(builder);
    this.spreadAt = nodeSlots && plan.spread(modelSlot, nodeSlots, this.honestShares());
    this.trainAt = plan.score(0, truthfulRows(job), slots);
    this.testAt = testRows > 0 ? plan.score(trainRows, testRows, slots) : undefined;
    this.validationAt = validationRows > 0 ? plan.score(firstValidation, validationRows, slots) : undefined;
    if (this.heldOutRanges) this.own.heldOut = this.planOwn(plan, this.heldOutRanges);
    if (this.heldOutRanges && validationSizes)
      this.own.heldOutValidation = this.planOwn(plan, this.rangesOf(firstValidation, validationSizes));
    return plan.finish();
  }

  /** No score of nodes counts the attackers, which come last. */
  private rangesOf(firstRow: number, sizes: Int32Array): NodeRanges {
    return new NodeRanges(firstRow, sizes.subarray(0, this.job.sync.honestNodes));
  }

  private honestShares(): Float64Array {
    const { shares, honestNodes } = this.job.sync;
    if (honestNodes === shares.length) return shares;
    const total = sum(shares.subarray(0, honestNodes));
    return shares.slice(0, honestNodes).map((share) => share / total);
  }

  private planModels(builder?: PlanBuilder): PlanBuilder {
    const plan = this.planner.model(builder);
    this.planner.algorithm.planNodeModels(plan);
    return plan;
  }

  /** A node with no model of its own would use the server's. */
  private planOwn(plan: PlanBuilder, ranges: NodeRanges): OwnResults {
    const { modelSlot, baseline, algorithm } = this.planner;
    const first = algorithm.firstNodeModel;
    const ofNodes = ranges.plan(plan, (node) => (first === undefined ? modelSlot : first + node));
    return { ranges, at: [ofNodes, baseline && ranges.plan(plan, () => baseline.slot)] };
  }

  private hasAccuracy(result: number): boolean {
    const { callbacks, data } = this.job;
    return callbacks.model ? result !== NO_ACCURACY : data.preprocessing.classes !== undefined;
  }

  private pairAt(results: Float64Array, at: number): { loss: number; accuracy?: number } {
    return { loss: results[at], ...(this.hasAccuracy(results[at + 1]) && { accuracy: results[at + 1] }) };
  }

  private scores(results: Float64Array, index: number): Scores {
    const [train, test, validation] = [this.trainAt, this.testAt, this.validationAt].map((at) =>
      at === undefined ? undefined : this.pairAt(results, at + 2 * index),
    );
    return {
      trainLoss: train?.loss as number,
      ...(test && { testLoss: test.loss }),
      ...(train?.accuracy !== undefined && { trainAccuracy: train.accuracy }),
      ...(test?.accuracy !== undefined && { testAccuracy: test.accuracy * this.seenShare }),
      ...(validation && { validationLoss: validation.loss }),
      ...(validation?.accuracy !== undefined && { validationAccuracy: validation.accuracy }),
    };
  }

  /** @param owner 0 for the nodes' models, and 1 for the baseline. */
  private heldOutScores(results: Float64Array, owner: 0 | 1): HeldOutScores {
    const entries = Object.entries(this.own).map(([field, { ranges, at }]): [string, HeldOut] => {
      const first = at[owner] as number;
      const isAccuracy = this.hasAccuracy(results[first + 1]);
      return [
        field,
        ranges.summarize((place) => results[first + 2 * place + Number(isAccuracy)], isAccuracy),
      ];
    });
    return Object.fromEntries(entries);
  }
}
