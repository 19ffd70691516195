import { copyOf, type Metrics } from './metrics.js';
import type { Profiler } from './profiler.js';
import type { Recorder } from './recorder.js';
import { now, type Session, type Span } from './session.js';

export interface LoopParts {
  readonly session: Session;
  /** The loop adds to it. */
  readonly history: Metrics[];
  readonly recorder?: Recorder;
  readonly profiler?: Profiler;
  readonly signal?: AbortSignal;
  readonly onMetrics?: (metrics: Metrics) => unknown;
  readonly onRound?: (round: number) => void;
}

export function reachesGoal(metrics: Partial<Metrics> | undefined, stopAt: number | undefined): boolean {
  if (metrics?.testLoss === undefined || stopAt === undefined) return false;
  return metrics.testAccuracy === undefined ? metrics.testLoss <= stopAt : metrics.testAccuracy >= stopAt;
}

function lastRoundOf({ session: { job, progress }, profiler }: LoopParts): number {
  return profiler?.stopsRun && profiler.end >= progress.round
    ? Math.min(job.rounds, profiler.end)
    : job.rounds;
}

export function hasEnded(parts: LoopParts): boolean {
  const { job, progress } = parts.session;
  const last = parts.history.at(-1);
  return (
    progress.round >= lastRoundOf(parts) ||
    (last?.round === progress.round && reachesGoal(last, job.config.get('eval.stopAt')))
  );
}

export function isEvaluationDue(parts: LoopParts): boolean {
  const { job, progress } = parts.session;
  const { round } = progress;
  const lastRound = lastRoundOf(parts);
  const isOnCadence = round < lastRound && round % (job.evalEvery || Infinity) === 0;
  return (isOnCadence || round === lastRound) && parts.history.at(-1)?.round !== round;
}

/** The round of the next evaluation. */
export function nextEvaluation(parts: LoopParts): number {
  const { job, progress } = parts.session;
  const spacing = job.evalEvery || Infinity;
  return Math.min(progress.round - (progress.round % spacing) + spacing, lastRoundOf(parts));
}

/**
 * Trains, evaluates and saves until the run ends (true) or the signal stops it (false). A round's
 * evaluation comes before its checkpoint, and a stop adds none, so stopping leaves no trace.
 */
export async function runRounds(parts: LoopParts): Promise<boolean> {
  const { session, history, recorder, profiler, signal, onMetrics, onRound } = parts;
  const { progress } = session;
  const timed = async <Result>(phase: Span['phase'], work: () => Promise<Result>): Promise<Result> => {
    const [round, start] = [progress.round - 1, now()];
    const result = await work();
    profiler?.recorderFor(round)?.({ phase, round, start, seconds: now() - start });
    return result;
  };

  while (true) {
    const { round } = progress;
    if (isEvaluationDue(parts)) {
      const metrics = await timed('evaluation', () => session.evaluate());
      history.push(metrics);
      recorder?.addMetrics(metrics);
      // A copy, since the history goes into checkpoints.
      await onMetrics?.(copyOf(metrics));
    }
    if (hasEnded(parts)) return true;
    if (signal?.aborted) return false;
    if (recorder?.isCheckpointDue) await timed('checkpoint', () => recorder.checkpoint());

    await session.advance(Math.min(nextEvaluation(parts), profiler?.boundaryAfter(round) ?? Infinity), {
      signal,
      shouldBreak: () => recorder?.isCheckpointDue ?? false,
      onRound,
      onSpan: profiler?.recorderFor(round),
    });
  }
}
