import { LocalSgdError, messageOf } from '../support/errors.js';

/**
 * Gives a trainer's state to one operation at a time. A second one fails with BUSY, and any after `close`
 * with CLOSED.
 */
export class TrainerLock<State> {
  private open: { readonly state: State; readonly release: () => void } | undefined;
  private busy:
    | { readonly name: string; readonly settled: Promise<unknown>; reject(problem: unknown): void }
    | undefined;
  /** The error that closed the trainer, if one did. */
  private failure: { cause: unknown } | undefined;

  constructor(state: State, release: () => void) {
    this.open = { state, release };
  }

  requireIdle(name: string): State {
    if (!this.open) throw this.closedError(`${name}() was called on a closed trainer.`);
    if (!this.busy) return this.open.state;
    throw new LocalSgdError(
      'BUSY',
      `${name}() was called while ${this.busy.name}() is under way. Await that, or pause(), first.`,
    );
  }

  /** Runs work whose failure leaves the state intact. */
  async run<Result>(name: string, work: (state: State) => Promise<Result>): Promise<Result> {
    const state = this.requireIdle(name);
    let reject: (problem: unknown) => void = () => {};
    let resolve: (result: Result) => void = () => {};
    const result = new Promise<Result>((...settle) => {
      [resolve, reject] = settle;
    }).finally(() => {
      this.busy = undefined;
    });
    this.busy = { name, reject, settled: result.catch(() => {}) };
    work(state).then(resolve, reject);
    return result;
  }

  /** Runs work whose failure can leave a round half done, and closes the trainer if it fails. */
  runOrClose<Result>(name: string, work: (state: State) => Promise<Result>): Promise<Result> {
    return this.run(name, (state) =>
      work(state).catch((cause) => {
        if (this.open) this.failure = { cause };
        this.release();
        throw cause;
      }),
    );
  }

  async whenIdle(): Promise<void> {
    await this.busy?.settled;
  }

  /** Rejects the work under way without waiting for it, since it may hang in a user's callback. */
  close(): void {
    this.busy?.reject(this.closedError(`The trainer was closed while ${this.busy.name}() was under way.`));
    this.release();
  }

  private release(): void {
    this.open?.release();
    this.open = undefined;
  }

  private closedError(problem: string): LocalSgdError {
    const reason = this.failure ? ` It closed when training failed: ${messageOf(this.failure.cause)}` : '';
    return new LocalSgdError('CLOSED', problem + reason, this.failure);
  }
}
