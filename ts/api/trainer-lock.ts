import { LocalSgdError, messageOf } from '../support/errors.js';

/** Lends a trainer's state to one operation at a time, until it is closed. */
export class TrainerLock<State> {
  private open: { readonly state: State; readonly release: () => void } | undefined;
  private busy:
    | { readonly name: string; readonly settled: Promise<unknown>; reject(problem: unknown): void }
    | undefined;
  /** Holds the failure that closed it, if one did. */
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

  /** For work whose failure leaves the state whole. */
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

  /** For work whose failure leaves a round half done, and so closes the trainer. */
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

  /** Does not wait for the work under way, which may hang in a caller's function. */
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
