// Whether a caller's functions are still those that a checkpoint was trained with. Their text says nothing
// of what they close over, so the run's start is played again and compared.
import { sourceOf } from '../config/code-options.js';
import { LocalSgdError } from '../support/errors.js';
import type { Warn } from '../support/warnings.js';
import { listed } from '../support/wording.js';
import type { CheckpointState } from './checkpoint.js';
import { fingerprint } from './identity.js';
import type { Job } from './job.js';
import type { Metrics } from './metrics.js';
import type { Candidate } from './resume.js';
import type { Session } from './session.js';
import { readWeights } from './weights.js';

/** What a checkpoint keeps of the functions. */
export interface CallbackPrint {
  /** Fingerprints of their text, and of the weights before and after the first round. */
  readonly source: string;
  readonly start: string;
  readonly firstRound?: string;
  /** That played the first round. Another rounds otherwise. */
  readonly engine: string;
}

/** Scores of the same weights differ between engines only by the rounding of the nodes' mean. */
const SCORE_TOLERANCE = 1e-5;

export function engineOf(ran: { readonly backend: string; readonly instructionSet?: string }): string {
  return ran.instructionSet ?? ran.backend;
}

function callbackNames({ host }: Job): string[] {
  return [...(host.model ? ['model.custom'] : []), ...(host.aggregate ? ['sync.aggregate'] : [])];
}

/** For a run that has yet to train. Undefined if it has no callbacks. */
export function callbackPrintOf({ job, backend }: Session): CallbackPrint | undefined {
  if (callbackNames(job).length === 0) return undefined;
  const texts = [job.host.model?.custom, job.host.aggregate].map(sourceOf);
  return {
    source: fingerprint([Buffer.from(JSON.stringify(texts))]),
    start: fingerprint([job.startingWeights]),
    engine: engineOf({ backend: backend.name, instructionSet: backend.instructionSet }),
  };
}

export function weightsPrintOf(session: Session): string {
  return fingerprint([readWeights(session, undefined)]);
}

function haveLikeScores(a: Metrics, b: Metrics): boolean {
  return (['trainLoss', 'testLoss', 'trainAccuracy', 'testAccuracy'] as const).every(
    (field) => a[field] === b[field] || Math.abs(Number(a[field]) / Number(b[field]) - 1) <= SCORE_TOLERANCE,
  );
}

/** What the functions give now. Each part is absent where the checkpoint has nothing to hold it against. */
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

  /**
   * Refuses functions that have changed, and leaves the session in any state. A finished run must be shown
   * to be the same. One that has rounds left gets the benefit of the doubt, or a program that draws its
   * start afresh could never go on.
   */
  async run(isFinished: boolean, warn: Warn): Promise<void> {
    const current = callbackPrintOf(this.session);
    const saved = this.state.callbacks;
    if (!current || (!saved && !isFinished)) return;
    const names = listed(callbackNames(this.session.job), 'or');
    const { where, cure } = this.candidate;
    const refuse = (problem: string): never => {
      throw new LocalSgdError('RUN_MISMATCH', `${where} holds another run: ${problem}. ${cure}`);
    };
    if (saved && saved.start !== current.start) {
      if (isFinished) refuse('model.custom.initialWeights have changed');
      warn(
        'CHECKPOINT',
        `${where} began from other initialWeights. It goes on from its checkpoint, which cannot tell whether ${names} has changed too.`,
      );
      return;
    }

    const isSameEngine = current.engine === (saved?.engine ?? engineOf(this.state));
    const first = await this.replay(isFinished, isSameEngine);
    if (first && this.agree(first, { lines: this.history, firstRound: saved?.firstRound })) return;
    const second = first && (await this.replay(isFinished, isSameEngine));
    if (!second || this.agree(first, second))
      refuse(
        `${names} has changed, since it no longer gives what it gave${saved ? '' : ', or initialWeights have'}`,
      );
    if (isFinished && saved && saved.source !== current.source) refuse(`${names} has changed`);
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

  /** Undefined if the numbers stop being finite, as they did not before. */
  private async replay(isFinished: boolean, isSameEngine: boolean): Promise<Replay | undefined> {
    const { session, state, history, signal } = this;
    const lines: Metrics[] = [];
    const isOnRecord = (round: number): boolean => history.slice(0, 2).some((line) => line.round === round);
    let firstRound: string | undefined;
    try {
      await session.restart();
      if (isOnRecord(0)) lines.push(await session.evaluate());
      const hasPrint = state.callbacks?.firstRound !== undefined;
      if (isSameEngine && (hasPrint || isOnRecord(1))) {
        await session.advance(1, { signal });
        signal?.throwIfAborted();
        if (hasPrint) firstRound = weightsPrintOf(session);
        else lines.push(await session.evaluate());
      }
      if (isFinished && isSameEngine && history.at(-1)?.round === state.round) {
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
