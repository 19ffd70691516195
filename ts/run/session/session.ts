import { setImmediate as nextTurn } from 'node:timers/promises';
import { ContactCounts } from '../../algorithms/round/contacts.js';
import { nodeOfLearner } from '../../algorithms/round/local.js';
import type { Phase } from '../../algorithms/round/protocol.js';
import type { SlotTable } from '../../algorithms/round/slots.js';
import type { AlgorithmRuntime } from '../../algorithms/runtime.js';
import { type Backend, type BackendSpec, NO_NODE, type Outcome } from '../../backend/backend.js';
import { HostedBackend } from '../../backend/hosted/backend.js';
import { allFinite } from '../../backend/js/vectors.js';
import { NativeBackend } from '../../backend/native.js';
import { createBackend } from '../../backend/select.js';
import type { CustomWeights } from '../../model/files/custom-weights.js';
import { PlanBuilder } from '../../plan/builder.js';
import type { Plan } from '../../plan/plan.js';
import type { Model } from '../../predict/model.js';
import { finishInTurns } from '../../support/slices.js';
import type { Warn } from '../../support/warnings.js';
import { show } from '../../support/wording.js';
import { backendSpecOf } from './backend-spec.js';
import { divergenceError, requireFiniteResults, serverDivergenceError } from './diagnostics.js';
import type { Driver, RankDriver } from './driver.js';
import { Evaluator } from './evaluator.js';
import { closingScores, type EndScores } from './final-scores.js';
import { hasCallbacks, type Job, modelOf } from './job.js';
import type { Metrics } from './metrics.js';
import { type Outset, type PlannedRounds, Planner } from './planner.js';
import { NO_PROGRESS, type Progress } from './progress.js';
import { watchRounds } from './watch.js';
import { planningWork } from './work.js';

/**
 * The work in one plan: about 10 ms on the native engine. That hides the cost of submitting it, and keeps a
 * run responsive.
 */
const PLAN_WORK = 3e8;
/** A GPU idles between plans, so its plans are longer, as far as the time to write them allows. */
const GPU_PLAN_FACTOR = 1000;
/** Ranks synchronize between plans, which costs more than submitting one, so their plans are longer. */
const RANK_PLAN_FACTOR = 30;
/** The least work that a round's messages count as. It keeps a signal from waiting for a thousand rounds of them. */
const EXCHANGE_WORK = 3e6;
/** Bounds the time that making one plan takes from the event loop. */
const MOST_PLAN_ROUNDS = 1024;
/** One plan runs while the next is written. */
const PLANS_AHEAD = 2;

export interface Span {
  readonly phase: Phase | 'planning' | 'evaluation' | 'checkpoint';
  readonly round: number;
  /** The time in seconds, on the clock of `performance.now`. */
  readonly start: number;
  readonly seconds: number;
}

interface AdvanceControls {
  /** Pauses at the end of the round under way. */
  readonly signal?: AbortSignal;
  /** Called between plans. If it returns true, training stops after the plans that are already submitted. */
  readonly shouldBreak?: () => boolean;
  /** Called with the rounds that are done. Within a long round, that is a fraction. */
  readonly onRound?: (round: number) => void;
  /** If given, every phase of every round is timed. */
  readonly onSpan?: (span: Span) => void;
}

interface Submitted {
  readonly planned: PlannedRounds;
  readonly rounds: number;
  readonly submittedAt: number;
  readonly outcome: Promise<Outcome>;
}

export function now(): number {
  return performance.now() / 1000;
}

function openBackend(job: Job, { slots, scalars }: Planner, warn: Warn): Backend {
  const spec = backendSpecOf(job, slots.count, scalars.count);
  const open = (own: BackendSpec): Backend => createBackend(own, job.spec, job.threads, warn);
  return hasCallbacks(job) ? new HostedBackend(spec, job.callbacks, open) : open(spec);
}

/** A job that is loaded on a backend. Between calls, it is always at the end of a round. */
export class Session {
  readonly job: Job;
  /** Under MPI, this is only this rank's share of the backend. */
  readonly backend: Backend;
  /** What plans are submitted to: the backend or, under MPI, the process group. */
  readonly driver: Driver;
  readonly group: RankDriver | undefined;
  readonly slots: SlotTable;
  readonly scalars: SlotTable;
  readonly progress: Progress = { ...NO_PROGRESS };
  contacts: ContactCounts;
  readonly algorithm: AlgorithmRuntime;
  /** The slot that holds the run's model, while no weights have changed since it was filled. */
  currentModelSlot: number | undefined;
  private readonly planner: Planner;
  private readonly evaluator: Evaluator;

  /** The backend still needs its rows, and then `start` or a checkpoint. */
  constructor(job: Job, warn: Warn, group?: RankDriver) {
    this.job = job;
    this.contacts = new ContactCounts(job.nodes);
    this.planner = new Planner(job, group !== undefined);
    this.scalars = this.planner.scalars;
    this.slots = this.planner.slots;
    this.evaluator = new Evaluator(job, this.planner);
    this.algorithm = this.planner.algorithm;
    this.backend = group?.open(job, this.planner, warn) ?? openBackend(job, this.planner, warn);
    this.driver = group ?? this.backend;
    this.group = group;
    if (this.driver instanceof NativeBackend) this.planner.reusePlans();
  }

