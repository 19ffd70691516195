import { LocalSgdError } from '../../support/errors.js';
import { type Bytes, type MpiAddon, type RankInfo, TRANSFERS } from './addon.js';

type TransferKind = (typeof TRANSFERS)[number];

/** Ranks get this many times longer to start than to answer. */
const START_FACTOR = 4;
const LONGEST_TIMER_SECONDS = 2e6;

interface Waiter {
  resolve(): void;
  reject(problem: LocalSgdError): void;
}

/** Offers the addon's transfers as promises. Once the connection breaks, every transfer fails with that cause. */
export class Connection {
  readonly rankInfo: Promise<RankInfo>;
  private readonly addon: MpiAddon;
  private readonly waiters = new Map<number, Waiter>();
  private nextId = 0;
  private failure: LocalSgdError | undefined;

  constructor(addon: MpiAddon, mostBytes: number, silenceSeconds: number) {
    this.addon = addon;
    let deadline: NodeJS.Timeout | undefined;
    this.rankInfo = new Promise<RankInfo>((resolve, reject) => {
      const listener = (event: RankInfo | number | string): void => {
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
    return this.failure !== undefined;
  }

  transfer(kind: TransferKind, peer: number, outgoing?: Bytes, incoming?: Bytes): Promise<void> {
    const done = new Promise<void>((resolve, reject) => {
      if (this.failure) throw this.failure;
      const id = this.nextId++ % 2 ** 32;
      this.addon.submit(id, TRANSFERS.indexOf(kind), peer, outgoing, incoming);
      this.waiters.set(id, { resolve, reject });
      this.addon.keepAlive(true);
    });
    // When one of several transfers fails, nothing awaits the rest, and their rejections must not end the process.
    done.catch(() => {});
    return done;
  }

  /** Fails the transfers of every rank, as MPI_Abort would, for when this one cannot go on. */
  abort(cause: string): void {
    if (this.failure) return;
    this.addon.raiseAlarm(cause.replace(/\.$/, ''));
    this.addon.keepAlive(false);
    this.break(cause);
  }

  /** Blocks until all ranks have sent their last message, unless the connection is broken. */
  stop(lastMessage: Uint8Array): void {
    this.addon.stop(this.failure ? undefined : lastMessage);
  }

  private break(cause: string): LocalSgdError {
    this.failure ??= new LocalSgdError('BACKEND_FAILED', cause);
    for (const { reject } of this.waiters.values()) reject(this.failure);
    this.waiters.clear();
    return this.failure;
  }
}
