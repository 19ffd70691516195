import { LocalSgdError } from '../support/errors.js';
import type { Outcome } from './backend.js';

/** Takes plans in turn, for a backend that runs them on the event loop. */
export class PlanQueue {
  private last: Promise<unknown> = Promise.resolve();
  private submitted = 0;
  private pausedThrough = 0;
  private isClosed = false;

  /** A plan that fails leaves its round half done, so all later ones fail with it. */
  add(run: (shouldPause: () => boolean) => Promise<Outcome>): Promise<Outcome> {
    const ticket = ++this.submitted;
    const outcome = this.last.then(() => run(() => ticket <= this.pausedThrough));
    this.last = outcome;
    return outcome;
  }

  pause(): void {
    this.pausedThrough = this.submitted;
  }

  close(): void {
    this.isClosed = true;
  }

  requireOpen(): void {
    if (this.isClosed) throw new LocalSgdError('BACKEND_FAILED', 'The backend stopped: it was closed.');
  }
}