  async start(): Promise<void> {
    this.backend.writeSlots(this.planner.modelSlot, this.job.startingWeights());
    await this.driver.run(this.planner.start().finish(), { kind: 'start' });
  }

  /** Returns to round 0 after training. It works only in a single process. */
  async restart(): Promise<void> {
    const { backend, job } = this;
    const zeros = new Float32Array(job.parameters);
    for (const { first, count } of this.slots.state)
      for (let slot = first; slot < first + count; slot++) backend.writeSlots(slot, zeros);
    for (const { first, count } of this.scalars.state)
      await this.writeScalars(first, new Float64Array(count));
    backend.writeCounters(backend.readCounters().fill(0));
    Object.assign(this.progress, NO_PROGRESS);
    this.contacts = new ContactCounts(job.nodes);
    this.currentModelSlot = undefined;
    await this.start();
  }

  async writeScalars(first: number, values: Float64Array): Promise<void> {
    const plan = new PlanBuilder();
    plan.assign(first, values);
    await this.driver.run(plan.finish(), { kind: 'given' });
  }

  /** Trains until `target` rounds are done, unless the controls stop it sooner. */
  async advance(target: number, controls: AdvanceControls = {}): Promise<void> {
    const started = now();
    this.currentModelSlot = undefined;
    try {
      if (this.job.sync.traced === 'with pauses') await this.advanceByParts(target, controls);
      else await this.advanceByPlans(target, controls);
    } finally {
      this.progress.trainSeconds += now() - started;
    }
  }

  /** Each part of a round needs the results of the one before, so nothing is planned ahead. */
  private async advanceByParts(target: number, controls: AdvanceControls): Promise<void> {
    const { progress, backend, driver, planner } = this;
    const { signal, shouldBreak, onSpan, onRound } = controls;
    while (progress.round < target && !signal?.aborted) {
      const { round, memory } = progress;
      for await (const [planned, reads] of planner.parts({ round, memory, timesAll: onSpan !== undefined })) {
        const submittedAt = now();
        const outcome = await driver.run(planned.plan.finish(), { kind: 'given' });
        this.requireNoFault({ ...outcome, rounds: 0 });
        await this.count(planned, outcome.results, submittedAt, controls);
        for (const read of reads) read.answer(read.places.map((place) => backend.readScalars(place, 1)[0]));
      }
      progress.round++;
      onRound?.(progress.round);
      await nextTurn();
      if (shouldBreak?.()) return;
    }
  }

  private async advanceByPlans(target: number, controls: AdvanceControls): Promise<void> {
    const { signal, shouldBreak, onRound, onSpan } = controls;
    const { job, backend, progress } = this;
    const roundsPerPlan = this.roundsPerPlan();
    const pause = (): void => this.driver.pause();
    const underWay: Submitted[] = [];
    let { round: nextRound, memory } = progress;
    let isBreaking = false;
    signal?.addEventListener('abort', pause);
    const watch =
      onRound && roundsPerPlan === 1
        ? watchRounds(
            { job, backend, ranks: this.group?.ranks ?? 1 },
            () => underWay.at(0)?.planned.samples,
            (share) => onRound(progress.round + share),
          )
        : undefined;
    try {
      do {
        while (nextRound < target && underWay.length < PLANS_AHEAD && !isBreaking && !signal?.aborted) {
          const rounds = Math.min(roundsPerPlan, target - nextRound);
          const outset = { round: nextRound, memory, timesAll: onSpan !== undefined };
          const start = now();
          const [planned, rest] = this.planner.beginRounds(outset, rounds);
          if (rest) await finishInTurns(rest, signal);
          if (rest && signal?.aborted) break;
          onSpan?.({ phase: 'planning', round: nextRound, start, seconds: now() - start });
          const submitted = this.submit(planned, outset, rounds);
          underWay.push(submitted);
          memory = submitted.planned.memory;
          nextRound += rounds;
          if (rest) await nextTurn();
          isBreaking = shouldBreak?.() ?? false;
        }
        const [oldest] = underWay;
        if (oldest) {
          const outcome = await oldest.outcome;
          underWay.shift();
          watch?.endRound(oldest.planned.samples);
          await this.account(oldest, outcome, controls);
        }
        // Outcomes can arrive back to back, which would starve timers and I/O without this turn of the event loop.
        if (underWay.length > 0 || this.backend.name === 'js') await nextTurn();
      } while (underWay.length > 0);
    } finally {
      watch?.stop();
      signal?.removeEventListener('abort', pause);
    }
  }

  async evaluate(): Promise<Metrics> {
    const { results } = await this.driver.run(this.evaluator.plan(), { kind: 'evaluation' });
    requireFiniteResults(this.job, this.progress.round, results);
    this.currentModelSlot = this.planner.modelSlot;
    return this.evaluator.read(results, this.progress);
  }

