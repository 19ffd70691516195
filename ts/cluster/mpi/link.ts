import { LocalSgdError } from '../../support/errors.js';
import { type Bytes, type MpiAddon, type Place, TRANSFERS } from './addon.js';

type TransferKind = (typeof TRANSFERS)[number];

/** Ranks get this many times longer to start than to answer. */
const START_FACTOR = 4;
const LONGEST_TIMER_SECONDS = 2e6;

interface Waiter {
  resolve(): void;
  reject(problem: LocalSgdError): void;
}

/** The addon's transfers as promises. Once it breaks, every transfer fails with that one cause. */
export class Link {
  readonly place: Promise<Place>;
  private readonly addon: MpiAddon;
  private readonly waiters = new Map<number, Waiter>();
  private nextId = 0;
  private breakage: LocalSgdError | undefined;

  constructor(addon: MpiAddon, mostBytes: number, silenceSeconds: number) {
    this.addon = addon;
    let deadline: NodeJS.Timeout | undefined;
    this.place = new Promise<Place>((resolve, reject) => {
      const listener = (event: Place | number | string): void => {
        if (typeof event === 'string') reject(this.break(`${event}.`));
        else if (typeof event === 'object') resolve(event);
        else {
          this.waiters.get(event)?.resolve();
          this.waiters.delete(event);
        }
        if (this.waiters.size === 0) addon.keepAlive(false);
      };
      addon.join(mostBytes, silenceSeconds, listener);
      // MPICH waits for ever for a rank that ended before it started MPI.
      const seconds = Math.min(START_FACTOR * silenceSeconds, LONGEST_TIMER_SECONDS);
      const cause = `Not all ranks have started within ${seconds} s; one may have ended with an error of its own. If they are only slow, raise LOCALSGD_MPI_TIMEOUT`;
      if (seconds > 0) deadline = setTimeout(listener, 1000 * seconds, cause);
    }).finally(() => clearTimeout(deadline));
  }

  get isBroken(): boolean {
    return this.breakage !== undefined;
  }

  transfer(kind: TransferKind, peer: number, outgoing?: Bytes, incoming?: Bytes): Promise<void> {
    const done = new Promise<void>((resolve, reject) => {
      if (this.breakage) throw this.breakage;
      const id = this.nextId++ % 2 ** 32;
      this.addon.submit(id, TRANSFERS.indexOf(kind), peer, outgoing, incoming);
      this.waiters.set(id, { resolve, reject });
      this.addon.keepAlive(true);
    });
    // When one of several fails, nobody waits for the rest.
    done.catch(() => {});
    return done;
  }

  /** For when this rank cannot keep in step with the others: their transfers fail too. */
  raiseAlarm(cause: string): void {
    if (this.breakage) return;
    this.addon.raiseAlarm(cause.replace(/\.$/, ''));
    this.addon.keepAlive(false);
    this.break(cause);
  }

  /** Blocks; see MpiAddon. */
  stop(farewell: Uint8Array): void {
    this.addon.stop(this.breakage ? undefined : farewell);
  }

  private break(cause: string): LocalSgdError {
    this.breakage ??= new LocalSgdError('BACKEND_FAILED', cause);
    for (const { reject } of this.waiters.values()) reject(this.breakage);
    this.waiters.clear();
    return this.breakage;
  }
}
