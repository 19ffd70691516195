// Checks that the user's callbacks are still those that a checkpoint was trained with. Their source text says
// nothing of the variables that they capture, so the start of a finished run is replayed and compared.

import { sourceTextOf } from '../../../options/code-options.js';
import { LocalSgdError } from '../../../support/errors.js';
import type { Warn } from '../../../support/warnings.js';
import { listed } from '../../../support/wording.js';
import { hasCallbacks, type Job } from '../../session/job.js';
import type { Metrics } from '../../session/metrics.js';
import type { Session } from '../../session/session.js';
import { readSessionWeights } from '../../session/weights.js';
import { fingerprint, runMismatchError } from './identity.js';
import type { Candidate } from './resume.js';
import type { CallbackFingerprint, CheckpointState } from './state.js';

/** Scores of the same weights differ between engines only by the rounding of the nodes' mean. */
const SCORE_TOLERANCE = 1e-5;

/** What decides a run's rounding: the cpu backend's instruction set, or else the backend. */
export function engineOf(ran: { readonly backend: string; readonly instructionSet?: string }): string {
  return ran.instructionSet ?? ran.backend;
}

export function engineIn({ backend }: Session): string {
  return engineOf({ backend: backend.name, instructionSet: backend.instructionSet });
}

function callbackNames({ callbacks }: Job): string[] {
  return [...(callbacks.model ? ['model.custom'] : []), ...(callbacks.aggregate ? ['sync.aggregate'] : [])];
}

/** Returns undefined if the run has no callbacks. */
function callbackFingerprintOf(session: Session): CallbackFingerprint | undefined {
  const { job } = session;
  if (!hasCallbacks(job)) return undefined;
  const texts = [job.callbacks.model?.custom, job.callbacks.aggregate].map(sourceTextOf);
  return {
    source: fingerprint([Buffer.from(JSON.stringify(texts))]),
    start: fingerprint([job.startingWeights()]),
    engine: engineIn(session),
  };
}

function changeBetween(
  saved: CallbackFingerprint,
  current: CallbackFingerprint,
  job: Job,
): string | undefined {
  if (saved.start !== current.start) return 'model.custom.initialWeights have changed';
  return saved.source === current.source ? undefined : `${listed(callbackNames(job), 'or')} has changed`;
}

/** The fingerprint to store in this attempt's checkpoints. */
export function callbackFingerprintFor(
  session: Session,
  resumed: CheckpointState | undefined,
): CallbackFingerprint | undefined {
  const [saved, current] = [resumed?.callbacks, callbackFingerprintOf(session)];
  if (!current || !resumed) return current;
  if (!saved || changeBetween(saved, current, session.job)) return { ...current, hasTakenOver: true };
  return resumed.round === 0 ? { ...saved, engine: current.engine } : saved;
}

/**
 * An unfinished run is not replayed, since that would disturb callbacks that keep state. Nor is it refused:
 * the user may have fixed the callback that stopped it, or may draw new starting weights in each process.
 */
export function warnOfOtherCallbacks(session: Session, { checkpoint, where }: Candidate, warn: Warn): void {
  const [saved, current] = [checkpoint.state.callbacks, callbackFingerprintOf(session)];
  const change = saved && current && changeBetween(saved, current, session.job);
  if (change) warn('CHECKPOINT', `${where} goes on from its checkpoint, although ${change}.`);
}

export function weightsFingerprintOf(session: Session): string {
  return fingerprint([readSessionWeights(session, undefined)]);
}

function haveLikeScores(a: Metrics, b: Metrics): boolean {
  return (['trainLoss', 'testLoss', 'trainAccuracy', 'testAccuracy'] as const).every(
    (field) => a[field] === b[field] || Math.abs(Number(a[field]) / Number(b[field]) - 1) <= SCORE_TOLERANCE,
  );
}

/** What the callbacks compute now. A part is left out if the checkpoint has nothing to compare it with. */
interface Replay {
  readonly lines: readonly Metrics[];
  readonly firstRound?: string;
}

export class CallbackCheck {
  private readonly session: Session;
  private readonly candidate: Candidate;
  private readonly state: CheckpointState;
  private readonly history: readonly Metrics[];
  private readonly signal: AbortSignal | undefined;

  constructor(session: Session, candidate: Candidate, history: readonly Metrics[], signal?: AbortSignal) {
    this.session = session;
    this.candidate = candidate;
    this.state = candidate.checkpoint.state;
    this.history = history;
    this.signal = signal;
  }

  /** Refuses callbacks that have changed. It overwrites the session's state, so the caller must restore that. */
  async run(warn: Warn): Promise<void> {
    const { job } = this.session;
    const [saved, current] = [this.state.callbacks, callbackFingerprintOf(this.session)];
    if (!current) return;
    const names = listed(callbackNames(job), 'or');
    const { where, advice } = this.candidate;
    const refuse = (problem: string): never => {
      throw runMismatchError(where, problem, advice);
    };
    // Changed source text alone proves nothing, since a minifier or a comment changes it too.
    const change = saved && changeBetween(saved, current, job);
    if (change && (saved.hasTakenOver || saved.start !== current.start)) refuse(change);
    if (saved?.hasTakenOver) return;

    const isSameEngine = current.engine === (saved?.engine ?? engineOf(this.state));
    const first = await this.replay(isSameEngine);
    if (first && this.agree(first, { lines: this.history, firstRound: saved?.firstRound })) return;
    const second = first && (await this.replay(isSameEngine));
    if (!second || this.agree(first, second))
      refuse(
        `${names} has changed, since it no longer gives what it gave${saved ? '' : ', or initialWeights have'}`,
      );
    if (change) refuse(change);
    warn(
      'CHECKPOINT',
      `${names} answers differently each time, so ${where} cannot tell whether it has changed.`,
    );
  }

  private agree(own: Replay, other: Replay): boolean {
    const isLike = (line: Metrics): boolean =>
      other.lines.some((each) => each.round === line.round && haveLikeScores(line, each));
    return own.lines.every(isLike) && (own.firstRound === undefined || own.firstRound === other.firstRound);
  }

  /** Returns undefined if the replay diverges, which the saved run did not. */
  private async replay(isSameEngine: boolean): Promise<Replay | undefined> {
    const { session, state, history, signal } = this;
    const lines: Metrics[] = [];
    const wasEvaluated = (round: number): boolean => history.slice(0, 2).some((line) => line.round === round);
    let firstRound: string | undefined;
    try {
      await session.restart();
      if (wasEvaluated(0)) lines.push(await session.evaluate());
      const hasFingerprint = state.callbacks?.firstRound !== undefined;
      if (isSameEngine && (hasFingerprint || wasEvaluated(1))) {
        await session.advance(1, { signal });
        signal?.throwIfAborted();
        if (hasFingerprint) firstRound = weightsFingerprintOf(session);
        else lines.push(await session.evaluate());
      }
      if (isSameEngine && history.at(-1)?.round === state.round) {
        await this.candidate.checkpoint.restore(session);
        lines.push(await session.evaluate());
      }
    } catch (problem) {
      if (problem instanceof LocalSgdError && problem.code === 'DIVERGED') return undefined;
      throw problem;
    }
    return { lines, firstRound };
  }
}