  /** The scores that a watched goal is held to. They cost far less than `evaluate`. */
  async goalScores(): Promise<Partial<Metrics>> {
    const { results } = await this.driver.run(this.evaluator.goalPlan as Plan, { kind: 'goal' });
    return this.evaluator.readGoal(results);
  }

  async endScores(): Promise<EndScores> {
    const { job, planner, evaluator } = this;
    const predictWith = (slot: number) => (firstRow: number, rowCount: number) => {
      const plan =
        slot === planner.modelSlot && this.currentModelSlot !== slot
          ? planner.model(planner.builder())
          : new PlanBuilder();
      plan.predict(firstRow, rowCount, slot, job.shape.outputs);
      return this.resultsOf(plan.finish());
    };
    const { modelSlot, baseline } = planner;
    return {
      closing: await closingScores(
        job,
        evaluator.heldOutRanges,
        predictWith(modelSlot),
        baseline && predictWith(baseline.slot),
      ),
      heldOutNodes: await evaluator.heldOutNodes((plan) => this.resultsOf(plan)),
    };
  }

  async model(): Promise<Model | CustomWeights> {
    await this.driver.run(this.planner.model(this.planner.builder()).finish(), { kind: 'model' });
    const weights = this.backend.readSlots(this.planner.modelSlot, 1);
    if (!allFinite(weights))
      throw divergenceError(this.job, this.progress.round, 'the averaged weights are no longer finite');
    return modelOf(this.job, weights, this.progress.round);
  }

  private async resultsOf(plan: Plan): Promise<Float64Array> {
    return (await this.driver.run(plan, { kind: 'given' })).results;
  }

  private roundsPerPlan(): number {
    const { roundWork, sync, parameters } = this.job;
    const work =
      this.backend.name === 'cuda'
        ? Math.max(roundWork / GPU_PLAN_FACTOR, planningWork(sync, parameters))
        : roundWork;
    const { group } = this;
    // Every rank writes and reads the whole plan, but does only its share of the work.
    const own = group
      ? work / (RANK_PLAN_FACTOR * group.ranks) + planningWork(sync, parameters) + EXCHANGE_WORK
      : work;
    return Math.min(Math.ceil(PLAN_WORK / own), MOST_PLAN_ROUNDS);
  }

  private submit(planned: PlannedRounds, { round: firstRound, timesAll }: Outset, rounds: number): Submitted {
    const submittedAt = now();
    const outcome = this.driver.run(planned.plan.finish(), {
      kind: 'rounds',
      first: firstRound,
      count: rounds,
      timesAll,
    });
    // If an earlier plan fails, nobody waits for this one.
    outcome.catch(() => {});
    return { planned, rounds, submittedAt, outcome };
  }

  private async account(submitted: Submitted, outcome: Outcome, controls: AdvanceControls): Promise<void> {
    const { progress } = this;
    const { round, memory } = progress;
    this.requireNoFault(outcome);
    // Planning is pure, so the counts of a paused plan come from planning its finished rounds again.
    const done =
      outcome.rounds === submitted.rounds
        ? submitted.planned
        : this.planner.rounds({ round, memory, timesAll: controls.onSpan !== undefined }, outcome.rounds);
    await this.count(done, outcome.results, submitted.submittedAt, controls);
    progress.round += outcome.rounds;
    controls.onRound?.(progress.round);
  }

  private requireNoFault({ rounds, faultyNode }: Outcome): void {
    const { job } = this;
    if (faultyNode === undefined) return;
    const round = this.progress.round + rounds + 1;
    if (faultyNode === NO_NODE) throw serverDivergenceError(job, round);
    const node = nodeOfLearner(job.nodes, faultyNode);
    const who =
      faultyNode === job.nodes
        ? 'the single-node baseline'
        : `node ${show(job.data.nodeNames?.[node] ?? node)}`;
    throw divergenceError(job, round, `the weights of ${who} are no longer finite`);
  }

  private async count(
    done: PlannedRounds,
    results: Float64Array,
    submittedAt: number,
    { onSpan }: AdvanceControls,
  ): Promise<void> {
    const { progress } = this;
    const rest = this.contacts.addAll(done.contacts.view());
    if (rest) await finishInTurns(rest);
    this.planner.recycle(done);
    progress.samples += done.samples;
    progress.bytesSent += done.bytesSent;
    progress.bytesReceived += done.bytesReceived;
    progress.shortRounds += done.shortRounds;
    progress.memory = done.memory;
    for (const seconds of done.simulatedSeconds) progress.simulatedSeconds += seconds;
    for (const index of done.skipResults) progress.skipped += results[index];
    for (const { phase, round, start, end } of done.timings) {
      const seconds = results[end] - results[start];
      if (phase === 'baseline') progress.trainSeconds -= seconds;
      onSpan?.({ phase, round, start: submittedAt + results[start], seconds });
    }
  }
}
